/* A 32-bit Arm program. In its ABI getppid is 64 and getuid 24; in arm64's, write and dup3. */

static void call(int number, int argument)
{
	register int first __asm__("r0") = argument;
	register int which __asm__("r7") = number;

	__asm__ volatile("svc #0" : "+r"(first) : "r"(which) : "memory");
}

void _start(void)
{
	for (int i = 0; i < 1009; i++)
		call(64, 0);
	for (int i = 0; i < 211; i++)
		call(24, 0);
	call(1, 0);
}
