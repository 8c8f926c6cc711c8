/*
 * A sample is a line "COMM TID SECONDS.NANOSECONDS: PERIOD", then a line for each frame, leaf
 * first: a tab, then "ADDRESS SYMBOL+0xOFFSET (FILE)".
 */
#include "perf_script.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "messages.h"
#include "stack_table.h"

#define MAX_DEPTH 512

struct sample {
	struct sample_row row;
	char process[COMM_BYTES + 1];
	struct frame frames[MAX_DEPTH];
	size_t depth;
};

/* Cut the last word off `line`, and return it. */
static char *take_last_word(char *line)
{
	char *end = line + strlen(line), *word;

	while (end > line && strchr(" \n", end[-1]))
		*--end = '\0';
	word = strrchr(line, ' ');
	if (!word)
		return end;
	*word = '\0';
	return word + 1;
}

/* From the right, because a name may hold spaces and digits. */
static void read_heading(char *line, struct sample *sample)
{
	long long seconds, nanoseconds;

	sample->row.weight = atoll(take_last_word(line));
	if (sscanf(take_last_word(line), "%10lld.%9lld:", &seconds, &nanoseconds) != 2 ||
	    seconds < 0 || seconds > INT32_MAX) {
		sample->row.weight = 0;
		return;
	}
	sample->row.time_ns = seconds * SECOND + nanoseconds;
	sample->row.own_tid = atoi(take_last_word(line));
	line += strspn(line, " ");
	for (size_t length = strlen(line); length && line[length - 1] == ' ';)
		line[--length] = '\0';
	snprintf(sample->process, sizeof(sample->process), "%s", line);
}

static char *last_of(char *text, const char *wanted)
{
	char *last = NULL;

	while ((text = strstr(text, wanted)))
		last = text++;
	return last;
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
		in_kernel ? "[kernel]" : basename(file), offset ? strtoul(offset, NULL, 16) : 0);
}

static void finish(struct sample *sample, enum role role)
{
	sample->row.role = role;
	if (sample->row.weight > 0)
		store_sample(sample->row, sample->process, sample->frames, sample->depth);
	sample->row = (struct sample_row){};
	sample->depth = 0;
}

uint64_t perf_script_store(FILE *script, enum role role)
{
	auto_free struct sample *sample = allocated(calloc(1, sizeof(*sample)));
	auto_free char *line = NULL;
	size_t capacity = 0;
	uint64_t lost = 0;

	while (getline(&line, &capacity, script) > 0) {
		const char *loss = *line == '\t' ? NULL : strstr(line, " PERF_RECORD_LOST lost ");

		if (*line == '\t') {
			read_frame(line, sample);
			continue;
		}
		finish(sample, role);
		if (loss)
			lost += strtoull(loss + strlen(" PERF_RECORD_LOST lost "), NULL, 10);
		else
			read_heading(line, sample);
	}
	finish(sample, role);
	return lost;
}
