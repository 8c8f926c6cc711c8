/* kerntax-record: run a workload in each mode, bare and traced, and write a recording. */
#include <stdio.h>

#include "base/messages.h"
#include "base/signals.h"
#include "cli/counting.h"
#include "cli/function_names.h"
#include "cli/helper_command.h"
#include "cli/option_rules.h"
#include "meters/energy.h"
#include "probes/features.h"
#include "probes/obstacles.h"
#include "probes/perf_sampler.h"
#include "probes/probes.h"
#include "session/rounds.h"
#include "session/windows.h"
#include "store/machine_copy.h"
#include "store/manifest.h"
#include "store/store.h"
#include "workload/input.h"
#include "workload/job_cgroup.h"
#include "workload/keeper.h"
#include "workload/markers.h"
#include "workload/mode_entry.h"

static struct options options;

static void step_off_the_workloads_cpus(void)
{
	cpu_set_t taken, free_cpus;

	CPU_OR(&taken, &options.cpus.set, &options.server_cpus.set);
	CPU_AND(&taken, &taken, &options.own_cpus);
	CPU_XOR(&free_cpus, &taken, &options.own_cpus);
	if (CPU_COUNT(&free_cpus))
		check(sched_setaffinity(0, sizeof(free_cpus), &free_cpus), "change CPUs");
}

/* Everything that can be refused is tried before the output folder is made. */
static void get_ready(void)
{
	char *obstacle = options.passes & TRACED_PASSES ? probes_load(&options) : NULL;

	if (obstacle)
		fail(FAILED, "%s", obstacle);
	for (int i = 0; i < options.mode_count; i++)
		mode_verify(&options.modes[i]);
	if (options.attach.type == ATTACH_PIDS)
		read_speculation(options.attach.pids[0], &options.modes[0].speculation);
	if (options.perf_sampler && options.passes & IN(PASS_SAMPLE))
		perf_sampler_check();
	if (probes_loaded() && options.tick.type >= TICK_SYSCALL) {
		json_auto_t *lost = json_object();

		probes_attach(IN(PASS_TICKS), NULL);
		probes_detach(lost);
	}
}

static void hint_at_second_command(void)
{
	const char *word = options.attach.type ? NULL : second_command(options.command);

	if (word)
		manifest_warn(
			"second-command",
			"'-- %s' and what follows were arguments of %s. To compare two commands, "
			"give --command 'FIRST' --command 'SECOND'",
			word, options.command[0]);
}

/* For kerntax, which has to know what the sides will be called. */
static void print_labels(void)
{
	for (int i = 0; i < options.command_count; i++)
		printf("%s%c%s%c", options.commands[i].label ?: "", 0, options.commands[i].text, 0);
}

int main(int argc, char **argv)
{
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	input_init();
	helper_command_serve(argc, argv);
	if (count_serve(argc, argv) || function_names_serve(argc, argv))
		return 0;
	options_parse(&options, argc, argv);
	if (options.labels) {
		print_labels();
		return 0;
	}
	options_complete(&options);
	if (!options.features)
		options_check(&options);
	progress_init(options.progress_lines);
	quieten_libbpf();
	raise_file_limit();
	if (options.features) {
		print_features(&options);
		return 0;
	}
	store_check(options.output);
	get_ready();
	if (options.check)
		return 0;

	signals_init();
	if (!options.attach.type)
		job_cgroups_init();
	markers_init(&options, probes_boundary_fd());
	store_open(options.output, &options.owner);
	machine_save();
	manifest_begin(&options, input_path());
	hint_at_second_command();
	step_off_the_workloads_cpus();
	if (options.passes & IN(PASS_BARE))
		energy_open(options.powercap);
	if (options.attach.type)
		windows_record(&options);
	else
		rounds_record(&options);
	energy_close();
	manifest_complete();
	if (!options.progress_lines)
		say("recorded %lu run%s in %s. Next: kerntax %s %s", store_rows(STREAM_RUNS),
		    store_rows(STREAM_RUNS) == 1 ? "" : "s", options.output,
		    options.mode_count > 1 ? "compare" : "report", options.output);
	return 0;
}
