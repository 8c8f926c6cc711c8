#include "config/values.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/messages.h"

struct unit {
	const char *suffix;
	double factor;
};

static _Noreturn void refuse(const char *option, const char *text, const char *wanted)
{
	fail(BAD_USAGE, "--%s takes %s, not '%s'", option, wanted, text);
}

long parse_whole(const char *option, const char *text, long least, long most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number < least || number > most)
		fail(BAD_USAGE, "--%s takes a whole number from %ld to %ld, not '%s'", option,
		     least, most, text);
	return number;
}

/* A number with one of `units`, or -1. Zero needs no unit. */
static double measure(const char *text, const struct unit *units, size_t unit_count)
{
	char *end;
	double number = strtod(text, &end);

	if (end == text || !isfinite(number) || number < 0)
		return -1;
	for (size_t i = 0; i < unit_count; i++)
		if (!strcasecmp(end, units[i].suffix))
			return number * units[i].factor;
	return number == 0 && !*end ? 0 : -1;
}

double parse_positive(const char *option, const char *text)
{
	double number = measure(text, &(struct unit){ "", 1 }, 1);

	if (number <= 0)
		refuse(option, text, "a number above zero");
	return number;
}

int64_t parse_time_ns(const char *option, const char *text)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", MICROSECOND },
		{ "ms", MILLISECOND },
		{ "s", SECOND },
		{ "", SECOND },
		{ "m", 60 * SECOND },
		{ "min", 60 * SECOND },
		{ "h", 3600 * SECOND },
	};
	double time_ns = measure(text, units, COUNT_OF(units));

	if (time_ns < 0 || time_ns > 1e17)
		refuse(option, text, "a time such as 500us, 10ms, 30s or 5m");
	return time_ns;
}

uint32_t parse_buffer_bytes(const char *option, const char *text)
{
	static const struct unit units[] = { { "", 1 }, { "k", 1 << 10 }, { "m", 1 << 20 } };
	double bytes = measure(text, units, COUNT_OF(units));
	uint32_t rounded = 4096;

	if (bytes < rounded || bytes > 1 << 30)
		refuse(option, text, "a size from 4K to 1024M");
	/* A ring is made of whole pages. */
	while (rounded < bytes || rounded < (uint32_t)getpagesize())
		rounded *= 2;
	return rounded;
}

void parse_cpus(const char *option, const char *text, struct cpu_list *list)
{
	cpu_set_t before, granted, *cpus = &list->set;

	list->text = text;
	if (!read_cpu_list(text, cpus))
		refuse(option, text, "a list of CPUs such as 1 or 0-3,8");
	/* The kernel drops CPUs that are offline or outside our cpuset without a word. */
	check(sched_getaffinity(0, sizeof(before), &before), "read the CPU affinity");
	if (sched_setaffinity(0, sizeof(*cpus), cpus) ||
	    sched_getaffinity(0, sizeof(granted), &granted) || !CPU_EQUAL(cpus, &granted))
		fail(BAD_USAGE,
		     "--%s %s names a CPU that is offline or not ours to use: see lscpu -e", option,
		     text);
	check(sched_setaffinity(0, sizeof(before), &before), "restore the CPU affinity");
}

unsigned int parse_passes(const char *option, const char *text)
{
	auto_free char *copy = text_of("%s", text);
	unsigned int passes = 0;

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		enum pass pass = 0;

		while (pass < PASS_COUNT && strcmp(name, pass_names[pass]))
			pass++;
		if (pass == PASS_COUNT)
			refuse(option, name,
			       "a list of bare, ticks, ledger, counters, sample, tax and offcpu");
		passes |= IN(pass);
	}
	return passes;
}

/* The text up to the next colon, or all of it if `last`. NULL if that is empty. */
static char *next_field(const char **rest, bool last)
{
	int length = last ? strlen(*rest) : strcspn(*rest, ":");
	char *field = length ? text_of("%.*s", length, *rest) : NULL;

	*rest += length + ((*rest)[length] == ':');
	return field;
}

/* Those that kerntax.timing reads. */
static const char *const formats[] = { "factorio", "table",    "hyperfine", "fio",
				       "ab",	   "mangohud", "presentmon" };

/* Now, and not after the whole recording, when the analysis would fail to read it. */
static void check_log_format(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (!strcmp(name, formats[i]))
			return;
	}
	fail(BAD_USAGE,
	     "--tick: '%s' is no log format. Choose from factorio, table, hyperfine, "
	     "fio, ab, mangohud and presentmon",
	     name);
}

void parse_tick(const char *option, const char *text, struct tick_source *tick)
{
	const char *rest = text;
	auto_free char *type = next_field(&rest, false) ?: text_of("none");

	*tick = (struct tick_source){ .text = text };
	if (!strcmp(text, "marker")) {
		tick->type = TICK_MARKER;
		return;
	}
	if (!strcmp(type, "syscall")) {
		tick->type = TICK_SYSCALL;
		tick->name = next_field(&rest, true);
	} else if (!strcmp(type, "log")) {
		tick->type = TICK_LOG;
		tick->name = next_field(&rest, false);
		tick->file = next_field(&rest, true);
	} else if (!strcmp(type, "uprobe") || !strcmp(type, "usdt")) {
		tick->type = strcmp(type, "usdt") ? TICK_UPROBE : TICK_USDT;
		tick->file = next_field(&rest, false);
		if (tick->type == TICK_USDT)
			tick->provider = next_field(&rest, false);
		if (tick->file && (tick->type == TICK_UPROBE || tick->provider))
			tick->name = next_field(&rest, true);
	}
	if (!tick->name)
		refuse(option, text,
		       "marker, syscall:NAME, uprobe:BINARY:SYMBOL, usdt:BINARY:PROVIDER:NAME or "
		       "log:FORMAT[:FILE]");
	if (tick->type == TICK_LOG)
		check_log_format(tick->name);
}
