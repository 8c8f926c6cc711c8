#include "process_tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"
#include "messages.h"

struct process {
	pid_t pid;
	pid_t parent;
	char state;
	long long reaped_ticks; /* the CPU time of the children it has waited for */
};

static bool read_process(pid_t pid, struct process *process)
{
	auto_free char *path = text_of("/proc/%d/stat", pid);
	auto_free char *line = read_text(path);
	const char *after_name = line ? strrchr(line, ')') : NULL;
	long long user, system;

	process->pid = pid;
	if (!after_name ||
	    sscanf(after_name, ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lld %lld",
		   &process->state, &process->parent, &user, &system) != 4)
		return false;
	process->reaped_ticks = user + system;
	return true;
}

/* `ancestor` comes first, then its descendants. */
static size_t find_tree(pid_t ancestor, struct process **result)
{
	struct process *all = allocated(malloc(sizeof(*all)));
	size_t count = read_process(ancestor, all), found = count;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	while (proc && found && (entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		all = allocated(reallocarray(all, count + 1, sizeof(*all)));
		count += pid && pid != ancestor && read_process(pid, &all[count]);
	}
	if (proc)
		closedir(proc);
	for (size_t parent = 0; parent < found; parent++) {
		for (size_t i = found; i < count; i++) {
			struct process child = all[i];

			if (child.parent != all[parent].pid)
				continue;
			all[i] = all[found];
			all[found++] = child;
		}
	}
	*result = all;
	return found;
}

int signal_descendants(pid_t ancestor, int signal)
{
	auto_free struct process *tree = NULL;
	size_t count = find_tree(ancestor, &tree);
	int alive = 0;

	for (size_t i = 1; i < count; i++)
		alive += !kill(tree[i].pid, signal) && tree[i].state != 'Z';
	return alive;
}

int64_t tree_cpu_ns(pid_t ancestor, bool with_ancestor)
{
	auto_free struct process *tree = NULL;
	size_t count = find_tree(ancestor, &tree);
	int64_t total_ns = 0;
	clockid_t clock;

	for (size_t i = 0; i < count; i++) {
		total_ns += tree[i].reaped_ticks * (SECOND / sysconf(_SC_CLK_TCK));
		if ((i || with_ancestor) && !clock_getcpuclockid(tree[i].pid, &clock))
			total_ns += clock_ns(clock);
	}
	return total_ns;
}
