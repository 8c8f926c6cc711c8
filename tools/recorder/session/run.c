#include "session/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/messages.h"
#include "probes/perf_sampler.h"
#include "probes/probes.h"
#include "probes/samples.h"
#include "probes/system_totals.h"
#include "session/background.h"
#include "session/records.h"
#include "session/waiting.h"
#include "store/manifest.h"
#include "symbols/processes.h"
#include "workload/input.h"
#include "workload/job_cgroup.h"
#include "workload/markers.h"
#include "workload/ops_pattern.h"
#include "workload/printed_time.h"
#include "workload/tick_log.h"

#define TAX_STACKS_PER_RUN 10000

void run_create_jobs(struct run *run)
{
	const struct options *o = run->options;
	struct job job = { .program = run->line.mode->command->program,
			   .arguments = run->line.mode->command->arguments,
			   .mode = run->line.mode,
			   .cpus = &o->cpus.set,
			   .input_fd = input_open(),
			   .announce_exit = run->line.pass == PASS_BARE,
			   .side = run->place,
			   .join_probes = run->traced ? probes_adopt_self : NULL,
			   .join_fd = probes_adoption_fd() };

	if (run->line.pass == PASS_BARE)
		warn_of_other_tracers();
	run_create_task(run, &run->command, run->line.mode->command->what, "", job, NULL);
	if (job.input_fd)
		close(job.input_fd);
	if (o->server) {
		job.role = ROLE_SERVER;
		job.input_fd = 0;
		job.announce_exit = false;
		job.cpus = &o->server_cpus.set;
		run_create_task(run, &run->server, "the server", ".server", job, o->server);
	}
}

void runs_start_tracing(struct run *run, int count)
{
	const struct options *o = run->options;

	if (run->line.pass == PASS_COUNTERS)
		tally_open(&run->tally, &o->counter_events, run->command.keeper.pid,
			   run->server.keeper.pid);
	if (run->traced)
		probes_attach(IN(run->line.pass), records_store);
	if (run->by_perf)
		perf_sampler_start(o, run->command.keeper.pid, run->server.keeper.pid);
	else if (run->line.pass >= PASS_SAMPLE)
		samples_start(run->options, run->command.keeper.pid, run->server.keeper.pid);
	for (int i = 1; i < count && run->line.pass >= PASS_SAMPLE; i++)
		processes_follow(run[i].command.keeper.pid);
}

static void measure(struct run *run)
{
	const struct options *o = run->options;
	pid_t server = run->server.keeper.pid;
	cpu_set_t cpus = run_cpus(run);
	bool succeeded;

	run->line.stolen_ns = -machine_stolen_ns(&cpus);
	if (server)
		run->line.server_cpu_ns = -keeper_cpu_ns(&run->server.keeper);
	if (run->line.pass == PASS_COUNTERS)
		tally_start(&run->tally);
	system_totals_start();
	succeeded = run_complete_task(run, &run->command, o->timeout_ns);
	if (run->line.pass == PASS_COUNTERS)
		run->line.counters = tally_finish(&run->tally, run->command.outcome.cpu_ns);
	if (server)
		run->line.server_cpu_ns += keeper_cpu_ns(&run->server.keeper);
	/* The time of reaped processes is in clock ticks, so without a cgroup the sum can dip. */
	if (run->line.server_cpu_ns < 0)
		run->line.server_cpu_ns = 0;
	run->line.stolen_ns += machine_stolen_ns(&cpus);
	system_totals_stop();

	/* If the server died, that is the cause, whatever its client made of it. */
	if (server)
		run_check_server(run);
	if (o->background)
		background_stop(&run->background, o);
	run_judge(run, succeeded || (run->survey && run->survey->stutters));
}

void run_judge(struct run *run, bool succeeded)
{
	const struct options *o = run->options;

	/* A lack of input is the cause, whatever the workload made of it. */
	input_check();
	if (!succeeded)
		task_fail(&run->command, o->output, NULL);
	if (run->watched && unwaited_finish(&run->unwaited, &run->command.outcome))
		fail(FAILED,
		     "the workload has children that nobody waits for, as under an ignored SIGCHLD. "
		     "Make it wait for them. Otherwise only a cgroup has their CPU time, and %s",
		     job_cgroups_obstacle());
	if (run->command.outcome.leftovers && !(run->survey && run->survey->hung))
		manifest_warn(
			"leftover-processes",
			"the workload left %d process(es) running, which were ended after each "
			"run. Make it wait for them, or start them with --server",
			run->command.outcome.leftovers);
}

void runs_finish_tracing(struct run *run, int count, json_t *lost)
{
	struct run_line *lines[MAX_SIDES];

	for (int side = 0; side < count; side++)
		lines[side] = &run[side].line;
	markers_consume(run_keeps_ticks(run));
	markers_close_logs(lost);
	if (run->traced)
		probes_detach(lost);
	system_totals_take(IN(run->line.pass), lines, count);
	if (run->line.pass == PASS_LEDGER)
		probes_set_tax_period(1 +
				      records_take_sums().transitions / count / TAX_STACKS_PER_RUN);
	if (run->by_perf)
		perf_sampler_finish(lost);
	else if (run->line.pass >= PASS_SAMPLE)
		samples_finish(lost);
}

