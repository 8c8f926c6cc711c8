/* Ctrl-C and its kin stop the recorder at its next wait, never in the middle of a write. */
#ifndef KERNTAX_SIGNALS_H
#define KERNTAX_SIGNALS_H

#include <stdbool.h>

void signals_init(void);
bool was_interrupted(void);
void fail_if_interrupted(void);

#endif
