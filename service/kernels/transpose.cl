// Moves channels last, so that a region query reads whole vectors. Squares turn in registers.

typedef struct {
    long size;
    int images, channels, pixels;
    int vectors;  // of channels
    int run;      // squares along the pixels for each work-item
} transposing;

// A GPU's neighbouring work-items form a patch of squares, so both reads and writes fill cache lines.
#define PATCH (GROUP > 1 ? 8 : 1)

INLINE bits load_pixels(global const stored *input, transposing g, long plane, int pixel) {
#if ALIGNED
    if (g.pixels % LANES) {
        LANES_OF(WORD) loaded;
        UNROLLED for (int l = 0; l < LANES; l++) loaded.lane[l] = input[plane + min(pixel + l, g.pixels - 1)];
        return loaded.all;
    }
    return load(input + plane + pixel);
#else
    PREFETCH(input + plane + pixel + 256 / BYTES);
    return CONVERT(WORD, load_overhanging(input, plane + pixel, g.size));
#endif
}

KERNEL transpose(global const stored *restrict input, global stored *restrict output, transposing g) {
    uint item = get_global_id(0), patches = CEIL_DIV((uint)g.pixels, (uint)(LANES * g.run * PATCH));
    uint vector = item / PATCH % g.vectors, rest = item / PATCH / g.vectors, image = rest / patches;
    if (image >= g.images) return;
    int first = (rest % patches * PATCH + item % PATCH) * g.run * LANES, channel = first_channel(vector, g.channels);

    for (int pixel = first; pixel < min(first + g.run * LANES, g.pixels); pixel += LANES) {
        bits square[LANES];
        UNROLLED for (int i = 0; i < LANES; i++)
            square[i] = load_pixels(input, g, ((long)image * g.channels + channel + i) * g.pixels, pixel);
#if LANES > 1
        UNROLLED for (int round = 1; round < LANES; round *= 2) {
            bits dealt[LANES];
            UNROLLED for (int i = 0; i < LANES / 2; i++) {
                dealt[i] = (bits)(square[2 * i].even, square[2 * i + 1].even);
                dealt[i + LANES / 2] = (bits)(square[2 * i].odd, square[2 * i + 1].odd);
            }
            UNROLLED for (int i = 0; i < LANES; i++) square[i] = dealt[i];
        }
#endif
        UNROLLED for (int i = 0; i < LANES; i++)
            if (pixel + i < g.pixels) store(output + ((long)image * g.pixels + pixel + i) * g.channels + channel, square[i]);
    }
}
