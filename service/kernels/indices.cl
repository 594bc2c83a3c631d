// Unpooling's indices, of type INDEX.

#define NO_CELL UINT_MAX  // no scope is large enough to hold it

// Judged before they are narrowed, so that 2^32 + 3 is not 3.
INLINE uints narrow_indices(VECTOR(INDEX) given) {
#if SIGNED_INDEX
    return CONVERT(int, CONVERT(ulong, given) < (ulong)NO_CELL) ? CONVERT(uint, given) : (uints)(NO_CELL);
#else
    return given;
#endif
}
