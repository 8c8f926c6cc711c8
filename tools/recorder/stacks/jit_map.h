/* The names that a JIT writes to /tmp/perf-PID.map. The workload controls that file. */
#ifndef KERNTAX_JIT_MAP_H
#define KERNTAX_JIT_MAP_H

#include <sys/types.h>

#include "symbols.h"

/* All zeros is a map that has not been opened. */
struct jit_map {
	struct symbols symbols;
	bool is_open;
	int fd;
	off_t bytes_read;
	char *unended; /* the start of a line that is still being written, or NULL */
};

/* Reads what was added to the file, if the address is not known yet. */
struct symbol *jit_map_find(struct jit_map *map, pid_t pid, uint64_t address);
void jit_map_close(struct jit_map *map);

#endif
