#include "session/slices/survey.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "meters/clock_reads.h"
#include "meters/memory.h"
#include "probes/survey_probes.h"
#include "symbols/syscall_names.h"
#include "workload/job_cgroup.h"

#define LOOK_NS (2 * MILLISECOND)
#define WAITING_SHARE 0.02

/*
 * Runtimes read the clock as they start, and many programs do at their end. One that watches it
 * does so very often, or keeps coming back to it, or does so all through its run.
 */
#define MOST_CLOCK_READS 200
#define MOST_LOOKS_WITH_READS 7
#define PARTS_OF_A_RUN 8
#define MOST_PARTS_WITH_READS 5

static struct {
	uint64_t reads;
	int64_t seen_ns[MOST_CLOCK_READS + 1]; /* each time that there were more */
	int sightings;
	bool recurring;
	bool uncounted;
} clock_use;

static bool counts_clock_reads(void)
{
	return clock_use.reads <= MOST_CLOCK_READS && !clock_use.recurring && !clock_use.uncounted;
}

static void on_clock_reader(const struct clock_reader *reader)
{
	if (counts_clock_reads() && !clock_reads_watch(reader->pid, reader->vdso))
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
	*survey = (struct survey){ .threads = 1 };
	memset(&clock_use, 0, sizeof(clock_use));
	survey_probes_attach(status.st_ino);
}

static void look_at_clock_use(const struct findings *findings)
{
	struct clock_reads in_vdso = clock_reads_look();
	uint64_t reads = in_vdso.total + findings->clock_syscalls;

	clock_use.recurring |= in_vdso.most_looks > MOST_LOOKS_WITH_READS;
	if (counts_clock_reads() && reads > clock_use.reads) {
		clock_use.reads = reads;
		clock_use.seen_ns[clock_use.sightings++] = now_ns();
	}
	/* Each hit of a breakpoint takes microseconds. */
	if (!counts_clock_reads() || findings->hazard)
		clock_reads_stop();
}

static void look_at_size(struct survey *survey, pid_t keeper)
{
	auto_free char *threads = job_cgroup_read(keeper, "cgroup.threads");
	int64_t bytes = memory_of_job(keeper);
	int count = 0;

	for (const char *c = threads; c && *c; c++)
		count += *c == '\n';
	survey->threads = MAX(survey->threads, count);
	survey->memory_bytes = MAX(survey->memory_bytes, bytes);
}

bool survey_watch(struct survey *survey, const struct keeper *keeper, int64_t deadline_ns)
{
	int64_t next_look_ns = 0;

	while (now_ns() < deadline_ns) {
		struct pollfd waits[] = { { keeper->fd, POLLIN, 0 },
					  { survey_probes_poll_fd(), POLLIN, 0 } };
		struct timespec sleep = timespec_of(LOOK_NS);
		struct findings findings;

		if (ppoll(waits, COUNT_OF(waits), &sleep, NULL) < 0 && errno != EINTR)
			check(-1, "wait for the workload");
		fail_if_interrupted();
		findings = survey_probes_consume();
		look_at_clock_use(&findings);
		if (waits[0].revents)
			return true;
		/* For a twentieth of the time at most, however many processes there are. */
		if (now_ns() > next_look_ns) {
			int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

			look_at_size(survey, keeper->pid);
			next_look_ns =
				now_ns() + 20 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns);
		}
	}
	return false;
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

static bool watches_clock(const struct outcome *outcome)
{
	int64_t length_ns = outcome->end_ns - outcome->start_ns + 1;
	unsigned int parts = 0;

	for (int i = 0; i < clock_use.sightings; i++) {
		int64_t part =
			(clock_use.seen_ns[i] - outcome->start_ns) * PARTS_OF_A_RUN / length_ns;

		parts |= 1U << MIN(MAX(part, 0), PARTS_OF_A_RUN - 1);
	}
	return clock_use.reads > MOST_CLOCK_READS || clock_use.recurring ||
	       __builtin_popcount(parts) > MOST_PARTS_WITH_READS;
}

void survey_finish(struct survey *survey, const struct outcome *outcome)
{
	struct findings found = survey_probes_detach();
	int64_t wall_ns = outcome->end_ns - outcome->start_ns;

	clock_reads_stop();
	survey->memory_bytes = MAX(survey->memory_bytes, outcome->largest_process_bytes);
	survey->serial = survey->threads <= 4 && outcome->cpu_ns < 1.1 * wall_ns &&
			 (int64_t)found.wakeups < wall_ns / MILLISECOND;
	if (found.hazard) {
		survey->objection = describe(&found);
	} else if (outcome->leftovers) {
		survey->objection = text_of("leaves processes running");
	} else if (clock_use.uncounted) {
		survey->objection = text_of("reads the clock, and this machine has no hardware "
					    "breakpoint to count how often");
	} else if (outcome->end_ns && watches_clock(outcome)) {
		survey->objection = text_of("watches the clock");
	} else if (found.outside_wait_ns > WAITING_SHARE * wall_ns) {
		survey->objection = text_of("waits for I/O or for something else outside itself");
		survey->may_pass = true;
	}
}
