/*
 * The recorder's reuse of calibrations, on a machine whose loops take as long as we are told.
 * usage: calibration_driver NULL_SYSCALL_NS OTHER_LOOPS_NS ROUNDS FREQUENCY RECALIBRATE MODE...
 * It prints the lines of calibration.jsonl. Those of the group hold the id of their process.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes/features.h"
#include "session/calibration/groups.h"
#include "store/store.h"

const char *other_tracer(void)
{
	return getenv("OTHER_TRACER");
}

json_t *json_text(const char *text)
{
	return json_string(text);
}

void store_append_json(enum stream stream, json_t *line)
{
	json_dumpf(line, stdout, JSON_COMPACT);
	putchar('\n');
	json_decref(line);
}

static void add_lines(const struct calibration *c, const char *loop, double each_ns)
{
	for (int i = 0; i < c->mode_count; i++)
		lines_add(c, &c->modes[i],
			  json_pack("{ss sb sf}", "loop", loop, "traced", 0, "each_ns", each_ns));
}

static void measure(const struct calibration *c)
{
	add_lines(c, "slow", getpid());
}

int main(int argc, char **argv)
{
	static const struct calibration_group group = { "slow", 3, 0.1, measure, NULL };
	struct options options = { .frequency = atoi(argv[4]), .recalibrate = atoi(argv[5]) };
	struct mode modes[4] = {};
	struct calibration c = { &options, modes, argc - 6, { 0, -1, "" }, .kept = json_array() };
	struct group_state state = {};

	for (int i = 0; i < c.mode_count; i++)
		modes[i].setting = argv[6 + i];
	for (; c.round < atoi(argv[3]); c.round++) {
		add_lines(&c, "null_syscall", atof(argv[1]));
		add_lines(&c, "fault", atof(argv[2]));
		add_lines(&c, "pipe", atof(argv[2]));
		add_lines(&c, "process_ping_pong", atof(argv[2]));
		groups_advance(c, 11, &group, &state);
	}
	return 0;
}
