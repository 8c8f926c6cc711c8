/* The calibration loops that need a pipe, and another thread or process at its far end. */
#ifndef KERNTAX_PARTNER_LOOPS_H
#define KERNTAX_PARTNER_LOOPS_H

#include <stdint.h>

void make_pipes(void);
int64_t run_pipe(long iterations);

void start_echo_thread(void);
void start_echo_process(void);
/* Switch to the echo and back. */
void visit_echo(void);
int64_t run_ping_pong(long iterations);

void start_yielder(void);
int64_t run_switch(long iterations);

void start_spinner(void);
int64_t run_shootdown(long iterations);

#endif
