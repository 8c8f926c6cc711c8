#include "session/calibration/lines.h"

#include "base/messages.h"
#include "store/store.h"

void lines_add(const struct calibration *c, const struct mode *mode, json_t *line)
{
	json_t *whole = allocated(json_pack("{ss si si ss ss*}", "mode", mode->setting, "round",
					    c->round, "cpu", c->choice.cpu, "cpu_kind",
					    c->choice.kind, "group", c->group));

	if (json_object_update_new(whole, allocated(line)) || json_array_append(c->kept, whole))
		allocated(NULL);
	store_append_json(STREAM_CALIBRATION, whole);
}

void lines_reuse(const json_t *kept)
{
	json_t *line;
	size_t index;

	json_array_foreach(kept, index, line)
		if (!json_object_set_new(line, "reused", json_true()))
			store_append_json(STREAM_CALIBRATION, json_incref(line));
}
