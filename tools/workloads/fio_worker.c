/*
 * A worker (worker.h) that has fio do direct I/O on the file `data`, shared among threads. fio
 * takes a quarter of a second to start and to end, so a run is only from its threads' first I/O to
 * their last: each is held at a gate before the one, and at another after the other.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "worker.h"

#define USAGE "PATTERN BLOCK_KIB DEPTH THREADS BLOCKS"
#define FILE_NAME "data"

/* A thread adds a line to fio's output, which is also descriptor 8, and waits for one on 9. */
#define OUTPUT_FD 8
#define GO_FD 9
#define ARRIVED "at the gate"
#define GATE "echo " ARRIVED " >&8; read line <&9"

/* This shell stays, because the CPU time of one that has ended is known only to within 10 ms. */
#define STOP "echo " ARRIVED " >&8; read line <&7"
#define NEVER_FD 7

static long block_kib, depth, threads, blocks;
static int go[2], never[2], output[2];
static FILE *lines;
static pid_t fio;

static _Noreturn void become_fio(const char *pattern)
{
	char *rw, *bs, *iodepth, *numjobs, *max_jobs, *io_size;

	must(asprintf(&rw, "--rw=%s", pattern));
	must(asprintf(&bs, "--bs=%ldk", block_kib));
	must(asprintf(&iodepth, "--iodepth=%ld", depth));
	must(asprintf(&numjobs, "--numjobs=%ld", threads));
	must(asprintf(&max_jobs, "--max-jobs=%ld", threads));
	must(asprintf(&io_size, "--io_size=%ldk", blocks / threads * block_kib));
	must(dup2(output[1], STDOUT_FILENO));
	/* By way of higher numbers, since a pipe's end may itself be 7, 8 or 9. */
	go[0] = must(fcntl(go[0], F_DUPFD_CLOEXEC, GO_FD + 1));
	never[0] = must(fcntl(never[0], F_DUPFD_CLOEXEC, GO_FD + 1));
	must(dup2(never[0], NEVER_FD));
	must(dup2(STDOUT_FILENO, OUTPUT_FD));
	must(dup2(go[0], GO_FD));
	execlp("fio", "fio", "--minimal", "--eta=never", max_jobs, "--name=kerntax",
	       "--filename=" FILE_NAME, "--allow_file_create=0", "--direct=1", "--invalidate=0",
	       "--ioengine=libaio", "--disk_util=0", "--gtod_reduce=1",
	       "--clocksource=clock_gettime", "--norandommap", "--thread", "--group_reporting",
	       "--exec_prerun=" GATE, "--exec_postrun=" STOP, rw, bs, iodepth, numjobs, io_size,
	       NULL);
	err(1, "cannot run fio");
}

/* A complaint if they do not all reach the gate. */
static const char *wait_for_threads(void)
{
	static char line[4096];

	for (long left = threads; left;) {
		if (!fgets(line, sizeof(line), lines))
			return "fio ended early";
		if (!strcmp(line, ARRIVED "\n"))
			left--;
		else if (strstr(line, ", err="))
			return line;
	}
	return NULL;
}

/* By the kernel's account, so that I/O which a cache or a hole served does not count. */
static long storage_kib(void)
{
	long total = 0, bytes;
	char path[32], key[32];
	FILE *counts;

	snprintf(path, sizeof(path), "/proc/%d/io", fio);
	counts = fopen(path, "r");
	if (!counts)
		err(1, "cannot check fio's work in %s", path);
	while (fscanf(counts, "%31s %ld", key, &bytes) == 2) {
		if (!strcmp(key, "read_bytes:") || !strcmp(key, "write_bytes:"))
			total += bytes;
	}
	fclose(counts);
	return total / 1024;
}

static const char *work(void)
{
	long moved_kib = -storage_kib();
	const char *failure;

	for (long thread = 0; thread < threads; thread++)
		must(write(go[1], "\n", 1));
	failure = wait_for_threads();
	if (failure)
		return failure;
	moved_kib += storage_kib();
	if (moved_kib < blocks * block_kib)
		return complaint(
			"only %ld KiB of %ld reached a disk. Is the scratch folder on one?",
			moved_kib, blocks * block_kib);
	return DONE;
}

int main(int argc, char **argv)
{
	const char *failure;
	struct stat file;

	block_kib = positive_argument(argc, argv, 2, USAGE);
	depth = positive_argument(argc, argv, 3, USAGE);
	threads = positive_argument(argc, argv, 4, USAGE);
	blocks = positive_argument(argc, argv, 5, USAGE);
	if (blocks % threads)
		errx(2, "%ld threads cannot share %ld blocks equally: set blocks to a multiple",
		     threads, blocks);
	if (lstat(FILE_NAME, &file) || !S_ISREG(file.st_mode))
		errx(2, FILE_NAME " must be a regular file in the working directory");

	must(pipe2(go, O_CLOEXEC));
	must(pipe2(never, O_CLOEXEC));
	must(pipe2(output, O_CLOEXEC));
	fio = must(fork());
	if (!fio)
		become_fio(argv[1]);
	must(close(output[1]));
	lines = fdopen(output[0], "r");
	if (!lines)
		err(1, "fdopen");
	failure = wait_for_threads();
	if (failure)
		errx(1, "%s", failure);
	serve(work);
}
