/* perf.data holds kernel addresses and copies of user stacks, so it never gets a name on disk. */
#include "probes/perf_sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "probes/probes.h"
#include "store/run_line.h"
#include "symbols/perf_script.h"

/* Descriptors as perf sees them. */
#define CONTROL "fd:3,4"
enum {
	PERF_INPUT,
	PERF_OUTPUT,
	PERF_ERRORS,
	PERF_CONTROL,
	PERF_ACK,
	PERF_FDS
};

static struct sampler {
	pid_t pid;
	int fds[PERF_FDS];
	int control; /* perf 6.1 fails as it stops if this was closed before */
} samplers[2];

void perf_sampler_check(void)
{
	auto_free char *perf = find_program("perf");

	if (!perf)
		fail(FAILED,
		     "--sampler perf needs perf: install linux-perf, or leave the option out");
}

static int unnamed_file(void)
{
	return check(open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600),
		     "make a temporary file for perf (set TMPDIR)");
}

static pid_t run_perf(const struct sampler *sampler, char *const *arguments)
{
	pid_t child = check(fork(), "fork");
	int moved[PERF_FDS];

	if (child)
		return child;
	for (int fd = 0; fd < PERF_FDS; fd++)
		moved[fd] = fcntl(sampler->fds[fd], F_DUPFD_CLOEXEC, PERF_FDS);
	for (int fd = 0; fd < PERF_FDS; fd++)
		if (moved[fd] >= 0 && dup2(moved[fd], fd) < 0)
			_exit(127);
	/* Symbols come from this machine alone. */
	if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && !setpgid(0, 0) && !unsetenv("DEBUGINFOD_URLS"))
		execvp("perf", arguments);
	_exit(127);
}

static _Noreturn void fail_with_its_words(const struct sampler *sampler, const char *step)
{
	int errors = sampler->fds[PERF_ERRORS];
	auto_free char *words = lseek(errors, 0, SEEK_SET) ? NULL : read_rest(errors, 1000, NULL);

	fail(FAILED, "perf %s failed; leave out --sampler perf, or see what it said:\n%s", step,
	     words ?: "");
}

static void close_fd(struct sampler *sampler, int which)
{
	close(sampler->fds[which]);
	sampler->fds[which] = -1;
}

static void start(struct sampler *sampler, pid_t parent, int frequency)
{
	bool cycles = has_cycle_counter();
	auto_free char *pid = text_of("%d", parent);
	auto_free char *rate = text_of("%lld", cycles ? frequency : SECOND / frequency);
	char *arguments[] = { "perf",
			      "record",
			      "-e",
			      cycles ? "cycles" : "cpu-clock",
			      cycles ? "-F" : "-c",
			      rate,
			      "--period",
			      "--call-graph=dwarf,16384",
			      "--clockid=CLOCK_MONOTONIC",
			      "--mmap-pages=8M",
			      "--no-buildid",
			      "--no-buildid-cache",
			      "--no-bpf-event",
			      "--control=" CONTROL,
			      "--pid",
			      pid,
			      "--output=-",
			      NULL };
	int control[2], ack[2];
	char answer[8];

	check(pipe2(control, O_CLOEXEC) | pipe2(ack, O_CLOEXEC), "make a pipe");
	sampler->fds[PERF_INPUT] = check(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
	sampler->fds[PERF_OUTPUT] = unnamed_file();
	sampler->fds[PERF_ERRORS] = unnamed_file();
	sampler->fds[PERF_CONTROL] = control[0];
	sampler->fds[PERF_ACK] = ack[1];
	sampler->pid = run_perf(sampler, arguments);
	close_fd(sampler, PERF_CONTROL);
	close_fd(sampler, PERF_ACK);
	/* It answers once its events are open. */
	if (write(control[1], "ping\n", 5) != 5 || read(ack[0], answer, sizeof(answer)) <= 0)
		fail_with_its_words(sampler, "record");
	sampler->control = control[1];
	close(ack[0]);
}

void perf_sampler_start(const struct options *o, pid_t command, pid_t server)
{
	start(&samplers[ROLE_COMMAND], command, allowed_frequency(o->frequency));
	if (server)
		start(&samplers[ROLE_SERVER], server, allowed_frequency(o->frequency));
}

static void wait_for(const struct sampler *sampler, const char *step)
{
	int status;

	check(TEMP_FAILURE_RETRY(waitpid(sampler->pid, &status, 0)), "wait for perf");
	if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT))
		fail_with_its_words(sampler, step);
}

static uint64_t convert(struct sampler *sampler, enum role role)
{
	/* --force, or perf ignores the JIT maps of a workload that is not root. */
	char *arguments[] = {
		"perf", "script",      "--input=-",	     "--force",
		"--ns", "--no-inline", "--show-lost-events", "--fields=" PERF_SCRIPT_FIELDS,
		NULL
	};
	FILE *script;
	uint64_t lost;
	int text[2];

	check(kill(sampler->pid, SIGINT), "stop perf");
	wait_for(sampler, "record");
	close(sampler->control);
	close_fd(sampler, PERF_INPUT);
	sampler->fds[PERF_INPUT] = sampler->fds[PERF_OUTPUT];
	check(lseek(sampler->fds[PERF_INPUT], 0, SEEK_SET), "rewind perf's data");
	check(pipe2(text, O_CLOEXEC), "make a pipe");
	sampler->fds[PERF_OUTPUT] = text[1];
	sampler->pid = run_perf(sampler, arguments);
	close_fd(sampler, PERF_OUTPUT);
	script = allocated(fdopen(text[0], "r"));
	lost = perf_script_store(script, role);
	fclose(script);
	wait_for(sampler, "script");
	close_fd(sampler, PERF_INPUT);
	close_fd(sampler, PERF_ERRORS);
	sampler->pid = 0;
	return lost;
}

void perf_sampler_finish(json_t *lost)
{
	for (enum role role = ROLE_COMMAND; role <= ROLE_SERVER; role++)
		if (samplers[role].pid)
			add_loss(lost, "records", convert(&samplers[role], role));
}
