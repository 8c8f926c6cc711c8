/* kernel_work ACTION N: gives kworkers N items of a known function, or waits N times for a lock. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define MUTEX_HELD_US 5000
#define TIMER_AND_ITEM_US 40000
#define HUGE_PAGE_BYTES (2L << 20)

static int master, slave;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void open_terminal(void)
{
	struct termios mode;

	master = must(posix_openpt(O_RDWR | O_NOCTTY), "posix_openpt");
	must(unlockpt(master), "unlockpt");
	slave = must(open(ptsname(master), O_RDWR | O_NOCTTY), "open");
	must(tcgetattr(slave, &mode), "tcgetattr");
	mode.c_lflag &= ~ECHO;
	must(tcsetattr(slave, TCSANOW, &mode), "tcsetattr");
}

/* Each line is one flush_to_ldisc. */
static void type_lines(long lines)
{
	char line[2048];

	open_terminal();
	memset(line, 'x', sizeof(line));
	line[sizeof(line) - 1] = '\n';
	while (lines--) {
		must(write(master, line, sizeof(line)), "write");
		must(read(slave, line, sizeof(line)), "read");
	}
}

/* Each removed watch sets the timer of fsnotify_mark_destroy_workfn, which sleeps for SRCU. */
static void remove_watches(long watches)
{
	int group = must(inotify_init(), "inotify_init");

	while (watches--) {
		int watch = must(inotify_add_watch(group, "/", IN_DELETE_SELF), "add a watch");

		must(inotify_rm_watch(group, watch), "remove a watch");
		must(usleep(TIMER_AND_ITEM_US), "usleep");
	}
}

static void *read_line(void *tid)
{
	char line[8];

	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	must(read(slave, line, sizeof(line)), "read");
	return NULL;
}

static int is_asleep(pid_t tid)
{
	char path[64], status[256] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	fd = must(open(path, O_RDONLY), "open");
	must(read(fd, status, sizeof(status) - 1), "read");
	must(close(fd), "close");
	return strstr(status, ") S ") != NULL;
}

/* A terminal's reader sleeps with a mutex held, so a second one waits for that in n_tty_read. */
static void wait_for_mutex(long times)
{
	open_terminal();
	while (times--) {
		pthread_t readers[2];
		pid_t tids[2] = {};

		for (int i = 0; i < 2; i++) {
			if (pthread_create(&readers[i], NULL, read_line, &tids[i]))
				errx(1, "pthread_create");
			while (!__atomic_load_n(&tids[i], __ATOMIC_ACQUIRE) || !is_asleep(tids[i]))
				must(usleep(100), "usleep");
		}
		must(usleep(MUTEX_HELD_US), "usleep");
		must(write(master, "a\nb\n", 4), "write");
		for (int i = 0; i < 2; i++)
			if (pthread_join(readers[i], NULL))
				errx(1, "pthread_join");
	}
}

static void *fill_mappings(void *times)
{
	for (long i = 0; i < (long)times; i++) {
		void *memory = mmap(NULL, 2 * HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		must(memory == MAP_FAILED ? -1 : munmap(memory, 2 * HUGE_PAGE_BYTES), "mmap");
	}
	return NULL;
}

/* Filling a mapping holds mmap_lock for reading, and making one needs it for writing. */
static void crowd_mmap_lock(long times)
{
	pthread_t other;

	if (pthread_create(&other, NULL, fill_mappings, (void *)times))
		errx(1, "pthread_create");
	fill_mappings((void *)times);
	if (pthread_join(other, NULL))
		errx(1, "pthread_join");
}

static void touch_huge_pages(long pages)
{
	char *memory = aligned_alloc(HUGE_PAGE_BYTES, pages * HUGE_PAGE_BYTES);

	must(memory ? madvise(memory, pages * HUGE_PAGE_BYTES, MADV_HUGEPAGE) : -1, "madvise");
	for (long place = 0; place < pages * HUGE_PAGE_BYTES; place += getpagesize())
		((volatile char *)memory)[place] = 1;
	free(memory);
}

static void touch_small_pages(long pages)
{
	must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "prctl");
	touch_huge_pages(pages);
}

static void spin(long ms)
{
	struct timespec start, now;

	must(clock_gettime(CLOCK_MONOTONIC, &start), "clock_gettime");
	do
		must(clock_gettime(CLOCK_MONOTONIC, &now), "clock_gettime");
	while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*act)(long count);
	} actions[] = {
		{ "lines", type_lines },
		{ "watches", remove_watches },
		{ "mutex", wait_for_mutex },
		{ "mappings", crowd_mmap_lock },
		{ "huge-pages", touch_huge_pages },
		{ "small-pages", touch_small_pages },
		{ "spin", spin },
	};

	if (argc < 3 || argc % 2 == 0)
		errx(2, "usage: kernel_work ACTION N [ACTION N]...");
	for (int word = 1; word < argc; word += 2) {
		size_t i = 0;

		while (strcmp(actions[i].name, argv[word]))
			if (++i == sizeof(actions) / sizeof(*actions))
				errx(2, "there is no action %s", argv[word]);
		actions[i].act(atol(argv[word + 1]));
	}
	return 0;
}
