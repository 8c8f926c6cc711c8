/*
 * A benchmark tool that runs for a fixed time shows its speed only in what it prints. The analysis
 * reads that in full. This is just enough of it to tell when the rounds have settled.
 */
#ifndef KERNTAX_PRINTED_TIME_H
#define KERNTAX_PRINTED_TIME_H

/* A figure that rises with the time of an operation, in no unit. 0 for any other workload. */
double printed_time(int log_fd);

#endif
