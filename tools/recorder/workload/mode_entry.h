/* Putting a task in a mode, and proof that the mode took effect. */
#ifndef KERNTAX_MODE_ENTRY_H
#define KERNTAX_MODE_ENTRY_H

#include <sys/types.h>

#include "config/modes.h"

void read_speculation(pid_t pid, struct speculation *seen);
/* Try the mode on a child, and fail with the remedy unless it takes effect. */
void mode_verify(struct mode *mode);
/* Put the calling thread in the mode and read it back. False if it did not take effect. */
bool mode_enter(const struct mode *mode, struct speculation *seen);

#endif
