// The walk over regions: a work-group takes one box, a chunk of its bins and a slice of the channels.
//
// TURN_OUTPUT  whether the map's channels come last but the output's come first. Results then pass
//              through local memory, so that the writes are contiguous.

KERNEL pool_regions(global const stored *restrict input, global const box *restrict boxes,
                    global stored *restrict output, local stored *tile, regions g, rules r) {
    int bins = g.bins_y * g.bins_x, slice_channels = g.across * VECTORS * LANES;
    uint slices = CEIL_DIV((uint)g.channels, (uint)slice_channels), chunks = CEIL_DIV((uint)bins, (uint)g.chunk);
    uint group = GROUP_ID, slice = group % slices;
    box b = boxes[group / slices / chunks];
    int first_bin = group / slices % chunks * g.chunk, chunk = min(g.chunk, bins - first_bin);
    int first_vector = slice * g.across * VECTORS, slice_start = first_channel(first_vector, g.channels);
    output += (long)b.row * bins * g.channels;

    view map = {input + (long)b.image * g.height * g.width * g.channels};
    for (uint task = get_local_id(0); task < chunk * g.across; task += GROUP) {
        // Neighbouring work-items read neighbouring memory.
        uint bin = first_bin + (PLANAR ? task % chunk : task / g.across), lane = PLANAR ? task / chunk : task % g.across;
        int channel[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            channel[v] = first_channel(first_vector + v * g.across + lane, g.channels);
            map.channel[v] = PLANAR ? channel[v] * g.height * g.width : channel[v];
        }
        bits pooled[VECTORS];
        pool_bin(map, g, r, b, bin / g.bins_x, bin % g.bins_x, pooled);

        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if ((first_vector + v * g.across + lane) * LANES >= g.channels) continue;
#if TURN_OUTPUT
            LANES_OF(WORD) result = {pooled[v]};
            local stored *column = tile + (channel[v] - slice_start) * chunk + bin - first_bin;
            UNROLLED for (int l = 0; l < LANES; l++) column[l * chunk] = result.lane[l];
#else
            store(output + (PLANAR ? (long)channel[v] * bins + bin : (long)bin * g.channels + channel[v]), pooled[v]);
#endif
        }
    }

#if TURN_OUTPUT
    barrier(CLK_LOCAL_MEM_FENCE);
    uint count = min(slice_channels, g.channels - slice_start) * chunk;
    output += (long)slice_start * bins + first_bin;
    if (chunk == bins) for (uint i = get_local_id(0); i < count; i += GROUP) output[i] = tile[i];
    else for (uint i = get_local_id(0); i < count; i += GROUP) output[(long)(i / chunk) * bins + i % chunk] = tile[i];
#endif
}
