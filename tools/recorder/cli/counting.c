#include "cli/counting.h"

#include <errno.h>
#include <getopt.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/messages.h"
#include "config/values.h"
#include "meters/process_times.h"
#include "probes/obstacles.h"
#include "probes/state_names.h"
#include "probes/transition_counts.h"
#include "rows.h"

#define USAGE \
	"--count [-p PID]... [--cgroup DIR] [--interval TIME] [--duty PERCENT] [--intervals N] [--max-rows N]"
#define SETTLE_NS MILLISECOND /* for probes that had begun when a window closed */

static struct selection selection;
static const char *cgroup_path;
static int64_t interval_ns = SECOND;
static double duty_pct = 10;
static long intervals, max_rows = 32768;

/* Standard output, which reports an error once its reader is gone, and a pidfd for each process. */
static struct pollfd watched[1 + MAX_CHOSEN_PIDS] = { { .fd = STDOUT_FILENO } };
static int pids_ended;

static void choose_process(const char *text)
{
	pid_t pid = parse_whole("pid", text, 1, INT32_MAX);
	struct pollfd *watch = &watched[1 + selection.pid_count];

	if (selection.pid_count == MAX_CHOSEN_PIDS)
		fail(BAD_USAGE, "-p takes up to %d processes: name their parent, or use --cgroup",
		     MAX_CHOSEN_PIDS);
	*watch = (struct pollfd){ syscall(SYS_pidfd_open, pid, 0), POLLIN, 0 };
	if (watch->fd < 0 && errno == ESRCH)
		fail(BAD_USAGE, "there is no process %d: check it with `ps -p %d`", pid, pid);
	if (watch->fd < 0 && (errno == EINVAL || errno == ENOENT))
		fail(BAD_USAGE, "%d is a thread: give its process, the Tgid in /proc/%d/status",
		     pid, pid);
	check(watch->fd, "watch the process");
	if (poll(watch, 1, 0) > 0)
		fail(BAD_USAGE, "process %d has ended, so there is nothing to count", pid);
	selection.pids[selection.pid_count++] = pid;
}

/* A cgroup's id is the inode number of its folder. 0 if the path is not a cgroup. */
static uint64_t cgroup_id(const char *path)
{
	struct statfs system;
	struct stat folder;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &folder))
		return 0;
	return S_ISDIR(folder.st_mode) ? folder.st_ino : 0;
}

static void parse(int argc, char **argv)
{
	static const struct option known[] = {
		{ "cgroup", required_argument, NULL, 'c' },
		{ "duty", required_argument, NULL, 'd' },
		{ "interval", required_argument, NULL, 'i' },
		{ "intervals", required_argument, NULL, 'n' },
		{ "max-rows", required_argument, NULL, 'm' },
		{},
	};

	for (int code; (code = getopt_long(argc, argv, "+:p:", known, NULL)) != -1;) {
		if (code == 'p')
			choose_process(optarg);
		else if (code == 'c')
			cgroup_path = optarg;
		else if (code == 'd')
			duty_pct = parse_positive("duty", optarg);
		else if (code == 'i')
			interval_ns = parse_time_ns("interval", optarg);
		else if (code == 'n')
			intervals = parse_whole("intervals", optarg, 1, INT32_MAX);
		else if (code == 'm')
			max_rows = parse_whole("max-rows", optarg, 1, 1 << 22);
		else
			fail(BAD_USAGE, "usage: " USAGE);
	}
	if (optind < argc)
		fail(BAD_USAGE, "usage: " USAGE);
	if (interval_ns < 100 * MILLISECOND || interval_ns > 3600 * SECOND)
		fail(BAD_USAGE, "--interval takes a time from 100ms to 3600s");
	if (duty_pct > 100 || interval_ns * duty_pct / 100 < MILLISECOND)
		fail(BAD_USAGE, "--duty takes up to 100 percent, and at least 1ms of the interval");
	if (cgroup_path && !(selection.cgroup = cgroup_id(cgroup_path)))
		fail(BAD_USAGE, "%s is not a cgroup of version 2", cgroup_path);
}

/* NULL, or why nothing is left to count. */
static const char *ending(void)
{
	if (selection.pid_count && pids_ended == selection.pid_count)
		return selection.pid_count == 1 ? "the process has ended" :
						  "the processes have ended";
	if (cgroup_path && cgroup_id(cgroup_path) != selection.cgroup)
		return "the cgroup was removed";
	return NULL;
}

