/* Modes: what `--mode` asks for, and proof that it took effect. */
#ifndef KERNTAX_MODES_H
#define KERNTAX_MODES_H

#include <stdbool.h>
#include <sys/types.h>

/* A task's two speculation lines in /proc/PID/status. */
struct speculation {
	char store_bypass[40];
	char indirect_branch[40];
};

struct mode {
	char *name;
	const char *text;	/* as the user wrote it */
	char *kernel_arguments; /* that this boot must have been given */
	bool ssbd;
	bool ibpb;
	struct speculation speculation; /* filled in by mode_verify() */
};

void read_speculation(pid_t pid, struct speculation *seen);

void mode_parse(struct mode *mode, const char *text);
/* Try the mode on a child, and fail with the remedy unless it takes effect. */
void mode_verify(struct mode *mode);
/* Put the calling thread in the mode and read it back. False if it did not take effect. */
bool mode_enter(const struct mode *mode, struct speculation *seen);

#endif
