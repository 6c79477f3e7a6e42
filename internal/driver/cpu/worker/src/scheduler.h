// Runs one block. A fiber runs one thread after another, and a further fiber starts only when a thread waits,
// so a kernel that never waits costs no switches.

static void run_threads();
static void release_active_masks();
static void leave_warp(Thread *thread);
[[noreturn]] COLD void report_deadlock();

// Advances the race detector's clock.
INLINE uint32_t tick() {
    if (UNLIKELY(block.clock >= (1u << 27) - 2)) forget_accesses();
    return ++block.clock;
}

INLINE void make_ready(Thread *thread) {
    thread->waiting = RUNNABLE;
    block.ready[block.ready_tail++ % MAX_THREADS] = thread->id;
}

INLINE bool any_ready() { return block.ready_head != block.ready_tail; }

// Finishing a warp before starting the next keeps few stacks in the cache, but its lanes must all have started
// for them to advance in step.
INLINE bool should_start_thread() { return block.started < block.size && (!any_ready() || block.started % LANES); }

INLINE void enter(Thread *thread) {
    block.current = thread;
    block.stack = thread->stack;
    builtins.thread = thread->index;
}

// Saves the running fiber in *save, and runs a new one or the next that is ready.
INLINE void switch_away(void **save, bool start_thread) {
    if (start_thread) {
        block.stack = block.free_count ? block.free_stacks[--block.free_count] : uintptr_t(block.stacks) + STACK_BYTES * block.used_stacks++;
        return switch_fiber(save, new_fiber(block.stack + STACK_BYTES, run_threads));
    }
    if (UNLIKELY(!any_ready())) {
        if (!block.at_active_mask) report_deadlock();
        release_active_masks();
    }
    Thread *next = &block.threads[block.ready[block.ready_head++ % MAX_THREADS]];
    enter(next);
    if (&next->sp != save) switch_fiber(save, next->sp);
}

INLINE void settle_writes() {
    if (UNLIKELY(block.suspect.address)) judge_suspect();
}

INLINE void suspend(Thread *self) { switch_away(&self->sp, should_start_thread()); }

// Lets the other threads run, for one that may be waiting for them in a loop.
static __attribute__((noinline)) void yield() {
    settle_writes();
    if (UNLIKELY(++block.yields % 4096 == 0)) {
        if (block.at_active_mask) release_active_masks();
        // It may be waiting for another runner, or for a block that has none yet.
        if (block.yields % 65536 == 0) add_runner(block.launch);
        sched_yield();
    }
    Thread *self = block.current;
    make_ready(self);
    switch_away(&self->sp, block.started < block.size);
}

// Called under grid_mutex. As with a block's barrier, what has finished counts as having arrived.
static bool release_grid(Launch *launch) {
    if (launch->grid_waiting + launch->grid_finished < launch->blocks) return false;
    launch->grid_waiting = 0;
    launch->grid_generation++;
    pthread_cond_broadcast(&launch->grid_released);
    return true;
}

COLD void wait_for_grid() {
    Launch *launch = block.launch;
    Locked lock(launch->grid_mutex);
    uint64_t generation = launch->grid_generation;
    launch->grid_waiting++;
    release_grid(launch);
    while (launch->grid_generation == generation) pthread_cond_wait(&launch->grid_released, &launch->grid_mutex);
    block.grid_barrier = false;
}

static void release_barrier() {
    if (block.grid_barrier) wait_for_grid();
    block.barrier_time = tick();
    block.barrier_result = uint64_t(block.at_barrier) << 32 | block.barrier_votes;
    for (unsigned i = 0; i < block.at_barrier; i++) make_ready(&block.threads[block.barrier_queue[i]]);
    block.at_barrier = block.barrier_votes = 0;
}

