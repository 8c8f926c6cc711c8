/*
 * A cgroup for each command and server. Its CPU time includes children that nobody waits for, which
 * the kernel adds to no parent's. It lies below the recorder's own and has no controller, so the
 * job keeps the recorder's limits and scheduling group.
 */
#ifndef KERNTAX_JOB_CGROUP_H
#define KERNTAX_JOB_CGROUP_H

#include <stdint.h>
#include <sys/types.h>

/* Find out whether jobs can have one, and remove those that killed keepers have left. */
void job_cgroups_init(void);
/* Why jobs get none, or NULL. Then there is none to create, its time is 0 and removal is safe. */
const char *job_cgroups_obstacle(void);

/* Make the cgroup of a keeper's job. Returns -1 with errno set if that fails. */
int job_cgroup_create(pid_t keeper);
int job_cgroup_open(pid_t keeper);
/* Like vfork(), but the child is born in `cgroup` and calls `start`, which must not return. */
pid_t job_cgroup_spawn(int cgroup, void (*start)(void *), void *argument);
int64_t job_cgroup_cpu_ns(pid_t keeper);
/* One of its files, or NULL. */
char *job_cgroup_read(pid_t keeper, const char *name);
/* The folder that holds them all, and the name of one in it. */
const char *job_cgroups_parent(void);
char *job_cgroup_name(pid_t keeper);
void job_cgroup_thaw(pid_t keeper);
/* One that still has processes stays, and is thawed. */
void job_cgroup_remove(pid_t keeper);

#endif
