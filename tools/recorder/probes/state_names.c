#include "probes/state_names.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "arch/arch.h"
#include "base/messages.h"
#include "probes/kvm_hooks.h"
#include "probes/probes.h"
#include "rows.h"
#include "store/store.h"
#include "symbols/syscall_names.h"

const char *const kind_names[KIND_COUNT] = { KIND_NAMES };

static const char *const faults[] = { "minor", "major", "other" };
static const char *const switches[] = { "mm", "thread", "out", "schedule" };
static const char *const softirqs[] = { "hi",	    "timer",   "net_tx", "net_rx",  "block",
					"irq_poll", "tasklet", "sched",	 "hrtimer", "rcu" };
static const char *const flushes[] = { "switch",
				       "remote",
				       "local",
				       "local_mm",
				       "ipi_sent",
				       "wrong_cpu",
				       [TLB_SHOOTDOWN] = "shootdown" };

struct translation {
	UT_hash_handle hh;
	uint64_t key;
	uint32_t name;
	uint32_t other;
};

static struct translation *translations;

static char *listed_in(const char *const *list, size_t count, uint32_t number, const char *prefix)
{
	if (number < count && list[number])
		return text_of("%s", list[number]);
	return text_of("%s_%u", prefix, number);
}

#define listed(list, number, prefix) listed_in(list, COUNT_OF(list), number, prefix)

static char *vector_text(uint32_t number)
{
	for (const struct vector *vector = arch.vectors; vector->name; vector++)
		if (vector->number == number)
			return text_of("%s", vector->name);
	return text_of("vector_%u", number);
}

/* With `tagged`, an interrupt says that it is one, to tell it from a task of that name. */
static char *actor_text(uint32_t actor, bool tagged)
{
	auto_free char *text = NULL;
	const char *tag = "irq: ";

	if (actor == ACTOR_NONE || actor == ACTOR_IDLE)
		return text_of("%s", actor == ACTOR_IDLE ? "idle" : "unknown");
	if (actor == ACTOR_SAMPLER) {
		text = text_of("kerntax_sampler");
	} else if (actor & ACTOR_NAMED) {
		text = probes_actor_name(actor);
		tagged = tagged && actor & ACTOR_DEVICE;
	} else if (actor & ACTOR_SOFTIRQ) {
		text = listed(softirqs, actor - ACTOR_SOFTIRQ, "softirq");
		tag = "softirq: ";
	} else {
		text = vector_text(actor - ACTOR_VECTOR);
	}
	return text_of("%s%s", tagged ? tag : "", text ?: "unknown");
}

static char *name_text(uint64_t key)
{
	uint32_t name = KEY_NAME(key);

	switch (KEY_KIND(key)) {
	case KIND_VMEXIT:
		return kvm_exit_text(name);
	case KIND_BLOCKED:
		if (name == BLOCKED_IN_EXIT)
			return text_of("vmexit");
		if (name == BLOCKED_IN_FAULT || name == BLOCKED_ELSEWHERE)
			return text_of("%s", name == BLOCKED_IN_FAULT ? "fault" : "other");
		return syscall_text(name);
	case KIND_SYSCALL:
	case KIND_DENIED:
		return syscall_text(name);
	case KIND_FAULT:
		return listed(faults, name, "fault");
	case KIND_SOFTIRQ:
		return listed(softirqs, name, "softirq");
	case KIND_SWITCH:
		return listed(switches, name, "switch");
	case KIND_TLB:
		return listed(flushes, name, "reason");
	case KIND_IRQ:
	case KIND_RUNQUEUE:
		return actor_text(KEY_OTHER(key), false);
	default:
		return listed(kind_names, KEY_KIND(key), "kind");
	}
}

char *text_of_key(uint64_t key)
{
	return name_text(key);
}

static char *other_text(uint64_t key)
{
	uint32_t kind = KEY_KIND(key), other = KEY_OTHER(key);
	bool has_surroundings = (kind == KIND_SWITCH && KEY_NAME(key) != SWITCH_OUT) ||
				(kind == KIND_TLB && KEY_NAME(key) != TLB_SHOOTDOWN) ||
				(kind == KIND_USER && other);

	if (kind == KIND_BLOCKED)
		return actor_text(other, true);
	if (kind == KIND_RUNQUEUE)
		return text_of("%s", KEY_NAME(key) == RUNQUEUE_PREEMPTED ? "preempted" : "woken");
	if (kind == KIND_IRQ && KEY_FLAGS(key) & FLAG_IN_SECCOMP)
		return text_of("kernel: seccomp");
	if (kind == KIND_VMEXIT && KEY_FLAGS(key) & FLAG_TO_USER)
		return text_of("%s", other == EXIT_HANDLER ? "handler" : "to user");
	if (kind == KIND_VMEXIT && KEY_FLAGS(key) & FLAG_UNDECIDED)
		return text_of("undecided");
	if (has_surroundings) {
		auto_free char *around = listed(kind_names, KEY_KIND(other), "kind");
		auto_free char *name = name_text(other);

		return text_of("%s: %s", around, name);
	}
	return text_of("%s", "");
}

static const struct translation *translate(uint64_t key)
{
	struct translation *found;

	key &= ~KEY(0, MAX_CPUS - 1, 0);
	HASH_FIND(hh, translations, &key, sizeof(key), found);
	if (!found) {
		auto_free char *name = name_text(key);
		auto_free char *other = other_text(key);

		found = allocated(calloc(1, sizeof(*found)));
		found->key = key;
		found->name = store_name(name);
		found->other = store_name(other);
		HASH_ADD(hh, translations, key, sizeof(key), found);
	}
	return found;
}

uint32_t name_of_key(uint64_t key)
{
	return translate(key)->name;
}

uint32_t other_of_key(uint64_t key)
{
	return translate(key)->other;
}
