/* The calibration loop that times a timer interrupt. */
#ifndef KERNTAX_INTERRUPT_LOOP_H
#define KERNTAX_INTERRUPT_LOOP_H

#include <stdint.h>

void make_timer(void);
int64_t run_irq(long iterations);

#endif
