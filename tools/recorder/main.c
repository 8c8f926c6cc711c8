/* kerntax-record: run a workload in each mode, bare and traced, and write a recording. */
#include <stdio.h>

#include "attach/windows.h"
#include "count/serve.h"
#include "machine.h"
#include "messages.h"
#include "meters/energy.h"
#include "probes/probes.h"
#include "probes/support.h"
#include "recording/manifest.h"
#include "recording/store.h"
#include "rounds.h"
#include "signals.h"
#include "stacks/perf_sampler.h"
#include "workload/input.h"
#include "workload/job_cgroup.h"
#include "workload/keeper.h"
#include "workload/markers.h"

static struct options options;

static void step_off_the_workloads_cpus(void)
{
	cpu_set_t taken, free_cpus;

	CPU_OR(&taken, &options.cpus, &options.server_cpus);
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
	if (options.target.type == TARGET_PIDS)
		read_speculation(options.target.pids[0], &options.modes[0].speculation);
	if (options.perf_sampler && options.passes & IN(PASS_SAMPLE))
		perf_sampler_check();
	if (probes_loaded() && options.tick.type >= TICK_SYSCALL) {
		json_auto_t *lost = json_object();

		probes_attach(IN(PASS_TICKS), NULL);
		probes_detach(lost);
	}
}

int main(int argc, char **argv)
{
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	input_init();
	if (count_serve(argc, argv))
		return 0;
	options_parse(&options, argc, argv);
	progress_init(options.progress_lines);
	support_init();
	raise_file_limit();
	if (options.list_features) {
		print_features(&options);
		return 0;
	}
	store_check(options.output);
	get_ready();
	if (options.check_only)
		return 0;

	signals_init();
	if (!options.target.type)
		job_cgroups_init();
	markers_init(&options);
	store_open(options.output, &options.owner);
	machine_save();
	manifest_begin(&options);
	step_off_the_workloads_cpus();
	if (options.passes & IN(PASS_BARE))
		energy_open(options.powercap);
	if (options.target.type)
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
