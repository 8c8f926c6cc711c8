#include "meters/tally.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "store/manifest.h"

/* Of the time that an event must have run, to be given as it is, or else to be scaled up. */
#define WHOLE_SHARE 0.9999
#define LEAST_SHARE 0.25

/*
 * An event's own time_enabled omits the descendants in which it never got its turn. A software
 * event always runs, so its time is the whole.
 */
static const struct event stopwatch = {
	.attributes = { .type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.exclude_kernel = 1 },
	.pmu_count = 1,
};

/* A keeper never execs, so only its descendants count. */
static int open_below(pid_t keeper, struct perf_event_attr attributes)
{
	attributes.disabled = attributes.enable_on_exec = attributes.inherit = 1;
	attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	return check(open_perf_event(&attributes, keeper, -1), "open a perf counter");
}

static struct counter open_counter(const struct event *event, pid_t command, pid_t server)
{
	struct counter counter = {};

	for (size_t i = 0; i < event->pmu_count; i++) {
		counter.fds[counter.fd_count++] = open_below(command, event_on_pmu(event, i));
		if (server)
			counter.fds[counter.fd_count++] =
				open_below(server, event_on_pmu(event, i));
	}
	return counter;
}

void tally_open(struct tally *tally, const struct events *events, pid_t command, pid_t server)
{
	tally->events = events;
	tally->whole = open_counter(&stopwatch, command, server);
	for (size_t i = 0; i < events->count; i++)
		tally->counters[i] = open_counter(&events->all[i], command, server);
}

static struct reading read_counter(const struct counter *counter)
{
	struct reading sum = {}, one;

	for (size_t i = 0; i < counter->fd_count; i++) {
		check(read(counter->fds[i], &one, sizeof(one)) == sizeof(one) ? 0 : -1,
		      "read a perf counter");
		sum.count += one.count;
		sum.running_ns += one.running_ns;
	}
	return sum;
}

/* A server runs on while we read, so the stopwatch is started last and stopped first. */
void tally_start(struct tally *tally)
{
	for (size_t i = 0; i < tally->events->count; i++)
		tally->counters[i].start = read_counter(&tally->counters[i]);
	tally->whole.start = read_counter(&tally->whole);
}

static struct reading close_counter(struct counter *counter)
{
	struct reading end = read_counter(counter);

	for (size_t i = 0; i < counter->fd_count; i++)
		close_at_exit_of_scope(&counter->fds[i]);
	return (struct reading){ end.count - counter->start.count,
				 end.running_ns - counter->start.running_ns };
}

static void add_count(json_t *counts, const struct event *event, struct reading reading,
		      uint64_t whole_ns)
{
	double share = whole_ns ? (double)reading.running_ns / whole_ns : 0;
	uint64_t count = reading.count;
	/* Kinds of core count at different rates, and which of them missed its turns is unknown. */
	bool hybrid = event->pmus[0];

	if (share < (hybrid ? WHOLE_SHARE : LEAST_SHARE)) {
		manifest_warn("counters-left-out",
			      "%s was counted for too little of a run, and is left out of it: name "
			      "fewer --counters, and stop other users of the PMU%s",
			      event->name,
			      hybrid ? ". If one kind of core lacks it, avoid those with --cpus" :
				       "");
		return;
	}
	if (share < WHOLE_SHARE) {
		count /= share;
		manifest_warn("counters-scaled",
			      "the events took turns on the PMU, so their counts are scaled "
			      "estimates: name fewer --counters for exact ones");
	}
	json_object_set_new(counts, event->name, json_integer(count));
}

json_t *tally_finish(struct tally *tally, int64_t cpu_ns)
{
	json_auto_t *counts = allocated(json_object());
	struct reading whole = close_counter(&tally->whole);
	/* Counting starts late in an exec and ends early in an exit, so it never covers all. */
	bool cut_short = whole.running_ns < LEAST_SHARE * (cpu_ns - 10 * MILLISECOND);

	if (cut_short)
		manifest_warn(
			"counters-left-out",
			"the counters missed most of a run, and are left out of it. The kernel "
			"stops them in a setuid program such as sudo: use --user instead");
	for (size_t i = 0; i < tally->events->count; i++) {
		struct reading reading = close_counter(&tally->counters[i]);

		if (!cut_short)
			add_count(counts, &tally->events->all[i], reading, whole.running_ns);
	}
	return json_object_size(counts) ? json_incref(counts) : NULL;
}
