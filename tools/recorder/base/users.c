/*
 * A static binary cannot load NSS modules, so users from a directory service come from getent and
 * id where those exist, and everyone else from /etc.
 */
#include "base/users.h"

#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/messages.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

static bool parse_id(const char *text, unsigned int *id)
{
	char *end;
	unsigned long number = strtoul(text ?: "", &end, 10);

	*id = number;
	return text && *text >= '0' && *text <= '9' && !*end && number < (uid_t)-1;
}

static void add_group(struct user *user, gid_t gid)
{
	user->groups = allocated(reallocarray(user->groups, user->group_count + 1, sizeof(gid)));
	user->groups[user->group_count++] = gid;
}

static bool find_in(FILE *users, const char *name, struct user *user)
{
	struct passwd *entry;
	uid_t uid;
	bool by_id = parse_id(name, &uid);

	while ((entry = fgetpwent(users))) {
		if (by_id ? entry->pw_uid != uid : strcmp(entry->pw_name, name) != 0)
			continue;
		*user = (struct user){ .uid = entry->pw_uid,
				       .gid = entry->pw_gid,
				       .name = text_of("%s", entry->pw_name),
				       .home = text_of("%s", entry->pw_dir) };
		return true;
	}
	return false;
}

static bool find_local(const char *name, struct user *user)
{
	FILE *file = fopen("/etc/passwd", "re");
	bool found = file && find_in(file, name, user);
	struct group *group;

	if (file)
		fclose(file);
	file = found ? fopen("/etc/group", "re") : NULL;
	if (!file)
		return found;
	while ((group = fgetgrent(file)))
		for (char **member = group->gr_mem; *member; member++)
			if (!strcmp(*member, user->name))
				add_group(user, group->gr_gid);
	fclose(file);
	return true;
}

static FILE *ask(const char *program, const char *name)
{
	auto_free char *command = text_of("%s -- %s 2>/dev/null", program, name);

	return name[strspn(name, PLAIN_CHARACTERS)] ? NULL : popen(command, "re");
}

static bool find_remote(const char *name, struct user *user)
{
	FILE *answer = ask("/usr/bin/getent passwd", name);
	bool found = answer && find_in(answer, name, user);
	gid_t gid;

	if (answer)
		pclose(answer);
	answer = found ? ask("/usr/bin/id -G", user->name) : NULL;
	if (!answer)
		return found;
	while (fscanf(answer, "%u", &gid) == 1)
		add_group(user, gid);
	pclose(answer);
	return true;
}

void user_by_name(struct user *user, const char *name)
{
	uid_t uid;

	if (find_local(name, user) || find_remote(name, user))
		return;
	if (!parse_id(name, &uid))
		fail(BAD_USAGE, "there is no user '%s': give --user a login name or a number",
		     name);
	*user = (struct user){ .uid = uid, .gid = uid };
}

void user_of_caller(struct user *user)
{
	uid_t uid;
	gid_t gid;

	*user = (struct user){ .uid = geteuid(), .gid = getegid() };
	if (geteuid() || !parse_id(getenv("SUDO_UID"), &uid))
		return;
	user_by_name(user, getenv("SUDO_UID"));
	if (parse_id(getenv("SUDO_GID"), &gid))
		user->gid = gid;
}

int user_become(const struct user *user)
{
	if (user->uid == geteuid())
		return 0;
	if (user->name && (setenv("HOME", user->home, 1) || setenv("USER", user->name, 1) ||
			   setenv("LOGNAME", user->name, 1)))
		return -1;
	if (setgroups(user->group_count, user->groups) ||
	    setresgid(user->gid, user->gid, user->gid))
		return -1;
	return setresuid(user->uid, user->uid, user->uid);
}
