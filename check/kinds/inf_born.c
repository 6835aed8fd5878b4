// inf-born: an infinity was stored. Or none was, and a replay with unlimited exponents stores something else. A
// division by zero needs no such replay: wherever its infinity leaves a finite result, a huge number leaves the same
// one.
#include "blame/calls.h"
#include "blame/products.h"
#include "blame/ring.h"
#include "blame/specials/specials.h"
#include "blame/wide.h"
#include "check/kinds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { RING_VALUES = 1 << 18 };
// A result within this factor of the subnormals, as in x / (1 + expf(89)), has washed out.
static const double WASHED_OUT = 1024;

// The finite number that an infinity stands for, and the operation that overflowed.
struct overflow {
    struct wide value;
    struct writer where;
    const struct routine *routine;
    uint64_t sources[MAX_SOURCES];
};

struct widener {
    struct shadow shadow;
    struct ring *ring;
    bool moved;
    // The first time that a wider range gave another finite result.
    struct overflow cause;
    struct lane_step effect;
    uint64_t wanted;
};

static const struct overflow *overflow_of(const struct widener *widener, tag name, struct value value)
{
    return type_is_float(value.type) && format_is_infinite(value.type, value.bits) ? ring_get(widener->ring, name)
                                                                                   : NULL;
}

// Returns an overflow that one of the operands stands for, or NULL.
static const struct overflow *widen(const struct widener *widener, enum type type, unsigned count, const uint64_t *bits,
                                    const tag *names, struct wide *operands)
{
    const struct overflow *any = NULL;
    for (unsigned i = 0; i < count; i++) {
        const struct overflow *overflow = overflow_of(widener, names[i], (struct value){type, bits[i]});
        operands[i] =
            overflow ? wide_copy_sign(overflow->value, number_value(type, bits[i])) : wide_value(type, bits[i]);
        any = any ? any : overflow;
    }
    return any;
}

static tag remember(struct widener *widener, struct overflow overflow, struct wide value)
{
    overflow.value = value;
    return ring_add(widener->ring, &overflow);
}

static void replace_result(struct widener *widener, struct lane_step *step, const struct overflow *cause, uint64_t bits)
{
    if (!widener->moved && has_changed(step->instruction->type, step->results[0], bits)) {
        widener->moved = true;
        widener->cause = *cause;
        widener->effect = *step;
        widener->wanted = bits;
    }
    step->results[0] = bits;
}

static void track_call(struct widener *widener, struct tracked *tracked)
{
    const struct call *call = call_of(&widener->shadow, tracked);
    struct value result;
    unsigned unit;
    struct wide arguments[2] = {0}, exact;
    tracked->results[0] = (struct tags){0};
    if (!call_gives_special(call, tracked->step, &result, &unit) || !format_is_infinite(result.type, result.bits))
        return;
    const struct overflow *earlier =
        widen(widener, result.type, call->routine->argument_count, call->arguments, call->tags, arguments);
    struct writer where = call_place(call, tracked->step);
    if (wide_call(call->routine, arguments, &exact) && isfinite(exact.high) &&
        (earlier || !format_is_finite(result.type, wide_round(result.type, exact))))
        tracked->results[0].of[unit] =
            remember(widener,
                     earlier ? *earlier
                             : (struct overflow){.where = where,
                                                 .routine = call->routine,
                                                 .sources = {call->arguments[0], call->arguments[1]}},
                     exact);
}

// Two overflowed values compare as what they stand for. Against the program's own infinity, one stays infinite.
static void track_comparison(struct widener *widener, struct lane_step *step, const struct overflow *cause,
                             struct wide a, struct wide b)
{
    if (cause && isfinite(a.high) && isfinite(b.high) && !(step->instruction->flags & FLAG_EXPLICIT_TEST))
        replace_result(widener, step, cause,
                       (step->instruction->mode & (wide_less(a, b)   ? RELATION_LESS
                                                   : wide_less(b, a) ? RELATION_GREATER
                                                                     : RELATION_EQUAL)) != 0);
}

