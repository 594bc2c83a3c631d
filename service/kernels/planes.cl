// Global pooling of many tiny planes, where the general walk would spend most of its time setting up.
//
// ALONG_WIDTH  whether channels come first
// VECTORS      vectors of channels for each work-item, if they come last
// IN_FLIGHT    taps that are loaded before the first is used

typedef struct {
    int slabs, channels, taps, divisor;
    int run;       // planes for each work-item on a CPU
    radix blocks;  // of VECTORS vectors
} planes;

#define PARAMETERS                                                                                   \
    global const stored *restrict input, global stored *restrict values, global uint *restrict indices, \
    local uint4 *staged, planes g, rules r, scope numbering

#if !ALONG_WIDTH

KERNEL pool_planes(PARAMETERS) {
    uint slab = get_global_id(0), block = peel(&slab, g.blocks);
    if (slab >= g.slabs) return;
    int channel[VECTORS];
    partial p[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        channel[v] = first_channel(block * VECTORS + v, g.channels);
        p[v] = nothing(r);
    }
    ROLLED for (int first = 0; first < g.taps; first += IN_FLIGHT) {
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            bits loaded[IN_FLIGHT];
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
                global const stored *at = input + (int)((slab * g.taps + first + i) * g.channels + channel[v]);
                PREFETCH(at + VECTORS * LANES);
                loaded[i] = load_or(!i || first + i < g.taps, at, PADDING(r));
            }
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++) p[v] = merge(p[v], tap(decode(loaded[i], r), first + i), r);
        }
    }
    UNROLLED for (int v = 0; v < VECTORS; v++)
        emit((results){values, indices, numbering}, slab * g.channels + channel[v], LANES, p[v], g.divisor, r, slab, 0,
             AS(uint, channel[v] + lane_numbers()));
}

#elif GROUP > 1

// A group copies its planes to local memory in wide loads, whatever their size. Each work-item then reduces one.
KERNEL pool_planes(PARAMETERS) {
    int first = GROUP_ID * GROUP, plane = get_global_id(0);
    global const uint4 *source = (global const uint4 *)(input + first * g.taps);
    int elements = min(g.slabs - first, GROUP) * g.taps, loads = elements * BYTES / 16;
    for (int start = get_local_id(0); start < loads; start += IN_FLIGHT * GROUP) {
        uint4 loaded[IN_FLIGHT];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) loaded[i] = source[min(start + i * GROUP, loads - 1)];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) if (start + i * GROUP < loads) staged[start + i * GROUP] = loaded[i];
    }
    for (int i = loads * 16 / BYTES + get_local_id(0); i < elements; i += GROUP)
        ((local stored *)staged)[i] = input[first * g.taps + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (plane >= g.slabs) return;

    local const stored *taps = (local const stored *)staged + get_local_id(0) * g.taps;
    partial p = tap(decode(taps[0], r), 0);
    _Pragma("unroll 8") for (int i = 1; i < g.taps; i++) p = merge(p, tap(decode(taps[i], r), i), r);
    emit((results){values, indices, numbering}, plane, 1, p, g.divisor, r, plane, 0, 0);
}

#else

KERNEL pool_planes(PARAMETERS) {
    int first = get_global_id(0) * g.run, size = g.slabs * g.taps;
    for (int plane = first; plane < min(first + g.run, g.slabs); plane++) {
        int at = plane * g.taps, x = 0;
        partial p = nothing(r);
        ROLLED for (; x < g.taps - LANES; x += LANES) {
            PREFETCH(input + at + x + PREFETCH_BYTES / BYTES);
            p = merge(p, tap(decode(load(input + at + x), r), AS(uint, x + lane_numbers())), r);
        }
        PREFETCH(input + at + x + PREFETCH_BYTES / BYTES);
        bits last = load_from_row(input, size, at + x, x, g.taps, PADDING(r));
        p = merge(p, tap(decode(last, r), AS(uint, x + lane_numbers())), r);
        emit((results){values, indices, numbering}, plane, 1, merge_lanes(p, r), g.divisor, r, plane, 0, 0);
    }
}

#endif
