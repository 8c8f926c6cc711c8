/* The input is a symbol's name. */
#include <sanitizer/lsan_interface.h>

#include "surroundings.h"
#include "symbols/demangling.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	auto_free char *name = as_text(bytes, size);
	auto_free char *plain = NULL;

	/* Leaving libiberty within a Rust name that is not ASCII loses one small buffer. */
	__lsan_disable();
	plain = demangled(name);
	__lsan_enable();
	assert(strlen(plain) <= MAX_NAME_BYTES);
	return 0;
}
