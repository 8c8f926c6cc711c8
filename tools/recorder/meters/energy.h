/* The energy that the machine uses during a bare run. */
#ifndef KERNTAX_ENERGY_H
#define KERNTAX_ENERGY_H

#include <jansson.h>
#include <stdint.h>

/* `powercap` is NULL for the system's own counters. Without a source, the rest does nothing. */
void energy_open(const char *powercap);
void energy_start(void);
/* During a run, read the counters if it is time to. Returns how soon to call again. */
int64_t energy_poll(void);
/* Microjoules by domain since energy_start(), or NULL. */
json_t *energy_stop(void);
void energy_close(void);

#endif
