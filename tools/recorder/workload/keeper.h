/*
 * Each command runs under a keeper: a child of the recorder that starts it, times it, inherits its
 * orphans, and ends whatever is left. It does the last even if the recorder is killed.
 */
#ifndef KERNTAX_KEEPER_H
#define KERNTAX_KEEPER_H

#include <sys/resource.h>

#include "config/options.h"
#include "rows.h"

struct job {
	const char *program;
	char *const *arguments;
	const char *label;	 /* of the command that it serves, or NULL */
	const struct mode *mode; /* or NULL */
	const cpu_set_t *cpus;
	const struct user *user;
	int input_fd; /* 0: it reads /dev/null */
	int output_fd;
	bool errors_only;   /* its standard output is dropped */
	bool announce_exit; /* its fd is readable before its leftovers are ended */
	/* NULL for an untraced job. Its process calls this, which needs `join_fd` to stay open. */
	bool (*join_probes)(enum role role, bool from_exec);
	int join_fd;
	enum role role; /* a server may put itself in the background */
	int side;	/* among the jobs that are traced together */
};

struct outcome {
	int64_t start_ns; /* just before exec */
	int64_t end_ns;
	int64_t cpu_ns; /* of the whole tree, from the exec on */
	int64_t before_exec_ns;
	int64_t largest_process_bytes;
	int64_t switches;  /* of the processes that were waited for */
	bool spawned;	   /* the keeper is past its vfork() */
	int status;	   /* from wait() */
	int leftovers;	   /* processes that outlived the command */
	char failure[200]; /* why it never started */
};

struct keeper {
	pid_t pid;
	int fd; /* readable once the job is over */
	struct outcome *shared;
};

/* The job does not start until keeper_start(). */
void keeper_create(struct keeper *keeper, const struct job *job);
void keeper_start(struct keeper *keeper);
bool keeper_has_spawned(const struct keeper *keeper);
/* The CPU time of a job that is still running. */
int64_t keeper_cpu_ns(const struct keeper *keeper);
/* End the job if it is still running, and return once none of its processes is left. */
struct outcome keeper_finish(struct keeper *keeper);

/* Run ahead of a workload that fills every CPU, so that the rings are emptied. Jobs do not. */
void raise_priority(void);
/* Raise our own limit on descriptors. Jobs get the limit that we were given. */
void raise_file_limit(void);

#endif
