#include "store/side_rows.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/messages.h"
#include "rows.h"

#define NAME "held-rows"

/* In files without a name, because with --resolution 0 they may not fit in memory. */
static FILE *files[MAX_SIDES][RUN_STREAMS];
static bool holding;

void side_rows_hold(void)
{
	holding = true;
}

void side_rows_append(int side, enum stream stream, const void *row)
{
	FILE **file = &files[side][stream];

	if (!holding) {
		store_append(stream, row);
		return;
	}
	if (!*file) {
		*file = allocated(fdopen(store_create(NAME), "a+"));
		store_remove(NAME);
	}
	check(fwrite(row, store_row_bytes(stream), 1, *file) ? 0 : -1, "write a run's rows");
}

void side_rows_release(int side, row_editor *edit, const void *context)
{
	for (int stream = 0; stream < RUN_STREAMS; stream++) {
		auto_free void *row = allocated(malloc(store_row_bytes(stream)));
		FILE *file = files[side][stream];

		if (!file)
			continue;
		check(fseek(file, 0, SEEK_SET), "write a run's rows");
		while (fread(row, store_row_bytes(stream), 1, file)) {
			edit(stream, row, context);
			store_append(stream, row);
		}
		check(ferror(file) ? -1 : 0, "read a run's rows back");
	}
}

void side_rows_drop(void)
{
	for (int side = 0; side < MAX_SIDES; side++) {
		for (int stream = 0; stream < RUN_STREAMS; stream++) {
			if (files[side][stream])
				fclose(files[side][stream]);
			files[side][stream] = NULL;
		}
	}
	holding = false;
}
