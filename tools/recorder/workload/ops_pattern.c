#include "ops_pattern.h"

#include <errno.h>
#include <math.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "messages.h"

#define SEARCHED_MEGABYTES 16
#define SEARCH_SECONDS 5
#define MAX_NUMBER_BYTES 40

enum search_end {
	FOUND,
	NO_MATCH,
	UNREADABLE
};

static regex_t pattern;

void ops_pattern_set(const char *text)
{
	char reason[200];
	int error;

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

/* The first group of the line's last match, or NULL. */
static char *last_group(const char *line)
{
	const char *group = NULL;
	regmatch_t match[2];
	int length = 0;

	for (const char *rest = line;
	     *rest && !regexec(&pattern, rest, 2, match, rest > line ? REG_NOTBOL : 0);
	     rest += match[0].rm_eo ?: 1) {
		if (match[1].rm_so == match[1].rm_eo)
			continue;
		group = rest + match[1].rm_so;
		length = match[1].rm_eo - match[1].rm_so;
	}
	return group ? text_of("%.*s", length, group) : NULL;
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
		char *group;

		if (i >= 0 && bytes[i] && bytes[i] != '\n' && bytes[i] != '\r')
			continue;
		group = last_group(bytes + i + 1);
		if (group)
			return dprintf(answer_fd, "%.*s", MAX_NUMBER_BYTES + 1, group) < 0 ?
				       UNREADABLE :
				       FOUND;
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

/* 0 unless all of `text` is one decimal number. */
static double number_in(const char *text)
{
	char *end;
	double number = strtod(text, &end);

	if (strlen(text) > MAX_NUMBER_BYTES || text[strspn(text, " \t0123456789.eE+-")] ||
	    end[strspn(end, " \t")] || !isfinite(number))
		return 0;
	return number;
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
	if (status)
		task_fail(task, folder, "left output that could not be searched for --ops-pattern");
	if (number_in(group) <= 0)
		task_fail(
			task, folder,
			text_of("printed '%s' where the group of --ops-pattern must hold a number "
				"above zero",
				group));
	return number_in(group);
}
