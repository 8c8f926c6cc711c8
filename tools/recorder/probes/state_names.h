/* The words for the numbers that the BPF programs use. */
#ifndef KERNTAX_STATE_NAMES_H
#define KERNTAX_STATE_NAMES_H

#include <stdint.h>

extern const char *const kind_names[];

/* Indexes into the recording's names, for a cell's key. A bare state is a key too. */
uint32_t name_of_key(uint64_t key);
uint32_t other_of_key(uint64_t key);
/* The name itself, where there is no recording. The caller frees it. */
char *text_of_key(uint64_t key);

#endif
