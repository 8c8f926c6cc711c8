/* What the dynamic linker would write where, in a file that is loaded at its own addresses. */
#ifndef KERNTAX_RELOCATIONS_H
#define KERNTAX_RELOCATIONS_H

#include "symbols/elf_reading.h"

struct relocation {
	uint64_t address;
	uint64_t value;	  /* right only if the symbol is the file's own, or there is none */
	const char *name; /* of its symbol, or empty */
};

/* Only those with addends, which is all that a 64-bit file has. The others' values are in place. */
void for_each_relocation(Elf *elf, void (*take)(const struct relocation *, void *), void *context);

#endif
