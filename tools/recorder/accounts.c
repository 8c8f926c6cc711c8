/*
 * A static binary cannot load NSS modules, so users from a directory service come from getent and
 * id where those exist, and everyone else from /etc.
 */
#include "accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "messages.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

static bool parse_id(const char *text, unsigned int *id)
{
	char *end;
	unsigned long number = strtoul(text ?: "", &end, 10);

	*id = number;
	return text && *text >= '0' && *text <= '9' && !*end && number < (uid_t)-1;
}

static void add_group(struct account *account, gid_t gid)
{
	account->groups =
		allocated(reallocarray(account->groups, account->group_count + 1, sizeof(gid)));
	account->groups[account->group_count++] = gid;
}

static bool find_in(FILE *users, const char *name, struct account *account)
{
	struct passwd *user;
	uid_t uid;
	bool by_id = parse_id(name, &uid);

	while ((user = fgetpwent(users))) {
		if (by_id ? user->pw_uid != uid : strcmp(user->pw_name, name) != 0)
			continue;
		*account = (struct account){ .uid = user->pw_uid,
					     .gid = user->pw_gid,
					     .name = text_of("%s", user->pw_name),
					     .home = text_of("%s", user->pw_dir) };
		return true;
	}
	return false;
}

static bool find_local(const char *name, struct account *account)
{
	FILE *file = fopen("/etc/passwd", "re");
	bool found = file && find_in(file, name, account);
	struct group *group;

	if (file)
		fclose(file);
	file = found ? fopen("/etc/group", "re") : NULL;
	if (!file)
		return found;
	while ((group = fgetgrent(file)))
		for (char **member = group->gr_mem; *member; member++)
			if (!strcmp(*member, account->name))
				add_group(account, group->gr_gid);
	fclose(file);
	return true;
}

static FILE *ask(const char *program, const char *name)
{
	auto_free char *command = text_of("%s -- %s 2>/dev/null", program, name);

	return name[strspn(name, PLAIN_CHARACTERS)] ? NULL : popen(command, "re");
}

static bool find_remote(const char *name, struct account *account)
{
	FILE *answer = ask("/usr/bin/getent passwd", name);
	bool found = answer && find_in(answer, name, account);
	gid_t gid;

	if (answer)
		pclose(answer);
	answer = found ? ask("/usr/bin/id -G", account->name) : NULL;
	if (!answer)
		return found;
	while (fscanf(answer, "%u", &gid) == 1)
		add_group(account, gid);
	pclose(answer);
	return true;
}

void account_by_name(struct account *account, const char *name)
{
	uid_t uid;

	if (find_local(name, account) || find_remote(name, account))
		return;
	if (!parse_id(name, &uid))
		fail(BAD_USAGE, "there is no user '%s': give --user a login name or a number",
		     name);
	*account = (struct account){ .uid = uid, .gid = uid };
}

void account_of_caller(struct account *account)
{
	uid_t uid;
	gid_t gid;

	*account = (struct account){ .uid = geteuid(), .gid = getegid() };
	if (geteuid() || !parse_id(getenv("SUDO_UID"), &uid))
		return;
	account_by_name(account, getenv("SUDO_UID"));
	if (parse_id(getenv("SUDO_GID"), &gid))
		account->gid = gid;
}

int account_become(const struct account *account)
{
	if (account->uid == geteuid())
		return 0;
	if (account->name &&
	    (setenv("HOME", account->home, 1) || setenv("USER", account->name, 1) ||
	     setenv("LOGNAME", account->name, 1)))
		return -1;
	if (setgroups(account->group_count, account->groups) ||
	    setresgid(account->gid, account->gid, account->gid))
		return -1;
	return setresuid(account->uid, account->uid, account->uid);
}
