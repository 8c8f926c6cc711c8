/*
 * Count the kernel transitions of kerntax-record's workloads. BCC compiles this where it runs.
 *
 * It reads no kernel structure but pt_regs, so the headers need not be the running kernel's. Tasks
 * are known by their address, which never leaves the kernel. counter.py defines MAGIC and the
 * numbers of the kinds. It is for x86-64 only.
 */
#include <linux/ptrace.h>
#include <uapi/linux/bpf_perf_event.h>

/* The numbers are those of bpf/rows.h. */
enum {
	FAULT_MINOR,
	FAULT_MAJOR,
	FAULT_BEGUN
};
enum {
	SWITCH_MM,
	SWITCH_IN,
	SWITCH_OUT
};
#define FROM_USER 1
#define FULL_FLUSH 2
#define DEVICE 4 /* `number` is an interrupt line, not a vector */
#define SYSCALL_UNKNOWN 0x3ff
#define SYSCALL_COMPAT 0x400

enum {
	NR_GETPID = 39,
	NR_EXECVE = 59,
	NR_GETRUSAGE = 98
};

/* counter.py starts the recorder, which starts a keeper for each job: a workload, a server... */
enum {
	LAUNCHER,
	RECORDER,
	KEEPER,
	JOB_ROOT,
	JOB_DESCENDANT
};

struct task {
	u64 id;
	u64 job_ns; /* when its job began; 0 before that */
	u64 regs;   /* where its user registers are saved */
	u64 level;
};

struct row_key {
	u64 job_ns; /* of the newest job, during which a server's events are counted too */
	u64 thread;
	u32 number;
	u8 kind;
	u8 flags;
	u16 serving;
};

struct row {
	u64 count;
	u64 pages;
};

struct thread {
	u64 pid_tid;
	char name[16];
};

struct switching {
	u64 leaving;
	u64 arriving;
};

enum {
	LOST_EVENTS,
	LOST_THREADS
};

BPF_HASH(tasks, u64, struct task, MAX_THREADS);
BPF_HASH(threads, u64, struct thread, MAX_ROWS / 4);
BPF_HASH(rows, struct row_key, struct row, MAX_ROWS);
BPF_ARRAY(newest_job_ns, u64, 1);
BPF_ARRAY(lost, u64, 2);
BPF_PERCPU_ARRAY(switches, struct switching, 1);

static inline struct task *find(u64 address)
{
	return tasks.lookup(&address);
}

static inline void lose(int what)
{
	u64 *total = lost.lookup(&what);

	if (total)
		__sync_fetch_and_add(total, 1);
}

static inline u64 *newest_job(void)
{
	int zero = 0;

	return newest_job_ns.lookup(&zero);
}

static inline u64 word_at(u64 address)
{
	u64 word = 0;

	bpf_probe_read(&word, sizeof(word), (void *)address);
	return word;
}

static inline int add(struct task *task, u8 kind, u8 flags, u32 number, u64 pages)
{
	struct row blank = {}, *row;
	struct row_key key = {};
	u64 *newest = newest_job();

	if (!task || !task->job_ns || !newest || !*newest)
		return 0;
	key.job_ns = *newest;
	key.thread = task->id;
	key.number = number;
	key.kind = kind;
	key.flags = flags;
	key.serving = task->job_ns != key.job_ns;
	row = rows.lookup(&key);
	if (!row) {
		rows.insert(&key, &blank);
		row = rows.lookup(&key);
	}
	if (!row) {
		lose(LOST_EVENTS);
		return 0;
	}
	__sync_fetch_and_add(&row->count, 1);
	__sync_fetch_and_add(&row->pages, pages);
	return 0;
}

static inline struct task *running(void)
{
	return find(bpf_get_current_task());
}

