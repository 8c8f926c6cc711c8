/*
 * A deterministic game simulation: tick N does the same work in every run. It marks its ticks, and
 * with --benchmark-verbose also prints them as Factorio does, after the last benchmark run.
 */
#include <pthread.h>
#include <stdio.h>

#include "kerntax.h"
#include "workload.h"

#define USAGE "compute|memory|allocate|threads TICKS [BENCHMARKS] [--benchmark-verbose]"

#define SMALL_WORLD (1L << 10) /* entities; these fit in the first-level cache */
#define LARGE_WORLD (1L << 21) /* 16 MB, more than a TLB of small pages covers */
#define WORKERS 2
#define LOADING_TICKS \
	20 /* ticks' worth of work before the first tick; half as much follows the last */

struct map {
	const char *name;
	long entities;
	long steps; /* in an average tick */
	void (*update)(long tick, long steps);
};

struct timing {
	long start_ns;
	long end_ns;
};

static uint64_t *world;
static long entities;
static uint64_t checksum;

static pthread_barrier_t work_given, work_done;
static long shared_tick, shared_steps;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Each entity decides which is updated next, so no step can be skipped or prefetched. */
static uint64_t walk(uint64_t *part, long size, uint64_t state, long steps)
{
	while (steps--) {
		uint64_t *entity = &part[state & (size - 1)];

		state = scramble(state + *entity);
		*entity = state;
	}
	return state;
}

static void update_alone(long tick, long steps)
{
	checksum = walk(world, entities, checksum + tick, steps);
}

static void update_allocating(long tick, long steps)
{
	long count = 16 + scramble(tick) % 96;
	volatile char *pages = fresh_pages(count);

	for (long page = 0; page < count; page++)
		pages[page * PAGE] = 1;
	update_alone(tick, steps);
	must(munmap((char *)pages, count * PAGE));
}

static void update_part(long part)
{
	long size = entities / 4;

	walk(world + part * size, size, shared_tick, shared_steps);
}

static void *work(void *part)
{
	for (;;) {
		pthread_barrier_wait(&work_given);
		update_part((long)part);
		pthread_barrier_wait(&work_done);
	}
	return NULL;
}

static void update_threaded(long tick, long steps)
{
	shared_tick = tick;
	shared_steps = steps / (WORKERS + 2);
	pthread_barrier_wait(&work_given);
	update_part(0);
	pthread_barrier_wait(&work_done);
	update_alone(tick, shared_steps);
}

static void start_workers(void)
{
	pthread_t worker;

	if (pthread_barrier_init(&work_given, NULL, WORKERS + 1) ||
	    pthread_barrier_init(&work_done, NULL, WORKERS + 1))
		errx(1, "cannot make a barrier");
	for (long part = 1; part <= WORKERS; part++) {
		if (pthread_create(&worker, NULL, work, (void *)part))
			errx(1, "cannot start a thread");
	}
}

static const struct map maps[] = {
	{ "compute", SMALL_WORLD, 150000, update_alone },
	{ "memory", LARGE_WORLD, 10000, update_alone },
	{ "allocate", SMALL_WORLD, 100000, update_allocating },
	{ "threads", SMALL_WORLD, 150000, update_threaded },
};

static void benchmark(const struct map *map, long ticks, struct timing *timings)
{
	entities = map->entities;
	world = (uint64_t *)fresh_pages((entities * sizeof(*world) + PAGE - 1) / PAGE);
	for (long i = 0; i < entities; i++)
		world[i] = scramble(i);
	checksum = walk(world, entities, 0, LOADING_TICKS * map->steps);
	for (long tick = 0; tick < ticks; tick++) {
		/* Some ticks have more to do than others, as in a game. */
		long steps =
			map->steps * (90 + scramble(tick) % 21 + (tick % 60 == 59 ? 80 : 0)) / 100;

		kerntax_tick_begin();
		timings[tick].start_ns = now_ns();
		map->update(tick, steps);
		timings[tick].end_ns = now_ns();
		kerntax_tick_end();
	}
	checksum = walk(world, entities, checksum, LOADING_TICKS / 2 * map->steps);
	must(munmap(world, entities * sizeof(*world)));
}

/* The clock line is not the game's. It lets a test check where kerntax places the ticks. */
static void print_ticks(const struct timing *timings, long ticks)
{
	printf("  Timestamp 0 is CLOCK_MONOTONIC %ld\n", timings->start_ns);
	printf("tick,timestamp,wholeUpdate,\n");
	for (long tick = 0; tick < ticks; tick++)
		printf("t%ld,%ld,%ld,\n", tick, timings[tick].start_ns - timings->start_ns,
		       timings[tick].end_ns - timings[tick].start_ns);
}

int main(int argc, char **argv)
{
	int verbose = !strcmp(argv[argc - 1], "--benchmark-verbose"), words = argc - verbose;
	const struct map *map = named_argument(words, argv, 1, maps, USAGE);
	long ticks = number_argument(words, argv, 2, USAGE);
	long benchmarks = words > 3 ? number_argument(words, argv, 3, USAGE) : 1;
	struct timing *timings;

	if (words > 4 || !ticks || !benchmarks || ticks > 100000000 / benchmarks)
		errx(2, "usage: %s %s", argv[0], USAGE);
	timings = (struct timing *)must(mmap(NULL, benchmarks * ticks * sizeof(*timings),
					     PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	if (map->update == update_threaded)
		start_workers();
	for (struct timing *own = timings; own < timings + benchmarks * ticks; own += ticks) {
		printf("Loading map %s.zip\n", map->name);
		benchmark(map, ticks, own);
		printf("  Performed %ld updates in %.3f ms\n  checksum: %u\n", ticks,
		       (own[ticks - 1].end_ns - own->start_ns) / 1e6, (unsigned int)checksum);
	}
	for (long run = 0; verbose && run < benchmarks; run++)
		print_ticks(timings + run * ticks, ticks);
	return fflush(stdout) != 0;
}
