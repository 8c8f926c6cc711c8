/* What to call the commands that were given no label. */
#ifndef KERNTAX_COMMAND_LABELS_H
#define KERNTAX_COMMAND_LABELS_H

#include "config/commands.h"

/* Name them after what tells them apart. Fails if the user gave one label twice. */
void commands_label(struct command *commands, int count);

#endif
