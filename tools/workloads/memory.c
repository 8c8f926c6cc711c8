/*
 * A worker (worker.h) that passes over SIZE_KIB of memory until it has covered TOTAL_MIB. Faulting
 * the memory in is its preparation, so the work itself never enters the kernel.
 */
#include "worker.h"

#define USAGE "memcpy|memset|read|write|mixed SIZE_KIB TOTAL_MIB"

/* Each makes one pass, and returns whether memory held what it should. */
struct operation {
	const char *name;
	int (*pass)(uint64_t number);
};

static const struct operation *operation;
static volatile uint64_t *words;
static long count, passes;

/* From one half to the other, so that the footprint is that of the other operations. */
static int copy(uint64_t number)
{
	words[count / 2 - 1] = number;
	memcpy((void *)(words + count / 2), (void *)words, count / 2 * sizeof(*words));
	return words[count - 1] == number;
}

static int set(uint64_t number)
{
	memset((void *)words, number, count * sizeof(*words));
	return words[count - 1] == (uint8_t)number * 0x0101010101010101ULL;
}

static int load(uint64_t number)
{
	volatile uint64_t *word = words, *end = words + count;
	uint64_t sum = 0;

	for (; word < end; word += 4)
		sum += word[0] + word[1] + word[2] + word[3];
	return sum == (uint64_t)count;
}

static int store(uint64_t number)
{
	for (volatile uint64_t *word = words, *end = words + count; word < end; word += 4) {
		word[0] = number;
		word[1] = number;
		word[2] = number;
		word[3] = number;
	}
	return words[count - 1] == number;
}

static int update(uint64_t number)
{
	uint64_t before = words[count - 1];

	for (volatile uint64_t *word = words, *end = words + count; word < end; word += 4) {
		word[0]++;
		word[1]++;
		word[2]++;
		word[3]++;
	}
	return words[count - 1] == before + 1;
}

static const struct operation operations[] = {
	{ "memcpy", copy }, { "memset", set },	 { "read", load },
	{ "write", store }, { "mixed", update },
};

static const char *work(void)
{
	for (long number = 0; number < passes; number++) {
		if (!operation->pass(number))
			return complaint("memory is wrong after pass %ld", number);
	}
	return DONE;
}

int main(int argc, char **argv)
{
	long size_kib = positive_argument(argc, argv, 2, USAGE);

	operation = named_argument(argc, argv, 1, operations, USAGE);
	passes = positive_argument(argc, argv, 3, USAGE) * 1024 / size_kib;
	if (!passes)
		errx(2, "the total of %s MiB is less than one pass over %ld KiB", argv[3],
		     size_kib);
	count = size_kib * 1024 / sizeof(*words);
	words = (uint64_t *)fresh_pages(size_kib * 1024 / PAGE + 1);
	for (long i = 0; i < count; i++)
		words[i] = 1;
	serve(work);
}
