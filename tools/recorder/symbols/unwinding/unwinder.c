/*
 * Each frame is left by its file's rules if it has any, and otherwise by its frame pointer. So a
 * stack may pass through C, Go and generated code in any order.
 */
#include "symbols/unwinding/unwinder.h"

#include <string.h>

#include "symbols/processes.h"
#include "symbols/unwinding/frame_state.h"

#define CACHE_BITS 13
/* What start-up code may push or align away before its first call. */
#define START_UP_BYTES 32
/* Real functions have a few dozen bytes each. Forged ones could take seconds for one stack. */
#define MAX_RULE_BYTES_FOR_A_STACK (4 << 20)

struct walk {
	const struct sample_record *sample;
	struct frame_state state;
	bool follows_call; /* its address is a return address, not an interrupted instruction */
	/* Once the frame pointers have led out of the copy: the place in the kernel's walk. */
	size_t link;
};

static size_t rule_bytes_run;

/* NULL if there are none. They last until the next call. */
static const struct frame_rules *rules_at(pid_t pid, uint64_t address)
{
	static struct cached {
		const struct frame_table *table;
		uint64_t address;
		bool was_found;
		struct frame_rules rules;
	} cache[1 << CACHE_BITS];
	const struct frame_table *table = processes_frames_at(pid, address, &address);
	struct cached *cached = &cache[(address ^ (uintptr_t)table << 20) * 0x9e3779b97f4a7c15 >>
				       (64 - CACHE_BITS)];

	if (!table)
		return NULL;
	if (cached->table != table || cached->address != address) {
		struct frame_entry entry;

		if (frame_table_entry_at(table, address, &entry))
			rule_bytes_run +=
				cursor_left(&entry.common_program) + cursor_left(&entry.program);
		cached->table = table;
		cached->address = address;
		cached->was_found = frame_rules_at(table, address, &cached->rules);
	}
	return cached->was_found ? &cached->rules : NULL;
}

static uint64_t stack_pointer(const struct frame_state *state)
{
	return state->registers[state->abi->stack_pointer];
}

static bool return_address_in(const struct frame_state *state, int word, uint64_t *address)
{
	const struct frame_abi *abi = state->abi;

	if (word == NO_WORD ||
	    !(word == IN_LINK_REGISTER ?
		      frame_state_register(state, abi->link_register, address) :
		      frame_state_word(state, stack_pointer(state) + word * abi->word_bytes,
				       address)))
		return false;
	*address = arch_code_address(abi, *address);
	return true;
}

/* The link register keeps its value after a function has made a frame, until it makes a call. */
static bool frame_returns_to(const struct frame_state *state, uint64_t address)
{
	uint64_t pointer, saved;

	return frame_state_register(state, state->abi->frame_pointer, &pointer) &&
	       frame_state_word(state, pointer + state->abi->word_bytes, &saved) &&
	       arch_code_address(state->abi, saved) == address;
}

/* For a function that has changed no register that its caller needs. */
static bool return_from_word(struct frame_state *state, int word)
{
	uint64_t address;

	if (!return_address_in(state, word, &address) ||
	    (word == IN_LINK_REGISTER && frame_returns_to(state, address)))
		return false;
	state->address = address;
	if (word == IN_LINK_REGISTER)
		state->stack_pointer_is_guess = true;
	else
		state->registers[state->abi->stack_pointer] += (word + 1) * state->abi->word_bytes;
	state->known &= state->abi->preserved;
	return true;
}

/*
 * For a signal's trampoline that has no rules. The kernel saves the frame pointer and the link
 * register twice, with the others and as a frame's record, and that tells its frame from any other.
 */
