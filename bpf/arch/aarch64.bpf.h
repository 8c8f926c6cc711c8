/* arm64, as arch.bpf.h describes it. Paths are those of the kernel, under arch/arm64. */
#include "aarch64_vectors.h"

#define __TARGET_ARCH_arm64
/* Perf's software event in do_page_fault(). The recorder filters it by the CPU's mode. */
#define ARCH_USER_FAULT_HOOK "perf_event"
#define ARCH_KERNEL_FAULT_HOOK "perf_event"
#define ARCH_TIMER_VECTOR VECTOR_TIMER
#define ARCH_RESCHEDULE_VECTOR VECTOR_RESCHEDULE
#define ARCH_SAMPLER_VECTOR VECTOR_PMU
#define ARCH_VECTORS_IN_HANDLERS true
#define ARCH_TRACES_FLUSHES false
#define ARCH_CHILD_PASSES_SYS_EXIT false
#define ARCH_INTERRUPT_FRAMES 24
#define ARCH_EXECVE 221
#define ARCH_USER_ADDRESS_BITS 48
/* The ABI has no red zone, but Go keeps its frame pointer just below the stack pointer. */
#define ARCH_RED_ZONE_BYTES 16

#define NO_SYSCALL (-1)
#define TIF_SYSCALL_TRACEPOINT 10
#define SYSCALL_WORK_SYSCALL_TRACEPOINT (1 << 1)
#define PSTATE_32_BIT 0x10
#define LINK_REGISTER 30
#define COMPAT_STACK_POINTER 13
#define COMPAT_LINK_REGISTER 14
#define SVC_0 0xd4000001

/* How the kernel's structure starts. */
struct pt_regs {
	struct user_pt_regs user;
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_info {
	unsigned long flags;
	unsigned long syscall_work;
} relocated;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} relocated uw;
} relocated;

/* libbpf ignores what follows ___ in a type's name. */
struct task_struct___arm64 {
	struct thread_info thread_info;
	struct thread_struct thread;
	struct mm_struct *active_mm;
} relocated;

typedef struct {
	void *vdso;
} relocated mm_context_t;

struct mm_struct {
	mm_context_t context;
	unsigned long start_stack;
} relocated;

static __always_inline long arch_syscall_number(struct pt_regs *regs)
{
	return regs->syscallno;
}

static __always_inline bool arch_in_compat_syscall(struct pt_regs *regs)
{
	return regs->user.pstate & PSTATE_32_BIT;
}

static __always_inline bool arch_task_in_compat_syscall(struct task_struct *task)
{
	return arch_in_compat_syscall((struct pt_regs *)bpf_task_pt_regs(task));
}

static __always_inline long arch_syscall_result(struct pt_regs *regs)
{
	long result = regs->user.regs[0];

	return arch_in_compat_syscall(regs) ? (__s32)result : result;
}

static __always_inline void arch_syscall_arguments(struct pt_regs *regs, __u64 arguments[4])
{
	arguments[0] = regs->orig_x0;
	arguments[1] = regs->user.regs[1];
	arguments[2] = regs->user.regs[2];
	arguments[3] = regs->user.regs[3];
}

/* The outermost frames that have been named so far: naming one takes microseconds. */
__u64 interrupt_entry, other_entry;

/* Whether the stack starts at el0t_64_irq, el0t_64_fiq or their twins for 32-bit tasks. */
static __noinline bool starts_at_interrupt_entry(void *ctx)
{
	static const char format[] = "%ps";
	__u64 frames[ARCH_INTERRUPT_FRAMES], name[2], last, entry;
	bool is_interrupt;

	BLANK(frames);
	last = bpf_get_stack(ctx, frames, sizeof(frames), 0) / sizeof(*frames) - 1;
	barrier_var(last);
	if (last >= ARCH_INTERRUPT_FRAMES - 1)
		return false;
	entry = frames[last];
	if (entry == ONCE(interrupt_entry) || entry == ONCE(other_entry))
		return entry == ONCE(interrupt_entry);
	BLANK(name);
	bpf_snprintf((char *)name, sizeof(name), format, &entry, sizeof(entry));
	is_interrupt = (HAS_PART(name, 0, "el0t_64_") || HAS_PART(name, 0, "el0t_32_")) &&
		       ((char)name[1] == 'i' || (char)name[1] == 'f');
	if (is_interrupt)
		ONCE(interrupt_entry) = entry;
	else
		ONCE(other_entry) = entry;
	return is_interrupt;
}

/*
 * The registers alone do not tell. el0_svc() and el0_da() unmask interrupts before the syscall has
 * its number or the fault its event, and all that arrived during the entry code is taken there.
 */
static __always_inline bool arch_entered_by_interrupt(void *ctx, struct pt_regs *regs)
{
	return arch_syscall_number(regs) == NO_SYSCALL && starts_at_interrupt_entry(ctx);
}

