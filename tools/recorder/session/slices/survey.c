#include "session/slices/survey.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "meters/clock_reads.h"
#include "probes/survey_probes.h"
#include "symbols/syscall_names.h"
#include "workload/freezer.h"
#include "workload/job_cgroup.h"
#include "workload/memory.h"

#define LOOK_NS (2 * MILLISECOND)
#define WAITING_SHARE 0.02

#define STUTTER_ON_NS MILLISECOND
#define STUTTER_OFF_NS (2 * MILLISECOND)
/* Slices freeze a fifth as often as a stutter does, and so lose a fifth of this. */
#define LOST_BYTES_SHARE 0.005
/* A stutter makes a run three or four times as long. */
#define HUNG_RATIO 20
#define HUNG_NS (2 * SECOND)

/* A few reads are a time stamp, or a program timing itself. Each one counted takes microseconds. */
#define FEW_CLOCK_READS 4
#define MOST_CLOCK_READS 20000
#define MOST_CLOCK_READERS 200

static struct {
	uint64_t reads;
	int readers;
	bool too_many;
	bool uncounted;
} clock_use;
static struct freezer freezer;

static void on_clock_reader(const struct clock_reader *reader)
{
	clock_use.too_many |= ++clock_use.readers > MOST_CLOCK_READERS;
	if (!clock_use.too_many && !clock_reads_watch(reader->pid, reader->vdso))
		clock_use.uncounted = true;
}

bool survey_load(void)
{
	return survey_probes_load(on_clock_reader);
}

void survey_unload(void)
{
	survey_probes_unload();
}

void survey_begin(struct survey *survey, const struct keeper *keeper)
{
	auto_close int cgroup = check(job_cgroup_open(keeper->pid), "open the workload's cgroup");
	struct stat status;

	check(fstat(cgroup, &status), "open the workload's cgroup");
	free(survey->objection);
	*survey = (struct survey){ .stutters = survey->stutters,
				   .usual_ns = survey->usual_ns,
				   .threads = 1 };
	memset(&clock_use, 0, sizeof(clock_use));
	survey_probes_attach(status.st_ino);
	if (survey->stutters) {
		freezer_insure(&keeper->pid, 1);
		freezer_open(&freezer, keeper->pid);
	}
}

static void look_at_clock_use(const struct findings *findings)
{
	clock_use.reads = clock_reads_so_far() + findings->clock_syscalls;
	clock_use.too_many |= clock_use.reads > MOST_CLOCK_READS;
	if (clock_use.too_many || findings->hazard)
		clock_reads_stop();
}

/* Ctrl-Z waits until it is thawed. */
static void stutter(void)
{
	sigset_t all, before;

	sigfillset(&all);
	check(sigprocmask(SIG_BLOCK, &all, &before), "hold back signals");
	freezer_set(&freezer, true);
	pause_ns(STUTTER_OFF_NS);
	freezer_set(&freezer, false);
	check(sigprocmask(SIG_SETMASK, &before, NULL), "let signals through");
}

static void look_at_size(struct survey *survey, pid_t keeper)
{
	auto_free char *threads = job_cgroup_read(keeper, "cgroup.threads");
	struct job_memory memory = memory_of_job(keeper);
	int count = 0;

	for (const char *c = threads; c && *c; c++)
		count += *c == '\n';
	survey->threads = MAX(survey->threads, count);
	survey->memory_bytes = MAX(survey->memory_bytes, memory.resident_bytes);
	survey->anonymous_bytes = MAX(survey->anonymous_bytes, memory.anonymous_bytes);
}

bool survey_watch(struct survey *survey, const struct keeper *keeper, int64_t deadline_ns)
{
	int64_t next_look_ns = 0;

	if (survey->stutters)
		deadline_ns = now_ns() + HUNG_NS + HUNG_RATIO * survey->usual_ns;
	while (now_ns() < deadline_ns) {
		struct pollfd waits[] = { { keeper->fd, POLLIN, 0 },
					  { survey_probes_poll_fd(), POLLIN, 0 } };
		struct timespec sleep = timespec_of(survey->stutters ? STUTTER_ON_NS : LOOK_NS);
		struct findings findings;

		if (ppoll(waits, COUNT_OF(waits), &sleep, NULL) < 0 && errno != EINTR)
			check(-1, "wait for the workload");
		fail_if_interrupted();
		findings = survey_probes_consume();
		if (waits[0].revents)
			return true;
		if (survey->stutters && keeper_has_spawned(keeper))
			stutter();
		/* For a twentieth of the time at most, however many processes there are. */
		if (now_ns() > next_look_ns) {
			int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

			look_at_clock_use(&findings);
			look_at_size(survey, keeper->pid);
			next_look_ns =
				now_ns() + 20 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns);
		}
	}
	survey->hung = true;
	return survey->stutters;
}

