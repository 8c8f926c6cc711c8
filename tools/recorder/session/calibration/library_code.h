/* A stretch of ordinary compiled code, with its calls, branches and function pointers. */
#ifndef KERNTAX_LIBRARY_CODE_H
#define KERNTAX_LIBRARY_CODE_H

/*
 * Format, parse, match and sort some text, in the same way each time and with no system call.
 * LIBRARY_BLOCKS in the analysis says how much code that runs, and a test counts it.
 */
void run_library_code(void);

#endif
