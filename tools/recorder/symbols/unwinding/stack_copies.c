#include "symbols/unwinding/stack_copies.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/messages.h"
#include "base/order.h"

/* Copies pile up only while their threads sleep. Beyond this, the oldest is dropped. */
#define MAX_PIECES ((256 << 20) / PIECE_BYTES)

/* A thread's latest. */
struct stack_copy {
	UT_hash_handle hh;
	uint32_t slot;
	uint64_t time_ns;
	size_t count;
	struct stack_piece *pieces[MAX_STACK_PIECES]; /* by address */
};

static struct stack_copy *copies;
static size_t piece_count;

static struct stack_copy *find(uint32_t slot)
{
	struct stack_copy *copy;

	HASH_FIND(hh, copies, &slot, sizeof(slot), copy);
	return copy;
}

static void drop(struct stack_copy *copy)
{
	piece_count -= copy->count;
	while (copy->count)
		free(copy->pieces[--copy->count]);
	HASH_DEL(copies, copy);
	free(copy);
}

void stack_copies_add(struct stack_piece *piece)
{
	struct stack_copy *copy;
	size_t place;

	if (piece_count == MAX_PIECES)
		drop(copies);
	copy = find(piece->slot);
	if (copy && (copy->time_ns != piece->time_ns || copy->count == MAX_STACK_PIECES)) {
		drop(copy);
		copy = NULL;
	}
	if (!copy) {
		copy = allocated(malloc(sizeof(*copy)));
		copy->slot = piece->slot;
		copy->time_ns = piece->time_ns;
		copy->count = 0;
		HASH_ADD(hh, copies, slot, sizeof(copy->slot), copy);
	}
	for (place = copy->count++; place && copy->pieces[place - 1]->address > piece->address;
	     place--)
		copy->pieces[place] = copy->pieces[place - 1];
	copy->pieces[place] = piece;
	piece_count++;
}

const struct stack_copy *stack_copy_of(const struct sample_record *sample)
{
	struct stack_copy *copy = find(sample->slot);

	return copy && copy->time_ns == sample->time_ns ? copy : NULL;
}

void stack_copies_drop(const struct sample_record *sample)
{
	if (stack_copy_of(sample))
		drop(find(sample->slot));
}

void stack_copies_clear(void)
{
	while (copies)
		drop(copies);
}

bool stack_copy_read(const struct stack_copy *copy, uint64_t address, unsigned int size,
		     uint64_t *value)
{
	size_t before;
	const struct stack_piece *piece;
	uint32_t narrow;

	before = COUNT_LEADING(i, copy ? copy->count : 0, copy->pieces[i]->address <= address);
	piece = before ? copy->pieces[before - 1] : NULL;
	if (!piece || piece->size < size || address - piece->address > piece->size - size)
		return false;
	if (size == sizeof(*value)) {
		memcpy(value, piece->bytes + (address - piece->address), sizeof(*value));
	} else {
		memcpy(&narrow, piece->bytes + (address - piece->address), sizeof(narrow));
		*value = narrow;
	}
	return true;
}
