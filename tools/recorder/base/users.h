/* The users that the workload runs as and that own the output. */
#ifndef KERNTAX_USERS_H
#define KERNTAX_USERS_H

#include <sys/types.h>

struct user {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	char *name; /* NULL, with `home`, for an id that the system does not know */
	char *home;
};

/* The user who called sudo, or else the one we run as. */
void user_of_caller(struct user *user);
/* A name or a number. */
void user_by_name(struct user *user, const char *name);
/* For good, in a child that is about to exec. Returns -1 with errno set on failure. */
int user_become(const struct user *user);

#endif
