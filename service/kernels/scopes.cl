// What an index counts. Every walk sees a tensor as [slabs, depth, height, width, channels]:
// a slab is an image if channels come last, and otherwise one plane, with a single channel.

typedef struct {
    uint position_step, channel_step;
    uint slab_step, slabs;  // the scope spans this many slabs
} scope;

INLINE uints index_of(scope s, uint slab, uints position, uints channel) {
    uint origin = s.slab_step ? slab % s.slabs * s.slab_step : 0;
    return origin + position * s.position_step + channel * s.channel_step;
}
