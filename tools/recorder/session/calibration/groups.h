/* Reuse a group of calibration lines if it still holds, and otherwise measure and keep it. */
#ifndef KERNTAX_GROUPS_H
#define KERNTAX_GROUPS_H

#include "session/calibration/lines.h"

struct group_state {
	char *key;
	json_t *kept; /* NULL unless it is being measured */
	int rounds;
};

/*
 * Call it after each round of the `prices`, of which there will be at least `price_rounds`. The
 * first few show the machine's speed, and the group's own rounds are spread over the rest.
 */
void groups_advance(struct calibration prices, int price_rounds,
		    const struct calibration_group *group, struct group_state *state);

#endif
