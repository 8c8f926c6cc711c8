/* The survey's BPF programs, which watch one job for what would spoil time slices. */
#ifndef KERNTAX_SURVEY_PROBES_H
#define KERNTAX_SURVEY_PROBES_H

#include <stdbool.h>
#include <stdint.h>

#include "survey.h"

typedef void clock_reader_handler(const struct clock_reader *reader);

/* False if they cannot be loaded here. */
bool survey_probes_load(clock_reader_handler *handler);
void survey_probes_attach(uint64_t cgroup_id);
/* Readable when a process has begun to read the clock. */
int survey_probes_poll_fd(void);
/* Hand on the new readers of the clock, and give what was found so far. */
struct findings survey_probes_consume(void);
struct findings survey_probes_detach(void);
void survey_probes_unload(void);

#endif
