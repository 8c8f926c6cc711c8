/*
 * A worker (worker.h) that has fio do direct I/O on the file `data`, shared among threads. fio
 * takes a quarter of a second to start, so each thread is held just before its first I/O until the
 * run.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "worker.h"

#define USAGE "PATTERN BLOCK_KIB DEPTH THREADS BLOCKS"
#define FILE_NAME "data"

/* A thread says that it has arrived on descriptor 8, and waits for a line on 9. */
#define ARRIVED_FD 8
#define GO_FD 9
#define GATE "echo >&8; read line <&9"

/* Fields of the terse report, version 3, counted from 1. */
#define KIB_READ 6
#define KIB_WRITTEN 47

static long block_kib, depth, threads, blocks;
static int arrived[2], go[2], output[2];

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
	/* By way of higher numbers, since a pipe's end may itself be 8 or 9. */
	arrived[1] = must(fcntl(arrived[1], F_DUPFD_CLOEXEC, GO_FD + 1));
	go[0] = must(fcntl(go[0], F_DUPFD_CLOEXEC, GO_FD + 1));
	must(dup2(arrived[1], ARRIVED_FD));
	must(dup2(go[0], GO_FD));
	execlp("fio", "fio", "--minimal", "--terse-version=3", "--eta=never", max_jobs,
	       "--name=kerntax", "--filename=" FILE_NAME, "--allow_file_create=0", "--direct=1",
	       "--invalidate=0", "--ioengine=libaio", "--disk_util=0", "--gtod_reduce=1",
	       "--clocksource=clock_gettime", "--norandommap", "--thread", "--group_reporting",
	       "--exec_prerun=" GATE, rw, bs, iodepth, numjobs, io_size, NULL);
	err(1, "cannot run fio");
}

static long field(const char *report, int number)
{
	while (--number) {
		report = strchr(report, ';');
		if (!report++)
			errx(1, "fio's report is cut short");
	}
	return atol(report);
}

/* fio is never waited for: its CPU time would then be known only to the nearest 10 ms. */
static void work(void)
{
	FILE *lines = fdopen(output[0], "r");
	char *line = NULL;
	size_t size = 0;
	long moved_kib;

	if (!lines)
		err(1, "fdopen");
	for (long thread = 0; thread < threads; thread++)
		must(write(go[1], "\n", 1));
	do {
		if (getline(&line, &size, lines) < 0)
			errx(1, "fio ended without a report");
		fputs(line, stderr);
	} while (strncmp(line, "3;", 2));
	moved_kib = field(line, KIB_READ) + field(line, KIB_WRITTEN);
	if (moved_kib != blocks * block_kib)
		errx(1, "fio moved %ld KiB of %ld", moved_kib, blocks * block_kib);
	free(line);
}

int main(int argc, char **argv)
{
	struct stat file;
	char byte;

	block_kib = positive_argument(argc, argv, 2, USAGE);
	depth = positive_argument(argc, argv, 3, USAGE);
	threads = positive_argument(argc, argv, 4, USAGE);
	blocks = positive_argument(argc, argv, 5, USAGE);
	if (blocks % threads)
		errx(2, "%ld threads cannot share %ld blocks equally: set blocks to a multiple",
		     threads, blocks);
	if (lstat(FILE_NAME, &file) || !S_ISREG(file.st_mode))
		errx(2, FILE_NAME " must be a regular file in the working directory");

	must(pipe2(arrived, O_CLOEXEC));
	must(pipe2(go, O_CLOEXEC));
	must(pipe2(output, O_CLOEXEC));
	if (!must(fork()))
		become_fio(argv[1]);
	must(close(arrived[1]));
	must(close(output[1]));
	for (long thread = 0; thread < threads; thread++) {
		if (!must(read(arrived[0], &byte, 1)))
			errx(1, "fio ended before its first I/O");
	}
	serve(work);
}
