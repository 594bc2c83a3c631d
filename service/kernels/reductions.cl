// How values are reduced. Each REDUCE_<name> defines the same few things, and walks use only those:
//
//   operand, decode()  an element, made ready to be reduced
//   PADDING            the element that changes no result
//   partial, tap()     the reduction of some taps, and of one
//   merge()            two partials as one; the first holds the earlier taps
//   finish()           the output element

typedef struct {
    int zero_point, output_zero_point;
    float multiplier;          // input scale over output scale
    float power, power_rest;   // lp's p, as a sum that keeps a double's precision
} rules;

#if FLOATING
#define COUNT REAL
#elif LONG_SUMS
#define COUNT long
#else
#define COUNT int
#endif
typedef VECTOR(COUNT) counts;

#if REQUANTIZE
INLINE bits requantize(reals above_zero, rules r) {
    reals exact = above_zero * r.multiplier + (float)r.output_zero_point;
    // Adding 1.5 * 2^23 rounds half to even, and leaves the integer in the low bits.
    return AS(int, clamp(exact, (reals)(LEAST), (reals)(MOST)) + 0x1.8p23f) - 0x4b400000;
}
#endif

// An input element, as the output holds it.
INLINE bits rescale(bits element, rules r) {
#if REQUANTIZE
    return requantize(CONVERT(float, element - r.zero_point), r);
#else
    return element;
#endif
}

// Values that get compared are scaled, exactly. Or a CPU's compiler would compare the halves, a lane at a time.
#if defined TYPE_float16 && !ALIGNED
#define SCALE 2
#else
#define SCALE 1
#endif

#if defined REDUCE_max

// Floats compare as integers that keep their order and put every NaN on top. That takes one
// instruction for each comparison, and gives the same bits in whatever order taps are visited.
#define OPERAND WORD
#define PADDING(r) LEAST
#define SPARE_BITS (8 * (WORD_BYTES - BYTES))
typedef bits operand;
typedef struct { operand value; } partial;

#if FLOATING
// Its own inverse. Negative numbers turn round, and negative NaNs wrap past -inf to the top.
// Elements are in the top bits of their words, above bits that do not matter.
INLINE bits reflect(bits elements) {
    const PASTE(u, WORD) mirror = (PASTE(u, WORD))INFINITE << SPARE_BITS;
#if ALIGNED && BYTES == 2 && LANES > 1  // a GPU does two at once, in the word that they came in
    LANES_OF(uint) each = {AS(uint, elements)};
    UNROLLED for (int l = 0; l < LANES; l += 2) {
        uint pair = each.lane[l] >> 16 | (each.lane[l + 1] & 0xffff0000), signs = pair >> 15 & 0x10001;
        each.lane[l + 1] = (pair ^ signs * 0xffff) + signs * (INFINITE + 1);
        each.lane[l] = each.lane[l + 1] << 16;
    }
    return AS(int, each.all);
#elif ALIGNED  // and selects between scalars more cheaply than between vectors
    LANES_OF(WORD) each = {elements};
    UNROLLED for (int l = 0; l < LANES; l++) if (each.lane[l] < 0) each.lane[l] = mirror - each.lane[l];
    return each.all;
#else
    return elements < 0 ? AS(WORD, mirror - AS(PASTE(u, WORD), elements)) : elements;
#endif
}
INLINE operand decode(bits element, rules r) { return reflect(element << SPARE_BITS); }
INLINE bits finish(partial p, counts divisor, rules r) { return reflect(p.value) >> SPARE_BITS; }
#else
INLINE operand decode(bits element, rules r) { return element; }
INLINE bits finish(partial p, counts divisor, rules r) { return rescale(p.value, r); }
#endif
INLINE partial tap(operand value, uints position) { return (partial){value}; }
INLINE partial merge(partial a, partial b, rules r) { return (partial){max(a.value, b.value)}; }

#elif defined REDUCE_argmax

#define PADDING(r) LEAST
#define PAIRED
#if FLOATING
#define OPERAND REAL
typedef reals operand;
INLINE operand decode(bits element, rules r) { return widen(element) * SCALE; }
#else
#define OPERAND WORD
typedef bits operand;
INLINE operand decode(bits element, rules r) { return element; }
#endif
typedef struct { operand value; uints other; } partial;  // `other` is the value's position

INLINE partial tap(operand value, uints position) { return (partial){value, position}; }

INLINE partial either(bits second, partial a, partial b) {
    return (partial){second ? b.value : a.value, CONVERT(int, second) ? b.other : a.other};
}

INLINE partial merge(partial a, partial b, rules r) {
    return either(b.value > a.value | b.value != b.value, a, b);
}

INLINE bits finish(partial p, counts divisor, rules r) {
#if FLOATING
    return narrow(p.value * (1.0f / SCALE));
#else
    return rescale(p.value, r);
#endif
}

#elif FLOATING && (defined REDUCE_avg || defined REDUCE_l2)

#define OPERAND REAL
#define PADDING(r) 0
#define ROUNDS
typedef reals operand;
typedef struct { operand value; } partial;

