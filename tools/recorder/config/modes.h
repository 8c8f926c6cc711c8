/* What `--mode` asks for. The grammar is that of model/modes.py. */
#ifndef KERNTAX_MODES_H
#define KERNTAX_MODES_H

#include <stdbool.h>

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

void mode_parse(struct mode *mode, const char *text);

#endif
