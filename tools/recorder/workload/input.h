/*
 * The command's standard input. A file or a device reaches every run. A pipe can be read only once,
 * so the command gets an empty file in its place, and we see whether it tries to read that.
 */
#ifndef KERNTAX_INPUT_H
#define KERNTAX_INPUT_H

#include <stdbool.h>

/* Call it before anything is opened: standard input may be closed. */
void input_init(void);
/* The path of the file or device that the runs read, or NULL. */
const char *input_path(void);
/* A descriptor for one run, which the caller closes. 0 means that the run has no input. */
int input_open(void);
/* Whether runs that are alive together would each get all of it. */
bool input_can_be_shared(void);
/* After a run: fail if it was meant to read what is in a pipe. Nothing is taken from the pipe. */
void input_check(void);

#endif
