/* A stable sort of each line by key_of(args, batch, i), which leaves the order in args->positions.
 *
 * A block takes one of a line's PARTS. For each byte of the keys, from the lowest, `count` sets the entries
 * aside and counts each part's digits, and `move` brings them back in order, without that byte. Where
 * there is a BLOCK_PER_LINE, `start` does it all. Thread d keeps the books for digit d. */
#pragma once

#include "cuda/tiles.cuh"

enum { DIGITS = THREADS, NO_DIGIT = -1, WARPS = THREADS / 32 };
static_assert(DIGITS == 256, "a digit is a byte");

struct Part {
    idx batch, number, first, end;
    idx line; /* where its line starts among the entries */
};

INLINE Part own_part(const Args *args)
{
    Part part;
    part.batch = blockIdx.x;
    part.number = peel(&part.batch, PARTS);
    part.first = part.number * PART_LENGTH;
    part.end = min_idx(part.first + PART_LENGTH, LENGTH);
    part.line = part.batch * LENGTH;
    return part;
}

struct Tally {
    int digits[THREADS];
    int counts[WARPS][DIGITS];
    idx places[DIGITS];
};

/* Counts the block's digits, and returns how many earlier threads have the same one. */
INLINE int tally_digits(Tally &tally, int digit)
{
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    __syncthreads();
    tally.digits[threadIdx.x] = digit;
    UNROLLED (each, WARPS)
        tally.counts[each][threadIdx.x] = 0;
    __syncthreads();
    int earlier = 0, all = 0;
    UNROLLED (other, 32) {
        bool same = tally.digits[warp * 32 + other] == digit;
        earlier += same && other < lane;
        all += same;
    }
    if (digit != NO_DIGIT && earlier == 0)
        tally.counts[warp][digit] = all;
    __syncthreads();
    for (int each = 0; each < warp && digit != NO_DIGIT; each++)
        earlier += tally.counts[each][digit];
    return earlier;
}

INLINE int own_digit_count(const Tally &tally)
{
    int count = 0;
    UNROLLED (each, WARPS)
        count += tally.counts[each][threadIdx.x];
    return count;
}

INLINE void count_part(const Args *args, Tally &tally, Part part)
{
    idx count = 0;
    for (idx first = part.first; first < part.end; first += THREADS) {
        idx at = part.line + first + threadIdx.x;
        int digit = NO_DIGIT;
        if (first + threadIdx.x < part.end) {
            digit = (Key)args->keys[at] % DIGITS;
            args->spare_keys[at] = args->keys[at];
            args->spare_positions[at] = args->positions[at];
        }
        tally_digits(tally, digit);
        count += own_digit_count(tally);
    }
    args->counts[(idx)blockIdx.x * DIGITS + threadIdx.x] = count;
}

/* Where the part's first entry with each digit goes: after all lower digits, and the earlier parts'. */
INLINE void find_places(const Args *args, Tally &tally, Part part)
{
    idx all = 0, place = part.line;
    for (idx other = 0; other < PARTS; other++) {
        idx count = args->counts[(part.batch * PARTS + other) * DIGITS + threadIdx.x];
        all += count;
        place += other < part.number ? count : 0;
    }
    tally.places[threadIdx.x] = all;
    __syncthreads();
    for (int lower = 0; lower < (int)threadIdx.x; lower++)
        place += tally.places[lower];
    __syncthreads();
    tally.places[threadIdx.x] = place;
}

INLINE void move_part(const Args *args, Tally &tally, Part part)
{
    find_places(args, tally, part);
    for (idx first = part.first; first < part.end; first += THREADS) {
        idx at = part.line + first + threadIdx.x;
        int digit = first + threadIdx.x < part.end ? (int)((Key)args->spare_keys[at] % DIGITS) : NO_DIGIT;
        int earlier = tally_digits(tally, digit);
        if (digit != NO_DIGIT) {
            args->keys[tally.places[digit] + earlier] = (Key)args->spare_keys[at] / DIGITS;
            args->positions[tally.places[digit] + earlier] = args->spare_positions[at];
        }
        __syncthreads();
        tally.places[threadIdx.x] += own_digit_count(tally);
    }
}

extern "C" __global__ void ENTRY(start)(const __grid_constant__ Args arguments)
{
    __shared__ Tally tally;
    const Args *args = &arguments;
    const Part part = own_part(args);
    wait_for_inputs();
    for (idx i = part.first + threadIdx.x; i < part.end; i += THREADS) {
        args->keys[part.line + i] = key_of(args, part.batch, i);
        args->positions[part.line + i] = i;
    }
#pragma unroll 1
    for (int pass = 0; BLOCK_PER_LINE && pass < KEY_BYTES; pass++) {
        count_part(args, tally, part);
        move_part(args, tally, part);
    }
}

extern "C" __global__ void ENTRY(count)(const __grid_constant__ Args arguments)
{
    __shared__ Tally tally;
    wait_for_inputs();
    count_part(&arguments, tally, own_part(&arguments));
}

extern "C" __global__ void ENTRY(move)(const __grid_constant__ Args arguments)
{
    __shared__ Tally tally;
    wait_for_inputs();
    move_part(&arguments, tally, own_part(&arguments));
}
