/* Comparisons for qsort(), which put the smallest number first, and a search in sorted arrays. */
#ifndef KERNTAX_ORDER_H
#define KERNTAX_ORDER_H

#include <stddef.h>
#include <stdint.h>

/* For how many `i` below `count` the `condition` holds. Those must be the first ones. */
#define COUNT_LEADING(i, count, condition)             \
	({                                             \
		size_t low_ = 0, high_ = (count);      \
		while (low_ < high_) {                 \
			size_t i = (low_ + high_) / 2; \
			if (condition)                 \
				low_ = i + 1;          \
			else                           \
				high_ = i;             \
		}                                      \
		low_;                                  \
	})

static inline int by_int64(const void *first, const void *second)
{
	const int64_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

static inline int by_double(const void *first, const void *second)
{
	const double *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

#endif
