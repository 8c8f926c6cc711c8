/*
 * Copying the part of a user stack that is in use, for the recorder to unwind. Tables in BPF would
 * save the copy, but a short-lived process would be gone before its tables were loaded.
 */
#ifndef KERNTAX_USER_STACKS_BPF_H
#define KERNTAX_USER_STACKS_BPF_H

#include "follow.bpf.h"

/* A stack's end is believed if it is this near. Linux maps nothing within 128 MiB of the main one.
 */
#define MAX_STACK_BYTES (64 << 20)
/* Copied of a stack whose end is unknown, and of each end of one that is too large. */
#define END_PIECES 4
/* Beyond those two ends, a CPU copies one piece in this time, and may save up for so many. */
#define NS_FOR_A_PIECE 50000
#define MAX_SAVED_PIECES 4096
#define SHORT_PIECE_BYTES 1024
/* Copies leave the last quarter of a ring to the records that have weight. */
#define QUARTERS_FOR_COPIES 3

/* The time up to which each CPU has spent its allowance. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} copying_paid_until SEC(".maps");

/*
 * A stack can be read only as its thread leaves the CPU, and whether the wait is sent is known only
 * as it comes back. PARKED_PIECES of it wait here in between. Any others are sent at once.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_piece);
} parked_pieces SEC(".maps");

/* Whose stack is copied: the sample with this slot and time. */
struct copying {
	__u32 slot;
	__u64 time_ns;
};

enum piece_fate {
	PIECE_MISSED, /* as when its page is not in memory */
	PIECE_SENT,
	PIECE_PARKED,
};

#define STOPS_AT_GAP (1ULL << 32)

static __always_inline void *ring_for_copies(void)
{
	void *ring = own_ring();

	return ring && parts_filled(ring, 4) < QUARTERS_FOR_COPIES ? ring : NULL;
}

static __always_inline struct stack_piece *parked_piece(__u32 slot, __u32 number)
{
	__u32 index = (slot - 1) * PARKED_PIECES + number;

	return number < PARKED_PIECES ? bpf_map_lookup_elem(&parked_pieces, &index) : NULL;
}

static __always_inline bool fill_piece(struct stack_piece *piece, const struct copying *c,
				       __u64 address, __u64 size, const __u64 room)
{
	piece->type = RECORD_STACK_PIECE;
	piece->slot = c->slot;
	piece->time_ns = c->time_ns;
	piece->address = address;
	piece->size = size;
	barrier_var(size);
	return size <= room && !bpf_probe_read_user(piece->bytes, size, (void *)address);
}

/* Straight into the ring, where only a constant size can be reserved. */
static __always_inline bool send_piece(const struct copying *c, __u64 address, __u64 size,
				       const __u64 room)
{
	const __u64 bytes = offsetof(struct stack_piece, bytes) + room;
	void *ring = ring_for_copies();
	struct stack_piece *piece = NULL;
	__u64 wakeup;

	if (!ring)
		return false;
	wakeup = wakeup_for(ring, bytes);
	for_each_try {
		piece = bpf_ringbuf_reserve(ring, bytes, 0);
		if (piece)
			break;
	}
	if (!piece)
		return false;
	if (!fill_piece(piece, c, address, size, room)) {
		bpf_ringbuf_discard(piece, wakeup);
		return false;
	}
	bpf_ringbuf_submit(piece, wakeup);
	return true;
}

/* As far as its page goes. It is parked as the thread's piece `number`, if there is room for that.
 */
__noinline int copy_piece(__u32 slot, __u64 time_ns, __u64 address, __u64 end, __u32 number)
{
	__u64 size = PIECE_BYTES - address % PIECE_BYTES;
	struct stack_piece *parked = parked_piece(slot, number);
	const struct copying c = { slot, time_ns };

	if (size > end - address)
		size = end - address;
	if (parked)
		return fill_piece(parked, &c, address, size, PIECE_BYTES) ? PIECE_PARKED :
									    PIECE_MISSED;
	if (size <= SHORT_PIECE_BYTES)
		return send_piece(&c, address, size, SHORT_PIECE_BYTES) ? PIECE_SENT : PIECE_MISSED;
	return send_piece(&c, address, size, PIECE_BYTES) ? PIECE_SENT : PIECE_MISSED;
}

