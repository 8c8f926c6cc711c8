/* The user half of a sample's stack. */
#ifndef KERNTAX_USER_FRAMES_H
#define KERNTAX_USER_FRAMES_H

#include "rows.h"
#include "symbols/stack_table.h"

/*
 * Fills up to MAX_USER_DEPTH frames, leaf first, and returns how many. Adds to `flags` whether they
 * are cut short, and where a timer's sample landed if that was just past a thunk.
 */
size_t user_frames_of(const struct sample_record *sample, struct frame *frames, uint8_t *flags);
/* Whether any sample so far was in a program's thunk, or just past one. */
bool user_frames_had_thunks(void);

#endif
