/*
 * Finding RAPL's energy counters. Cores and graphics lie inside their package, so they are never
 * listed. DRAM lies outside it, although powercap puts it in the package's folder.
 */
#ifndef KERNTAX_RAPL_H
#define KERNTAX_RAPL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum domain_type {
	DOMAIN_PACKAGE,
	DOMAIN_DRAM,
	DOMAIN_PLATFORM, /* psys, which covers the other two */
};

struct domain {
	enum domain_type type;
	char *name;
	char *path;	/* of powercap's counter, or NULL */
	int fd;		/* of perf's */
	uint64_t range; /* where the counter wraps; 0 for perf's, which the kernel extends */
	double microjoules_each;

	uint64_t reading;
	uint64_t used; /* since the run began */
	bool readable; /* at the last try */
	bool read_at_start;
	bool moved; /* ever */
	bool chosen;
};

struct domains {
	struct domain *all;
	size_t count;
};

/* Each adds the domains that it finds, readable or not. */
void rapl_find_in_powercap(struct domains *domains, const char *folder);
void rapl_find_in_perf(struct domains *domains);
bool rapl_read(const struct domain *domain, uint64_t *reading);
void rapl_forget(struct domains *domains);

#endif