static void check_ticks(const struct run *run)
{
	const struct tick_source *tick = &run->options->tick;
	bool by_probe = tick->type >= TICK_SYSCALL;

	if (run_line_rows(&run->line, STREAM_TICKS) || json_object_size(run->line.lost))
		return;
	if (tick->type == TICK_MARKER)
		fail(FAILED,
		     "the workload marked no tick. --tick marker needs kerntax.h or "
		     "kerntax.tick() in it, with KERNTAX_TICK_SOCKET left in its environment");
	if (by_probe && (run->line.pass == PASS_TICKS || run->line.pass == PASS_LEDGER))
		fail(FAILED,
		     "no thread of the workload hit %s twice, so there is no tick: "
		     "choose something that it does once in every tick",
		     tick->text);
}

void run_store(struct run *run)
{
	const struct outcome *outcome = &run->command.outcome;
	auto_free char *tick_log = NULL;

	if (run->options->ops_pattern)
		run->line.ops = ops_pattern_find(&run->command, run->options->output);
	check_ticks(run);
	if (run->options->tick.type == TICK_LOG && run->options->tick.file) {
		tick_log = text_of("%s.ticks.log", run->stem);
		tick_log_save(run->options, tick_log);
	}
	run->line.start_ns = outcome->start_ns;
	run->line.end_ns = outcome->end_ns;
	run->line.cpu_ns = outcome->cpu_ns + run->line.server_cpu_ns;
	run->line.switches = outcome->switches;
	run->line.output = run->command.log_name;
	run->line.tick_log = tick_log;
	run_line_store(&run->line);
}

void run_open(struct run *run, const struct options *o, const struct mode *mode, enum pass pass,
	      int round, int place)
{
	static bool has_run[MAX_COMMANDS];
	bool *seen = &has_run[mode->command - o->commands];

	*run = (struct run){ .options = o,
			     .place = place,
			     .watched = !*seen && job_cgroups_obstacle() };
	*seen = true;
	run->by_perf = pass == PASS_SAMPLE && o->perf_sampler;
	run->traced = IN(pass) & TRACED_PASSES;
	run->stem = round == WARM_UP ? text_of("output/warm-up") :
				       text_of("output/%04lu", store_rows(STREAM_RUNS) + place);
	run_line_begin(&run->line, mode, pass, round);

	if (o->prepare)
		run_prepare(run);
	if (o->tick.type == TICK_LOG && o->tick.file)
		tick_log_before_run(o);
}

struct side_time run_close(struct run *run, bool keep_logs)
{
	const struct options *o = run->options;
	const struct outcome *outcome = &run->command.outcome;
	/* A tool's own clock goes on while it is frozen. */
	bool by_output = !o->tick.type && !o->ops && !o->ops_pattern && !run->line.slices;
	double printed = by_output ? printed_time(run->command.log_fd) : 0;

	task_free(&run->command, keep_logs);
	if (o->server)
		task_free(&run->server, keep_logs);
	run_line_free(&run->line);
	free(run->stem);
	return (struct side_time){ outcome->end_ns - outcome->start_ns,
				   outcome->cpu_ns + run->line.server_cpu_ns,
				   run->line.ops,
				   run->line.slices ? 0 : run_line_rows(&run->line, STREAM_TICKS),
				   store_ticks_ns() - run->line.earlier_ticks_ns,
				   printed };
}

static struct side_time run_whole(struct run *run)
{
	const struct options *o = run->options;

	run_create_jobs(run);
	runs_start_tracing(run, 1);
	if (o->server)
		run_start_server(run);
	if (o->background)
		background_start(&run->background, o, run_keeps_ticks(run));
	if (run->survey)
		survey_begin(run->survey, &run->command.keeper);
	measure(run);
	if (run->survey)
		survey_finish(run->survey, &run->command.outcome);
	if (o->server)
		task_finish(&run->server);
	runs_finish_tracing(run, 1, run->line.lost);
	if (run->line.round != WARM_UP)
		run_store(run);
	else if (o->ops_pattern)
		run->line.ops = ops_pattern_find(&run->command, o->output);
	return run_close(run, run->line.round != WARM_UP);
}

struct side_time run_once(const struct options *o, const struct mode *mode, enum pass pass,
			  int round)
{
	struct run run;

	run_open(&run, o, mode, pass, round, 0);
	return run_whole(&run);
}

struct side_time run_as_check(const struct options *o, const struct mode *mode, int round)
{
	struct run run;

	run_open(&run, o, mode, PASS_BARE, round, 0);
	run.line.is_check = true;
	return run_whole(&run);
}

struct side_time run_surveyed(const struct options *o, const struct mode *mode,
			      struct survey *survey)
{
	struct run run;

	run_open(&run, o, mode, PASS_BARE, WARM_UP, 0);
	run.survey = survey;
	return run_whole(&run);
}
