#include "workload/ops_pattern.h"

#include <errno.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"
#include "workload/printed_number.h"

#define SEARCHED_MEGABYTES 16
#define SEARCH_SECONDS 5

enum search_end {
	FOUND,
	CUT, /* the group holds only a part of a number */
	NO_MATCH,
	UNREADABLE
};

static regex_t pattern;
static const char *pattern_text;

void ops_pattern_set(const char *text)
{
	char reason[200];
	int error;

	pattern_text = text;
	regfree(&pattern);
	error = regcomp(&pattern, text, REG_EXTENDED);
	if (error) {
		regerror(error, &pattern, reason, sizeof(reason));
		fail(BAD_USAGE, "--ops-pattern takes a POSIX extended expression, not '%s': %s",
		     text, reason);
	}
	if (!pattern.re_nsub)
		fail(BAD_USAGE, "--ops-pattern needs a group around the number, as in "
				"'([0-9]+) requests'");
}

/* The line's last match with something in its first group. False if there is none. */
static bool last_match(const char *line, struct capture *capture)
{
	regmatch_t match[2];

	*capture = (struct capture){ .line = line, .pattern = pattern_text };
	for (const char *rest = line;
	     *rest && !regexec(&pattern, rest, 2, match, rest > line ? REG_NOTBOL : 0);
	     rest += match[0].rm_eo ?: 1) {
		if (match[1].rm_so == match[1].rm_eo)
			continue;
		capture->match = (struct span){ rest + match[0].rm_so, rest + match[0].rm_eo };
		capture->group = (struct span){ rest + match[1].rm_so, rest + match[1].rm_eo };
	}
	return capture->group.start;
}

/* Write the number as it was printed. */
static enum search_end answer_with(const struct capture *capture, int answer_fd)
{
	struct span number;
	bool whole = number_around(capture, &number);
	int length = MIN(number.end - number.start, MAX_NUMBER_BYTES + 1);

	if (dprintf(answer_fd, "%.*s", length, number.start) < 0)
		return UNREADABLE;
	return whole ? FOUND : CUT;
}

static enum search_end search(int log_fd, int answer_fd)
{
	off_t first = lseek(log_fd, 0, SEEK_END) - (SEARCHED_MEGABYTES << 20);
	size_t length;
	char *bytes;

	if (lseek(log_fd, first > 0 ? first : 0, SEEK_SET) < 0)
		return UNREADABLE;
	bytes = read_rest(log_fd, SEARCHED_MEGABYTES << 20, &length);
	if (!bytes)
		return UNREADABLE;
	/* A line whose start was cut off may have lost digits, and is not searched. */
	for (ssize_t i = length - 1; i >= (first > 0 ? 0 : -1); i--) {
		struct capture capture;

		if (i >= 0 && bytes[i] && bytes[i] != '\n' && bytes[i] != '\r')
			continue;
		if (last_match(bytes + i + 1, &capture))
			return answer_with(&capture, answer_fd);
		if (i >= 0)
			bytes[i] = '\0';
	}
	return NO_MATCH;
}

/* In a child, which can be stopped: regexec() may take hours on one long line. */
static char *search_apart(int log_fd, int *status)
{
	int answer[2];
	sigset_t none;
	pid_t child;
	char *group;

	check(pipe(answer), "make a pipe");
	child = check(fork(), "fork");
	if (!child) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		signal(SIGALRM, SIG_DFL);
		alarm(SEARCH_SECONDS);
		_exit(search(log_fd, answer[1]));
	}
	close(answer[1]);
	group = allocated(read_rest(answer[0], MAX_NUMBER_BYTES + 1, NULL));
	close(answer[0]);
	check(TEMP_FAILURE_RETRY(waitpid(child, status, 0)), "wait for a child");
	return group;
}

double ops_pattern_find(const struct task *task, const char *folder)
{
	int status;
	auto_free char *group = search_apart(task->log_fd, &status);

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		task_fail(task, folder,
			  text_of("printed more than --ops-pattern could search in %d s: start the "
				  "pattern with ^ or a word",
				  SEARCH_SECONDS));
	if (WIFEXITED(status) && WEXITSTATUS(status) == NO_MATCH)
		task_fail(task, folder,
			  text_of("has no line that matches --ops-pattern in the last %d MB of its "
				  "output: try the pattern with grep -E",
				  SEARCHED_MEGABYTES));
	if (WIFEXITED(status) && WEXITSTATUS(status) == CUT)
		task_fail(
			task, folder,
			text_of("printed '%s', and the group of --ops-pattern holds only a part of "
				"that. Take the whole number, as in '([0-9.,]+) ops'. If these are "
				"two numbers, spell out the other, as in '[0-9]+,([0-9]+)'",
				group));
	if (status)
		task_fail(task, folder, "left output that could not be searched for --ops-pattern");
	if (number_value(group) <= 0)
		task_fail(
			task, folder,
			text_of("printed '%s' where the group of --ops-pattern must hold a number "
				"above zero",
				group));
	return number_value(group);
}
