/* Numbers as programs print them: 6613, 6,613, 6'613, 6 613, 6.5, 1.5e3 and 12.5k. */
#ifndef KERNTAX_PRINTED_NUMBER_H
#define KERNTAX_PRINTED_NUMBER_H

#include <stdbool.h>

#define MAX_NUMBER_BYTES 40

struct span {
	const char *start;
	const char *end;
};

/* What a regular expression and its group matched in a line. */
struct capture {
	const char *pattern;
	const char *line;
	struct span match;
	struct span group;
};

/*
 * Find the number that the group lies in, with its fraction and any k, M or G. False if the group
 * leaves out more of it than those.
 */
bool number_around(const struct capture *capture, struct span *number);
/* 0 unless all of `text` is one number. */
double number_value(const char *text);

#endif
