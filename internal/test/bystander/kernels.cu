__global__ void store(int *to, int value) { *to = value; }

// wait_for_flag says that it has started, and runs until the flag reaches its turn.
__global__ void wait_for_flag(const volatile int *flag, volatile int *started, int turn) {
	*started = turn;
	__threadfence_system();
	while (*flag < turn) __nanosleep(200000);
}
