// The walk over regions: a work-group takes one box, a chunk of its bins and a slice of the channels.
//
// TURN_OUTPUT  whether the map's channels come last but the output's come first. Results then pass
//              through local memory, so that the writes are contiguous.

KERNEL pool_regions(global const stored *restrict input, global const box *restrict boxes,
                    global stored *restrict output, local stored *tile, regions g, rules r) {
    int bins = g.bins_y.size * g.bins_x.size, across = g.across.size;
    uint group = GROUP_ID, slice = peel(&group, g.slices);
    int first_bin = peel(&group, g.chunks) * g.chunk.size, chunk = min((int)g.chunk.size, bins - first_bin);
    int first_vector = slice * across * VECTORS, slice_start = first_channel(first_vector, g.channels);
    box b = boxes[group];
    output += (long)b.row * bins * g.channels;

    view map = {input + (long)b.image * g.height * g.width * g.channels};
    for (uint task = get_local_id(0); task < g.chunk.size * across; task += GROUP) {
        // Neighbouring work-items read neighbouring memory.
        uint slower = task, faster = peel(&slower, PLANAR ? g.chunk : g.across);
        uint bin = first_bin + (PLANAR ? faster : slower), lane = PLANAR ? slower : faster;
        if (bin >= bins) continue;
        uint bin_y = bin, bin_x = peel(&bin_y, g.bins_x);
        int channel[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            channel[v] = first_channel(first_vector + v * across + lane, g.channels);
            map.channel[v] = PLANAR ? channel[v] * g.height * g.width : channel[v];
        }
        bits pooled[VECTORS];
        pool_bin(map, g, r, b, bin_y, bin_x, pooled);

        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if ((first_vector + v * across + lane) * LANES >= g.channels) continue;
#if TURN_OUTPUT
            LANES_OF(WORD) result = {pooled[v]};
            local stored *column = tile + (channel[v] - slice_start) * chunk + bin - first_bin;
            UNROLLED for (int l = 0; l < LANES; l++) column[l * chunk] = result.lane[l];
#else
            long at = PLANAR ? (long)channel[v] * bins + bin : (long)bin * g.channels + channel[v];
            store_or_stream(g.streams, output + at, pooled[v]);
#endif
        }
    }

#if TURN_OUTPUT
    barrier(CLK_LOCAL_MEM_FENCE);
    uint count = min(across * VECTORS * LANES, g.channels - slice_start) * chunk;
    output += (long)slice_start * bins + first_bin;
    if (chunk == bins) for (uint i = get_local_id(0); i < count; i += GROUP) output[i] = tile[i];
    else for (uint i = get_local_id(0); i < count; i += GROUP) output[(long)(i / chunk) * bins + i % chunk] = tile[i];
#endif
}
