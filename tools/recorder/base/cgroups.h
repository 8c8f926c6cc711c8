/* The cgroup v2 hierarchy. */
#ifndef KERNTAX_CGROUPS_H
#define KERNTAX_CGROUPS_H

#include <stdint.h>

/* Where it is mounted, or NULL. */
const char *cgroup_mount(void);
/* A cgroup's path below the mount, or a note in brackets if it is gone. "" without a mount. */
char *cgroup_path(uint64_t id);
/* Have cgroup_path() give the other's path. The last 64 hold, which covers the live runs. */
void cgroup_name_as(uint64_t id, uint64_t other_id);
int64_t cgroup_cpu_ns(const char *folder);

#endif
