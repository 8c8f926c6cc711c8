#include "run.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "machine.h"
#include "messages.h"
#include "probes/probes.h"
#include "probes/support.h"
#include "recording/manifest.h"
#include "recording/records.h"
#include "recording/store.h"
#include "signals.h"
#include "stacks/perf_sampler.h"
#include "stacks/samples.h"
#include "workload/markers.h"
#include "workload/process_tree.h"
#include "workload/task.h"
#include "workload/tick_log.h"

#define READY_TIMEOUT_NS (60 * SECOND)
#define MARKER_POLL_MS 20
#define RING_POLL_MS 100
#define TAX_STACKS_PER_RUN 10000

struct run {
	const struct options *options;
	const struct mode *mode;
	enum pass pass;
	int round;
	bool traced;
	bool by_perf;
	char *stem; /* of the names of its logs */
	struct task command;
	struct task server;
	int64_t server_cpu_ns;
	int64_t stolen_ns;
	uint64_t first_rows[RUN_STREAMS];
	json_t *lost;
};

static bool keeps_ticks(const struct run *run)
{
	return run->round != WARM_UP;
}

/* Serve the probes and markers until `fd` is readable. False if the deadline comes first. */
static bool serve_until(const struct run *run, int fd, int64_t deadline_ns)
{
	for (;;) {
		struct pollfd waits[] = { { fd, POLLIN, 0 },
					  { probes_poll_fd(), POLLIN, 0 },
					  { samples_poll_fd(), POLLIN, 0 },
					  { markers_poll_fd(), POLLIN, 0 } };
		int64_t left_ms = (deadline_ns - now_ns()) / MILLISECOND + 1;
		int wait_ms = markers_poll_fd() >= 0 ? MARKER_POLL_MS :
			      run->traced	     ? RING_POLL_MS :
						       1000;

		if (samples_pending())
			wait_ms = 1;
		if (poll(waits, COUNT_OF(waits), left_ms < wait_ms ? left_ms : wait_ms) < 0 &&
		    errno != EINTR)
			check(-1, "wait for the workload");
		fail_if_interrupted();
		markers_consume(keeps_ticks(run));
		samples_consume();
		if (waits[0].revents)
			return true;
		if (now_ns() + MILLISECOND >= deadline_ns)
			return false;
	}
}

static void create(struct run *run, struct task *task, const char *what, const char *suffix,
		   struct job job, const char *shell_command)
{
	job.user = &run->options->user;
	task_create(task, what, text_of("%s%s.log", run->stem, suffix), job, shell_command);
}

/* Run `task` to its end, and fail if it takes too long. True if it succeeded. */
static bool complete(struct run *run, struct task *task, int64_t limit_ns)
{
	bool in_time, succeeded;

	keeper_start(&task->keeper);
	in_time = serve_until(run, task->keeper.fd, limit_ns ? now_ns() + limit_ns : INT64_MAX);
	succeeded = task_finish(task);
	if (!in_time)
		task_fail(task, run->options->output,
			  text_of("was stopped after %g s: raise --timeout if it needs longer",
				  (double)limit_ns / SECOND));
	return succeeded;
}

static void prepare(struct run *run)
{
	const struct options *o = run->options;
	struct task task;

	create(run, &task, "the --prepare command", ".prepare",
	       (struct job){ .cpus = &o->own_cpus }, o->prepare);
	if (!complete(run, &task, o->timeout_ns))
		task_fail(&task, o->output, NULL);
	task_free(&task, false);
}

static void fail_if_server_ended(struct run *run)
{
	if (!task_is_over(&run->server))
		return;
	task_finish(&run->server);
	task_fail(&run->server, run->options->output, NULL);
}

static void start_server(struct run *run)
{
	const struct options *o = run->options;
	int64_t limit_ns = o->timeout_ns ?: READY_TIMEOUT_NS, started_ns = now_ns();
	bool ready = false;

	keeper_start(&run->server.keeper);
	while (!ready) {
		struct task probe;

		serve_until(run, run->server.keeper.fd,
			    now_ns() + 5 * MILLISECOND + (now_ns() - started_ns) / 8);
		fail_if_server_ended(run);
		create(run, &probe, "the --ready command", ".ready",
		       (struct job){ .cpus = &o->own_cpus }, o->ready);
		ready = complete(run, &probe, limit_ns);
		if (!ready && now_ns() - started_ns > limit_ns)
			task_fail(&probe, o->output,
				  text_of("still failed after %g s: check it, or raise --timeout",
					  (double)limit_ns / SECOND));
		task_free(&probe, false);
	}
}

static void begin(struct run *run)
{
	const struct options *o = run->options;
	struct job job = { .program = o->program,
			   .arguments = o->command,
			   .mode = run->mode,
			   .cpus = &o->cpus,
			   .traced = run->traced };
	const char *tracer = run->pass == PASS_BARE ? other_tracer() : NULL;

	if (tracer)
		manifest_warn(
			"other-tracer",
			"another tracer was attached during a bare pass: %s. It slows the "
			"workload and may hide or add to a difference; stop it and record again",
			tracer);
	create(run, &run->command, "the workload", "", job, NULL);
	if (o->server) {
		job.role = ROLE_SERVER;
		job.cpus = &o->server_cpus;
		create(run, &run->server, "the server", ".server", job, o->server);
	}
	if (run->traced)
		probes_attach(run->pass, records_store);
	if (run->by_perf)
		perf_sampler_start(o, run->command.keeper.pid, run->server.keeper.pid);
	else if (run->pass >= PASS_SAMPLE)
		samples_start(run->command.keeper.pid, run->server.keeper.pid);
}