/* `parked` is the number of pieces that are parked so far, and may have STOPS_AT_GAP added. */
__noinline int copy_pieces(__u32 slot, __u64 time_ns, __u64 address, __u64 end, __u64 parked)
{
	for (int i = 0; i < MAX_STACK_PIECES && address < end; i++) {
		__u32 fate = copy_piece(slot, time_ns, address, end, parked);

		if (fate == PIECE_MISSED && parked & STOPS_AT_GAP)
			break;
		parked += fate / PIECE_PARKED;
		address = (address | (PIECE_BYTES - 1)) + 1;
	}
	return parked;
}

static __always_inline bool can_afford(__u64 pieces, __u64 time_ns)
{
	__u64 *paid_until_ns = only_value(&copying_paid_until);
	__u64 saved_ns;

	if (!paid_until_ns)
		return false;
	saved_ns = time_ns - *paid_until_ns;
	if (saved_ns > MAX_SAVED_PIECES * NS_FOR_A_PIECE)
		saved_ns = MAX_SAVED_PIECES * NS_FOR_A_PIECE;
	if (saved_ns < pieces * NS_FOR_A_PIECE)
		return false;
	*paid_until_ns = time_ns - saved_ns + pieces * NS_FOR_A_PIECE;
	return true;
}

/* 0 if it is not known, as for a goroutine, a coroutine or a signal handler's own stack. */
static __always_inline __u64 end_of_stack(struct task_struct *task, __u64 pointer,
					  __u64 process_stack)
{
	__u64 block = arch_thread_block(task);

	/* C libraries put a thread's control block just past its stack. */
	if (block - pointer < MAX_STACK_BYTES && arch_is_thread_block(block))
		return block;
	return process_stack - pointer < MAX_STACK_BYTES ? process_stack + sizeof(__u64) : 0;
}

/* Zeros if nothing is there. A read that misses costs a fault, so the hopeless are not tried. */
static __always_inline void read_code_at(__u8 code[8], __u64 address)
{
	if (address >> 16 && !(address >> ARCH_USER_ADDRESS_BITS))
		bpf_probe_read_user(code, 8, (void *)address);
	else
		__builtin_memset(code, 0, 8);
}

/* Returns the stack pointer. */
static __always_inline __u64 take_context(struct user_context *context, struct task_struct *task)
{
	struct user_place place = arch_take_user_registers(task, context);

	context->process_stack = BPF_CORE_READ(task, mm, start_stack);
	bpf_probe_read_user(context->code, sizeof(context->code), (void *)place.address - 1);
	read_code_at(context->before_top_word,
		     place.fresh_return - sizeof(context->before_top_word));
	return place.stack_pointer;
}

/* Of the running task, from the registers that it last had in user mode. */
static __noinline int copy_user_stack(struct sample_record *sample, bool parks)
{
	const __u64 ends_bytes = END_PIECES * PIECE_BYTES;
	struct task_struct *task = current_task();
	__u64 pointer, first_page, start, end, count;
	__u64 parked = parks ? 0 : PARKED_PIECES;

	pointer = take_context(&sample->context, task);
	first_page = pointer - pointer % PIECE_BYTES;
	start = pointer % PIECE_BYTES > ARCH_RED_ZONE_BYTES ? pointer - ARCH_RED_ZONE_BYTES :
							      first_page;
	end = end_of_stack(task, pointer, sample->context.process_stack);
	count = (end - first_page + PIECE_BYTES - 1) / PIECE_BYTES;
	if (!end) {
		end = first_page + ends_bytes;
		parked |= STOPS_AT_GAP;
	} else if (count > 2 * END_PIECES &&
		   (count > MAX_STACK_PIECES ||
		    !can_afford(count - 2 * END_PIECES, sample->time_ns))) {
		/* Its two ends are enough if what lies between them is one function's buffer. */
		parked = (__u32)copy_pieces(sample->slot, sample->time_ns, start,
					    first_page + ends_bytes, parked);
		start = first_page + count * PIECE_BYTES - ends_bytes;
	}
	parked = copy_pieces(sample->slot, sample->time_ns, start, end, parked);
	sample->parked_pieces = parks ? parked : 0;
	return 0;
}

__noinline int send_parked_pieces(__u32 slot, __u32 count)
{
	for (__u32 i = 0; i < PARKED_PIECES && i < count && ring_for_copies(); i++) {
		struct stack_piece *piece = parked_piece(slot, i);

		if (piece)
			send(piece, offsetof(struct stack_piece, bytes) + piece->size,
			     sizeof(*piece));
	}
	return 0;
}

#endif
