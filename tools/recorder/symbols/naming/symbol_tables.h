/* The functions in an ELF symbol table. */
#ifndef KERNTAX_SYMBOL_TABLES_H
#define KERNTAX_SYMBOL_TABLES_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

/* False if there is no such table. */
bool add_symbol_table(struct symbols *symbols, Elf *elf, const char *section_name);

#endif
