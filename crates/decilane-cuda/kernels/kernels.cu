// The device code. `src/launch.rs` lays out the same argument structs, and sizes the grids.
//
// It is written in what C and CUDA C++ have in common, and no thread waits for another, so that the
// tests can compile it for the host and run the threads one by one. After a change, renew the PTX
// with `cargo run -p decilane-cuda --example compile_kernels`.

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned int u32;
typedef unsigned __int128 u128;

enum { THREADS = 256, STEPS = 4, SUM_WORDS = 5 };

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void
#define DEVICE static __device__ __forceinline__
#define FOR_EACH_STEP _Pragma("unroll") for (int step = 0; step < STEPS; ++step)
#else
#define KERNEL static void
#define DEVICE static inline
#define FOR_EACH_STEP for (int step = 0; step < STEPS; ++step)
#endif

// A block takes THREADS * STEPS items, and at each step neighbouring threads take neighbouring ones.
DEVICE u64 item_at(int step) {
    return ((u64)blockIdx.x * STEPS + step) * THREADS + threadIdx.x;
}

// Reads an integer of any size into the low bits, without a branch, by loading the aligned word
// around it. Every buffer is padded for that.
DEVICE u64 load_low_bits(u64 address) {
    return __ldg((const u64 *)(address & ~7ull)) >> (8 * (u32)(address & 7));
}

DEVICE void store_integer(u64 base, u64 row, u64 size, u64 value) {
    if (size == 8) {
        ((u64 *)base)[row] = value;
    } else if (size == 4) {
        ((u32 *)base)[row] = (u32)value;
    } else if (size == 2) {
        ((unsigned short *)base)[row] = (unsigned short)value;
    } else {
        ((unsigned char *)base)[row] = (unsigned char)value;
    }
}

// A unit is 16 bytes: a Decimal128, or half a Decimal256.
DEVICE u128 load_unit(u64 base, u64 unit) {
    ulonglong2 words = __ldg((const ulonglong2 *)base + unit);
    return (u128)words.y << 64 | words.x;
}

DEVICE void store_unit(u64 base, u64 unit, u64 low, u64 high) {
    ulonglong2 words = {low, high};
    ((ulonglong2 *)base)[unit] = words;
}

DEVICE u128 load_narrow(u64 base, u64 row, u64 size) {
    u32 unused = 64 - 8 * (u32)size;
    return (u128)((i64)(load_low_bits(base + row * size) << unused) >> unused);
}

DEVICE int is_valid(u64 bitmap, u64 row) {
    return bitmap == 0 || (__ldg((const u64 *)bitmap + row / 64) >> (row % 64) & 1);
}

// One 64-bit word for each row. A constant has a stride of 0.
typedef struct {
    u64 address, stride, reference;
    u32 shift_left, shift_right;
    u64 is_signed;
} Column;

DEVICE u64 load_column(Column column, u64 row) {
    u64 word = load_low_bits(column.address + row * column.stride) + column.reference;
    word <<= column.shift_left;
    return column.is_signed ? (u64)((i64)word >> column.shift_right) : word >> column.shift_right;
}

typedef struct {
    Column words[4];
    u64 output, units, is_256;
} AssembleArgs;

// Each thread writes whole units, so for Decimal256 two neighbours share a row.
KERNEL assemble(AssembleArgs args) {
    int is_upper = (int)(threadIdx.x & args.is_256);
    Column low = is_upper ? args.words[2] : args.words[0];
    Column high = is_upper ? args.words[3] : args.words[1];
    u64 lows[STEPS], highs[STEPS];
    // All loads are issued before the first store waits for one.
    FOR_EACH_STEP {
        u64 row = item_at(step) < args.units ? item_at(step) >> args.is_256 : 0;
        lows[step] = load_column(low, row);
        highs[step] = load_column(high, row);
    }
    FOR_EACH_STEP {
        if (item_at(step) < args.units) {
            store_unit(args.output, item_at(step), lows[step], highs[step]);
        }
    }
}

typedef struct {
    Column input;
    u64 output, size, rows, is_zigzag;
} ConvertArgs;

KERNEL convert(ConvertArgs args) {
    FOR_EACH_STEP {
        u64 row = item_at(step);
        if (row < args.rows) {
            u64 word = load_column(args.input, row);
            store_integer(args.output, row, args.size, args.is_zigzag ? word >> 1 ^ -(word & 1) : word);
        }
    }
}

typedef struct {
    u64 packed, width, offset, output, size, rows;
} UnpackArgs;

// In a FastLanes block of 1024 values of T bits there are 1024 / T interleaved lanes. Value r of
// lane l belongs at 16 * reversed(r / 8) + 128 * (r % 8) + l, with three bits reversed.
KERNEL unpack(UnpackArgs args) {
    u32 width = (u32)args.width, size = (u32)args.size, bits = 8 * size, lanes = 1024 / bits;
    FOR_EACH_STEP {
        u64 row = item_at(step), value = 0;
        if (row >= args.rows) {
            return;
        }
        if (width != 0) {
            u32 place = (u32)((row + args.offset) % 1024), lane = place & (lanes - 1);
            u32 group = (place % 128 - lane) / 16;
            u32 start = (8 * ((group & 1) << 2 | (group & 2) | group >> 2) + place / 128) * width;
            u32 skipped = start & (bits - 1);
            u64 block = args.packed + (row + args.offset) / 1024 * 128 * width;
            // A lane's words lie 128 bytes apart.
            u64 address = block + (start - skipped) * lanes / 8 + lane * size;
            value = load_low_bits(address) << (64 - bits) >> (64 - bits + skipped);
            if (skipped + width > bits) {
                value |= load_low_bits(address + 128) << (bits - skipped);
            }
            value &= ~0ull >> (64 - width);
        }
        store_integer(args.output, row, size, value);
    }
}

