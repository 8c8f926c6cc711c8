/* Step for step what model/modes.py does, with its names, patterns, limits and refusals. */
#include "config/modes.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"
#include "generated/mode_grammar.h"

/* What stands between two + signs. A + in a part's own arguments does not end it. */
struct part {
	char *name;
	char *own_arguments; /* NULL for a built-in mode */
};

static void append(char **list, const char *separator, const char *text)
{
	auto_free char *old = *list;

	*list = text_of("%s%s%s", old ?: "", old ? separator : "", text);
}

/* The first match, or NULL. The caller frees it. `rest` moves past it. */
static char *next_match(const char *pattern, const char **rest)
{
	char *text = NULL;
	regmatch_t match;
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED))
		fail(FAILED, "cannot compile the pattern %s", pattern);
	if (!regexec(&compiled, *rest, 1, &match, 0)) {
		text = text_of("%.*s", (int)(match.rm_eo - match.rm_so), *rest + match.rm_so);
		*rest += match.rm_eo;
	}
	regfree(&compiled);
	return text;
}

static const struct known_mode *known_mode(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(known_modes); i++)
		if (!strcmp(known_modes[i].name, name))
			return &known_modes[i];
	return NULL;
}

static size_t split_parts(const char *text, struct part *parts)
{
	auto_free char *copy = text_of("%s", text);
	size_t count = 0;

	for (char *rest = copy, *piece; (piece = strsep(&rest, "+"));) {
		const char *after = piece;
		auto_free char *name = next_match("^" PART_NAME, &after);

		if (known_mode(piece))
			parts[count++] = (struct part){ text_of("%s", piece), NULL };
		else if (name && *after == '=')
			parts[count++] =
				(struct part){ text_of("%s", name), text_of("%s", after + 1) };
		else if (count && parts[count - 1].own_arguments)
			append(&parts[count - 1].own_arguments, "+", piece);
		else
			REFUSE_UNKNOWN(piece);
	}
	return count;
}

static char *unquoted(const char *text)
{
	int length = strlen(text);
	bool quoted = length > 1 && strchr("'\"", text[0]) &&
		      strchr(text + 1, text[0]) == text + length - 1;

	return text_of("%.*s", length - 2 * quoted, text + quoted);
}

static void check_own_arguments(const char *name, const char *text)
{
	const char *rest = text;
	auto_free char *unprintable = next_match(UNPRINTABLE, &rest);
	int arguments = 0, quotes = 0;
	bool stops_the_kernel = false;
	char *argument;

	for (size_t i = 0; i < COUNT_OF(mitigation_parameters); i++)
		if (!strcmp(mitigation_parameters[i], name))
			REFUSE_PARAMETER_AS_NAME(name, text);
	if (known_mode(name))
		REFUSE_BUILT_IN_NAME(name);
	for (rest = text; (argument = next_match(ARGUMENT, &rest)); free(argument)) {
		stops_the_kernel |= !strcmp(argument, "--");
		arguments++;
	}
	if (!arguments)
		REFUSE_NO_ARGUMENTS(name);
	for (rest = text; *rest; rest++)
		quotes += *rest == '"';
	if (unprintable || quotes % 2 || stops_the_kernel)
		REFUSE_BAD_ARGUMENTS(name);
}

static bool has_part(const struct part *parts, size_t count, const char *name)
{
	while (count--)
		if (!strcmp(parts[count].name, name))
			return true;
	return false;
}

static void add_part(struct mode *mode, const struct part *part)
{
	auto_free char *own = part->own_arguments ? unquoted(part->own_arguments) : NULL;
	const char *arguments = own ?: known_mode(part->name)->arguments;

	if (own)
		check_own_arguments(part->name, own);
	if (*arguments)
		append(&mode->kernel_arguments, " ", arguments);
	append(&mode->name, "+", part->name);
}

static void check_architecture(const char *name)
{
	auto_free char *listed = text_of(" %s,", name);

	if (known_mode(name) && !strstr(" " MODES_HERE ",", listed))
		REFUSE_OTHER_ARCHITECTURE(name, ARCHITECTURE, MODES_HERE);
}

void mode_parse(struct mode *mode, const char *text)
{
	auto_free struct part *parts = NULL;
	size_t count;

	if (strlen(text) > MAX_MODE_TEXT)
		REFUSE_LONG_TEXT();
	parts = allocated(calloc(strlen(text) + 1, sizeof(*parts)));
	count = split_parts(text, parts);
	*mode = (struct mode){ .text = text,
			       .ssbd = has_part(parts, count, "ssbd"),
			       .ibpb = has_part(parts, count, "ibpb") };
	for (size_t i = 0; i < count; i++) {
		if (has_part(parts, i, parts[i].name))
			REFUSE_REPEATED(text, parts[i].name);
		add_part(mode, &parts[i]);
	}
	for (size_t i = 0; i < COUNT_OF(opposite_modes); i++) {
		const char *on = opposite_modes[i].on, *off = opposite_modes[i].off;

		if (has_part(parts, count, on) && has_part(parts, count, off))
			REFUSE_ON_AND_OFF(text, on, off);
	}
	if (strlen(mode->name) > MAX_MODE_NAME)
		REFUSE_LONG_NAME();
	for (size_t i = 0; i < count; i++)
		check_architecture(parts[i].name);
	mode->setting = mode->name;
	while (count--) {
		free(parts[count].name);
		free(parts[count].own_arguments);
	}
}
