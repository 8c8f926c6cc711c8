#include "config/counter_events.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"

#define HARDWARE(name) .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##name
#define SOFTWARE(name) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##name
#define CACHE(cache, operation, result)                                                 \
	.type = PERF_TYPE_HW_CACHE, .config = PERF_COUNT_HW_CACHE_##cache |             \
					      PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
					      PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct known_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	bool modeless; /* the kernel would answer :u with zero, or with the whole count */
	const char *alias;
} known[] = {
	{ "cycles", HARDWARE(CPU_CYCLES), .alias = "cpu-cycles" },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS), .alias = "branch-instructions" },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "dTLB-loads", CACHE(DTLB, READ, ACCESS) },
	{ "dTLB-load-misses", CACHE(DTLB, READ, MISS) },
	{ "dTLB-stores", CACHE(DTLB, WRITE, ACCESS) },
	{ "dTLB-store-misses", CACHE(DTLB, WRITE, MISS) },
	{ "iTLB-loads", CACHE(ITLB, READ, ACCESS) },
	{ "iTLB-load-misses", CACHE(ITLB, READ, MISS) },
	{ "L1-dcache-loads", CACHE(L1D, READ, ACCESS) },
	{ "L1-dcache-load-misses", CACHE(L1D, READ, MISS) },
	{ "L1-icache-load-misses", CACHE(L1I, READ, MISS) },
	{ "LLC-loads", CACHE(LL, READ, ACCESS) },
	{ "LLC-load-misses", CACHE(LL, READ, MISS) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS), .alias = "faults" },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), .modeless = true, .alias = "cs" },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), .modeless = true, .alias = "migrations" },
	{ "task-clock", SOFTWARE(TASK_CLOCK), .modeless = true },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), .modeless = true },
};

static const char *const defaults[] = { "cycles", "instructions", "dTLB-load-misses",
					"iTLB-load-misses", "branch-misses" };

static const struct known_event *look_up(const char *name)
{
	char names[1024], *end = names;

	for (const struct known_event *one = known; one < known + COUNT_OF(known); one++) {
		if (!strcasecmp(name, one->name) || (one->alias && !strcasecmp(name, one->alias)))
			return one;
		end = stpcpy(stpcpy(end, one == known ? "" : ", "), one->name);
	}
	fail(BAD_USAGE, "--counters: '%s' is no event. Give auto or none, or choose from %s", name,
	     names);
}

/* `modes` is what followed a colon, or NULL. */
static struct event describe(const char *name, const char *modes)
{
	const struct known_event *found = look_up(name);
	struct event event = { .attributes = { .type = found->type, .config = found->config } };
	bool user, kernel;

	if (modes && (!*modes || modes[strspn(modes, "uk")]))
		fail(BAD_USAGE, "--counters: an event may end in :u, :k or :uk, not ':%s'", modes);
	modes = modes ?: found->type == PERF_TYPE_SOFTWARE ? "uk" : "u";
	user = strchr(modes, 'u');
	kernel = strchr(modes, 'k');
	if (found->modeless && user != kernel)
		fail(BAD_USAGE, "--counters: %s is not counted by mode: leave out :%s", name,
		     modes);
	event.attributes.exclude_user = !user;
	event.attributes.exclude_kernel = !kernel;
	event.attributes.exclude_hv = user != kernel;
	snprintf(event.name, sizeof(event.name), "%s%s", found->name,
		 user == kernel ? "" :
		 user		? ":u" :
				  ":k");
	return event;
}

struct perf_event_attr event_on_pmu(const struct event *event, size_t index)
{
	struct perf_event_attr attributes = event->attributes;

	attributes.config |= (uint64_t)event->pmus[index] << PERF_PMU_TYPE_SHIFT;
	return attributes;
}

/* Add the PMU to the event's if it can count it. Returns 0, or why it cannot. */
static int try_pmu(struct event *event, uint32_t pmu)
{
	struct perf_event_attr attributes;
	auto_close int fd = -1;

	event->pmus[event->pmu_count] = pmu;
	attributes = event_on_pmu(event, event->pmu_count);
	attributes.disabled = 1;
	fd = open_perf_event(&attributes, 0, -1);
	if (fd < 0)
		return errno;
	event->pmu_count++;
	return 0;
}

/* Arm's PMUs are named after their cores, and there is one even where all cores are alike. */
static int try_arm_pmus(struct event *event)
{
	glob_t found;
	int error = 0;

	if (glob("/sys/bus/event_source/devices/armv[89]_*/type", 0, NULL, &found))
		return 0;
	for (size_t i = 0; found.gl_pathc > 1 && i < found.gl_pathc; i++) {
		auto_free char *type = read_text(found.gl_pathv[i]);

		if (type && event->pmu_count < MAX_CORE_KINDS)
			error = try_pmu(event, atoi(type));
	}
	globfree(&found);
	return error;
}

/*
 * Returns 0, or why it cannot be counted. A hybrid CPU has a PMU for each kind of core, and an
 * event that names none of them counts only on the performance cores.
 */
static int find_pmus(struct event *event)
{
	static const char *const kinds[MAX_CORE_KINDS] = { "core", "atom", "lowpower" };
	int error = event->attributes.type == PERF_TYPE_SOFTWARE ? 0 : try_arm_pmus(event);

	for (size_t i = 0; i < COUNT_OF(kinds) && event->attributes.type != PERF_TYPE_SOFTWARE;
	     i++) {
		auto_free char *path =
			text_of("/sys/bus/event_source/devices/cpu_%s/type", kinds[i]);
		auto_free char *type = read_text(path);

		if (type)
			error = try_pmu(event, atoi(type));
	}
	return event->pmu_count ? 0 : error ?: try_pmu(event, 0);
}

static void add(struct events *events, struct event event)
{
	int error = find_pmus(&event);

	for (size_t i = 0; i < events->count; i++)
		if (!strcmp(events->all[i].name, event.name))
			fail(BAD_USAGE, "--counters names %s twice: name it once", event.name);
	if (events->count == MAX_EVENTS)
		fail(BAD_USAGE, "--counters takes up to %d events", MAX_EVENTS);
	if (error == EACCES || error == EPERM)
		fail(FAILED, "the kernel does not let us count %s: %s", event.name,
		     geteuid() ? "run this with sudo" : "in a container, grant CAP_PERFMON");
	if (error)
		fail(FAILED,
		     "this machine cannot count %s (%s): `perf list hw cache sw` shows what it "
		     "can. A virtual machine often has no PMU",
		     event.name, strerror(error));
	events->all[events->count++] = event;
}

void events_parse(struct events *events, const char *list)
{
	auto_free char *copy = text_of("%s", list);

	if (!strcmp(list, "none"))
		return;
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		const char *name = strsep(&word, ":");

		add(events, describe(name, word));
	}
}

void events_find_defaults(struct events *events)
{
	for (size_t i = 0; i < COUNT_OF(defaults); i++) {
		struct event event = describe(defaults[i], NULL);

		if (!find_pmus(&event))
			events->all[events->count++] = event;
	}
}
