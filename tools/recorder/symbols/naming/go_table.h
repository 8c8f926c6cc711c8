/* The functions of a Go program. Its runtime needs their names, so stripping leaves them in. */
#ifndef KERNTAX_GO_TABLE_H
#define KERNTAX_GO_TABLE_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

/*
 * `symbols` may be NULL. `frameless` gets the first part of each function, in which its return
 * address is still on top of the stack. For a small function, that is all of it.
 */
void add_go_table(struct symbols *symbols, struct symbols *frameless, Elf *elf);

#endif