static void measure(struct run *run)
{
	const struct options *o = run->options;
	pid_t server = run->server.keeper.pid;
	cpu_set_t cpus;
	bool succeeded;

	CPU_OR(&cpus, &o->cpus, &o->server_cpus);
	run->stolen_ns = -machine_stolen_ns(&cpus);
	if (server)
		run->server_cpu_ns = -descendants_cpu_ns(server);
	succeeded = complete(run, &run->command, o->timeout_ns);
	if (server)
		run->server_cpu_ns += descendants_cpu_ns(server);
	run->stolen_ns += machine_stolen_ns(&cpus);

	/* If the server died, that is the cause, whatever its client made of it. */
	if (server)
		fail_if_server_ended(run);
	if (!succeeded)
		task_fail(&run->command, o->output, NULL);
	if (run->command.outcome.leftovers)
		manifest_warn(
			"leftover-processes",
			"the workload left %d process(es) running, which were ended after each "
			"run. Make it wait for them, or start them with --server",
			run->command.outcome.leftovers);
}

static void end(struct run *run)
{
	if (run->options->server)
		task_finish(&run->server);
	markers_consume(keeps_ticks(run));
	markers_close_logs(run->lost);
	if (run->traced)
		probes_detach(run->lost);
	if (run->pass == PASS_LEDGER)
		probes_set_tax_period(1 + records_take_transitions() / TAX_STACKS_PER_RUN);
	if (run->by_perf)
		perf_sampler_finish(run->lost);
	else if (run->pass >= PASS_SAMPLE)
		samples_finish(run->lost);
}

static uint64_t rows_added(const struct run *run, enum stream stream)
{
	return store_rows(stream) - run->first_rows[stream];
}

static void check_ticks(const struct run *run)
{
	const struct tick_source *tick = &run->options->tick;
	bool by_probe = tick->type >= TICK_SYSCALL;

	if (rows_added(run, STREAM_TICKS) || json_object_size(run->lost))
		return;
	if (tick->type == TICK_MARKER)
		fail(FAILED,
		     "the workload marked no tick. --tick marker needs kerntax.h or "
		     "kerntax.tick() in it, with KERNTAX_TICK_SOCKET left in its environment");
	if (by_probe && (run->pass == PASS_TICKS || run->pass == PASS_LEDGER))
		fail(FAILED,
		     "no thread of the workload hit %s twice, so there is no tick: "
		     "choose something that it does once in every tick",
		     tick->text);
}

static const char *weight_unit(const struct run *run)
{
	if (run->pass == PASS_SAMPLE)
		return has_cycle_counter() ? "cycles" : "ns";
	return run->pass == PASS_TAX ? "events" : run->pass == PASS_OFFCPU ? "ns" : NULL;
}

static void store_run(struct run *run)
{
	const struct outcome *outcome = &run->command.outcome;
	const struct rusage *usage = &outcome->usage;
	auto_free char *tick_log = NULL;
	json_t *rows = json_object();

	check_ticks(run);
	if (run->options->tick.type == TICK_LOG && run->options->tick.file) {
		tick_log = text_of("%s.ticks.log", run->stem);
		tick_log_save(run->options, tick_log);
	}
	for (int stream = 0; stream < RUN_STREAMS; stream++)
		json_object_set_new(rows, store_stream_name(stream),
				    json_pack("[II]", (json_int_t)run->first_rows[stream],
					      (json_int_t)store_rows(stream)));
	/* The rows first: a run's line is the promise that they are there. */
	store_sync();
	store_append_json(STREAM_RUNS,
			  json_pack("{ss ss si sI sI sI sI sI sI sI ss ss? ss? so sO}", "mode",
				    run->mode->name, "pass", pass_names[run->pass], "round",
				    run->round, "start_ns", (json_int_t)outcome->start_ns, "end_ns",
				    (json_int_t)outcome->end_ns, "cpu_ns",
				    (json_int_t)(outcome->cpu_ns + run->server_cpu_ns),
				    "server_cpu_ns", (json_int_t)run->server_cpu_ns, "stolen_ns",
				    (json_int_t)run->stolen_ns, "faults",
				    (json_int_t)(usage->ru_minflt + usage->ru_majflt), "switches",
				    (json_int_t)(usage->ru_nvcsw + usage->ru_nivcsw), "output",
				    run->command.log_name, "tick_log", tick_log, "weight_unit",
				    weight_unit(run), "rows", rows, "lost", run->lost));
	store_sync();
}

void run_once(const struct options *o, const struct mode *mode, enum pass pass, int round)
{
	struct run run = { .options = o, .mode = mode, .pass = pass, .round = round };

	run.by_perf = pass == PASS_SAMPLE && o->perf_sampler;
	run.traced = pass != PASS_BARE;
	run.lost = allocated(json_object());
	run.stem = round == WARM_UP ? text_of("output/warm-up") :
				      text_of("output/%04lu", store_rows(STREAM_RUNS));
	for (int stream = 0; stream < RUN_STREAMS; stream++)
		run.first_rows[stream] = store_rows(stream);

	if (o->prepare)
		prepare(&run);
	if (o->tick.type == TICK_LOG && o->tick.file)
		tick_log_before_run(o);
	begin(&run);
	if (o->server)
		start_server(&run);
	measure(&run);
	end(&run);
	if (round != WARM_UP)
		store_run(&run);
	if (json_object_size(run.lost) && round != WARM_UP)
		manifest_warn("lost-events", "events were dropped: `kerntax report` says which");

	task_free(&run.command, round != WARM_UP);
	if (o->server)
		task_free(&run.server, round != WARM_UP);
	json_decref(run.lost);
	free(run.stem);
}
