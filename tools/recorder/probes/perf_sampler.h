/* `--sampler perf`: let perf take the stacks and unwind them with DWARF. */
#ifndef KERNTAX_PERF_SAMPLER_H
#define KERNTAX_PERF_SAMPLER_H

#include <jansson.h>

#include "config/options.h"

void perf_sampler_check(void);
/* For the future children of these two processes; the second may be 0. */
void perf_sampler_start(const struct options *options, pid_t command, pid_t server);
void perf_sampler_finish(json_t *lost);

#endif
