// One bin of ROI pooling. ACL_BINS selects Arm Compute Library's convention over torchvision's.

// The cells that a bin covers along one axis, from .x up to .y.
INLINE int2 bin_edges(REAL low, REAL high, REAL scale, int bin, int bins, int length) {
    int start = round(low * scale);
#if ACL_BINS
    REAL size = max(round((high - low) * scale), (REAL)1);
    int2 edges = (int2)((int)(divide_one(bin, bins) * size), (int)(divide_one(bin + 1, bins) * size));
#else
    REAL size = divide_one(max((int)round(high * scale) - start + 1, 1), bins);
    int2 edges = (int2)((int)(bin * size), (int)ceil((bin + 1) * size));
#endif
    return clamp(start + edges, (int2)(0), (int2)(length));
}

INLINE void pool_bin(view map, regions g, rules r, box b, int bin_y, int bin_x, bits pooled[VECTORS]) {
    int2 rows = bin_edges(b.y1, b.y2, g.scale, bin_y, g.bins_y.size, g.height);
    int2 columns = bin_edges(b.x1, b.x2, g.scale, bin_x, g.bins_x.size, g.width);
    int pixels = (rows.y - rows.x) * (columns.y - columns.x);

    partial best[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) best[v] = nothing(r);
    // One flat loop, so that narrow bins too keep several loads in flight. A repeated pixel is harmless.
    uint pixel = pixel_at(g, rows.x, columns.x), row_end = pixel_at(g, rows.x, columns.y);
    uint last = pixel_at(g, rows.y - 1, columns.y - 1), next_row = pixel_at(g, 1, columns.x - columns.y);
    for (int seen = 0; seen < pixels; seen += IN_FLIGHT) {
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
            UNROLLED for (int v = 0; v < VECTORS; v++)
                best[v] = merge(best[v], tap(decode(load(vector_at(map, i ? min(pixel, last) : pixel, v)), r), 0), r);
            UNROLLED for (int v = 0; v < VECTORS; v++) PREFETCH(vector_at(map, pixel + pixel_at(g, 1, 0), v));
            pixel += pixel_at(g, 0, 1);
            if (pixel == row_end) pixel += next_row, row_end += pixel_at(g, 1, 0);
        }
    }
    UNROLLED for (int v = 0; v < VECTORS; v++)
        pooled[v] = pixels ? finish(best[v], 1, r) : (bits)(r.output_zero_point);
}
