/*
 * Take turns with the recorders of other guests, whose host is at the other end of `--turns`.
 *
 * We write a byte when we are ready to go on, and the host answers with a line. The first answer
 * is "slices GROUP" or "rounds GROUP", or empty if there will be no turns after all.
 */
#ifndef KERNTAX_GUEST_TURNS_H
#define KERNTAX_GUEST_TURNS_H

#include "session/pairing.h"

/* Call it after the warm-up, which each guest makes alone. */
void guest_turns_join(const struct options *options);
/* As run_round(), but all guests begin the passes that give the headline together. */
bool run_round_in_turn(const struct options *options, unsigned int passes, int round,
		       announce_step *announce, struct side_time *times);
/* The monotonic clock, without the time spent waiting for the others. */
int64_t own_time_ns(void);

#endif
