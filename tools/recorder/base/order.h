/* Comparisons for qsort(), which put the smallest number first. */
#ifndef KERNTAX_ORDER_H
#define KERNTAX_ORDER_H

#include <stdint.h>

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
