// accuracy-loss: a sum is far from the exact sum of its terms, and farther than ordinary rounding explains.
// The sum may be an element that launch after launch adds to.
#include "blame/digits/precise.h"
#include "blame/digits/updates.h"
#include "blame/judge.h"
#include "blame/ring.h"
#include "blame/rivals.h"
#include "blame/swapped_sums.h"
#include "check/kinds.h"
#include "ieee/format.h"

#include <inttypes.h>
#include <math.h>

enum { TOLERATED_PARTS = 100 }; // up to one part in so many
enum { TOLERATED_ROUNDINGS = 64, RING_SUMS = 1 << 17 };
// Short float sums go wrong only by cancellation, so a kernel whose threads run few instructions gets a short look.
enum { FEWEST_INSTRUCTIONS = 2 * TOLERATED_ROUNDINGS, MANY_INSTRUCTIONS = 1 << 18 };
enum { WATCHED_AT_LEAST = 2 }; // one instruction in so many, in a loop that sums

static const char purpose[] = "the search for lossy sums";

struct sum {
    struct wide exact;
    double magnitude;
    uint64_t terms;
    enum type narrowest;        // that a partial sum was rounded to
    bool lost;                  // it has been lossy at some point
    struct writer lost_at;      // the latest add that rounded it, up to then
    double in_float, in_double; // what the same adds come to in those types; NaNs where their order is not known
};

struct adder {
    struct shadow shadow;
    struct ring *ring;
    bool corrects; // long sums are replaced with their exact values
    bool saw_loss; // in any partial sum
    struct sum worst;
    struct value result;
};

static bool is_lossy(const struct sum *sum, struct value value)
{
    struct wide difference = {sum->exact.high, sum->exact.low, sum->exact.exponent};
    wide_accumulate(&difference, -number_value(value.type, value.bits), 0, 0);
    double error = fabs(wide_double(&difference));
    return isfinite(error) && error * TOLERATED_PARTS > fabs(wide_double(&sum->exact)) &&
           error > TOLERATED_ROUNDINGS * ldexp(sum->magnitude, -1 - type_facts[sum->narrowest].fraction_bits);
}

static enum type narrower(enum type a, enum type b)
{
    return type_facts[a].fraction_bits < type_facts[b].fraction_bits ? a : b;
}

// Without a part, the term is value + rest. Returns the value as the instruction has it.
static double add_term(struct sum *sum, const struct sum *part, double value, double rest, int sign)
{
    if (part && !sum->lost && (part->lost || part->terms > sum->terms)) {
        sum->lost = part->lost;
        sum->lost_at = part->lost_at;
    }
    wide_accumulate(&sum->exact, sign * (part ? part->exact.high : value), sign * (part ? part->exact.low : rest),
                    part ? part->exact.exponent : 0);
    sum->magnitude += part ? part->magnitude : fabs(value);
    sum->terms += part ? part->terms : 1;
    sum->in_float += sign * (part ? part->in_float : value);
    sum->in_double += sign * (part ? part->in_double : value);
    sum->narrowest = part ? narrower(sum->narrowest, part->narrowest) : sum->narrowest;
    return sign * value;
}

static bool adds_floats(const struct instruction *instruction)
{
    bool atomic = instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_ADD && instruction->space != SPACE_GLOBAL;
    return type_is_float(instruction->type) &&
           (atomic || instruction->op == OP_ADD || instruction->op == OP_SUBTRACT ||
            instruction->op == OP_MULTIPLY_ADD) &&
           !(instruction->flags & (FLAG_SATURATE | FLAG_RELU));
}

// Before sm_90 there is no add of bfloat16, and a + b is a * 1 + b.
static bool only_adds(const struct lane_step *step)
{
    return step->instruction->op == OP_MULTIPLY_ADD && step->instruction->type == TYPE_BF16 &&
           fabs(number_value(TYPE_BF16, step->sources[1])) == 1;
}

