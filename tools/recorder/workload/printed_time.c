#include "workload/printed_time.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"

#define SEARCHED_BYTES (64 << 10)

struct sign {
	const char *tool; /* words that only this tool prints */
	const char *label;
	bool follows_number;
	int power; /* 1 for a time, and -1 for a rate or a count */
};

static const struct sign signs[] = {
	{ "Transfer/sec:", "Requests/sec:", false, -1 },	       /* wrk */
	{ "transactions actually processed:", "\ntps =", false, -1 },  /* pgbench */
	{ "Threads fairness:", "total number of events:", false, -1 }, /* sysbench */
	{ "Threads fairness:", "total time:", false, 1 },	       /* sysbench */
	{ "Run summary [PID", "\nAveraged", false, -1 },	       /* perf bench */
	{ "# Executed ", " usecs/op", true, 1 },		       /* perf bench */
	{ "\"total_ios\"", "\"iops\" :", false, -1 },		       /* fio */
	{ "\nBenchmark", " ns/op", true, 1 },			       /* Go */
	{ "\"time_unit\"", "\"real_time\":", false, 1 },	       /* Google Benchmark */
	{ " Iterations", " ns ", true, 1 },
	{ " Iterations", " us ", true, 1 },
	{ " Iterations", " ms ", true, 1 },
	{ "+- std dev:", "Mean +- std dev:", false, 1 }, /* pyperf */
};

static double number_at(const char *text, const char *label, const struct sign *sign)
{
	char digits[32] = "";
	const char *start = label;

	if (!sign->follows_number)
		return strtod(label + strlen(sign->label), NULL);
	while (start > text && strchr("0123456789.,", start[-1]))
		start--;
	memcpy(digits, start, MIN((size_t)(label - start), sizeof(digits) - 1));
	for (char *comma = digits; (comma = strchr(comma, ','));) /* perf follows the locale */
		*comma = '.';
	return strtod(digits, NULL);
}

/* The geometric mean of the sign's numbers, or 0 if it has none. */
static double mean_of(const char *text, const struct sign *sign)
{
	double sum = 0;
	int count = 0;

	if (!strstr(text, sign->tool))
		return 0;
	for (const char *at = text; (at = strstr(at, sign->label)); at++) {
		double value = number_at(text, at, sign);

		if (isnormal(value) && value > 0) {
			sum += log(value);
			count++;
		}
	}
	return count ? exp(sum / count) : 0;
}

double printed_time(int log_fd)
{
	auto_free char *text = allocated(calloc(SEARCHED_BYTES + 1, 1));
	struct stat status;
	double time = 0;

	if (fstat(log_fd, &status) ||
	    pread(log_fd, text, SEARCHED_BYTES, MAX(status.st_size - SEARCHED_BYTES, 0)) < 0)
		return 0;
	for (size_t i = 0; i < sizeof(signs) / sizeof(*signs); i++) {
		double mean = mean_of(text, &signs[i]);

		if (mean)
			time = (time ?: 1) * pow(mean, signs[i].power);
	}
	return isnormal(time) ? time : 0;
}
