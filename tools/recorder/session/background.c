#include "session/background.h"

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/waiting.h"

#define HEAD_START_NS (100 * MILLISECOND)

static void fail_if_ended(struct task *task, const struct options *o)
{
	if (!task_is_over(task))
		return;
	task_fail(task, o->output,
		  task_finish(task) ? "ended before the run did, so the runs would not compare: "
				      "put it in a loop, as in 'while :; do CMD; done'" :
				      NULL);
}

void background_start(struct task *task, const struct options *o, bool keep_ticks)
{
	/* A load such as `yes` would fill the disk with its standard output. */
	struct job job = { .cpus = &o->background_cpus.set,
			   .user = &o->user,
			   .role = ROLE_SERVER,
			   .errors_only = true };

	task_create(task, "the --background command", text_of("output/background.log"), job,
		    o->background);
	keeper_start(&task->keeper);
	serve_until(task->keeper.fd, now_ns() + HEAD_START_NS, keep_ticks);
	fail_if_interrupted();
	fail_if_ended(task, o);
}

void background_stop(struct task *task, const struct options *o)
{
	fail_if_ended(task, o);
	task_finish(task);
	task_free(task, false);
}
