#include "symbols/stack_table.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/messages.h"
#include "store/side_rows.h"
#include "symbols/demangling.h"

/* Where the stacks of Go begin. No rules say so, as glibc's do. */
static const char *const root_functions[] = {
	"runtime.goexit", "runtime.mstart",    "runtime.rt0_go",
	"runtime.mcall",  "runtime.morestack", NULL,
};

static const char *const functions_near_root[] = {
	"main",
	"_start",
	"__libc_start_main",
	"__libc_start_call_main",
	"clone",
	"clone3",
	"__clone",
	"__clone3",
	"_dl_start",
	"start_thread",
	"_dl_start_user",
	"_dl_init",
	"__start_context",
	"thread_start",
	NULL,
};

struct node {
	UT_hash_handle hh;
	struct stack_row row;
	uint32_t index;
};

static struct node *nodes;

/* Go's .symtab adds ".abi0" to a function that is written in assembly. */
static bool is_among(const char *name, const char *const *functions)
{
	for (; *functions; functions++) {
		size_t length = strlen(*functions);

		if (!strncmp(name, *functions, length) &&
		    (!name[length] || !strcmp(name + length, ".abi0")))
			return true;
	}
	return false;
}

struct frame frame_of(enum frame_kind kind, struct symbol *symbol, const char *module,
		      uint32_t offset)
{
	struct frame frame = { .kind = kind,
			       .module = store_name(module),
			       .offset = offset,
			       .in_libc = !strncmp(module, "libc.so", 7) };

	if (!symbol) {
		auto_free char *name = text_of(*module == '[' ? "%s" : "[%s]", module);

		frame.name = store_name(name);
		return frame;
	}
	if (!symbol->stored) {
		auto_free char *name = demangled(symbol->name);

		symbol->stored = store_name(name);
		symbol->is_root = is_among(symbol->name, root_functions);
		symbol->is_near_root = is_among(symbol->name, functions_near_root);
	}
	frame.name = symbol->stored;
	frame.is_root = symbol->is_entry || symbol->is_root;
	frame.is_near_root = kind == FRAME_USER && (frame.is_root || symbol->is_near_root);
	return frame;
}

static uint32_t child_of(uint32_t parent, const struct frame *frame)
{
	struct stack_row row = { parent, frame->name, frame->module, frame->kind };
	struct node *node;

	HASH_FIND(hh, nodes, &row, sizeof(row), node);
	if (!node) {
		node = allocated(calloc(1, sizeof(*node)));
		node->row = row;
		node->index = store_rows(STREAM_STACKS);
		HASH_ADD(hh, nodes, row, sizeof(row), node);
		store_append(STREAM_STACKS, &row);
	}
	return node->index;
}

bool seems_cut_short(const struct frame *frames, size_t depth)
{
	const struct frame *root = &frames[depth - 1];

	if (root->kind != FRAME_USER)
		return false;
	for (size_t i = 0; i < depth; i++)
		if (frames[i].is_near_root)
			return false;
	/* A stripped libc has no name for the function that starts a thread. */
	return !(depth > 1 && root->in_libc && root[-1].kind == FRAME_USER && !root[-1].in_libc);
}

void store_sample(struct sample_row row, const char *process, const struct frame *frames,
		  size_t depth)
{
	int side = SIDE_OF(row.role);

	row.stack =
		child_of(0, &(struct frame){ .kind = FRAME_PROCESS, .name = store_name(process) });
	for (size_t i = depth; i--;)
		row.stack = child_of(row.stack, &frames[i]);
	row.leaf_offset = depth ? frames[0].offset : 0;
	row.role = ROLE_OF(row.role);
	side_rows_append(side, STREAM_SAMPLES, &row);
}
