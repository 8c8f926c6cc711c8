/*
 * Null syscalls without end, as fast as it can or BURST of them every 10 ms. It keeps their number
 * in the file COUNT, where a test can read it at any time.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct itimerspec period = { { 0, 10000000 }, { 0, 10000000 } };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	volatile long *count;
	long burst, bursts = 1;

	if (argc != 3 || timer < 0 || timerfd_settime(timer, 0, &period, NULL))
		return 2;
	burst = atol(argv[2]);
	count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED,
		     open(argv[1], O_RDWR), 0);
	if (count == MAP_FAILED)
		return 1;
	while (!burst || read(timer, &bursts, sizeof(bursts)) == sizeof(bursts))
		for (long calls = burst ? burst * bursts : 1000; calls--; ++*count)
			syscall(SYS_getppid);
	return 1;
}
