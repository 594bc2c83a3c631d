// Unpooling in one pass, for indices that lie in their own windows. If one does not, `stray` is set
// and the general walk takes over.
//
// The output is cut into blocks of one stride. A work-item writes a whole block, choosing for each
// cell among the few inputs whose windows reach it.
//
// KD KH KW, SD SH SW  the window and stride
// ALONG_WIDTH         whether a vector's lanes are neighbouring blocks, rather than channels

typedef struct { int length, outputs, padding; radix blocks; } reach;

typedef struct {
    int size;
    reach z, y, x;
    int slabs, channels;
    radix vectors, tiles;
    int rows;  // of blocks, for each work-item on a CPU
    int zero, streams;
} blocks;

#define RD CEIL_DIV(KD, SD)
#define RH CEIL_DIV(KH, SH)
#define RW CEIL_DIV(KW, SW)
#define CANDIDATES (RD * RH * RW)

#if ALONG_WIDTH
#define STEP LANES
#define BLOCK_LANES lane_numbers()
#define CHANNEL_LANES (ints)(0)
#define IN_ROW(columns, width) (AS(uint, columns) < (uint)(width))
typedef ints per_block;
#else
#define STEP 1
#define BLOCK_LANES 0
#define CHANNEL_LANES lane_numbers()
#define IN_ROW IS_BELOW
typedef int per_block;
#endif

DEFINE_OVERHANGING_LOAD(load_overhanging_indices, INDEX)

typedef struct { bits value; uints index; per_block present; } candidate;

INLINE candidate load_candidate(global const stored *input, global const INDEX *indices, blocks g,
                                int slab, int z, int y, int x, int channel) {
    int width = IS_BELOW(z, g.z.length) && IS_BELOW(y, g.y.length) ? g.x.length : 0;
    int at = (((slab * g.z.length + z) * g.y.length + y) * g.x.length + x) * (ALONG_WIDTH ? 1 : g.channels) + channel;
    candidate c = {(bits)(0), (uints)(NO_CELL), IN_ROW(x + BLOCK_LANES, width)};
    PREFETCH(input + at + PREFETCH_BYTES / BYTES);
    PREFETCH(indices + at + PREFETCH_BYTES / BYTES);
#if ALONG_WIDTH && !ALIGNED
    c.value = CONVERT(WORD, load_overhanging(input, at, g.size));
    c.index = c.present ? narrow_indices(load_overhanging_indices(indices, at, g.size)) : c.index;
#else
    c.value = load_or(IS_BELOW(x, width), input + at, 0);
    if (IS_BELOW(x, width)) c.index = narrow_indices(LOAD(INDEX, indices + at));
#endif
    return c;
}

// Writes one row of a vector of blocks, which starts at column `x`.
INLINE void store_row(global stored *row, blocks g, int x, const bits columns[SW]) {
#define WOVEN(i) ((LANES_OF(WORD)){columns[(i) % SW]}).lane[(i) / SW]
#if ALONG_WIDTH && ALIGNED && LANES > 1 && SW * LANES * BYTES == 16  // one store, so no sector is written by halves
    union { uint4 all; stored cell[SW * LANES]; } whole;
    UNROLLED for (int i = 0; i < SW * LANES; i++) whole.cell[i] = WOVEN(i);
    if (x < g.x.outputs) *(global uint4 *)(row + x) = whole.all;
    return;
#endif
    UNROLLED for (int i = 0; i < SW; i++) {
#if ALONG_WIDTH
        LANES_OF(WORD) woven;
        UNROLLED for (int l = 0; l < LANES; l++) woven.lane[l] = WOVEN(i * LANES + l);
        int start = x + i * LANES;
        if (start >= 0 && start <= g.x.outputs - LANES) store_or_stream(g.streams, row + start, woven.all);
        else if (!ALIGNED)
            STORE_LANES(STORED, row + start, CONVERT(STORED, woven.all), max(-start, 0), min(g.x.outputs - start, LANES));
#else
        if (IS_BELOW(x + i, g.x.outputs)) store_or_stream(g.streams, row + (x + i) * g.channels, columns[i]);
#endif
    }
}

