#include "symbols/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/messages.h"
#include "base/order.h"
#include "store/manifest.h"
#include "symbols/demangling.h"

/* Over all tables. A small file can give each of a million symbols the same long name. */
#define MAX_HELD_BYTES (512 << 20)

static size_t held_bytes;

/* With the list's spare room and the allocator's own. */
static size_t bytes_of(const char *name)
{
	return 2 * sizeof(struct symbol) + 16 + strnlen(name, MAX_NAME_BYTES);
}

bool symbols_are_full(void)
{
	if (held_bytes > MAX_HELD_BYTES)
		manifest_warn(
			"too-many-symbols",
			"the workload's symbols take over %d MB, so some frames have no name: "
			"strip the programs that are of no interest",
			MAX_HELD_BYTES >> 20);
	return held_bytes > MAX_HELD_BYTES;
}

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	if (symbols_are_full())
		return;
	held_bytes += bytes_of(symbol.name);
	if (symbols->count == symbols->capacity) {
		symbols->capacity = 2 * symbols->capacity + 64;
		symbols->list =
			allocated(reallocarray(symbols->list, symbols->capacity, sizeof(symbol)));
	}
	symbol.name = allocated(strndup(symbol.name, MAX_NAME_BYTES));
	symbols->list[symbols->count++] = symbol;
}

static int by_start_then_rank(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->rank != b->rank ? a->rank - b->rank : strcmp(b->name, a->name);
}

/* A long list may grow a few at a time, so only those are sorted, and merged from the end. */
static void sort_additions(struct symbols *symbols)
{
	size_t old = symbols->sorted_count, fresh = symbols->count - old;
	struct symbol *list = symbols->list;
	auto_free struct symbol *added = NULL;

	symbols->sorted_count = symbols->count;
	qsort(list + old, fresh, sizeof(*list), by_start_then_rank);
	if (!old)
		return;
	added = memcpy(allocated(calloc(fresh, sizeof(*list))), list + old, fresh * sizeof(*list));
	while (fresh) {
		struct symbol *last = &list[old + fresh - 1];

		if (old && by_start_then_rank(&list[old - 1], &added[fresh - 1]) > 0)
			*last = list[--old];
		else
			*last = added[--fresh];
	}
}

void symbols_sort(struct symbols *symbols)
{
	if (symbols->sorted_count < symbols->count)
		sort_additions(symbols);
}

struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
	size_t before;
	struct symbol *found;

	symbols_sort(symbols);
	before = COUNT_LEADING(i, symbols->count, symbols->list[i].start <= address);
	found = before ? &symbols->list[before - 1] : NULL;
	return found && (!found->size || address - found->start < found->size) ? found : NULL;
}

void symbols_remove(struct symbols *symbols, uint64_t start)
{
	struct symbol *symbol;

	while ((symbol = symbols_find(symbols, start)) && symbol->start == start) {
		held_bytes -= bytes_of(symbol->name);
		free(symbol->name);
		symbols->sorted_count = --symbols->count;
		memmove(symbol, symbol + 1,
			(symbols->list + symbols->count - symbol) * sizeof(*symbol));
	}
}

void symbols_clear(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		held_bytes -= bytes_of(symbols->list[i].name);
		free(symbols->list[i].name);
	}
	free(symbols->list);
	*symbols = (struct symbols){};
}