static bool return_from_signal(struct frame_state *state)
{
	const struct frame_abi *abi = state->abi;
	uint64_t first = stack_pointer(state) + abi->signal_registers;
	uint64_t saved[USER_REGISTERS + 1], record, pointer, link;

	if (!abi->signal_registers || !frame_state_register(state, abi->frame_pointer, &record) ||
	    record < first + sizeof(saved) || !frame_state_word(state, record, &pointer) ||
	    !frame_state_word(state, record + sizeof(pointer), &link))
		return false;
	for (size_t i = 0; i <= USER_REGISTERS; i++)
		if (!frame_state_word(state, first + i * sizeof(*saved), &saved[i]))
			return false;
	if (!link || link != saved[abi->link_register] || pointer != saved[abi->frame_pointer])
		return false;
	memcpy(state->registers, saved, sizeof(state->registers));
	state->address = saved[USER_REGISTERS];
	state->known = abi->sampled;
	state->stack_pointer_is_guess = false;
	return true;
}

static bool is_at_signal(struct frame_state copy)
{
	return return_from_signal(&copy);
}

static bool is_in_python(const struct walk *walk, int word)
{
	const char *name;
	uint64_t address;

	if (!return_address_in(&walk->state, word, &address))
		return false;
	name = processes_file_at(walk->sample->pid, address);
	return name && (!strncmp(name, "python", 6) || !strncmp(name, "libpython", 9));
}

/* Python's perf trampolines are generated code that sets up no frame pointer before 3.14. */
static int word_of_trampoline(const struct walk *walk)
{
	int word = walk->state.abi->python_trampoline_word;
	int fresh = walk->state.abi->fresh_word;

	if (is_in_python(walk, word))
		return word;
	return !walk->follows_call && is_in_python(walk, fresh) ? fresh : NO_WORD;
}

/*
 * Go's small functions have no frame, and say so. Hand-written assembly does not say. A word that
 * only looks like its return address may be left from an earlier call, so the call has to fit.
 */
static int word_of_frameless_leaf(const struct walk *walk, const struct frame *leaf)
{
	const struct user_context *context = &walk->sample->context;
	int fresh = walk->state.abi->fresh_word;
	uint64_t top_word, callee;

	if (processes_have_no_frame_at(walk->sample->pid, walk->state.address))
		return fresh;
	if (!return_address_in(&walk->state, fresh, &top_word) ||
	    !arch_top_word_follows_call(context, top_word, &callee) || leaf->site)
		return NO_WORD;
	return callee == walk->state.address - leaf->offset ||
			       rules_at(walk->sample->pid, top_word - 1) ?
		       fresh :
		       NO_WORD;
}

static int word_without_rules(const struct walk *walk, const struct frame *frame, bool is_leaf)
{
	int word = frame->site ? word_of_trampoline(walk) : NO_WORD;

	if (word == NO_WORD && is_leaf)
		word = arch_word_before_frame(&walk->sample->context);
	if (word == NO_WORD && is_leaf)
		word = word_of_frameless_leaf(walk, frame);
	return word;
}

static bool keeps_frame_pointer(const struct frame_abi *abi, const struct frame_rules *rules)
{
	const struct rule *saved = &rules->registers[abi->frame_pointer];

	return rules->cfa.type == RULE_IN_REGISTER && rules->cfa.source == abi->frame_pointer &&
	       saved->type == RULE_AT_OFFSET && saved->offset + rules->cfa.offset == 0;
}

/* Which of the kernel's addresses it read at this frame pointer. 0 if its walk went another way. */
static size_t link_at(const struct walk *walk, uint64_t wanted)
{
	uint64_t pointer = walk->sample->context.registers[walk->state.abi->frame_pointer];

	for (size_t link = 1; link < walk->sample->user_frames; link++) {
		if (pointer == wanted)
			return link;
		if (!frame_state_word(&walk->state, pointer, &pointer))
			break;
	}
	return 0;
}