EXPORT uint64_t __gocuda_barrier(int predicate) {
    settle_writes();
    Thread *self = block.current;
    self->waiting = AT_BARRIER;
    self->frame = FRAME;
    block.barrier_votes += predicate != 0;
    block.barrier_queue[block.at_barrier++] = self->id;
    if (UNLIKELY(block.at_barrier == block.live)) release_barrier();
    suspend(self);
    return block.barrier_result;
}

// A warp counts as 32 threads once all its live lanes have arrived.
COLD void try_named_barrier(unsigned index) {
    const Warp &warp = block.warps[index];
    if (warp.at_named_barrier != warp.live) return;
    const Thread &first = block.threads[index * LANES + __builtin_ctz(warp.live)];
    uint32_t &arrived = block.at_named_barrier[first.value];
    arrived |= 1u << index;
    if (__builtin_popcount(arrived) * LANES < unsigned(first.width)) return;
    uint32_t now = tick();
    EACH_LANE(member, arrived) {
        EACH_LANE(lane, block.warps[member].live) {
            Thread *thread = &block.threads[member * LANES + lane];
            thread->acquired = now;
            make_ready(thread);
        }
        block.warps[member].at_named_barrier = 0;
    }
    arrived = 0;
}

// A barrier for whole warps that make up count threads. To the race detector it is a fence and a flag.
EXPORT void __gocuda_named_barrier(unsigned id, unsigned count) {
    if (id >= NAMED_BARRIERS || !count || count % LANES)
        Mistake(CALLER, FRAME).say("barrier %u for %u threads: the number must be below 16, and the count a positive multiple of 32", id, count).fault();
    settle_writes();
    Thread *self = block.current;
    self->waiting = AT_NAMED_BARRIER;
    self->frame = FRAME;
    self->value = id, self->width = count;
    self->released = tick();
    block.warps[self->id / LANES].at_named_barrier |= 1u << self->id % LANES;
    try_named_barrier(self->id / LANES);
    suspend(self);
}

EXPORT void __gocuda_grid_sync() {
    if (!block.launch->request.cooperative) Mistake(CALLER, FRAME).say("grid synchronization in a launch that is not cooperative").fault();
    block.grid_barrier = true;
    __gocuda_barrier(0);
}

INLINE Thread *start_thread() {
    Thread *thread = &block.threads[block.started];
    thread->id = block.started++;
    thread->stack = block.stack;
    thread->waiting = RUNNABLE;
    thread->idle_atomics = 0;
    Dim &next = block.next_index;
    thread->index = next;
    if (UNLIKELY(++next.x == builtins.block_dim.x)) {
        next.x = 0;
        if (++next.y == builtins.block_dim.y) next.y = 0, next.z++;
    }
    return thread;
}

// The body of every fiber.
static void run_threads() {
    const LaunchRequest &request = block.launch->request;
    do {
        Thread *thread = start_thread();
        enter(thread);
        request.thunk(request.function, block.args);
        settle_writes();
        block.live--;
        Warp &warp = block.warps[thread->id / LANES];
        warp.live &= ~(1u << thread->id % LANES);
        if (UNLIKELY(warp.waiting)) leave_warp(thread);
        if (UNLIKELY(warp.at_named_barrier)) try_named_barrier(thread->id / LANES);
        if (UNLIKELY(block.at_barrier) && block.at_barrier == block.live) release_barrier();
    } while (should_start_thread());

    void *finished;
    if (!block.live) switch_fiber(&finished, block.runner_sp);
    block.free_stacks[block.free_count++] = block.stack;
    switch_away(&finished, false);
    __builtin_unreachable();
}

static void run_block() {
    block.live = block.size;
    block.started = block.used_stacks = block.free_count = 0;
    block.next_index = {0, 0, 0};
    block.yields = 0;
    block.barrier_time = tick();
    for (unsigned first = 0; first < block.size; first += LANES)
        block.warps[first / LANES].live = block.size - first >= LANES ? ~0u : (1u << (block.size - first)) - 1;
    switch_away(&block.runner_sp, true);
    block.current = nullptr;
}
