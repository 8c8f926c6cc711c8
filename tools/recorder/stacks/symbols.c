#include "symbols.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "messages.h"

#define MAX_NAME_BYTES 4096
/* The demangler recurses, and its stack use grows with the name. */
#define MAX_MANGLED_BYTES 1024

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	if (symbols->count == symbols->capacity) {
		symbols->capacity = 2 * symbols->capacity + 64;
		symbols->list =
			allocated(reallocarray(symbols->list, symbols->capacity, sizeof(symbol)));
	}
	symbol.name = allocated(strndup(symbol.name, MAX_NAME_BYTES));
	symbols->list[symbols->count++] = symbol;
	symbols->sorted = false;
}

static int by_start_then_rank(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->rank != b->rank ? a->rank - b->rank : strcmp(b->name, a->name);
}

struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;
	struct symbol *found;

	if (!symbols->sorted && symbols->count)
		qsort(symbols->list, symbols->count, sizeof(*found), by_start_then_rank);
	symbols->sorted = true;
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
	for (size_t i = 0; i < symbols->count; i++)
		free(symbols->list[i].name);
	free(symbols->list);
	*symbols = (struct symbols){};
}

char *demangled(const char *name)
{
	/* What follows an @ is a symbol version. */
	size_t length = strcspn(name, "@");
	auto_free char *bare = allocated(strndup(name, length));
	auto_free char *plain = length < MAX_MANGLED_BYTES ? cplus_demangle(bare, DMGL_AUTO) : NULL;

	if (!plain)
		return text_of("%s", name);
	return text_of("%.*s%s", MAX_NAME_BYTES, plain, name + length);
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

size_t symbols_add_jit_map(struct symbols *symbols, char *text)
{
	char *line = text;

	for (char *end; (end = strchr(line, '\n')); line = end + 1) {
		/* Code that is compiled later may take the place of earlier code. */
		struct symbol symbol = { .rank = symbols->count };

		*end = '\0';
		symbol.start = strtoull(line, &symbol.name, 16);
		symbol.size = strtoull(symbol.name, &symbol.name, 16);
		if (symbol.size && *symbol.name++ == ' ' && *symbol.name)
			symbols_add(symbols, symbol);
	}
	return line - text;
}
