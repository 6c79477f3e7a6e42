// hold keeps its stream busy until the host sets the flag.
__global__ void hold(const volatile int *flag) {
	while (*flag == 0) __nanosleep(100000);
}

// spin keeps its stream busy for a time.
__global__ void spin(long long microseconds) {
#ifdef __GOCUDA_CPU__
	for (; microseconds > 0; microseconds -= 1000) __nanosleep(microseconds < 1000 ? microseconds * 1000 : 1000000);
#else
	long long start, now;
	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
	do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	while (now - start < microseconds * 1000);
#endif
}

__global__ void store(int *to, int value) { *to = value; }
