/* Why the probes cannot load here, in words that say what to do about it. */
#ifndef KERNTAX_OBSTACLES_H
#define KERNTAX_OBSTACLES_H

struct bpf_program;

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* Keep libbpf quiet unless KERNTAX_DEBUG is set: we word the errors. */
void quieten_libbpf(void);
/* NULL, or why the probes cannot load and what to do about it. */
char *tracing_obstacle(void);
char *explain_load_failure(int error);
/* Run a program that looks at the recorder itself, and give up if it sees it wrongly. */
void run_inspection(struct bpf_program *program);

#endif
