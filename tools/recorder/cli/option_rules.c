#include "cli/option_rules.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/cgroups.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"
#include "workload/ops_pattern.h"

/* Call it before the passes get their default. */
static unsigned int choose_counters(struct options *o)
{
	bool asked = o->passes & IN(PASS_COUNTERS);

	if (o->attach.type)
		return 0;
	if (o->counters && strcmp(o->counters, "auto"))
		events_parse(&o->counter_events, o->counters);
	else if (o->counters || asked || !o->passes)
		events_find_defaults(&o->counter_events);
	if (asked && !o->counter_events.count)
		fail(BAD_USAGE, "the counters pass has nothing to count here: name events, as in "
				"--counters page-faults");
	return o->counter_events.count ? IN(PASS_COUNTERS) : 0;
}

void options_complete(struct options *o)
{
	bool probe_ticks = o->tick.type >= TICK_SYSCALL;
	bool shared_window = o->attach.type && !o->alternate;
	unsigned int counting = choose_counters(o);

	if (!o->passes)
		o->passes = (shared_window ? 0 : IN(PASS_BARE)) | IN(PASS_LEDGER) | IN(PASS_SAMPLE);
	o->passes |= counting;
	if (!CPU_COUNT(&o->server_cpus.set))
		o->server_cpus.set = o->cpus.set;
	if (o->background && !CPU_COUNT(&o->background_cpus.set))
		o->background_cpus.set = o->cpus.set;
	if (o->resolution_ns < 0)
		o->resolution_ns = (o->tick.type == TICK_LOG ? 1 : 100) * MILLISECOND;
	/* In a shared window, the ledger books the sampler's interrupts. */
	if (!o->frequency)
		o->frequency = arch.is_emulated() || shared_window ? 199 : 1999;
	if (probe_ticks && o->passes & IN(PASS_BARE))
		o->passes |= IN(PASS_TICKS);
	if (!probe_ticks && o->passes & IN(PASS_TICKS))
		fail(BAD_USAGE, "the ticks pass needs --tick syscall:, uprobe: or usdt:");
	if (!(o->passes & IN(PASS_LEDGER)))
		o->no_calibration = true;
}

static void refuse_if(bool given, const char *what, const char *remedy)
{
	if (given)
		fail(BAD_USAGE, "%s cannot be used on what is already running: %s", what, remedy);
}

/* Not by pid, so that a service is the same workload before and after a restart. */
static char *name_of(const struct options *o)
{
	auto_free char *path = text_of("/proc/%d/comm", o->attach.pids[0]);
	auto_free char *name = read_text(path);

	if (o->attach.type == ATTACH_ALL)
		return text_of("all CPUs");
	if (o->attach.type == ATTACH_CGROUP)
		return cgroup_path(o->attach.cgroup_id);
	return text_of("%.*s", name ? (int)strlen(name) - 1 : 0, name ?: "");
}

/* Refuse the options that make sense only for a command, and name what runs as one. */
static void check_attaching(struct options *o)
{
	const char *start_it = "have kerntax start it, with -- COMMAND";
	static char *command[2];

	refuse_if(o->command[0] || o->command_count, "a command",
		  "give either a command, or -p, --cgroup or -a");
	for (int i = 0; i < o->mode_count; i++)
		refuse_if(o->modes[i].ssbd || o->modes[i].ibpb, "a run-time mode",
			  "only a task can set its own, so have kerntax start it with -- COMMAND");
	refuse_if(o->mode_count > 1, "more than one mode", "record once in each boot");
	refuse_if(o->server || o->ready || o->prepare, "--server, --ready or --prepare", start_it);
	refuse_if(o->pairing == PAIRING_SLICES, "--pairing slices", start_it);
	refuse_if(o->background, "--background", "start that command yourself");
	refuse_if(o->cooldown_ns, "--cooldown", "it would not rest between the windows");
	refuse_if(o->ops_pattern, "--ops-pattern", "its output is not ours to read; give --ops");
	refuse_if(o->passes & IN(PASS_COUNTERS) || (o->counters && strcmp(o->counters, "none")),
		  "the counters pass", "use perf stat");
	refuse_if(o->cpus.text, "--cpus", "pin it with taskset -p");
	refuse_if(o->precision || o->budget_ns, "--precision or --budget", "give --duration");
	refuse_if(o->timeout_ns, "--timeout", "give --duration");
	refuse_if(o->perf_sampler, "--sampler perf",
		  "run perf record, and give kerntax flame its file");
	refuse_if(o->tick.type == TICK_MARKER || o->tick.type == TICK_LOG, "--tick marker or log",
		  "use syscall:, uprobe: or usdt:");
	if (!o->alternate && o->passes & ~(IN(PASS_LEDGER) | IN(PASS_SAMPLE)))
		fail(BAD_USAGE, "only ledger and sample can share a window: add --alternate");
	if (o->ops && (o->alternate || o->runs > 1))
		fail(BAD_USAGE, "--ops counts the work of one window: for several, use --tick");
	if (o->runs > 1 && !o->duration_ns)
		fail(BAD_USAGE, "--runs divides the time into windows: give --duration too");
	command[0] = name_of(o);
	o->command = command;
}

