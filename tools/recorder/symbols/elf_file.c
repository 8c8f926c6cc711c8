#include "symbols/elf_file.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/messages.h"
#include "symbols/demangling.h"
#include "symbols/naming/debug_files.h"
#include "symbols/naming/go_table.h"
#include "symbols/naming/mini_debug_info.h"
#include "symbols/naming/plt_stubs.h"
#include "symbols/naming/symbol_tables.h"
#include "symbols/naming/unnamed.h"
#include "symbols/unwinding/frame_table.h"

#define MAX_SEGMENTS 16

struct segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

struct elf_file {
	struct symbols symbols;
	struct symbols frameless; /* see add_go_table() */
	struct unnamed_functions unnamed;
	struct frame_table *frames;
	struct segment segments[MAX_SEGMENTS]; /* the executable ones */
	size_t segment_count;
	bool was_searched, has_retpolines;
};

/* A library's header may name any address, such as the start of its code. */
static void mark_entry(struct elf_file *file, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Shdr section;
	struct symbol *entry;

	if (!gelf_getehdr(elf, &header) ||
	    (header.e_type != ET_EXEC && !elf_section_named(elf, ".interp", &section)))
		return;
	file->unnamed.entry = header.e_entry;
	entry = symbols_find(&file->symbols, header.e_entry);
	if (entry && entry->start == header.e_entry)
		entry->is_entry = true;
}

static bool add_debug_file(struct elf_file *file, Elf *elf, const char *path, uid_t owner,
			   struct roots roots)
{
	auto_close int fd = open_debug_file(elf, path, owner, roots);
	Elf *debug = elf_open(fd);
	bool added = debug && add_symbol_table(&file->symbols, debug, ".symtab");

	if (debug)
		frame_table_add_file(file->frames, debug);
	elf_end(debug);
	return added;
}

static void add_names(struct elf_file *file, Elf *elf, const char *path, uid_t owner,
		      struct roots roots)
{
	bool has_table = add_symbol_table(&file->symbols, elf, ".symtab") ||
			 add_debug_file(file, elf, path, owner, roots);

	if (!has_table)
		add_mini_debug_info(&file->symbols, elf);
	add_go_table(has_table ? NULL : &file->symbols, &file->frameless, elf);
	add_symbol_table(&file->symbols, elf, ".dynsym");
	add_plt_stubs(&file->symbols, elf);
}

static struct elf_file *take_functions(Elf *elf, const char *path, uid_t owner, struct roots roots)
{
	struct elf_file *file = allocated(calloc(1, sizeof(*file)));
	GElf_Phdr header;

	file->frames = frame_table_new();
	if (elf && elf_kind(elf) == ELF_K_ELF) {
		for (int i = 0; file->segment_count < MAX_SEGMENTS && gelf_getphdr(elf, i, &header);
		     i++)
			if (header.p_type == PT_LOAD && header.p_flags & PF_X)
				file->segments[file->segment_count++] =
					(struct segment){ header.p_offset, header.p_vaddr,
							  header.p_filesz };
		frame_table_add_file(file->frames, elf);
		add_names(file, elf, path, owner, roots);
		unnamed_functions_init(&file->unnamed, elf, path);
		mark_entry(file, elf);
	}
	elf_end(elf);
	return file;
}

struct elf_file *elf_file_read(int fd, const char *path, struct roots roots)
{
	struct stat status;

	return take_functions(elf_open(fd), path, fstat(fd, &status) ? (uid_t)-1 : status.st_uid,
			      roots);
}

/* The workload's 64-bit vDSO is the same as ours. */
struct elf_file *elf_file_of_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t bytes = image ? image->e_shoff + image->e_shnum * image->e_shentsize : 0;
	auto_free char *copy = allocated(calloc(1, bytes + 1));

	if (image)
		memcpy(copy, image, bytes);
	elf_version(EV_CURRENT);
	return take_functions(elf_memory(copy, bytes), "vdso", 0, (struct roots){});
}

void elf_file_free(struct elf_file *file)
{
	symbols_clear(&file->symbols);
	symbols_clear(&file->frameless);
	unnamed_functions_free(&file->unnamed);
	frame_table_free(file->frames);
	free(file);
}

/* A symbol that has no size ends where the call frame information shows a function's bounds. */
static struct symbol *function_at(struct elf_file *file, uint64_t address)
{
	struct symbol *symbol = symbols_find(&file->symbols, address), *outer;
	uint64_t start, size;

	if (symbol && !symbol->size_is_guess)
		return symbol;
	if (!frame_table_function_at(file->frames, address, &start, &size))
		return symbol && frame_table_function_at(file->frames, symbol->start, &start,
							 &size) ?
			       NULL :
			       symbol;
	if (symbol && symbol->start >= start)
		return symbol;
	/* One symbol may lie within another. */
	outer = symbols_find(&file->symbols, start);
	if (outer && !outer->size_is_guess && address - outer->start < outer->size)
		return outer;
	return unnamed_function(&file->unnamed, start, size);
}

struct symbol *elf_file_function_at(struct elf_file *file, uint64_t offset, uint32_t *within)
{
	uint64_t address;
	struct symbol *symbol =
		elf_file_frames_at(file, offset, &address) ? function_at(file, address) : NULL;

	*within = symbol ? address - symbol->start : offset;
	return symbol;
}

const struct frame_table *elf_file_frames_at(const struct elf_file *file, uint64_t offset,
					     uint64_t *address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		*address = offset - file->segments[i].offset + file->segments[i].address;
		if (offset - file->segments[i].offset < file->segments[i].size)
			return file->frames;
	}
	return NULL;
}

bool elf_file_has_no_frame_at(struct elf_file *file, uint64_t offset)
{
	uint64_t address;

	return elf_file_frames_at(file, offset, &address) &&
	       symbols_find(&file->frameless, address);
}

/* GCC's names and Clang's. */
static unsigned int thunk_kind(const struct symbol *symbol)
{
	if (!symbol || symbol->name[0] != '_')
		return 0;
	if (!strcmp(symbol->name, "__x86_return_thunk"))
		return IN_RETURN_THUNK;
	return !fnmatch("__x86_indirect_thunk*", symbol->name, 0) ||
			       !fnmatch("__llvm_retpoline_*", symbol->name, 0) ?
		       IN_RETPOLINE :
		       0;
}

unsigned int elf_file_thunks_at(struct elf_file *file, uint64_t offset)
{
	uint32_t within;

	for (size_t i = 0; !file->was_searched && i < file->symbols.count; i++)
		file->has_retpolines |= thunk_kind(&file->symbols.list[i]) == IN_RETPOLINE;
	file->was_searched = true;
	return thunk_kind(elf_file_function_at(file, offset, &within)) |
	       (file->has_retpolines ? FILE_HAS_RETPOLINES : 0);
}

static bool is_named(const struct symbol *symbol, const char *name)
{
	auto_free char *plain = demangled(symbol->name);

	return !strcmp(symbol->name, name) || !strcmp(plain, name);
}

int elf_file_find_function(struct elf_file *file, const char *name, uint64_t *offset)
{
	bool found = false;

	for (size_t i = 0; i < file->symbols.count; i++) {
		const struct symbol *symbol = &file->symbols.list[i];

		if (!is_named(symbol, name) || strstr(symbol->name, ".cold"))
			continue;
		for (struct segment *s = file->segments; s < file->segments + file->segment_count;
		     s++) {
			if (symbol->start - s->address >= s->size)
				continue;
			if (found && *offset != symbol->start - s->address + s->offset)
				return 2;
			*offset = symbol->start - s->address + s->offset;
			found = true;
		}
	}
	return found;
}
