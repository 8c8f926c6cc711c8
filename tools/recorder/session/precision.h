/*
 * How sure the rounds so far are. These are the intervals that statistics/intervals.py prints,
 * with its allowance for having stopped when they were narrow.
 */
#ifndef KERNTAX_PRECISION_H
#define KERNTAX_PRECISION_H

#define ROUNDS_FOR_AN_INTERVAL 3
#define LEAST_ROUNDS_TO_BE_SURE 10

/* Each side's time for its work: a row for each round. */
struct readings {
	double *times;
	int rounds;
	int sides;
	int settings; /* side i has command i / settings, in mode i % settings */
};

/* Either is enough. Both are fractions. */
struct goal {
	double precision;
	double share_of_effect;
};

struct estimate {
	int side;
	double ratio;	   /* to its baseline; 1 for a side that is alone */
	double log_width;  /* half of the 95% interval */
	double rounds_due; /* about how many in all would reach the goal */
};

/* The comparison that needs most rounds. It takes ROUNDS_FOR_AN_INTERVAL. */
struct estimate precision_weakest(const struct readings *readings, struct goal goal);

#endif
