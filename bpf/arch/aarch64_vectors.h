/* arm64 numbers its interrupts anew on each machine, so these numbers are our own. */
#ifndef KERNTAX_AARCH64_VECTORS_H
#define KERNTAX_AARCH64_VECTORS_H

enum vector_number {
	VECTOR_TIMER = 1,
	VECTOR_PMU,
	VECTOR_RESCHEDULE,
	VECTOR_CALL_FUNCTION,
	VECTOR_IRQ_WORK,
	VECTOR_TIMER_BROADCAST,
	VECTOR_OTHER_IPI,
};

#endif
