/* The input is an option's value. Each parser refuses it, or gives something within its range. */
#include <math.h>
#include <sanitizer/lsan_interface.h>

#include "config/values.h"
#include "surroundings.h"

static void whole(const char *text)
{
	long number = parse_whole("option", text, 1, 1000);

	assert(number >= 1 && number <= 1000);
}

static void positive(const char *text)
{
	double number = parse_positive("option", text);

	assert(number > 0 && isfinite(number));
}

static void duration(const char *text)
{
	assert(parse_time_ns("option", text) >= 0);
}

static void buffer(const char *text)
{
	uint32_t bytes = parse_buffer_bytes("option", text);

	assert(bytes >= 4096 && bytes <= 1 << 30 && __builtin_popcount(bytes) == 1);
}

static void cpus(const char *text)
{
	struct cpu_list list;

	parse_cpus("option", text, &list);
	assert(CPU_COUNT(&list.set));
}

static void passes(const char *text)
{
	unsigned int chosen = parse_passes("option", text);

	assert(chosen && chosen < IN(PASS_COUNT));
}

static void tick(const char *text)
{
	static struct tick_source source;

	free(source.file);
	free(source.provider);
	free(source.name);
	parse_tick("option", text, &source);
	assert(source.type == TICK_MARKER || (source.type != TICK_NONE && *source.name));
	assert(source.type < TICK_UPROBE || *source.file);
	assert(source.type != TICK_USDT || *source.provider);
}

static void try(void (*parser)(const char *), const char *text)
{
	static jmp_buf refused;

	on_refusal = &refused;
	if (!setjmp(refused))
		parser(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static void (*const parsers[])(const char *) = { whole, positive, duration, buffer,
							 cpus,	passes,	  tick };
	auto_free char *text = as_text(bytes, size);

	/* A refusal ends the real recorder, so it frees nothing. */
	__lsan_disable();
	for (size_t i = 0; i < COUNT_OF(parsers); i++)
		try(parsers[i], text);
	__lsan_enable();
	return 0;
}
