#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "attach/target.h"
#include "embed.h"
#include "messages.h"
#include "request.h"
#include "values.h"
#include "workload/ops_pattern.h"
#include "workload/tick_log.h"

EMBED_TEXT(usage, "usage.txt");

const char *const pass_names[PASS_COUNT] = { "bare",   "ticks", "ledger", "counters",
					     "sample", "tax",	"offcpu" };

enum {
	OPTION_ALL = 'a',
	OPTION_HELP = 'h',
	OPTION_OUTPUT = 'o',
	OPTION_PID = 'p',
	OPTION_BUFFER = 256,
	OPTION_ALTERNATE,
	OPTION_BACKGROUND,
	OPTION_BACKGROUND_CPUS,
	OPTION_CGROUP,
	OPTION_DURATION,
	OPTION_CHECK,
	OPTION_COOLDOWN,
	OPTION_COUNTERS,
	OPTION_CPUS,
	OPTION_FEATURES,
	OPTION_FREQUENCY,
	OPTION_LABEL,
	OPTION_MAX_THREADS,
	OPTION_MODE,
	OPTION_NO_CALIBRATION,
	OPTION_OPS,
	OPTION_OPS_PATTERN,
	OPTION_PASSES,
	OPTION_POWERCAP,
	OPTION_PREPARE,
	OPTION_PROGRESS_LINES,
	OPTION_READY,
	OPTION_RESOLUTION,
	OPTION_RUNS,
	OPTION_SAMPLER,
	OPTION_SERVER,
	OPTION_SERVER_CPUS,
	OPTION_TICK,
	OPTION_TIMEOUT,
	OPTION_USER,
	OPTION_WARMUP,
	OPTION_WORKLOAD,
};

static const struct option known[] = {
	{ "all-cpus", no_argument, NULL, OPTION_ALL },
	{ "alternate", no_argument, NULL, OPTION_ALTERNATE },
	{ "background", required_argument, NULL, OPTION_BACKGROUND },
	{ "background-cpus", required_argument, NULL, OPTION_BACKGROUND_CPUS },
	{ "buffer", required_argument, NULL, OPTION_BUFFER },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{ "cooldown", required_argument, NULL, OPTION_COOLDOWN },
	{ "counters", required_argument, NULL, OPTION_COUNTERS },
	{ "cpus", required_argument, NULL, OPTION_CPUS },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "features", no_argument, NULL, OPTION_FEATURES },
	{ "frequency", required_argument, NULL, OPTION_FREQUENCY },
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "max-threads", required_argument, NULL, OPTION_MAX_THREADS },
	{ "mode", required_argument, NULL, OPTION_MODE },
	{ "no-calibration", no_argument, NULL, OPTION_NO_CALIBRATION },
	{ "ops", required_argument, NULL, OPTION_OPS },
	{ "ops-pattern", required_argument, NULL, OPTION_OPS_PATTERN },
	{ "output", required_argument, NULL, OPTION_OUTPUT },
	{ "passes", required_argument, NULL, OPTION_PASSES },
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "powercap", required_argument, NULL, OPTION_POWERCAP },
	{ "prepare", required_argument, NULL, OPTION_PREPARE },
	{ "progress-lines", no_argument, NULL, OPTION_PROGRESS_LINES },
	{ "ready", required_argument, NULL, OPTION_READY },
	{ "resolution", required_argument, NULL, OPTION_RESOLUTION },
	{ "runs", required_argument, NULL, OPTION_RUNS },
	{ "sampler", required_argument, NULL, OPTION_SAMPLER },
	{ "server", required_argument, NULL, OPTION_SERVER },
	{ "server-cpus", required_argument, NULL, OPTION_SERVER_CPUS },
	{ "tick", required_argument, NULL, OPTION_TICK },
	{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
	{ "user", required_argument, NULL, OPTION_USER },
	{ "warmup", required_argument, NULL, OPTION_WARMUP },
	{ "workload", required_argument, NULL, OPTION_WORKLOAD },
	{},
};

static void add_mode(struct options *o, const char *text)
{
	struct mode *mode;

	o->modes = allocated(reallocarray(o->modes, o->mode_count + 1, sizeof(*o->modes)));
	mode = &o->modes[o->mode_count++];
	mode_parse(mode, text);
	for (struct mode *other = o->modes; other < mode; other++)
		if (!strcmp(other->name, mode->name))
			fail(BAD_USAGE, "mode %s is given twice: name each mode once", mode->name);
}

