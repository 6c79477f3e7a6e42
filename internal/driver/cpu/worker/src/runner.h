// The pool of runners. A launch never waits for one, so a kernel that spins cannot hold up another stream's.

constexpr size_t RUNNER_STACK_BYTES = 1 * MiB, SIGNAL_STACK_BYTES = 128 * KiB;
constexpr unsigned MAX_RUNNERS_PER_LAUNCH = 256;

static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static Runner *all_runners, *idle_runners;

// Kernels reach shared memory as thread-local storage. Each runner's region follows its stack, which holds its
// thread pointer, so the distance between the two is the same for all.
static intptr_t shared_from_thread_pointer;

static void run_blocks(Launch *launch) {
    const LaunchRequest &request = launch->request;
    block.launch = launch;
    block.function = uintptr_t(request.function);
    block.size = request.block.x * request.block.y * request.block.z;
    builtins.block_dim = request.block, builtins.grid_dim = request.grid;
    memcpy(block.args, launch->args, launch->arg_bytes);
    mark_shared(true);
    for (uint64_t i; (i = __atomic_fetch_add(&launch->next_block, 1, __ATOMIC_RELAXED)) < launch->blocks;) {
        uint64_t row = i / request.grid.x;
        builtins.block = {uint32_t(i % request.grid.x), uint32_t(row % request.grid.y), uint32_t(row / request.grid.y)};
        poison_shared();
        run_block();
        if (request.cooperative) {
            Locked lock(launch->grid_mutex);
            launch->grid_finished++;
            release_grid(launch);
        }
    }
    mark_shared(false);
    block.launch = nullptr;
}

static void prepare_runner(Runner *runner) {
    stack_t signal_stack = {};
    signal_stack.ss_sp = reserve(SIGNAL_STACK_BYTES);
    signal_stack.ss_size = SIGNAL_STACK_BYTES;
    if (sigaltstack(&signal_stack, nullptr)) die("setting the signal stack");

    // The slack below the stacks lets an oversized frame get as far as its check.
    constexpr size_t SLACK = 64 * MiB;
    block.stacks = reserve(SLACK + MAX_THREADS * STACK_BYTES) + SLACK;
    block.shared = runner->shared;
    block.args = reserve(ARGUMENT_BYTES);
    block.cells = (Cell *)reserve(SHARED_BYTES / WORD * sizeof(Cell));
    block.split_cells = (Cell *)reserve(MAX_SPLIT_CELLS * sizeof(Cell));
    block.threads = (Thread *)reserve(MAX_THREADS * sizeof(Thread));
    block.warps = (Warp *)reserve(MAX_THREADS / LANES * sizeof(Warp));

    intptr_t distance = runner->shared - thread_pointer();
    intptr_t earlier = __atomic_exchange_n(&shared_from_thread_pointer, distance, __ATOMIC_RELEASE);
    if (earlier && earlier != distance) die("this C library places threads' storage unevenly");
}

static void *runner_main(void *argument) {
    Runner *runner = (Runner *)argument;
    prepare_runner(runner);
    for (;;) {
        Launch *launch;
        {
            Locked lock(pool_mutex);
            while (!(launch = runner->launch)) pthread_cond_wait(&runner->wake, &pool_mutex);
        }
        run_blocks(launch);
        {
            Locked lock(pool_mutex);
            runner->launch = nullptr;
            runner->next_idle = idle_runners, idle_runners = runner;
            if (--launch->runners) continue;
        }
        send(DONE, launch->id, nullptr, 0);
        free(launch);
    }
}

// Called under pool_mutex.
static Runner *new_runner() {
    Runner *runner = (Runner *)allocate(sizeof(Runner));
    char *stack = reserve(RUNNER_STACK_BYTES + SHARED_BYTES);
    runner->shared = stack + RUNNER_STACK_BYTES;
    runner->next = all_runners, all_runners = runner;
    pthread_cond_init(&runner->wake, nullptr);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, RUNNER_STACK_BYTES);
    if ((errno = pthread_create(&runner->os_thread, &attributes, runner_main, runner))) die("starting a thread");
    pthread_attr_destroy(&attributes);
    return runner;
}

static void start_first_runner() {
    idle_runners = new_runner();
    while (!__atomic_load_n(&shared_from_thread_pointer, __ATOMIC_ACQUIRE)) sched_yield();
}

// Called under pool_mutex.
static void assign_runner(Launch *launch) {
    Runner *runner = idle_runners;
    if (runner) idle_runners = runner->next_idle;
    else runner = new_runner();
    runner->launch = launch;
    launch->runners++;
    pthread_cond_signal(&runner->wake);
}

static void add_runner(Launch *launch) {
    if (__atomic_load_n(&launch->next_block, __ATOMIC_RELAXED) >= launch->blocks) return;
    Locked lock(pool_mutex);
    if (launch->runners < MAX_RUNNERS_PER_LAUNCH) assign_runner(launch);
}

static void start_launch(uint64_t id, const char *payload, size_t size) {
    size_t rest = size - sizeof(LaunchRequest);
    Launch *launch = (Launch *)allocate(sizeof(Launch) + rest);
    LaunchRequest &request = launch->request;
    memcpy(&request, payload, sizeof request);
    launch->id = id;
    launch->blocks = uint64_t(request.grid.x) * request.grid.y * request.grid.z;
    launch->variables = (SharedVariable *)memcpy((void *)(launch + 1), payload + sizeof request, rest);
    launch->args = (char *)(launch->variables + request.variables);
    launch->arg_bytes = rest - request.variables * sizeof(SharedVariable);
    pthread_mutex_init(&launch->grid_mutex, nullptr);
    pthread_cond_init(&launch->grid_released, nullptr);

    uint64_t runners = request.cooperative || launch->blocks < cores ? launch->blocks : cores;
    Locked lock(pool_mutex);
    while (runners--) assign_runner(launch);
}

static void interrupt(uint64_t id) {
    Locked lock(pool_mutex);
    for (Runner *runner = all_runners; runner; runner = runner->next)
        if (runner->launch && runner->launch->id == id) pthread_kill(runner->os_thread, SIGUSR1);
}
