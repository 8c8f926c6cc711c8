#include "config/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"
#include "config/attachment.h"
#include "config/command_labels.h"
#include "config/values.h"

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

static void take_mode(struct options *o, const char *text)
{
	o->modes_named = true;
	add_mode(o, text);
}

static void take_command(struct options *o, const char *text)
{
	if (o->command_count == MAX_COMMANDS)
		fail(BAD_USAGE, "--command is limited to %d commands: for more, write a suite",
		     MAX_COMMANDS);
	command_parse(&o->commands[o->command_count++], text);
}

/* Make a side of each command in each mode. A side's name says only what varies. */
static void cross_modes_with_commands(struct options *o)
{
	o->setting_count = o->mode_count;
	o->mode_count *= o->command_count ?: 1;
	o->modes = allocated(reallocarray(o->modes, o->mode_count, sizeof(*o->modes)));
	for (int i = o->mode_count - 1; i >= 0; i--) {
		struct mode *side = &o->modes[i];

		*side = o->modes[i % o->setting_count];
		side->command = o->attach.type ? NULL : &o->commands[i / o->setting_count];
		if (side->command && o->command_count > 1)
			side->name = o->setting_count == 1 ?
					     side->command->label :
					     text_of("%s:%s", side->command->label, side->setting);
	}
}

static void take_passes(struct options *o, const char *text)
{
	o->passes = parse_passes("passes", text);
}

static void take_user(struct options *o, const char *text)
{
	user_by_name(&o->user, text);
}

static void take_tick(struct options *o, const char *text)
{
	parse_tick("tick", text, &o->tick);
}

static void take_pid(struct options *o, const char *text)
{
	attach_to_pids(&o->attach, text);
}

static void take_cgroup(struct options *o, const char *text)
{
	o->cgroup = attach_to_cgroup(&o->attach, text);
}

static void take_all_cpus(struct options *o)
{
	attach_to_all(&o->attach);
}

static void take_duration(struct options *o, const char *text)
{
	o->duration_ns = parse_time_ns("duration", text);
	if (!o->duration_ns)
		fail(BAD_USAGE, "--duration must be above zero; without it, Ctrl-C stops");
}

static void take_budget(struct options *o, const char *text)
{
	o->budget_ns = parse_time_ns("budget", text);
	if (!o->budget_ns)
		fail(BAD_USAGE, "--budget must be above zero: give a time such as 30s or 5m");
}

static void take_sampler(struct options *o, const char *text)
{
	o->perf_sampler = !strcmp(text, "perf");
	if (!o->perf_sampler && strcmp(text, "bpf"))
		fail(BAD_USAGE, "--sampler takes bpf or perf, not '%s'", text);
}

static void take_pairing(struct options *o, const char *text)
{
	static const char *const names[] = { "auto", "slices", "rounds" };

	for (o->pairing = 0; o->pairing < COUNT_OF(names); o->pairing++)
		if (!strcmp(text, names[o->pairing]))
			return;
	fail(BAD_USAGE, "--pairing takes auto, slices or rounds, not '%s'", text);
}

/* getopt's tables, the help, set_defaults(), and take_option(), which calls those above. */
#include "generated/option_parser.h"

static _Noreturn void print_help(void)
{
	printf("usage: kerntax-record -o DIR [OPTION...] -- COMMAND [ARGUMENT...]\n"
	       "       kerntax-record -o DIR [OPTION...] --command CMD --command CMD...\n"
	       "       kerntax-record -o DIR [OPTION...] (-p PID | --cgroup PATH | -a)\n\n"
	       "Run COMMAND in each mode, bare and traced, and record where its time goes.\n"
	       "A file on standard input reaches every run.\n\n"
	       "%s\n"
	       "examples:\n"
	       "  sudo kerntax-record --mode default --mode ibpb --cpus 1 -o out -- ./benchmark\n"
	       "  sudo kerntax-record --server 'memcached -l 127.0.0.1' \\\n"
	       "      --ready 'nc -z 127.0.0.1 11211' -o out -- ./load\n"
	       "  sudo kerntax-record -p \"$(pidof memcached)\" --duration 10s -o out\n",
	       option_help);
	exit(0);
}

void options_parse(struct options *o, int argc, char **argv)
{
	int code;

	*o = (struct options){ .arguments = argv + 1 };
	set_defaults(o);
	check(sched_getaffinity(0, sizeof(o->own_cpus), &o->own_cpus), "read the CPU affinity");
	o->cpus.set = o->own_cpus;
	user_of_caller(&o->owner);
	o->user = o->owner;

	while ((code = getopt_long(argc, argv, short_options, long_options, NULL)) != -1) {
		if (code == 'h')
			print_help();
		if (code == ':')
			fail(BAD_USAGE, "%s needs a value: see --help", argv[optind - 1]);
		if (code == '?' && optopt && optopt < FIRST_LONG_OPTION)
			fail(BAD_USAGE, "unknown option -%c: see --help", optopt);
		if (code == '?')
			fail(BAD_USAGE, "unknown option %s: see --help", argv[optind - 1]);
		take_option(o, code, optarg);
	}
	o->command = argv + optind;
	if (!o->mode_count)
		add_mode(o, "default");
	commands_label(o->commands, o->command_count);
	cross_modes_with_commands(o);
}
