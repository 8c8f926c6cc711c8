/*
 * The recording's folder: its files, its append-only streams and its table of names.
 *
 * The workload's user may own the folder. So every file is made anew, through a descriptor that
 * was opened before the workload ran, and no link is ever followed.
 */
#ifndef KERNTAX_STORE_H
#define KERNTAX_STORE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/users.h"

enum stream {
	/* Rows of the structs in format.h. A run names its range in each of the first four. */
	STREAM_LEDGER,
	STREAM_THREADS,
	STREAM_TICKS,
	STREAM_SAMPLES,
	STREAM_STACKS,
	/* JSON lines. */
	STREAM_NAMES,
	STREAM_CALIBRATION,
	STREAM_RUNS,
	STREAM_COUNT,
};

#define RUN_STREAMS (STREAM_SAMPLES + 1)

/* Fail unless `path` is free to record into. Creates nothing. */
void store_check(const char *path);
void store_open(const char *path, const struct user *owner);

/* A new file, with the folders above it. The caller closes it. */
int store_create(const char *name);
void store_write(const char *name, const void *bytes, size_t length);
void store_remove(const char *name);
/* Replace manifest.json in one step. */
void store_manifest(const json_t *manifest);

void store_append(enum stream stream, const void *row);
/* Takes the reference. */
void store_append_json(enum stream stream, json_t *line);
uint64_t store_rows(enum stream stream);
size_t store_row_bytes(enum stream stream);
/* The length of all ticks so far. It may wrap around. */
uint64_t store_ticks_ns(void);
const char *store_stream_name(enum stream stream);
/* Return once everything appended is on disk. */
void store_sync(void);

/* The index of `text` in the table of names. The empty name is 0. */
uint32_t store_name(const char *text);
/* A JSON string from any bytes: what is not UTF-8 is spelled \xNN. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_texts(char *const *texts);

#endif
