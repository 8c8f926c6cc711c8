#include "session/pairing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/waiting.h"

/* The passes whose times are compared with each other run back to back. */
#define PAIRED_PASSES (IN(PASS_BARE) | IN(PASS_TICKS) | IN(PASS_LEDGER))

struct step {
	int side;
	enum pass pass;
};

static void cool_down(const struct options *o, announce_step *announce)
{
	static bool has_run;

	if (o->cooldown_ns && has_run) {
		announce("cooling down");
		serve_until(-1, now_ns() + o->cooldown_ns, false);
		fail_if_interrupted();
	}
	has_run = true;
}

static void run_shuffled(const struct options *o, unsigned int passes, int round,
			 announce_step *announce, struct side_time *times)
{
	auto_free struct step *steps =
		allocated(calloc(o->mode_count * PASS_COUNT, sizeof(*steps)));
	int count = 0;

	for (int side = 0; side < o->mode_count; side++) {
		for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
			int place = random() % (count + 1);

			if (!(passes & IN(pass)))
				continue;
			steps[count++] = steps[place];
			steps[place] = (struct step){ side, pass };
		}
	}
	for (struct step *step = steps; step < steps + count; step++) {
		const struct mode *mode = &o->modes[step->side];
		auto_free char *what =
			round == WARM_UP ? text_of("%s", mode->name) :
					   text_of("%s, %s", mode->name, pass_names[step->pass]);
		struct side_time time;

		cool_down(o, announce);
		announce(what);
		time = run_once(o, mode, step->pass, round);
		if (step->pass == PASS_BARE)
			times[step->side] = time;
	}
}

void pairing_warm_up(const struct options *o, announce_step *announce, struct side_time *times)
{
	for (int i = 0; i < o->warmup; i++)
		run_shuffled(o, IN(PASS_BARE), WARM_UP, announce, times);
}

bool pairing_is_sliced(void)
{
	return false;
}

bool run_round(const struct options *o, unsigned int passes, int round, announce_step *announce,
	       struct side_time *times)
{
	run_shuffled(o, passes & PAIRED_PASSES, round, announce, times);
	run_shuffled(o, passes & ~PAIRED_PASSES, round, announce, times);
	return true;
}
