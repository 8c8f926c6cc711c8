/*
 * chains MILLISECONDS [CASE...]: spend that much CPU time in each of these known call chains, or in
 * all. A case runs under its own name as the process's. The Makefile leaves out frame pointers.
 */
#include <alloca.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "actions.h"

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa))
#endif
/* After a call, so that it does not become a jump. */
#define THEN() __asm__ volatile("" ::: "memory")
#define USED(place) __asm__ volatile("" : : "r"(place) : "memory")

#ifdef __aarch64__
#define SPOIL_FRAME_POINTER "mov x29, #1" :: : "x29"
/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
#define CALL_IN_FRAME \
	"\xfd\x7b\xbd\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6"
#define CALL_WITHOUT_FRAME \
	"stp x29, x30, [sp, #-16]!; mov x29, #0; blr x0; ldp x29, x30, [sp], #16; ret"
#else
#define SPOIL_FRAME_POINTER "mov $1, %%ebp" :: : "rbp"
/* push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret */
#define CALL_IN_FRAME "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3"
#define CALL_WITHOUT_FRAME "push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret"
#endif

static volatile sig_atomic_t is_over;

static void on_timer(int number)
{
	is_over = 1;
}

/* With rubbish for a frame pointer. */
KEPT static void leaf(void)
{
	while (!is_over)
		__asm__ volatile(SPOIL_FRAME_POINTER);
}

KEPT static void inner(void)
{
	leaf();
	THEN();
}

KEPT static void outer(long unused)
{
	inner();
	THEN();
}

/* All prologue and epilogue. */
#ifdef __aarch64__
/* By hand, as GCC writes it: before version 15, clang's rules hold only in a function's body. */
void brief(void);
__asm__(".text; .type brief, @function; brief: .cfi_startproc\n"
	"hint #25; .cfi_negate_ra_state\n" /* paciasp */
	"stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24\n"
	"mov x29, #1; mov x30, #1\n"
	"ldp x29, x30, [sp], #32; .cfi_restore 30; .cfi_restore 29; .cfi_def_cfa_offset 0\n"
	"hint #29; .cfi_negate_ra_state\n" /* autiasp */
	"ret; .cfi_endproc; .size brief, . - brief");
#else
KEPT static void brief(void)
{
	__asm__ volatile(SPOIL_FRAME_POINTER, "rbx", "r12", "r13", "r14", "r15");
}
#endif

KEPT static void prologues(long unused)
{
	while (!is_over)
		brief();
}

KEPT static void realigned(long bytes)
{
	_Alignas(256) char aligned[256];

	USED(aligned);
	USED(alloca(bytes));
	inner();
	THEN();
}

KEPT static void through_plt(long unused)
{
	for (char text[] = "x"; !is_over;) {
		USED(text);
		USED(strlen(text));
	}
}

KEPT static void in_vdso(long unused)
{
	while (!is_over)
		clock_ns(CLOCK_MONOTONIC);
}

KEPT static void in_syscalls(long unused)
{
	while (!is_over)
		syscall(SYS_getppid);
}

KEPT static void in_faults(long unused)
{
	for (volatile char *page = fresh_pages(1); !is_over; *page = 1)
		must(madvise((void *)page, PAGE, MADV_DONTNEED));
}

KEPT static void asleep(long unused)
{
	for (int i = 0; i < 20; i++)
		must(usleep(500));
}

KEPT static void handler(int number)
{
	inner();
	THEN();
}

KEPT static void signalled(long unused)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	THEN();
}

KEPT static void *thread_main(void *unused)
{
	inner();
	return NULL;
}

KEPT static void threaded(long unused)
{
	join(start_thread(thread_main, 0));
}

KEPT static void coroutine(void)
{
	inner();
	THEN();
}

KEPT static void switched(long unused)
{
	static char stack[64 << 10];
	ucontext_t back, context;

	must(getcontext(&context));
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	context.uc_link = &back;
	makecontext(&context, coroutine, 0);
	must(swapcontext(&back, &context));
}

/* Its call is its last instruction, so the return address is in whatever comes next. */
KEPT _Noreturn static void last_words(void)
{
	inner();
	_exit(0);
}

KEPT static void no_return(long unused)
{
	last_words();
}

