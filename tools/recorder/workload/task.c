#include "workload/task.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/messages.h"
#include "store/store.h"

#define TAIL_BYTES 2000
#define TAIL_LINES 12

void task_create(struct task *task, const char *what, char *log_name, struct job job,
		 const char *shell_command)
{
	char *shell[] = { "sh", "-c", (char *)shell_command, NULL };

	*task = (struct task){ .what = what,
			       .log_name = log_name,
			       .log_fd = store_create(log_name) };
	if (shell_command) {
		job.program = "/bin/sh";
		job.arguments = shell;
	}
	job.output_fd = task->log_fd;
	keeper_create(&task->keeper, &job);
}

bool task_is_over(const struct task *task)
{
	return poll(&(struct pollfd){ .fd = task->keeper.fd, .events = POLLIN }, 1, 0) > 0;
}

bool task_finish(struct task *task)
{
	task->outcome = keeper_finish(&task->keeper);
	return !task->outcome.status && !*task->outcome.failure;
}

static char *end_of_output(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	char tail[TAIL_BYTES + 1];
	ssize_t length = pread(fd, tail, TAIL_BYTES, size > TAIL_BYTES ? size - TAIL_BYTES : 0);
	ssize_t start;

	while (length > 0 && tail[length - 1] == '\n')
		length--;
	if (length <= 0)
		return NULL;
	tail[length] = '\0';
	start = length;
	for (int lines = 0; start && (tail[start - 1] != '\n' || ++lines < TAIL_LINES); start--)
		tail[start - 1] = tail[start - 1] ?: ' ';
	return text_of("%s", tail + start);
}

static char *how_it_ended(const struct outcome *outcome)
{
	if (*outcome->failure)
		return text_of("%s", outcome->failure);
	if (WIFSIGNALED(outcome->status))
		return text_of("was killed by signal %d (%s)", WTERMSIG(outcome->status),
			       strsignal(WTERMSIG(outcome->status)));
	return text_of("ended with exit status %d", WEXITSTATUS(outcome->status));
}

void task_fail(const struct task *task, const char *folder, const char *problem)
{
	auto_free char *ending = how_it_ended(&task->outcome);
	auto_free char *tail = end_of_output(task->log_fd);

	if (!tail)
		fail(FAILED, "%s %s. It printed nothing", task->what, problem ?: ending);
	fail(FAILED, "%s %s. The end of its output (%s/%s):\n%s", task->what, problem ?: ending,
	     folder, task->log_name, tail);
}

void task_free(struct task *task, bool keep_log)
{
	if (!keep_log)
		store_remove(task->log_name);
	close(task->log_fd);
	free(task->log_name);
}
