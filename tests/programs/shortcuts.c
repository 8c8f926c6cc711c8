/*
 * Runs the probes' state machine in user space, on a long random history of one thread. At each
 * event, a shortcut must either change nothing, or leave just what step() does. Prints how many
 * were taken and declined for each type of event.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "state_machine.h"

#define EVENTS 1000000

static const enum event_type usual_order[] = {
	EVENT_SYSCALL_BEGIN, EVENT_SYSCALL_END,	   EVENT_FAULT_BEGIN, EVENT_FAULT_END,
	EVENT_SYSCALL_BEGIN, EVENT_SCHEDULE_BEGIN, EVENT_SWITCH_OUT,  EVENT_SWITCH_IN,
	EVENT_FLUSH,	     EVENT_SCHEDULE_END,   EVENT_SYSCALL_END,
};

static const __u8 flags_of[EVENT_END] = {
	[EVENT_FAULT_BEGIN] = FLAG_FROM_USER,
	[EVENT_IRQ] = FLAG_FROM_USER | FLAG_IN_SECCOMP,
	[EVENT_FLUSH] = FLAG_FULL_FLUSH | IN_IRQ,
	[EVENT_SWITCH_OUT] = TO_SLEEP | TO_UNTRACED,
	[EVENT_SWITCH_IN] = TO_NEW_MM,
};

static bool rarely(void)
{
	return random() % 16 == 0;
}

static struct event next_event(__u64 now_ns)
{
	static size_t place;
	struct event e = { .time_ns = now_ns - rarely() * 150, .value = 1 + random() % 2 };

	place += rarely();
	e.type = rarely() ? random() % EVENT_END :
			    usual_order[place++ % (sizeof(usual_order) / sizeof(*usual_order))];
	e.name = rarely() ? random() % 3 : 0;
	e.flags = e.type == EVENT_SWITCH_OUT ? TO_SLEEP : 0;
	if (rarely())
		e.flags = random() & flags_of[e.type];
	if (e.type == EVENT_IRQ || (e.type == EVENT_SWITCH_IN && rarely()))
		e.length_ns = random() % 100;
	return e;
}

/* What the other probes do to a thread. */
static void disturb(struct thread *t, __u64 now_ns)
{
	static const enum kind bases[] = { KIND_USER, KIND_USER, KIND_KERNEL, KIND_IDLE };

	if (!t->at.slot || random() % 20000 == 0) {
		t->at = (struct position){ .slot = 1, .since_ns = now_ns };
		t->at.task_state = t->at.base_state = STATE(bases[random() % 4], 0, 0);
		traces_flushes = random() % 4;
	}
	t->at.other_probes += rarely();
	t->at.state_assumed |= rarely() && rarely();
	if (t->at.off_cpu && !rarely()) {
		t->at.woken_ns = now_ns - random() % 120;
		t->at.waker = 1 + random() % 2;
	}
}

int main(void)
{
	static struct thread slow, quick;
	long outcomes[EVENT_END][2] = {};
	__u64 now_ns = 1000;

	stepped = &slow;
	for (long i = 0; i < EVENTS; i++) {
		struct event e = next_event(now_ns += random() % 200);
		bool new_block, taken;

		disturb(&slow, now_ns);
		new_block = ends_block(&slow, &e);
		memcpy(&quick, &slow, sizeof(slow));
		taken = !new_block && take_shortcut(&quick, &e);
		if (taken)
			step(&slow, &e, false);
		if (memcmp(&quick, &slow, sizeof(slow)))
			errx(1, "event %ld, of type %d: the shortcut %s", i, e.type,
			     taken ? "differs from step()" : "declined, yet changed the thread");
		if (!taken)
			step(&slow, &e, new_block);
		outcomes[e.type][taken]++;
	}
	for (int type = 0; type < EVENT_END; type++)
		printf("%ld %ld\n", outcomes[type][true], outcomes[type][false]);
	return 0;
}
