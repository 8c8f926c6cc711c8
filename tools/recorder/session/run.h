/* One run: the workload once, in one mode, with one pass's probes. */
#ifndef KERNTAX_RUN_H
#define KERNTAX_RUN_H

#include "config/options.h"
#include "meters/tally.h"
#include "session/slices/survey.h"
#include "store/run_line.h"
#include "workload/task.h"
#include "workload/unwaited.h"

#define WARM_UP (-1) /* as a round: the run is not recorded */

struct side_time {
	int64_t wall_ns; /* without the time for which it was frozen */
	int64_t cpu_ns;
	double ops;	/* or 0 */
	uint64_t ticks; /* 0 unless markers or a probe gave them, in a whole run */
	uint64_t ticks_ns;
};

struct side_time run_once(const struct options *options, const struct mode *mode, enum pass pass,
			  int round);
/* A bare run that is recorded as a check on the sliced ones. */
struct side_time run_as_check(const struct options *options, const struct mode *mode, int round);
struct side_time run_surveyed(const struct options *options, const struct mode *mode,
			      struct survey *survey);

/* The rest is for runs that are alive together. They take these steps in this order. */
struct run {
	const struct options *options;
	int place; /* among those that are alive together */
	bool traced;
	bool by_perf;
	char *stem; /* of the names of its logs */
	struct task command;
	struct task server;
	struct task background;
	bool watched; /* for children that nobody waits for */
	struct unwaited unwaited;
	struct survey *survey; /* or NULL */
	struct tally tally;
	struct run_line line;
};

/* It also runs --prepare. */
void run_open(struct run *run, const struct options *options, const struct mode *mode,
	      enum pass pass, int round, int place);
void run_create_jobs(struct run *run);
void runs_start_tracing(struct run *runs, int count);
void runs_finish_tracing(struct run *runs, int count, json_t *lost);
/* Fail unless the command did its work. */
void run_judge(struct run *run, bool succeeded);
void run_store(struct run *run);
struct side_time run_close(struct run *run, bool keep_logs);

#endif
