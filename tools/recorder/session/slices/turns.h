/* Letting jobs take turns, with all but one frozen at any time. */
#ifndef KERNTAX_TURNS_H
#define KERNTAX_TURNS_H

#include "session/slices/own_clock.h"
#include "workload/freezer.h"
#include "workload/task.h"

struct player {
	struct task *task; /* created, and not started */
	int64_t slice_ns;
	int64_t limit_ns; /* on its own clock */

	struct own_clock clock;
	struct freezer freezer;
	bool over;
};

struct game {
	struct player players[MAX_SIDES];
	int count;
	const cpu_set_t *cpus;
	bool serial; /* no job has more than one busy thread */
	bool traced;
	int failed; /* the player, after GAME_FAILED */
};

enum game_end {
	GAME_FINISHED,
	GAME_FAILED,  /* a job failed */
	GAME_OVERDUE, /* a job passed its limit */
	GAME_STOPPED, /* by Ctrl-Z, for which all were thawed */
};

/* However it ends, every task has been through task_finish(). */
enum game_end take_turns(struct game *game);

#endif
