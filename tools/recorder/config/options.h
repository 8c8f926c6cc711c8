/* The command line, as plain data. model/options.py lists the options. */
#ifndef KERNTAX_OPTIONS_H
#define KERNTAX_OPTIONS_H

#include <sched.h>
#include <stdint.h>

#include "base/users.h"
#include "config/counter_events.h"
#include "config/modes.h"
#include "config/values.h"
#include "rows.h"

enum pairing {
	PAIRING_AUTO,
	PAIRING_SLICES,
	PAIRING_ROUNDS,
};

struct options {
	/* A member for each option with an ordinary value. It is 0 or NULL if that was not given.
	 */
#include "generated/option_members.h"

	/* What the options with a syntax of their own come to. */
	struct mode *modes; /* the sides: the first command in every mode, then the second */
	int mode_count;
	int setting_count; /* so the first this many have each mode once */
	struct command commands[MAX_COMMANDS];
	int command_count;
	bool modes_named; /* by --mode */
	unsigned int passes;
	struct user user;
	struct tick_source tick;
	struct attachment attach;
	char *cgroup; /* its folder */
	int64_t duration_ns;
	int64_t budget_ns;
	bool perf_sampler;
	enum pairing pairing;

	char **arguments; /* the whole command line, to say how to repeat the run */
	char **command;	  /* the first command's arguments, or the name of what is attached to */
	struct events counter_events;
	cpu_set_t own_cpus; /* that the recorder was allowed at its start */
	struct user owner;
};

/* Each option on its own. cli/option_rules.c then looks at them together. */
void options_parse(struct options *options, int argc, char **argv);

#endif
