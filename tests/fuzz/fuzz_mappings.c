/*
 * The input is a series of perf's fork, exec, mmap and exit records, and of addresses to name.
 * The kernel frames these records, so their sizes are right. Their order and content are not.
 */
#include "surroundings.h"
#include "symbols/jit_map.h"
#include "symbols/processes.h"

struct record {
	struct perf_event_header header;
	uint32_t pid, other_pid;
	uint64_t start, length, offset;
	uint64_t identity[3];
	uint32_t protection, flags;
	char path[256];
};

static pid_t take_pid(struct input *input)
{
	return NO_SUCH_PID + take(input, 1) % 4;
}

static void apply_record(struct input *input, uint32_t type)
{
	static const char *const starts[] = { "", "/", "//anon", "[vdso]", "/dev/zero" };
	struct record record = { .header = { type, take(input, 2), sizeof(record) } };
	char *end;

	record.pid = take_pid(input);
	record.other_pid = take_pid(input);
	if (type == PERF_RECORD_MMAP2) {
		record.start = take(input, 8);
		record.length = take(input, 8);
		record.offset = take(input, 8);
		/* Few, because the recorder remembers every file. */
		record.identity[0] = take(input, 2);
		end = stpcpy(record.path, starts[take(input, 1) % COUNT_OF(starts)]);
		for (size_t length = take(input, 1) % 200; length--;)
			*end++ = take(input, 1);
	}
	processes_apply(&record.header, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const uint32_t types[] = { PERF_RECORD_MMAP2, PERF_RECORD_FORK, PERF_RECORD_EXIT,
					  PERF_RECORD_COMM, PERF_RECORD_THROTTLE };
	static const char jit_map[] = "0 ffffffff compiled\n";
	struct input input = { bytes, size };

	empty_the_file();
	append_to_the_file(jit_map, strlen(jit_map));
	processes_follow(NO_SUCH_PID);
	while (input.size) {
		size_t choice = take(&input, 1) % (COUNT_OF(types) + 1);
		struct frame frame;

		if (choice < COUNT_OF(types)) {
			apply_record(&input, types[choice]);
		} else {
			pid_t pid = take_pid(&input);

			processes_resolve(pid, take(&input, 8), &frame);
		}
	}
	processes_clear();
	jit_maps_settle();
	jit_maps_clear();
	return 0;
}
