/* Reading DWARF's numbers from bytes that may be malformed. */
#ifndef KERNTAX_CURSOR_H
#define KERNTAX_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After a read past the end it has failed, and every further read gives 0. */
struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline uint64_t cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
	return 0;
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor take_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (cursor->failed || size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return *cursor;
	}
	cursor->at += size;
	return (struct cursor){ start, cursor->at, false };
}

/* Little-endian, of 1 to 8 bytes. */
static inline uint64_t take_unsigned(struct cursor *cursor, unsigned int size)
{
	uint64_t number = 0;

	if (size > cursor_left(cursor))
		return cursor_fail(cursor);
	for (unsigned int i = 0; i < size; i++)
		number |= (uint64_t)*cursor->at++ << 8 * i;
	return number;
}

/* Signed numbers are returned modulo 2^64, so that no sum of them can overflow. */
static inline uint64_t sign_extended(uint64_t number, unsigned int bits)
{
	return bits < 64 && number >> (bits - 1) & 1 ? number | ~0ULL << bits : number;
}

static inline uint64_t take_signed(struct cursor *cursor, unsigned int size)
{
	return sign_extended(take_unsigned(cursor, size), 8 * size);
}

static inline uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t number = 0;

	for (unsigned int bits = 0; bits < 64; bits += 7) {
		uint64_t byte = take_unsigned(cursor, 1);

		number |= (byte & 0x7f) << bits;
		if (!(byte & 0x80))
			return is_signed ? sign_extended(number, bits + 7) : number;
	}
	return cursor_fail(cursor);
}

static inline uint64_t take_uleb(struct cursor *cursor)
{
	return take_leb128(cursor, false);
}

static inline uint64_t take_sleb(struct cursor *cursor)
{
	return take_leb128(cursor, true);
}

#endif
