/* stacks ACTION AMOUNT: spend CPU time under known call stacks. */
#include "actions.h"

#define KEPT __attribute__((noinline, noclone))
#define NO_TAIL_CALL() __asm__ volatile("")

/* With a frame of its own, which a leaf function might not get. */
KEPT static void burn(long iterations)
{
	volatile char *frame = __builtin_frame_address(0);

	while (iterations--)
		*frame;
}

/* As g++, and rustc in its two schemes, would name them. */
void in_cpp(long) __asm__("_ZN6engine5WorldIiE6updateEl");
void in_old_rust(long) __asm__("_ZN4game7physics4step17h0123456789abcdefE");
void in_new_rust(long) __asm__("_RNvNtCs1234_4game6render4draw");

KEPT void in_new_rust(long iterations)
{
	burn(iterations);
	NO_TAIL_CALL();
}

KEPT void in_old_rust(long iterations)
{
	in_new_rust(iterations);
	NO_TAIL_CALL();
}

KEPT void in_cpp(long iterations)
{
	in_old_rust(iterations);
	NO_TAIL_CALL();
}

KEPT static void without_frame_pointer(long iterations)
{
	__asm__ volatile("push %%rbp; mov $1, %%ebp; 1: mov (%%rsp), %%al; dec %0; jg 1b; pop %%rbp"
			 : "+c"(iterations)
			 :
			 : "rax", "cc");
}

KEPT static void in_kernel(long calls)
{
	null_syscalls(calls);
	NO_TAIL_CALL();
}

static const struct action actions[] = {
	{ "mangled", in_cpp },
	{ "broken", without_frame_pointer },
	{ "kernel", in_kernel },
	{},
};

int main(int argc, char **argv)
{
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION AMOUNT"));
	return 0;
}
