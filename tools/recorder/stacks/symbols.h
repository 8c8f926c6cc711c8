/* A table from addresses to function names. */
#ifndef KERNTAX_SYMBOLS_H
#define KERNTAX_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol {
	uint64_t start;
	uint64_t size; /* 0: up to the next symbol */
	char *name;
	const char *module; /* for the kernel's symbols */
	int rank;	    /* among symbols at one address, the highest names it */
	uint32_t stored;    /* its index in the recording's names, once it has one */
};

struct symbols {
	struct symbol *list;
	size_t count;
	size_t capacity;
	size_t sorted_count;
};

/* Copies the name. Leaves the symbol out, with a warning, once all tables hold too much. */
void symbols_add(struct symbols *symbols, struct symbol symbol);
struct symbol *symbols_find(struct symbols *symbols, uint64_t address);
void symbols_clear(struct symbols *symbols);

/* The running kernel's, read on first use. Empty if it hides its addresses. */
struct symbols *kernel_symbols(void);

#endif
