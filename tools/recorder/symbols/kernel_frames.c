#include "symbols/kernel_frames.h"

#include <string.h>

#include "arch/arch.h"
#include "arch/landing.h"
#include "symbols/kernel_symbols.h"

static bool starts_with(const struct symbol *symbol, const char *start)
{
	return symbol && !strncmp(symbol->name, start, strlen(start));
}

/* Above a stack taken at a tracepoint are the frames that called our program. */
static bool is_tracing_frame(const struct symbol *symbol)
{
	return !symbol || starts_with(symbol, "bpf_") || starts_with(symbol, "__bpf_") ||
	       starts_with(symbol, "__traceiter_");
}

static bool is_thunk(const struct symbol *symbol)
{
	return symbol && symbol_name_matches(symbol->name, arch.thunk_symbols);
}

/* A thunk calls into itself, and a retpoline then puts its target in place of that address. */
static bool is_pushed_by_thunk(uint64_t address)
{
	struct symbol *symbol = kernel_symbol_at(address);

	return is_thunk(symbol) || (symbol && symbol->start == address);
}

size_t kernel_frames_of(const struct sample_record *sample, struct frame *frames)
{
	bool has_words = sample->flags & SAMPLE_STACK_WORDS;
	bool in_thunk = false, was_interrupted = true;
	size_t depth = 0;

	for (int i = 0; i < sample->kernel_frames; i++) {
		/* A return address may lie just past the end of the function that made the call. */
		uint64_t address = sample->addresses[i] - !was_interrupted;
		struct symbol *symbol;

		if (i == 1 && in_thunk && is_pushed_by_thunk(sample->addresses[i]))
			continue;
		symbol = kernel_symbol_at(address);
		if (has_words && i && !(in_thunk && symbol))
			break;
		in_thunk = is_thunk(symbol);
		was_interrupted =
			symbol && symbol_name_matches(symbol->name, arch.interrupt_entry_symbols);
		if (!depth && sample->state && is_tracing_frame(symbol))
			continue;
		frames[depth++] =
			frame_of(FRAME_KERNEL, symbol, symbol ? symbol->module : "[kernel]",
				 symbol ? address - symbol->start : 0);
	}
	return depth;
}

static bool starts_function(uint64_t address)
{
	struct symbol *symbol = kernel_symbol_at(address);

	return symbol && symbol->start == address;
}

uint8_t kernel_landing_of(const struct sample_record *sample)
{
	struct landing landing;

	if (!sample->kernel_frames)
		return 0;
	landing = arch_landing(sample->addresses[0], surroundings_of(sample));
	if (!landing.flags || is_thunk(kernel_symbol_at(sample->addresses[0])))
		return 0;
	/* Other bytes can look like a call, and the kernel's indirect branches go to functions. */
	if (landing.flags & SAMPLE_AFTER_RETURN)
		return !landing.callee || starts_function(landing.callee) ? landing.flags : 0;
	return landing.destination == sample->addresses[0] || starts_function(landing.destination) ?
		       landing.flags :
		       0;
}
