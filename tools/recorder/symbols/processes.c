#include "symbols/processes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

#include "base/files.h"
#include "base/messages.h"
#include "store/store.h"
#include "symbols/jit_map.h"
#include "symbols/mapped_files.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct mapped_file *file;
};

struct process {
	UT_hash_handle hh;
	pid_t pid;
	int threads;
	struct mapping *mappings; /* a later one hides an earlier one */
	size_t mapping_count;
	int64_t born_ns;	 /* 0 if we did not see it */
	struct jit_map *jit_map; /* once it has generated code */
};

struct task_event {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct mmap_event {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, offset;
	union {
		struct {
			uint64_t device, inode, generation;
		};
		struct {
			uint8_t build_id_length, reserved[3], build_id[BUILD_ID_BYTES];
		};
	};
	uint32_t protection, flags;
	char path[];
};

static struct process *processes;
static bool reads_running;

static struct process *find(pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(processes, &pid, process);
	return process;
}

static void forget_code(struct process *process)
{
	free(process->mappings);
	process->mappings = NULL;
	process->mapping_count = 0;
	if (process->jit_map)
		jit_map_end(process->jit_map);
	process->jit_map = NULL;
}

static struct jit_map *jit_map_of(struct process *process)
{
	if (!process->jit_map)
		process->jit_map = jit_map_begin(process->pid, process->born_ns);
	return process->jit_map;
}

static void remove_process(struct process *process)
{
	forget_code(process);
	HASH_DEL(processes, process);
	free(process);
}

static void add_mapping(struct process *process, struct mapping mapping)
{
	size_t kept = 0;

	for (struct mapping *old = process->mappings; process->mapping_count--; old++)
		if (old->start < mapping.start || old->end > mapping.end)
			process->mappings[kept++] = *old;
	process->mappings = allocated(reallocarray(process->mappings, kept + 1, sizeof(mapping)));
	process->mappings[kept] = mapping;
	process->mapping_count = kept + 1;
}

void processes_follow(pid_t pid)
{
	struct process *process = allocated(calloc(1, sizeof(*process)));

	process->pid = pid;
	process->threads = 1;
	HASH_ADD_INT(processes, pid, process);
}

static struct process *read_running(pid_t pid)
{
	auto_free char *path = text_of("/proc/%d/maps", pid);
	auto_free char *maps = read_text(path);
	struct process *process;

	processes_follow(pid);
	process = find(pid);
	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		struct file_identity identity;
		struct mapping mapping;
		unsigned int major, minor;
		int name_at = 0;

		memset(&identity, 0, sizeof(identity));
		if (sscanf(line, "%lx-%lx %*c%*cx%*c %lx %x:%x %lu %n", &mapping.start,
			   &mapping.end, &mapping.offset, &major, &minor, &identity.inode,
			   &name_at) != 6)
			continue;
		identity.device = (uint64_t)minor << 32 | major;
		mapping.file = mapped_file_open(pid, mapping.start, mapping.end, line + name_at,
						&identity);
		add_mapping(process, mapping);
	}
	return process;
}

void processes_follow_running(const pid_t *pids, size_t count)
{
	reads_running = true;
	for (size_t i = 0; i < count; i++) {
		struct process *process = find(pids[i]);

		if (process)
			process->threads++;
		else if (pids[i])
			read_running(pids[i]);
	}
}

static void on_fork(const struct task_event *event, int64_t time_ns)
{
	struct process *parent = find(event->parent_pid), *child = find(event->pid);

	if (event->pid == event->parent_pid) {
		if (parent)
			parent->threads++;
		return;
	}
	if (child)
		remove_process(child);
	if (!parent)
		return;
	processes_follow(event->pid);
	child = find(event->pid);
	child->born_ns = time_ns;
	child->mappings = allocated(calloc(parent->mapping_count + 1, sizeof(struct mapping)));
	for (; child->mapping_count < parent->mapping_count; child->mapping_count++)
		child->mappings[child->mapping_count] = parent->mappings[child->mapping_count];
}

