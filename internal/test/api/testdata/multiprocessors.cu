// Blocks linger, so that they spread over every multiprocessor that they may use.
__global__ void visit(int *visited, int mark) {
	unsigned id;
	asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
	visited[id] = mark;
	for (long long end = clock64() + 20000; clock64() < end;) {}
}

// Blocks take tickets in the order that they start.
__global__ void take_ticket(int *next, int *last, long long cycles) {
	if (threadIdx.x == 0) atomicMax(last, atomicAdd(next, 1));
	for (long long end = clock64() + cycles; clock64() < end;) {}
}
