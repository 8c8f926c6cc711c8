/* Print how many 256-byte blocks of code the calibration's `library` loop runs, by single steps. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "session/calibration/library_code.c"

#define BLOCK_BYTES 256
#define MOST_BLOCKS 4096

int main(void)
{
	static unsigned long blocks[MOST_BLOCKS];
	size_t count = 0;
	int status;
	pid_t child;

	run_library_code(); /* only the first pass sets malloc up */
	child = fork();
	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP))
			_exit(1);
		run_library_code();
		_exit(0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && count < MOST_BLOCKS) {
		struct __ptrace_syscall_info info;
		size_t known = 0;

		if (ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info) < 0 ||
		    ptrace(PTRACE_SINGLESTEP, child, 0, 0))
			return 1;
		blocks[count] = info.instruction_pointer / BLOCK_BYTES;
		while (blocks[known] != blocks[count])
			known++;
		count += known == count;
	}
	return child < 0 || status || printf("%zu\n", count) < 0;
}
