// Faults and warnings. The parent turns addresses into names and lines: it puts a description of the address in
// the place of {memory}, an adjective for it in the place of {invalid}, and another thread's line in the place of {other}.

static bool is_kernel_code(uintptr_t pc) { return pc - arena.base < arena.size; }

struct Mistake {
    Report report = {};
    char text[1024];
    unsigned depth = 0;

    // The calls start with pc, if it is not 0, and go on with the frames above frame.
    Mistake(uintptr_t pc, uintptr_t frame) {
        report.block = builtins.block;
        report.thread = builtins.thread;
        add_call(pc);
        uintptr_t stacks = uintptr_t(block.stacks);
        while (frame - stacks < MAX_THREADS * STACK_BYTES - 16 && frame % 8 == 0) {
            const uintptr_t *record = (const uintptr_t *)frame;
            add_call(record[1]);
            if (record[0] <= frame) break;
            frame = record[0];
        }
    }

    void add_call(uintptr_t pc) {
        if (is_kernel_code(pc) && depth < sizeof report.calls / sizeof *report.calls) report.calls[depth++] = pc;
    }

    Mistake &at(const volatile void *p) {
        uintptr_t offset = uintptr_t(p) - uintptr_t(block.shared);
        if (offset >= SHARED_BYTES) report.space = GLOBAL_SPACE, report.address = uintptr_t(p);
        else if (offset >= STATIC_START - 64 * KiB) report.space = STATIC_SHARED, report.address = offset - STATIC_START;
        else report.space = DYNAMIC_SHARED, report.address = offset - DYNAMIC_START;
        return *this;
    }

    Mistake &say(const char *format, ...) __attribute__((format(printf, 2, 3))) {
        va_list args;
        va_start(args, format);
        vsnprintf(text, sizeof text, format, args);
        va_end(args);
        return *this;
    }

    void post(Kind kind) { send(kind, block.launch->id, this, sizeof report + strlen(text)); }

    [[noreturn]] void fault() {
        post(FAULT);
        __builtin_unreachable();
    }

    void warn() { post(WARNING); }
};

// first_warning_at keeps a warning to one for each instruction of the code that is loaded.
static uintptr_t warned[1024];

static bool first_warning_at(uintptr_t pc) {
    for (unsigned probe = 0; probe < 16; probe++) {
        uintptr_t *slot = &warned[(pc * 31 + probe) % 1024], seen = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (!seen && __atomic_compare_exchange_n(slot, &seen, pc, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return true;
        if (seen == pc) return false;
    }
    return false;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    const mcontext_t &machine = ((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    uintptr_t pc = machine.gregs[REG_RIP], frame = machine.gregs[REG_RBP];
#else
    uintptr_t pc = machine.pc, frame = machine.regs[29];
#endif
    // The parent repeats an interrupt until one lands where there is a line to report.
    if (signal == SIGUSR1 && (sending || !block.current)) return;
    if (sending || !block.launch) _exit(128 + signal);

    // Every other address in a report is a return address, from which the parent steps back.
    Mistake mistake(pc + 1, frame);
    switch (signal) {
    case SIGUSR1: return mistake.say("interrupted").post(SAMPLE);
    case SIGSEGV:
    case SIGBUS:
        if (uintptr_t(info->si_addr) - arena.base < arena.size && signal == SIGSEGV)
            mistake.at(info->si_addr).say("write to read-only memory, or jump into data, {memory}").fault();
        mistake.at(info->si_addr).say("illegal memory access {memory}").fault();
    case SIGFPE: mistake.say("integer division overflowed").fault();
    default: mistake.say("out-of-bounds index into a shared, device or local array, or code that must not be reached").fault();
    }
}

static void catch_signals() {
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGUSR1};
    for (int signal : signals) sigaction(signal, &action, nullptr);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}
