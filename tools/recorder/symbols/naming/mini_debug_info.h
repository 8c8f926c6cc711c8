/* MiniDebugInfo: .gnu_debugdata holds an ELF file, packed by xz, with the symbols that .dynsym
 * lacks. */
#ifndef KERNTAX_MINI_DEBUG_INFO_H
#define KERNTAX_MINI_DEBUG_INFO_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

void add_mini_debug_info(struct symbols *symbols, Elf *elf);

#endif
