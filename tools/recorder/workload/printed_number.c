#include "workload/printed_number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"

#define DIGITS "0123456789"

/* The last four are the no-break, thin and narrow no-break spaces and the curly apostrophe. */
static const char *const thousands_marks[] = { ",",	 "'",	   "_",	     " ",
					       "\u00a0", "\u2009", "\u202f", "\u2019" };
static const char *const other_joints[] = { ".", "e", "E", "e+", "E+", "e-", "E-" };

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* The length of the one of `marks` that `text` starts with and that a digit follows, or 0. */
static size_t mark_length(const char *text, const char *const *marks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strncmp(text, marks[i], strlen(marks[i])) && is_digit(text[strlen(marks[i])]))
			return strlen(marks[i]);
	return 0;
}

/* The factor of a k, M or G at the start of `text`, or 0. With a B after it, it is a unit. */
static double multiplier(const char *text)
{
	if (!*text || (isalpha((unsigned char)text[1]) && strncasecmp(text + 1, "op", 2)))
		return 0;
	return *text == 'k' || *text == 'K' ? 1e3 : *text == 'M' ? 1e6 : *text == 'G' ? 1e9 : 0;
}

/* Whether the pattern names the digits beyond a joint, and so takes them for another number. */
static bool is_spelled_out(const struct capture *capture, const char *joint, int length)
{
	bool before = joint < capture->group.start;
	const char *digit = before ? joint - 1 : joint + length;
	auto_free char *any = before ? text_of("[0-9]+%.*s(", length, joint) :
				       text_of("%.*s[0-9]", length, joint);
	auto_free char *same = text_of("%.*s", length + 1, before ? digit : joint);

	return digit >= capture->match.start && digit < capture->match.end &&
	       (strstr(capture->pattern, any) || strstr(capture->pattern, same));
}

/* The length of what joins the digit before `joint` to a later one in the same number, or 0. */
static size_t joint_length(const struct capture *capture, const char *joint)
{
	size_t length = mark_length(joint, thousands_marks, COUNT_OF(thousands_marks)) ?:
				mark_length(joint, other_joints, COUNT_OF(other_joints));
	const char *first = joint;

	while (first > capture->line && is_digit(first[-1]) && joint - first <= 3)
		first--;
	if (!length || first == joint)
		return 0;
	/* A space also parts two numbers, as in "2048 256", "4 12" and "cpu4 613". */
	if (*joint == ' ' && (joint - first > 3 || strspn(joint + 1, DIGITS) != 3 ||
			      (first > capture->line && isalpha((unsigned char)first[-1]))))
		return 0;
	return is_spelled_out(capture, joint, length) ? 0 : length;
}

/* Where the digit or joint starts that `start` continues, or NULL. */
static const char *step_back(const struct capture *capture, const char *start)
{
	if (start == capture->line)
		return NULL;
	if (is_digit(start[-1]) && (is_digit(*start) || joint_length(capture, start)))
		return start - 1;
	for (int back = 1; back <= 3 && start - back > capture->line; back++)
		if (joint_length(capture, start - back) >= (size_t)back)
			return start - back;
	/* A point or a minus sign that opens the number, as in "took .5" and "n=-5". */
	if (is_digit(*start) && start <= capture->match.start && strchr(".-", start[-1]) &&
	    (start - 1 == capture->line || strchr(" \t=:(", start[-2])))
		return start - 1;
	return NULL;
}

/* Where the digit or joint ends that continues the text before `end`, or NULL. */
static const char *step_on(const struct capture *capture, const char *end)
{
	if (is_digit(end[-1]) && is_digit(*end))
		return end + 1;
	for (int back = 0; back <= 3 && end - back > capture->line; back++) {
		size_t length = joint_length(capture, end - back);

		if (length && length >= (size_t)back)
			return end - back + length + 1;
	}
	return NULL;
}

bool number_around(const struct capture *capture, struct span *number)
{
	const char *next;
	bool whole;

	*number = capture->group;
	for (int i = 0; i < MAX_NUMBER_BYTES / 2 && (next = step_back(capture, number->start)); i++)
		number->start = next;
	for (int i = 0; i < MAX_NUMBER_BYTES / 2 && (next = step_on(capture, number->end)); i++)
		number->end = next;
	/* A fraction that the group left off can belong to no other number. */
	next = capture->group.end;
	if (next < number->end && *next == '.')
		next += 1 + strspn(next + 1, DIGITS);
	whole = number->start == capture->group.start && number->end == next;
	if (is_digit(number->end[-1]) && multiplier(number->end))
		number->end++;
	return whole;
}

double number_value(const char *text)
{
	char plain[MAX_NUMBER_BYTES + 1], *to = plain, *end;
	size_t lead, length;
	double number;

	if (strlen(text) > MAX_NUMBER_BYTES)
		return 0;
	text += strspn(text, " \t");
	lead = strspn(text, DIGITS);
	/* Marks count as thousands only between threes: "1,5" and "0,125" have a decimal comma. */
	if (lead && lead <= 3 && *text != '0') {
		to = mempcpy(to, text, lead);
		text += lead;
		while ((length = mark_length(text, thousands_marks, COUNT_OF(thousands_marks))) &&
		       strspn(text + length, DIGITS) == 3) {
			to = mempcpy(to, text + length, 3);
			text += length + 3;
		}
	}
	strcpy(to, text);
	number = strtod(plain, &end);
	if (strspn(plain, DIGITS ".eE+-") < (size_t)(end - plain))
		return 0;
	if (multiplier(end))
		number *= multiplier(end++);
	return end[strspn(end, " \t")] || !isfinite(number) ? 0 : number;
}
