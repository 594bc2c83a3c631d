// The general walk, which takes any window, adaptive cells and global pooling. All sizes are arguments.
//
// ALONG_WIDTH  whether a vector's lanes are neighbouring taps of one window, rather than channels
// IN_FLIGHT    loads that are issued before the first is used
//
// A team of work-items shares each window. A huge one is first cut into parts, which `join` merges.

typedef struct {
    long length, outputs;
    long taps, stride, dilation, padding;  // no taps means adaptive cells
    long counted_from, counted_to;
} axis;

typedef struct {
    long size, slabs, divisor;  // no divisor means that taps are counted
    axis z, y, x;
    int channels, vectors;
    int mates;            // slabs, or else vectors, that a work-item pools with the same window
    int team_x, team_y;   // powers of two
    int gap;              // between teammates' local ids
    int parts;
} cells;

typedef struct { long first, taps, step, counted; } run;

// One window, in the slabs or vectors from `mate` up to `mates_end`.
typedef struct { run z, y, x; long slab, cell; int member, part; long mate, mates_end; } task;

#define PLAIN_RUN 64  // taps that may be summed one after another without losing accuracy
#define LEVELS 20

INLINE long taps_before(axis a, long start, long bound) {
    long distance = max(bound - start, 0L);
    return min(a.dilation == 1 ? distance : CEIL_DIV(distance, a.dilation), a.taps);
}

INLINE run locate(axis a, long output) {
    if (!a.taps) {
        if (a.outputs == 1) return (run){0, a.length, 1, a.length};
        long first = output * a.length / a.outputs, taps = CEIL_DIV((output + 1) * a.length, a.outputs) - first;
        return (run){first, taps, 1, taps};
    }
    long start = output * a.stride - a.padding, skipped = taps_before(a, start, 0);
    return (run){start + skipped * a.dilation, taps_before(a, start, a.length) - skipped, a.dilation,
                 taps_before(a, start, a.counted_to) - taps_before(a, start, a.counted_from)};
}

INLINE long peel_long(long *number, long base) {
    if (base == 1) return 0;
    long rest = (ulong)*number / base, digit = *number - rest * base;
    *number = rest;
    return digit;
}

INLINE task find_task(cells g, int parts) {
    int team = g.team_x * g.team_y, id = get_local_id(0);
    long item = GROUP_ID * (GROUP / team) + id % g.gap + id / (g.gap * team) * g.gap;
    task t;
    t.member = id / g.gap % team;
    long batch = peel_long(&item, CEIL_DIV(g.vectors, g.mates));
    t.part = peel_long(&item, parts);
    long x = peel_long(&item, g.x.outputs), y = peel_long(&item, g.y.outputs), z = peel_long(&item, g.z.outputs);
    t.z = locate(g.z, z), t.y = locate(g.y, y), t.x = locate(g.x, x);
    t.cell = (z * g.y.outputs + y) * g.x.outputs + x;
    t.slab = item;
    t.mate = (g.channels == 1 ? item : batch) * g.mates;
    t.mates_end = g.channels == 1 ? g.slabs : item < g.slabs ? g.vectors : 0;
    return t;
}

INLINE long slab_of(cells g, task t, long mate) { return g.channels == 1 ? mate : t.slab; }
INLINE int channel_of(cells g, long mate) { return g.channels == 1 ? 0 : first_channel(mate, g.channels); }

// Long sums go through a binary counter of partials, which makes them pairwise.
typedef struct { partial current; int cells; uint runs; } tally;

// Makes room in `current` for a run over `cells`, of which this work-item takes one in `step`.
INLINE void start_run(tally *t, partial stack[LEVELS], int cells, int step, rules r) {
#ifdef ROUNDS
    t->cells += max(cells, step);
    if (t->cells <= PLAIN_RUN * step) return;
    int level = 0;
    for (; level < LEVELS && t->runs >> level & 1; level++) t->current = merge(stack[level], t->current, r);
    stack[min(level, LEVELS - 1)] = t->current;
    *t = (tally){nothing(r), max(cells, step), level < LEVELS ? t->runs + 1 : 1 << (LEVELS - 1)};
#endif
}

INLINE partial total_of(tally t, const partial stack[LEVELS], rules r) {
    for (int level = 0; t.runs >> level; level++)
        if (t.runs >> level & 1) t.current = merge(stack[level], t.current, r);
    return t.current;
}

#if ALONG_WIDTH
#define STEP LANES
#define TAP_LANES AS(uint, lane_numbers())
#else
#define STEP 1
#define TAP_LANES (uints)(0)
#endif

