#include "symbols/naming/mini_debug_info.h"

#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/messages.h"
#include "symbols/naming/symbol_tables.h"

#define MAX_UNPACKED_BYTES (64 << 20)
/* What `xz -9` packs takes 65 MiB to unpack. */
#define MAX_DECODER_BYTES (80 << 20)

static bool unpack(const Elf_Data *packed, int fd)
{
	static uint8_t piece[65536];
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK) {
		ssize_t bytes;

		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		result = lzma_code(&stream, LZMA_FINISH);
		bytes = stream.next_out - piece;
		if (stream.total_out > MAX_UNPACKED_BYTES || write(fd, piece, bytes) != bytes)
			result = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

void add_mini_debug_info(struct symbols *symbols, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *packed = elf_data_named(elf, ".gnu_debugdata", &header);
	auto_close int fd = packed ? memfd_create("debugdata", MFD_CLOEXEC) : -1;
	Elf *unpacked = fd >= 0 && unpack(packed, fd) ? elf_open(fd) : NULL;

	if (unpacked)
		add_symbol_table(symbols, unpacked, ".symtab");
	elf_end(unpacked);
}
