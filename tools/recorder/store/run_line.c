#include "store/run_line.h"

#include "base/clock.h"
#include "base/perf_events.h"
#include "store/manifest.h"

void run_line_begin(struct run_line *line, const struct mode *mode, enum pass pass, int round)
{
	*line = (struct run_line){
		.mode = mode, .pass = pass, .round = round, .lost = allocated(json_object())
	};
	line->wall_offset_ns = clock_ns(CLOCK_REALTIME) - now_ns();
	run_line_begin_rows(line);
}

void run_line_begin_rows(struct run_line *line)
{
	for (int stream = 0; stream < RUN_STREAMS; stream++)
		line->first_rows[stream] = store_rows(stream);
	line->earlier_ticks_ns = store_ticks_ns();
}

uint64_t run_line_rows(const struct run_line *line, enum stream stream)
{
	return store_rows(stream) - line->first_rows[stream];
}

static const char *weight_unit(enum pass pass)
{
	if (pass == PASS_SAMPLE)
		return has_cycle_counter() ? "cycles" : "ns";
	return pass == PASS_TAX ? "events" : pass == PASS_OFFCPU ? "ns" : NULL;
}

/* Where one window holds two passes, each takes the streams that are its own. */
static json_t *row_ranges(const struct run_line *line)
{
	json_t *rows = json_object();

	for (int stream = 0; stream < RUN_STREAMS; stream++) {
		bool own = stream == STREAM_TICKS ||
			   (stream == STREAM_SAMPLES) != (line->pass == PASS_LEDGER);
		json_int_t end = store_rows(stream);

		json_object_set_new(
			rows, store_stream_name(stream),
			json_pack("[II]", own ? (json_int_t)line->first_rows[stream] : end, end));
	}
	return rows;
}

static json_t *describe(const struct run_line *line)
{
	json_t *run = allocated(json_pack(
		"{ss ss si sI sI sI sI sI ss? ss? ss? so sO}", "mode", line->mode->name, "pass",
		line->is_check ? "whole" : pass_names[line->pass], "round", line->round, "start_ns",
		line->start_ns, "end_ns", line->end_ns, "cpu_ns", line->cpu_ns, "server_cpu_ns",
		line->server_cpu_ns, "stolen_ns", line->stolen_ns, "output", line->output,
		"tick_log", line->tick_log, "weight_unit", weight_unit(line->pass), "rows",
		row_ranges(line), "lost", line->lost));

	json_object_set_new(run, "wall_start_ns",
			    json_integer(line->start_ns + line->wall_offset_ns));
	json_object_set_new(run, "ops", line->ops ? json_real(line->ops) : json_null());
	if (line->switches)
		json_object_set_new(run, "switches", json_integer(line->switches));
	if (line->slices)
		json_object_set_new(run, "slices", json_integer(line->slices));
	if (line->pass == PASS_BARE)
		json_object_set(run, "energy_uj", line->energy ?: json_null());
	if (line->pass == PASS_COUNTERS)
		json_object_set(run, "counters", line->counters ?: json_null());
	if (line->system)
		json_object_set(run, "system", line->system);
	if (line->frequency_khz)
		json_object_set_new(run, "frequency_khz", json_integer(line->frequency_khz));
	if (line->pass == PASS_SAMPLE && line->locks)
		json_object_set(run, "locks", line->locks);
	if (line->pass == PASS_LEDGER && line->kworkers)
		json_object_set(run, "kworkers", line->kworkers);
	return run;
}

void run_line_store(const struct run_line *line)
{
	/* The rows first: a run's line is the promise that they are there. */
	store_sync();
	store_append_json(STREAM_RUNS, describe(line));
	store_sync();
	if (json_object_size(line->lost))
		manifest_warn("lost-events", "events were dropped: `kerntax report` says which");
}

void run_line_free(struct run_line *line)
{
	json_decref(line->lost);
	json_decref(line->energy);
	json_decref(line->counters);
	json_decref(line->system);
	json_decref(line->locks);
	json_decref(line->kworkers);
}

void add_loss(json_t *lost, const char *reason, uint64_t amount)
{
	uint64_t earlier = json_integer_value(json_object_get(lost, reason));

	if (amount)
		json_object_set_new(lost, reason, json_integer(earlier + amount));
}
