/* The tracepoints as perf sees them, with no need for a mounted tracefs. */
#ifndef KERNTAX_TRACEFS_H
#define KERNTAX_TRACEFS_H

#include <bpf/libbpf.h>

/* A descriptor that stays open, or -1 if the kernel gives none. */
int tracefs_root(void);
/* A file of the tracepoint that a program's section names, or NULL. The caller frees it. */
char *tracepoint_file(const struct bpf_program *program, const char *name);
/* As bpf_program__attach(), for a program in a section tp/GROUP/NAME. */
struct bpf_link *tracepoint_attach(struct bpf_program *program);

#endif