#ifdef REDUCE_l2
INLINE operand decode(bits element, rules r) { return widen(element) * widen(element); }
INLINE bits finish(partial p, counts divisor, rules r) { return narrow(sqrt(divide(p.value, divisor))); }
#else
INLINE operand decode(bits element, rules r) { return widen(element); }
INLINE bits finish(partial p, counts divisor, rules r) { return narrow(divide(p.value, divisor)); }
#endif
INLINE partial tap(operand value, uints position) { return (partial){value}; }
INLINE partial merge(partial a, partial b, rules r) { return (partial){a.value + b.value}; }

#elif defined REDUCE_avg

#define OPERAND COUNT
#define PADDING(r) r.zero_point
typedef counts operand;
typedef struct { operand value; } partial;

INLINE operand decode(bits element, rules r) { return CONVERT(COUNT, element - r.zero_point); }
INLINE partial tap(operand value, uints position) { return (partial){value}; }
INLINE partial merge(partial a, partial b, rules r) { return (partial){a.value + b.value}; }

// Rounds half away from zero. Integer division is slow, so this corrects a float estimate.
INLINE counts nearest_quotient(counts sum, counts divisor) {
    counts magnitude = AS(COUNT, abs(sum)) + (divisor >> 1);
    reals estimate = CONVERT(float, magnitude) * (1 / CONVERT(float, divisor));
    counts quotient = CONVERT(COUNT, min(estimate, (reals)(0x1p20f)));  // far past where every type saturates
    counts remainder = magnitude - quotient * divisor;
    quotient = remainder < 0 ? quotient - 1 : remainder >= divisor ? quotient + 1 : quotient;
    return sum < 0 ? -quotient : quotient;
}

INLINE bits finish(partial p, counts divisor, rules r) {
    counts sum = p.value + divisor * (COUNT)r.zero_point;
#if ACL_ROUNDING
    counts mean = (sum + (divisor >> 1)) / divisor;
#else
    counts mean = nearest_quotient(sum, divisor);
#endif
#if !REQUANTIZE
    return CONVERT(int, clamp(mean, (counts)(LEAST), (counts)(MOST)));
#elif ACL_ROUNDING
    return requantize(CONVERT(float, mean - (COUNT)r.zero_point), r);
#else
    return requantize(divide(CONVERT(float, p.value), CONVERT(float, divisor)), r);
#endif
}

#elif defined REDUCE_lp

// Powers are taken relative to the largest magnitude so far, so they neither overflow nor vanish.
#define OPERAND REAL
#define PADDING(r) 0
#define PAIRED
#define ROUNDS
typedef reals operand;
typedef struct { operand value; reals other; } partial;  // the peak, and the sum of (tap / peak)^p

// Not pow(): PoCL 3.1 mixes up the lanes of a vector of doubles there.
OUTLINE reals to_power(reals x, REAL power) { return exp2(log2(x) * power); }

// POWER is p if that is a small whole number, and else 0.
INLINE reals raise(reals x, rules r) {
    if (!POWER) return to_power(x, (REAL)r.power + r.power_rest);
    reals product = 1;
    UNROLLED for (int bit = 1; bit <= POWER; bit *= 2, x *= x) if (POWER & bit) product *= x;
    return product;
}

INLINE reals root(reals x, rules r) {
    if (!POWER || POWER & (POWER - 1)) return to_power(x, 1 / ((REAL)r.power + r.power_rest));
    UNROLLED for (int taken = 1; taken < POWER; taken *= 2) x = sqrt(x);
    return x;
}

INLINE operand decode(bits element, rules r) { return fabs(widen(element)) * SCALE; }
INLINE partial tap(operand value, uints position) { return (partial){value, (reals)(1)}; }

INLINE partial merge(partial a, partial b, rules r) {
    reals peak = a.value > b.value ? a.value : b.value, lower = a.value > b.value ? b.value : a.value;
    reals shrink = lower == peak ? (reals)(1) : raise(lower / peak, r);
    return (partial){peak, a.value > b.value ? a.other + b.other * shrink : b.other + a.other * shrink};
}

INLINE bits finish(partial p, counts divisor, rules r) {
    return narrow(p.value == 0 & p.other == p.other ? p.value : p.value * (1.0f / SCALE) * root(p.other, r));
}

#endif

INLINE partial nothing(rules r) {
    return tap(decode((bits)(PADDING(r)), r), (uints)(UINT_MAX));
}

// merge(), for partials whose taps may come in either order.
INLINE partial merge_unordered(partial a, partial b, rules r) {
#ifdef REDUCE_argmax
    bits swap = CONVERT(WORD, b.other < a.other);
    return merge(either(swap, a, b), either(swap, b, a), r);
#else
    return merge(a, b, r);
#endif
}

#if LANES == 16
#ifdef PAIRED
#define SHUFFLED(p, order) (partial){p.value.order, p.other.order}
#else
#define SHUFFLED(p, order) (partial){p.value.order}
#endif

// All lanes as one, in the first.
INLINE partial merge_lanes(partial p, rules r) {
    p = merge_unordered(p, SHUFFLED(p, s89abcdef01234567), r);
    p = merge_unordered(p, SHUFFLED(p, s45670123cdef89ab), r);
    p = merge_unordered(p, SHUFFLED(p, s23016745ab89efcd), r);
    return merge_unordered(p, SHUFFLED(p, s1032547698badcfe), r);
}
#endif
