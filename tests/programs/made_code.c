/*
 * made_code jit MILLISECONDS: run code in anonymous memory, at the address that the tests know.
 * made_code files COUNT: map so many different files as code.
 */
#include "actions.h"

#define CODE ((void *)0x70000000)

static void jit(long milliseconds)
{
	/* 1: dec %rdi; jnz 1b; ret */
	static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };

	must(mmap(CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	memcpy(CODE, loop, sizeof(loop));
	while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < milliseconds * MILLISECOND)
		((void (*)(long))CODE)(1000000);
	/* The recorder finds a map through the process, so let it catch up. */
	sleep_ms(300);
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
	{ "files", files },
	{},
};

int main(int argc, char **argv)
{
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION AMOUNT"));
	return 0;
}