int on_sys_enter(struct bpf_raw_tracepoint_args *ctx)
{
	u64 address = bpf_get_current_task(), regs = ctx->args[0], number = ctx->args[1];
	struct task *task = find(address);
	u64 *newest = newest_job();

	/* counter.py makes itself known by a syscall, which works in any PID namespace. */
	if (!task && number == NR_GETPID && word_at(regs + offsetof(struct pt_regs, di)) == MAGIC) {
		struct task launcher = {};

		tasks.update(&address, &launcher);
	}
	if (!task || !newest)
		return 0;
	task->regs = regs;
	/* A keeper asks for its job's CPU time once all of the job has ended. */
	if (task->level == KEEPER && number == NR_GETRUSAGE)
		*newest = 0;
	/* As in the ledger, the exec that starts a job is the recorder's call and not the job's. */
	if (task->level == JOB_ROOT && !task->job_ns && number == NR_EXECVE) {
		*newest = task->job_ns = bpf_ktime_get_ns();
		return 0;
	}
	if (number > SYSCALL_UNKNOWN)
		number = SYSCALL_UNKNOWN;
	/* The 64-bit SYSCALL instruction leaves its return address in cx. */
	if (word_at(regs + offsetof(struct pt_regs, cx)) !=
	    word_at(regs + offsetof(struct pt_regs, ip)))
		number |= SYSCALL_COMPAT;
	return add(task, KIND_SYSCALL, 0, number, 0);
}

int on_task_newtask(struct bpf_raw_tracepoint_args *ctx)
{
	struct task *parent = running(), child = {};
	u64 address = ctx->args[0];

	if (!parent) {
		tasks.delete(&address);
		return 0;
	}
	child.id = bpf_ktime_get_ns() << 12 | bpf_get_smp_processor_id();
	child.job_ns = parent->job_ns;
	child.level = parent->level < JOB_DESCENDANT ? parent->level + 1 : JOB_DESCENDANT;
	if (tasks.update(&address, &child))
		lose(LOST_THREADS);
	return 0;
}

int on_sched_process_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct task *task = running();
	struct thread thread = {};
	u64 id;

	if (!task || !task->job_ns)
		return 0;
	id = task->id;
	thread.pid_tid = bpf_get_current_pid_tgid();
	bpf_get_current_comm(thread.name, sizeof(thread.name));
	threads.update(&id, &thread);
	return 0;
}

int on_sched_process_free(struct bpf_raw_tracepoint_args *ctx)
{
	u64 address = ctx->args[0];

	tasks.delete(&address);
	return 0;
}

int on_page_fault_user(struct bpf_raw_tracepoint_args *ctx)
{
	return add(running(), KIND_FAULT, FROM_USER, FAULT_BEGUN, 0);
}

int on_minor_fault(struct bpf_perf_event_data *ctx)
{
	return add(running(), KIND_FAULT, ctx->regs.cs & 3 ? FROM_USER : 0, FAULT_MINOR, 0);
}

int on_major_fault(struct bpf_perf_event_data *ctx)
{
	return add(running(), KIND_FAULT, ctx->regs.cs & 3 ? FROM_USER : 0, FAULT_MAJOR, 0);
}

static inline int add_irq(u8 flags, u32 number)
{
	struct task *task = running();

	/* Around a syscall the saved registers hold its number. */
	if (task && task->regs && word_at(task->regs + offsetof(struct pt_regs, orig_ax)) == -1)
		flags |= FROM_USER;
	return add(task, KIND_IRQ, flags, number, 0);
}

int on_vector(struct bpf_raw_tracepoint_args *ctx)
{
	return add_irq(0, ctx->args[0] & 0xff);
}

int on_irq_handler_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return add_irq(DEVICE, ctx->args[0]);
}

int on_softirq_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return add(running(), KIND_SOFTIRQ, 0, ctx->args[0], 0);
}

int on_sched_switch(struct bpf_raw_tracepoint_args *ctx)
{
	int zero = 0;
	struct switching *now = switches.lookup(&zero);
	struct task *next = find(ctx->args[2]);

	if (!now)
		return 0;
	now->leaving = ctx->args[1];
	now->arriving = ctx->args[2];
	if (next && next->job_ns)
		return add(next, KIND_SWITCH, 0, SWITCH_IN, 0);
	return add(running(), KIND_SWITCH, 0, SWITCH_OUT, 0);
}

int on_tlb_flush(struct bpf_raw_tracepoint_args *ctx)
{
	u64 address = bpf_get_current_task(), pages = ctx->args[1];
	u32 reason = ctx->args[0] & 0x7f;
	int zero = 0;
	struct switching *now = switches.lookup(&zero);

	/* The address space changes while the task that leaves is still the current one. */
	if (!reason && now && now->leaving == address) {
		address = now->arriving;
		now->leaving = 0;
		add(find(address), KIND_SWITCH, 0, SWITCH_MM, 0);
	}
	if (pages == ~0ULL)
		return add(find(address), KIND_TLB, FULL_FLUSH, reason, 0);
	return add(find(address), KIND_TLB, 0, reason, pages);
}
