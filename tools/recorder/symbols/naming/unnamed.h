/*
 * A function without a symbol is still a frame of its own, [FILE+0xSTART#BUILD]. The build is in
 * the name because the same address in another build is another function.
 */
#ifndef KERNTAX_UNNAMED_H
#define KERNTAX_UNNAMED_H

#include "symbols/elf_reading.h"
#include "symbols/symbols.h"

struct unnamed_functions {
	struct symbols symbols; /* those that were asked for */
	char *file_name;
	char *build;
	bool has_build_id; /* or else `build` is a checksum of its code */
	uint64_t entry;	   /* where a process starts, or 0 */
};

void unnamed_functions_init(struct unnamed_functions *functions, Elf *elf, const char *path);
/* It lasts until the next call. NULL if there is no room for it. */
struct symbol *unnamed_function(struct unnamed_functions *functions, uint64_t start, uint64_t size);
void unnamed_functions_free(struct unnamed_functions *functions);

#endif
