/* What the harnesses have in place of the rest of the recorder, and their ways to take input. */
#ifndef KERNTAX_SURROUNDINGS_H
#define KERNTAX_SURROUNDINGS_H

#include <assert.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"

/* Above the kernel's largest, so that nothing in /proc answers to it. */
#define NO_SUCH_PID (1 << 23)

struct input {
	const uint8_t *bytes;
	size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A little-endian number of up to 8 bytes. Zeros once the input is used up. */
uint64_t take(struct input *input, size_t bytes);
char *as_text(const uint8_t *bytes, size_t size);

/* Whatever path the recorder opens, it gets this file and no other. */
int the_file(void);
void empty_the_file(void);
void append_to_the_file(const void *bytes, size_t size);

/* Where fail() goes. While it is NULL, giving up is a finding. */
extern jmp_buf *on_refusal;

#endif
