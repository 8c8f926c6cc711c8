#include "session/guest_turns.h"

#include <fcntl.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "store/manifest.h"

static int port = -1;
static int64_t waited_ns;

static void wait_for_the_others(char *answer, size_t size)
{
	int64_t start_ns = now_ns();
	ssize_t length;

	check(write(port, "\n", 1), "reach the host");
	length = read(port, answer, size - 1);
	fail_if_interrupted();
	answer[check(length, "hear from the host")] = '\0';
	answer[strcspn(answer, "\n")] = '\0';
	waited_ns += now_ns() - start_ns;
}

void guest_turns_join(const struct options *o)
{
	char answer[128], *group = answer, *pairing;
	struct termios settings;

	if (!o->turns)
		return;
	port = check(open(o->turns, O_RDWR | O_NOCTTY | O_CLOEXEC), "open the port to the host");
	check(tcgetattr(port, &settings), "read the port's settings");
	cfmakeraw(&settings);
	settings.c_lflag |= ICANON; /* so that a read gives a whole line */
	check(tcsetattr(port, TCSANOW, &settings), "set up the port");
	wait_for_the_others(answer, sizeof(answer));
	pairing = strsep(&group, " ");
	if (group) {
		manifest_set_turns(pairing, group);
		return;
	}
	close(port);
	port = -1;
}

bool run_round_in_turn(const struct options *o, unsigned int passes, int round,
		       announce_step *announce, struct side_time *times)
{
	unsigned int parts[] = { passes & TIMED_PASSES, passes & ~TIMED_PASSES };
	char answer[8];

	if (port < 0)
		return run_round(o, passes, round, announce, times);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		wait_for_the_others(answer, sizeof(answer));
		if (parts[i] && !run_round(o, parts[i], round, announce, times))
			return false;
	}
	return true;
}

int64_t own_time_ns(void)
{
	return now_ns() - waited_ns;
}
