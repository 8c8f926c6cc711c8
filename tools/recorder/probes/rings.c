#include "probes/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/messages.h"

#define MIB (1 << 20)
#define FEW_CPUS 8
/* The recorder may hold as much again, in samples that it has taken out and not yet named. */
#define MOST_BYTES (128 * MIB)
#define LEAST_SHARED_BYTES (16 * MIB)

static struct ring_buffer **readers;
static int reader_count, poll_fd = -1;
static record_handler *take_record;
static int64_t ring_bytes, bytes_to_take;

/* Samples bring copies of their stacks, at some 20 MB a second for each busy CPU. */
static uint32_t bytes_for_a_cpu(const struct options *o)
{
	bool many_cpus = CPU_COUNT(&o->own_cpus) > FEW_CPUS;

	if (!o->resolution_ns)
		return 32 * MIB;
	if (o->passes & STACK_PASSES)
		return (many_cpus ? 4 : 8) * MIB;
	return (many_cpus ? 1 : 4) * MIB;
}

struct ring_plan plan_rings(const struct options *o)
{
	uint32_t bytes = o->buffer_bytes ?: bytes_for_a_cpu(o);
	int64_t online = sysconf(_SC_NPROCESSORS_ONLN);

	if (o->buffer_bytes || online <= FEW_CPUS || online * bytes <= MOST_BYTES)
		return (struct ring_plan){ bytes, 0 };
	bytes = MAX(bytes, LEAST_SHARED_BYTES);
	return (struct ring_plan){ bytes, MOST_BYTES / bytes };
}

static int on_record(void *context, void *record, size_t bytes)
{
	take_record(record, bytes);
	bytes_to_take -= bytes;
	/* A ring that fills as fast as we empty it must not keep us from the others, or Ctrl-C. */
	return bytes_to_take < 0 ? -EAGAIN : 0;
}

static int make_ring(void)
{
	int ring =
		check(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "kerntax_ring", 0, 0, ring_bytes, NULL),
		      "make a ring buffer (try a smaller --buffer)");

	readers[reader_count] = ring_buffer__new(ring, on_record, NULL, NULL);
	check(readers[reader_count++] ? 0 : -1, "map a ring buffer");
	check(epoll_ctl(poll_fd, EPOLL_CTL_ADD, ring, &(struct epoll_event){ .events = EPOLLIN }),
	      "watch a ring buffer");
	return ring;
}

static bool runs_workload(const struct options *o, int cpu)
{
	return CPU_ISSET(cpu, &o->cpus.set) || CPU_ISSET(cpu, &o->server_cpus.set);
}

void rings_make(const struct options *o, int map)
{
	int cpus = libbpf_num_possible_cpus(), dealt = 0;
	auto_free int *rings = allocated(calloc(cpus, sizeof(*rings)));
	struct ring_plan plan = plan_rings(o);

	ring_bytes = plan.bytes;
	readers = allocated(calloc(cpus, sizeof(*readers)));
	poll_fd = check(epoll_create1(EPOLL_CLOEXEC), "watch the ring buffers");
	/* The workload's CPUs come first, so that they share with each other as little as can be.
	 */
	for (int turn = 0; turn < 2 * cpus; turn++) {
		int cpu = turn % cpus, place;

		if (runs_workload(o, cpu) != (turn < cpus) || !cpu_is_online(cpu))
			continue;
		place = dealt++ % (plan.shared_rings ?: cpus);
		if (place == reader_count)
			rings[place] = make_ring();
		check(bpf_map_update_elem(map, &cpu, &rings[place], BPF_ANY),
		      "install a ring buffer");
	}
}

int rings_poll_fd(void)
{
	return poll_fd;
}

void rings_consume(record_handler *handler)
{
	take_record = handler;
	for (int i = 0; i < reader_count; i++) {
		bytes_to_take = ring_bytes;
		if (ring_buffer__consume(readers[i]) < 0 && bytes_to_take >= 0)
			check(-1, "read the ring buffers");
	}
}
