/* Nothing is stored. Each row is held to what the reader of recordings would accept. */
#include "surroundings.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/format.h"
#include "store/manifest.h"
#include "store/run_line.h"
#include "store/side_rows.h"
#include "store/store.h"
#include "symbols/demangling.h"

#define LARGEST_NUMBER (1LL << 62)

jmp_buf *on_refusal;

uint64_t take(struct input *input, size_t bytes)
{
	uint64_t number = 0;

	for (size_t i = 0; i < bytes && input->size; i++, input->size--)
		number |= (uint64_t)*input->bytes++ << 8 * i;
	return number;
}

char *as_text(const uint8_t *bytes, size_t size)
{
	return allocated(strndup((const char *)bytes, size));
}

int the_file(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = check(memfd_create("input", 0), "make a file");
	return fd;
}

void empty_the_file(void)
{
	check(ftruncate(the_file(), 0) | lseek(the_file(), 0, SEEK_SET), "empty the file");
}

void append_to_the_file(const void *bytes, size_t size)
{
	check(write(the_file(), bytes, size), "write the file");
}

int __wrap_open_regular(int directory, const char *path, int flags)
{
	return dup(the_file());
}

int __wrap_open_regular_in(int root, const char *path)
{
	return dup(the_file());
}

_Noreturn void __wrap_fail(enum exit_status status, const char *format, ...)
{
	if (on_refusal && status == BAD_USAGE)
		longjmp(*on_refusal, 1);
	fprintf(stderr, "the recorder gave up: %s\n", format);
	abort();
}

/* Always the same, or the tree of stacks would grow for as long as the fuzzer runs. */
uint32_t store_name(const char *text)
{
	assert(strlen(text) <= MAX_NAME_BYTES + strlen("[]"));
	return 1;
}

uint64_t store_rows(enum stream stream)
{
	return 1;
}

void store_append(enum stream stream, const void *row)
{
	const struct sample_row *sample = row;
	const struct tick_row *tick = row;

	if (stream == STREAM_SAMPLES) {
		assert(sample->time_ns >= 0 && sample->time_ns <= LARGEST_NUMBER);
		assert(sample->weight > 0 && sample->weight <= LARGEST_NUMBER);
	} else if (stream == STREAM_TICKS) {
		assert(tick->start_ns > 0 && tick->start_ns <= tick->end_ns);
		assert(tick->end_ns <= now_ns());
	}
}

void side_rows_append(int side, enum stream stream, const void *row)
{
	store_append(stream, row);
}

void add_loss(json_t *lost, const char *reason, uint64_t amount)
{
	assert(amount < 1LL << 48);
}

void manifest_warn(const char *code, const char *format, ...)
{
}

void manifest_add_build_id(const char *hex)
{
	assert(*hex && !hex[strspn(hex, "0123456789abcdef")]);
}