// Returns which lanes hold a stray index.
INLINE ints place_block(global const stored *input, global const INDEX *indices, global stored *output, blocks g,
                        scope numbering, int slab, int z, int y, int tile, int vector) {
    int x = tile * STEP, channel = ALONG_WIDTH ? 0 : first_channel(vector, g.channels);
    candidate candidates[CANDIDATES];  // in memory order, so the block's own comes last
    UNROLLED for (int i = 0; i < CANDIDATES; i++) {
        int back = CANDIDATES - 1 - i;
        candidates[i] = load_candidate(input, indices, g, slab, z - back / (RH * RW), y - back / RW % RH,
                                       x - back % RW, channel);
    }
    int front = z * SD - g.z.padding, top = y * SH - g.y.padding, left = x * SW - g.x.padding;
    per_block columns = left + BLOCK_LANES * SW;
    uints corner = index_of(numbering, slab, AS(uint, (ints)((front * g.y.outputs + top) * g.x.outputs + columns)),
                            AS(uint, channel + CHANNEL_LANES));
#define CELL(d, h, w) (corner + (uint)(((d) * g.y.outputs + (h)) * g.x.outputs + (w)) * numbering.position_step)
#define HAS_ROW(d, h) (IS_BELOW(front + (d), g.z.outputs) && IS_BELOW(top + (h), g.y.outputs))

    UNROLLED for (int row = 0; row < SD * SH; row++) {
        int d = row / SH, h = row % SH;
        bits chosen[SW];
        UNROLLED for (int w = 0; w < SW; w++) {
            chosen[w] = (bits)(g.zero);
            UNROLLED for (int i = 0; i < CANDIDATES; i++)
                chosen[w] = CONVERT(WORD, candidates[i].index == CELL(d, h, w)) ? candidates[i].value : chosen[w];
        }
        int start = ((slab * g.z.outputs + front + d) * g.y.outputs + top + h) * g.x.outputs * g.channels;
        if (HAS_ROW(d, h)) store_row(output + start + channel, g, left, chosen);
    }

    candidate own = candidates[CANDIDATES - 1];
    ints stray = own.present ? (ints)(-1) : (ints)(0);
    UNROLLED for (int k = 0; k < KD * KH * KW; k++) {
        int d = k / (KH * KW), h = k / KW % KH, w = k % KW;
        uint width = HAS_ROW(d, h) ? g.x.outputs : 0;
        stray = IN_ROW(columns + w, width) ? stray & own.index != CELL(d, h, w) : stray;
    }
    return stray;
}

KERNEL place(global const stored *restrict input, global const INDEX *restrict indices, global stored *restrict output,
             global uint *restrict stray, blocks g, scope numbering) {
    ints strays = 0;
#if GROUP > 1
    uint item = get_global_id(0), vector = ALONG_WIDTH ? 0 : peel(&item, g.vectors), tile = peel(&item, g.tiles);
    uint y = peel(&item, g.y.blocks), z = peel(&item, g.z.blocks);
    if (item < g.slabs) strays = place_block(input, indices, output, g, numbering, item, z, y, tile, vector);
#else
    for (uint line = get_global_id(0) * g.rows; line < (get_global_id(0) + 1) * g.rows; line++) {
        uint slab = line, y = peel(&slab, g.y.blocks), z = peel(&slab, g.z.blocks);
        for (int tile = 0; tile < g.tiles.size && slab < g.slabs; tile++)
            for (int vector = 0; vector < (ALONG_WIDTH ? 1 : g.vectors.size); vector++)
                strays |= place_block(input, indices, output, g, numbering, slab, z, y, tile, vector);
    }
#endif
    if (any(strays != 0 ? (ints)(-1) : (ints)(0))) atomic_or(stray, 1);
}
