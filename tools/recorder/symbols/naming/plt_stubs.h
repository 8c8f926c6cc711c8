/* The stubs through which a file calls other files' functions, named as by perf: memcpy@plt. */
#ifndef KERNTAX_PLT_STUBS_H
#define KERNTAX_PLT_STUBS_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

/* After the file's other symbols, which name the stubs of its own indirect functions. */
void add_plt_stubs(struct symbols *symbols, Elf *elf);

#endif
