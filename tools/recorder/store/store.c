#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>
#include <zlib.h>

#include "base/messages.h"
#include "store/format.h"

static struct {
	const char *name;
	size_t row_bytes; /* 0 for JSON lines */
	FILE *file;
	uint64_t rows;
	uint64_t synced_rows;
	json_int_t bytes;
	uint32_t checksum;
} streams[STREAM_COUNT] = {
	[STREAM_LEDGER] = { .name = "ledger", .row_bytes = sizeof(struct ledger_row) },
	[STREAM_THREADS] = { .name = "threads", .row_bytes = sizeof(struct thread_row) },
	[STREAM_TICKS] = { .name = "ticks", .row_bytes = sizeof(struct tick_row) },
	[STREAM_SAMPLES] = { .name = "samples", .row_bytes = sizeof(struct sample_row) },
	[STREAM_STACKS] = { .name = "stacks", .row_bytes = sizeof(struct stack_row) },
	[STREAM_NAMES] = { .name = "names" },
	[STREAM_CALIBRATION] = { .name = "calibration" },
	[STREAM_RUNS] = { .name = "runs" },
};

struct name {
	UT_hash_handle hh;
	uint32_t index;
	char text[];
};

static const char *folder_path;
static int folder = -1;
static const struct user *owner;
static struct name *names;
static FILE *checksums;
static uint64_t ticks_ns;

static long written(long result, const char *name)
{
	if (result < 0)
		fail(FAILED, "cannot write %s in %s: %s. Finished runs are kept; %s", name,
		     folder_path, strerror(errno),
		     errno == ENOSPC || errno == EDQUOT ?
			     "free some space, or record elsewhere" :
			     "record into a folder that is left alone");
	return result;
}

/* Some file systems, such as a guest's view of its host, have no owners to set. */
static void hand_over(int fd)
{
	if (owner->uid != geteuid() && fchown(fd, owner->uid, owner->gid) && errno != EPERM)
		written(-1, "an owner");
}

void store_check(const char *path)
{
	DIR *directory = opendir(path);
	struct dirent *entry;

	if (!directory && errno != ENOENT)
		fail(BAD_USAGE, "cannot record into %s: %s. Give -o a new or empty folder", path,
		     strerror(errno));
	while (directory && (entry = readdir(directory)))
		if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
			fail(BAD_USAGE, "%s is not empty: give -o a new folder, or remove this one",
			     path);
	if (directory)
		closedir(directory);
}