static void track_operation(struct widener *widener, struct tracked *tracked)
{
    struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum type type = instruction->type, from = instruction->source_type;
    tag names[3] = {tag_of(tracked->sources[0], from), tag_of(tracked->sources[1], from),
                    tag_of(tracked->sources[2], from)};
    struct wide operands[3] = {0}, exact;
    const struct overflow *cause =
        widen(widener, from, MIN(op_facts[instruction->op].source_count, 3), step->sources, names, operands);
    if (instruction->op == OP_COMPARE)
        track_comparison(widener, step, cause, operands[0], operands[1]);
    if ((!cause && !(step->events & EVENT_OVERFLOW)) || !wide_operation(instruction, operands, &exact) ||
        !isfinite(exact.high) || format_is_nan(type, step->results[0]))
        return;
    uint64_t rounded = wide_round(type, exact);
    struct overflow own = {.where = step->where, .sources = {step->sources[0], step->sources[1], step->sources[2]}};
    if (!format_is_finite(type, rounded) && format_is_infinite(type, step->results[0]))
        tracked->results[0] = tags_all(remember(widener, cause ? *cause : own, exact));
    else if (cause && format_is_finite(type, rounded) &&
             wide_less(wide_from(WASHED_OUT * number_value(type, number_smallest_normal(type))), wide_absolute(exact)))
        replace_result(widener, step, cause, rounded);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    if (step->skipped || op_facts[step->instruction->op].class != CLASS_PURE)
        return;
    if (in_routine(shadow->kernel, step->where.site))
        track_call((struct widener *)shadow, tracked);
    else if (step->events & EVENT_SPECIAL)
        track_operation((struct widener *)shadow, tracked);
}

static const char *show_overflow(struct trial *trial, const struct overflow *overflow)
{
    return overflow->routine ? show_call(trial, overflow->routine, overflow->sources)
                             : show_operation(trial, instruction_at(trial, overflow->where.site), overflow->sources);
}

static void report(struct trial *trial, const struct widener *widener, const struct changes *changes)
{
    const struct overflow *cause = &widener->cause;
    const struct instruction *first = instruction_at(trial, cause->where.site), *last = widener->effect.instruction;
    enum type type = cause->routine ? cause->routine->type : first->type;
    struct value result = {last->type, type_truncate(last->type, widener->effect.results[0])};
    const struct trail *trail =
        trail_at(trial, NULL, cause->where.site, (struct value){type, number_infinity(type, cause->value.high < 0)},
                 "%s overflowed", show_overflow(trial, cause));
    trail = trail_at(trial, trail, widener->effect.where.site, result, "%s gave %s, not %s",
                     show_operation(trial, last, widener->effect.sources), show(trial, result),
                     show(trial, (struct value){last->type, widener->wanted}));
    struct finding *finding = blame(trial, (struct cause){&inf_born, cause->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "%s overflowed, and the infinity turned into a wrong finite result",
                               show_overflow(trial, cause));
    finding->reference_remark = "with unlimited exponents";
    if (!cause->routine)
        set_operands(finding, first, cause->sources);
    finding->fix = "scale the values down first, or keep them in a wider type";
}

static void search(struct trial *trial)
{
    static const char purpose[] = "the search for overflows that vanish";
    const struct kernel *kernel = trial->kernel;
    bool overflowed = trial_raised(trial, EVENT_OVERFLOW);
    if (!overflowed && !(kernel->routines.count && trial_raised(trial, EVENT_SPECIAL)))
        return;
    struct widener widener = {.ring = ring_create(RING_VALUES, sizeof(struct overflow))};
    shadow_start(&widener.shadow, kernel, track);
    calls_watch(&widener.shadow);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        widener.shadow.watched[site] |= (trial->all.replay.events[site] & EVENT_OVERFLOW) != 0;
    struct changes changes = changes_observed(
        trial, trial_scope(trial, overflowed ? REACH_FOCUS : REACH_GLANCE, purpose), &widener.shadow.observer);
    if (widener.moved)
        report(trial, &widener, &changes);
    changes_release(&changes);
    shadow_release(&widener.shadow);
    ring_free(widener.ring, trial, purpose);
}

static void add_exact(struct trial *trial, struct finding *finding, enum type type, struct wide exact)
{
    char digits[VALUE_TEXT_SIZE];
    add_detail(trial, finding, "exact", "%s, and the largest %s is %s", wide_text(exact, digits), type_facts[type].name,
               show(trial, (struct value){type, number_largest(type, false)}));
}

static void describe_product(struct trial *trial, struct finding *finding, const struct origin *origin)
{
    enum type type = origin->value.type;
    struct product_sum sum;
    finding->message = lasting(trial, "a sum in a matrix product overflowed to %s", show(trial, origin->value));
    add_detail(trial, finding, "step", "it was %s, and the largest product added to it was %s * %s",
               show(trial, (struct value){type, type_truncate(type, origin->sources[2])}),
               show(trial, (struct value){type, origin->sources[0]}),
               show(trial, (struct value){type, origin->sources[1]}));
    if (instruction_at(trial, origin->where.site)->flags & FLAG_PART &&
        follow_product_sum(trial, origin->where, &sum)) {
        add_detail(trial, finding, "term", "it overflowed in terms %" PRIu64 " to %" PRIu64 " of %" PRIu64, sum.first,
                   sum.last, sum.terms);
        add_exact(trial, finding, type, sum.exact);
    }
    finding->fix = type == TYPE_F16 ? "sum in float, or scale the factors down first" : "scale the factors down first";
}

// Arithmetic on a narrow type is mostly done in float, and overflows only when its result is rounded.
struct maker {
    struct observer observer;
    const struct origin *rounding;
    const struct kernel *kernel;
    bool rounded;
    const struct instruction *instruction; // the thread's latest one that gave the value; or NULL
    uint64_t sources[MAX_SOURCES];
};

static bool may_make(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)state, (void)running;
    const struct maker *maker = (struct maker *)observer;
    const struct instruction *instruction = &maker->kernel->code.items[site];
    enum op op = instruction->op;
    return site == maker->rounding->where.site ||
           (instruction->type == maker->kernel->code.items[maker->rounding->where.site].source_type &&
            !in_routine(maker->kernel, site) &&
            (op == OP_MULTIPLY || op == OP_ADD || op == OP_SUBTRACT || op == OP_DIVIDE || op == OP_MULTIPLY_ADD));
}