static struct sum sum_of_step(const struct adder *adder, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum op op = step->instruction->op;
    enum type type = step->instruction->source_type;
    struct sum sum = {.narrowest = step->instruction->type, .lost_at = step->where};
    double first = number_value(type, op == OP_ATOMIC ? step->old : step->sources[0]), rest = 0, second = 0;
    if (only_adds(step)) {
        first = add_term(&sum, ring_get(adder->ring, tag_of(tracked->sources[0], type)), first, 0,
                         (int)number_value(type, step->sources[1]));
    } else if (op == OP_MULTIPLY_ADD) {
        // Only a product of doubles has more bits than a double.
        double factor = number_value(type, step->sources[1]), product = first * factor;
        rest = type == TYPE_F64 && isfinite(product) ? fma(first, factor, -product) : 0;
        first = add_term(&sum, NULL, product, rest, 1);
    } else {
        first =
            add_term(&sum, ring_get(adder->ring, tag_of(op == OP_ATOMIC ? tracked->old : tracked->sources[0], type)),
                     first, 0, op == OP_NEGATE ? -1 : 1);
    }
    unsigned last = op == OP_MULTIPLY_ADD ? 2 : 1;
    if (op != OP_CONVERT && op != OP_NEGATE)
        second = add_term(&sum, ring_get(adder->ring, tag_of(tracked->sources[last], type)),
                          number_value(type, step->sources[last]), 0, op == OP_SUBTRACT ? -1 : 1);
    sum.in_float = (float)sum.in_float;
    struct wide own = wide_exact_sum(first, second);
    double result = number_value(step->instruction->type, op == OP_ATOMIC ? step->stored : step->results[0]);
    if (!sum.lost && (isfinite(result) ? (own.high - result) + (own.low + rest) != 0 : own.high != result))
        sum.lost_at = step->where;
    return sum;
}

static void extend(struct adder *adder, struct tracked *tracked)
{
    struct lane_step *step = tracked->step;
    enum type type = step->instruction->type;
    bool atomic = step->instruction->op == OP_ATOMIC;
    uint64_t *result = atomic ? &step->stored : &step->results[0];
    struct sum sum = sum_of_step(adder, tracked);
    if (sum.terms > TOLERATED_ROUNDINGS && adder->corrects && format_is_finite(type, *result))
        *result = wide_round(type, sum.exact);
    else if (sum.terms > TOLERATED_ROUNDINGS && !sum.lost)
        adder->saw_loss |= sum.lost = is_lossy(&sum, (struct value){type, *result});
    *(atomic ? &tracked->stored : &tracked->results[0]) = tags_all(ring_add(adder->ring, &sum));
}

