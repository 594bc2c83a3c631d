// How an element is loaded, stored and converted. TYPE_<dtype> selects the type.
//
// Elements travel as `bits`: their stored pattern, extended to a whole word in each lane.

#if defined TYPE_float32
#define STORED int
#define BYTES 4
#define INFINITE 0x7f800000
#elif defined TYPE_float16
#define STORED short
#define BYTES 2
#define INFINITE 0x7c00
#elif defined TYPE_bfloat16
#define STORED short
#define BYTES 2
#define INFINITE 0x7f80
#elif defined TYPE_float64
#define STORED long
#define BYTES 8
#define INFINITE 0x7ff0000000000000L
#elif defined TYPE_uint8
#define STORED uchar
#define BYTES 1
#define LEAST 0
#define MOST UCHAR_MAX
#elif defined TYPE_int8
#define STORED char
#define BYTES 1
#define LEAST SCHAR_MIN
#define MOST SCHAR_MAX
#elif defined TYPE_uint16
#define STORED ushort
#define BYTES 2
#define LEAST 0
#define MOST USHRT_MAX
#elif defined TYPE_int16
#define STORED short
#define BYTES 2
#define LEAST SHRT_MIN
#define MOST SHRT_MAX
#elif defined TYPE_int32
#define STORED int
#define BYTES 4
#define LEAST INT_MIN
#elif defined TYPE_int64
#define STORED long
#define BYTES 8
#define LEAST LONG_MIN
#endif

#if BYTES == 8
#define WORD long
#define WORD_BYTES 8
#else
#define WORD int
#define WORD_BYTES 4
#endif

#ifdef INFINITE
#define FLOATING 1
#define LEAST (INFINITE - ((WORD)1 << (8 * BYTES - 2)) - ((WORD)1 << (8 * BYTES - 2)))  // -inf
#else
#define FLOATING 0
#endif

#if defined TYPE_float64 || defined DOUBLE_ARITHMETIC
#define REAL double
#else
#define REAL float
#endif

typedef STORED stored;
typedef VECTOR(WORD) bits;
typedef VECTOR(REAL) reals;

#if ALIGNED && BYTES < 4 && LANES * BYTES >= 4
// GPU compilers split a vector of small elements into several accesses, but not one of words.
#if LANES * BYTES == 4
#define PACK uint
#elif LANES * BYTES == 8
#define PACK uint2
#else
#define PACK uint4
#endif
#define PER_WORD (4 / BYTES)
#define ELEMENT_MASK ((1u << 8 * BYTES) - 1)
typedef union { PACK all; uint word[LANES / PER_WORD]; } pack;

INLINE bits load_or(bool present, global const stored *from, WORD otherwise) {
    pack packed = {(PACK)((otherwise & ELEMENT_MASK) * (UINT_MAX / ELEMENT_MASK))};
    if (present) packed.all = *(global const PACK *)from;
    LANES_OF(int) unpacked;
    UNROLLED for (int l = 0; l < LANES; l++)
        unpacked.lane[l] = (stored)(packed.word[l / PER_WORD] >> 8 * BYTES * (l % PER_WORD));
    return unpacked.all;
}

INLINE void store(global stored *to, bits value) {
    LANES_OF(int) unpacked = {value};
    pack packed = {(PACK)(0)};
    UNROLLED for (int l = 0; l < LANES; l++)
        packed.word[l / PER_WORD] |= (unpacked.lane[l] & ELEMENT_MASK) << 8 * BYTES * (l % PER_WORD);
    *(global PACK *)to = packed.all;
}
#else
INLINE bits load_or(bool present, global const stored *from, WORD otherwise) {
    VECTOR(STORED) loaded = (VECTOR(STORED))((stored)otherwise);
    if (present) loaded = LOAD(STORED, from);
    return CONVERT(WORD, loaded);
}

INLINE void store(global stored *to, bits value) {
    STORE(STORED, to, CONVERT(STORED, value));
}
#endif

// With `streams`, a CPU writes past its caches, and so need not read each line first.
INLINE void store_or_stream(bool streams, global stored *to, bits value) {
    if (streams && MAY_STREAM(STORED, to)) STREAM(STORED, to, CONVERT(STORED, value));
    else store(to, value);
}

INLINE bits load(global const stored *from) {
    return load_or(true, from, 0);
}

DEFINE_OVERHANGING_LOAD(load_overhanging, STORED)

// Cells x, x + 1, ... of a row, the first of them at `at`. Cells off the row read as `otherwise`.
INLINE bits load_from_row(global const stored *tensor, long size, long at, int x, int width, WORD otherwise) {
#if ALIGNED || LANES == 1
    return load_or(IS_BELOW(x, width), tensor + at, otherwise);
#else
    bits loaded = CONVERT(WORD, load_overhanging(tensor, at, size));
    return CONVERT(WORD, AS(uint, x + lane_numbers()) < (uint)width) ? loaded : (bits)(otherwise);
#endif
}

#if FLOATING
#if !ALIGNED && LANES < 4  // PoCL converts fewer halves than that in software
#define HALVES(name) name##4
#else
#define HALVES(name) VECTOR(name)
#endif
typedef union { HALVES(short) all; VECTOR(short) used; } half_vector;
typedef union { HALVES(float) all; VECTOR(float) used; } single_vector;

INLINE reals widen(bits value) {
#if defined TYPE_float64
    return AS(double, value);
#elif defined TYPE_float16
    half_vector halves = {(HALVES(short))(0)};
    halves.used = CONVERT(short, value);
    return CONVERT(REAL, ((single_vector){HALVES(vload_half)(0, (const half *)&halves)}).used);
#else
    return CONVERT(REAL, AS(float, value << (32 - 8 * BYTES)));
#endif
}

// Rounds to the nearest stored value, ties to even.
INLINE bits narrow(reals value) {
#ifndef __NV_CL_C_VERSION  // elsewhere, which NaN is passed on depends on how a compiler orders operands
    value = value == value ? value : (reals)(NAN);
#endif
#if defined TYPE_float64
    return AS(long, value);
#elif defined TYPE_float16
    single_vector singles = {(HALVES(float))(0)};
    half_vector halves;
    singles.used = CONVERT(float, value);
    HALVES(vstore_half)(singles.all, 0, (half *)&halves);
    return CONVERT(int, halves.used);
#elif defined TYPE_bfloat16
    VECTOR(float) single = CONVERT(float, value);
    uints word = AS(uint, single);
    return single != single ? (bits)(0x7fc0) : AS(int, word + 0x7fff + (word >> 16 & 1)) >> 16;
#else
    return AS(int, CONVERT(float, value));
#endif
}
#endif

// A correctly rounded quotient by a whole number, which OpenCL's float division is not.
// The reciprocal is shared by all that use one divisor, so this is also quicker.
#define DEFINE_DIVIDE(name, type)                                       \
    INLINE type name(type dividend, type divisor) {                     \
        type reciprocal = 1 / divisor, quotient = dividend * reciprocal; \
        type remainder = fma(-quotient, divisor, dividend);             \
        return remainder == remainder ? fma(remainder, reciprocal, quotient) : quotient; \
    }
DEFINE_DIVIDE(divide, reals)
DEFINE_DIVIDE(divide_one, REAL)