static void note_maker(struct observer *observer, void *state, struct lane_step *step)
{
    (void)state;
    struct maker *maker = (struct maker *)observer;
    const struct origin *rounding = maker->rounding;
    if (step->skipped || maker->rounded || step->where.thread != rounding->where.thread)
        return;
    bool is_rounding = step->where.site == rounding->where.site;
    enum type type = step->instruction->source_type;
    uint64_t value = type_truncate(type, rounding->sources[0]);
    bool handed = false;
    for (unsigned i = 0; i < op_facts[step->instruction->op].source_count; i++)
        handed |= type_truncate(type, step->sources[i]) == value;
    maker->rounded = is_rounding && handed;
    if (!is_rounding && !handed && type_truncate(type, step->results[0]) == value) {
        maker->instruction = step->instruction;
        memcpy(maker->sources, step->sources, sizeof maker->sources);
    }
}

static const char *overflow_words(struct trial *trial, const struct origin *origin, const char *operation)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
    struct maker maker = {{.enter = may_make, .step = note_maker}, origin, .kernel = trial->kernel};
    if (instruction->op == OP_CONVERT && !origin->routine && type_is_float(instruction->source_type))
        trial_observe_block(trial, origin->where.block, &maker.observer, NULL);
    if (!maker.rounded || !maker.instruction)
        return lasting(trial, "%s overflowed to %s", operation, show(trial, origin->value));
    return lasting(trial, "%s = %s overflowed %s", show_operation(trial, maker.instruction, maker.sources),
                   show(trial, (struct value){instruction->source_type,
                                              type_truncate(instruction->source_type, origin->sources[0])}),
                   type_facts[origin->value.type].name);
}

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
    enum type type = origin->value.type;
    struct wide operands[3] = {0}, exact;
    for (unsigned i = 0; i < COUNT_OF(operands); i++)
        operands[i] = wide_value(origin->routine ? type : instruction->source_type, origin->sources[i]);
    bool known =
        origin->routine ? wide_call(origin->routine, operands, &exact) : wide_operation(instruction, operands, &exact);
    if (instruction->op == OP_MATRIX_SUM && !origin->routine) {
        describe_product(trial, finding, origin);
    } else if (known && isfinite(exact.high)) {
        finding->message = overflow_words(trial, origin, operation);
        add_exact(trial, finding, type, exact);
        finding->fix = "scale the values down first, or keep them in a wider type";
    } else if (origin->routine) {
        finding->message = lasting(trial, "%s is infinite", operation);
        finding->fix = "keep the argument where the function is finite";
    } else {
        finding->message = lasting(trial, "division by zero: %s gave %s", operation, show(trial, origin->value));
        finding->fix = "test for 0 first";
    }
}

const struct kind inf_born = {
    .name = "inf-born",
    .summary = "An overflow or a division by zero changed an output",
    .role = ROLE_BIRTH,
    .search = search,
    .describe = describe,
};
