#include "state_names.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "messages.h"
#include "probes/probes.h"
#include "rows.h"
#include "store.h"

const char *const kind_names[KIND_COUNT] = {
	"user",	    "syscall", "fault",	 "irq",	   "softirq", "switch", "tlb",
	"runqueue", "blocked", "denied", "kernel", "idle",    "lost",
};

static const char *const syscalls_64[SYSCALL_UNKNOWN] = {
#include <syscalls_64.h>
};

static const char *const syscalls_32[SYSCALL_UNKNOWN] = {
#include <syscalls_32.h>
};

/* For kernels newer than the headers we were built with. The ABIs share these numbers. */
#define FIRST_RECENT_SYSCALL 451
static const char *const recent_syscalls[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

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

/* The two call_function vectors share a name, as they share a line of /proc/interrupts. */
static const char *const vectors[] = {
	[0xec] = "local_timer",	     [0xf4] = "deferred_error_apic", [0xf6] = "irq_work",
	[0xf7] = "x86_platform_ipi", [0xf9] = "threshold_apic",	     [0xfa] = "thermal_apic",
	[0xfb] = "call_function",    [0xfc] = "call_function",	     [0xfd] = "reschedule",
	[0xfe] = "error_apic",	     [0xff] = "spurious_apic",
};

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

static char *syscall_text(uint32_t name)
{
	uint32_t number = name & SYSCALL_UNKNOWN;

	if (number == SYSCALL_UNKNOWN)
		return text_of("unknown");
	if (number - FIRST_RECENT_SYSCALL < COUNT_OF(recent_syscalls))
		return text_of("%s", recent_syscalls[number - FIRST_RECENT_SYSCALL]);
	return name & SYSCALL_I386 ? listed(syscalls_32, number, "i386_syscall") :
				     listed(syscalls_64, number, "syscall");
}

int syscall_by_name(const char *name, bool i386)
{
	for (int number = 0; number < SYSCALL_UNKNOWN; number++) {
		int candidate = number | (i386 ? SYSCALL_I386 : 0);
		auto_free char *text = syscall_text(candidate);

		if (!strcmp(text, name))
			return candidate;
	}
	return -1;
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
		text = listed(vectors, actor - ACTOR_VECTOR, "vector");
	}
	return text_of("%s%s", tagged ? tag : "", text ?: "unknown");
}

static char *name_text(uint64_t key)
{
	uint32_t name = KEY_NAME(key);

	switch (KEY_KIND(key)) {
	case KIND_BLOCKED:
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
				(kind == KIND_TLB && KEY_NAME(key) != TLB_SHOOTDOWN);

	if (kind == KIND_BLOCKED)
		return actor_text(other, true);
	if (kind == KIND_RUNQUEUE)
		return text_of("%s", KEY_NAME(key) == RUNQUEUE_PREEMPTED ? "preempted" : "woken");
	if (kind == KIND_IRQ && KEY_FLAGS(key) & FLAG_IN_SECCOMP)
		return text_of("kernel: seccomp");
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
