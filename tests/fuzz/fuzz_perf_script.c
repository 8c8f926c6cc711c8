/* The input is what `perf script` prints, which holds the workload's names unescaped. */
#include "probes/probes.h"
#include "store/run_line.h"
#include "surroundings.h"
#include "symbols/perf_script.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	FILE *script = size ? allocated(fmemopen((void *)bytes, size, "r")) : NULL;

	if (script) {
		add_loss(NULL, "records", perf_script_store(script, ROLE_COMMAND));
		fclose(script);
	}
	return 0;
}
