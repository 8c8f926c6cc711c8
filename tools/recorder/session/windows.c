#include "session/windows.h"

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/messages.h"
#include "base/signals.h"
#include "meters/energy.h"
#include "meters/system_counters.h"
#include "probes/probes.h"
#include "probes/samples.h"
#include "probes/system_totals.h"
#include "session/calibration/calibration.h"
#include "session/calibration/cpu_choice.h"
#include "session/records.h"
#include "session/waiting.h"
#include "store/manifest.h"
#include "store/run_line.h"
#include "symbols/processes.h"
#include "workload/attached.h"
#include "workload/keeper.h"
#include "workload/markers.h"

#define ALTERNATE_WINDOW_NS (500 * MILLISECOND)
#define PROGRESS_STEP_NS SECOND
#define FIRST_LOOK_NS (500 * MILLISECOND)

struct session {
	const struct options *options;
	int exit_fd;
	int64_t window_ns; /* 0: until we are stopped */
	int64_t planned_ns;
	int64_t recorded_ns;
	bool stopped;
	bool saw_threads;
};

static void watch(struct session *session, const struct run_line *line, const char *what)
{
	int64_t end_ns = session->window_ns ? line->start_ns + session->window_ns : FOR_EVER;

	for (int64_t time_ns; !session->stopped && (time_ns = now_ns()) < end_ns;) {
		int64_t step_ns =
			end_ns - time_ns > PROGRESS_STEP_NS ? time_ns + PROGRESS_STEP_NS : end_ns;

		progress((session->recorded_ns + time_ns - line->start_ns) / SECOND,
			 (session->planned_ns + SECOND - 1) / SECOND, "attached: %s; Ctrl-C stops",
			 what);
		session->stopped = serve_until(session->exit_fd, step_ns, true) != WAIT_DEADLINE;
	}
}

static void attach(struct session *session, unsigned int passes)
{
	auto_free pid_t *pids = NULL;
	size_t threads;

	if (passes & STACK_PASSES)
		samples_start(session->options, 0, 0);
	probes_attach(passes, records_store);
	threads = probes_adopt_attached(&pids);
	session->saw_threads |= threads;
	if (passes & STACK_PASSES)
		processes_follow_running(pids, threads);
}

static void record_window(struct session *session, unsigned int passes, int round)
{
	const struct options *o = session->options;
	bool traced = passes & TRACED_PASSES;
	struct run_line line;
	int64_t booked_ns;
	bool exited;

	run_line_begin(&line, &o->modes[0], __builtin_ctz(passes), round);
	if (traced)
		attach(session, passes);
	else
		warn_of_other_tracers();
	system_counters_start(&o->own_cpus);
	line.stolen_ns = -machine_stolen_ns(&o->own_cpus);
	line.cpu_ns = -attached_cpu_ns(o);
	if (!traced)
		energy_start();
	system_totals_start();
	line.start_ns = mark_boundary();
	watch(session, &line,
	      __builtin_popcount(passes) > 1 ? "ledger and samples" : pass_names[line.pass]);
	/* The clocks are read last, after a search that may take a while. */
	line.cpu_ns += attached_cpu_ns(o);
	line.end_ns = mark_boundary();
	if (!traced)
		line.energy = energy_stop();
	system_totals_stop();
	exited = session->stopped && !was_interrupted();
	line.stolen_ns += machine_stolen_ns(&o->own_cpus);
	system_counters_stop(&line);
	if (traced)
		probes_detach(line.lost);
	system_totals_take(passes, &(struct run_line *){ &line }, 1);
	if (passes & STACK_PASSES)
		samples_finish(line.lost);

	session->recorded_ns += line.end_ns - line.start_ns;
	session->saw_threads |= line.cpu_ns > 0 || run_line_rows(&line, STREAM_THREADS);
	/* A process that has exited takes its CPU time with it. Only a ledger still knows it. */
	booked_ns = records_take_sums().busy_ns;
	exited |= line.cpu_ns < 0;
	if (exited)
		line.cpu_ns = booked_ns;
	/* A window that was cut short would not compare with the whole ones. */
	if (session->saw_threads && (!session->stopped || !round) &&
	    (!exited || passes & IN(PASS_LEDGER))) {
		for (line.pass = 0; line.pass < PASS_COUNT; line.pass++) {
			if (!(passes & IN(line.pass)))
				continue;
			run_line_store(&line);
			json_object_clear(line.lost);
		}
	}
	run_line_free(&line);
}

static int plan_rounds(struct session *session, int windows_in_round)
{
	const struct options *o = session->options;
	int64_t fit = o->duration_ns / (windows_in_round * ALTERNATE_WINDOW_NS);
	int rounds = o->runs ?: !o->alternate ? 1 : !o->duration_ns ? INT_MAX : fit > 1 ? fit : 1;

	session->planned_ns = o->duration_ns;
	session->window_ns = o->duration_ns / rounds / windows_in_round;
	if (o->alternate && !o->duration_ns)
		session->window_ns = ALTERNATE_WINDOW_NS;
	if (o->duration_ns && session->window_ns < MILLISECOND)
		fail(BAD_USAGE,
		     "the windows would be under 1 ms: raise --duration or lower --runs");
	return rounds;
}

/* The calibration comes first, and has to know which kind of CPU the workload runs on. */
static void see_where_it_runs(const struct session *session)
{
	json_auto_t *lost = json_object();
	auto_free pid_t *pids = NULL;

	probes_attach(IN(PASS_LEDGER), cpu_choice_note);
	probes_adopt_attached(&pids);
	serve_until(session->exit_fd, now_ns() + FIRST_LOOK_NS, false);
	probes_detach(lost);
	fail_if_interrupted();
}

void windows_record(const struct options *o)
{
	struct session session = { .options = o };
	int rounds = plan_rounds(&session, o->alternate ? __builtin_popcount(o->passes) : 1);
	auto_close int exit_fd = session.exit_fd = attached_exit_fd(o);

	if (!o->no_calibration && cpu_kinds_differ())
		see_where_it_runs(&session);
	for (int round = 0; !o->no_calibration && round < LEAST_CALIBRATION_ROUNDS; round++) {
		progress(round, LEAST_CALIBRATION_ROUNDS, "calibrating");
		calibration_round(o, round);
	}
	/* Only now: the calibration's loops must not push a live service aside. */
	raise_priority();
	for (int round = 0; round < rounds && !session.stopped; round++) {
		if (!o->alternate)
			record_window(&session, o->passes, round);
		/* Each round starts one pass later, so that no pass keeps step with a periodic
		 * load. */
		for (int i = 0; o->alternate && i < PASS_COUNT && !session.stopped; i++)
			if (o->passes & IN((i + round) % PASS_COUNT))
				record_window(&session, IN((i + round) % PASS_COUNT), round);
	}
	progress_end();
	if (!session.saw_threads)
		fail(FAILED,
		     "no thread matched %s while we watched, so nothing was recorded: "
		     "check that the workload runs there",
		     o->command[0]);
	if (session.stopped && !was_interrupted())
		manifest_warn("target-exited", "process %d exited, which ended the recording",
			      o->attach.pids[0]);
	if (o->tick.type && !store_rows(STREAM_TICKS))
		fail(FAILED,
		     "no thread hit %s twice, so there is no tick: choose something that the "
		     "workload does once in every tick",
		     o->tick.text);
}
