#include "probes/samples.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "probes/probes.h"
#include "probes/state_names.h"
#include "store/manifest.h"
#include "store/run_line.h"
#include "symbols/held_samples.h"
#include "symbols/jit_map.h"
#include "symbols/kernel_frames.h"
#include "symbols/kernel_symbols.h"
#include "symbols/processes.h"
#include "symbols/unwinding/stack_copies.h"
#include "symbols/user_frames.h"

/* For perf's reports of mappings: on each CPU, and by default on all together. */
#define SIDEBAND_BYTES (1 << 20)
#define ALL_SIDEBAND_BYTES (64 << 20)
/* They are fetched again after so many items, because a long queue takes a while. */
#define ITEMS_BETWEEN_FETCHES 1024

/* Items of one instant are taken in this order. */
enum item_type {
	ITEM_EVENT,
	ITEM_PIECE,
	ITEM_SAMPLE,
};

struct item {
	int64_t time_ns;
	enum item_type type;
	void *record;
};

static struct perf_buffer *sideband;
static int sideband_map;
static struct item *queue;
static size_t queued, queue_capacity, queued_events;
static uint64_t lost_events;

static void enqueue(int64_t time_ns, enum item_type type, const void *record, size_t bytes)
{
	if (queued == queue_capacity) {
		queue_capacity = 2 * queue_capacity + 1024;
		queue = allocated(reallocarray(queue, queue_capacity, sizeof(*queue)));
	}
	queue[queued++] =
		(struct item){ time_ns, type, memcpy(allocated(malloc(bytes)), record, bytes) };
	queued_events += type == ITEM_EVENT;
}

void samples_add(const struct sample_record *sample, size_t bytes)
{
	enqueue(sample->time_ns, ITEM_SAMPLE, sample, bytes);
}

void samples_add_piece(const struct stack_piece *piece)
{
	enqueue(piece->time_ns, ITEM_PIECE, piece,
		offsetof(struct stack_piece, bytes) + piece->size);
}

static enum bpf_perf_event_ret on_sideband(void *context, int cpu, struct perf_event_header *event)
{
	const uint64_t *words = (const uint64_t *)event;

	if (event->type == PERF_RECORD_LOST)
		lost_events += words[2];
	else /* The time comes last. */
		enqueue(words[event->size / sizeof(*words) - 1], ITEM_EVENT, event, event->size);
	return LIBBPF_PERF_EVENT_CONT;
}

/* perf's buffers cannot be shared between CPUs, so on a big machine they are smaller. */
static size_t sideband_pages(const struct options *o)
{
	long pages = SIDEBAND_BYTES / getpagesize(), online = sysconf(_SC_NPROCESSORS_ONLN);

	while (!o->buffer_bytes && pages > 1 && online * pages * getpagesize() > ALL_SIDEBAND_BYTES)
		pages /= 2;
	return pages;
}

void samples_start(const struct options *o, pid_t first, pid_t second)
{
	size_t pages = sideband_pages(o);
	struct perf_event_attr event = software_event(PERF_COUNT_SW_DUMMY, 1);

	event.size = sizeof(event);
	event.mmap = event.mmap2 = event.build_id = event.comm = event.comm_exec = event.task = 1;
	event.ksymbol = 1;
	event.sample_type = PERF_SAMPLE_TIME;
	event.sample_id_all = event.use_clockid = event.watermark = 1;
	event.clockid = CLOCK_MONOTONIC;
	event.wakeup_watermark = 1;
	/* libbpf wants a map to file the events in, though no program writes to them. */
	sideband_map = check(bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "kerntax_mmaps", 4, 4,
					    libbpf_num_possible_cpus(), NULL),
			     "make a BPF map");
	sideband = perf_buffer__new_raw(sideband_map, pages, &event, on_sideband, NULL, NULL);
	/* Before Linux 5.12, a mapping's file is known only by its inode. */
	event.build_id = 0;
	if (!sideband && errno == EINVAL)
		sideband =
			perf_buffer__new_raw(sideband_map, pages, &event, on_sideband, NULL, NULL);
	check(sideband ? 0 : -1, "watch the workload's mappings with perf events");
	/* Only now, so that a BPF program is either listed or announced. */
	if (!kernel_symbols_update())
		manifest_warn("no-kernel-symbols",
			      "the kernel hides its addresses, so its frames have no names: "
			      "run `sysctl kernel.kptr_restrict=1` and record again");
	if (first)
		processes_follow(first);
	if (second)
		processes_follow(second);
}