INLINE partial reduce_share(global const stored *input, cells g, rules r, task t, long mate) {
    long slab = slab_of(g, t, mate) * g.z.length * g.y.length * g.x.length * g.channels + channel_of(g, mate);
    long share = g.parts == 1 ? t.x.taps : CEIL_DIV(t.x.taps, g.parts * 256L) * 256;
    long from = t.part * share + (t.member & (g.team_x - 1)) * STEP, to = min((t.part + 1) * share, t.x.taps);
    int step = g.team_x * STEP;
    long ahead = t.y.taps > 1 ? t.y.taps * g.x.length * g.channels : PREFETCH_BYTES / BYTES;  // the window below

    tally sum = {nothing(r), 0, 0};
    partial stack[LEVELS];
    for (long z = 0; z < t.z.taps; z++) {
        for (long y = t.member >> popcount(g.team_x - 1); y < t.y.taps; y += g.team_y) {
            long row = ((t.z.first + z * t.z.step) * g.y.length + t.y.first + y * t.y.step) * g.x.length + t.x.first;
            for (long x = from; x < to; x += step * PLAIN_RUN) {
                long position = row + x * t.x.step, hop = step * t.x.step;
                int cells_left = min(to - x, (long)step * PLAIN_RUN);
                start_run(&sum, stack, cells_left, step, r);
                global const stored *next = input + slab + position * g.channels;
                for (; cells_left > (IN_FLIGHT - 1) * step + STEP - 1; cells_left -= IN_FLIGHT * step) {
                    bits loaded[IN_FLIGHT];
                    UNROLLED for (int i = 0; i < IN_FLIGHT; i++, next += hop * g.channels) {
                        PREFETCH(next + ahead);
                        loaded[i] = load(next);
                    }
                    UNROLLED for (int i = 0; i < IN_FLIGHT; i++, position += hop)
                        sum.current = merge(sum.current, tap(decode(loaded[i], r), (uint)position + TAP_LANES), r);
                }
                // A GPU loads the rest together too, with padding past the last.
                if (cells_left > 0) UNROLLED for (int i = 0; i < IN_FLIGHT - !ALONG_WIDTH; i++) {
                    if (!ALIGNED && i * step >= cells_left) break;
                    long at = next - input + i * hop * g.channels;
                    PREFETCH(input + at + ahead);
#if ALONG_WIDTH
                    bits last = load_from_row(input, g.size, at, i * STEP, cells_left, PADDING(r));
#else
                    bits last = load_or(i * step < cells_left, input + at, PADDING(r));
#endif
                    sum.current = merge(sum.current, tap(decode(last, r), (uint)(position + i * hop) + TAP_LANES), r);
                }
            }
        }
    }
    return total_of(sum, stack, r);
}

// The whole team's partial, for its first member.
INLINE partial gather_team(partial p, local partial *shared, cells g, rules r, int member) {
#if GROUP > 1
    for (int distance = g.team_x * g.team_y / 2; distance; distance /= 2) {
        if (member >= distance && member < 2 * distance) shared[get_local_id(0)] = p;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < distance) p = merge_unordered(p, shared[get_local_id(0) + distance * g.gap], r);
    }
#endif
    return p;
}

INLINE void emit_cell(results to, cells g, rules r, task t, long mate, partial p) {
#if ALONG_WIDTH
    p = merge_lanes(p, r);
#endif
    long slab = slab_of(g, t, mate), divisor = g.divisor ? g.divisor : t.z.counted * t.y.counted * t.x.counted;
    int channel = channel_of(g, mate);
    long at = (slab * g.z.outputs * g.y.outputs * g.x.outputs + t.cell) * g.channels + channel;
    uint first_tap = (t.z.first * g.y.length + t.y.first) * g.x.length + t.x.first;
    emit(to, at, ALONG_WIDTH ? 1 : LANES, p, (counts)((COUNT)divisor), r, slab, (uints)(first_tap),
         AS(uint, channel + lane_numbers()));
}

INLINE long first_part(cells g, task t, long mate) {
    long cell = slab_of(g, t, mate) * g.z.outputs * g.y.outputs * g.x.outputs + t.cell;
    return (cell * g.vectors + (g.channels == 1 ? 0 : mate)) * g.parts;
}

#if GROUP > 1  // teams meet at barriers, so every work-item makes exactly one pass
#define EACH_MATE(mate, t) long mate = t.mate;
#else
#define EACH_MATE(mate, t) for (long mate = t.mate; mate < min(t.mate + g.mates, t.mates_end); mate++)
#endif

KERNEL pool_cells(global const stored *restrict input, global stored *restrict values, global uint *restrict indices,
                  global partial *restrict parts, cells g, rules r, scope numbering) {
    local partial shared[GROUP];
    task t = find_task(g, g.parts);
    EACH_MATE(mate, t) {
        partial p = mate < t.mates_end ? reduce_share(input, g, r, t, mate) : nothing(r);
        p = gather_team(p, shared, g, r, t.member);
        if (mate < t.mates_end && !t.member) {
            if (g.parts > 1) parts[first_part(g, t, mate) + t.part] = p;
            else emit_cell((results){values, indices, numbering}, g, r, t, mate, p);
        }
    }
}

KERNEL join(global stored *restrict values, global uint *restrict indices, global const partial *restrict parts,
            cells g, rules r, scope numbering) {
    local partial shared[GROUP];
    task t = find_task(g, 1);
    EACH_MATE(mate, t) {
        partial p = nothing(r);
        for (int part = t.member; part < g.parts && mate < t.mates_end; part += g.team_x * g.team_y)
            p = merge_unordered(p, parts[first_part(g, t, mate) + part], r);
        p = gather_team(p, shared, g, r, t.member);
        if (mate < t.mates_end && !t.member) emit_cell((results){values, indices, numbering}, g, r, t, mate, p);
    }
}