static __always_inline bool arch_syscalls_traced(struct task_struct *task)
{
	struct task_struct___arm64 *own = (void *)task;

	if (bpf_core_field_exists(own->thread_info.syscall_work))
		return own->thread_info.syscall_work & SYSCALL_WORK_SYSCALL_TRACEPOINT;
	return own->thread_info.flags >> TIF_SYSCALL_TRACEPOINT & 1;
}

/* It always does, and every recording says so. */
static __always_inline bool arch_broadcasts_flushes(struct mm_struct *mm)
{
	return false;
}

/* As context_switch() and switch_mm() decide. A kernel thread borrows the address space. */
static __always_inline bool arch_switches_mm_unseen(struct task_struct *prev,
						    struct task_struct *next)
{
	__u64 wanted = (__u64)next->mm;

	return wanted && wanted != (__u64)((struct task_struct___arm64 *)prev)->active_mm;
}

static __always_inline __u64 arch_vdso(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, mm, context.vdso);
}

static __always_inline __u64 arch_fault_address(void *ctx)
{
	return ((struct bpf_perf_event_data *)ctx)->addr;
}

static __always_inline __u64 arch_faulting_instruction(void *ctx)
{
	return arch_sample_address(ctx);
}

/* do_page_fault() gives up on those before it reaches the event. */
static __always_inline bool arch_faulted_while_masked(void *ctx)
{
	return false;
}

/* The argument of ipi_entry is the interrupt's line in /proc/interrupts: kernel/smp.c. */
static __always_inline __u8 arch_vector(__u64 *args)
{
	__u64 text[1] = {};

	bpf_probe_read_kernel(text, sizeof(text), (void *)args[0]);
	if (HAS_PART(text, 0, "Reschedu"))
		return VECTOR_RESCHEDULE;
	if (HAS_PART(text, 0, "Function"))
		return VECTOR_CALL_FUNCTION;
	if (HAS_PART(text, 0, "IRQ work"))
		return VECTOR_IRQ_WORK;
	return HAS_PART(text, 0, "Timer br") ? VECTOR_TIMER_BROADCAST : VECTOR_OTHER_IPI;
}

static __always_inline __u8 arch_vector_of_handler(const __u64 name[4])
{
	if (HAS_PART(name, 0, "arch_tim"))
		return VECTOR_TIMER;
	if (HAS_PART(name, 0, "arm-pmu"))
		return VECTOR_PMU;
	return HAS_PART(name, 0, "IPI\0\0\0\0") ? VECTOR_OTHER_IPI : 0;
}

/* A compiled filter keeps a frame pointer here, so no stack ends at the interrupt. */
static __always_inline bool arch_is_timer_entry(const __u64 name[4])
{
	return false;
}

static __always_inline bool arch_sample_in_kernel(struct bpf_perf_event_data *ctx)
{
	return (long)ctx->regs.pc < 0;
}

static __always_inline __u64 arch_sample_stack_pointer(struct bpf_perf_event_data *ctx)
{
	return ctx->regs.sp;
}

static __always_inline __u64 arch_sample_address(struct bpf_perf_event_data *ctx)
{
	return ctx->regs.pc;
}

/* Only thunks need it, and there are none. */
static __always_inline __u32 arch_sample_pointed_at(struct bpf_perf_event_data *ctx)
{
	return 0;
}

static __always_inline bool arch_sample_follows_syscall(struct bpf_perf_event_data *ctx)
{
	__u32 before = 0;

	bpf_probe_read_user(&before, sizeof(before), (void *)ctx->regs.pc - sizeof(before));
	return before == SVC_0 && !(ctx->regs.pstate & PSTATE_32_BIT);
}

/* A fault leaves no mark in the registers. */
static __always_inline bool arch_sample_follows_fault(struct bpf_perf_event_data *ctx)
{
	return false;
}

/* The kernel keeps x0 to x30 and sp in DWARF's order, and a 32-bit task's r0 to r14 likewise. */
static __always_inline struct user_place arch_take_user_registers(struct task_struct *task,
								  struct user_context *context)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct user_place place = { .address = regs->user.pc };

	bpf_probe_read_kernel(context->registers, sizeof(context->registers), regs);
	context->is_32_bit = arch_in_compat_syscall(regs);
	if (context->is_32_bit) {
		for (int i = 0; i <= COMPAT_LINK_REGISTER; i++)
			context->registers[i] = (__u32)context->registers[i];
		place.stack_pointer = context->registers[COMPAT_STACK_POINTER];
		return place;
	}
	place.stack_pointer = regs->user.sp;
	/* Pointer authentication keeps its signature in the upper bits. */
	place.fresh_return =
		context->registers[LINK_REGISTER] & ((1ULL << ARCH_USER_ADDRESS_BITS) - 1);
	return place;
}

/* As of the last switch, or of clone(), which is where a thread gets it. */
static __always_inline __u64 arch_thread_block(struct task_struct *task)
{
	return ((struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

/* Only C libraries set the thread pointer: Go has a register for its own. */
static __always_inline bool arch_is_thread_block(__u64 address)
{
	return true;
}
