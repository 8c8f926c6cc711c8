#include <cpuid.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "arch/arch.h"
#include "base/messages.h"

#define CPUID_HYPERVISOR_PRESENT (1U << 31)
#define CPUID_INVLPGB (1U << 3) /* in EBX of leaf 0x80000008 */
#define CPUID_SBPB (1U << 27)	/* in EAX of leaf 0x80000021 */

/* The build makes generated/asm/NAME from the kernel's <asm/NAME>. */
static const struct syscall_table syscalls_64 = {
	.prefix = "syscall",
	.names = {
#include "generated/asm/unistd_64.h"
	},
};

static const struct syscall_table syscalls_32 = {
	.prefix = "i386_syscall",
	.names = {
#include "generated/asm/unistd_32.h"
	},
};

/* The two call_function vectors share a name, as they share a line of /proc/interrupts. */
static const struct vector vectors[] = {
	{ 0xec, "local_timer", "local_timer", .rare = false },
	{ 0xfd, "reschedule", "reschedule", .rare = false },
	{ 0xfc, "call_function", "call_function", .rare = false },
	{ 0xfb, "call_function", "call_function_single", .rare = false },
	{ 0xf6, "irq_work", "irq_work", .rare = false },
	{ 0xf7, "x86_platform_ipi", "x86_platform_ipi", .rare = false },
	{ 0xff, "spurious_apic", "spurious_apic", .rare = true },
	{ 0xfe, "error_apic", "error_apic", .rare = true },
	{ 0xfa, "thermal_apic", "thermal_apic", .rare = true },
	{ 0xf9, "threshold_apic", "threshold_apic", .rare = true },
	{ 0xf4, "deferred_error_apic", "deferred_error_apic", .rare = true },
	{},
};

static const char *const thunks[] = { "__x86_indirect_*", "*_return_thunk*", "*_safe_ret*", NULL };
static const char *const interrupt_entries[] = { "asm_sysvec_*", "asm_common_interrupt*",
						 "asm_fred_entrypoint_*", NULL };
/* __pi_ names are for start-up code. A syscall without arguments has a name for each ABI. */
static const char *const aliases[] = { "__pi_*", "__ia32_*", "__x32_*", NULL };
static const char *const clocks[] = { "__vdso_clock_gettime", "__vdso_gettimeofday", "__vdso_time",
				      NULL };

static const char *hypervisor(void)
{
	static unsigned int signature[4];
	unsigned int a, b, c, d;

	__cpuid(1, a, b, c, d);
	if (c & CPUID_HYPERVISOR_PRESENT)
		__cpuid(0x40000000, a, signature[0], signature[1], signature[2]);
	return (const char *)signature;
}

static bool is_emulated(void)
{
	return !strcmp(hypervisor(), "TCGTCGTCGTCG");
}

/* Mitigations change whether the kernel uses these, and /proc/cpuinfo shows neither. */
static char *hidden_features(void)
{
	unsigned int a, b, c, d;
	bool invlpgb = __get_cpuid(0x80000008, &a, &b, &c, &d) && b & CPUID_INVLPGB;
	bool sbpb = __get_cpuid(0x80000021, &a, &b, &c, &d) && a & CPUID_SBPB;

	return text_of("%s%s", invlpgb ? "invlpgb\n" : "", sbpb ? "sbpb\n" : "");
}

/* `length` if the code starts with these bytes, else 0. */
static size_t instruction(const char *code, const char *start, size_t length)
{
	return strncmp(code, start, strlen(start)) ? 0 : length;
}

/* The forms are those of stacksplit() in Go's cmd/internal/obj/x86. */
static size_t go_stack_check_bytes(const char code[FUNCTION_START_BYTES])
{
	size_t at = 0, compare, branch;

	at += instruction(code + at, "\x64\x4c\x8b\x34\x25", 9); /* mov %fs:g, %r14 */
	at += instruction(code + at, "\x4c\x8d\x64\x24", 5);	 /* lea -size(%rsp), %r12 */
	at += instruction(code + at, "\x4c\x8d\xa4\x24", 8);
	/* mov %rsp, %r12; sub $size, %r12; jb */
	if (instruction(code + at, "\x49\x89\xe4\x49\x81\xec", 10)) {
		at += 10;
		at += instruction(code + at, "\x72", 2) ?: instruction(code + at, "\x0f\x82", 6);
	}
	/* cmp stackguard(%r14), %rsp or %r12; jbe */
	compare = instruction(code + at, "\x49\x3b\x66", 4) ?:
			  instruction(code + at, "\x4d\x3b\x66", 4);
	at += compare;
	branch = instruction(code + at, "\x76", 2) ?: instruction(code + at, "\x0f\x86", 6);
	return compare && branch ? at + branch : 0;
}

static long clone_and_call(struct clone_args *request, void (*start)(void *), void *argument)
{
	long result = SYS_clone3;

	__asm__ volatile("syscall\n"
			 "test %%rax, %%rax\n"
			 "jnz 1f\n"
			 "sub $128, %%rsp\n" /* the red zone */
			 "and $-16, %%rsp\n"
			 "mov %%rdx, %%rdi\n"
			 "call *%%rbx\n"
			 "ud2\n"
			 "1:"
			 : "+a"(result)
			 : "D"(request), "S"(sizeof(*request)), "b"(start), "d"(argument)
			 : "rcx", "r11", "cc", "memory");
	return result;
}

const struct architecture arch = {
	.name = "x86_64",
	.oldest_linux = "5.10",
	.unobserved = (const char *const[]){ NULL },
	.traces_flushes = true,
	.pmu_raises_nmi = true,
	.native_syscalls = &syscalls_64,
	.compat_syscalls = &syscalls_32,
	.vectors = vectors,
	.library_folder = "/usr/lib/x86_64-linux-gnu",
	.vdso_clocks = clocks,
	.thunk_symbols = thunks,
	.interrupt_entry_symbols = interrupt_entries,
	.alias_symbols = aliases,
	.hypervisor = hypervisor,
	.is_emulated = is_emulated,
	.hidden_features = hidden_features,
	.go_stack_check_bytes = go_stack_check_bytes,
	.clone_and_call = clone_and_call,
};

uint64_t arch_cycles(void)
{
	return __rdtsc();
}

void arch_pause(void)
{
	_mm_pause();
}

/*
 * A chain of 16384 taken branches, 8 bytes apart; entering it later makes it shorter. They are
 * conditional, as most of a program's are: the decoder alone can correct a forgotten plain jump.
 */
__asm__(".pushsection .text\n.globl arch_run_branches\n"
	"arch_run_branches: lea 2f(%rip), %rdx\nshl $3, %rdi\nsub %rdi, %rdx\n"
	"xor %eax, %eax\njmp *%rdx\n.balign 64\n"
	".rept 16384\njz 1f\n.balign 8\n1:\n.endr\n"
	"2: ret\n.popsection");
