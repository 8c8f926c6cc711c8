/* x86-64, as arch.bpf.h describes it. */
#define __TARGET_ARCH_x86
#define ARCH_USER_FAULT_HOOK "raw_tp/page_fault_user"
#define ARCH_KERNEL_FAULT_HOOK "tp_btf/page_fault_kernel"
#define ARCH_TIMER_VECTOR 0xec
#define ARCH_RESCHEDULE_VECTOR 0xfd
#define ARCH_SAMPLER_VECTOR ARCH_TIMER_VECTOR
#define ARCH_VECTORS_IN_HANDLERS false
#define ARCH_TRACES_FLUSHES true
#define ARCH_CHILD_PASSES_SYS_EXIT true
#define ARCH_INTERRUPT_FRAMES 16
#define ARCH_EXECVE 59
#define ARCH_USER_ADDRESS_BITS 47
#define ARCH_RED_ZONE_BYTES 128
#define ARCH_STACK_BYTES 16384

#define USER32_CS 0x23
#define TS_COMPAT 0x2
#define SYSCALL_WORK_SYSCALL_TRACEPOINT (1 << 1)
#define TIF_SYSCALL_TRACEPOINT (1 << 28) /* its place before Linux 5.11 */
#define EFLAGS_INTERRUPTS (1 << 9)
#define EFLAGS_RESUME (1 << 16)

struct thread_info {
	unsigned long flags;
	unsigned long syscall_work;
	__u32 status;
} relocated;

struct thread_struct {
	unsigned long fsbase;
} relocated;

struct task_struct___x86 {
	struct thread_info thread_info;
	struct thread_struct thread;
} relocated;

typedef struct {
	__u16 global_asid;
	void *vdso;
} relocated mm_context_t;

struct mm_struct {
	mm_context_t context;
	unsigned long start_stack;
} relocated;

static __always_inline long arch_syscall_number(struct pt_regs *regs)
{
	return FIELD(regs->orig_rax);
}

static __always_inline long arch_syscall_result(struct pt_regs *regs)
{
	return FIELD(regs->rax);
}

static __always_inline void arch_syscall_arguments(struct pt_regs *regs, __u64 arguments[4])
{
	arguments[0] = FIELD(regs->rdi);
	arguments[1] = FIELD(regs->rsi);
	arguments[2] = FIELD(regs->rdx);
	arguments[3] = FIELD(regs->r10);
}

static __always_inline bool arch_entered_by_interrupt(void *ctx, struct pt_regs *regs)
{
	return arch_syscall_number(regs) == -1;
}

static __always_inline bool arch_task_in_compat_syscall(struct task_struct *task)
{
	return FIELD(((struct task_struct___x86 *)task)->thread_info.status) & TS_COMPAT;
}

/*
 * A return address in rcx is the 64-bit SYSCALL instruction's, which saves asking. Under FRED it
 * leaves none, so every call asks.
 */
static __always_inline bool arch_in_compat_syscall(struct pt_regs *regs)
{
	return FIELD(regs->rcx) != FIELD(regs->rip) && arch_task_in_compat_syscall(current_task());
}

static __always_inline bool arch_syscalls_traced(struct task_struct *task)
{
	struct task_struct___x86 *same = (void *)task;

	if (bpf_core_field_exists(same->thread_info.syscall_work))
		return FIELD(same->thread_info.syscall_work) & SYSCALL_WORK_SYSCALL_TRACEPOINT;
	return FIELD(same->thread_info.flags) & TIF_SYSCALL_TRACEPOINT;
}

/* An address space that has a global ASID is flushed with INVLPGB, which has no tracepoint. */
static __always_inline bool arch_broadcasts_flushes(struct mm_struct *mm)
{
	return bpf_core_field_exists(mm->context.global_asid) && mm &&
	       FIELD(mm->context.global_asid);
}

static __always_inline bool arch_switches_mm_unseen(struct task_struct *prev,
						    struct task_struct *next)
{
	return false;
}

static __always_inline __u64 arch_vdso(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, mm, context.vdso);
}

static __always_inline __u64 arch_fault_address(void *ctx)
{
	return *(__u64 *)ctx;
}

static __always_inline __u64 arch_faulting_instruction(void *ctx)
{
	__u64 *args = ctx, address = 0;

	bpf_probe_read_kernel(&address, sizeof(address),
			      (void *)args[1] + offsetof(struct pt_regs, rip));
	return address;
}

static __always_inline bool arch_faulted_while_masked(void *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)((__u64 *)ctx)[1];

	return !(regs->eflags & EFLAGS_INTERRUPTS);
}

static __always_inline __u8 arch_vector(__u64 *args)
{
	return args[0];
}

static __always_inline __u8 arch_vector_of_handler(const __u64 name[4])
{
	return 0;
}