static void on_mmap(struct process *process, const struct mmap_event *event)
{
	uint64_t end = event->start + event->length;
	struct mapped_file *file;
	struct file_identity identity;

	memset(&identity, 0, sizeof(identity));
	if (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		identity.build_id.length = event->build_id_length;
		memcpy(identity.build_id.bytes, event->build_id, BUILD_ID_BYTES);
	} else {
		identity.device = event->device;
		identity.inode = event->inode;
		identity.generation = event->generation;
	}
	file = mapped_file_open(event->pid, event->start, end, event->path, &identity);
	add_mapping(process, (struct mapping){ event->start, end, event->offset, file });
	/* The process may be gone by the time that we see its first sample. */
	if (!file)
		jit_map_of(process);
}

void processes_apply(const struct perf_event_header *header, int64_t time_ns)
{
	/* Every one of these events starts with the pid. */
	const struct task_event *event = (const struct task_event *)header;
	struct process *process = find(event->pid);

	if (header->type == PERF_RECORD_FORK) {
		on_fork(event, time_ns);
	} else if (!process) {
		return;
	} else if (header->type == PERF_RECORD_MMAP2) {
		on_mmap(process, (const struct mmap_event *)header);
	} else if (header->type == PERF_RECORD_EXIT && !--process->threads) {
		remove_process(process);
	} else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
		forget_code(process);
		mapped_files_note_root(process->pid);
	}
}

static const struct mapping *mapping_at(const struct process *process, uint64_t address)
{
	for (size_t i = process ? process->mapping_count : 0; i--;)
		if (address >= process->mappings[i].start && address < process->mappings[i].end)
			return &process->mappings[i];
	return NULL;
}

/* V8 maps a part of its file a second time, near its generated code, and lists only the first. */
static uint64_t in_first_copy(const struct process *process, const struct mapping *mapping,
			      uint64_t address)
{
	uint64_t offset = address - mapping->start + mapping->offset;

	for (const struct mapping *copy = process->mappings; copy < mapping; copy++)
		if (copy->file == mapping->file && offset - copy->offset < copy->end - copy->start)
			return offset - copy->offset + copy->start;
	return address;
}

bool processes_resolve(pid_t pid, uint64_t address, struct frame *frame)
{
	struct process *process = find(pid) ?: reads_running && pid ? read_running(pid) : NULL;
	const struct mapping *mapping = mapping_at(process, address);
	struct symbol *symbol = NULL;
	uint32_t within = 0;

	if (!mapping)
		return false;
	if (!mapping->file) {
		*frame = frame_of(FRAME_USER, NULL, JIT_MODULE, 0);
		frame->site = jit_map_site(jit_map_of(process), address);
		return true;
	}
	if (mapped_file_functions(mapping->file))
		symbol = elf_file_function_at(mapped_file_functions(mapping->file),
					      address - mapping->start + mapping->offset, &within);
	*frame = frame_of(FRAME_USER, symbol, mapped_file_name(mapping->file), within);
	/* V8's built-in functions are in its library. If that is stripped, its map still lists
	 * them. */
	if (!symbol && process->jit_map)
		frame->site =
			jit_map_site(process->jit_map, in_first_copy(process, mapping, address));
	return true;
}

/* NULL unless a file that we could read is mapped there. Turns `address` into an offset in it. */
static struct elf_file *code_at(pid_t pid, uint64_t *address)
{
	const struct mapping *mapping = mapping_at(find(pid), *address);

	if (!mapping || !mapping->file)
		return NULL;
	*address += mapping->offset - mapping->start;
	return mapped_file_functions(mapping->file);
}

unsigned int processes_thunks_at(pid_t pid, uint64_t address)
{
	struct elf_file *file = code_at(pid, &address);

	return file ? elf_file_thunks_at(file, address) : 0;
}

const struct frame_table *processes_frames_at(pid_t pid, uint64_t address, uint64_t *in_file)
{
	struct elf_file *file = code_at(pid, &address);

	return file ? elf_file_frames_at(file, address, in_file) : NULL;
}

bool processes_have_no_frame_at(pid_t pid, uint64_t address)
{
	struct elf_file *file = code_at(pid, &address);

	return file && elf_file_has_no_frame_at(file, address);
}

const char *processes_file_at(pid_t pid, uint64_t address)
{
	const struct mapping *mapping = mapping_at(find(pid), address);

	return mapping && mapping->file ? mapped_file_name(mapping->file) : NULL;
}

void processes_clear(void)
{
	while (processes)
		remove_process(processes);
	reads_running = false;
	mapped_files_release();
}
