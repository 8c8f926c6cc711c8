/* Watching a warm-up, to see whether the side could take turns with others. */
#ifndef KERNTAX_SURVEY_H
#define KERNTAX_SURVEY_H

#include "workload/keeper.h"

struct survey {
	bool stutters;	  /* set by the caller: the job is frozen for over half of the time */
	int64_t usual_ns; /* and then also how long it takes when it is not */

	char *objection; /* what it does, as in "writes to a.out"; or NULL */
	bool may_pass;	 /* cold caches or a busy machine may have caused the objection */
	bool hung;
	uint64_t clock_reads;
	uint64_t transferred_bytes; /* through pipes, sockets and devices */
	bool may_be_cut_short;
	int64_t memory_bytes;
	int64_t anonymous_bytes;
	int threads; /* the most at once */
	bool serial; /* one thread works at a time, and they seldom hand over */
};

/* False if no survey can be made here. */
bool survey_load(void);
void survey_unload(void);

/* Before the job starts. */
void survey_begin(struct survey *survey, const struct keeper *keeper);
/* False if the deadline comes before the job is over. One that stutters has a limit of its own. */
bool survey_watch(struct survey *survey, const struct keeper *keeper, int64_t deadline_ns);
void survey_finish(struct survey *survey, const struct outcome *outcome);

/*
 * Reading the clock is harmless: Python does it for every lock. A workload that goes by what it
 * reads gives itself away, because it makes another number of reads when it stutters.
 * So does one that takes a short read or write for a whole one, as dd does: a freeze ends a long
 * transfer early, as a signal would.
 */
bool survey_needs_stutter(const struct survey *survey);
void survey_add_stuttered(struct survey *survey, struct survey *stuttered);

#endif