void options_check(struct options *o)
{
	struct stat status;

	if (o->ops_pattern)
		ops_pattern_set(o->ops_pattern);
	if (!o->output || !*o->output)
		fail(BAD_USAGE, "no output folder: give -o DIR");
	if (!o->background && CPU_COUNT(&o->background_cpus.set))
		fail(BAD_USAGE, "--background-cpus places a command: give --background CMD too");
	if (o->ops && o->ops_pattern)
		fail(BAD_USAGE, "--ops and --ops-pattern both count the operations: give one");
	if (o->runs && (o->precision || o->budget_ns))
		fail(BAD_USAGE, "--runs fixes the number of rounds, and --precision and --budget "
				"choose it: give one or the other");
	if (o->precision && !(o->passes & IN(PASS_BARE)) && !o->attach.type)
		fail(BAD_USAGE, "--precision is that of the bare runs: add bare to --passes");
	if (o->powercap && (stat(o->powercap, &status) || !S_ISDIR(status.st_mode)))
		fail(BAD_USAGE, "--powercap takes a folder like /sys/class/powercap, not '%s'",
		     o->powercap);
	if (o->powercap && !(o->passes & IN(PASS_BARE)))
		fail(BAD_USAGE, "--powercap is read during bare runs: add %s",
		     o->attach.type && !o->alternate ? "--alternate" : "bare to --passes");
	if (o->attach.type) {
		check_attaching(o);
		return;
	}
	if (o->command[0] && o->command_count)
		fail(BAD_USAGE,
		     "unexpected '%s': --command takes the place of -- COMMAND. Give each command "
		     "as one word, as in --command './benchmark -n 5'",
		     o->command[0]);
	if (!o->command[0] && !o->command_count)
		fail(BAD_USAGE,
		     "nothing to record: end the line with -- COMMAND, or attach with -p");
	if (o->duration_ns || o->alternate)
		fail(BAD_USAGE, "--duration and --alternate go with -p, --cgroup or -a. To limit a "
				"command's time, use --timeout");
	if (o->command_count)
		commands_resolve(o->commands, o->command_count);
	else
		command_from_arguments(&o->commands[o->command_count++], o->command);
	o->command = o->commands[0].arguments;
	if (o->server && !o->ready)
		fail(BAD_USAGE,
		     "--server needs --ready CMD, a command that succeeds once it is up");
	if (o->pairing == PAIRING_SLICES && o->mode_count > 1 && o->server)
		fail(BAD_USAGE,
		     "--pairing slices would start a --server for each side at one address: "
		     "have the command start its server, on a port that the kernel picks");
	if (o->pairing == PAIRING_SLICES && o->mode_count > 1 && o->tick.type)
		fail(BAD_USAGE, "the times of ticks must come from whole runs: leave out --tick or "
				"--pairing slices");
	if (o->ready && !o->server)
		fail(BAD_USAGE, "--ready waits for a server: give --server CMD too");
	if (geteuid() && o->user.uid != geteuid())
		fail(FAILED, "--user needs root: run this with sudo");
}
