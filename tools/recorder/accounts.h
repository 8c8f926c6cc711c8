/* The users that the workload runs as and that own the output. */
#ifndef KERNTAX_ACCOUNTS_H
#define KERNTAX_ACCOUNTS_H

#include <sys/types.h>

struct account {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	char *name; /* NULL, with `home`, for an id that the system does not know */
	char *home;
};

/* The user who called sudo, or else the one we run as. */
void account_of_caller(struct account *account);
/* A name or a number. */
void account_by_name(struct account *account, const char *name);
/* For good, in a child that is about to exec. Returns -1 with errno set on failure. */
int account_become(const struct account *account);

#endif
