// The CPU's walk over fixed windows: each work-item sweeps whole rows in memory order.
//
// STRIP  the most tiles in a row that one work-item takes, since their shared rows wait in its cache

#define EACH_TILE                                                              \
    for (int i = 0, tile = first_tile, vector = first_vector; i < strip; i++,  \
             vector = ALONG_WIDTH || vector + 1 == (int)g.vectors.size ? 0 : vector + 1, tile += !vector)

KERNEL sweep(global const stored *restrict input, global stored *restrict values, global uint *restrict indices,
             windows g, rules r, scope numbering) {
    int in_row = g.tiles.size * (int)g.vectors.size, strips = CEIL_DIV(in_row, STRIP), even_share = CEIL_DIV(in_row, strips);
    int start = get_global_id(0) % strips * even_share, strip = min(even_share, in_row - start);
    int first_tile = start / (int)g.vectors.size, first_vector = start % (int)g.vectors.size;
    uint line = get_global_id(0) / strips * g.rows;
    uint last_line = min(line + g.rows, (uint)g.slabs * g.z.outputs * g.y.outputs);

    partial held[REUSED ? STRIP : 1][HELD][COLUMNS];
    while (line < last_line) {
        int first = line % g.y.outputs, z = line / g.y.outputs % g.z.outputs, slab = line / g.y.outputs / g.z.outputs;
        int end = min((uint)g.y.outputs, first + last_line - line);
        EACH_TILE prime(input, g, r, site_of(g, slab, z, tile, vector), first, held[REUSED ? i : 0]);
        for (int y = first; y < end; y += ROWS) {
            EACH_TILE pool_tile(input, (results){values, indices, numbering, g.streams}, g, r,
                                site_of(g, slab, z, tile, vector), y, end, held[REUSED ? i : 0]);
        }
        line += end - first;
    }
}