/* Open `path` below `base`, making the folders that are missing. -1 on failure. */
static int open_folders(int base, char *path, int flags)
{
	int current = openat(base, *path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (char *part; current >= 0 && (part = strsep(&path, "/"));) {
		auto_close int parent = current;
		bool made = *part && !mkdirat(parent, part, 0777);
		int reason = errno;

		current = openat(parent, *part ? part : ".",
				 O_DIRECTORY | O_CLOEXEC | (made ? O_NOFOLLOW : O_PATH | flags));
		if (current < 0 && !made && reason != EEXIST)
			errno = reason;
		if (current >= 0 && made)
			hand_over(current);
	}
	return current;
}

void store_open(const char *path, const struct user *account)
{
	auto_free char *parts = text_of("%s", path);

	folder_path = path;
	owner = account;
	folder = open_folders(AT_FDCWD, parts, 0);
	if (folder < 0)
		fail(BAD_USAGE, "cannot create %s: %s. Give -o another folder", path,
		     strerror(errno));
	for (int i = 0; i < STREAM_COUNT; i++) {
		auto_free char *name =
			text_of("%s.%s", streams[i].name, streams[i].row_bytes ? "bin" : "jsonl");

		streams[i].file = allocated(fdopen(store_create(name), "w"));
	}
	checksums = allocated(fdopen(store_create("checksums.jsonl"), "w"));
	store_name("");
	store_append(STREAM_STACKS, &(struct stack_row){});
}

/* The folder that holds `name`, and in `leaf` the rest of the name. */
static int open_parent(const char *name, const char **leaf)
{
	const char *slash = strrchr(name, '/');
	auto_free char *parts = text_of("%.*s", slash ? (int)(slash - name) : 0, name);

	*leaf = slash ? slash + 1 : name;
	return written(open_folders(folder, parts, O_NOFOLLOW), name);
}

int store_create(const char *name)
{
	const char *leaf;
	auto_close int parent = open_parent(name, &leaf);
	int fd = written(
		openat(parent, leaf, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666), name);

	hand_over(fd);
	return fd;
}

void store_write(const char *name, const void *bytes, size_t length)
{
	auto_close int fd = store_create(name);

	for (size_t done = 0; done < length;)
		done += written(TEMP_FAILURE_RETRY(write(fd, (char *)bytes + done, length - done)),
				name);
}

void store_remove(const char *name)
{
	const char *leaf;
	auto_close int parent = open_parent(name, &leaf);

	if (unlinkat(parent, leaf, 0) && errno != ENOENT)
		written(-1, name);
}

void store_manifest(const json_t *manifest)
{
	auto_free char *text = allocated(json_dumps(manifest, JSON_INDENT(2)));

	store_write("manifest.new", text, strlen(text));
	written(renameat(folder, "manifest.new", folder, "manifest.json"), "manifest.json");
}

static void add_bytes(enum stream stream, const void *bytes, size_t length)
{
	if (!fwrite(bytes, length, 1, streams[stream].file))
		written(-1, streams[stream].name);
	streams[stream].bytes += length;
	streams[stream].checksum = crc32(streams[stream].checksum, bytes, length);
}

void store_append(enum stream stream, const void *row)
{
	const struct tick_row *tick = stream == STREAM_TICKS ? row : NULL;

	if (tick)
		ticks_ns += (uint64_t)tick->end_ns - tick->start_ns;
	add_bytes(stream, row, streams[stream].row_bytes);
	streams[stream].rows++;
}

void store_append_json(enum stream stream, json_t *line)
{
	auto_free char *text =
		allocated(json_dumps(allocated(line), JSON_COMPACT | JSON_ENCODE_ANY));

	add_bytes(stream, text, strlen(text));
	add_bytes(stream, "\n", 1);
	json_decref(line);
	streams[stream].rows++;
}

uint64_t store_rows(enum stream stream)
{
	return streams[stream].rows;
}

size_t store_row_bytes(enum stream stream)
{
	return streams[stream].row_bytes;
}

uint64_t store_ticks_ns(void)
{
	return ticks_ns;
}

const char *store_stream_name(enum stream stream)
{
	return streams[stream].name;
}

/* Of what is on disk already, so a line that a crash loses only leaves the last run unchecked. */
static void store_checksums(void)
{
	json_auto_t *line = allocated(json_object());

	for (int i = 0; i < STREAM_COUNT; i++)
		json_object_set_new(
			line, streams[i].name,
			json_pack("[II]", streams[i].bytes, (json_int_t)streams[i].checksum));
	if (json_dumpf(line, checksums, JSON_COMPACT) || fputc('\n', checksums) == EOF ||
	    fflush(checksums))
		written(-1, "checksums");
}

void store_sync(void)
{
	bool ends_run = streams[STREAM_RUNS].synced_rows < streams[STREAM_RUNS].rows;
	bool ends_calibration =
		streams[STREAM_CALIBRATION].synced_rows < streams[STREAM_CALIBRATION].rows;

	for (int i = 0; i < STREAM_COUNT; i++) {
		if (streams[i].synced_rows == streams[i].rows)
			continue;
		if (fflush(streams[i].file) || fdatasync(fileno(streams[i].file)))
			written(-1, streams[i].name);
		streams[i].synced_rows = streams[i].rows;
	}
	if (ends_run || ends_calibration)
		store_checksums();
}

uint32_t store_name(const char *text)
{
	size_t length = strlen(text);
	struct name *name;

	HASH_FIND(hh, names, text, length, name);
	if (!name) {
		name = allocated(calloc(1, sizeof(*name) + length + 1));
		memcpy(name->text, text, length);
		name->index = store_rows(STREAM_NAMES);
		HASH_ADD_KEYPTR(hh, names, name->text, length, name);
		store_append_json(STREAM_NAMES, json_text(text));
	}
	return name->index;
}

/* How many bytes the character at `text` has, or 0 if they are not UTF-8. */
static size_t character_bytes(const char *text)
{
	unsigned char lead = *text;
	size_t length = strnlen(text, lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);
	json_auto_t *valid = json_stringn(text, length);

	return valid ? length : 0;
}

json_t *json_text(const char *text)
{
	json_t *valid = text ? json_string(text) : json_null();
	auto_free char *spelled = NULL;
	char *end;

	if (valid)
		return valid;
	end = spelled = allocated(calloc(strlen(text) + 1, 4));
	while (*text) {
		size_t length = character_bytes(text);

		if (length)
			end = mempcpy(end, text, length);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*text);
		text += length ?: 1;
	}
	return allocated(json_string(spelled));
}

json_t *json_texts(char *const *texts)
{
	json_t *list = allocated(json_array());

	for (; *texts; texts++)
		json_array_append_new(list, json_text(*texts));
	return list;
}
