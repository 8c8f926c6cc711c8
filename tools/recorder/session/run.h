/* One run: the workload once, in one mode, with one pass's probes. */
#ifndef KERNTAX_RUN_H
#define KERNTAX_RUN_H

#include "session/run_tasks.h"

struct side_time {
	int64_t wall_ns; /* without the time for which it was frozen */
	int64_t cpu_ns;
	double ops;	/* or 0 */
	uint64_t ticks; /* 0 unless markers or a probe gave them, in a whole run */
	uint64_t ticks_ns;
	double printed_time; /* or 0, and always 0 where an option counts the work */
};

struct side_time run_once(const struct options *options, const struct mode *mode, enum pass pass,
			  int round);
/* A bare run that is recorded as a check on the sliced ones. */
struct side_time run_as_check(const struct options *options, const struct mode *mode, int round);
struct side_time run_surveyed(const struct options *options, const struct mode *mode,
			      struct survey *survey);

/* The rest is for runs that are alive together. They take these steps in this order. */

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
