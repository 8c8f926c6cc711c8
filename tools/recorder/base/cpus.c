#include "base/cpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"

bool read_cpu_list(const char *text, cpu_set_t *cpus)
{
	const char *position = text;
	char *end;

	CPU_ZERO(cpus);
	do {
		long first = strtol(position, &end, 10), last = first;

		if (end > position && *end == '-')
			last = strtol(position = end + 1, &end, 10);
		if (end == position || first < 0 || last < first || last >= CPU_SETSIZE ||
		    (*end && *end != ','))
			return false;
		while (first <= last)
			CPU_SET(first++, cpus);
		position = end + 1;
	} while (*end);
	return true;
}

bool cpu_is_online(int cpu)
{
	auto_free char *folder = text_of("/sys/devices/system/cpu/cpu%d", cpu);
	auto_free char *online = text_of("%s/online", folder);

	return !access(folder, F_OK) && !file_contains(online, "0");
}

int64_t machine_busy_ns(void)
{
	auto_free char *statistics = read_text("/proc/stat");
	long long user, nice, system, irq, softirq;

	if (!statistics || sscanf(statistics, "cpu %lld %lld %lld %*s %*s %lld %lld", &user, &nice,
				  &system, &irq, &softirq) != 5)
		return 0;
	return (user + nice + system + irq + softirq) * (SECOND / sysconf(_SC_CLK_TCK));
}

int64_t machine_stolen_ns(const cpu_set_t *cpus)
{
	auto_free char *statistics = read_text("/proc/stat");
	long long ticks, total = 0;
	unsigned int cpu;

	/* The first line, which has no newline before it, is the sum over all CPUs. */
	for (char *line = statistics; line && (line = strstr(line + 1, "\ncpu"));)
		if (sscanf(line, "\ncpu%u %*s %*s %*s %*s %*s %*s %*s %lld", &cpu, &ticks) == 2 &&
		    CPU_ISSET(cpu, cpus))
			total += ticks;
	return total * (SECOND / sysconf(_SC_CLK_TCK));
}
