/* For each line of hexadecimal code, print the flags of a sample at its `|`. `@` is in a register.
 */
#include <stdio.h>
#include <string.h>

#include "arch/x86_64_landing.c"

int main(void)
{
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		struct surroundings around = {};
		int count = 0, sampled = 0, held = -1;
		uint8_t bytes[sizeof(line)];

		for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
			if (*word == '|')
				sampled = count;
			else if (*word == '@')
				held = count;
			else if (sscanf(word, "%hhx", &bytes[count++]) != 1)
				return 2;
		if (sampled >= CODE_BEFORE || count - sampled > 4)
			return 2;
		memset(around.code, 0xcc, sizeof(around.code));
		memcpy(around.code + CODE_BEFORE - sampled, bytes, count);
		around.pointed_at = held < 0 ? 0 : 1U << (sampled - held);
		printf("%d\n", arch_landing(1 << 20, &around).flags);
	}
	return 0;
}
