/* The names of the kernel's code: its image, and the modules and BPF programs that come and go. */
#ifndef KERNTAX_KERNEL_SYMBOLS_H
#define KERNTAX_KERNEL_SYMBOLS_H

#include <linux/perf_event.h>

#include "symbols/symbols.h"

/* Where the image's sections lie. Each is 0 unless kallsyms shows it, as data needs KALLSYMS_ALL.
 */
struct kernel_layout {
	uint64_t text_start, sched_start, sched_end, lock_start, lock_end, data_start;
};

/* Filled in by the first kernel_symbols_update(). */
const struct kernel_layout *kernel_layout(void);
/* Before each run: catch up with what was loaded. False if the kernel hides its addresses. */
bool kernel_symbols_update(void);
/* During a run: a PERF_RECORD_KSYMBOL, in order of time with the samples. */
void kernel_symbols_apply(const struct perf_event_header *event);
/* NULL in code that the kernel does not list, such as a seccomp filter. Valid until the next call.
 */
struct symbol *kernel_symbol_at(uint64_t address);
/* `patterns` are for fnmatch(), up to a NULL. */
bool symbol_name_matches(const char *name, const char *const *patterns);

#endif
