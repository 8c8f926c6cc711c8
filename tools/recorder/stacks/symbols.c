#include "symbols.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "demangling.h"
#include "messages.h"
#include "recording/manifest.h"

/* Over all tables. A small file can give each of a million symbols the same long name. */
#define MAX_HELD_BYTES (512 << 20)

static size_t held_bytes;

/* With the list's spare room and the allocator's own. */
static size_t bytes_of(const char *name)
{
	return 2 * sizeof(struct symbol) + 16 + strnlen(name, MAX_NAME_BYTES);
}

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	if (held_bytes > MAX_HELD_BYTES) {
		manifest_warn(
			"too-many-symbols",
			"the workload's symbols take over %d MB, so some frames have no name: "
			"strip the programs that are of no interest",
			MAX_HELD_BYTES >> 20);
		return;
	}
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

/* A JIT adds a few at a time to a long list, so only those are sorted, and merged from the end. */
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

struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;
	struct symbol *found;

	if (symbols->sorted_count < symbols->count)
		sort_additions(symbols);
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols->list[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	found = low ? &symbols->list[low - 1] : NULL;
	return found && (!found->size || address - found->start < found->size) ? found : NULL;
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

/* Labels such as __x86_indirect_thunk_array and _stext share an address with a real function. */
static int kernel_rank(char type, const char *name)
{
	static const char *const labels[] = { "_array", "_start", "_end", "_begin", "text" };
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (length >= strlen(labels[i]) &&
		    !strcmp(name + length - strlen(labels[i]), labels[i]))
			return 0;
	return type == 'T' ? 3 : type == 't' ? 2 : 1;
}

struct symbols *kernel_symbols(void)
{
	static struct symbols symbols;
	static bool tried;
	char line[1024], *module = NULL;
	FILE *file;

	if (tried)
		return &symbols;
	tried = true;
	file = fopen("/proc/kallsyms", "re");
	while (file && fgets(line, sizeof(line), file)) {
		char *rest, *name, *owner;
		uint64_t address = strtoull(line, &rest, 16);
		char type = *rest ? rest[1] : '\0';

		if (!address || (tolower(type) != 't' && tolower(type) != 'w'))
			continue;
		rest += 3;
		name = strsep(&rest, "\t\n");
		owner = rest && *rest == '[' ? strsep(&rest, "\n") : "[kernel]";
		if (!module || strcmp(module, owner))
			module = text_of("%s", owner);
		symbols_add(&symbols, (struct symbol){ .start = address,
						       .name = name,
						       .module = module,
						       .rank = kernel_rank(type, name) });
	}
	if (file)
		fclose(file);
	return &symbols;
}
