/* What the recorder says on standard error, and how it gives up. */
#ifndef KERNTAX_MESSAGES_H
#define KERNTAX_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTS(index) __attribute__((format(printf, index, index + 1)))

enum exit_status {
	FAILED = 1, /* the measurement */
	BAD_USAGE = 2,
};

/* Finished runs are already on disk, and the kernel and the keepers undo the rest. */
_Noreturn void fail(enum exit_status status, const char *format, ...) PRINTS(2);
void say(const char *format, ...) PRINTS(1);
/* A warning, on standard error unless a program reads our progress. */
void warn_user(const char *code, const char *message);

/* `for_program`: one line for each step, in place of a line that is redrawn on a terminal. */
void progress_init(bool for_program);
void progress(int done, int total, const char *format, ...) PRINTS(3);
/* A line that stays. For a program, it is a step whose text starts with "plan: ". */
void progress_plan(const char *text);
void progress_end(void);

/* Fail if a call returned a negative number; `action` completes "cannot ...". */
long check(long result, const char *action);
void *allocated(void *pointer);
char *text_of(const char *format, ...) PRINTS(1);

void free_at_exit_of_scope(void *pointer);
void close_at_exit_of_scope(int *fd);
#define auto_free __attribute__((cleanup(free_at_exit_of_scope)))
#define auto_close __attribute__((cleanup(close_at_exit_of_scope), unused))

#endif
