// Turns maps: moves their channels last, so that a walk reads whole vectors. Squares are transposed in registers.

typedef struct {
    long size;
    int images, channels, pixels;
    int vectors;  // of channels
    int run;      // squares along the pixels for each work-item
    int streams;
} transposing;

// A GPU's neighbouring work-items form a patch of squares, so both reads and writes fill cache lines.
#define PATCH (GROUP > 1 ? 8 : 1)

INLINE void load_square(global const stored *input, transposing g, long first_plane, int pixel, bits square[LANES]) {
#define EACH_PLANE UNROLLED for (long i = 0, plane = first_plane; i < LANES; i++, plane += g.pixels)
#if ALIGNED
    if (g.pixels % LANES == 0) {
        EACH_PLANE square[i] = load(input + plane + pixel);
        return;
    }
    EACH_PLANE {
        LANES_OF(WORD) loaded;
        UNROLLED for (int l = 0; l < LANES; l++) loaded.lane[l] = input[plane + min(pixel + l, g.pixels - 1)];
        square[i] = loaded.all;
    }
#else
    EACH_PLANE {
        PREFETCH(input + plane + pixel + 256 / BYTES);
        square[i] = CONVERT(WORD, load_overhanging(input, plane + pixel, g.size));
    }
#endif
}

KERNEL transpose(global const stored *restrict input, global stored *restrict output, transposing g) {
    uint item = get_global_id(0), patches = CEIL_DIV((uint)g.pixels, (uint)(LANES * g.run * PATCH));
    uint vector = item / PATCH % g.vectors, rest = item / PATCH / g.vectors, image = rest / patches;
    if (image >= g.images) return;
    int first = (rest % patches * PATCH + item % PATCH) * g.run * LANES, channel = first_channel(vector, g.channels);

    for (int pixel = first; pixel < min(first + g.run * LANES, g.pixels); pixel += LANES) {
        bits square[LANES];
        load_square(input, g, ((long)image * g.channels + channel) * g.pixels, pixel, square);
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
        global stored *first_pixel = output + ((long)image * g.pixels + pixel) * g.channels + channel;
        UNROLLED for (long i = 0; i < LANES; i++)
            if (pixel + i < g.pixels) store_or_stream(g.streams, first_pixel + i * g.channels, square[i]);
    }
}
