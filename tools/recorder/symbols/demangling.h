/* Names of C++ and Rust functions. They are the workload's, so they may be made to do harm. */
#ifndef KERNTAX_DEMANGLING_H
#define KERNTAX_DEMANGLING_H

#define MAX_NAME_BYTES 4096

/* As its source spells it, without parameters. Any other name stays as it is. */
char *demangled(const char *name);

#endif
