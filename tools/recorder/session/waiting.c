#include "session/waiting.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/signals.h"
#include "meters/energy.h"
#include "probes/features.h"
#include "probes/probes.h"
#include "probes/samples.h"
#include "store/manifest.h"
#include "workload/markers.h"

static int64_t longest_sleep_ns(void)
{
	if (samples_pending())
		return MILLISECOND;
	if (markers_poll_fd() >= 0)
		return 20 * MILLISECOND;
	return probes_poll_fd() >= 0 ? 100 * MILLISECOND : SECOND;
}

enum wait_end serve_until(int fd, int64_t deadline_ns, bool keep_ticks)
{
	for (int64_t left_ns; (left_ns = deadline_ns - now_ns()) > 0 && !was_interrupted();) {
		struct pollfd waits[] = { { fd, POLLIN, 0 },
					  { probes_poll_fd(), POLLIN, 0 },
					  { samples_poll_fd(), POLLIN, 0 },
					  { markers_poll_fd(), POLLIN, 0 } };
		int64_t next_reading_ns = energy_poll(), longest_ns = longest_sleep_ns();
		struct timespec sleep = timespec_of(MIN(left_ns, MIN(next_reading_ns, longest_ns)));

		if (ppoll(waits, COUNT_OF(waits), &sleep, NULL) < 0 && errno != EINTR)
			check(-1, "wait for the workload");
		markers_consume(keep_ticks);
		samples_consume();
		if (waits[0].revents)
			return WAIT_READABLE;
	}
	return was_interrupted() ? WAIT_INTERRUPTED : WAIT_DEADLINE;
}

void warn_of_other_tracers(void)
{
	const char *tracer = other_tracer();

	if (tracer)
		manifest_warn(
			"other-tracer",
			"another tracer was attached during a bare pass: %s. It slows the "
			"workload and may hide or add to a difference; stop it and record again",
			tracer);
}
