// What both region operators share: a box, the map that it lies on, and the channels in hand.
//
// PLANAR   whether the map's channels come first, in which case LANES is 1
// VECTORS  vectors of channels that a work-item pools together, sharing the box arithmetic

typedef struct { REAL x1, y1, x2, y2; int image, row; } box;

typedef struct {
    REAL scale, offset;  // from box coordinates to the map's
    int height, width, channels;
    int samples, streams;
    radix bins_y, bins_x;
    radix across, chunk;   // work-items across the channels, and bins, in one work-group
    radix slices, chunks;  // work-groups across a box's channels, and across its bins
} regions;

typedef struct {
    global const stored *image;
    int channel[VECTORS];  // the offset of each vector from its pixel
} view;

INLINE uint pixel_at(regions g, int y, int x) {
    return (y * g.width + x) * (PLANAR ? 1 : g.channels);
}

INLINE global const stored *vector_at(view map, uint pixel, int v) {
    return map.image + (pixel + map.channel[v]);
}
