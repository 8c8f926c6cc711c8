/*
 * XGBoost lowers its thread count to what omp_get_num_procs() returns, so a sweep to more threads
 * than CPUs would measure one point over and over. Loaded before it, this leaves the count to
 * OMP_NUM_THREADS. The OpenMP library still knows the real number, and spins or sleeps by it.
 */
#include <limits.h>

int omp_get_num_procs(void)
{
	return INT_MAX;
}
