/* Copy blocks through a pipe and add them up, with VERW or LFENCE planted around each syscall. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK 256

enum plant {
	NOTHING,
	VERW,
	LFENCE
};

static enum plant plant;
static unsigned short selector;

static inline void planted(void)
{
	if (plant == VERW)
		__asm__ volatile("verw %0" : : "m"(selector) : "cc", "memory");
	else if (plant == LFENCE)
		__asm__ volatile("lfence" : : : "memory");
}

static void move_block(long number, int fd, unsigned char *block)
{
	long result;

	planted();
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(fd), "S"(block), "d"(BLOCK)
			 : "rcx", "r11", "memory");
	planted();
	if (result != BLOCK)
		exit(1);
}

/* Usage: fenced_calls nothing|verw|lfence BLOCKS */
int main(int argc, char **argv)
{
	static unsigned char block[BLOCK];
	int ends[2];

	if (argc != 3 || pipe(ends))
		return 2;
	plant = !strcmp(argv[1], "verw") ? VERW : !strcmp(argv[1], "lfence") ? LFENCE : NOTHING;
	__asm__("mov %%ss, %0" : "=r"(selector));
	for (long left = atol(argv[2]); left > 0; left--) {
		move_block(SYS_write, ends[1], block);
		move_block(SYS_read, ends[0], block);
		for (int i = 1; i < BLOCK; i += 4)
			block[i] += block[i - 1] + left;
	}
	return 0;
}