static void wait_until(int64_t deadline_ns)
{
	for (int64_t left_ns; !ending() && (left_ns = deadline_ns - now_ns()) > 0;) {
		struct timespec left = timespec_of(left_ns);

		if (ppoll(watched, 1 + selection.pid_count, &left, NULL) < 0 && errno != EINTR)
			check(-1, "wait");
		if (watched[0].revents)
			exit(0);
		for (int i = 0; i < selection.pid_count; i++) {
			if (!watched[1 + i].revents)
				continue;
			counters_forget_pid(i);
			close(watched[1 + i].fd);
			watched[1 + i] = (struct pollfd){ .fd = -1 };
			pids_ended++;
		}
	}
}

static void print_line(json_t *line)
{
	if (json_dumpf(allocated(line), stdout, JSON_COMPACT) || puts("") < 0 || fflush(stdout))
		check(-1, "print the counts");
	json_decref(line);
}

static json_t *closed_window(int64_t elapsed_ns, int64_t window_ns)
{
	pause_ns(SETTLE_NS);
	return allocated(json_pack("{sI sI sI so}", "interval_ns", (json_int_t)elapsed_ns,
				   "window_ns", (json_int_t)window_ns, "dropped",
				   (json_int_t)counters_take_dropped(), "rows", counters_take()));
}

static bool goes_on(uint32_t window)
{
	return !ending() && (!intervals || window <= intervals);
}

/* Each window ends where the next begins, so the counts are exact. */
static void count_throughout(void)
{
	int64_t start_ns, end_ns;

	counters_attach();
	counters_set_window(1);
	start_ns = now_ns();
	print_line(json_pack("{sb}", "ready", true));
	for (uint32_t window = 1; goes_on(window); window++, start_ns = end_ns) {
		counters_look_for_kvm();
		wait_until(start_ns + interval_ns);
		counters_set_window(window + 1);
		end_ns = now_ns();
		print_line(closed_window(end_ns - start_ns, end_ns - start_ns));
	}
}

/* Add what it takes to tell how much the probes slowed each process. */
static json_t *with_pace(json_t *line, const struct interval_times *times, int64_t attached_ns,
			 double probe_ns)
{
	json_t *more =
		json_pack("{sI sf}", "attached_ns", (json_int_t)attached_ns, "probe_ns", probe_ns);
	json_t *row;
	size_t index;

	json_array_foreach(json_object_get(line, "rows"), index, row)
		cpu_times_describe(times, row);
	check(json_object_update_new(line, allocated(more)), "print the counts");
	return line;
}

/* The window falls at a random place, so that it does not keep step with periodic work. */
static void count_in_windows(void)
{
	int64_t length_ns = interval_ns * duty_pct / 100, start_ns = now_ns(), end_ns;
	static struct interval_times times;

	srand48(start_ns);
	cpu_times_take(&times.end);
	print_line(json_pack("{sb}", "ready", true));
	for (uint32_t window = 1; goes_on(window); window++, start_ns = end_ns) {
		int64_t attached_ns, opened_ns, closed_ns;
		struct cpu_times spare = times.start;
		double bare_ns, probe_ns;

		times.start = times.end;
		times.end = spare;
		wait_until(start_ns + (int64_t)(drand48() * (interval_ns - length_ns)));
		if (ending())
			return;
		bare_ns = counters_time_syscall();
		attached_ns = now_ns();
		counters_attach();
		probe_ns = counters_time_syscall() - bare_ns;
		cpu_times_take(&times.opened);
		counters_set_window(window);
		opened_ns = now_ns();
		wait_until(opened_ns + length_ns);
		counters_set_window(0);
		closed_ns = now_ns();
		cpu_times_take(&times.closed);
		attached_ns = now_ns() - attached_ns;
		counters_detach();
		wait_until(start_ns + interval_ns);
		end_ns = now_ns();
		cpu_times_take(&times.end);
		print_line(with_pace(closed_window(end_ns - start_ns, closed_ns - opened_ns),
				     &times, attached_ns, probe_ns));
	}
}

/* For each line "KIND NUMBER" on standard input, the name that the ledger gives that state. */
static void name_states(void)
{
	unsigned int kind, number;

	while (scanf("%2u %4u", &kind, &number) == 2 && kind < KIND_COUNT) {
		auto_free char *name = text_of_key(
			KEY(STATE(kind, 0, number & 0xfff), 0, ACTOR_VECTOR + (number & 0xff)));

		check(puts(name), "print a name");
	}
}

bool count_serve(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--name-states")) {
		name_states();
		return true;
	}
	if (argc < 2 || strcmp(argv[1], "--count"))
		return false;
	parse(argc - 1, argv + 1);
	/* A script's background job starts with it ignored. */
	check(signal(SIGINT, SIG_DFL) == SIG_ERR ? -1 : 0, "handle signals");
	quieten_libbpf();
	counters_load(&selection, max_rows);
	if (duty_pct < 100)
		count_in_windows();
	else
		count_throughout();
	if (ending())
		print_line(json_pack("{ss}", "ended", ending()));
	return true;
}
