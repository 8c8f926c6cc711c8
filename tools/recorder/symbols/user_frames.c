#include "symbols/user_frames.h"

#include "arch/frames.h"
#include "arch/landing.h"
#include "symbols/elf_file.h"
#include "symbols/processes.h"
#include "symbols/unwinding/unwinder.h"

static bool had_thunks;

bool user_frames_had_thunks(void)
{
	return had_thunks;
}

static bool is_in_return_thunk(pid_t pid, uint64_t address)
{
	return processes_thunks_at(pid, address) & IN_RETURN_THUNK;
}

/* The thunk calls into itself, which leaves its own address next to the one that it returned to. */
static bool returned_through_thunk(const struct sample_record *sample, uint64_t destination)
{
	const __u64 *stack = surroundings_of(sample)->stack;

	for (int i = 1; i < STACK_BELOW; i++)
		if (stack[i] == destination && is_in_return_thunk(sample->pid, stack[i - 1]))
			return true;
	return false;
}

/* For a function in a library without thunks, such as free(), that a program has a pointer to. */
static bool was_called_by_retpoline(const struct sample_record *sample, int pushed)
{
	const __u64 *top = surroundings_of(sample)->stack + STACK_BELOW;

	return pushed >= 0 && pushed < STACK_ABOVE &&
	       processes_thunks_at(sample->pid, top[pushed]) & FILE_HAS_RETPOLINES;
}

/*
 * A thunk has no frame, nor has a function that a retpoline has only just reached. Returns which
 * word of the stack has their caller.
 */
static int examine(const struct sample_record *sample, const struct frame *leaf, uint8_t *flags)
{
	const struct surroundings *around = surroundings_of(sample);
	uint64_t address = sample->addresses[0];
	unsigned int thunks = processes_thunks_at(sample->pid, address);
	struct landing landing = arch_landing(address, around);

	had_thunks |= thunks & (IN_RETURN_THUNK | IN_RETPOLINE);
	if (thunks & IN_RETURN_THUNK)
		return is_in_return_thunk(sample->pid, around->stack[STACK_BELOW]);
	if (thunks & IN_RETPOLINE)
		return leaf->offset > 0;
	if (!landing.flags)
		return NO_WORD;
	if (landing.flags & SAMPLE_AFTER_RETURN ?
		    !returned_through_thunk(sample, landing.destination) :
		    !(thunks & FILE_HAS_RETPOLINES ||
		      was_called_by_retpoline(sample, landing.pushed)))
		return NO_WORD;
	had_thunks = true;
	*flags |= landing.flags;
	if (landing.flags == SAMPLE_AFTER_BRANCH && leaf->offset == address - landing.destination)
		return landing.pushed;
	return NO_WORD;
}

size_t user_frames_of(const struct sample_record *sample, struct frame *frames, uint8_t *flags)
{
	uint64_t address = sample->user_frames ? sample->addresses[sample->kernel_frames] : 0;
	struct leaf_hint hint = { .word = NO_WORD };
	bool is_whole;
	size_t depth;

	if (!sample->user_frames || !processes_resolve(sample->pid, address, frames)) {
		/* In exec and exit the registers still point into a program that is gone. */
		if (sample->kernel_frames)
			return 0;
		frames[0] = frame_of(FRAME_USER, NULL, "[unknown]", 0);
		*flags |= SAMPLE_CUT_SHORT;
		return 1;
	}
	if (!sample->state && !sample->flags && !sample->kernel_frames)
		hint.word = examine(sample, frames, flags);
	hint.overrules = hint.word != NO_WORD && processes_thunks_at(sample->pid, address) &
							 (IN_RETURN_THUNK | IN_RETPOLINE);
	depth = unwind(sample, hint, frames, &is_whole);
	if (!is_whole)
		*flags |= SAMPLE_CUT_SHORT;
	return depth;
}
