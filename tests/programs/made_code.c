/*
 * made_code jit MILLISECONDS: run code in anonymous memory, at the address that the tests know.
 * made_code reuse MILLISECONDS: the same as `earlier`, then three times as long as `later`.
 * made_code late MILLISECONDS: the same as `named_last`, with a map written just before the exit.
 * made_code filtered COUNT: make so many syscalls under a long seccomp filter.
 * made_code program COUNT: load a BPF program, `loaded_later`, and run it so many times.
 * made_code files COUNT: map so many different files as code.
 */
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "actions.h"

#define CODE ((void *)0x70000000)
#define STEPS 4000

static void generate(void)
{
	/* 1: dec %rdi; jnz 1b; ret */
	static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };

	must(mmap(CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	memcpy(CODE, loop, sizeof(loop));
}

static void run_until(long milliseconds)
{
	while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < milliseconds * MILLISECOND)
		((void (*)(long))CODE)(1000000);
}

static void name_it(const char *name, const char *mode)
{
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, mode);
	must(map ? fprintf(map, "%lx 6 %s\n", (unsigned long)CODE, name) : -1);
	must(fclose(map));
}

static void jit(long milliseconds)
{
	generate();
	run_until(milliseconds);
	/* The recorder finds a map through the process, so let it catch up. */
	sleep_ms(300);
}

static void reuse(long milliseconds)
{
	generate();
	name_it("earlier", "a");
	run_until(milliseconds);
	name_it("later", "a");
	run_until(4 * milliseconds);
}

static void late(long milliseconds)
{
	generate();
	run_until(milliseconds);
	name_it("named_last", "w");
}

static void filtered(long count)
{
	/* Reading an argument keeps the kernel from caching the verdict. */
	static struct sock_filter steps[STEPS] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		[1 ... STEPS - 2] = BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 7),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ STEPS, steps }));
	while (count--)
		syscall(SYS_getppid);
}

static void program(long count)
{
	static const struct bpf_insn steps[STEPS] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 },
		[1 ... STEPS - 2] = { .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = STEPS,
				       .prog_name = "loaded_later" },
			      run;
	static const char packet[64];

	load.insns = (unsigned long)steps;
	load.license = (unsigned long)"GPL";
	run.test.prog_fd = must(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)));
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = count;
	must(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)));
}

static void files(long count)
{
	while (count--) {
		int fd = must(memfd_create("code", 0));

		must(ftruncate(fd, PAGE));
		must(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE, fd, 0));
		close(fd);
	}
	sleep_ms(300);
}

static const struct action actions[] = {
	{ "jit", jit },
	{ "reuse", reuse },
	{ "late", late },
	{ "filtered", filtered },
	{ "program", program },
	{ "files", files },
	{},
};

int main(int argc, char **argv)
{
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION AMOUNT"));
	return 0;
}
