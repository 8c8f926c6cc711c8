/*
 * Where jobs get no cgroup, the CPU time of a child that nobody waits for is lost. This finds such
 * children by looking at /proc again and again during a run.
 */
#ifndef KERNTAX_UNWAITED_H
#define KERNTAX_UNWAITED_H

#include "workload/keeper.h"
#include "workload/process_tree.h"

struct unwaited {
	struct process *seen; /* at the last look */
	size_t count;
	int64_t most_cpu_ns; /* that the command's processes had together at one look */
	bool found;
};

/* The keepers of the command and of the server, which may be 0. */
void unwaited_look(struct unwaited *unwaited, pid_t command, pid_t server);
/* After the command has ended. True if there were such children. */
bool unwaited_finish(struct unwaited *unwaited, const struct outcome *command);

#endif
