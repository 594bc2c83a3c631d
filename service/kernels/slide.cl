// The GPU's walk over fixed windows: each work-item slides one tile down a band, in registers.

KERNEL slide(global const stored *restrict input, global stored *restrict values, global uint *restrict indices,
             windows g, rules r, scope numbering) {
    uint item = get_global_id(0), vector = ALONG_WIDTH ? 0 : peel(&item, g.vectors);
    uint tile = peel(&item, g.tiles), band = peel(&item, g.bands), z = peel(&item, g.depths);
    if (item >= g.slabs) return;

    site s = site_of(g, item, z, tile, vector);
    int first = band * g.rows, end = min(first + g.rows, g.y.outputs);
    partial held[HELD][COLUMNS];
    prime(input, g, r, s, first, held);
    ROLLED for (int y = first; y < end; y += ROWS)
        pool_tile(input, (results){values, indices, numbering}, g, r, s, y, end, held);
}
