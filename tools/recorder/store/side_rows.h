/* A run's rows lie together in each stream, so those of runs that take turns are held apart. */
#ifndef KERNTAX_SIDE_ROWS_H
#define KERNTAX_SIDE_ROWS_H

#include "store/store.h"

typedef void row_editor(enum stream stream, void *row, const void *context);

void side_rows_hold(void);
/* store_append(), unless rows are being held. */
void side_rows_append(int side, enum stream stream, const void *row);
/* Append a side's rows to the streams, each after `edit` has seen it. */
void side_rows_release(int side, row_editor *edit, const void *context);
/* Forget all that were held, and hold no more. */
void side_rows_drop(void);

#endif
