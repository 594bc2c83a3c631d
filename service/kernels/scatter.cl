// Unpooling of any indices. Inputs claim their cells, the last in memory order wins, and then each
// cell fetches its winner. LANES is 1.

typedef struct { long length, outputs, taps, stride, padding; } spread;

typedef struct {
    long inputs, outputs, scope_size;
    spread z, y, x;
    int channels, zero;
    int run;          // elements for each work-item
    int own_windows;  // whether each index must lie in its own window
} scattering;

#define EACH_ELEMENT(i, count) \
    for (long i = get_global_id(0) * g.run, end = min(i + g.run, count); i < end; i++)

INLINE bool in_window(spread a, long *input, long *output) {
    long offset = *output % a.outputs - (*input % a.length * a.stride - a.padding);
    *input /= a.length, *output /= a.outputs;
    return offset >= 0 && offset < a.taps;
}

KERNEL clear(global uint *winners, scattering g) {
    EACH_ELEMENT(i, g.outputs) winners[i] = 0;
}

// `faults` counts the indices outside their scope, then those outside their window.
KERNEL claim(global const INDEX *indices, global uint *winners, global uint *faults, scattering g, scope numbering) {
    long plane = g.z.outputs * g.y.outputs * g.x.outputs;
    EACH_ELEMENT(i, g.inputs) {
        long index = narrow_indices(indices[i]);
        if (index >= g.scope_size) {
            atomic_inc(faults);
            continue;
        }
        long slab = i / (g.z.length * g.y.length * g.x.length * g.channels), channel = i % g.channels;
        long cell = (slab - slab % numbering.slabs) * plane * g.channels;
        cell += numbering.channel_step ? index : index * g.channels + channel;
        long from = i / g.channels, to = cell / g.channels;
        if (g.own_windows && !(in_window(g.x, &from, &to) && in_window(g.y, &from, &to) &&
                               in_window(g.z, &from, &to) && from == to && cell % g.channels == channel))
            atomic_inc(faults + 1);
        atomic_max(winners + cell, (uint)i + 1);
    }
}

KERNEL fetch(global const stored *input, global const uint *winners, global stored *output, scattering g) {
    EACH_ELEMENT(i, g.outputs) output[i] = winners[i] ? input[winners[i] - 1] : g.zero;
}

// A CPU's shortcut: a work-item clears one slab, and writes its inputs in order.
// If an index lies in another slab, `stray` is set.
KERNEL scatter_slabs(global const stored *restrict input, global const INDEX *restrict indices,
                     global stored *restrict output, global uint *restrict stray, scattering g, scope numbering) {
    long inputs = g.z.length * g.y.length * g.x.length * g.channels;
    long cells = g.z.outputs * g.y.outputs * g.x.outputs * g.channels;
    int interleaved = numbering.channel_step ? 1 : g.channels;  // scopes that share a slab
    bool strays = false;
    EACH_ELEMENT(slab, g.inputs / inputs) {
        uint origin = index_of(numbering, slab, 0, 0);
        global stored *to = output + slab * cells;
        for (long cell = 0; cell < cells; cell++) to[cell] = g.zero;
        for (long i = slab * inputs, c = 0; i < (slab + 1) * inputs; i++, c = c + 1 < interleaved ? c + 1 : 0) {
            long cell = (long)(narrow_indices(indices[i]) - origin) * interleaved + c;
            if (USUALLY(cell < cells)) to[cell] = input[i];
            else strays = true;
        }
    }
    if (strays) atomic_or(stray, 1);
}
