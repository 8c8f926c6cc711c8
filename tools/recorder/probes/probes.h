/* The BPF programs: loading them once, and attaching one pass's share of them for each run. */
#ifndef KERNTAX_PROBES_H
#define KERNTAX_PROBES_H

#include <jansson.h>

#include "config/options.h"
#include "probes/rings.h"
#include "rows.h"

static inline size_t cells_in(size_t block_bytes)
{
	return (block_bytes - sizeof(struct block_header)) / sizeof(struct cell);
}

/* Returns NULL, or why tracing is not possible here and what to do about it. */
char *probes_load(const struct options *options);
bool probes_loaded(void);

/* `handler` gets the records, from probes_consume() and probes_detach(). */
void probes_attach(unsigned int passes, record_handler *handler);
/* Then, when attached: follow its threads. Returns how many, with the pid of each. */
size_t probes_adopt_attached(pid_t **pids);
/* Readable when a ring is filling up. -1 while nothing is attached. */
int probes_poll_fd(void);
void probes_consume(void);
/* Once every traced process has been reaped: wait for their last records, and take them. */
void probes_settle(void);
/* Close every thread's ledger, take the last records, and add what was dropped to `lost`. */
void probes_detach(json_t *lost);

/* Until they are detached, leave out what our freezing and thawing does to the threads. */
void probes_begin_slices(void);
/* Before a side is thawed: for how long it has been frozen in all. */
void probes_set_frozen_time(int side, int64_t frozen_ns);

/* The one descriptor that probes_adopt_self() needs; -1 if nothing is loaded. */
int probes_adoption_fd(void);
/* In a child: have the attached probes follow us, from now or from our exec. See ROLE_ON_SIDE. */
bool probes_adopt_self(enum role role, bool from_exec);

/* -1 if nothing is loaded. */
int probes_boundary_fd(void);
/* NULL if the name was lost. */
char *probes_actor_name(uint32_t actor);
void probes_set_tax_period(uint32_t period);
/* Whether anyone has a probe on syscalls, with perf, ftrace or BPF. */
bool probes_see_syscall_tracer(void);

#endif
