// What the lanes of a warp do together. Each posts its operands and waits; the last to arrive works out every
// lane's result, so that one which runs ahead cannot disturb them.

// As the PTX instruction does, a shuffle from outside the lane's segment gives the lane's own value.
INLINE unsigned shuffle_source(const Thread &thread, unsigned lane) {
    unsigned within = (thread.width - 1) % LANES, first = lane & ~within, last = first | within, operand = thread.lane & (LANES - 1);
    switch (thread.op) {
    case __gocuda_op_shuffle_up: return lane >= first + operand ? lane - operand : lane;
    case __gocuda_op_shuffle_down: return lane + operand <= last ? lane + operand : lane;
    case __gocuda_op_shuffle_xor: return (lane ^ operand) <= last ? lane ^ operand : lane;
    default: return first | (operand & within);
    }
}

static uint32_t lanes_with_value(const Thread *lanes, uint32_t group, uint64_t value) {
    uint32_t matches = 0;
    EACH_LANE(lane, group) matches |= uint32_t(lanes[lane].value == value) << lane;
    return matches;
}

// The result of an operation that gives every lane the same.
static uint64_t combine(const Thread *lanes, uint32_t group) {
    const Thread &first = lanes[__builtin_ctz(group)];
    if (first.op == __gocuda_op_ballot) return lanes_with_value(lanes, group, 1);
    if (first.op == __gocuda_op_match_all) return lanes_with_value(lanes, group, first.value) == group ? first.mask : 0;
    int64_t total = first.value;
    EACH_LANE(lane, group & (group - 1)) {
        int64_t value = lanes[lane].value;
        switch (first.op) {
        case __gocuda_op_add: total += value; break;
        case __gocuda_op_min: total = value < total ? value : total; break;
        case __gocuda_op_max: total = value > total ? value : total; break;
        case __gocuda_op_and: total &= value; break;
        case __gocuda_op_or: total |= value; break;
        default: total ^= value;
        }
    }
    return total;
}

// Tells the race detector that what each lane of the group has seen, all of them now have.
static void order_lanes(Warp &warp, uint32_t group) {
    uint32_t now = tick();
    if (group == warp.live) {
        warp.synced = now;
        return;
    }
    uint32_t seen[LANES] = {};
    EACH_LANE(lane, group) for (unsigned other = 0; other < LANES; other++) {
        if (warp.pair[lane][other] > seen[other]) seen[other] = warp.pair[lane][other];
    }
    EACH_LANE(lane, group) seen[lane] = now;
    EACH_LANE(lane, group) memcpy(warp.pair[lane], seen, sizeof seen);
}

// Completes the operation at which thread waits, if every live lane of its mask waits at the same.
static void try_release(Warp &warp, Thread *lanes, const Thread &thread) {
    uint32_t group = thread.mask & warp.live;
    if (group & ~warp.waiting) return;
    EACH_LANE(lane, group) if (lanes[lane].mask != thread.mask || lanes[lane].op != thread.op) return;

    if (thread.op == __gocuda_op_match_any) {
        EACH_LANE(lane, group) lanes[lane].result = lanes_with_value(lanes, group, lanes[lane].value);
    } else if (thread.op >= __gocuda_op_ballot) {
        uint64_t result = combine(lanes, group);
        EACH_LANE(lane, group) lanes[lane].result = result;
    } else if (thread.op != __gocuda_op_sync) {
        EACH_LANE(lane, group) {
            unsigned source = shuffle_source(lanes[lane], lane);
            lanes[lane].result = group >> source & 1 ? lanes[source].value : 0;
        }
    }
    order_lanes(warp, group);
    warp.waiting &= ~group;
    EACH_LANE(lane, group) make_ready(&lanes[lane]);
}

// A thread's exit may be all that others were waiting for.
static void leave_warp(Thread *thread) {
    Warp &warp = block.warps[thread->id / LANES];
    Thread *lanes = thread - thread->id % LANES;
    EACH_LANE(lane, warp.waiting) if (warp.waiting >> lane & 1) try_release(warp, lanes, lanes[lane]);
}

