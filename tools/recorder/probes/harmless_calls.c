#include "probes/harmless_calls.h"

#include <string.h>

#include "base/messages.h"

/*
 * Add a call only if it can touch nothing but the caller's own processes, memory and descriptors,
 * or only reads. Each name has a blank on both sides.
 */
static const char *const calls[] = {
	[RULE_ALWAYS] =
		/* Descriptors, all of which were vetted when they were made. */
	" lseek close close_range dup dup2 dup3 pipe pipe2 socketpair eventfd eventfd2 ftruncate"
	" epoll_create epoll_create1 epoll_ctl accept accept4 shutdown getsockname getpeername"
	" getsockopt setsockopt signalfd signalfd4"
	/* Looking at files. */
	" stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink"
	" readlinkat getdents getdents64 getxattr lgetxattr fgetxattr listxattr llistxattr"
	" flistxattr getcwd chdir fchdir umask"
	/* Its own memory. */
	" brk munmap mremap mprotect madvise mincore membarrier mseal pkey_alloc pkey_free"
	" pkey_mprotect get_mempolicy map_shadow_stack"
	/* Its own processes. The survey sees where a signal goes, and where a child is born. */
	" fork vfork clone clone3 wait4 waitid kill tkill tgkill pause rt_sigaction rt_sigprocmask"
	" rt_sigreturn rt_sigpending rt_sigsuspend sigaltstack arch_prctl prctl seccomp rseq"
	" set_tid_address set_robust_list setpgid setsid setrlimit prlimit64 sched_yield"
	" sched_setaffinity setuid setgid setreuid setregid setresuid setresgid setgroups"
	/* Questions. */
	" getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp"
	" getpgid getsid getrlimit getrusage getpriority getcpu capget uname sysinfo"
	" clock_getres sched_getaffinity sched_getparam sched_getscheduler sched_getattr"
	" sched_get_priority_max sched_get_priority_min ",
	[RULE_CLOCK] = " clock_gettime gettimeofday time times ",
	[RULE_TRANSFER] =
		" getrandom recvfrom recvmsg sendfile splice tee vmsplice copy_file_range ",
	[RULE_READ_OR_WRITE] =
		" read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 ",
	[RULE_EXEC] = " execve execveat ",
	[RULE_OPEN] = " open ",
	[RULE_OPENAT] = " openat ",
	[RULE_FCNTL] = " fcntl ",
	[RULE_IOCTL] = " ioctl ",
	[RULE_FADVISE] = " fadvise64 ",
	[RULE_MMAP] = " mmap ",
	[RULE_FUTEX] = " futex restart_syscall ",
	[RULE_POLL] = " poll ",
	[RULE_EPOLL] = " epoll_wait epoll_pwait ",
	[RULE_SELECT] = " select pselect6 ppoll epoll_pwait2 ",
	[RULE_SOCKET] = " socket ",
	[RULE_BIND] = " bind ",
	[RULE_LISTEN] = " listen ",
	[RULE_CONNECT] = " connect ",
	[RULE_SENDTO] = " sendto ",
	[RULE_SENDMSG] = " sendmsg ",

	/* These are as bad as a call that is not listed, and are here to be called by their names.
	 */
	[RULE_SLEEP] = " nanosleep clock_nanosleep alarm setitimer timer_create timerfd_create ",
	[RULE_CHANGE] =
		" creat truncate rename renameat renameat2 unlink unlinkat mkdir mkdirat rmdir"
		" link linkat symlink symlinkat mknod mknodat chmod fchmod fchmodat chown"
		" fchown fchownat utimensat ",
	[RULE_LOCK] = " flock ",
};

enum rule rule_for(const char *syscall)
{
	auto_free char *word = text_of(" %s ", syscall);

	for (enum rule rule = RULE_ALWAYS; rule < COUNT_OF(calls); rule++)
		if (strstr(calls[rule], word))
			return rule;
	return RULE_NONE;
}
