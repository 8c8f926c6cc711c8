/* Print input for a compressor or a video encoder. It is the same every time. */
#include <stdio.h>

#include "workload.h"

#define USAGE "text KIB | video FRAMES"

#define VOCABULARY_BITS 14
#define WIDTH 640
#define HEIGHT 360

/* Made-up words, whose frequencies fall with their rank as a language's do. */
static void print_text(long kib)
{
	uint64_t state = 1;

	for (long left = kib * 1024; left > 0; left--) {
		uint64_t rank, letters;

		state = scramble(state);
		rank = (state >> 32) % (2UL << state % VOCABULARY_BITS);
		letters = scramble(scramble(rank));
		for (int length = 2 + letters % 7; length && left > 1; length--, left--) {
			letters /= 26;
			putchar('a' + letters % 26);
		}
		putchar((state >> 16) % 12 ? ' ' : '\n');
	}
}

/* Tiles with a fine texture. */
static int scenery(long x, long y, long plane)
{
	return 48 + scramble(scramble(x / 24 << 20 | y / 24 << 2 | plane)) % 128 +
	       scramble(scramble(x / 2 << 20 | y / 2)) % 24;
}

/* Bands that pan at different speeds, under a little noise, give the motion search work to do. */
static void print_plane(long frame, long plane)
{
	long step = plane ? 2 : 1;

	for (long y = 0; y < HEIGHT; y += step) {
		for (long x = 0; x < WIDTH; x += step)
			putchar(scenery(x + frame * (1 + y / 90), y + frame, plane) +
				scramble(scramble(frame << 40 | x << 20 | y)) % 4);
	}
}

static void print_video(long frames)
{
	printf("YUV4MPEG2 W%d H%d F30:1 Ip A1:1 C420\n", WIDTH, HEIGHT);
	for (long frame = 0; frame < frames; frame++) {
		printf("FRAME\n");
		for (long plane = 0; plane < 3; plane++)
			print_plane(frame, plane);
	}
}

static const struct kind {
	const char *name;
	void (*print)(long size);
} kinds[] = { { "text", print_text }, { "video", print_video } };

int main(int argc, char **argv)
{
	named_argument(argc, argv, 1, kinds, USAGE)->print(positive_argument(argc, argv, 2, USAGE));
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write the %s", argv[1]);
	return 0;
}
