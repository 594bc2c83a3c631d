// Small fixed windows, reduced along each row first so that overlapping windows share their rows.
//
// KD KH KW, SD SH SW, DD DH DW  the window, stride and dilation, by depth, height and width
// ALONG_WIDTH  whether a vector's lanes are neighbouring columns, rather than channels
// LEAD         how far into an aligned vector a tile's first tap lies
// ROWS         output rows in a tile
// COLUMNS      output vectors in a row of a tile
// DIVISOR      of an average, or 0 if it differs between windows
//
// No tile shape changes the order in which taps are reduced, so none changes a result.

typedef struct {
    int length, outputs, padding;
    int counted_from, counted_to;  // the taps that an average's divisor counts
} extent;

typedef struct {
    int size;
    extent z, y, x;
    int slabs, channels;
    int rows;                             // of output, for each work-item
    radix vectors, tiles, bands, depths;  // how a slab's output is divided
    int streams;
} windows;

// Where a column of tiles lies: `z` and `x` are output coordinates.
typedef struct { int slab, z, x, channel; } site;

#define REUSED (DH == 1 && KH > SH ? KH - SH : 0)
#define FRESH (KH - REUSED)
#define HELD (REUSED ? REUSED : 1)
#define KW_EXTENT ((KW - 1) * DW + 1)

#if KH * KW <= (ALIGNED ? 256 : 49)
#define EACH_ROW UNROLLED
#else
#define EACH_ROW ROLLED
#endif

#if ALONG_WIDTH
#define STEP LANES
#define COLUMN_LANES lane_numbers()
#define CHANNEL_LANES (ints)(0)
#else
#define STEP 1
#define COLUMN_LANES (ints)(0)
#define CHANNEL_LANES lane_numbers()
#endif
#define SPAN CEIL_DIV(LEAD + (STEP * COLUMNS - 1) * SW + KW_EXTENT, STEP)

INLINE site site_of(windows g, int slab, int z, int tile, int vector) {
    // As with channels, the last tile overlaps its neighbour.
    int x = min(tile * COLUMNS * STEP, max(g.x.outputs - COLUMNS * STEP, 0));
    return (site){slab, z, x, ALONG_WIDTH ? 0 : first_channel(vector, g.channels)};
}

// The vector of taps that starts `offset` cells into a span.
INLINE operand pick(const operand span[SPAN], int offset) {
#if ALONG_WIDTH
    LANES_OF(OPERAND) picked;
    UNROLLED for (int l = 0; l < LANES; l++) {
        int cell = offset + l * SW;
        picked.lane[l] = ((LANES_OF(OPERAND)){span[cell / LANES]}).lane[cell % LANES];
    }
    return picked.all;
#else
    return span[offset];
#endif
}

INLINE void reduce_line(global const stored *input, windows g, rules r, site s, int z, int y,
                        partial reduced[COLUMNS]) {
    int width = IS_BELOW(y, g.y.length) && (KD == 1 || IS_BELOW(z, g.z.length)) ? g.x.length : 0;
    int x = s.x * SW - g.x.padding, channels = ALONG_WIDTH ? 1 : g.channels;
    uint position = ((uint)z * g.y.length + y) * g.x.length + x;
    int at = ((uint)s.slab * g.z.length * g.y.length * g.x.length + position) * channels + s.channel;

    operand span[SPAN];
    UNROLLED for (int i = 0; i < SPAN; i++) {
#if ALONG_WIDTH
        int offset = i * LANES - LEAD;
        bits cells = load_from_row(input, g.size, (long)at + offset, x + offset, width, PADDING(r));
#else
        bits cells = load_or(IS_BELOW(x + i, width), input + (int)(at + (uint)i * channels), PADDING(r));
#endif
        // Once for each vector, and a tile further down.
        if (ALONG_WIDTH ? i < COLUMNS * SW : i >= SPAN - COLUMNS * SW)
            PREFETCH(input + at + (i * STEP + ROWS * SH * g.x.length) * channels + PREFETCH_BYTES / BYTES);
        span[i] = decode(cells, r);
    }
    UNROLLED for (int c = 0; c < COLUMNS; c++) {
        UNROLLED for (int k = 0; k < KW; k++) {
            int offset = c * STEP * SW + k * DW;
            partial next = tap(pick(span, LEAD + offset), position + AS(uint, offset + COLUMN_LANES * SW));
            reduced[c] = k ? merge(reduced[c], next, r) : next;
        }
    }
}

