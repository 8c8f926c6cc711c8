/* What is run: `-- COMMAND`, or each `--command [LABEL=]CMD`. */
#ifndef KERNTAX_COMMANDS_H
#define KERNTAX_COMMANDS_H

#include <stdbool.h>

#define MAX_COMMANDS 26
#define LABEL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_LABEL 40

struct command {
	const char *text; /* after its label. NULL for `-- COMMAND` */
	char *label;	  /* NULL for a lone command that was given none */
	char **words;	  /* of `text`, cut at blanks, whatever its quotes */
	int first_word;	  /* the first of them that sets no variable */

	char **arguments;
	char *program; /* the executable */
	char *what;    /* how a message begins that is about it */
};

void command_parse(struct command *command, const char *text);
/* Choose what starts them, which is a shell for all or for none. */
void commands_resolve(struct command *commands, int count);
void command_from_arguments(struct command *command, char **arguments);
/* The word after a `--` among `arguments`, if it seems meant as a command to compare with. */
const char *second_command(char *const *arguments);

#endif
