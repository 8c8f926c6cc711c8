#include "session/slices/turns.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "probes/probes.h"
#include "session/slices/placement.h"
#include "session/waiting.h"

#define SPIN_NS (100 * MICROSECOND)

static const int stop_signals[] = { SIGTSTP, SIGTTIN, SIGTTOU };

static bool must_stop(void)
{
	sigset_t pending;

	check(sigpending(&pending), "look for signals");
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
		if (sigismember(&pending, stop_signals[i]))
			return true;
	return false;
}

/*
 * Its keeper waits in vfork() until the exec, and could not thaw a job that was frozen before that.
 * False if the job is over already.
 */
static bool start(struct player *player)
{
	struct keeper *keeper = &player->task->keeper;

	keeper_start(keeper);
	while (!keeper_has_spawned(keeper)) {
		if (serve_until(keeper->fd, now_ns() + MILLISECOND, false) == WAIT_READABLE)
			return false;
		fail_if_interrupted();
	}
	return true;
}

/*
 * A thread in a long syscall works on until that returns, so the turn lasts until the last look
 * that found one running. False if the job has ended.
 */
static bool freeze(struct player *player, bool may_spin)
{
	enum freezer_state state;
	int64_t asked_ns, running_ns;

	freezer_set(&player->freezer, true);
	asked_ns = running_ns = now_ns();
	for (int64_t look_ns = asked_ns;
	     (state = freezer_state(&player->freezer)) == FREEZER_RUNNING; look_ns = now_ns()) {
		int64_t waited_ns = look_ns - asked_ns;

		running_ns = look_ns;
		fail_if_interrupted();
		if (own_clock_read(&player->clock, look_ns) - player->clock.turns->start_ns >
			    player->limit_ns ||
		    must_stop())
			break;
		if (waited_ns > MILLISECOND)
			serve_until(-1, now_ns() + SPIN_NS, false);
		else if (!may_spin || waited_ns > SPIN_NS)
			pause_ns(20 * MICROSECOND + waited_ns / 8);
	}
	if (state != FREEZER_EMPTY)
		own_clock_stop(&player->clock, running_ns);
	return state != FREEZER_EMPTY;
}

/* Before the next turn, so that no other side pays for the keeper's clearing up. */
static bool finish(struct player *player)
{
	freezer_set(&player->freezer, false);
	player->over = true;
	return task_finish(player->task);
}

/* Let it run until its clock has used `until_ns`. `cpu` is the last turn's. False if it is over. */
static bool play(struct game *game, struct player *player, int64_t until_ns, int *cpu)
{
	struct keeper *keeper = &player->task->keeper;
	int64_t length_ns = until_ns - own_clock_used_ns(&player->clock), start_ns, frozen_ns;
	bool is_first = !player->clock.count, steers = game->serial && CPU_COUNT(game->cpus) > 1;
	struct placement thread = { .cpu = -1 };
	bool steered = false, apart;

	if (steers && !is_first) {
		thread = placement_of(keeper->pid);
		steered = placement_steer(thread, *cpu, game->cpus);
	}
	start_ns = now_ns();
	frozen_ns = own_clock_start(&player->clock, start_ns);
	if (game->traced)
		probes_set_frozen_time(player - game->players, frozen_ns);
	if (!is_first)
		freezer_set(&player->freezer, false);
	else if (!start(player))
		return false;
	if (steered)
		placement_free(thread, game->cpus);

	if (serve_until(keeper->fd, start_ns + length_ns, false) == WAIT_READABLE)
		return false;
	apart = !CPU_ISSET(sched_getcpu(), game->cpus) || (steers && sched_getcpu() != *cpu);
	if (!freeze(player, apart)) {
		serve_until(keeper->fd, FOR_EVER, false);
		return false;
	}
	if (steers)
		*cpu = placement_of(keeper->pid).cpu;
	return true;
}

/* The slices vary in length, so that they do not fall in step with the timer's tick. */
static enum game_end play_all(struct game *game)
{
	int first = random() % game->count, left = game->count, cpu = -1;
	double slices = 0;

	while (left) {
		slices += 0.8 + 0.4 * random() / RAND_MAX;
		for (int i = 0; i < game->count; i++) {
			struct player *player = &game->players[(first + i) % game->count];
			int64_t until_ns = slices * player->slice_ns;
			bool goes_on;

			/* One that overran its last turn sits this one out. */
			if (player->over ||
			    until_ns - own_clock_used_ns(&player->clock) < player->slice_ns / 2)
				continue;
			goes_on = play(game, player, until_ns, &cpu);
			fail_if_interrupted();
			if (!goes_on && !finish(player)) {
				game->failed = player - game->players;
				return GAME_FAILED;
			}
			if (goes_on && own_clock_used_ns(&player->clock) > player->limit_ns)
				return GAME_OVERDUE;
			if (must_stop())
				return GAME_STOPPED;
			left -= !goes_on;
		}
	}
	return GAME_FINISHED;
}

static void get_ready(struct game *game)
{
	pid_t keepers[MAX_SIDES];

	for (int i = 0; i < game->count; i++) {
		keepers[i] = game->players[i].task->keeper.pid;
		freezer_open(&game->players[i].freezer, keepers[i]);
	}
	freezer_insure(keepers, game->count);
	/* Time for the keepers to set themselves up, which the first turn would pay for. */
	pause_ns(MILLISECOND);
}

enum game_end take_turns(struct game *game)
{
	int slack_ns = check(prctl(PR_GET_TIMERSLACK), "read the timer slack");
	sigset_t stops, before;
	enum game_end end;

	sigemptyset(&stops);
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
		sigaddset(&stops, stop_signals[i]);
	check(sigprocmask(SIG_BLOCK, &stops, &before), "hold back Ctrl-Z");
	get_ready(game);
	/* Only now, or the jobs would inherit it. */
	check(prctl(PR_SET_TIMERSLACK, MICROSECOND), "set the timer slack");
	if (game->traced)
		probes_begin_slices();

	end = play_all(game);

	for (struct player *one = game->players; one < game->players + game->count; one++) {
		if (!one->over)
			finish(one);
		freezer_close(&one->freezer);
	}
	check(prctl(PR_SET_TIMERSLACK, slack_ns), "set the timer slack");
	check(sigprocmask(SIG_SETMASK, &before, NULL), "let Ctrl-Z through");
	return end;
}
