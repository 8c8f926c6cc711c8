/* Whether the programs on syscalls go on the raw tracepoints or on perf's, and how on perf's. */
#ifndef KERNTAX_SYSCALL_HOOKS_H
#define KERNTAX_SYSCALL_HOOKS_H

#include <bpf/libbpf.h>

/* Before load: leave out one program of each pair that ON_SYSCALL made. */
void syscall_hooks_choose(struct bpf_object *object);
/* The one of the pair that was kept. Any other program stands for itself. */
struct bpf_program *syscall_hooks_chosen(struct bpf_object *object, struct bpf_program *program);
/* As bpf_program__attach(), for either of a pair, and with no need for a mounted tracefs. */
struct bpf_link *syscall_hooks_attach(struct bpf_program *program);

#endif
