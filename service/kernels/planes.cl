// Global pooling of many tiny planes on a GPU. A group copies its planes to local memory in wide
// loads, whatever their size, and then each work-item reduces one. LANES is 1.

typedef struct { long count; int taps, divisor; } planes;

KERNEL pool_planes(global const uint4 *restrict input, global stored *restrict values, global uint *restrict indices,
                   local uint4 *staged, planes g, rules r, scope numbering) {
    long first = GROUP_ID * GROUP, plane = get_global_id(0);
    global const uint4 *source = input + first / 16 * g.taps * BYTES;
    // The last load may pass the tensor's end, but not its buffer's, which is a whole number of pages.
    int loads = CEIL_DIV((int)min(g.count - first, (long)GROUP) * g.taps * BYTES, 16);
    for (int start = get_local_id(0); start < loads; start += 8 * GROUP) {
        uint4 in_flight[8];
        UNROLLED for (int i = 0; i < 8; i++) if (start + i * GROUP < loads) in_flight[i] = source[start + i * GROUP];
        UNROLLED for (int i = 0; i < 8; i++) if (start + i * GROUP < loads) staged[start + i * GROUP] = in_flight[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (plane >= g.count) return;

    local const stored *taps = (local const stored *)staged + get_local_id(0) * g.taps;
    partial p = tap(decode(taps[0], r), 0);
    _Pragma("unroll 8") for (int i = 1; i < g.taps; i++) p = merge(p, tap(decode(taps[i], r), i), r);
    emit((results){values, indices, numbering}, plane, 1, p, g.divisor, r, plane, 0, 0);
}
