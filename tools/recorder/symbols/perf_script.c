/*
 * A sample is a line "COMM TID SECONDS.NANOSECONDS: PERIOD", then a line for each frame, leaf
 * first: a tab, then "ADDRESS SYMBOL+0xOFFSET (FILE)". An empty line ends it. perf escapes nothing,
 * so a name may start with a tab or break a line in two.
 */
#include "symbols/perf_script.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/messages.h"
#include "symbols/jit_map.h"
#include "symbols/stack_table.h"

#define MAX_BROKEN_BYTES 4096
/* A name with line breaks can pass for a sample. No true one stands for this much. */
#define MAX_WEIGHT (1LL << 40)
#define LOSS " PERF_RECORD_LOST lost "

struct sample {
	struct sample_row row;
	char process[COMM_BYTES + 1];
	struct frame frames[MAX_DEPTH];
	size_t depth;
};

/* The start of the last word before `end`. */
static const char *word_before(const char *text, const char *end)
{
	while (end > text && strchr(" \n", end[-1]))
		end--;
	while (end > text && end[-1] != ' ')
		end--;
	return end;
}

/* From the right, because a name may hold spaces and digits. False if it is not whole yet. */
static bool read_heading(const char *text, struct sample *sample)
{
	const char *period = word_before(text, text + strlen(text));
	const char *time = word_before(text, period), *tid = word_before(text, time), *end = tid;
	long long seconds, nanoseconds;
	int length = 0;

	if (tid == time || sscanf(time, "%10lld.%9lld:%n", &seconds, &nanoseconds, &length) != 2 ||
	    length < (int)strlen("0.123456789:") || seconds < 0 || seconds > INT32_MAX ||
	    nanoseconds < 0)
		return false;
	sample->row.weight = atoll(period);
	sample->row.time_ns = seconds * SECOND + nanoseconds;
	sample->row.own_tid = atoi(tid);
	while (end > text && end[-1] == ' ')
		end--;
	snprintf(sample->process, sizeof(sample->process), "%.*s", (int)(end - text), text);
	return true;
}

static char *last_of(char *text, const char *wanted)
{
	char *last = NULL;

	while ((text = strstr(text, wanted)))
		last = text++;
	return last;
}

/* A JIT map is named after the pid, which changes with each run. */
static const char *module_of(const char *file)
{
	return fnmatch("perf-[0-9]*.map", basename(file), 0) ? basename(file) : JIT_MODULE;
}

static void read_frame(char *line, struct sample *sample)
{
	struct symbol symbol = {};
	uint64_t address = strtoull(line, &symbol.name, 16);
	char *file = last_of(symbol.name, " (/") ?: last_of(symbol.name, " ("), *offset;
	bool in_kernel = (int64_t)address < 0;

	/* The unwinder ends a stack that it could not finish with an address of all ones. */
	if (!file || address == UINT64_MAX || sample->depth == MAX_DEPTH)
		return;
	*file = '\0';
	file += 2;
	*(strrchr(file, ')') ?: file) = '\0';
	symbol.name += strspn(symbol.name, " ");
	offset = last_of(symbol.name, "+0x");
	if (offset)
		*offset++ = '\0';
	if (!sample->depth && in_kernel)
		sample->row.flags = SAMPLE_KERNEL;
	/* Only a symbol has an offset, so no kernel address can slip in as a name. */
	sample->frames[sample->depth++] = frame_of(
		in_kernel ? FRAME_KERNEL : FRAME_USER, offset ? &symbol : NULL,
		in_kernel ? "[kernel]" : module_of(file), offset ? strtoul(offset, NULL, 16) : 0);
}

static void finish(struct sample *sample, enum role role)
{
	sample->row.role = role;
	if (sample->depth && seems_cut_short(sample->frames, sample->depth))
		sample->row.flags |= SAMPLE_CUT_SHORT;
	if (sample->row.weight > 0 && sample->row.weight < MAX_WEIGHT)
		store_sample(sample->row, sample->process, sample->frames, sample->depth);
	sample->row = (struct sample_row){};
	sample->depth = 0;
}

static bool ends_frame(const char *text)
{
	size_t length = strlen(text);

	return length > 2 && !strcmp(text + length - 2, ")\n") && strstr(text, " (");
}

uint64_t perf_script_store(FILE *script, enum role role)
{
	auto_free struct sample *sample = allocated(calloc(1, sizeof(*sample)));
	auto_free char *line = NULL;
	auto_free char *unfinished = NULL;
	bool in_sample = false;
	size_t capacity = 0;
	uint64_t lost = 0;

	while (getline(&line, &capacity, script) > 0) {
		char *text = text_of("%s%s", unfinished ?: "", line);
		const char *loss = in_sample ? NULL : strstr(text, LOSS);
		bool whole = true;

		if (!strcmp(text, "\n")) {
			finish(sample, role);
			in_sample = false;
		} else if (loss) {
			lost += strtoull(loss + strlen(LOSS), NULL, 10);
		} else if (!in_sample) {
			whole = in_sample = read_heading(text, sample);
		} else if (ends_frame(text)) {
			read_frame(text, sample);
		} else {
			whole = false;
		}
		free(unfinished);
		unfinished = whole || strlen(text) > MAX_BROKEN_BYTES ? NULL : text;
		if (!unfinished)
			free(text);
	}
	finish(sample, role);
	return lost < UINT32_MAX ? lost : UINT32_MAX;
}
