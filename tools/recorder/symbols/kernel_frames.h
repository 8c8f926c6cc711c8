/* From the addresses that the kernel's unwinder gave to the frames that were really there. */
#ifndef KERNTAX_KERNEL_FRAMES_H
#define KERNTAX_KERNEL_FRAMES_H

#include "rows.h"
#include "symbols/stack_table.h"

/* Leaf first. Returns how many, at most the sample's `kernel_frames`. */
size_t kernel_frames_of(const struct sample_record *sample, struct frame *frames);
/* The flags that say where a timer's sample landed, if that was in the kernel. */
uint8_t kernel_landing_of(const struct sample_record *sample);

#endif