/* asm_sysvec_apic_timer_interrupt, or under FRED asm_fred_entrypoint_kernel. */
static __always_inline bool arch_is_timer_entry(const __u64 name[4])
{
	return HAS_PART(name, 0, "asm_sysv") ||
	       (HAS_PART(name, 0, "asm_fred") && HAS_PART(name, 2, "int_kern"));
}

static __always_inline bool arch_sample_in_kernel(struct bpf_perf_event_data *ctx)
{
	return (long)ctx->regs.rip < 0;
}

static __always_inline __u64 arch_sample_stack_pointer(struct bpf_perf_event_data *ctx)
{
	return ctx->regs.rsp;
}

static __always_inline __u64 arch_sample_address(struct bpf_perf_event_data *ctx)
{
	return ctx->regs.rip;
}

/* Without a branch, or the verifier would walk every combination of the registers. */
static __always_inline __u32 bit_of_distance(__u64 distance)
{
	__u64 is_far = -(distance >> 5);

	barrier_var(is_far);
	return (1 ^ is_far >> 63) << (distance & 31);
}

static __always_inline __u32 arch_sample_pointed_at(struct bpf_perf_event_data *ctx)
{
#define BIT_OF(name) bit_of_distance(ctx->regs.rip - ctx->regs.name)
	return BIT_OF(rax) | BIT_OF(rbx) | BIT_OF(rcx) | BIT_OF(rdx) | BIT_OF(rsi) | BIT_OF(rdi) |
	       BIT_OF(rbp) | BIT_OF(r8) | BIT_OF(r9) | BIT_OF(r10) | BIT_OF(r11) | BIT_OF(r12) |
	       BIT_OF(r13) | BIT_OF(r14) | BIT_OF(r15);
}

/* An interrupt in a REP string instruction sets the resume flag just as a fault does. */
static __always_inline bool is_repeated_instruction(__u64 address)
{
	__u8 prefix = 0;

	bpf_probe_read_user(&prefix, 1, (void *)address);
	return (prefix & 0xfe) == 0xf2;
}

/*
 * SYSCALL leaves the return address in rcx, except under FRED. FRED shows in the event's details,
 * which it saves above the selector in ss. There, the instruction before has to tell.
 */
static __always_inline bool arch_sample_follows_syscall(struct bpf_perf_event_data *ctx)
{
	__u64 address = ctx->regs.rip, stack_segment = ctx->regs.ss;
	__u8 before[2] = {};

	barrier_var(stack_segment);
	if (!(stack_segment >> 32))
		return ctx->regs.rcx == address;
	bpf_probe_read_user(before, sizeof(before), (void *)address - sizeof(before));
	return before[0] == 0x0f && before[1] == 0x05;
}

/* A fault sets the resume flag. */
static __always_inline bool arch_sample_follows_fault(struct bpf_perf_event_data *ctx)
{
	return ctx->regs.eflags & EFLAGS_RESUME && !is_repeated_instruction(ctx->regs.rip);
}

static __always_inline void take_registers(const struct pt_regs *regs, struct user_context *context)
{
	__u64 *next = context->registers;

#define TAKE(name) (*next++ = ONCE(regs->name))
#define TAKE_LOW(name) (*next++ = (__u32)ONCE(regs->name))
	context->is_32_bit = (__u16)regs->cs == USER32_CS;
	if (context->is_32_bit) {
		TAKE_LOW(rax), TAKE_LOW(rcx), TAKE_LOW(rdx), TAKE_LOW(rbx);
		TAKE_LOW(rsp), TAKE_LOW(rbp), TAKE_LOW(rsi), TAKE_LOW(rdi);
		return;
	}
	TAKE(rax), TAKE(rdx), TAKE(rcx), TAKE(rbx), TAKE(rsi), TAKE(rdi), TAKE(rbp), TAKE(rsp);
	TAKE(r8), TAKE(r9), TAKE(r10), TAKE(r11), TAKE(r12), TAKE(r13), TAKE(r14), TAKE(r15);
}

static __always_inline struct user_place arch_take_user_registers(struct task_struct *task,
								  struct user_context *context)
{
	struct pt_regs regs;
	__u64 top_word = 0;

	bpf_probe_read_kernel(&regs, sizeof(regs), saved_registers(task));
	take_registers(&regs, context);
	bpf_probe_read_user(&top_word, sizeof(top_word), (void *)regs.rsp);
	if (context->is_32_bit)
		top_word = (__u32)top_word;
	return (struct user_place){ regs.rip, regs.rsp, top_word };
}

static __always_inline __u64 arch_thread_block(struct task_struct *task)
{
	return FIELD(((struct task_struct___x86 *)task)->thread.fsbase);
}

/* The ABI has its first word point at itself. Go keeps other things there. */
static __always_inline bool arch_is_thread_block(__u64 address)
{
	__u64 first_word = 0;

	bpf_probe_read_user(&first_word, sizeof(first_word), (void *)address);
	return first_word == address;
}
