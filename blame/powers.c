#include "blame/powers.h"

#include "blame/ring.h"
#include "replay/shadow/shadow.h"

#include <math.h>

enum { RING_LOGARITHMS = 1 << 16 };

static const char purpose[] = "the search for fast powers";

// exponent * log2(base)
struct logarithm {
    struct writer where;
    double base, exponent;
};

struct raiser {
    struct shadow shadow;
    struct ring *ring;
    struct fast_power first;
};

static bool is_fast(const struct kernel *kernel, uint32_t site, enum op op)
{
    const struct instruction *instruction = &kernel->code.items[site];
    return instruction->op == op && instruction->type == TYPE_F32 && !in_routine(kernel, site);
}

static struct value float_of(double number)
{
    return (struct value){TYPE_F32, number_from(TYPE_F32, number)};
}

static void finish_power(struct raiser *raiser, struct lane_step *step, const struct logarithm *logarithm)
{
    struct value result = {TYPE_F32, type_truncate(TYPE_F32, step->results[0])};
    struct value truth = float_of(pow(logarithm->base, logarithm->exponent));
    if (!is_nan(result) || is_nan(truth))
        return;
    step->results[0] = truth.bits;
    if (!raiser->first.truth.type)
        raiser->first = (struct fast_power){logarithm->where, float_of(logarithm->base), float_of(logarithm->exponent),
                                            result, truth};
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct raiser *raiser = (struct raiser *)shadow;
    struct lane_step *step = tracked->step;
    enum op op = step->instruction->op;
    if (step->skipped || step->instruction->type != TYPE_F32 || op_facts[op].class != CLASS_PURE ||
        op_facts[op].hands_on)
        return;
    const struct logarithm *known[] = {ring_get(raiser->ring, tag_of(tracked->sources[0], TYPE_F32)),
                                       ring_get(raiser->ring, tag_of(tracked->sources[1], TYPE_F32))};
    struct logarithm made = {step->where, number_value(TYPE_F32, step->sources[0]), 1};
    bool follows = is_fast(shadow->kernel, step->where.site, OP_LOG2) && made.base <= 0;
    if (op == OP_EXP2 && known[0]) {
        finish_power(raiser, step, known[0]);
    } else if (op == OP_MULTIPLY && !known[0] != !known[1]) {
        made = *known[!known[0]];
        made.exponent *= number_value(TYPE_F32, step->sources[!known[1]]);
        follows = true;
    } else if (known[0] && (op == OP_NEGATE || (op == OP_ADD && known[0] == known[1]))) {
        made = *known[0];
        made.exponent *= op == OP_NEGATE ? -1 : 2;
        follows = true;
    }
    tracked->results[0] = tags_all(follows ? ring_add(raiser->ring, &made) : 0);
}

struct changes with_true_powers(struct trial *trial, struct fast_power *first)
{
    const struct kernel *kernel = trial->kernel;
    const uint16_t *events = trial->all.replay.events;
    bool fails = false, raises = false;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        fails |= is_fast(kernel, site, OP_LOG2) && events[site] & (EVENT_INVALID | EVENT_POLE);
        raises |= is_fast(kernel, site, OP_EXP2) && events[site] & EVENT_SPECIAL;
    }
    if (!fails || !raises || !(trial->all.replay.all_events & EVENT_INVALID))
        return (struct changes){0};
    struct raiser raiser = {.ring = ring_create(RING_LOGARITHMS, sizeof(struct logarithm))};
    shadow_start(&raiser.shadow, kernel, track);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        raiser.shadow.watched[site] = is_fast(kernel, site, OP_LOG2);
    struct changes changes = changes_observed(trial, trial_scope(trial, REACH_FOCUS, purpose), &raiser.shadow.observer);
    shadow_release(&raiser.shadow);
    ring_free(raiser.ring, trial, purpose);
    *first = raiser.first;
    if (!first->truth.type)
        changes_release(&changes);
    return changes;
}
