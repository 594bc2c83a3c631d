// The GPU's walk over fixed windows: each work-item slides one tile down a band, in registers.

KERNEL slide(global const stored *restrict input, global stored *restrict values, global uint *restrict indices,
             windows g, rules r, scope numbering) {
    uint item = get_global_id(0), bands = CEIL_DIV((uint)g.y.outputs, (uint)g.rows);
    uint vector = ALONG_WIDTH ? 0 : item % g.vectors;
    if (!ALONG_WIDTH) item /= g.vectors;
    uint tile = item % g.tiles;
    item /= g.tiles;
    uint band = item % bands;
    item /= bands;
    uint slab = KD * SD == 1 && g.z.outputs == 1 ? item : item / g.z.outputs;
    if (slab >= g.slabs) return;

    site s = site_of(g, slab, item - slab * g.z.outputs, tile, vector);
    int first = band * g.rows, end = min(first + g.rows, g.y.outputs);
    partial held[HELD][COLUMNS];
    prime(input, g, r, s, first, held);
    ROLLED for (int y = first; y < end; y += ROWS)
        pool_tile(input, (results){values, indices, numbering}, g, r, s, y, end, held);
}
