#include "meters/rapl.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"

#define POWER_PMU "/sys/bus/event_source/devices/power"
#define MAX_VALUE_BYTES 4096

/* The first line of a file, or NULL. --powercap may name a folder that others can write in. */
static char *read_value(const char *folder, const char *name)
{
	auto_free char *path = text_of("%s/%s", folder, name);
	auto_close int fd = open_regular(AT_FDCWD, path, O_NOFOLLOW);
	char *text = fd < 0 ? NULL : read_rest(fd, MAX_VALUE_BYTES, NULL);

	if (text)
		text[strcspn(text, "\n")] = '\0';
	return text;
}

static bool read_number(const char *folder, const char *name, uint64_t *number)
{
	auto_free char *text = read_value(folder, name);
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	*number = strtoull(text, &end, 10);
	return !*end && *number <= INT64_MAX;
}

/* A platform or a package is counted once, however many of its parts report it. */
static void add(struct domains *domains, struct domain domain)
{
	for (size_t i = 0; i < domains->count; i++) {
		if (strcmp(domains->all[i].name, domain.name))
			continue;
		free(domain.name);
		free(domain.path);
		close_at_exit_of_scope(&domain.fd);
		return;
	}
	domains->all = allocated(reallocarray(domains->all, domains->count + 1, sizeof(domain)));
	domains->all[domains->count++] = domain;
}

/*
 * AMD's and Hygon's counters cover the whole package. Kernels without rapl_msrs_are_pkg_scope() and
 * rapl_pmu_is_pkg_scope() still list them once for each die.
 */
static bool dies_share_a_counter(void)
{
	auto_close int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	auto_free char *first_cpu = fd < 0 ? NULL : read_rest(fd, MAX_VALUE_BYTES, NULL);

	return first_cpu &&
	       (strstr(first_cpu, "AuthenticAMD") || strstr(first_cpu, "HygonGenuine"));
}

/* `place` is "0", or "0-die-1" where each die has counters of its own. */
static struct domain named(enum domain_type type, const char *place)
{
	return (struct domain){ .type = type,
				.name = type == DOMAIN_PLATFORM ? text_of("psys") :
					type == DOMAIN_DRAM	? text_of("dram-%s", place) :
								  text_of("package-%s", place),
				.fd = -1 };
}

static void add_zone(struct domains *domains, const char *zone, enum domain_type type,
		     const char *place)
{
	struct domain domain = named(type, place);

	domain.path = text_of("%s", zone);
	domain.microjoules_each = 1;
	if (!read_number(zone, "max_energy_range_uj", &domain.range))
		domain.range = 0;
	add(domains, domain);
}

/* Zones are called PARENT:NUMBER. `place` is NULL at the top, and else their package's. */
static void add_zones(struct domains *domains, const char *folder, const char *parent,
		      const char *place)
{
	auto_free struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, versionsort);
	size_t length = strlen(parent);

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		const char *id = entry->d_name;
		auto_free char *zone = text_of("%s/%s", folder, id);
		auto_free char *name = NULL;

		if (strncmp(id, parent, length) || strrchr(id, ':') != id + length ||
		    !(name = read_value(zone, "name")))
			continue;
		if (place && !strcmp(name, "dram"))
			add_zone(domains, zone, DOMAIN_DRAM, place);
		if (!place && !strncmp(name, "psys", strlen("psys")))
			add_zone(domains, zone, DOMAIN_PLATFORM, NULL);
		if (!place && !strncmp(name, "package-", strlen("package-"))) {
			char *own = name + strlen("package-");

			if (own[strspn(own, "0123456789-die")])
				continue;
			if (dies_share_a_counter())
				own[strcspn(own, "-")] = '\0';
			add_zone(domains, zone, DOMAIN_PACKAGE, own);
			/* A subzone is in its parent's folder, and has a link beside it. */
			add_zones(domains, zone, id, own);
			add_zones(domains, folder, id, own);
		}
	}
}

void rapl_find_in_powercap(struct domains *domains, const char *folder)
{
	/* AMD's counters are called intel-rapl too. The MMIO ones show the same energy again. */
	add_zones(domains, folder, "intel-rapl", NULL);
	if (!domains->count)
		add_zones(domains, folder, "intel-rapl-mmio", NULL);
}

static void add_event(struct domains *domains, uint32_t pmu, const char *event,
		      enum domain_type type, int cpu, const char *place)
{
	auto_free char *scale_name = text_of("%s.scale", event);
	auto_free char *scale = read_value(POWER_PMU "/events", scale_name);
	auto_free char *terms = read_value(POWER_PMU "/events", event);
	struct perf_event_attr attributes = { .type = pmu };
	struct domain domain;

	if (!scale || !terms || sscanf(terms, "event=%llx", &attributes.config) != 1)
		return;
	domain = named(type, place);
	domain.microjoules_each = atof(scale) * 1e6;
	domain.fd = open_perf_event(&attributes, -1, cpu);
	add(domains, domain);
}

void rapl_find_in_perf(struct domains *domains)
{
	/* One CPU of each package, or of each die where dies count apart. */
	auto_free char *list = read_value(POWER_PMU, "cpumask");
	cpu_set_t cpus;
	uint64_t pmu;

	if (!list || !read_cpu_list(list, &cpus) || !read_number(POWER_PMU, "type", &pmu))
		return;
	for (int cpu = 0, number = 0; cpu < CPU_SETSIZE; cpu++) {
		auto_free char *topology = NULL, *place = NULL;

		if (!CPU_ISSET(cpu, &cpus))
			continue;
		topology = text_of("/sys/devices/system/cpu/cpu%d/topology", cpu);
		if (dies_share_a_counter())
			place = read_value(topology, "physical_package_id");
		if (!place)
			place = text_of("%d", number++);
		add_event(domains, pmu, "energy-pkg", DOMAIN_PACKAGE, cpu, place);
		add_event(domains, pmu, "energy-ram", DOMAIN_DRAM, cpu, place);
		add_event(domains, pmu, "energy-psys", DOMAIN_PLATFORM, cpu, place);
	}
}

bool rapl_read(const struct domain *domain, uint64_t *reading)
{
	if (!domain->path)
		return read(domain->fd, reading, sizeof(*reading)) == sizeof(*reading);
	return domain->range && read_number(domain->path, "energy_uj", reading) &&
	       *reading <= domain->range;
}

void rapl_forget(struct domains *domains)
{
	for (size_t i = 0; i < domains->count; i++) {
		free(domains->all[i].name);
		free(domains->all[i].path);
		close_at_exit_of_scope(&domains->all[i].fd);
	}
	free(domains->all);
	*domains = (struct domains){};
}
