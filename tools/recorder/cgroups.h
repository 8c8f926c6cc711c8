/* The cgroup v2 hierarchy. */
#ifndef KERNTAX_CGROUPS_H
#define KERNTAX_CGROUPS_H

#include <stdint.h>

/* Where it is mounted, or NULL. */
const char *cgroup_mount(void);
/* A cgroup's path below the mount, or a note in brackets if it is gone. "" without a mount. */
char *cgroup_path(uint64_t id);
int64_t cgroup_cpu_ns(const char *folder);

#endif
