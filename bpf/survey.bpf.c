/*
 * The survey: does the workload in one cgroup do anything that is not known to be harmless beside
 * a second copy, and while it is frozen? Descriptors are vetted when they are made, so that reading
 * and writing them needs no look.
 */
#include "rows.h"
#include "survey.h"
#include "syscall_hooks.bpf.h"

#include <asm-generic/errno.h>
#include <asm-generic/fcntl.h>
#include <asm-generic/ioctls.h>
#include <asm-generic/siginfo.h>
#include <bpf/bpf_endian.h>
#include <linux/fadvise.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <linux/stat.h>

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_TYPE_MASK 0xf
#define MSG_FASTOPEN 0x20000000
#define F_DUPFD_CLOEXEC 1030
#define F_SETPIPE_SZ 1031
#define F_GETPIPE_SZ 1032
#define TCGETS2_REQUEST 0x802c542a
#define PROC_ROOT_INODE 1
#define MEMORY_DEVICE(minor) (1 << 20 | (minor))
#define VDSO_PAGES 4
#define VDSO_DATA_PAGES 16
#define ATOMIC_BYTES 4096 /* no signal splits so few, in a pipe or from a memory device */

struct super_block {
	unsigned long s_magic;
} relocated;

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	__u32 i_rdev;
	struct super_block *i_sb;
} relocated;

struct qstr {
	const unsigned char *name;
} relocated;

struct dentry {
	struct qstr d_name;
} relocated;

struct path {
	struct dentry *dentry;
} relocated;

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
} relocated;

struct fdtable {
	struct file **fd;
} relocated;

struct files_struct {
	struct fdtable *fdt;
} relocated;

struct sock_common {
	__u16 skc_num;
} relocated;

struct sock {
	struct sock_common __sk_common;
} relocated;

struct socket {
	struct sock *sk;
} relocated;

struct task_struct___survey {
	struct files_struct *files;
	unsigned int in_iowait : 1;
} relocated;

/* The start of a sockaddr_in or a sockaddr_in6. */
struct address {
	__u16 family;
	__u16 port;
	__u8 ipv4[4];
	__u32 ipv6[4];
};

struct sleep {
	__u64 since_ns;
	bool for_io;
};

/* Set before load. */
const volatile __u8 rules[SYSCALL_UNKNOWN + 1];
const volatile __u64 pid_namespace_device;
const volatile __u64 pid_namespace_inode;
const volatile __u64 page_bytes;

/* The recorder clears all of these before each run, and sets the first. */
__u64 cgroup_id;
bool started; /* until the first exec, the task is the recorder's */
__u64 own_log;
bool own_ports[1 << 16];
struct findings findings;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct sleep);
} sleepers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} clock_readers SEC(".maps");

static __always_inline bool is_ours(struct task_struct *task)
{
	return id_of(cgroup_of(task)) == cgroup_id;
}

static __always_inline bool surveying(void)
{
	return started && !findings.hazard && bpf_get_current_cgroup_id() == cgroup_id;
}

static __always_inline void note(enum hazard hazard)
{
	if (!findings.hazard)
		findings.hazard = hazard;
}

static __always_inline struct file *file_of(__u32 fd)
{
	struct task_struct___survey *task = (void *)bpf_get_current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), files + fd);
	return file;
}

/* null, zero, full, random and urandom */
static __always_inline bool has_no_state(__u32 device)
{
	return device == MEMORY_DEVICE(3) || device == MEMORY_DEVICE(5) ||
	       (device >= MEMORY_DEVICE(7) && device <= MEMORY_DEVICE(9));
}

static __always_inline enum hazard vet_file(struct inode *inode, __u64 flags)
{
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
	unsigned short mode = BPF_CORE_READ(inode, i_mode);

	if (!inode)
		return HAZARD_UNSEEN;
	if ((__u64)inode == own_log || magic == PIPEFS_MAGIC ||
	    (S_ISCHR(mode) && has_no_state(BPF_CORE_READ(inode, i_rdev))))
		return HAZARD_NONE;
	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		return HAZARD_DEVICE;
	if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
		return HAZARD_WRITE;
	if (magic == PROC_SUPER_MAGIC && BPF_CORE_READ(inode, i_ino) == PROC_ROOT_INODE)
		return HAZARD_PROCESS_LIST;
	return HAZARD_NONE;
}

