/* The functions of a Go program. Its runtime needs their names, so stripping leaves them in. */
#ifndef KERNTAX_GO_TABLE_H
#define KERNTAX_GO_TABLE_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

void add_go_table(struct symbols *symbols, Elf *elf);

#endif
