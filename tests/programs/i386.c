/* A 32-bit program. In its ABI getppid is 64 and getuid 24; in x86-64's, semget and sched_yield. */

static void call(int number, int argument)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "memory");
}

void _start(void)
{
	for (int i = 0; i < 1009; i++)
		call(64, 0);
	for (int i = 0; i < 211; i++)
		call(24, 0);
	call(1, 0);
}