static __always_inline enum hazard vet_open(long result, __u64 flags)
{
	struct file *file;
	enum hazard hazard;

	/* One that cannot create its lock file has met another, or will. */
	if (result < 0)
		return result == -EEXIST ? HAZARD_LOCK : HAZARD_NONE;
	file = file_of(result);
	hazard = vet_file(BPF_CORE_READ(file, f_inode), flags);
	if (hazard)
		bpf_probe_read_kernel_str(findings.file, sizeof(findings.file),
					  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return hazard;
}

static __always_inline enum hazard vet_fcntl(__u32 command)
{
	if (command <= F_SETFL || command == F_DUPFD_CLOEXEC || command == F_SETPIPE_SZ ||
	    command == F_GETPIPE_SZ)
		return HAZARD_NONE;
	if (command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
	    command == F_OFD_SETLKW)
		return HAZARD_LOCK;
	return HAZARD_SYSCALL;
}

static __always_inline bool is_harmless_ioctl(__u32 request)
{
	return request == TCGETS || request == TCGETS2_REQUEST || request == TIOCGWINSZ ||
	       request == TIOCGPGRP || request == FIONREAD || request == FIONBIO ||
	       request == FIOCLEX || request == FIONCLEX;
}

/* Streams only: they reach nobody without a bind() or a connect(). */
static __always_inline bool is_harmless_socket(__u32 family, __u32 type)
{
	return (family == AF_UNIX || family == AF_INET || family == AF_INET6) &&
	       (type & SOCK_TYPE_MASK) == SOCK_STREAM;
}

static __always_inline void read_address(struct address *address, __u64 pointer)
{
	bpf_probe_read_user(address, offsetof(struct address, ipv6), (void *)pointer);
	if (address->family == AF_INET6)
		bpf_probe_read_user(address, sizeof(*address), (void *)pointer);
}

static __always_inline void note_port(__u32 fd)
{
	struct file *file = file_of(fd);
	struct socket *socket = BPF_CORE_READ(file, private_data);

	own_ports[BPF_CORE_READ(socket, sk, __sk_common.skc_num)] = true;
}

/* With port 0 the kernel chooses one that is free. */
static __always_inline enum hazard vet_bind(__u32 fd, __u64 pointer, long result)
{
	struct address address = {};

	read_address(&address, pointer);
	if ((address.family != AF_INET && address.family != AF_INET6) || address.port)
		return HAZARD_ADDRESS;
	if (!result)
		note_port(fd);
	return HAZARD_NONE;
}

static __always_inline bool is_loopback(const struct address *address)
{
	if (address->family == AF_INET)
		return address->ipv4[0] == 127;
	return address->family == AF_INET6 &&
	       !(address->ipv6[0] | address->ipv6[1] | address->ipv6[2]) &&
	       address->ipv6[3] == bpf_htonl(1);
}

/* The C library tries nscd's socket whether or not there is one. */
static __always_inline enum hazard vet_connect(__u64 pointer, long result)
{
	struct address address = {};
	__u64 port;

	read_address(&address, pointer);
	port = bpf_ntohs(address.port);
	barrier_var(port); /* older verifiers do not know the range of a swapped number */
	if (result == -ENOENT || (is_loopback(&address) && own_ports[port & 0xffff]))
		return HAZARD_NONE;
	return HAZARD_PEER;
}

static __always_inline bool is_regular(__u32 fd)
{
	struct file *file = file_of(fd);

	return S_ISREG(BPF_CORE_READ(file, f_inode, i_mode));
}

static __always_inline void note_transfer(long bytes)
{
	if (bytes > 0)
		__sync_fetch_and_add(&findings.transferred_bytes, bytes);
	if (bytes > ATOMIC_BYTES)
		findings.may_be_cut_short = true;
}

static __always_inline enum hazard unless(bool harmless, enum hazard hazard)
{
	return harmless ? HAZARD_NONE : hazard;
}

static __always_inline enum hazard vet(enum rule rule, const __u64 arguments[4], long result)
{
	switch (rule) {
	case RULE_CLOCK:
		findings.clock_syscalls++;
		return HAZARD_NONE;
	case RULE_TRANSFER:
		note_transfer(result);
		return HAZARD_NONE;
	case RULE_READ_OR_WRITE:
		if (!is_regular(arguments[0]))
			note_transfer(result);
		return HAZARD_NONE;
	case RULE_ALWAYS:
	case RULE_EXEC:
		return HAZARD_NONE;
	case RULE_OPEN:
	case RULE_OPENAT:
		return vet_open(result, rule == RULE_OPEN ? arguments[1] : arguments[2]);
	case RULE_FCNTL:
		return vet_fcntl(arguments[1]);
	case RULE_IOCTL:
		return unless(is_harmless_ioctl(arguments[1]), HAZARD_SYSCALL);
	case RULE_FADVISE: /* the page cache is shared */
		return unless((__u32)arguments[3] != POSIX_FADV_DONTNEED, HAZARD_SYSCALL);
	case RULE_MMAP: /* and so is the pool of huge pages */
		return unless(!(arguments[3] & MAP_HUGETLB), HAZARD_SYSCALL);
	case RULE_FUTEX:
		return unless(result != -ETIMEDOUT, HAZARD_TIMEOUT);
	case RULE_POLL:
		return unless(result || !(__u32)arguments[2], HAZARD_TIMEOUT);
	case RULE_EPOLL:
		return unless(result || !(__u32)arguments[3], HAZARD_TIMEOUT);
	case RULE_SELECT:
		return unless(result, HAZARD_TIMEOUT);
	case RULE_SOCKET:
		return unless(is_harmless_socket(arguments[0], arguments[1]), HAZARD_PEER);
	case RULE_BIND:
		return vet_bind(arguments[0], arguments[1], result);
	case RULE_LISTEN:
		if (!result)
			note_port(arguments[0]);
		return HAZARD_NONE;
	case RULE_CONNECT:
		return vet_connect(arguments[1], result);
	case RULE_SENDTO:
		note_transfer(result);
		return unless(!(arguments[3] & MSG_FASTOPEN), HAZARD_PEER);
	case RULE_SENDMSG:
		note_transfer(result);
		return unless(!(arguments[2] & MSG_FASTOPEN), HAZARD_PEER);
	case RULE_SLEEP:
		return HAZARD_SLEEP;
	case RULE_CHANGE:
		return HAZARD_CHANGE;
	case RULE_LOCK:
		return HAZARD_LOCK;
	default:
		return HAZARD_SYSCALL;
	}
}

ON_SYSCALL(sys_exit, survey_syscall)
{
	long call = arch_syscall_number(regs), result = arch_syscall_result(regs);
	__u64 arguments[4];
	enum hazard hazard;
	enum rule rule;
	__u32 name;

	/* A return from a signal handler leaves no number. */
	if (findings.hazard || bpf_get_current_cgroup_id() != cgroup_id || call < 0)
		return 0;
	name = call < SYSCALL_UNKNOWN ? call : SYSCALL_UNKNOWN;
	barrier_var(name);
	rule = rules[name & SYSCALL_UNKNOWN];
	if (arch_in_compat_syscall(regs)) {
		name |= SYSCALL_COMPAT;
		rule = RULE_NONE;
		started = true;
	}
	if (!started && rule == RULE_EXEC && !result) {
		struct file *log = file_of(2);

		own_log = (__u64)BPF_CORE_READ(log, f_inode);
		started = true;
	}
	if (!started)
		return 0;
	arch_syscall_arguments(regs, arguments);
	hazard = vet(rule, arguments, result);
	if (hazard && !findings.hazard)
		findings.syscall = name;
	note(hazard);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int survey_new_task(__u64 *args)
{
	if (surveying() && !is_ours((struct task_struct *)args[0]))
		note(HAZARD_ESCAPE);
	return 0;
}

/* The details are 0 for a signal that the kernel sends for a task, and 1 for one of its own. */
SEC("tp_btf/signal_generate")
int survey_signal(__u64 *args)
{
	struct {
		int number, error, code;
	} details = { .code = SI_KERNEL };

	if (!surveying() || is_ours((struct task_struct *)args[2]))
		return 0;
	bpf_probe_read_kernel(&details, sizeof(details), (void *)args[1]);
	if (details.code == SI_USER || details.code == SI_TKILL)
		note(HAZARD_SIGNAL);
	return 0;
}

SEC("tp_btf/sched_switch")
int survey_sleep(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[1];
	struct task_struct___survey *flags = (void *)bpf_get_current_task();
	bool preempted = args[0];
	struct sleep sleep = {};
	__u32 tid = FIELD(task->pid);

	if (preempted || !state_of(task) || state_of(task) == TASK_DEAD || !surveying())
		return 0;
	sleep.since_ns = bpf_ktime_get_ns();
	sleep.for_io = BPF_CORE_READ_BITFIELD_PROBED(flags, in_iowait);
	if (bpf_map_update_elem(&sleepers, &tid, &sleep, BPF_ANY) == -E2BIG)
		note(HAZARD_UNSEEN);
	return 0;
}

/* A disk's interrupt may land on one of our own threads, which is why `for_io` is kept. */
SEC("tp_btf/sched_waking")
int survey_waking(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	__u32 tid = FIELD(task->pid);
	struct sleep *sleep = is_ours(task) ? bpf_map_lookup_elem(&sleepers, &tid) : NULL;

	if (!sleep)
		return 0;
	if (sleep->for_io || bpf_get_current_cgroup_id() != cgroup_id)
		__sync_fetch_and_add(&findings.outside_wait_ns,
				     bpf_ktime_get_ns() - sleep->since_ns);
	else
		findings.wakeups++;
	bpf_map_delete_elem(&sleepers, &tid);
	return 0;
}

/* The vDSO reads the clock without a syscall, but its data, just below it, faults in once. */
SEC(ARCH_USER_FAULT_HOOK)
int survey_fault(__u64 *args)
{
	struct clock_reader reader = {};
	struct bpf_pidns_info ids = {};
	__u64 address = arch_fault_address(args);

	if (!surveying())
		return 0;
	reader.vdso = arch_vdso(current_task());
	if (address >= reader.vdso || reader.vdso - address > VDSO_DATA_PAGES * page_bytes ||
	    arch_faulting_instruction(args) - reader.vdso >= VDSO_PAGES * page_bytes)
		return 0;
	if (bpf_get_ns_current_pid_tgid(pid_namespace_device, pid_namespace_inode, &ids,
					sizeof(ids)))
		note(HAZARD_UNSEEN);
	reader.pid = ids.tgid;
	if (bpf_ringbuf_output(&clock_readers, &reader, sizeof(reader), 0))
		note(HAZARD_UNSEEN);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
