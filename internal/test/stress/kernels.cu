// hold keeps its stream busy until the host sets the flag.
__global__ void hold(const volatile int *flag) {
	while (*flag == 0) __nanosleep(100000);
}

__global__ void store(int *to, int value) { *to = value; }
