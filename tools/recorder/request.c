#include "request.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/target.h"
#include "clock.h"
#include "files.h"
#include "machine.h"
#include "messages.h"

/* Call it before the passes get their default. */
static unsigned int choose_counters(struct options *o)
{
	bool asked = o->passes & IN(PASS_COUNTERS);

	if (o->target.type)
		return 0;
	if (o->counter_list && strcmp(o->counter_list, "auto"))
		events_parse(&o->counters, o->counter_list);
	else if (o->counter_list || asked || !o->passes)
		events_find_defaults(&o->counters);
	if (asked && !o->counters.count)
		fail(BAD_USAGE, "the counters pass has nothing to count here: name events, as in "
				"--counters page-faults");
	return o->counters.count ? IN(PASS_COUNTERS) : 0;
}

void request_complete(struct options *o)
{
	bool probe_ticks = o->tick.type >= TICK_SYSCALL;
	bool shared_window = o->target.type && !o->alternate;
	unsigned int counting = choose_counters(o);

	if (!o->passes)
		o->passes = (shared_window ? 0 : IN(PASS_BARE)) | IN(PASS_LEDGER) | IN(PASS_SAMPLE);
	o->passes |= counting;
	if (!CPU_COUNT(&o->server_cpus))
		o->server_cpus = o->cpus;
	if (o->background && !CPU_COUNT(&o->background_cpus))
		o->background_cpus = o->cpus;
	if (o->resolution_ns < 0)
		o->resolution_ns = (o->tick.type == TICK_LOG ? 1 : 100) * MILLISECOND;
	if (!o->buffer_bytes)
		o->buffer_bytes = (!o->resolution_ns	       ? 32 :
				   CPU_COUNT(&o->own_cpus) > 8 ? 1 :
								 4)
				  << 20;
	/* In a shared window, the ledger books the sampler's interrupts. */
	if (!o->frequency)
		o->frequency = machine_is_emulated() || shared_window ? 199 : 1999;
	if (probe_ticks && o->passes & IN(PASS_BARE))
		o->passes |= IN(PASS_TICKS);
	if (!probe_ticks && o->passes & IN(PASS_TICKS))
		fail(BAD_USAGE, "the ticks pass needs --tick syscall:, uprobe: or usdt:");
	if (!(o->passes & IN(PASS_LEDGER)))
		o->calibrate = false;
}

void request_check(struct options *o)
{
	struct stat status;

	if (!o->output || !*o->output)
		fail(BAD_USAGE, "no output folder: give -o DIR");
	if (!o->background && CPU_COUNT(&o->background_cpus))
		fail(BAD_USAGE, "--background-cpus places a command: give --background CMD too");
	if (o->ops && o->ops_pattern)
		fail(BAD_USAGE, "--ops and --ops-pattern both count the operations: give one");
	if (o->powercap && (stat(o->powercap, &status) || !S_ISDIR(status.st_mode)))
		fail(BAD_USAGE, "--powercap takes a folder like /sys/class/powercap, not '%s'",
		     o->powercap);
	if (o->powercap && !(o->passes & IN(PASS_BARE)))
		fail(BAD_USAGE, "--powercap is read during bare runs: add %s",
		     o->target.type && !o->alternate ? "--alternate" : "bare to --passes");
	if (o->target.type) {
		target_check(o);
		return;
	}
	if (!o->command[0])
		fail(BAD_USAGE,
		     "nothing to record: end the line with -- COMMAND, or attach with -p");
	if (o->duration_ns || o->alternate)
		fail(BAD_USAGE, "--duration and --alternate go with -p, --cgroup or -a. To limit a "
				"command's time, use --timeout");
	o->program = find_program(o->command[0]);
	if (!o->program)
		fail(BAD_USAGE, "command '%s' %s", o->command[0],
		     strchr(o->command[0], '/') && !access(o->command[0], F_OK) ?
			     "is not an executable file: chmod +x it, or name its interpreter" :
			     "was not found: install it or give its path (sudo has its own PATH)");
	if (o->server && !o->ready)
		fail(BAD_USAGE,
		     "--server needs --ready CMD, a command that succeeds once it is up");
	if (o->ready && !o->server)
		fail(BAD_USAGE, "--ready waits for a server: give --server CMD too");
	if (geteuid() && o->user.uid != geteuid())
		fail(FAILED, "--user needs root: run this with sudo");
}
