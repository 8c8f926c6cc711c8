#include "session/slices/safety.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/messages.h"
#include "workload/freezer.h"
#include "workload/input.h"
#include "workload/memory.h"

#define SHORTEST_RUN_NS (20 * MILLISECOND)
#define MOST_THREADS 64
#define MEMORY_MARGIN 1.5

char *obstacle_to_slices(const struct options *o)
{
	if (o->mode_count < 2)
		return text_of("there is only one side");
	if (o->mode_count > MAX_SIDES)
		return text_of("there are more than %d sides", MAX_SIDES);
	if (freezer_obstacle())
		return text_of("slices need a cgroup (v2) to freeze, and %s", freezer_obstacle());
	return NULL;
}

static const char *option_against(const struct options *o)
{
	if (o->tick.type)
		return "the times of ticks must come from whole runs";
	if (o->server)
		return "two copies of the --server would want the same address";
	if (o->prepare)
		return "what --prepare sets up is meant for one run";
	if (o->background)
		return "the --background command would run on while a side is frozen";
	if (o->cooldown_ns)
		return "--cooldown asks for a rest before each run";
	if (o->ops_pattern)
		return "a workload that reports its operations may run by the clock";
	if (o->powercap)
		return "--powercap asks for energy, which must come from whole runs";
	if (!(o->passes & IN(PASS_BARE)))
		return "slices are checked against bare runs, and there is no bare pass";
	if (!o->warmup)
		return "there was no warm-up to show that slices are safe";
	if (!input_can_be_shared())
		return "two runs cannot read this standard input at once";
	if (arch.is_emulated())
		return "taking turns costs too much on an emulated CPU";
	return NULL;
}

char *objection_from_options(const struct options *o)
{
	return option_against(o) ? text_of("%s", option_against(o)) : NULL;
}

char *objection_from_surveys(const struct options *o, const struct survey *surveys,
			     const struct side_time *times)
{
	int64_t bytes = 0, room = memory_room();

	for (int side = 0; side < o->mode_count; side++)
		if (surveys[side].objection)
			return text_of("%s %s", o->modes[side].command->what,
				       surveys[side].objection);
	for (int side = 0; side < o->mode_count; side++) {
		const char *what = o->modes[side].command->what;

		if (times[side].printed_time)
			return text_of("%s times itself, and would count the others' turns", what);
		if (times[side].cpu_ns < SHORTEST_RUN_NS)
			return text_of("%s is too short to be cut into slices", what);
		if (surveys[side].threads > MOST_THREADS)
			return text_of("%s has %d threads, which every freeze would wake", what,
				       surveys[side].threads);
		bytes += surveys[side].memory_bytes;
	}
	if (bytes * MEMORY_MARGIN > room)
		return text_of("the sides together need %ld MiB of memory, and with %ld MiB free "
			       "that is too close",
			       bytes >> 20, room >> 20);
	return NULL;
}
