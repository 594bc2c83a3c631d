// One bin of ROI align. SAMPLES is the sampling ratio if that is small enough to compile in, else 0.

// A bin's samples along one axis. Only those from `first` up to `end` can lie on the map.
typedef struct { REAL start, size; int count, first, end; } sampling;

// A sample's two neighbouring cells, and its share of the second.
typedef struct { int low, high; REAL share; bool on_map; } sample;

INLINE REAL position_of(sampling s, int i) {
    return s.start + divide_one((i + (REAL)0.5) * s.size, s.count);
}

INLINE int samples_up_to(sampling s, REAL bound) {
    int low = 0, high = s.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (position_of(s, middle) <= bound) low = middle + 1;
        else high = middle;
    }
    return low;
}

INLINE sampling plan_samples(regions g, REAL low, REAL high, int bin, int bins, int length) {
    REAL start = low * g.scale - g.offset, size = high * g.scale - g.offset - start;
    size = divide_one(g.offset > 0 ? size : max(size, (REAL)1), bins);
    int count = SAMPLES ? SAMPLES : g.samples > 0 ? g.samples : max((int)ceil(size), 0);
    sampling s = {start + bin * size, size, count, 0, count};
    // A box far larger than the map must not cost a visit to each sample.
    if (!SAMPLES && count > 16 && size > 0) s.first = samples_up_to(s, -2), s.end = samples_up_to(s, length);
    return s;
}

INLINE sample sample_at(sampling s, int i, int length) {
    REAL position = position_of(s, i), clamped = clamp(position, (REAL)0, (REAL)(length - 1));
    int low = min((int)clamped, length - 1);
    return (sample){low, min(low + 1, length - 1), clamped - low, position >= -1 && position <= length};
}

INLINE void pool_bin(view map, regions g, rules r, box b, int bin_y, int bin_x, bits pooled[VECTORS]) {
    sampling rows = plan_samples(g, b.y1, b.y2, bin_y, g.bins_y.size, g.height);
    sampling columns = plan_samples(g, b.x1, b.x2, bin_x, g.bins_x.size, g.width);

    reals sum[VECTORS], lost[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) sum[v] = lost[v] = 0;
#if SAMPLES
#define EACH_SAMPLE(i, s) UNROLLED for (int i = 0; i < SAMPLES; i++)
#else
#define EACH_SAMPLE(i, s) for (int i = s.first; i < s.end; i++)
#endif
    EACH_SAMPLE(i, rows) {
        sample y = sample_at(rows, i, g.height);
        EACH_SAMPLE(j, columns) {
            sample x = sample_at(columns, j, g.width);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                reals next = SAMPLES ? sum[v] : -lost[v];
                UNROLLED for (int corner = 0; corner < 4; corner++) {
                    uint pixel = pixel_at(g, corner & 2 ? y.high : y.low, corner & 1 ? x.high : x.low);
                    REAL weight = (corner & 2 ? y.share : 1 - y.share) * (corner & 1 ? x.share : 1 - x.share);
                    PREFETCH(vector_at(map, pixel + pixel_at(g, 0, (int)ceil(columns.size)), v));  // for the next bin
                    next = fma(widen(load_or(y.on_map && x.on_map, vector_at(map, pixel, v), 0)), (reals)(weight), next);
                }
                if (!SAMPLES) {  // any number of samples, so Kahan's sum
                    reals total = sum[v] + next, error = total - sum[v] - next;
                    lost[v] = fabs(error) < INFINITY ? error : (reals)(0);
                    next = total;
                }
                sum[v] = next;
            }
        }
    }
    REAL count = max((REAL)rows.count * columns.count, (REAL)1);
    UNROLLED for (int v = 0; v < VECTORS; v++) pooled[v] = narrow(sum[v] * (1 / count));
}
