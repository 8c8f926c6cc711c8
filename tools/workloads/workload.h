/* What the small workloads share. */
#ifndef KERNTAX_WORKLOAD_H
#define KERNTAX_WORKLOAD_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((long)getpagesize())

/* The result of a call that returns a negative number on failure. */
#define must(call)                           \
	({                                   \
		long result_ = (long)(call); \
		if (result_ < 0)             \
			err(1, "%s", #call); \
		result_;                     \
	})

static inline long number_argument(int argc, char **argv, int index, const char *usage)
{
	char *end = NULL;
	long number = index < argc ? strtol(argv[index], &end, 10) : -1;

	if (number < 0 || end == argv[index] || *end)
		errx(2, "usage: %s %s", argv[0], usage);
	return number;
}

static inline long positive_argument(int argc, char **argv, int index, const char *usage)
{
	long number = number_argument(argc, argv, index, usage);

	if (!number)
		errx(2, "usage: %s %s", argv[0], usage);
	return number;
}

/* The entry of `table`, an array of structs, whose name is that argument. */
#define named_argument(argc, argv, index, table, usage)                                           \
	({                                                                                        \
		size_t at_ = 0, count_ = sizeof(table) / sizeof(*(table));                        \
		while (at_ < count_ && (index >= argc || strcmp(argv[index], (table)[at_].name))) \
			at_++;                                                                    \
		if (at_ == count_)                                                                \
			errx(2, "usage: %s %s", argv[0], usage);                                  \
		&(table)[at_];                                                                    \
	})

/* A number that looks random, and is the same for the same value. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ULL + 1;
	return value ^ value >> 29;
}

/* Each faults once, when it is first touched. */
static inline char *fresh_pages(long count)
{
	char *pages = (char *)must(mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	/* Refused only by kernels that have no huge pages to begin with. */
	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	return pages;
}

#endif
