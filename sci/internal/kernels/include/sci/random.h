// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the distributions that may need more than one draw.
#pragma once

#include <sci/math.h>

struct Block { u32 word[4]; };

SCI_FN Block philox(u64 key, u64 count, u32 third, u32 fourth) {
    u32 a = u32(count), b = u32(count >> 32), c = third, d = fourth, low = u32(key), high = u32(key >> 32);
#pragma unroll
    for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
        u64 left = u64(0xD2511F53) * a, right = u64(0xCD9E8D57) * c;
        a = u32(right >> 32) ^ b ^ low, b = u32(right), c = u32(left >> 32) ^ d ^ high, d = u32(left);
    }
    return {{a, b, c, d}};
}

SCI_FN i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// sequence gives cuRAND's words, which come four at a time from each of 65536 subsequences in turn. The counter's
// last word, which cuRAND leaves at zero, numbers the replays of a graph.
__global__ void sequence(u32 *words, i64 count, u64 seed, u64 offset, const u32 *replay) {
    const i64 first = 4 * thread_index() - i64(offset % 4);
    if (first >= count) return;
    const u64 number = offset / 4 + thread_index();
    const Block block = philox(seed, number >> 16, u32(number & 0xffff), replay ? *replay : 0);
    if (first >= 0 && first + 4 <= count && u64(words + first) % sizeof(uint4) == 0) {
        *(uint4 *)(words + first) = make_uint4(block.word[0], block.word[1], block.word[2], block.word[3]);
        return;
    }
#pragma unroll
    for (int k = 0; k < 4; k++)
        if (first + k >= 0 && first + k < count) words[first + k] = block.word[k];
}

// Counting is done once, as replays is in the host's memory.
__global__ void count_replay(u32 *replay, u32 *replays) { *replay = (*replays)++; }

// Draws are 64 random bits, and then as many more as are wanted from a sequence with those for its key.
struct Draws {
    u64 key, used = 0;
    SCI_FN u64 bits() {
        if (used++ == 0) return key;
        Block block = philox(key, used, 0, 0);
        return u64(block.word[1]) << 32 | block.word[0];
    }
    // unit is above 0 and below 1.
    SCI_FN double unit() { return (double(bits() >> 12) + 0.5) * 0x1p-52; }
};

// Lemire's method, which rejects the few products that would favour some values.
__global__ void integers(u64 *values, i64 count, i64 least, u64 range) {
    const i64 i = thread_index();
    if (i >= count) return;
    Draws draws{values[i]};
    u64 bits = draws.bits();
    while (bits * range < range && bits * range < (0 - range) % range) bits = draws.bits();
    values[i] = u64(least) + __umul64hi(bits, range);
}

// Inversion for a small mean, and Hörmann's transformed rejection (1993) for a large one.
SCI_FN double draw_poisson(Draws draws, double mean) {
    if (mean < 10) {
        double k = 0, chance = exp(-mean), left = draws.unit();
        for (; left > chance && chance > 1e-18; chance *= mean / ++k) left -= chance;
        return k;
    }
    const double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    for (;;) {
        double u = draws.unit() - 0.5, v = draws.unit(), margin = 0.5 - fabs(u), k = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
        if (k < 0 || (margin < 0.013 && v > margin)) continue;
        if (log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)) <= k * log(mean) - mean - lgamma(k + 1)) return k;
    }
}

__global__ void poisson(u64 *values, i64 count, double mean) {
    const i64 i = thread_index();
    if (i < count) values[i] = u64(draw_poisson({values[i]}, mean));
}