int samples_poll_fd(void)
{
	return sideband ? perf_buffer__epoll_fd(sideband) : -1;
}

static void name_sample(const struct sample_record *sample)
{
	struct frame frames[MAX_DEPTH];
	size_t depth = kernel_frames_of(sample, frames);
	bool has_name = sample->state && !KIND_IS(KEY_KIND(sample->state), WAIT);
	uint32_t named = has_name ? sample->state : sample->syscall;
	struct sample_row row = { .time_ns = sample->time_ns,
				  .weight = sample->weight,
				  .own_tid = sample->own_tid,
				  .name = named ? name_of_key(named) : 0,
				  .cpu = sample->cpu,
				  .role = sample->role,
				  .flags = sample->flags & ~SAMPLE_STACK_WORDS,
				  .kind = KEY_KIND(sample->state) };
	char process[COMM_BYTES + 1];

	if (!sample->state)
		row.flags |= SAMPLE_EXAMINED | kernel_landing_of(sample);
	depth += user_frames_of(sample, frames + depth, &row.flags);
	stack_copies_drop(sample);
	if (sample->kernel_frames == KERNEL_FRAMES)
		row.flags |= SAMPLE_CUT_SHORT;
	snprintf(process, sizeof(process), "%.*s", COMM_BYTES, sample->process);
	store_or_hold_sample(row, process, frames, depth);
}

/* Frees its record, or passes it on. */
static void take_item(const struct item *item)
{
	const struct perf_event_header *event = item->record;

	queued_events -= item->type == ITEM_EVENT;
	if (item->type == ITEM_PIECE) {
		stack_copies_add(item->record);
		return;
	}
	if (item->type == ITEM_SAMPLE)
		name_sample(item->record);
	else if (event->type == PERF_RECORD_KSYMBOL)
		kernel_symbols_apply(event);
	else
		processes_apply(event, item->time_ns);
	free(item->record);
}

static int by_time(const void *first, const void *second)
{
	const struct item *a = first, *b = second;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns) ?: (int)a->type - (int)b->type;
}

static void fetch_sideband(void)
{
	check(perf_buffer__consume(sideband), "read the workload's mappings");
}

void samples_consume(void)
{
	/* Whatever led up to an event before this instant is in a buffer by now, on any CPU. */
	int64_t due_ns = now_ns();
	size_t done = 0, sorted;

	probes_consume();
	if (!sideband)
		return;
	fetch_sideband();
	if (!queued)
		return;
	qsort(queue, queued, sizeof(*queue), by_time);
	for (sorted = queued; done < sorted && queue[done].time_ns <= due_ns; done++) {
		take_item(&queue[done]);
		if ((done + 1) % ITEMS_BETWEEN_FETCHES == 0)
			fetch_sideband();
	}
	queued -= done;
	memmove(queue, queue + done, queued * sizeof(*queue));
	jit_maps_poll();
}

bool samples_pending(void)
{
	return queued_events;
}

void samples_finish(json_t *lost)
{
	samples_consume();
	perf_buffer__free(sideband);
	close(sideband_map);
	sideband = NULL;
	while (queued)
		free(queue[--queued].record);
	queued_events = 0;
	stack_copies_clear();
	processes_clear();
	store_held_samples();
	jit_maps_clear();
	add_loss(lost, "mappings", lost_events);
	lost_events = 0;
}
