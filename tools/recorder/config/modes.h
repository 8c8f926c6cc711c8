/* What `--mode` asks for. The grammar is that of model/modes.py. */
#ifndef KERNTAX_MODES_H
#define KERNTAX_MODES_H

#include <stdbool.h>

#include "config/commands.h"

/* A task's two speculation lines in /proc/PID/status. */
struct speculation {
	char store_bypass[40];
	char indirect_branch[40];
};

/* One side of the comparison: a mode, and the command that runs in it. */
struct mode {
	char *name;
	const char *setting; /* the name of the mode alone, which its calibration goes by */
	const struct command *command; /* NULL when attached */
	const char *text;	       /* as the user wrote it */
	char *kernel_arguments;	       /* that this boot must have been given */
	bool ssbd;
	bool ibpb;
	struct speculation speculation; /* filled in by mode_verify() */
};

void mode_parse(struct mode *mode, const char *text);

#endif
