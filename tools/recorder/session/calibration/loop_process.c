#include "session/calibration/loop_process.h"

#include <sys/mman.h>

#include "probes/probes.h"

struct setting loop_setting;
bool loop_is_emulated;
volatile char *working_set;

void join_ledger(void)
{
	must(loop_setting.traced && !probes_adopt_self(ROLE_COMMAND, false) ? -1 : 0);
}

char *fresh_pages(long count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	must(pages == MAP_FAILED ? -1 : 0);
	/* Refused only by kernels that have no huge pages to begin with. */
	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	return pages;
}

double time_cycles_per_ns(void)
{
	int64_t start_ns = now_ns();
	uint64_t start_cycles = arch_cycles();

	pause_ns(MILLISECOND);
	return (double)(arch_cycles() - start_cycles) / (now_ns() - start_ns);
}

void loop_begin(const struct loop *loop, const struct setting *wanted)
{
	loop_setting = *wanted;
	loop_is_emulated = arch.is_emulated();
	working_set = fresh_pages(loop_setting.pages + 1);
	for (long page = 0; page < loop_setting.pages; page++)
		working_set[page * PAGE] = 1;
	if (loop->set_up)
		loop->set_up();
	join_ledger();
}
