/* A run's line in runs.jsonl. */
#ifndef KERNTAX_RUN_LINE_H
#define KERNTAX_RUN_LINE_H

#include "config/options.h"
#include "store/store.h"

struct run_line {
	const struct mode *mode;
	enum pass pass;
	int round;
	bool is_check; /* a whole bare run among sliced ones */
	int slices;    /* 0 for a whole run */
	int64_t start_ns;
	int64_t end_ns;
	int64_t wall_offset_ns; /* CLOCK_REALTIME less our clock */
	int64_t cpu_ns;
	int64_t server_cpu_ns;
	int64_t stolen_ns;
	int64_t switches;     /* of the command, or 0 */
	double ops;	      /* or 0 */
	const char *output;   /* or NULL */
	const char *tick_log; /* or NULL */
	uint64_t first_rows[RUN_STREAMS];
	uint64_t earlier_ticks_ns;
	json_t *lost;
	json_t *energy;	       /* or NULL */
	json_t *counters;      /* or NULL */
	json_t *system;	       /* or NULL */
	json_t *locks;	       /* or NULL */
	json_t *kworkers;      /* or NULL */
	int64_t frequency_khz; /* or 0 */
};

/* The rows that are appended from now on are this run's. */
void run_line_begin(struct run_line *line, const struct mode *mode, enum pass pass, int round);
/* Start its rows here after all. */
void run_line_begin_rows(struct run_line *line);
uint64_t run_line_rows(const struct run_line *line, enum stream stream);
/* Returns once the run is complete on disk. */
void run_line_store(const struct run_line *line);
void run_line_free(struct run_line *line);

/* Add to a run's `lost`. */
void add_loss(json_t *lost, const char *reason, uint64_t amount);

#endif
