/* The input is a perf-PID.map. Read in pieces as it grows, it must say what it says read whole. */
#include "surroundings.h"
#include "symbols/jit_file.h"
#include "symbols/jit_map.h"

#define MAX_SITES 50

static void read_map(struct jit_file *file, const uint8_t *bytes, size_t size, size_t piece)
{
	empty_the_file();
	jit_file_init(file, NO_SUCH_PID, 0);
	for (size_t at = 0; at < size; at += piece) {
		append_to_the_file(bytes + at, size - at < piece ? size - at : piece);
		jit_file_read(file);
	}
}

/* In the end, an address has the name of the last line that covers it. */
static void check_names(const struct symbols *lines)
{
	struct jit_map *map = jit_map_begin(NO_SUCH_PID, 0);
	struct jit_site *sites[MAX_SITES];
	size_t count;

	for (count = 0; count < MAX_SITES && count < lines->count; count++)
		sites[count] = jit_map_site(map, lines->list[count].start);
	jit_map_end(map);
	jit_maps_settle();
	while (count--) {
		const struct symbol *last = &lines->list[lines->count - 1];
		uint64_t address = lines->list[count].start;

		while (address < last->start || address - last->start >= last->size)
			last--;
		assert(!strcmp(jit_site_symbol(sites[count], INT64_MAX)->name, last->name));
	}
	jit_maps_clear();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct jit_file whole, grown;

	read_map(&whole, bytes, size, size);
	check_names(&whole.lines);
	read_map(&grown, bytes, size, size / 7 + 1);
	/* A NUL ends a line's part of one piece. */
	if (!memchr(bytes, '\0', size)) {
		assert(whole.lines.count == grown.lines.count);
		for (size_t i = 0; i < whole.lines.count; i++) {
			const struct symbol *a = &whole.lines.list[i], *b = &grown.lines.list[i];

			assert(a->start == b->start && a->size == b->size);
			assert(!strcmp(a->name, b->name));
		}
	}
	jit_file_free(&whole);
	jit_file_free(&grown);
	return 0;
}