// Reduces input row `y` across each window's width and depth.
INLINE void reduce_row(global const stored *input, windows g, rules r, site s, int y, partial reduced[COLUMNS]) {
    int z = s.z * SD - g.z.padding;
    reduce_line(input, g, r, s, z, y, reduced);
    ROLLED for (int k = 1; k < KD; k++) {
        partial deeper[COLUMNS];
        reduce_line(input, g, r, s, z + k * DD, y, deeper);
        UNROLLED for (int c = 0; c < COLUMNS; c++) reduced[c] = merge(reduced[c], deeper[c], r);
    }
}

// For scalars and vectors alike. Oclgrind misreads min() and max() of one of each.
#define AT_LEAST(value, least) ((value) > (least) ? (value) : (least))
#define AT_MOST(value, most) ((value) < (most) ? (value) : (most))
#define TAPS_BEFORE(start, bound, dilation) CEIL_DIV(AT_LEAST((bound) - (start), 0), dilation)
#define FIRST_TAP(start, dilation) ((start) + TAPS_BEFORE(start, 0, dilation) * (dilation))
#define COUNTED(axis, start, taps, dilation) \
    (AT_MOST(TAPS_BEFORE(start, axis.counted_to, dilation), taps) - TAPS_BEFORE(start, axis.counted_from, dilation))

// `room` is how many elements past this row's end may be overwritten, for want of a masked store.
INLINE void emit_window(results to, windows g, rules r, site s, int y, int x, partial p, int room) {
    int front = s.z * SD - g.z.padding, top = y * SH - g.y.padding;
    ints left = (x + COLUMN_LANES) * SW - g.x.padding;
#if DIVISOR
    ints divisor = (ints)(DIVISOR);
#else
    ints counted = COUNTED(g.z, front, KD, DD) * COUNTED(g.y, top, KH, DH) * COUNTED(g.x, left, KW, DW);
    ints divisor = max(counted, (ints)(1));
#endif
    ints first_tap = (FIRST_TAP(front, DD) * g.y.length + FIRST_TAP(top, DH)) * g.x.length + FIRST_TAP(left, DW);
    int at = (((s.slab * g.z.outputs + s.z) * g.y.outputs + y) * g.x.outputs + x) * (ALONG_WIDTH ? 1 : g.channels) + s.channel;
    int count = ALONG_WIDTH && !ALIGNED ? g.x.outputs - x + room : LANES;
    emit(to, at, count, p, CONVERT(COUNT, divisor), r, s.slab, AS(uint, first_tap),
         AS(uint, s.channel + CHANNEL_LANES));
}

// Fills `held` with the rows that output row `y` shares with the one above it.
INLINE void prime(global const stored *input, windows g, rules r, site s, int y, partial held[HELD][COLUMNS]) {
    EACH_ROW for (int k = 0; k < REUSED; k++) reduce_row(input, g, r, s, y * SH - g.y.padding + k, held[k]);
}

// Pools the tile at output row `y`, short of row `end`, and moves `held` on to the next tile down.
INLINE void pool_tile(global const stored *input, results to, windows g, rules r, site s, int y, int end,
                      partial held[HELD][COLUMNS]) {
    partial rows[REUSED + ROWS * FRESH][COLUMNS];
    UNROLLED for (int k = 0; k < REUSED; k++)
        UNROLLED for (int c = 0; c < COLUMNS; c++) rows[k][c] = held[k][c];
    // Every load comes before the first store, so that all are in flight together.
    EACH_ROW for (int k = 0; k < ROWS * FRESH; k++) {
        int source = (y + k / FRESH) * SH - g.y.padding + (REUSED + k % FRESH) * DH;
        reduce_row(input, g, r, s, source, rows[REUSED + k]);
    }
    UNROLLED for (int k = 0; k < REUSED; k++)
        UNROLLED for (int c = 0; c < COLUMNS; c++) held[k][c] = rows[ROWS * FRESH + k][c];

    UNROLLED for (int i = 0; i < ROWS; i++) {
        UNROLLED for (int c = 0; c < COLUMNS; c++) {
            partial p = rows[i * FRESH][c];
            UNROLLED for (int k = 1; k < KH; k++)
                p = KD == 1 ? merge(p, rows[i * FRESH + k][c], r) : merge_unordered(p, rows[i * FRESH + k][c], r);
            int x = s.x + c * STEP;
            if (y + i < end && x < g.x.outputs) emit_window(to, g, r, s, y + i, x, p, (end - y - i - 1) * g.x.outputs);
        }
    }
}
