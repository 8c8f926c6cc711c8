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
	const char *module;	    /* for the kernel's symbols */
	int rank;		    /* among symbols at one address, the highest names it */
	bool is_entry;		    /* its file's entry point, where a process starts */
	bool size_is_guess;	    /* its file gave none, and `size` is the rest of its section */
	bool is_root, is_near_root; /* as in struct frame, once it is stored */
	uint32_t stored;	    /* its index in the recording's names, once it has one */
};

struct symbols {
	struct symbol *list;
	size_t count;
	size_t capacity;
	size_t sorted_count;
};

/* Whether all tables together hold too much, of which it also warns. */
bool symbols_are_full(void);
/* Copies the name. Leaves the symbol out once the tables are full. */
void symbols_add(struct symbols *symbols, struct symbol symbol);
struct symbol *symbols_find(struct symbols *symbols, uint64_t address);
/* By start, then by rank. Until this or a search, the list is in the order of addition. */
void symbols_sort(struct symbols *symbols);
void symbols_remove(struct symbols *symbols, uint64_t start);
void symbols_clear(struct symbols *symbols);

#endif
