/* Take TOTAL_MIB from malloc in blocks of one size, a batch at a time, touch each page, and free.
 */
#include "workload.h"

#define USAGE "BLOCK_BYTES TOTAL_MIB"
#define BATCH_BYTES (8L << 20)

int main(int argc, char **argv)
{
	long bytes = positive_argument(argc, argv, 1, USAGE);
	long left = (positive_argument(argc, argv, 2, USAGE) << 20) / bytes;
	long batch = BATCH_BYTES / bytes ?: 1;
	volatile char **blocks = calloc(batch, sizeof(*blocks));

	if (!blocks)
		err(1, "calloc");
	if (!left)
		errx(2, "the total of %s MiB is less than one block", argv[2]);
	for (; left > 0; left -= batch) {
		long count = left < batch ? left : batch;

		for (long i = 0; i < count; i++) {
			blocks[i] = malloc(bytes);
			if (!blocks[i])
				err(1, "malloc");
			for (long at = 0; at < bytes; at += PAGE)
				blocks[i][at] = i;
		}
		for (long i = 0; i < count; i++) {
			if (*blocks[i] != (char)i)
				errx(1, "block %ld lost its contents", i);
			free((char *)blocks[i]);
		}
	}
	free(blocks);
	return 0;
}
