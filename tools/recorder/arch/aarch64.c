#include <linux/sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "arch/aarch64_vectors.h"
#include "arch/arch.h"
#include "base/files.h"
#include "base/messages.h"

#define EMULATOR "TCGTCGTCGTCG" /* its signature on x86-64, by which the analysis knows it */
#define EMULATED_COUNTER_HZ 62500000

/* The build makes generated/asm/NAME from the kernel's <asm/NAME>. */
static const struct syscall_table syscalls_64 = {
	.prefix = "syscall",
	.names = {
#include "generated/asm/unistd.h"
	},
};

static const struct syscall_table syscalls_32 = {
	.prefix = "arm32_syscall",
	.names = {
#include "arch/aarch64_compat_syscalls.h"
	},
};

/* Every interrupt has a handler. They have x86-64's names where they do the same job. */
static const struct vector vectors[] = {
	{ VECTOR_TIMER, "local_timer", .tracepoint = NULL },
	{ VECTOR_PMU, "pmu", .tracepoint = NULL },
	{ VECTOR_RESCHEDULE, "reschedule", .tracepoint = NULL },
	{ VECTOR_CALL_FUNCTION, "call_function", .tracepoint = NULL },
	{ VECTOR_IRQ_WORK, "irq_work", .tracepoint = NULL },
	{ VECTOR_TIMER_BROADCAST, "timer_broadcast", .tracepoint = NULL },
	{ VECTOR_OTHER_IPI, "ipi", "ipi", .in_handler = true },
	{},
};

static const char *const nothing[] = { NULL };
static const char *const interrupt_entries[] = { "el1h_64_irq", "el1h_64_fiq", NULL };
/* __pi_ names are for start-up code. The others mark where a section starts. */
static const char *const aliases[] = { "__pi_*", "_stext", "__*_text_start", "__*_text_end", NULL };
static const char *const clocks[] = { "__kernel_clock_gettime", "__kernel_gettimeofday", NULL };
static const char *const unobserved[] = { "tlb_flushes", "mm_switch_time", "fault_returns",
					  "masked_code", NULL };

static bool file_starts_with(const char *path, const char *start)
{
	auto_free char *text = read_text(path);

	return text && !strncmp(text, start, strlen(start));
}

/*
 * Under KVM a guest has its host's CPU and counter. QEMU's own CPU has the maker 0, which Arm keeps
 * for software, and its models of real ones have a counter of their own.
 */
static bool has_emulated_cpu(void)
{
	uint64_t counter_hz, identity = ~0ULL;

	__asm__("mrs %0, cntfrq_el0" : "=r"(counter_hz));
	if (getauxval(AT_HWCAP) & HWCAP_CPUID)
		__asm__ volatile("mrs %0, midr_el1" : "=r"(identity));
	return counter_hz == EMULATED_COUNTER_HZ || !(identity >> 24 & 0xff);
}

/* No instruction tells user mode of a hypervisor, so this goes by what the firmware says. */
static const char *find_hypervisor(void)
{
	if (file_starts_with("/sys/class/dmi/id/product_name", "KVM Virtual Machine"))
		return "KVMKVMKVM";
	if (!file_starts_with("/sys/firmware/devicetree/base/compatible", "linux,dummy-virt") &&
	    !file_starts_with("/sys/class/dmi/id/sys_vendor", "QEMU"))
		return "";
	return has_emulated_cpu() ? EMULATOR : "unknown";
}

static const char *hypervisor(void)
{
	static const char *signature;

	return signature = signature ?: find_hypervisor();
}

static bool is_emulated(void)
{
	return !strcmp(hypervisor(), EMULATOR);
}

static char *hidden_features(void)
{
	return text_of("%s", "");
}

/* stacksplit() in Go's cmd/internal/obj/arm64 loads the guard first, and branches on it last. */
static size_t go_stack_check_bytes(const char code[FUNCTION_START_BYTES])
{
	uint32_t words[8];

	memcpy(words, code, sizeof(words));
	if ((words[0] & ~0x1fU) != 0xf9400b80) /* ldr xN, [x28, #16] */
		return 0;
	for (size_t i = 1; i < COUNT_OF(words); i++)
		if ((words[i] & 0xff00001f) == 0x54000009) /* b.ls */
			return (i + 1) * sizeof(*words);
	return 0;
}

static long clone_and_call(struct clone_args *request, void (*start)(void *), void *argument)
{
	register long result __asm__("x0") = (long)request;
	register long size __asm__("x1") = sizeof(*request);
	register long number __asm__("x8") = SYS_clone3;

	__asm__ volatile("svc #0\n"
			 "cbnz x0, 1f\n"
			 "mov x0, %[argument]\n"
			 "blr %[start]\n"
			 "brk #0\n"
			 "1:"
			 : "+&r"(result)
			 : "r"(size), "r"(number), [start] "r"(start), [argument] "r"(argument)
			 : "x30", "memory");
	return result;
}

const struct architecture arch = {
	.name = "aarch64",
	.oldest_linux = "5.15",
	.unobserved = unobserved,
	.logs_mitigations = true,
	.native_syscalls = &syscalls_64,
	.compat_syscalls = &syscalls_32,
	.vectors = vectors,
	.library_folder = "/usr/lib/aarch64-linux-gnu",
	.vdso_clocks = clocks,
	.thunk_symbols = nothing,
	.interrupt_entry_symbols = interrupt_entries,
	.alias_symbols = aliases,
	.hypervisor = hypervisor,
	.is_emulated = is_emulated,
	.hidden_features = hidden_features,
	.go_stack_check_bytes = go_stack_check_bytes,
	.clone_and_call = clone_and_call,
};

/* Without the barrier, the CPU may read the counter ahead of the code that is being timed. */
uint64_t arch_cycles(void)
{
	uint64_t count;

	__asm__ volatile("isb\nmrs %0, cntvct_el0" : "=r"(count) : : "memory");
	return count;
}

void arch_pause(void)
{
	__asm__ volatile("yield");
}

/*
 * A chain of 16384 taken branches, 8 bytes apart; entering it later makes it shorter. What each
 * jumps over is `bti j`, where a build with branch protection lets an indirect jump land.
 */
__asm__(".pushsection .text\n.balign 4\n.globl arch_run_branches\n"
	".type arch_run_branches, %function\n"
	"arch_run_branches: hint #34\nadr x1, 2f - 4\nsub x1, x1, x0, lsl #3\n"
	"cmp xzr, xzr\nbr x1\n.balign 64\nnop\nhint #36\n"
	".rept 16384\nb.eq . + 8\nhint #36\n.endr\n"
	"2: ret\n.size arch_run_branches, . - arch_run_branches\n.popsection");
