/* What the calibration loops share, within the child that runs one of them. */
#ifndef KERNTAX_LOOP_PROCESS_H
#define KERNTAX_LOOP_PROCESS_H

#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "session/calibration/loop.h"

#define PAGE ((long)getpagesize())
#define CACHE_LINE 64
#define BRANCHES_PER_PAGE 4

extern struct setting loop_setting;
extern bool loop_is_emulated;
extern volatile char *working_set;

/* Get ready, and have the ledger follow this process if the setting says so. */
void loop_begin(const struct loop *loop, const struct setting *setting);
/* Have the ledger follow this thread, if the setting says so. */
void join_ledger(void);
char *fresh_pages(long count);
/* The rate of arch_cycles(). It takes a millisecond. */
double time_cycles_per_ns(void);

/* The recorder reports a loop whose child exits before it has left its times. */
static inline long must(long result)
{
	if (result < 0)
		_exit(1);
	return result;
}

/* Fill the TLB, the caches and the branch predictor, as a program between two syscalls does. */
static inline void use_working_set(void)
{
	if (!loop_setting.pages)
		return;
	for (long page = 0; page < loop_setting.pages; page++)
		working_set[page * PAGE + (page * CACHE_LINE & (PAGE - 1))];
	arch_run_branches(BRANCHES_PER_PAGE * loop_setting.pages);
}

#define TIMED(iterations, body)                           \
	({                                                \
		int64_t start_ns = now_ns();              \
		for (long i = 0; i < (iterations); i++) { \
			body;                             \
		}                                         \
		now_ns() - start_ns;                      \
	})

#endif
