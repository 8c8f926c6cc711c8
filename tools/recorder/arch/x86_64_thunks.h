/*
 * Replicas of the thunks in the kernel's arch/x86/lib/retpoline.S, under the names that the
 * compiler calls. FORM_name says which. They have a page of their own, as the kernel's are far from
 * their callers: an emulator takes a shortcut for a jump within a page.
 */
#ifndef KERNTAX_X86_64_THUNKS_H
#define KERNTAX_X86_64_THUNKS_H

#include "arch/thunk_builds.h"

#if defined(FORM_plain)
#define THUNK_FORM .name = "plain"

#elif defined(FORM_counting)
#define THUNK_FORM .name = "counting"
#define RETURN_THUNK "__x86_return_thunk: incq replica_returns(%rip); ret"
#define BRANCH_THUNK "incq replica_branches(%rip); jmp *%\\reg"

#elif defined(FORM_retpoline)
#define THUNK_FORM \
	"retpoline", "spectre_v2", "*[Rr]etpoline*", .on_branches = true, .in_programs = true
#define BRANCH_THUNK "call 1f; int3; 1: mov %\\reg, (%rsp); ret"

#elif defined(FORM_lfence)
#define THUNK_FORM "lfence", "spectre_v2", "*LFENCE*", .on_branches = true
#define BRANCH_THUNK "lfence; jmp *%\\reg"

/* The alias form has the same instructions, at an address that shares a predictor's entry. */
#elif defined(FORM_safe_ret)
#define THUNK_FORM                                                                 \
	"safe_ret", "spec_rstack_overflow", "*: [Ss]afe RET*", .on_returns = true, \
							       .in_programs = true
#define RETURN_THUNK "1: lea 8(%rsp), %rsp; ret; .balign 32, 0xcc; __x86_return_thunk: call 1b; ud2"

#elif defined(FORM_untrained)
#define THUNK_FORM "untrained", "retbleed", "*untrained return thunk*", .on_returns = true
#define RETURN_THUNK "__x86_return_thunk: ret"

#elif defined(FORM_call_depth)
#define THUNK_FORM \
	"call_depth", "{retbleed,indirect_target_selection}", "*Stuffing*", .on_returns = true
#define ON_ENTRY "sarq $5, replica_depth(%rip)"
#define RETURN_THUNK                                                           \
	"__x86_return_thunk: shlq $5, replica_depth(%rip); jz 1f; ret; int3\n" \
	"1:\n.rept 16\ncall 2f; int3\n2:\n.endr\n"                             \
	"add $128, %rsp; movq $-1, replica_depth(%rip); ret"

/* Each is in the upper half of a cache line. */
#elif defined(FORM_its)
#define THUNK_FORM \
	"its", "indirect_target_selection", "*Aligned*", .on_returns = true, .on_branches = true
#define RETURN_THUNK ".skip 32, 0xcc; __x86_return_thunk: ret"
#define BRANCH_THUNK "jmp *%\\reg"
#endif

#ifndef RETURN_THUNK
#define RETURN_THUNK ""
#endif
#ifndef BRANCH_THUNK
#define BRANCH_THUNK ""
#endif

__asm__(".pushsection .text.replica_thunks, \"ax\"\n.balign 4096\nreplicas_start:\n" RETURN_THUNK
	"\nint3\n"
	".irp reg, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	".balign 64, 0xcc\n.skip 32, 0xcc\n__x86_indirect_thunk_\\reg: " BRANCH_THUNK "\nint3\n"
	".endr\nreplicas_end:\n.balign 4096\n.popsection\n"
	".lcomm replica_returns, 8\n.lcomm replica_branches, 8\n.lcomm replica_depth, 8");

extern const char replicas_start[], replicas_end[];
extern volatile uint64_t replica_returns, replica_branches;

/* -finstrument-functions calls these two in every function. */
#ifdef ON_ENTRY
#define INSTRUMENT extern inline __attribute__((gnu_inline, always_inline, no_instrument_function))

INSTRUMENT void __cyg_profile_func_enter(void *function, void *site)
{
	__asm__ volatile(ON_ENTRY);
}

INSTRUMENT void __cyg_profile_func_exit(void *function, void *site)
{
}
#endif

#endif
