#include "session/calibration/library_code.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_WORDS 8

static volatile long results;

static int by_spelling(const void *a, const void *b)
{
	return strcasecmp(*(char *const *)a, *(char *const *)b);
}

void run_library_code(void)
{
	struct tm date = { .tm_year = 70, .tm_mday = 1, .tm_hour = 9, .tm_zone = "UTC" };
	char *words[MOST_WORDS], *line, *rest, text[64];
	struct in_addr address;
	size_t count = 0;
	unsigned number;
	long sum = 0;

	sum += strftime(text, sizeof(text), "%b/%d", &date);
	sum += !strptime(text, "%b/%d", &date);
	if (asprintf(&line, "%s %5d %.1f %#x", text, date.tm_hour, date.tm_mday / 4.0, 443) < 0)
		abort();
	for (rest = line; count < MOST_WORDS && (words[count] = strtok_r(rest, " ", &rest));)
		count++;
	qsort(words, count, sizeof(*words), by_spelling);
	sum += strtod(words[0], NULL);
	sum += sscanf(words[1], "%x", &number);
	sum += fnmatch("[A-Z]*/0?", words[count - 1], FNM_PATHNAME);
	sum += inet_pton(AF_INET, "127.0.0.1", &address);
	free(line);
	results = sum;
}