// A sum is judged when it is done: when it is stored, printed or used for something else.
static void judge_use(struct adder *adder, struct tags tags, enum type type, uint64_t bits)
{
    const struct sum *sum = ring_get(adder->ring, tag_of(tags, type));
    type = type_is_float(type) || !sum ? type
           : type_bits(type) == 64     ? TYPE_F64
           : type_bits(type) == 32     ? TYPE_F32
                                       : sum->narrowest;
    struct value value = {type, type_truncate(type, bits)};
    if (sum && sum->lost && sum->terms > adder->worst.terms && is_lossy(sum, value)) {
        adder->worst = *sum;
        adder->result = value;
    }
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct adder *adder = (struct adder *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    bool keeps = converts_float(instruction) || (instruction->op == OP_NEGATE && type_is_float(instruction->type));
    bool own =
        !in_routine(shadow->kernel, step->where.site) && (instruction->op != OP_ATOMIC || step->space != SPACE_GLOBAL);
    if (own && (adds_floats(instruction) || (keeps && tracked->sources[0].of[0])))
        extend(adder, tracked);
    if (instruction->op == OP_STORE || instruction->op == OP_ATOMIC) {
        if (step->space == SPACE_GLOBAL)
            judge_use(adder, tracked->sources[1], instruction->type, step->sources[1]);
    } else if (computes_with_floats(instruction) &&
               (!own || !adds_floats(instruction) || (instruction->op == OP_MULTIPLY_ADD && !only_adds(step)))) {
        for (unsigned i = 0; i < MIN(op_facts[instruction->op].source_count, 2); i++)
            judge_use(adder, tracked->sources[i], instruction->source_type, step->sources[i]);
    }
}

static void begin(struct adder *adder, const struct kernel *kernel, bool corrects)
{
    *adder = (struct adder){.ring = ring_create(RING_SUMS, sizeof(struct sum)), .corrects = corrects};
    shadow_start(&adder->shadow, kernel, track);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        adder->shadow.watched[site] = adds_floats(&kernel->code.items[site]) && !in_routine(kernel, site);
}

static void end(struct adder *adder, struct trial *trial)
{
    shadow_release(&adder->shadow);
    ring_free(adder->ring, trial, purpose);
}

// The narrowest wider accumulator that keeps the sum's digits, if any. Where the order is the GPU's, that is shown by
// the bound for any order.
static enum type tested_accumulator(struct trial *trial, struct finding *finding, const struct sum *sum)
{
    const struct {
        enum type type;
        double total;
    } wider[] = {{TYPE_F32, sum->in_float}, {TYPE_F64, sum->in_double}};
    for (size_t i = 0; i < COUNT_OF(wider); i++) {
        struct precise exact = precise_input(wider[i].type, wide_double(&sum->exact), TYPE_NONE);
        bool any_order = isnan(wider[i].total);
        double digits = precise_digits(&exact, any_order ? (double)sum->terms * rounding_of(exact.type) * sum->magnitude
                                                         : wider[i].total - exact.computed);
        if (rounding_of(exact.type) >= rounding_of(sum->narrowest) || digits < ENOUGH_DIGITS)
            continue;
        add_detail(trial, finding, "tested", "with this accumulator in %s, %.1f digits are good%s",
                   type_facts[exact.type].name, digits, any_order ? " in any order" : "");
        return exact.type;
    }
    return TYPE_NONE;
}

static void report(struct trial *trial, const struct sum *sum, struct value result, const struct changes *changes)
{
    char exact[VALUE_TEXT_SIZE];
    wide_text(sum->exact, exact);
    const struct trail *trail =
        trail_at(trial, NULL, sum->lost_at.site, result, "the sum came to %s, not %s", show(trial, result), exact);
    struct finding *finding =
        blame(trial, (struct cause){&accuracy_loss, sum->lost_at, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "a %s sum of %" PRIu64 " terms came to %s, and the exact sum is %s",
                               type_facts[sum->narrowest].name, sum->terms, show(trial, result), exact);
    finding->reference_remark = "with the exact sum";
    add_detail(trial, finding, "why", "a %s has %d significant bits, so a large total rounds small terms away",
               type_facts[sum->narrowest].name, type_facts[sum->narrowest].fraction_bits + 1);
    enum type wider = tested_accumulator(trial, finding, sum);
    finding->fix = lasting(trial, "%s, or add up short partial sums first",
                           wider == TYPE_F32   ? "accumulate in float"
                           : wider == TYPE_F64 ? "accumulate in double"
                                               : "use a compensated (Kahan) sum");
}

// The GPU adds in its own order, so its own total is judged.
static void check_atomic_sums(struct trial *trial, const struct table *sums)
{
    TABLE_EACH(entry, *sums) {
        const struct atomic_sum *atomic = entry->value;
        struct sum sum = {atomic->exact, atomic->magnitude, atomic->terms, atomic->type, true, atomic->first, NAN, NAN};
        struct change change = {atomic->address, {atomic->type, 0}, {atomic->type, 0}, atomic->first, false};
        uint64_t replayed;
        if (atomic->terms <= TOLERATED_ROUNDINGS || marks_at(&trial->marks, atomic->address) ||
            !read_replayed(trial, &trial->all.replay, atomic->address, type_size(atomic->type), &replayed) ||
            replayed != atomic->latest ||
            !read_actual(trial, atomic->address, type_size(atomic->type), &change.gpu.bits) ||
            !is_lossy(&sum, change.gpu))
            continue;
        change.reference.bits = wide_round(atomic->type, atomic->exact);
        report(trial, &sum, change.gpu, &(struct changes){.words = {&change, 1, 1}});
    }
}

// The most steps to show the search; 0 when no sum can be long enough.
static uint64_t steps_for_search(struct trial *trial)
{
    bool adds = false, adds_narrow = false, fragile = false, rounds_to_half = false;
    for (uint32_t site = 0; site < trial->kernel->code.count; site++) {
        const struct instruction *instruction = instruction_at(trial, site);
        bool counts = adds_floats(instruction) && !in_routine(trial->kernel, site);
        adds |= counts;
        adds_narrow |= counts && instruction->type != TYPE_F64;
        bool half = type_is_float(instruction->type) && type_bits(instruction->type) == 16;
        fragile |= counts && (instruction->op == OP_ATOMIC || half);
        rounds_to_half |= half;
    }
    uint64_t warps = (launch_block_threads(trial->launch) + WARP_SIZE - 1) / WARP_SIZE;
    uint64_t instructions = trial->all.replay.cost / trial->all.count / WARP_SIZE;
    const struct budgets *budgets = &trial->budgets;
    if (!adds || instructions < FEWEST_INSTRUCTIONS)
        return 0;
    if (!budgets->sum_steps)
        trial_limit(trial, "%s was left out", purpose);
    // No replay is long enough for a double to get stuck. And a sum is judged at its end, so a search has to get there.
    uint64_t threads = launch_block_threads(trial->launch);
    bool is_long = instructions / warps >= MANY_INSTRUCTIONS;
    if (is_long && (!adds_narrow || instructions / warps * threads / WATCHED_AT_LEAST > budgets->long_sum_steps))
        return budgets->sum_steps;
    return is_long          ? budgets->long_sum_steps
           : fragile        ? budgets->fragile_sum_steps
           : rounds_to_half ? budgets->half_sum_steps
                            : budgets->sum_steps;
}

// Following every thread through a long loop takes up to half a minute. That is spent only once a few show a loss.
static bool first_threads_lose(struct trial *trial, const struct scope *scope, uint64_t steps)
{
    uint64_t threads = launch_block_threads(trial->launch), warps = (threads + WARP_SIZE - 1) / WARP_SIZE;
    uint64_t each = scope->replay.cost / WARP_SIZE / warps + 1;
    uint64_t affordable = MAX(trial->budgets.sum_trial_steps / each, 1);
    if (steps <= trial->budgets.sum_trial_steps || affordable >= threads || each / scope->count < MANY_INSTRUCTIONS)
        return true;
    struct adder adder;
    begin(&adder, trial->kernel, false);
    adder.shadow.observer.steps_left = steps;
    adder.shadow.observer.threads = (uint32_t)affordable;
    trial_observe(trial, scope, &adder.shadow.observer, purpose);
    bool loses = adder.saw_loss;
    end(&adder, trial);
    if (!loses)
        trial_leave_blocks(trial, purpose, "followed only the first threads of a long loop");
    return loses;
}

static void report_updates(struct trial *trial, const struct lost_updates *lost, const struct changes *changes)
{
    struct value kept = changes->words.items->gpu;
    const char *name = type_facts[kept.type].name;
    const struct trail *trail = trail_at(trial, NULL, lost->where.site, kept, "an update of %.3g left %s as it was",
                                         lost->update, show(trial, kept));
    struct finding *finding =
        blame(trial, (struct cause){&accuracy_loss, lost->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "updates of %.3g round away: a %s is still %s after %" PRIu64 " launches",
                               lost->update, name, show(trial, kept), lost->launches);
    finding->reference_remark = "with the updates added up";
    add_detail(trial, finding, "why", "a %s there moves in steps of %.3g, and an update under half a step is lost",
               name, lost->step);
    add_detail(trial, finding, "seen",
               "in %u of those launches, and in %zu of the %" PRIu64 " elements that were followed", lost->sightings,
               changes->words.count, lost->elements);
    if (lost->wider)
        add_detail(trial, finding, "tested", "replayed in %s, %.1f digits of the update land",
                   type_facts[lost->wider].name, lost->wider_digits);
    finding->fix = lost->wider
                       ? lasting(trial, "keep the running value in %s, or carry the rounding error along (Kahan)",
                                 type_facts[lost->wider].name)
                       : "add up several updates first, or carry the rounding error along (Kahan)";
}

static void search(struct trial *trial)
{
    if (trial->sums_judged)
        return;
    trial->sums_judged = true;
    find_lost_updates(trial, report_updates);
    if (trial->whole)
        check_atomic_sums(trial, &trial->all.replay.sums);
    else if (trial->all.replay.sums.entries.count)
        trial_limit(trial, "sums of atomic adds are judged only when every block is replayed");
    struct table swapped = find_swapped_sums(trial);
    check_atomic_sums(trial, &swapped);
    table_release(&swapped);
    uint64_t steps = steps_for_search(trial);
    if (!steps)
        return;
    struct adder finder, corrector;
    const struct scope *scope = trial_scope(trial, REACH_GLANCE, purpose);
    if (!first_threads_lose(trial, scope, steps))
        return;
    begin(&finder, trial->kernel, false);
    finder.shadow.observer.steps_left = steps;
    trial_observe(trial, scope, &finder.shadow.observer, purpose);
    if (finder.worst.terms) {
        begin(&corrector, trial->kernel, true);
        struct changes changes =
            changes_observed(trial, trial_scope(trial, REACH_FOCUS, NULL), &corrector.shadow.observer);
        report(trial, &finder.worst, finder.result, &changes);
        changes_release(&changes);
        end(&corrector, trial);
    }
    end(&finder, trial);
}

const struct kind accuracy_loss = {
    .name = "accuracy-loss",
    .summary = "A sum is far from the exact sum of its terms",
    .search = search,
};
