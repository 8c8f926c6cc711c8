#include "symbols/syscall_names.h"

#include <string.h>
#include "arch/arch.h"
#include "base/messages.h"

/* For kernels newer than the headers we were built with. The ABIs share these numbers. */
#define FIRST_RECENT_SYSCALL 451
static const char *const recent_syscalls[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

char *syscall_text(uint32_t name)
{
	const struct syscall_table *table =
		name & SYSCALL_COMPAT ? arch.compat_syscalls : arch.native_syscalls;
	uint32_t number = name & SYSCALL_UNKNOWN;

	if (number == SYSCALL_UNKNOWN)
		return text_of("unknown");
	if (number - FIRST_RECENT_SYSCALL < COUNT_OF(recent_syscalls))
		return text_of("%s", recent_syscalls[number - FIRST_RECENT_SYSCALL]);
	if (table->names[number])
		return text_of("%s", table->names[number]);
	return text_of("%s_%u", table->prefix, number);
}

int syscall_by_name(const char *name, bool compat)
{
	for (int number = 0; number < SYSCALL_UNKNOWN; number++) {
		int candidate = number | (compat ? SYSCALL_COMPAT : 0);
		auto_free char *text = syscall_text(candidate);

		if (!strcmp(text, name))
			return candidate;
	}
	return -1;
}
