#include "meters/energy.h"

#include "base/clock.h"
#include "base/messages.h"
#include "meters/rapl.h"
#include "store/manifest.h"

#define SYSTEM_POWERCAP "/sys/class/powercap"
#define UPDATE_NS (10 * MILLISECOND) /* a live counter moves about every millisecond */
#define MOST_WATTS 4000
#define LEAST_PERIOD_NS (5 * MILLISECOND)
#define MOST_PERIOD_NS (10 * SECOND)

static struct domains domains;
static const char *source;
static const char *given_folder;
static bool have_chosen;
static int64_t started_ns, next_reading_ns = FOR_EVER;

/* True if any could be read. */
static bool read_all(void)
{
	bool any = false;

	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++) {
		uint64_t reading;

		domain->readable = rapl_read(domain, &reading);
		if (!domain->readable)
			continue;
		any = true;
		domain->used += reading - domain->reading;
		if (reading < domain->reading)
			domain->used += domain->range;
		domain->moved |= reading != domain->reading;
		domain->reading = reading;
	}
	return any;
}

static bool take_source(const char *name)
{
	if (!domains.count || !read_all()) {
		rapl_forget(&domains);
		return false;
	}
	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++)
		domain->moved = false;
	source = name;
	/* So that even a very short first run finds every live counter moved. */
	pause_ns(UPDATE_NS);
	return true;
}

static void warn_of_no_energy(const char *problem)
{
	if (given_folder)
		manifest_warn("no-energy", "no RAPL counter in %s %s, so energy is not measured",
			      given_folder, problem);
}

void energy_open(const char *powercap)
{
	given_folder = powercap;
	rapl_find_in_powercap(&domains, powercap ?: SYSTEM_POWERCAP);
	if (take_source("powercap"))
		return;
	if (!powercap)
		rapl_find_in_perf(&domains);
	if (!take_source("perf"))
		warn_of_no_energy("can be read");
}

/* Before any counter can wrap twice, but seldom: a reading interrupts a CPU of each package. */
static int64_t period_ns(void)
{
	double least_ns = MOST_PERIOD_NS;

	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++) {
		double wrap_ns = (double)domain->range / MOST_WATTS * MICROSECOND;

		if (domain->range && wrap_ns < least_ns)
			least_ns = wrap_ns;
	}
	return least_ns < LEAST_PERIOD_NS ? LEAST_PERIOD_NS : least_ns;
}

void energy_start(void)
{
	if (!source)
		return;
	read_all();
	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++) {
		domain->used = 0;
		domain->read_at_start = domain->readable;
	}
	started_ns = now_ns();
	next_reading_ns = started_ns + period_ns();
}

int64_t energy_poll(void)
{
	int64_t time_ns = now_ns();

	if (time_ns >= next_reading_ns) {
		read_all();
		next_reading_ns = time_ns + period_ns();
	}
	return next_reading_ns - time_ns;
}

static bool is_live(const struct domain *domain)
{
	return domain->moved && domain->readable && domain->read_at_start;
}

/*
 * Once, so that every run sums the same domains. What psys covers differs from board to board, so
 * it stands in only where no package counts.
 */
static void choose_domains(void)
{
	bool by_package = false;

	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++)
		by_package |= domain->type == DOMAIN_PACKAGE && is_live(domain);
	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++) {
		domain->chosen = is_live(domain) && by_package != (domain->type == DOMAIN_PLATFORM);
		have_chosen |= domain->chosen;
		if (by_package && domain->type == DOMAIN_PACKAGE && !domain->chosen)
			manifest_warn("partial-energy",
				      "the energy leaves out %s, whose counter stands still or "
				      "cannot be read",
				      domain->name);
	}
	if (have_chosen)
		manifest_set_energy_source(source);
}

json_t *energy_stop(void)
{
	json_auto_t *energy = NULL;
	uint64_t total = 0;

	if (!source)
		return NULL;
	read_all();
	next_reading_ns = FOR_EVER;
	if (!have_chosen)
		choose_domains();
	energy = allocated(json_object());
	for (struct domain *domain = domains.all; domain < domains.all + domains.count; domain++) {
		double microjoules = domain->used * domain->microjoules_each;

		if (!domain->chosen)
			continue;
		if (!is_live(domain) || !(microjoules >= 0 && microjoules < 0x1p53))
			return NULL;
		total += domain->used;
		json_object_set_new(energy, domain->name, json_integer(microjoules + 0.5));
	}
	/* A short run can miss the counters' step. Without its zero, the mean would be too high. */
	if (!total && (!have_chosen || now_ns() - started_ns >= UPDATE_NS))
		return NULL;
	return json_incref(energy);
}

void energy_close(void)
{
	if (source && !have_chosen)
		warn_of_no_energy("ever moved");
	rapl_forget(&domains);
}
