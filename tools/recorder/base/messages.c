#include "base/messages.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool program_reads;
static bool line_drawn;

static char *format_text(const char *format, va_list arguments)
{
	char *text;

	return allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

/* Messages quote commands and their output, which must not steer the terminal. */
static void print_plain(const char *text, bool keep_lines)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		bool layout = keep_lines && (*c == '\n' || *c == '\t');
		bool c1_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;

		if (c1_control)
			fprintf(stderr, "\\x%02x", *++c);
		else if ((*c < ' ' && !layout) || *c == 0x7f)
			fprintf(stderr, "\\x%02x", *c);
		else
			fputc(*c, stderr);
	}
}

static void say_list(const char *format, va_list arguments)
{
	auto_free char *text = format_text(format, arguments);

	progress_end();
	fputs("kerntax-record: ", stderr);
	print_plain(text, true);
	fputc('\n', stderr);
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
}

void fail(enum exit_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
	exit(status);
}

void warn_user(const char *code, const char *message)
{
	if (!program_reads)
		say("warning (%s): %s", code, message);
}

void progress_init(bool for_program)
{
	program_reads = for_program;
}

void progress(int done, int total, const char *format, ...)
{
	auto_free char *text = NULL;
	va_list arguments;

	if (!program_reads && !isatty(STDERR_FILENO))
		return;
	va_start(arguments, format);
	text = format_text(format, arguments);
	va_end(arguments);
	/* On a terminal with wrapping off, as only the last row of a line could be drawn again. */
	fprintf(stderr, program_reads ? "progress %d %d " : "\r\033[K\033[?7l[%d/%d] ", done,
		total);
	print_plain(text, false);
	fputs(program_reads ? "\n" : "\033[?7h", stderr);
	line_drawn = !program_reads;
	fflush(stderr);
}

void progress_plan(const char *text)
{
	if (program_reads)
		progress(0, 100, "plan: %s", text);
	else if (isatty(STDERR_FILENO))
		say("plan: %s", text);
}

void progress_end(void)
{
	if (line_drawn)
		fputs("\r\033[K", stderr);
	line_drawn = false;
	fflush(stderr);
}

long check(long result, const char *action)
{
	if (result < 0)
		fail(FAILED, "cannot %s: %s", action, strerror(errno));
	return result;
}

void *allocated(void *pointer)
{
	if (!pointer) {
		fputs("kerntax-record: out of memory\n", stderr);
		exit(FAILED);
	}
	return pointer;
}

char *text_of(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_text(format, arguments);
	va_end(arguments);
	return text;
}

void free_at_exit_of_scope(void *pointer)
{
	free(*(void **)pointer);
}

void close_at_exit_of_scope(int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