typedef struct {
    Column indices, values;
    u64 count, offset, output, size, rows;
} PatchArgs;

KERNEL patch(PatchArgs args) {
    FOR_EACH_STEP {
        if (item_at(step) < args.count) {
            u64 row = load_column(args.indices, item_at(step)) - args.offset;
            if (row < args.rows) {
                store_integer(args.output, row, args.size, load_column(args.values, item_at(step)));
            }
        }
    }
}

typedef struct {
    u64 lhs, rhs, output, units;
} IntersectArgs;

KERNEL intersect(IntersectArgs args) {
    FOR_EACH_STEP {
        u64 unit = item_at(step);
        if (unit < args.units) {
            u128 both = load_unit(args.lhs, unit) & load_unit(args.rhs, unit);
            store_unit(args.output, unit, (u64)both, (u64)(both >> 64));
        }
    }
}

typedef struct {
    u128 low, high;
} Wide;

DEVICE Wide wide_add(Wide a, Wide b) {
    Wide total = {a.low + b.low, a.high + b.high};
    total.high += total.low < a.low;
    return total;
}

DEVICE Wide wide_sub(Wide a, Wide b) {
    Wide difference = {a.low - b.low, a.high - b.high - (a.low < b.low)};
    return difference;
}

// The two threads of a Decimal256 row load opposite halves first, so that each load of a warp covers
// whole cache lines.
DEVICE Wide load_wide(u64 base, u64 row, u64 size, int is_upper) {
    if (size == 32) {
        u128 own = load_unit(base, 2 * row + is_upper), other = load_unit(base, 2 * row + !is_upper);
        Wide value = {is_upper ? other : own, is_upper ? own : other};
        return value;
    }
    u128 low = size == 16 ? load_unit(base, row) : load_narrow(base, row, size);
    Wide value = {low, -(low >> 127)};
    return value;
}

typedef struct {
    u64 lhs, lhs_size, rhs, rhs_size, output, output_size, items, is_sub;
    u64 greatest[4], validity, first_failure;
} AddArgs;

// An item is a row, or half a row of Decimal256: both halves compute the row and store their own
// unit. Valid operands have at most 253 bits, so nothing wraps.
DEVICE void add_items(AddArgs args, u64 lhs_size, u64 rhs_size, u64 output_size) {
    Wide greatest = {(u128)args.greatest[1] << 64 | args.greatest[0],
                     (u128)args.greatest[3] << 64 | args.greatest[2]};
    Wide span = wide_add(greatest, greatest);
    int is_256 = output_size == 32, is_upper = threadIdx.x & is_256;
    FOR_EACH_STEP {
        u64 item = item_at(step), row = item >> is_256;
        if (item >= args.items) {
            return;
        }
        Wide a = load_wide(args.lhs, row, lhs_size, is_upper);
        Wide b = load_wide(args.rhs, row, rhs_size, is_upper);
        Wide result = args.is_sub ? wide_sub(a, b) : wide_add(a, b);
        u128 own = is_upper ? result.high : result.low;
        if (output_size >= 16) {
            store_unit(args.output, item, (u64)own, (u64)(own >> 64));
        } else {
            store_integer(args.output, row, output_size, (u64)own);
        }
        Wide raised = wide_add(result, greatest);
        int fits = raised.high < span.high || (raised.high == span.high && raised.low <= span.low);
        if (!fits && is_valid(args.validity, row)) {
            atomicMin((u64 *)args.first_failure, row);
        }
    }
}

KERNEL add_128(AddArgs args) { add_items(args, 16, 16, 16); }
KERNEL add_128_to_256(AddArgs args) { add_items(args, 16, 16, 32); }
KERNEL add_256(AddArgs args) { add_items(args, 32, 32, 32); }
KERNEL add_any(AddArgs args) { add_items(args, args.lhs_size, args.rhs_size, args.output_size); }

typedef struct {
    u64 values, size, items, validity, totals;
} SumArgs;

// Sums the four 32-bit pieces of each unit apart, and counts the valid ones, so nothing carries. The
// threads at one place in their blocks share SUM_WORDS totals, which the host then joins.
KERNEL sum(SumArgs args) {
    int is_256 = args.size == 32, has_sign = !is_256 || (threadIdx.x & 1);
    u64 pieces[SUM_WORDS] = {0, 0, 0, 0, 0};
    u64 stride = (u64)gridDim.x * THREADS;
    for (u64 item = (u64)blockIdx.x * THREADS + threadIdx.x; item < args.items; item += stride) {
        u128 unit = args.size >= 16 ? load_unit(args.values, item) : load_narrow(args.values, item, args.size);
        if (is_valid(args.validity, item >> is_256)) {
            pieces[0] += (u32)unit;
            pieces[1] += (u32)(unit >> 32);
            pieces[2] += (u32)(unit >> 64);
            pieces[3] += has_sign ? (u64)(i64)(int)(unit >> 96) : (u64)(unit >> 96);
            pieces[4] += 1;
        }
    }
    for (int piece = 0; piece < SUM_WORDS; ++piece) {
        atomicAdd((u64 *)args.totals + piece * THREADS + threadIdx.x, pieces[piece]);
    }
}