static void take_option(struct options *o, int code, const char *name, const char *value)
{
	switch (code) {
	case OPTION_HELP:
		fputs(usage + 1, stdout);
		exit(0);
	case OPTION_ALL:
		target_set_all(o);
		break;
	case OPTION_ALTERNATE:
		o->alternate = true;
		break;
	case OPTION_BACKGROUND:
		o->background = value;
		break;
	case OPTION_BACKGROUND_CPUS:
		o->background_cpu_list = value;
		parse_cpus(name, value, &o->background_cpus);
		break;
	case OPTION_COOLDOWN:
		o->cooldown_ns = parse_time_ns(name, value);
		break;
	case OPTION_CGROUP:
		target_set_cgroup(o, value);
		break;
	case OPTION_DURATION:
		o->duration_ns = parse_time_ns(name, value);
		if (!o->duration_ns)
			fail(BAD_USAGE, "--duration must be above zero; without it, Ctrl-C stops");
		break;
	case OPTION_PID:
		target_add_pids(o, value);
		break;
	case OPTION_BUFFER:
		o->buffer_bytes = parse_buffer_bytes(name, value);
		break;
	case OPTION_CHECK:
		o->check_only = true;
		break;
	case OPTION_COUNTERS:
		o->counter_list = value;
		break;
	case OPTION_CPUS:
		o->cpu_list = value;
		parse_cpus(name, value, &o->cpus);
		break;
	case OPTION_FEATURES:
		o->list_features = true;
		break;
	case OPTION_FREQUENCY:
		o->frequency = parse_whole(name, value, 1, 50000);
		break;
	case OPTION_LABEL:
		o->label = value;
		break;
	case OPTION_MAX_THREADS:
		o->max_threads = parse_whole(name, value, 4, 1000000);
		break;
	case OPTION_MODE:
		o->modes_named = true;
		add_mode(o, value);
		break;
	case OPTION_NO_CALIBRATION:
		o->calibrate = false;
		break;
	case OPTION_OPS:
		o->ops = parse_positive(name, value);
		break;
	case OPTION_OPS_PATTERN:
		o->ops_pattern = value;
		ops_pattern_set(value);
		break;
	case OPTION_OUTPUT:
		o->output = value;
		break;
	case OPTION_PASSES:
		o->passes = parse_passes(name, value);
		break;
	case OPTION_POWERCAP:
		o->powercap = value;
		break;
	case OPTION_PREPARE:
		o->prepare = value;
		break;
	case OPTION_PROGRESS_LINES:
		o->progress_lines = true;
		break;
	case OPTION_READY:
		o->ready = value;
		break;
	case OPTION_RESOLUTION:
		o->resolution_ns = parse_time_ns(name, value);
		break;
	case OPTION_RUNS:
		o->runs = parse_whole(name, value, 1, 100000);
		break;
	case OPTION_SAMPLER:
		o->perf_sampler = !strcmp(value, "perf");
		if (!o->perf_sampler && strcmp(value, "bpf"))
			fail(BAD_USAGE, "--sampler takes bpf or perf, not '%s'", value);
		break;
	case OPTION_SERVER:
		o->server = value;
		break;
	case OPTION_SERVER_CPUS:
		o->server_cpu_list = value;
		parse_cpus(name, value, &o->server_cpus);
		break;
	case OPTION_TICK:
		parse_tick(name, value, &o->tick);
		if (o->tick.type == TICK_LOG)
			tick_log_check_format(o->tick.name);
		break;
	case OPTION_TIMEOUT:
		o->timeout_ns = parse_time_ns(name, value);
		break;
	case OPTION_USER:
		account_by_name(&o->user, value);
		break;
	case OPTION_WARMUP:
		o->warmup = parse_whole(name, value, 0, 100000);
		break;
	case OPTION_WORKLOAD:
		o->workload = value;
		break;
	}
}

void options_parse(struct options *o, int argc, char **argv)
{
	int code, index = 0;

	*o = (struct options){ .arguments = argv + 1,
			       .warmup = 1,
			       .resolution_ns = -1,
			       .calibrate = true,
			       .max_threads = 8192 };
	check(sched_getaffinity(0, sizeof(o->own_cpus), &o->own_cpus), "read the CPU affinity");
	o->cpus = o->own_cpus;
	account_of_caller(&o->owner);
	o->user = o->owner;

	while ((code = getopt_long(argc, argv, "+:aho:p:", known, &index)) != -1) {
		if (code == ':')
			fail(BAD_USAGE, "%s needs a value: see --help", argv[optind - 1]);
		if (code == '?' && optopt && optopt < OPTION_BUFFER)
			fail(BAD_USAGE, "unknown option -%c: see --help", optopt);
		if (code == '?')
			fail(BAD_USAGE, "unknown option %s: see --help", argv[optind - 1]);
		take_option(o, code, known[index].name, optarg);
	}
	o->command = argv + optind;
	if (!o->mode_count)
		add_mode(o, "default");
	request_complete(o);
	if (!o->list_features)
		request_check(o);
}