KEPT static void recursive(long depth)
{
	char frame[200];

	USED(frame);
	if (depth > 1)
		recursive(depth - 1);
	else
		inner();
	THEN();
}

/* Most of the buffer's pages are never in memory. */
KEPT static void buffered(long bytes)
{
	USED(alloca(bytes));
	inner();
	THEN();
}

KEPT static void called_back(void)
{
	inner();
	THEN();
}

/* As a JIT compiles. */
KEPT static void generated(long unused)
{
	static const char code[] = CALL_IN_FRAME;
	void *page = memcpy((void *)fresh_pages(1), code, sizeof(code));

#ifdef __aarch64__
	/* Such code does not say how large its frame is, so its caller needs a frame pointer too.
	 */
	USED(__builtin_frame_address(0));
#endif
	__builtin___clear_cache(page, (char *)page + sizeof(code));
	must(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	((void (*)(void (*)(void)))page)(called_back);
	THEN();
}

/* It has neither rules nor a frame pointer, so no stack through it can be whole. */
void opaque(void (*callee)(void));
__asm__(".text; .type opaque, @function; opaque: " CALL_WITHOUT_FRAME "; .size opaque, . - opaque");

KEPT static void hidden(long unused)
{
	opaque(called_back);
	THEN();
}

/* In each place that a sample copies: the stack, with its return addresses around, and registers.
 */
KEPT static void secretive(long unused)
{
	const char *secret = getenv("SECRET") ?: "nothing at all";
	char copies[4096];
	long word;

	for (size_t i = 0; i < sizeof(copies); i++)
		copies[i] = secret[i % strlen(secret)];
	memcpy(&word, copies, sizeof(word));
	USED(copies);
	asleep(0);
	while (!is_over) {
		syscall(SYS_getppid, word, word, word);
		USED(word);
	}
}

static const struct chain {
	const char *name;
	void (*run)(long amount);
	long amount;
} chains[] = {
	{ "plain", outer, 0 },
	{ "prologues", prologues, 0 },
	{ "realigned", realigned, 100 },
	{ "plt", through_plt, 0 },
	{ "vdso", in_vdso, 0 },
	{ "syscalls", in_syscalls, 0 },
	{ "faults", in_faults, 0 },
	{ "asleep", asleep, 0 },
	{ "signal", signalled, 0 },
	{ "thread", threaded, 0 },
	{ "coroutine", switched, 0 },
	{ "no-return", no_return, 0 },
	{ "deep", recursive, 600 },
	{ "too-deep", recursive, 5000 },
	{ "sparse", buffered, 100 << 10 },
	{ "huge-frame", buffered, 4 << 20 },
	{ "generated", generated, 0 },
	{ "opaque", hidden, 0 },
	{ "secret", secretive, 0 },
};

#ifdef __aarch64__
/* By the kernel's ticks. An emulator's CPU clock also runs while its host does other things. */
static void start_timer(long milliseconds)
{
	struct itimerval after = { .it_value = { milliseconds / 1000,
						 milliseconds % 1000 * 1000 } };

	signal(SIGPROF, on_timer);
	must(setitimer(ITIMER_PROF, &after, NULL));
}
#else
static void start_timer(long milliseconds)
{
	struct itimerspec after = { .it_value = { milliseconds / 1000,
						  milliseconds % 1000 * MILLISECOND } };
	timer_t timer;

	signal(SIGALRM, on_timer);
	must(timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer));
	must(timer_settime(timer, 0, &after, NULL));
}
#endif

KEPT static void run(const struct chain *chain, long milliseconds)
{
	start_timer(milliseconds);
	must(prctl(PR_SET_NAME, chain->name));
	chain->run(chain->amount);
	_exit(0);
}

static int is_wanted(const char *name, int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		if (!strcmp(argv[i], name))
			return 1;
	return argc == 2;
}

int main(int argc, char **argv)
{
	long milliseconds = number_argument(argc, argv, 1, "MILLISECONDS [CASE...]");
	int status = 0;

	for (size_t i = 0; i < sizeof(chains) / sizeof(*chains) && !status; i++) {
		if (!is_wanted(chains[i].name, argc, argv))
			continue;
		if (!must(fork()))
			run(&chains[i], milliseconds);
		must(wait(&status));
	}
	return status != 0;
}
