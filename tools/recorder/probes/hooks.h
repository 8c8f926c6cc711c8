/* Which BPF program goes on which hook in which pass. */
#ifndef KERNTAX_HOOKS_H
#define KERNTAX_HOOKS_H

#include "config/options.h"

struct kerntax_bpf;

/* Before load: leave out the programs that none of the passes need. */
void hooks_choose(struct kerntax_bpf *bpf, const struct options *options);
/* The next time that it is attached, the sampler is only on this CPU, at this frequency. */
void hooks_aim_calibration(int cpu, int frequency);
void hooks_attach(unsigned int passes);
void hooks_detach(void);

#endif
