/*
 * kerntax-record --name-functions BUILD_ID FILE: for the analysis, which has fetched a debug file.
 * Reads functions' addresses in hex, one a line, and prints a JSON list of their names or nulls.
 */
#ifndef KERNTAX_FUNCTION_NAMES_H
#define KERNTAX_FUNCTION_NAMES_H

#include <stdbool.h>

/* False if the command line asks for something else. */
bool function_names_serve(int argc, char **argv);

#endif
