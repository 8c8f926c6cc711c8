#include "arch/vm_exits.h"

#include <asm/kvm.h>
#include <asm/svm.h>
#include <asm/vmx.h>
#include <stddef.h>

#include "base/messages.h"

#define ISA_VMX 1
#define ISA_SVM 2
#define VMX_BASIC_REASON 0xffff /* above it are flags, such as that the entry failed */

struct reason {
	uint32_t number;
	const char *name;
};

/* The kernel's own lists, as perf has them, and then what older headers lack. */
static const struct reason intel[] = {
	VMX_EXIT_REASONS, { 74, "bus_lock" },	  { 75, "notify" },	   { 76, "seamcall" },
	{ 77, "tdcall" }, { 84, "msr_read_imm" }, { 85, "msr_write_imm" }, {},
};
static const struct reason amd[] = {
	SVM_EXIT_REASONS,
	{ 0xa5, "buslock" },
	{ 0xa6, "idle_halt" },
	{},
};

const char arch_exit_table_field[] = "isa", arch_exit_reason_field[] = "exit_reason";

static char *named_in(const struct reason *list, uint32_t number, const char *prefix)
{
	for (; list->name; list++)
		if (list->number == number)
			return text_of("%s", list->name);
	return text_of("%s_%#x", prefix, number);
}

char *arch_exit_name(uint32_t isa, uint32_t reason)
{
	if (isa == ISA_VMX)
		return named_in(intel, reason & VMX_BASIC_REASON, "vmx");
	if (isa == ISA_SVM)
		return named_in(amd, reason, "svm");
	/* Backends from outside the kernel's tree, such as PVM, number their reasons as they like.
	 */
	return text_of("isa%u_%#x", isa, reason);
}
