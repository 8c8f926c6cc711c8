/* The input is a perf-PID.map. Read in pieces as it grows, it must say what it says read whole. */
#include "stacks/jit_map.h"
#include "surroundings.h"

#define NOWHERE UINT64_MAX

static void read_map(struct jit_map *map, const uint8_t *bytes, size_t size, size_t piece)
{
	empty_the_file();
	for (size_t at = 0; at < size; at += piece) {
		append_to_the_file(bytes + at, size - at < piece ? size - at : piece);
		jit_map_find(map, NO_SUCH_PID, NOWHERE);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct jit_map whole = {}, grown = {};

	read_map(&whole, bytes, size, size);
	read_map(&grown, bytes, size, size / 7 + 1);
	/* A NUL ends a line's part of one piece, and a map that names NOWHERE is read no further.
	 */
	if (!memchr(bytes, '\0', size) && !symbols_find(&grown.symbols, NOWHERE)) {
		assert(whole.symbols.count == grown.symbols.count);
		for (size_t i = 0; i < whole.symbols.count; i++) {
			const struct symbol *a = &whole.symbols.list[i],
					    *b = &grown.symbols.list[i];

			assert(a->start == b->start && a->size == b->size);
			assert(!strcmp(a->name, b->name));
		}
	}
	jit_map_close(&whole);
	jit_map_close(&grown);
	return 0;
}
