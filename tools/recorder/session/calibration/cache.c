#include "session/calibration/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "base/messages.h"
#include "probes/features.h"
#include "store/store.h"

#define FOLDER "/run/kerntax-calibration"
#define PREFIX "calibration-"
#define MOST_AGE_S (24 * 3600)

/* The boot, and what can be changed while it lasts. */
static const char *const settings[] = {
	"/proc/sys/kernel/{random/boot_id,bpf_stats_enabled,perf_event_max_sample_rate}",
	"/proc/sys/net/core/bpf_jit_{enable,harden}",
	"/sys/devices/system/cpu/{online,smt/control,smt/active,vulnerabilities/*}",
	"/sys/devices/system/cpu/{cpufreq/boost,intel_pstate/no_turbo,cpu0/microcode/version}",
	"/sys/devices/system/cpu/cpufreq/policy*/scaling_{governor,min_freq,max_freq}",
	"/sys/devices/system/cpu/cpufreq/policy*/energy_performance_preference",
	"/sys/devices/system/clocksource/clocksource0/current_clocksource",
	"/sys/kernel/{mm/transparent_hugepage/enabled,tracing/current_tracer,livepatch/*/enabled}",
};

static void describe_machine(FILE *key)
{
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		glob_t found;

		if (glob(settings[i], GLOB_BRACE, NULL, &found))
			continue;
		for (size_t j = 0; j < found.gl_pathc; j++) {
			auto_free char *text = read_text(found.gl_pathv[j]);

			fprintf(key, "%s: %s", found.gl_pathv[j], text ?: "\n");
		}
		globfree(&found);
	}
	fprintf(key, "other tracer: %s\n", other_tracer() ?: "none");
}

static void describe_recorder(FILE *key, const struct options *o)
{
	struct stat program = {};

	if (stat("/proc/self/exe", &program))
		program.st_ino = getpid(); /* an unknown build is like no other */
	fprintf(key, "recorder: %lu %lu %ld %ld.%ld\n", program.st_dev, program.st_ino,
		program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec);
	fprintf(key, "seccomp: %d\nsampler: %d at %ld Hz\n", prctl(PR_GET_SECCOMP), o->perf_sampler,
		(long)o->frequency);
}

char *cache_key(const struct calibration *c)
{
	char *text;
	size_t length;
	FILE *key = allocated(open_memstream(&text, &length));

	fprintf(key, "group: %s\nkind of CPU: %s\nsecond CPU: %d\n", c->group, c->choice.kind,
		c->choice.other_cpu >= 0);
	/* Modes are compared with each other, so all come from one recording or none does. */
	for (int i = 0; i < c->mode_count; i++)
		fprintf(key, "mode: %s, %s, %s\n", c->modes[i].setting,
			c->modes[i].speculation.store_bypass,
			c->modes[i].speculation.indirect_branch);
	describe_recorder(key, c->options);
	describe_machine(key);
	return allocated(fclose(key) ? NULL : text);
}

/* -1 unless it is a folder that nobody else can look into or change. */
static int open_folder(void)
{
	const char *path = getenv("KERNTAX_CALIBRATION_CACHE") ?: FOLDER;
	struct stat status;
	int folder;

	mkdir(path, 0700);
	folder = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 ||
	    (!fstat(folder, &status) && status.st_uid == geteuid() && !(status.st_mode & 077)))
		return folder;
	close(folder);
	return -1;
}

static char *name_of(const char *key)
{
	return text_of(PREFIX "%08lx.json", crc32(0, (const Bytef *)key, strlen(key)));
}

static bool is_old(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	       labs(time(NULL) - status.st_mtime) > MOST_AGE_S;
}

json_t *cache_load(const char *key)
{
	auto_close int folder = open_folder(), fd = -1;
	auto_free char *name = name_of(key), *text = NULL;
	json_auto_t *saved = NULL, *wanted = json_text(key);

	if (folder < 0 || is_old(folder, name))
		return NULL;
	fd = open_regular(folder, name, O_NOFOLLOW);
	text = fd < 0 ? NULL : read_rest(fd, 64 << 20, NULL);
	saved = text ? json_loads(text, 0, NULL) : NULL;
	if (!json_equal(json_object_get(saved, "key"), wanted))
		return NULL;
	return json_incref(json_object_get(saved, "value"));
}

/* Also what a killed recorder left half written, and other boots' where /run is on a disk. */
static void remove_old_files(int folder)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!strncmp(name, PREFIX, strlen(PREFIX)) && is_old(folder, name))
			unlinkat(folder, name, 0);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

void cache_save(const char *key, json_t *value)
{
	auto_close int folder = open_folder(), fd = -1;
	auto_free char *name = name_of(key), *draft = text_of("%s.%d", name, getpid());
	json_auto_t *saved = allocated(json_pack("{so sO}", "key", json_text(key), "value", value));
	auto_free char *text = allocated(json_dumps(saved, JSON_COMPACT));

	if (folder < 0)
		return;
	remove_old_files(folder);
	fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && (write(fd, text, strlen(text)) != (ssize_t)strlen(text) ||
			renameat(folder, draft, folder, name)))
		unlinkat(folder, draft, 0);
}