static char *describe(const struct findings *found)
{
	auto_free char *call = syscall_text(found->syscall);

	switch (found->hazard) {
	case HAZARD_WRITE:
		return text_of("opens the file %s for writing", found->file);
	case HAZARD_CHANGE:
		return text_of("changes files (%s)", call);
	case HAZARD_LOCK:
		return text_of("locks a file (%s)", call);
	case HAZARD_DEVICE:
		return text_of("opens the device or named pipe %s", found->file);
	case HAZARD_PROCESS_LIST:
		return text_of("lists the machine's processes");
	case HAZARD_SLEEP:
		return text_of("sleeps or sets a timer (%s)", call);
	case HAZARD_TIMEOUT:
		return text_of("waits for a timeout (%s)", call);
	case HAZARD_ADDRESS:
		return text_of("binds a fixed port or a named socket");
	case HAZARD_PEER:
		return text_of("may talk to a process outside itself (%s)", call);
	case HAZARD_SIGNAL:
		return text_of("signals a process outside itself");
	case HAZARD_ESCAPE:
		return text_of("starts a process in another cgroup");
	case HAZARD_UNSEEN:
		return text_of("could not be watched in full");
	default:
		return text_of("makes a call that is not known to be harmless (%s)", call);
	}
}

void survey_finish(struct survey *survey, const struct outcome *outcome)
{
	struct findings found = survey_probes_detach();
	int64_t wall_ns = outcome->end_ns - outcome->start_ns;

	look_at_clock_use(&found);
	clock_reads_stop();
	if (survey->stutters)
		freezer_close(&freezer);
	survey->clock_reads = clock_use.reads;
	survey->transferred_bytes = found.transferred_bytes;
	survey->may_be_cut_short = found.may_be_cut_short;
	survey->memory_bytes = MAX(survey->memory_bytes, outcome->largest_process_bytes);
	survey->serial = survey->threads <= 4 && outcome->cpu_ns < 1.1 * wall_ns &&
			 (int64_t)found.wakeups < wall_ns / MILLISECOND;
	if (found.hazard) {
		survey->objection = describe(&found);
	} else if (survey->hung) {
		survey->objection = text_of("hung when it was frozen for a trial");
	} else if (outcome->status) {
		survey->objection = text_of("failed when it was frozen for a trial");
	} else if (outcome->leftovers) {
		survey->objection = text_of("leaves processes running");
	} else if (clock_use.uncounted) {
		survey->objection = text_of("reads the clock, and this machine has no hardware "
					    "breakpoint to count how often");
	} else if (clock_use.too_many) {
		survey->objection = text_of("watches the clock");
	} else if (!survey->stutters && found.outside_wait_ns > WAITING_SHARE * wall_ns) {
		survey->objection = text_of("waits for I/O or for something else outside itself");
		survey->may_pass = true;
	}
}

bool survey_needs_stutter(const struct survey *survey)
{
	return !survey->objection &&
	       (survey->clock_reads > FEW_CLOCK_READS || survey->may_be_cut_short);
}

/* The counts of two runs also differ by the reads that came before the breakpoints were set. */
void survey_add_stuttered(struct survey *survey, struct survey *stuttered)
{
	uint64_t gap = llabs((int64_t)(survey->clock_reads - stuttered->clock_reads));

	survey->objection = stuttered->objection;
	stuttered->objection = NULL;
	if (!survey->objection && gap > 2 + survey->clock_reads / 50) {
		survey->objection = text_of("watches the clock");
		survey->may_pass = true;
	}
	if (!survey->objection && survey->may_be_cut_short &&
	    stuttered->transferred_bytes < (1 - LOST_BYTES_SHARE) * survey->transferred_bytes)
		survey->objection =
			text_of("does less work when a freeze cuts a read or write short");
}
