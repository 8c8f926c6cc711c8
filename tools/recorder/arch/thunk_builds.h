/*
 * Builds of the same small programs, each with replicas of one form of thunk. The Makefile compiles
 * session/calibration/thunk_bodies.c once for each, after the architecture's ARCH_thunks.h.
 */
#ifndef KERNTAX_THUNK_BUILDS_H
#define KERNTAX_THUNK_BUILDS_H

#include <stdbool.h>
#include <stdint.h>

#define THUNK_BODIES 7

struct thunk_form {
	const char *name; /* "plain" has no thunks, and those of "counting" only count */
	/* For fnmatch(): the file in sysfs, and what it says while the kernel uses this form. */
	const char *file, *text;
	bool on_returns, on_branches;
	bool in_programs; /* compilers put it into user programs */
};

struct thunk_body {
	const char *name;
	void (*prepare)(void);
	void (*run)(void); /* some tens of microseconds of work, the same in each build */
};

struct thunk_build {
	struct thunk_form form;
	const char *thunks_start, *thunks_end;
	const volatile uint64_t *returns, *branches; /* so far, in the counting build */
	struct thunk_body bodies[THUNK_BODIES];
};

/* The linker makes this list, unless the architecture has no thunks. */
extern const struct thunk_build *const __start_thunk_builds[] __attribute__((weak));
extern const struct thunk_build *const __stop_thunk_builds[] __attribute__((weak));

#endif
