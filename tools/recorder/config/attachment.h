/* What `-p`, `--cgroup` or `-a` names. */
#ifndef KERNTAX_ATTACHMENT_H
#define KERNTAX_ATTACHMENT_H

#include "rows.h"

void attach_to_pids(struct attachment *attach, const char *list);
/* Returns the cgroup's folder. */
char *attach_to_cgroup(struct attachment *attach, const char *path);
void attach_to_all(struct attachment *attach);

#endif
