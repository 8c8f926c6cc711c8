#include "symbols/jit_map.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/order.h"
#include "symbols/jit_file.h"

#define POLL_NS (5 * MILLISECOND)
/* Pairs of a line and a site within it. A map can have millions of lines that cover every site. */
#define MAX_OVERLAPS (16 << 20)

/* What a site held from this time on. NULL if that is not known. */
struct tenancy {
	int64_t from_ns;
	struct symbol *symbol;
};

struct jit_site {
	UT_hash_handle hh;
	uint64_t address;
	struct tenancy *tenancies; /* in order of time */
	size_t tenancy_count;
};

struct jit_map {
	struct jit_map *prev, *next;
	struct jit_file file;
	struct jit_site *sites;
};

static struct jit_map *running, *ended;

struct jit_map *jit_map_begin(pid_t pid, int64_t born_ns)
{
	struct jit_map *map = allocated(calloc(1, sizeof(*map)));

	jit_file_init(&map->file, pid, born_ns);
	DL_APPEND(running, map);
	return map;
}

struct jit_site *jit_map_site(struct jit_map *map, uint64_t address)
{
	struct jit_site *site;

	HASH_FIND(hh, map->sites, &address, sizeof(address), site);
	if (!site) {
		site = allocated(calloc(1, sizeof(*site)));
		site->address = address;
		HASH_ADD(hh, map->sites, address, sizeof(address), site);
	}
	return site;
}

static void free_map(struct jit_map *map)
{
	struct jit_site *site = map->sites, *next;

	HASH_CLEAR(hh, map->sites);
	for (; site; site = next) {
		next = site->hh.next;
		free(site->tenancies);
		free(site);
	}
	jit_file_free(&map->file);
	free(map);
}

void jit_map_end(struct jit_map *map)
{
	DL_DELETE(running, map);
	if (!map->sites) {
		free_map(map);
		return;
	}
	jit_file_read(&map->file);
	jit_file_close(&map->file);
	DL_APPEND(ended, map);
}

void jit_maps_poll(void)
{
	for (struct jit_map *map = running; map; map = map->next)
		if (map->sites && now_ns() - map->file.read_ns > POLL_NS)
			jit_file_read(&map->file);
}

/* It displaces those that were thought to start later. */
static void add_tenancy(struct jit_site *site, int64_t from_ns, struct symbol *symbol)
{
	size_t count = site->tenancy_count;

	while (count && site->tenancies[count - 1].from_ns >= from_ns)
		count--;
	site->tenancies =
		allocated(reallocarray(site->tenancies, count + 1, sizeof(struct tenancy)));
	site->tenancies[count] = (struct tenancy){ from_ns, symbol };
	site->tenancy_count = count + 1;
}

/* The first name holds from the start, however late it was written. */
static void move_in(struct jit_site *site, struct symbol *line, const struct jit_batch *batch)
{
	if (!site->tenancy_count) {
		add_tenancy(site, INT64_MIN, line);
	} else if (strcmp(site->tenancies[site->tenancy_count - 1].symbol->name, line->name)) {
		add_tenancy(site, batch->earliest_ns, NULL);
		add_tenancy(site, batch->latest_ns, line);
	}
}

static int by_address(const struct jit_site *a, const struct jit_site *b)
{
	return (a->address > b->address) - (a->address < b->address);
}

static void settle(struct jit_map *map)
{
	auto_free struct jit_site **sites =
		allocated(calloc(HASH_COUNT(map->sites) + 1, sizeof(*sites)));
	const struct jit_batch *batch = map->file.batches;
	size_t count = 0, overlaps = 0;

	HASH_SORT(map->sites, by_address);
	for (struct jit_site *site = map->sites; site; site = site->hh.next) {
		site->tenancy_count = 0;
		sites[count++] = site;
	}
	for (size_t number = 0; number < map->file.lines.count && overlaps <= MAX_OVERLAPS;
	     number++) {
		struct symbol *line = &map->file.lines.list[number];

		batch += number == batch->end_line;
		for (size_t i = COUNT_LEADING(at, count, sites[at]->address < line->start);
		     i < count && sites[i]->address - line->start < line->size; i++, overlaps++)
			move_in(sites[i], line, batch);
	}
	/* Any of the lines that are left could change a name. */
	while (overlaps > MAX_OVERLAPS && count)
		sites[--count]->tenancy_count = 0;
}

void jit_maps_settle(void)
{
	for (struct jit_map *map = running; map; map = map->next) {
		if (map->sites)
			jit_file_read(&map->file);
		settle(map);
	}
	for (struct jit_map *map = ended; map; map = map->next)
		settle(map);
}

struct symbol *jit_site_symbol(const struct jit_site *site, int64_t time_ns)
{
	size_t before;

	before = COUNT_LEADING(i, site->tenancy_count, site->tenancies[i].from_ns <= time_ns);
	return before ? site->tenancies[before - 1].symbol : NULL;
}

void jit_maps_clear(void)
{
	for (struct jit_map *next; ended; ended = next) {
		next = ended->next;
		free_map(ended);
	}
}