COLD void warn_outside_mask(uintptr_t pc, unsigned lane, uint32_t mask) {
    if (first_warning_at(pc)) Mistake(pc, FRAME).say("lane %u is not in its own mask 0x%08x, so its result is undefined", lane, mask).warn();
}

EXPORT uint64_t __gocuda_warp(__gocuda_warp_op op, uint32_t mask, uint64_t value, int operand, int width) {
    settle_writes();
    Thread *self = block.current;
    unsigned lane = self->id % LANES;
    if (UNLIKELY(!(mask >> lane & 1))) {
        warn_outside_mask(CALLER, lane, mask);
        return value;
    }
    self->op = op, self->mask = mask, self->value = value, self->lane = operand, self->width = width;
    self->waiting = AT_WARP;
    self->frame = FRAME;
    Warp &warp = block.warps[self->id / LANES];
    warp.waiting |= 1u << lane;
    if (!(mask & warp.live & ~warp.waiting)) try_release(warp, self - lane, *self);
    suspend(self);
    return self->result;
}

// Lanes wait here until nothing else can run, and those on one line then count as converged.
EXPORT uint32_t __gocuda_active_mask(int line) {
    settle_writes();
    Thread *self = block.current;
    self->waiting = AT_ACTIVE_MASK;
    self->value = line;
    block.warps[self->id / LANES].at_active_mask |= 1u << self->id % LANES;
    block.at_active_mask++;
    suspend(self);
    return self->result;
}

// The earliest line goes first, which lets its lanes catch up with those that skipped a branch.
static void release_active_masks() {
    for (unsigned first = 0; first < block.started; first += LANES) {
        Warp &warp = block.warps[first / LANES];
        Thread *lanes = &block.threads[first];
        uint64_t line = UINT64_MAX;
        EACH_LANE(lane, warp.at_active_mask) if (lanes[lane].value < line) line = lanes[lane].value;
        uint32_t group = lanes_with_value(lanes, warp.at_active_mask, line);
        warp.at_active_mask &= ~group;
        EACH_LANE(lane, group) {
            lanes[lane].result = group;
            make_ready(&lanes[lane]);
            block.at_active_mask--;
        }
    }
}

// The block's barrier alone cannot deadlock, so some lane waits at a named one or at a warp operation.
[[noreturn]] COLD void report_deadlock() {
    for (const Thread *thread = block.threads; thread < block.threads + block.started; thread++) {
        if (thread->waiting != AT_NAMED_BARRIER) continue;
        builtins.thread = thread->index;
        Mistake(0, thread->frame).say("deadlock: barrier %u waits for %d threads, and too few can reach it", unsigned(thread->value), thread->width).fault();
    }
    Warp *warp = block.warps;
    while (!warp->waiting) warp++;
    Thread *lanes = &block.threads[(warp - block.warps) * LANES];
    Thread &stuck = lanes[__builtin_ctz(warp->waiting)];
    uint32_t arrived = 0;
    EACH_LANE(lane, warp->waiting) arrived |= uint32_t(lanes[lane].mask == stuck.mask && lanes[lane].op == stuck.op) << lane;
    Thread &absent = lanes[__builtin_ctz(stuck.mask & warp->live & ~arrived)];

    builtins.thread = stuck.index;
    Mistake mistake(0, stuck.frame);
    memcpy(mistake.report.other_calls, Mistake(0, absent.frame).report.calls, sizeof mistake.report.other_calls);
    mistake.say("deadlock: a warp operation waits for the lanes of mask 0x%08x, and 0x%08x arrived, while thread (%u, %u, %u) waits at %s at {other}",
                stuck.mask, arrived, absent.index.x, absent.index.y, absent.index.z,
                absent.waiting == AT_BARRIER ? "a barrier" : "another warp operation or mask").fault();
}
