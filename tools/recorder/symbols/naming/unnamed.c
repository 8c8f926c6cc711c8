#include "symbols/naming/unnamed.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/messages.h"
#include "store/manifest.h"

#define MAX_SUMMED_HEADERS 256
#define MAX_SUMMED_BYTES (128 << 20)

static uint32_t checksum_of_code(Elf *elf)
{
	size_t room = MAX_SUMMED_BYTES;
	GElf_Phdr header;
	uint32_t crc = 0;

	for (int i = 0; i < MAX_SUMMED_HEADERS && gelf_getphdr(elf, i, &header); i++) {
		size_t bytes = MIN(header.p_filesz, room);
		Elf_Data *code;

		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
			continue;
		crc = crc32(crc, (const Bytef *)&header, sizeof(header));
		code = bytes ? elf_getdata_rawchunk(elf, header.p_offset, bytes, ELF_T_BYTE) : NULL;
		if (code)
			crc = crc32(crc, code->d_buf, code->d_size);
		room -= bytes;
	}
	return crc;
}

void unnamed_functions_init(struct unnamed_functions *functions, Elf *elf, const char *path)
{
	struct build_id id;

	functions->file_name = allocated(strndup(basename(path), NAME_MAX));
	functions->has_build_id = elf_build_id(elf, &id);
	functions->build = functions->has_build_id ? build_id_text(&id) :
						     text_of("%08x", checksum_of_code(elf));
}

static void add_function(struct unnamed_functions *functions, uint64_t start, uint64_t size)
{
	auto_free char *name =
		text_of("[%s+0x%" PRIx64 "#%.8s]", functions->file_name, start, functions->build);

	if (!functions->symbols.count && functions->has_build_id)
		manifest_add_build_id(functions->build);
	symbols_add(&functions->symbols, (struct symbol){ .start = start,
							  .size = size,
							  .name = name,
							  .is_entry = start == functions->entry });
}

static struct symbol *starting_at(struct symbols *symbols, uint64_t start)
{
	struct symbol *symbol = symbols_find(symbols, start);

	return symbol && symbol->start == start ? symbol : NULL;
}

struct symbol *unnamed_function(struct unnamed_functions *functions, uint64_t start, uint64_t size)
{
	struct symbol *known = starting_at(&functions->symbols, start);

	if (known || symbols_are_full())
		return known;
	add_function(functions, start, size);
	return starting_at(&functions->symbols, start);
}

void unnamed_functions_free(struct unnamed_functions *functions)
{
	symbols_clear(&functions->symbols);
	free(functions->file_name);
	free(functions->build);
}
