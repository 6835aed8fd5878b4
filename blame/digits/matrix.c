// A warp's matrix product in higher precision. Every lane shows its fragments at the OP_MATRIX, so the true sum is made
// at the OP_MATRIX_SUM that follows. replay/machine/matrix.c has the layout. A warpgroup's sums come one by one.
#include "blame/digits/steps.h"
#include "ieee/format.h"
#include "replay/machine/tile.h"

enum { QUAD = 4, MOST_IN_A_LANE = 8, MOST_TERMS = QUAD * MOST_IN_A_LANE };
static const double SUM_DOUBT = 0x1p-96;

struct matrix_factors {
    struct writer of; // the warp's first lane
    bool fresh;
    struct precise values[2][WARP_SIZE * MOST_IN_A_LANE];
    bool known[2][WARP_SIZE * MOST_IN_A_LANE];
};

void track_matrix(struct tracker *tracker, struct tracked *tracked)
{
    struct thread_state *thread = tracked->thread_state;
    thread->product = tracked->step->instruction;
    for (unsigned side = 0; side < 2; side++) {
        thread->fragments[side] = tracked->step->sources[1 + side];
        thread->fragment_tags[side] = tracked->sources[1 + side];
    }
    tracker->factors = tracker->factors ? tracker->factors : allocate(1, sizeof *tracker->factors);
    tracker->factors->fresh = false;
    tracked->results[0] = tracked->results[1] = (struct tags){0};
}

// A tensor core that is handed floats cuts them to tf32 itself.
static bool read_factor(struct tracker *tracker, struct writer where, struct tags tags, unsigned offset,
                        struct value value, struct precise *factor)
{
    if (value.type != TYPE_TF32)
        return read_float(tracker, tags, offset, value, 0, factor);
    struct precise whole;
    if (!read_float(tracker, tags, offset, (struct value){TYPE_F32, value.bits}, 0, &whole))
        return false;
    value.bits = value.bits >> format_padding(TYPE_TF32) << format_padding(TYPE_TF32);
    *factor = whole.type == TYPE_TF32 ? whole : narrow(tracker, where, &whole, value);
    return true;
}

static void read_factors(struct tracker *tracker, const struct tracked *tracked, struct writer warp, enum type type)
{
    struct matrix_factors *factors = tracker->factors;
    size_t size = tracker->shadow.thread_state_size;
    const char *states = (const char *)tracked->thread_state - tracked->step->where.thread % WARP_SIZE * size;
    unsigned each = 64 / type_bits(type);
    factors->of = warp;
    factors->fresh = true;
    // Each side has sites of its own for what is cut off: the product's and the sum's.
    for (unsigned side = 0; side < 2; side++)
        for (unsigned at = 0; at < WARP_SIZE * each; at++) {
            const struct thread_state *thread = (const void *)(states + at / each * size);
            struct value value = {type, type_truncate(type, thread->fragments[side] >> at % each * type_bits(type))};
            factors->known[side][at] = read_factor(
                tracker, (struct writer){warp.block, warp.site - side, warp.thread + at / each},
                thread->fragment_tags[side], at % each * type_size(type), value, &factors->values[side][at]);
        }
}

// Each of these gives the factors in pairs, and returns how many terms they are; 0 when one has no true value.
static unsigned terms_of_warp(struct tracker *tracker, const struct tracked *tracked, struct precise *pairs)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *product = ((const struct thread_state *)tracked->thread_state)->product;
    if (product != step->instruction - 1 || !type_is_float((enum type)product->immediate) ||
        product->mode & MATRIX_NARROW)
        return 0;
    enum type type = (enum type)product->immediate;
    unsigned lane = step->where.thread % WARP_SIZE, each = 64 / type_bits(type), terms = QUAD * each;
    struct writer warp = {step->where.block, step->where.site, step->where.thread - lane};
    const struct matrix_factors *factors = tracker->factors;
    if (!factors->fresh || factors->of.thread != warp.thread || factors->of.block != warp.block)
        read_factors(tracker, tracked, warp, type);
    const unsigned starts[2] = {(lane - lane % QUAD) * each,
                                QUAD * (2 * (lane % QUAD) + (product->mode & MATRIX_ODD_COLUMN)) * each};
    for (unsigned at = 0; at < 2 * terms; at++) {
        if (!factors->known[at % 2][starts[at % 2] + at / 2])
            return 0;
        pairs[at] = factors->values[at % 2][starts[at % 2] + at / 2];
    }
    return terms;
}

static unsigned terms_of_warpgroup(struct tracker *tracker, const struct tracked *tracked, struct precise *pairs)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *product = step->tile->instruction;
    if (!is_followed_tile(product))
        return 0;
    struct writer where = step->where;
    for (unsigned at = 0; at < 2 * step->terms; at++) {
        struct tile_factor factor = tile_factor_of(step, at % 2, at / 2);
        where.site = (uint32_t)(product - tracker->shadow.kernel->code.items) + at % 2;
        if (!read_factor(tracker, where, tags_all(shadow_factor(&tracker->shadow, tracked, factor.place)), 0,
                         (struct value){TYPE_TF32, factor.bits}, &pairs[at]))
            return 0;
    }
    return step->terms;
}

bool track_matrix_sum(struct tracker *tracker, struct tracked *tracked, struct precise *sum)
{
    const struct lane_step *step = tracked->step;
    enum type sums = step->instruction->type;
    struct precise operands[2 * MOST_TERMS + 1];
    unsigned terms = (step->tile ? terms_of_warpgroup : terms_of_warp)(tracker, tracked, operands + 1), count = 1;
    if (!terms || !read_float(tracker, tracked->sources[2], 0, (struct value){sums, step->sources[2]}, 0, operands))
        return false;
    double slopes[COUNT_OF(operands)] = {1};
    unsigned depths[COUNT_OF(operands)] = {0};
    struct wide exact = operands->exact;
    double as_computed = operands->computed, magnitude = fabs(as_computed);
    for (unsigned term = 0; term < terms; term++, count += 2) {
        for (unsigned side = 0; side < 2; side++) {
            slopes[count + 1 - side] = precise_true(&operands[count + side]);
            depths[count + side] = 1;
        }
        exact = wide_add(exact, wide_multiply(operands[count].exact, operands[count + 1].exact));
        as_computed += operands[count].computed * operands[count + 1].computed;
        magnitude += fabs(operands[count].computed * operands[count + 1].computed);
    }
    // A sum is as much work as its terms, and twice that where it reads its factors itself.
    tracker->shadow.observer.steps_left -= MIN(tracker->shadow.observer.steps_left - 1, step->tile ? terms : terms / 2);
    double computed = number_value(sums, step->results[0]);
    if (!(fabs(computed - as_computed) <= rounding_of(TYPE_BF16) * magnitude))
        return false;
    *sum = take_step(tracker,
                     &(struct precise_step){step->where.site, sums, computed, false, false, exact,
                                            SUM_DOUBT * magnitude, true, count, operands, slopes, .depths = depths});
    return true;
}
