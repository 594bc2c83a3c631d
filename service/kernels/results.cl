// Where a pooling kernel's results go.

typedef struct {
    global stored *values;
    global uint *indices;
    scope numbering;
    bool streams;
} results;

// Stores the first `count` lanes. `first_tap` is the position of each window's first tap on the input.
INLINE void emit(results to, long at, int count, partial p, counts divisor, rules r,
                 uint slab, uints first_tap, uints channel) {
    bits value = finish(p, divisor, r);
    if (USUALLY(count >= LANES)) store_or_stream(to.streams, to.values + at, value);
    else if (count == 1) to.values[at] = ((LANES_OF(WORD)){value}).lane[0];
    else STORE_LANES(STORED, to.values + at, CONVERT(STORED, value), 0, count);
#ifdef REDUCE_argmax
    // Padding ties with the least value there is, and must not win.
    uints position = CONVERT(int, p.value == nothing(r).value) ? first_tap : p.other;
    uints index = index_of(to.numbering, slab, position, channel);
    if (count < LANES) STORE_LANES(uint, to.indices + at, index, 0, count);
    else if (to.streams && MAY_STREAM(uint, to.indices + at)) STREAM(uint, to.indices + at, index);
    else STORE(uint, to.indices + at, index);
#endif
}
