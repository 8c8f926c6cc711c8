/* A stripped file's symbols may be installed apart, under its build id or its debug link. */
#ifndef KERNTAX_DEBUG_FILES_H
#define KERNTAX_DEBUG_FILES_H

#include "symbols/elf_reading.h"

/* The root folders of the workload's processes, as descriptors. Ours is searched after them. */
struct roots {
	const int *fds;
	size_t count;
};

/* -1 if there is none. `path` is that of `elf`, as its process sees it. */
int open_debug_file(Elf *elf, const char *path, uid_t owner, struct roots roots);

#endif
