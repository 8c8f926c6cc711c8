/* What each traced process has mapped where, to give a user address its name. */
#ifndef KERNTAX_PROCESSES_H
#define KERNTAX_PROCESSES_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "symbols/stack_table.h"

struct frame_table;

/* The children of this process are traced. Events of all others are ignored. */
void processes_follow(pid_t pid);
/* Processes that we did not see start, one entry for each thread. Later ones are read as they come.
 */
void processes_follow_running(const pid_t *pids, size_t count);
/* A fork, exec, mmap or exit from perf. They must come in order of time. */
void processes_apply(const struct perf_event_header *event, int64_t time_ns);
/* False if the address is in no executable mapping. */
bool processes_resolve(pid_t pid, uint64_t address, struct frame *frame);
/* See elf_file_thunks_at(). */
unsigned int processes_thunks_at(pid_t pid, uint64_t address);
/* See elf_file_frames_at(). */
const struct frame_table *processes_frames_at(pid_t pid, uint64_t address, uint64_t *in_file);
/* See elf_file_has_no_frame_at(). */
bool processes_have_no_frame_at(pid_t pid, uint64_t address);
/* The name of the file whose code is mapped there, or NULL. */
const char *processes_file_at(pid_t pid, uint64_t address);
void processes_clear(void);

#endif
