#include "workload/unwaited.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/*
 * Waiting for a child adds its page faults to its parent's count of those of children, before the
 * child disappears. That count is exact, where the one of CPU time is in clock ticks.
 */
static bool left_no_trace(const struct process *child, const struct process *parent)
{
	struct process now;

	/*
	 * The parent's count must be from before any wait: /proc is read in the order of pids, and
	 * a child in state X is being waited for.
	 */
	if (child->pid < parent->pid || child->state == 'X')
		return false;
	return child->faults && kill(child->pid, 0) && errno == ESRCH &&
	       read_process(parent->pid, &now) && now.state != 'Z' && now.state != 'X' &&
	       now.reaped_faults == parent->reaped_faults;
}

static void check_those_seen(struct unwaited *unwaited)
{
	const struct process *seen = unwaited->seen;

	for (size_t child = 0; child < unwaited->count; child++)
		for (size_t parent = 0; parent < child; parent++)
			if (seen[parent].pid == seen[child].parent)
				unwaited->found |= left_no_trace(&seen[child], &seen[parent]);
	free(unwaited->seen);
}

/* Of the living alone, so that none can be counted both itself and in its parent. */
static int64_t living_cpu_ns(pid_t keeper)
{
	struct process *tree;
	size_t count = find_trees(&keeper, 1, &tree);
	int64_t total_ns = 0;

	for (size_t i = 1; i < count; i++)
		total_ns += process_cpu_ns(tree[i].pid);
	free(tree);
	return total_ns;
}

void unwaited_look(struct unwaited *unwaited, pid_t command, pid_t server)
{
	int64_t cpu_ns = living_cpu_ns(command);

	check_those_seen(unwaited);
	unwaited->count = find_trees((pid_t[]){ command, server }, server ? 2 : 1, &unwaited->seen);
	unwaited->most_cpu_ns = MAX(unwaited->most_cpu_ns, cpu_ns);
}

bool unwaited_finish(struct unwaited *unwaited, const struct outcome *command)
{
	check_those_seen(unwaited);
	/* A parent that ends right after its child is not there to be asked. */
	return unwaited->found ||
	       unwaited->most_cpu_ns > command->before_exec_ns + command->cpu_ns + MILLISECOND;
}
