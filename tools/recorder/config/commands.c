#include "config/commands.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"

#define BLANKS " \t\n"
#define VARIABLE_LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"
/* A shell does nothing with these but cut them into words. */
#define PLAIN_LETTERS LABEL_LETTERS "/:,@%= \t"

static const char *const shell_builtins[] = { ".", ":", "command", "eval", "exec", "exit" };
/* Programs whose own `--` is followed by the command that they run. */
static const char *const launchers[] = {
	"bwrap",   "cgexec",  "chrt",	 "doas",    "env",	   "flock",    "gdb",
	"ionice",  "nice",    "nohup",	 "nsenter", "numactl",	   "perf",     "prlimit",
	"runuser", "setarch", "setpriv", "setsid",  "stdbuf",	   "strace",   "sudo",
	"taskset", "time",    "timeout", "unshare", "systemd-run", "valgrind", "xargs",
};

static bool is_among(const char *word, const char *const *list, size_t count)
{
	while (count--)
		if (!strcmp(list[count], word))
			return true;
	return false;
}

static bool names_program(const char *word)
{
	const char *home = strncmp(word, "~/", 2) ? NULL : getenv("HOME");
	auto_free char *path = home ? text_of("%s%s", home, word + 1) : text_of("%s", word);
	auto_free char *program = find_program(path);

	return program;
}

/* The length of NAME in `NAME=...`, or 0. */
static size_t name_length(const char *text, const char *letters)
{
	size_t length = strspn(text, letters);

	return text[length] == '=' ? length : 0;
}

static void split_words(struct command *command)
{
	char *rest = text_of("%s", command->text + strspn(command->text, BLANKS));
	int count = 0;

	command->words = allocated(calloc(strlen(rest) + 1, sizeof(char *)));
	for (char *word; (word = strsep(&rest, BLANKS));)
		if (*word)
			command->words[count++] = word;
	while (command->first_word < count - 1 &&
	       name_length(command->words[command->first_word], VARIABLE_LETTERS))
		command->first_word++;
}

/*
 * Variables are written in capitals, and a command follows their value. So `OMP_NUM_THREADS=1 ./x`
 * and `N=4 ./x` set one, while `old=./x` and `A=./x input` have labels. `CC=gcc make` may be
 * either.
 */
static bool sets_variable(const char *text, int length)
{
	const char *value = text + length + 1, *next = value + strcspn(value, BLANKS);
	auto_free char *first = text_of("%.*s", (int)(next - value), value);
	auto_free char *second = NULL;

	next += strspn(next, BLANKS);
	if (!name_length(text, CAPITALS) || isdigit((unsigned char)*text) || !*next)
		return false;
	/* With `_`, only the path of a program leaves a doubt. A library may be executable too. */
	if (memchr(text, '_', length) &&
	    (!strncmp(text, "LD_", 3) || !strchr(first, '/') || !names_program(first)))
		return true;
	if (!names_program(first))
		return *next != '-' && strcmp(first, "cd") &&
		       !is_among(first, shell_builtins, COUNT_OF(shell_builtins));
	second = text_of("%.*s", (int)strcspn(next, BLANKS), next);
	if (names_program(second) || name_length(second, CAPITALS))
		fail(BAD_USAGE,
		     "in --command, %.*s= may be a label or a variable. Write a label in lower case, "
		     "and put one before a variable, as in 'mine=%.*s=...'",
		     length, text, length, text);
	return false;
}

void command_parse(struct command *command, const char *text)
{
	int length = isalnum((unsigned char)*text) ? name_length(text, LABEL_LETTERS) : 0;

	*command = (struct command){ .text = text };
	if (length && !sets_variable(text, length)) {
		if (length > MAX_LABEL)
			fail(BAD_USAGE, "a command's label is limited to %d characters", MAX_LABEL);
		command->label = text_of("%.*s", length, text);
		command->text += length + 1;
	}
	if (!command->text[strspn(command->text, BLANKS)])
		fail(BAD_USAGE,
		     "--command '%s' has no command: write it as in old='./benchmark -n 5'", text);
	split_words(command);
}

static char *program_of(const char *name)
{
	char *program = find_program(name);

	if (program)
		return program;
	if (strchr(name, '/') && !access(name, F_OK))
		fail(BAD_USAGE,
		     "command '%s' is not an executable file: chmod +x it, or name its interpreter",
		     name);
	fail(BAD_USAGE,
	     "command '%s' was not found: install it or give its path (sudo has its own PATH)%s",
	     name, strchr(name, ' ') ? ". For a line of shell, use --command" : "");
}

static bool needs_shell(const struct command *command)
{
	return command->text[strspn(command->text, PLAIN_LETTERS)] ||
	       name_length(command->words[0], VARIABLE_LETTERS) ||
	       is_among(command->words[0], shell_builtins, COUNT_OF(shell_builtins));
}

/* A shell's start-up is timed with its command. It would favour a side that did without it. */
void commands_resolve(struct command *commands, int count)
{
	bool by_shell = false;

	for (struct command *one = commands; one < commands + count; one++) {
		if (needs_shell(one))
			by_shell = true;
		else
			one->program = program_of(one->words[0]);
		one->arguments = one->words;
		one->what = count > 1 ? text_of("command %s", one->label) : "the workload";
	}
	for (struct command *one = commands; by_shell && one < commands + count; one++) {
		char *shell[] = { "sh", "-c", (char *)one->text, NULL };

		free(one->program);
		one->program = "/bin/sh";
		one->arguments = memcpy(allocated(malloc(sizeof(shell))), shell, sizeof(shell));
	}
}

void command_from_arguments(struct command *command, char **arguments)
{
	*command = (struct command){ .arguments = arguments,
				     .program = program_of(arguments[0]),
				     .what = "the workload" };
	if (second_command(arguments))
		command->what =
			"the workload (a second -- starts no second command: use --command)";
}

const char *second_command(char *const *arguments)
{
	if (is_among(basename(arguments[0]), launchers, COUNT_OF(launchers)))
		return NULL;
	for (char *const *word = arguments + 1; *word && word[1]; word++)
		if (!strcmp(*word, "--"))
			return names_program(word[1]) ? word[1] : NULL;
	return NULL;
}
