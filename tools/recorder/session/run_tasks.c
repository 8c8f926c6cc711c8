#include "session/run_tasks.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "meters/energy.h"
#include "meters/system_counters.h"
#include "session/waiting.h"

#define READY_TIMEOUT_NS (60 * SECOND)

bool run_keeps_ticks(const struct run *run)
{
	return run->line.round != WARM_UP;
}

cpu_set_t run_cpus(const struct run *run)
{
	cpu_set_t cpus;

	CPU_OR(&cpus, &run->options->cpus.set, &run->options->server_cpus.set);
	return cpus;
}

/* False if the deadline comes before `task` is over. */
static bool wait_for(const struct run *run, const struct task *task, int64_t deadline_ns)
{
	enum wait_end end = serve_until(task->keeper.fd, deadline_ns, run_keeps_ticks(run));

	fail_if_interrupted();
	return end == WAIT_READABLE;
}

void run_create_task(struct run *run, struct task *task, const char *what, const char *suffix,
		     struct job job, const char *shell_command)
{
	job.user = &run->options->user;
	job.label = shell_command ? run->line.mode->command->label : NULL;
	task_create(task, what, text_of("%s%s.log", run->stem, suffix), job, shell_command);
}

/* As wait_for() the command, with looks at its processes and the server's in between. */
static bool watch(struct run *run, int64_t deadline_ns)
{
	/* Only without a warm-up is a recorded run watched, and then for 2% of the time. */
	int rest = run->line.round == WARM_UP ? 2 : 50;

	while (now_ns() < deadline_ns) {
		int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), next_ns;

		unwaited_look(&run->unwaited, run->command.keeper.pid, run->server.keeper.pid);
		next_ns = now_ns() + rest * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns);
		if (wait_for(run, &run->command, MIN(next_ns, deadline_ns)))
			return true;
	}
	return false;
}

bool run_complete_task(struct run *run, struct task *task, int64_t limit_ns)
{
	bool metered = task == &run->command && run->line.pass == PASS_BARE;
	int64_t deadline_ns = limit_ns ? now_ns() + limit_ns : FOR_EVER;
	cpu_set_t cpus = run_cpus(run);
	bool in_time, succeeded;

	if (metered) {
		system_counters_start(&cpus);
		energy_start();
	}
	keeper_start(&task->keeper);
	if (task == &run->command && run->survey)
		in_time = survey_watch(run->survey, &task->keeper, deadline_ns);
	else if (task == &run->command && run->watched)
		in_time = watch(run, deadline_ns);
	else
		in_time = wait_for(run, task, deadline_ns);
	if (metered) {
		run->line.energy = energy_stop();
		system_counters_stop(&run->line);
	}
	succeeded = task_finish(task);
	if (!in_time)
		task_fail(task, run->options->output,
			  text_of("was stopped after %g s: raise --timeout if it needs longer",
				  (double)limit_ns / SECOND));
	return succeeded;
}

void run_prepare(struct run *run)
{
	const struct options *o = run->options;
	struct task task;

	run_create_task(run, &task, "the --prepare command", ".prepare",
			(struct job){ .cpus = &o->own_cpus }, o->prepare);
	if (!run_complete_task(run, &task, o->timeout_ns))
		task_fail(&task, o->output, NULL);
	task_free(&task, false);
}

void run_check_server(struct run *run)
{
	if (!task_is_over(&run->server))
		return;
	task_finish(&run->server);
	task_fail(&run->server, run->options->output, NULL);
}

void run_start_server(struct run *run)
{
	const struct options *o = run->options;
	int64_t limit_ns = o->timeout_ns ?: READY_TIMEOUT_NS, started_ns = now_ns();
	bool ready = false;

	keeper_start(&run->server.keeper);
	while (!ready) {
		struct task probe;

		wait_for(run, &run->server,
			 now_ns() + 5 * MILLISECOND + (now_ns() - started_ns) / 8);
		run_check_server(run);
		run_create_task(run, &probe, "the --ready command", ".ready",
				(struct job){ .cpus = &o->own_cpus }, o->ready);
		ready = run_complete_task(run, &probe, limit_ns);
		if (!ready && now_ns() - started_ns > limit_ns)
			task_fail(&probe, o->output,
				  text_of("still failed after %g s: check it, or raise --timeout",
					  (double)limit_ns / SECOND));
		task_free(&probe, false);
	}
}
