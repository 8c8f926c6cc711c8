#include "session/calibration/cpu_choice.h"

#include <string.h>

#include "base/cpus.h"
#include "base/files.h"
#include "base/messages.h"
#include "probes/probes.h"

/* A hybrid processor has a PMU for each core type. Fastest first, as the scheduler fills them. */
static const struct core_type {
	const char *pmu;
	const char *without_tick;
} core_types[] = {
	{ "cpu_core", "cpu_core nohz_full" },
	{ "cpu_atom", "cpu_atom nohz_full" },
	{ "cpu_lowpower", "cpu_lowpower nohz_full" },
	{ "", "nohz_full" },
};

#define MOST_KINDS (2 * COUNT_OF(core_types))

struct cpu_kind {
	cpu_set_t cpus;
	const char *name;
};

static int64_t busy_ns[CPU_SETSIZE];

static cpu_set_t cpus_listed_in(const char *path)
{
	auto_free char *list = read_text(path);
	cpu_set_t cpus;

	/* An empty list is a blank line, or "(null)". */
	if (!list || !read_cpu_list(strsep(&(char *){ list }, "\n"), &cpus))
		CPU_ZERO(&cpus);
	return cpus;
}

/* Take the CPUs that are in `which` out of `from`, and return them. */
static cpu_set_t take(cpu_set_t *from, const cpu_set_t *which)
{
	cpu_set_t taken;

	CPU_AND(&taken, from, which);
	CPU_XOR(from, from, &taken);
	return taken;
}

/* Fills `kinds` with the sets of CPUs that are alike, and returns how many there are. */
static size_t find_kinds(struct cpu_kind kinds[MOST_KINDS])
{
	cpu_set_t rest = cpus_listed_in("/sys/devices/system/cpu/online");
	cpu_set_t nohz_full = cpus_listed_in("/sys/devices/system/cpu/nohz_full");
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(core_types); i++) {
		const struct core_type *type = &core_types[i];
		auto_free char *path = text_of("/sys/bus/event_source/devices/%s/cpus", type->pmu);
		cpu_set_t listed = *type->pmu ? cpus_listed_in(path) : rest;
		cpu_set_t ticking = take(&rest, &listed), tickless = take(&ticking, &nohz_full);

		if (CPU_COUNT(&ticking))
			kinds[count++] = (struct cpu_kind){ ticking, type->pmu };
		if (CPU_COUNT(&tickless))
			kinds[count++] = (struct cpu_kind){ tickless, type->without_tick };
	}
	return count;
}

bool cpu_kinds_differ(void)
{
	struct cpu_kind kinds[MOST_KINDS];

	return find_kinds(kinds) > 1;
}

void cpu_choice_note(const void *record, size_t bytes)
{
	const struct block_header *header = record;
	const struct cell *cells = (const struct cell *)(header + 1);

	for (size_t i = 0; header->type == RECORD_BLOCK && i < cells_in(bytes); i++) {
		unsigned int kind = KEY_KIND(cells[i].key), cpu = KEY_CPU(cells[i].key);
		/* The amount of a TLB flush is in pages, and other cells have a time to entry too.
		 */
		bool busy = KIND_IS(kind, BUSY) && kind != KIND_TLB &&
			    !(kind == KIND_VMEXIT && KEY_OTHER(cells[i].key) == EXIT_TO_ENTRY);

		if (busy && cpu < CPU_SETSIZE)
			busy_ns[cpu] += cells[i].amount;
	}
}

static int last_cpu(const cpu_set_t *cpus, const cpu_set_t *among, int except)
{
	int cpu = CPU_SETSIZE - 1;

	while (cpu >= 0 && (!CPU_ISSET(cpu, cpus) || !CPU_ISSET(cpu, among) || cpu == except))
		cpu--;
	return cpu;
}

/* One of the workload's own CPUs if there is one, and otherwise any that the recorder may use. */
static int usable_cpu(const struct options *o, const cpu_set_t *among, int except)
{
	const cpu_set_t *allowed[] = { &o->cpus.set, &o->server_cpus.set, &o->own_cpus };
	int cpu = -1;

	for (size_t i = 0; cpu < 0 && i < COUNT_OF(allowed); i++)
		cpu = last_cpu(allowed[i], among, except);
	return cpu;
}

static cpu_set_t workloads_cpus(const struct options *o)
{
	cpu_set_t cpus;

	if (o->attach.type == ATTACH_PIDS &&
	    !sched_getaffinity(o->attach.pids[0], sizeof(cpus), &cpus))
		return cpus;
	return o->cpus.set;
}

struct cpu_choice cpu_choice_make(const struct options *o)
{
	struct cpu_kind kinds[MOST_KINDS], any = { .name = "" };
	const struct cpu_kind *chosen = &any;
	cpu_set_t may_run_on = workloads_cpus(o);
	size_t count = find_kinds(kinds);
	int64_t most_ns = -1;
	int cpu, other_cpu;

	memset(&any.cpus, 0xff, sizeof(any.cpus));
	for (const struct cpu_kind *kind = kinds; kind < kinds + count; kind++) {
		/* This one nanosecond decides only for a workload that has not been seen to run. */
		int64_t time_ns = last_cpu(&may_run_on, &kind->cpus, -1) >= 0;

		for (cpu = 0; cpu < CPU_SETSIZE; cpu++)
			time_ns += CPU_ISSET(cpu, &kind->cpus) ? busy_ns[cpu] : 0;
		if (time_ns > most_ns && usable_cpu(o, &kind->cpus, -1) >= 0) {
			most_ns = time_ns;
			chosen = kind;
		}
	}
	cpu = usable_cpu(o, &chosen->cpus, -1);
	other_cpu = usable_cpu(o, &chosen->cpus, cpu);
	if (other_cpu < 0)
		other_cpu = usable_cpu(o, &any.cpus, cpu);
	return (struct cpu_choice){ cpu, other_cpu, chosen->name };
}
