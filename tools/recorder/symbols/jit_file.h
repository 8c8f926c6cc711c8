/* Read a JIT's /tmp/perf-PID.map as it grows. The workload controls that file. */
#ifndef KERNTAX_JIT_FILE_H
#define KERNTAX_JIT_FILE_H

#include <sys/types.h>

#include "symbols/symbols.h"

#define JIT_TAIL_BYTES 64

/* The lines have no times. Those before `end_line` were written between these two. */
struct jit_batch {
	size_t end_line;
	int64_t earliest_ns;
	int64_t latest_ns;
};

struct jit_file {
	struct symbols lines; /* in the file's order */
	struct jit_batch *batches;
	size_t batch_count;

	pid_t pid;
	pid_t own_pid; /* in its own namespace; 0 if it was gone before we looked */
	uid_t uid;
	int folder; /* its /tmp, which outlasts it; or -1 */
	int fd;	    /* -1 until there is a file that we may read */
	int64_t born_ns;
	int64_t read_ns;
	off_t position;
	off_t bytes_read;	   /* over all versions of the file */
	char tail[JIT_TAIL_BYTES]; /* what came before `position` */
	char *unended;		   /* the start of a line that is still being written, or NULL */
};

/* The file need not exist yet. What was written before `born_ns` is an earlier process's. */
void jit_file_init(struct jit_file *file, pid_t pid, int64_t born_ns);
void jit_file_read(struct jit_file *file);
/* Keeps the lines. */
void jit_file_close(struct jit_file *file);
void jit_file_free(struct jit_file *file);

#endif
