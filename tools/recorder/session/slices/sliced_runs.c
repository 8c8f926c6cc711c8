#include "session/slices/sliced_runs.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/messages.h"
#include "probes/system_totals.h"
#include "session/background.h"
#include "session/slices/agreement.h"
#include "session/slices/turns.h"
#include "store/format.h"
#include "store/side_rows.h"

/* Shorter ones are biased by the refilling of caches. Each freeze also wakes every thread. */
#define SHORTEST_SLICE_NS (5 * MILLISECOND)
#define SLICE_FOR_EACH_THREAD_NS MILLISECOND
#define MOST_SLICE_RATIO 20
/* A line of 64 bytes takes about 100 ns to come from memory, and about four come at once. */
#define REFILL_NS_FOR_EACH_BYTE 0.4
/* One core seldom has more cache than this. */
#define MOST_REFILLED_BYTES (32 << 20)

/* A run that hangs only in slices must not hang the recording. */
#define OVERDUE_RATIO 20
#define OVERDUE_NS (10 * SECOND)

static struct {
	int64_t lengths_ns[PASS_COUNT][MAX_SIDES]; /* sums over the runs so far */
	int64_t guesses_ns[MAX_SIDES];
	int64_t warm_ups_ns[MAX_SIDES];
	int64_t slice_ns;
	int64_t refill_ns; /* what the start of a turn may cost a side */
	bool serial;
} plan;

/* Where one thread does the work, its CPU time is the same guide without other tasks' noise. */
static int64_t length_of(struct side_time time)
{
	return plan.serial ? time.cpu_ns : time.wall_ns;
}

void sliced_runs_plan(const struct options *o, const struct side_time *warm_ups,
		      const struct survey *surveys)
{
	plan.slice_ns = SHORTEST_SLICE_NS;
	plan.serial = true;
	for (int side = 0; side < o->mode_count; side++) {
		plan.warm_ups_ns[side] = warm_ups[side].wall_ns;
		plan.slice_ns =
			MAX(plan.slice_ns, surveys[side].threads * SLICE_FOR_EACH_THREAD_NS);
		plan.refill_ns = MAX(plan.refill_ns,
				     REFILL_NS_FOR_EACH_BYTE * MIN(surveys[side].anonymous_bytes,
								   MOST_REFILLED_BYTES));
		plan.serial &= surveys[side].serial;
	}
	for (int side = 0; side < o->mode_count; side++)
		plan.guesses_ns[side] = length_of(warm_ups[side]);
}

/*
 * In proportion to the sides' lengths, so that they end together and take as many turns.
 *
 * Each turn begins with cold caches, which adds the same time to every side and so waters their
 * ratio down. A large effect suffers most from that and needs short slices least, so its slices are
 * made long enough to keep the refill to half of what the check of slices tolerates.
 */
static int64_t slice_of(const struct options *o, enum pass pass, int side)
{
	const int64_t *lengths_ns = *plan.lengths_ns[pass]	? plan.lengths_ns[pass] :
				    *plan.lengths_ns[PASS_BARE] ? plan.lengths_ns[PASS_BARE] :
								  plan.guesses_ns;
	double shortest_ns = lengths_ns[side], longest_ns = shortest_ns, stretch;

	for (int other = 0; other < o->mode_count; other++) {
		shortest_ns = MIN(shortest_ns, lengths_ns[other]);
		longest_ns = MAX(longest_ns, lengths_ns[other]);
	}
	if (!shortest_ns)
		return plan.slice_ns;
	stretch = tolerable_stretch(log(longest_ns / shortest_ns)) / 2;
	return MAX(plan.slice_ns, plan.refill_ns / stretch) *
	       MIN(lengths_ns[side] / shortest_ns, MOST_SLICE_RATIO);
}

static int64_t limit_of(const struct options *o, int side)
{
	if (o->timeout_ns || !plan.warm_ups_ns[side])
		return o->timeout_ns ?: FOR_EVER;
	return OVERDUE_NS + OVERDUE_RATIO * plan.warm_ups_ns[side];
}

/* The ledger's probes keep the side's clock themselves. Samples need the machine's to be named. */
static void set_to_own_clock(enum stream stream, void *row, const void *clock)
{
	struct sample_row *sample = row;

	if (stream == STREAM_SAMPLES)
		sample->time_ns = own_clock_read(clock, sample->time_ns);
}

static void store_all(struct run *runs, const struct game *game, int64_t stolen_ns, json_t *lost)
{
	int64_t total_ns = 0;

	for (int side = 0; side < game->count; side++) {
		struct outcome *outcome = &runs[side].command.outcome;

		outcome->end_ns = own_clock_read(&game->players[side].clock, outcome->end_ns);
		total_ns += outcome->end_ns - outcome->start_ns;
	}
	for (int side = 0; side < game->count; side++) {
		const struct outcome *outcome = &runs[side].command.outcome;
		struct run_line *line = &runs[side].line;

		line->slices = game->players[side].clock.count;
		line->stolen_ns =
			(double)stolen_ns * (outcome->end_ns - outcome->start_ns) / total_ns;
		check(json_object_update(line->lost, lost), "copy the losses");
		run_judge(&runs[side], true);
		run_line_begin_rows(line);
		side_rows_release(side, set_to_own_clock, &game->players[side].clock);
		run_store(&runs[side]);
	}
}

static enum game_end try_once(const struct options *o, enum pass pass, int round,
			      struct side_time *times)
{
	auto_free struct run *runs = allocated(calloc(o->mode_count, sizeof(*runs)));
	struct game game = { .count = o->mode_count,
			     .cpus = &o->cpus.set,
			     .serial = plan.serial,
			     .traced = IN(pass) & TRACED_PASSES };
	json_auto_t *lost = allocated(json_object());
	struct task background;
	enum game_end end;
	int64_t stolen_ns;

	for (int side = 0; side < game.count; side++)
		run_open(&runs[side], o, &o->modes[side], pass, round, side);
	for (int side = 0; side < game.count; side++) {
		run_create_jobs(&runs[side]);
		game.players[side] = (struct player){ .task = &runs[side].command,
						      .slice_ns = slice_of(o, pass, side),
						      .limit_ns = limit_of(o, side) };
	}
	side_rows_hold();
	runs_start_tracing(runs, game.count);
	if (o->background)
		background_start(&background, o, false);
	stolen_ns = -machine_stolen_ns(&o->cpus.set);
	system_totals_start();
	end = take_turns(&game);
	stolen_ns += machine_stolen_ns(&o->cpus.set);
	system_totals_stop();
	if (o->background)
		background_stop(&background, o);
	runs_finish_tracing(runs, game.count, lost);

	/* Whole rounds are no remedy for a job that never started, or lost its keeper. */
	if (end == GAME_FAILED && *runs[game.failed].command.outcome.failure)
		run_judge(&runs[game.failed], false);
	if (end == GAME_FINISHED)
		store_all(runs, &game, stolen_ns, lost);
	side_rows_drop();
	for (int side = 0; side < game.count; side++) {
		times[side] = run_close(&runs[side], end == GAME_FINISHED);
		if (end == GAME_FINISHED)
			plan.lengths_ns[pass][side] += length_of(times[side]);
		free(game.players[side].clock.turns);
	}
	return end;
}

char *run_sliced(const struct options *o, enum pass pass, int round, struct side_time *times)
{
	enum game_end end;

	while ((end = try_once(o, pass, round, times)) == GAME_STOPPED)
		;
	if (end == GAME_FINISHED)
		return NULL;
	return text_of("slices were tried, and a run %s in them",
		       end == GAME_FAILED ? "failed" : "took too long");
}