/* The kernel has followed the frame pointers too, and also where the copy does not reach. */
static bool follow_frame_pointer(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	const struct frame_abi *abi = state->abi;
	uint64_t pointer, next;

	if (walk->link) {
		walk->link++;
	} else if (!frame_state_register(state, abi->frame_pointer, &pointer)) {
		return false;
	} else if (pointer >= stack_pointer(state) && frame_state_word(state, pointer, &next) &&
		   frame_state_word(state, pointer + abi->word_bytes, &state->address)) {
		state->registers[abi->frame_pointer] = next;
		state->registers[abi->stack_pointer] = pointer + 2 * abi->word_bytes;
		state->address = arch_code_address(abi, state->address);
		state->stack_pointer_is_guess = abi->link_register;
		state->known = 1U << abi->frame_pointer | (uint32_t)!abi->link_register
								  << abi->stack_pointer;
		return true;
	} else {
		walk->link = link_at(walk, pointer);
	}
	if (!walk->link || walk->link >= walk->sample->user_frames)
		return false;
	state->address = walk->sample->addresses[walk->sample->kernel_frames + walk->link];
	state->stack = NULL;
	state->known = 0;
	return true;
}

/* A stack grows one way. Only a signal handler may be on another, and a leaf may have no frame. */
static bool follow_rules(struct walk *walk, const struct frame_rules *rules)
{
	uint64_t least = stack_pointer(&walk->state) + walk->follows_call;

	if (frame_state_step(&walk->state, rules))
		return rules->is_signal_frame || stack_pointer(&walk->state) >= least;
	return keeps_frame_pointer(walk->state.abi, rules) && follow_frame_pointer(walk);
}

static bool is_outermost(const struct walk *walk, const struct frame_rules *rules)
{
	if (rules)
		return rules->registers[rules->return_column].type == RULE_UNDEFINED;
	return !walk->link &&
	       walk->sample->context.process_stack - stack_pointer(&walk->state) <= START_UP_BYTES;
}

/* makecontext() plants the first address of a function as a return address. No call leads there. */
static bool is_planted(pid_t pid, uint64_t address)
{
	const struct frame_table *table = processes_frames_at(pid, address, &address);
	uint64_t start, size;

	return table && !frame_table_function_at(table, address - 1, &start, &size) &&
	       frame_table_function_at(table, address, &start, &size);
}

size_t unwind(const struct sample_record *sample, struct leaf_hint hint, struct frame *frames,
	      bool *is_whole)
{
	const struct frame_abi *abi = arch_frame_abi(&sample->context);
	struct walk walk = { .sample = sample,
			     .state = { .abi = abi,
					.stack = stack_copy_of(sample),
					.address = sample->addresses[sample->kernel_frames],
					.known = abi->sampled } };
	const struct frame_rules *rules = rules_at(sample->pid, walk.state.address);
	size_t depth = 1;

	rule_bytes_run = 0;
	memcpy(walk.state.registers, sample->context.registers, sizeof(walk.state.registers));
	for (;; depth++) {
		const struct frame *frame = &frames[depth - 1];
		bool is_leaf = depth == 1, had_rules = rules, has_caller;
		bool was_signal = rules && rules->is_signal_frame;
		uint64_t address;

		*is_whole = frame->is_root || is_outermost(&walk, rules);
		if (*is_whole || depth == MAX_USER_DEPTH ||
		    rule_bytes_run > MAX_RULE_BYTES_FOR_A_STACK)
			return depth;
		if (is_leaf && (hint.overrules || !rules) &&
		    return_from_word(&walk.state, hint.word))
			has_caller = true;
		else if (rules)
			has_caller = follow_rules(&walk, rules);
		else if (return_from_signal(&walk.state))
			has_caller = was_signal = true;
		else
			has_caller = return_from_word(&walk.state,
						      word_without_rules(&walk, frame, is_leaf)) ||
				     follow_frame_pointer(&walk);
		if (!has_caller)
			return depth;

		/* A return address may lie just past the end of the function that made the call. */
		walk.follows_call = !was_signal;
		address = walk.state.address - walk.follows_call;
		rules = rules_at(sample->pid, address);
		*is_whole = !rules && had_rules && is_planted(sample->pid, walk.state.address);
		/* A handler returns to the start of the signal's trampoline. */
		if (*is_whole || (rules ? rules->is_signal_frame : is_at_signal(walk.state)))
			address = walk.state.address;
		if (!processes_resolve(sample->pid, address, &frames[depth]))
			return depth;
		if (*is_whole)
			return depth + 1;
	}
}
