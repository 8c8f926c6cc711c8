#include "session/records.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/cgroups.h"
#include "base/messages.h"
#include "probes/probes.h"
#include "probes/samples.h"
#include "probes/state_names.h"
#include "session/calibration/cpu_choice.h"
#include "store/format.h"
#include "store/manifest.h"
#include "store/side_rows.h"

static struct ledger_sums sums;

struct ledger_sums records_take_sums(void)
{
	struct ledger_sums taken = sums;

	sums = (struct ledger_sums){};
	return taken;
}

/* That time overlaps other states', so it goes in `pages`, in as many rows as it takes. */
static void store_time_to_entry(int side, struct ledger_row row)
{
	uint64_t left_ns = row.time_ns;

	for (row.time_ns = 0; left_ns; left_ns -= row.pages) {
		row.pages = MIN(left_ns, UINT32_MAX);
		side_rows_append(side, STREAM_LEDGER, &row);
	}
}

static void store_block(const struct block_header *header, size_t cell_count)
{
	const struct cell *cells = (const struct cell *)(header + 1);

	for (const struct cell *cell = cells; cell < cells + cell_count; cell++) {
		bool in_pages =
			KEY_KIND(cell->key) == KIND_TLB && KEY_NAME(cell->key) != TLB_SHOOTDOWN;
		struct ledger_row row = {
			.start_ns = header->start_ns,
			.end_ns = header->end_ns,
			.time_ns = in_pages ? 0 : cell->amount,
			.thread = header->thread,
			.name = name_of_key(cell->key),
			.other = other_of_key(cell->key),
			.count = cell->count,
			.probes = cell->probes,
			.pages = in_pages ? cell->amount : 0,
			.cpu = KEY_CPU(cell->key),
			.kind = KEY_KIND(cell->key),
			.flags = KEY_FLAGS(cell->key) & ~(FLAG_IN_SECCOMP | FLAG_TO_USER),
		};

		if (row.kind == KIND_VMEXIT && KEY_OTHER(cell->key) == EXIT_TO_ENTRY) {
			store_time_to_entry(header->side, row);
			continue;
		}
		if (row.kind == KIND_VMEXIT && !row.time_ns && !row.count && !row.probes)
			continue; /* it was moved to another cell */
		side_rows_append(header->side, STREAM_LEDGER, &row);
		if (row.kind == KIND_SYSCALL || row.kind == KIND_FAULT || row.kind == KIND_SWITCH)
			sums.transitions += row.count;
		if (row.kind == KIND_GUEST)
			manifest_note_guests();
		if (KIND_IS(row.kind, BUSY))
			sums.busy_ns += row.time_ns;
	}
}

static uint32_t comm_name(const char *comm)
{
	char text[COMM_BYTES + 1];

	snprintf(text, sizeof(text), "%.*s", COMM_BYTES, comm);
	return store_name(text);
}

static uint32_t cgroup_name(uint64_t id)
{
	static struct {
		uint64_t id;
		uint32_t name;
	} recent[256];
	size_t place = id % COUNT_OF(recent);

	if (recent[place].id != id) {
		auto_free char *path = cgroup_path(id);

		recent[place].id = id;
		recent[place].name = store_name(path);
	}
	return recent[place].name;
}

static void store_thread(const struct thread_record *record)
{
	struct thread_row row = {
		.start_ns = record->start_ns,
		.end_ns = record->end_ns,
		.thread = record->thread,
		.pid = record->pid,
		.tid = record->tid,
		.own_tid = record->own_tid,
		.name = comm_name(record->comm),
		.process = comm_name(record->process),
		.cgroup = cgroup_name(record->cgroup_id),
		.role = ROLE_OF(record->role),
		.speculation = record->speculation,
	};

	side_rows_append(SIDE_OF(record->role), STREAM_THREADS, &row);
}

static void store_tick(const struct tick_record *record)
{
	struct tick_row row = { record->start_ns, record->end_ns, record->thread, record->own_tid };

	store_append(STREAM_TICKS, &row);
}

void records_store(const void *record, size_t bytes)
{
	switch (*(const __u16 *)record) {
	case RECORD_BLOCK:
		store_block(record, cells_in(bytes));
		cpu_choice_note(record, bytes);
		break;
	case RECORD_THREAD:
		store_thread(record);
		break;
	case RECORD_SAMPLE:
		samples_add(record, bytes);
		break;
	case RECORD_STACK_PIECE:
		samples_add_piece(record);
		break;
	case RECORD_TICK:
		store_tick(record);
		break;
	}
}
