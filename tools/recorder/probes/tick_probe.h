/* Attach the probe that marks the ticks of an unmodified program. */
#ifndef KERNTAX_TICK_PROBE_H
#define KERNTAX_TICK_PROBE_H

#include <bpf/libbpf.h>

#include "config/options.h"

/* The syscall's name in the 64-bit and the 32-bit ABI. */
void tick_probe_syscalls(const struct tick_source *tick, __u32 names[2]);
/* Fills `paths` with the files to probe, and returns their number. The caller frees each. */
int tick_probe_files(const struct options *options, char *paths[MAX_COMMANDS]);
struct bpf_link *tick_probe_attach(struct bpf_program *program, const struct tick_source *tick,
				   const char *path);

#endif
