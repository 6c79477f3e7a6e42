// Shared memory's bounds and races. Two threads race when they touch the same byte, one of them writes, and no
// barrier, warp operation or fence lies between.

enum Mode { READ, WRITE, ATOMIC, ACCUMULATE, UNORDERED_READ, UNORDERED_WRITE };

constexpr size_t WORD = 4, MAX_SPLIT_CELLS = 512 * KiB;

static const char *verb(Mode mode) {
    return mode == READ || mode == UNORDERED_READ ? "read" : mode == ATOMIC || mode == ACCUMULATE ? "atomic update" : "write";
}

[[noreturn]] COLD void report_out_of_bounds(const volatile void *p, size_t size, Mode mode, uintptr_t pc) {
    Mistake mistake(pc, FRAME);
    if (in_heap(p)) mistake.say("out-of-bounds %s of %zu bytes at %p: outside what malloc returned, or after free", verb(mode), size, p).fault();
    if (uintptr_t(p) - uintptr_t(block.stacks) < MAX_THREADS * STACK_BYTES)
        mistake.say("out-of-bounds %s of %zu bytes in another thread's local memory", verb(mode), size).fault();
    mistake.at(p).say("{invalid} %s of %zu bytes {memory}", verb(mode), size).fault();
}

template <class F> static void each_shared_range(F f) {
    const Launch &launch = *block.launch;
    f(DYNAMIC_START, launch.request.dynamic_shared);
    for (unsigned i = 0; i < launch.request.variables; i++) f(STATIC_START + launch.variables[i].offset, launch.variables[i].size);
}

// Makes the launch's shared memory valid, with no history, or makes it invalid again.
static void mark_shared(bool valid) {
    each_shared_range([=](size_t start, size_t size) {
        for (size_t at = 0; at < size; at += WORD) {
            Cell &cell = block.cells[(start + at) / WORD] = {};
            if (valid) cell.valid_bytes = size - at < WORD ? size - at : WORD;
        }
    });
    block.splits = 0;
}

// All ones is a NaN of every width, so a read of memory that nothing wrote shows in the result.
static void poison_shared() {
    each_shared_range([](size_t start, size_t size) { memset(block.shared + start, 0xFF, size); });
}

// Restarts the clock before it overflows.
static void forget_accesses() {
    mark_shared(true);
    for (unsigned i = 0; i < MAX_THREADS; i++) block.threads[i].released = block.threads[i].acquired = 0;
    for (unsigned i = 0; i < MAX_THREADS / LANES; i++) block.warps[i].synced = 0, memset(block.warps[i].pair, 0, sizeof block.warps[i].pair);
    block.clock = block.barrier_time = 1;
}

static __attribute__((noinline)) bool ordered_without_barrier(Access earlier) {
    const Thread &self = *block.current;
    if (earlier.thread / LANES == self.id / LANES) {
        const Warp &warp = block.warps[self.id / LANES];
        if (earlier.time < warp.synced || earlier.time < warp.pair[self.id % LANES][earlier.thread % LANES]) return true;
    }
    return earlier.time < block.threads[earlier.thread].released && earlier.time < self.acquired;
}

INLINE bool concurrent(Access earlier) {
    return earlier.time >= block.barrier_time && earlier.thread != block.current->id && !ordered_without_barrier(earlier);
}

COLD void report_race(const volatile void *p, Mode mode, uintptr_t pc, Access earlier, bool earlier_wrote) {
    if (races_allowed && !first_warning_at(pc)) return;
    Mistake mistake(pc, FRAME);
    mistake.report.other_calls[0] = block.function + earlier.pc;
    Dim other = block.threads[earlier.thread].index;
    mistake.at(p).say("shared-memory race: this %s {memory} has no barrier between it and the %s by thread (%u, %u, %u) at {other}",
                      verb(mode), verb(earlier.atomic ? ATOMIC : earlier_wrote ? WRITE : READ), other.x, other.y, other.z);
    if (!races_allowed) mistake.fault();
    mistake.warn();
}

COLD void judge_suspect() {
    Suspect &suspect = block.suspect;
    char *p = suspect.address;
    suspect.address = nullptr;
    if (!suspect.size) Mistake(suspect.pc, 0).at(p).say("out-of-bounds read {memory}").fault();
    if (memcmp(p, suspect.before, suspect.size)) report_race(p, WRITE, suspect.pc, suspect.earlier, true);
}

// Threads often store one value to one place, such as a flag, which does no harm.
COLD void suspect_write(char *p, size_t size, uintptr_t pc, Access earlier) {
    Suspect &suspect = block.suspect;
    if (suspect.address == p && suspect.pc == pc && !memcmp(p, suspect.before, suspect.size)) return;
    settle_writes();
    if (earlier.atomic || size > sizeof suspect.before) return report_race(p, WRITE, pc, earlier, true);
    suspect.address = p, suspect.size = size, suspect.pc = pc, suspect.earlier = earlier;
    memcpy(suspect.before, p, size);
}

// Checks and records one cell's part of an access to size bytes at p.
INLINE void touch(Cell &cell, char *p, size_t size, Mode mode, uintptr_t pc) {
    if (mode == UNORDERED_READ || mode == UNORDERED_WRITE) return;
    Access now = {block.clock, mode == ACCUMULATE, block.current->id, int64_t(pc - block.function)};
    if (mode == READ) {
        if (UNLIKELY(concurrent(cell.write))) report_race(p, mode, pc, cell.write, true);
        cell.reads[cell.reads[0].time >= block.barrier_time && cell.reads[0].thread != now.thread] = now;
    } else if (mode == WRITE) {
        if (UNLIKELY(concurrent(cell.write))) suspect_write(p, size, pc, cell.write);
        else if (UNLIKELY(concurrent(cell.reads[0]))) report_race(p, mode, pc, cell.reads[0], false);
        else if (UNLIKELY(concurrent(cell.reads[1]))) report_race(p, mode, pc, cell.reads[1], false);
        cell.write = now;
    } else {
        if (!cell.write.atomic && concurrent(cell.write)) report_race(p, mode, pc, cell.write, true);
        if (mode == ACCUMULATE) cell.write = now;
    }
}

static __attribute__((noinline)) void check_shared_bytes(char *p, size_t size, Mode mode, uintptr_t pc) {
    size_t start = p - block.shared;
    if (size > SHARED_BYTES - start) report_out_of_bounds(p, size, mode, pc);
    for (size_t at = start, end = start + size; at < end;) {
        Cell &cell = block.cells[at / WORD];
        if (at % WORD >= cell.valid_bytes) report_out_of_bounds(p, size, mode, pc);
        if (!cell.split && at % WORD == 0 && end - at >= WORD && cell.valid_bytes == WORD) {
            touch(cell, p, size, mode, pc);
            at += WORD;
            continue;
        }
        if (!cell.split) {
            cell.split = block.splits += WORD;
            for (size_t i = 0; i < WORD; i++) block.split_cells[cell.split + i] = cell;
        }
        touch(block.split_cells[cell.split + at++ % WORD], p, size, mode, pc);
    }
}

INLINE void check_shared(char *p, size_t size, Mode mode, uintptr_t pc) {
    Cell &cell = block.cells[(p - block.shared) / WORD];
    if (LIKELY(size == WORD && uintptr_t(p) % WORD == 0 && cell.valid_bytes == WORD && !cell.split)) return touch(cell, p, size, mode, pc);
    check_shared_bytes(p, size, mode, pc);
}
