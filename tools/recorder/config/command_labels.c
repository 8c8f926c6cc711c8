/* Labels are shown unmasked, so they are made only of what cannot be a secret. */
#include "config/command_labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/messages.h"

#define MOST_WORDS 64
#define MOST_FOLDERS 8
#define LONGEST_VALUE 3 /* of a number, or of a short option and what is joined to it */

/* The part of a path that is `depth` folders above its file, if that can be a label. */
static char *path_part(const char *path, int depth)
{
	const char *end = path + strlen(path), *slash = memrchr(path, '/', end - path), *start;
	char *part;

	for (; depth && slash; depth--) {
		end = slash;
		slash = memrchr(path, '/', end - path);
	}
	start = slash ? slash + 1 : path;
	if (depth || !isalnum((unsigned char)*start) || end - start > MAX_LABEL ||
	    start + strspn(start, LABEL_LETTERS) < end)
		return NULL;
	part = text_of("%.*s", (int)(end - start), start);
	/* Given back to --command, a label in capitals might be taken for a variable. */
	if (!part[strspn(part, CAPITALS)])
		for (char *letter = part; *letter; letter++)
			*letter = tolower(*letter);
	return part;
}

static char *program_name(const struct command *command)
{
	const char *word = command->words[command->first_word];
	auto_free char *name = path_part(word, 0);

	/* After a quoted value with blanks in it, the word may be a piece of that value. */
	if (command->first_word && strpbrk(command->text, "'\"\\"))
		return text_of("command");
	return text_of("%.*s", MAX_LABEL / 2, name ?: "command");
}

/* The part of an argument that may stand in a label: a small number, or an option's name. */
static const char *harmless(const char *word, const char *value)
{
	const char *name = word + strspn(word, "-");
	size_t length = strlen(name);

	if (*value && strlen(value) <= LONGEST_VALUE && !value[strspn(value, "0123456789")])
		return value;
	if (name == word || !length || name[strspn(name, LABEL_LETTERS)])
		return NULL;
	return length <= (name - word == 1 ? LONGEST_VALUE : MAX_LABEL / 2 - 1) ? name : NULL;
}

static char *label_from_word(const struct command *command, int index, int depth)
{
	auto_free char *program = program_name(command);
	const char *word = command->words[0], *value, *suffix;

	for (int i = 1; word && i <= index; i++)
		word = command->words[i];
	if (!word)
		return text_of("%s", program);
	value = strchr(word, '=') ? strchr(word, '=') + 1 : word;
	if (!access(value, F_OK))
		return path_part(value, depth) ?: text_of("%s", program);
	suffix = harmless(word, value);
	return suffix ? text_of("%s-%s", program, suffix) : text_of("%s", program);
}

/* Letter case does not count, because labels become the names of files. */
static const char *repeated(char *const *labels, int count)
{
	for (int i = 0; i < count; i++)
		for (int j = 0; labels[i] && j < i; j++)
			if (labels[j] && !strcasecmp(labels[i], labels[j]))
				return labels[i];
	return NULL;
}

/* Label them by word `index`, or by their place if that is negative. False if two come out alike.
 */
static bool try_labels(struct command *commands, int count, int index, int depth)
{
	char *labels[MAX_COMMANDS] = {};
	bool distinct;

	for (int i = 0; i < count; i++) {
		auto_free char *program = program_name(&commands[i]);

		labels[i] = commands[i].label ?:
				    index < 0 ? text_of("%s-%c", program, 'a' + i) :
						label_from_word(&commands[i], index, depth);
	}
	distinct = !repeated(labels, count);
	for (int i = 0; i < count; i++) {
		if (distinct)
			commands[i].label = labels[i];
		else if (!commands[i].label)
			free(labels[i]);
	}
	return distinct;
}

void commands_label(struct command *commands, int count)
{
	char *given[MAX_COMMANDS] = {};

	for (int i = 0; i < count; i++)
		given[i] = commands[i].label;
	if (repeated(given, count))
		fail(BAD_USAGE, "two commands have the label %s: give each its own",
		     repeated(given, count));
	if (count < 2)
		return;
	for (int index = 0; index < MOST_WORDS; index++)
		for (int depth = 0; depth < MOST_FOLDERS; depth++)
			if (try_labels(commands, count, index, depth))
				return;
	if (!try_labels(commands, count, -1, 0))
		fail(BAD_USAGE, "cannot name the commands apart: give each a label, as in old=CMD");
}
