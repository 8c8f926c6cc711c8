/* Finding and reading files outside the recording. */
#ifndef KERNTAX_FILES_H
#define KERNTAX_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* Up to `limit` bytes from the file's position, with a NUL after them. NULL on error. */
char *read_rest(int fd, size_t limit, size_t *length);
/* A small file such as those in /proc and /sys. NULL if it cannot be read. */
char *read_text(const char *path);
bool file_contains(const char *path, const char *text);

/* Open a path that others control. It must be a regular file: a device or FIFO is never opened. */
int open_regular(int directory, const char *path, int flags);
/* The same, as a process would find it whose root is that folder: no link leads out of it. */
int open_regular_in(int root, const char *path);

/* The path of an executable, looked up as a shell would. NULL if there is none. */
char *find_program(const char *name);

#endif
