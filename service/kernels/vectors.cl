// Vectors of LANES elements. With LANES = 1 they are scalars, and the same code serves.
//
// GROUP    work-items in a work-group
// ALIGNED  whether every vector in memory sits at a multiple of its size, as GPUs need

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define GROUP_ID (get_global_id(0) / GROUP)  // unlike get_group_id(), right in a launch cut into slices
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define IS_BELOW(position, length) ((uint)(position) < (uint)(length))  // and not negative

// Hints that Clang takes for CPUs, and that change no result. PoCL ignores OpenCL's own prefetch().
#if defined __clang__ && !ALIGNED && (defined __x86_64__ || defined __aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address))
#define USUALLY(condition) __builtin_expect(condition, 1)
#define STREAM(type, to, value) __builtin_nontemporal_store(value, (global VECTOR(type) *)(to))
#define MAY_STREAM(type, to) ((size_t)(to) % sizeof(VECTOR(type)) == 0)
#else
#define PREFETCH(address)
#define USUALLY(condition) (condition)
#define STREAM(type, to, value)
#define MAY_STREAM(type, to) false
#endif
#define PREFETCH_BYTES 2048  // ahead of a walk that goes in memory order

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#if LANES == 1
#define VECTOR(name) name
#else
#define VECTOR(name) PASTE(name, LANES)
#endif

#define CONVERT(type, value) PASTE(convert_, VECTOR(type))(value)
#define AS(type, value) PASTE(as_, VECTOR(type))(value)
#define LANES_OF(type) union { VECTOR(type) all; type lane[LANES]; }

#if ALIGNED || LANES == 1
#define LOAD(type, from) (*(global const VECTOR(type) *)(from))
#define STORE(type, to, value) (*(global VECTOR(type) *)(to) = (value))
#else  // PoCL splits vstore16() into three stores
#define UNALIGNED(type) struct __attribute__((packed)) { VECTOR(type) vector; }
#define LOAD(type, from) (((global const UNALIGNED(type) *)(from))->vector)
#define STORE(type, to, value) (((global UNALIGNED(type) *)(to))->vector = (value))
#endif

typedef VECTOR(int) ints;
typedef VECTOR(uint) uints;

// Defines name(tensor, at, size): a vector that may hang over either end of its tensor.
#define DEFINE_OVERHANGING_LOAD(name, type)                                                     \
    INLINE VECTOR(type) name(global const type *tensor, long at, long size) {                   \
        if (USUALLY((ulong)at < max(size - LANES + 1, 0L))) return LOAD(type, tensor + at);     \
        LANES_OF(type) loaded;                                                                  \
        ROLLED for (int l = 0; l < LANES; l++)                                                  \
            loaded.lane[l] = tensor[clamp(at + l, 0L, size - 1)];                               \
        return loaded.all;                                                                      \
    }

// Stores the lanes from `first` up to `end`, and nothing around them.
#define STORE_LANES(type, to, value, first, end)                                           \
    do {                                                                                   \
        LANES_OF(type) stored_ = {value};                                                  \
        ROLLED for (int l_ = (first); l_ < (end); l_++) (to)[l_] = stored_.lane[l_];       \
    } while (0)

// A divisor with its reciprocal in fixed point, since a GPU takes twenty instructions to divide.
typedef struct { uint size, magic, shift; } radix;

// Takes the lowest digit off a mixed-radix number below 2^31.
INLINE uint peel(uint *number, radix base) {
    uint rest = (mul_hi(*number, base.magic) + *number) >> base.shift, digit = *number - rest * base.size;
    *number = rest;
    return digit;
}

INLINE ints lane_numbers(void) {
    LANES_OF(int) numbers;
    UNROLLED for (int l = 0; l < LANES; l++) numbers.lane[l] = l;
    return numbers.all;
}

// The first channel of a vector. The last vector overlaps its neighbour, so there are no leftovers.
INLINE int first_channel(int vector, int channels) {
    return min(vector * LANES, channels - LANES);
}
