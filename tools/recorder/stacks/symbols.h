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
	bool sorted;
};

/* Copies the name. */
void symbols_add(struct symbols *symbols, struct symbol symbol);
struct symbol *symbols_find(struct symbols *symbols, uint64_t address);
void symbols_clear(struct symbols *symbols);

/* A C++ or Rust name as its source spells it, without parameters; any other name as it is. */
char *demangled(const char *name);

/* The running kernel's, read on first use. Empty if it hides its addresses. */
struct symbols *kernel_symbols(void);
/* Add the whole lines of a perf-PID.map, and return how many bytes they take. */
size_t symbols_add_jit_map(struct symbols *symbols, char *text);

#endif
