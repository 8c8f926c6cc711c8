/*
 * The names of generated code. A JIT may name a function long after it ran, and may put another at
 * the same address. So sampled addresses are only noted at first, and named once the map is whole.
 */
#ifndef KERNTAX_JIT_MAP_H
#define KERNTAX_JIT_MAP_H

#include <sys/types.h>

#include "symbols/symbols.h"

#define JIT_MODULE "[jit]"

/* Of one process. It lasts until jit_maps_clear(), and so do its sites. */
struct jit_map;
/* A sampled address. */
struct jit_site;

struct jit_map *jit_map_begin(pid_t pid, int64_t born_ns);
struct jit_site *jit_map_site(struct jit_map *map, uint64_t address);
/* The process has exited, or runs another program. The map is not to be used again. */
void jit_map_end(struct jit_map *map);

/* Read what was added to the maps. The more often, the better we know when it was written. */
void jit_maps_poll(void);
/* Work out what was at each site, and when. */
void jit_maps_settle(void);
/* After that. NULL if the map lacks the address, or if either of two functions may have run. */
struct symbol *jit_site_symbol(const struct jit_site *site, int64_t time_ns);
/* Once all have ended. */
void jit_maps_clear(void);

#endif
