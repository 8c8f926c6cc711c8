#include "store/manifest.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "arch/arch.h"
#include "store/format.h"
#include "store/machine_copy.h"
#include "store/store.h"

#define MAX_BUILD_IDS 1024

static json_t *manifest;

static json_t *describe_mode(const struct mode *mode)
{
	const struct command *command = mode->command;
	json_t *entry = json_pack(
		"{so so so s{so so}}", "name", json_text(mode->name), "text", json_text(mode->text),
		"kernel_arguments", json_text(mode->kernel_arguments ?: ""), "task_status",
		"Speculation_Store_Bypass", json_text(mode->speculation.store_bypass),
		"SpeculationIndirectBranch", json_text(mode->speculation.indirect_branch));

	if (command && command->text)
		check(json_object_set_new(
			      entry, "side",
			      json_pack("{so so so so}", "mode", json_text(mode->setting), "label",
					json_text(command->label), "text", json_text(command->text),
					"command", json_texts(command->arguments))),
		      "describe a command");
	return entry;
}

static void set(const char *key, json_t *value)
{
	json_object_set_new(manifest, key, allocated(value));
}

void manifest_begin(const struct options *o, const char *input)
{
	json_t *modes = json_array();
	time_t now = time(NULL);
	char created[32];

	for (int i = 0; i < o->mode_count; i++)
		json_array_append_new(modes, describe_mode(&o->modes[i]));
	strftime(created, sizeof(created), "%FT%TZ", gmtime(&now));

	manifest = allocated(json_object());
	set("format", json_string("kerntax"));
	set("version", json_integer(FORMAT_VERSION));
	set("complete", json_false());
	set("created", json_string(created));
	set("architecture", json_string(arch.name));
	set("unobserved", json_texts((char **)arch.unobserved));
	set("arguments", json_texts(o->arguments));
	set("label", json_text(o->label));
	set("workload", json_text(o->workload));
	set("command", json_texts(o->command));
	set("input", json_text(o->attach.type ? NULL : input));
	set("attached", json_boolean(o->attach.type));
	set("server", json_text(o->server));
	set("cpus", json_text(o->cpus.text));
	set("server_cpus", json_text(o->server_cpus.text));
	set("tick", json_text(o->tick.text));
	set("ops", o->ops ? json_real(o->ops) : json_null());
	set("ops_pattern", json_text(o->ops_pattern));
	set("background", json_text(o->background));
	set("background_cpus", json_text(o->background_cpus.text));
	set("cooldown_ns", json_integer(o->cooldown_ns));
	set("energy_source", json_null());
	set("system_counters", json_array());
	set("stopping", json_null());
	set("turns", json_null());
	set("resolution_ns", json_integer(o->resolution_ns));
	set("modes_named", json_boolean(o->modes_named));
	set("modes", modes);
	set("build_ids", json_array());
	set("warnings", json_object());
	store_manifest(manifest);
}

void manifest_warn(const char *code, const char *format, ...)
{
	json_t *warnings = json_object_get(manifest, "warnings");
	char message[1024];
	va_list arguments;

	if (json_object_get(warnings, code))
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	json_object_set_new(warnings, code, json_text(message));
	store_manifest(manifest);
	warn_user(code, message);
}

void manifest_add_build_id(const char *hex)
{
	json_t *ids = json_object_get(manifest, "build_ids"), *id;
	size_t index;

	json_array_foreach(ids, index, id)
		if (!strcmp(json_string_value(id), hex))
			return;
	if (json_array_size(ids) == MAX_BUILD_IDS)
		return;
	check(json_array_append_new(ids, json_string(hex)), "note a build id");
	store_manifest(manifest);
}

void manifest_set_energy_source(const char *source)
{
	set("energy_source", json_string(source));
	store_manifest(manifest);
}

void manifest_set_system_counters(json_t *names)
{
	set("system_counters", names);
	store_manifest(manifest);
}

void manifest_note_guests(void)
{
	if (json_object_get(manifest, "guests"))
		return;
	machine_save_for_guests();
	set("guests", json_true());
	store_manifest(manifest);
}

void manifest_set_stopping(json_t *stopping)
{
	set("stopping", stopping);
	store_manifest(manifest);
}

void manifest_set_turns(const char *pairing, const char *group)
{
	set("turns",
	    json_pack("{so so}", "pairing", json_text(pairing), "group", json_text(group)));
	store_manifest(manifest);
}

void manifest_set_pairing(bool sliced, const char *reason)
{
	if (sliced)
		set("version", json_integer(FORMAT_VERSION_WITH_SLICES));
	set("pairing",
	    json_pack("{ss so sI}", "method", sliced ? "slices" : "rounds", "reason",
		      json_text(reason), "void_runs", (json_int_t)store_rows(STREAM_RUNS)));
	store_manifest(manifest);
}

void manifest_complete(void)
{
	set("complete", json_true());
	store_manifest(manifest);
}
