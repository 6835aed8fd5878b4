// order-dependent: a min or max made of comparisons, whose answer depends on where a NaN or a zero's sign sits; a
// float min or max that an integer atomic misorders; or a reduction whose operator is not associative.
//
// A comparison with a NaN is false, so one operand always stays. If that is a running value that began as a constant,
// no NaN ever gets in, and nan-dropped says so. If it can be an input, the order decides.
#include "blame/experiment.h"
#include "blame/rivals.h"
#include "blame/specials/specials.h"
#include "blame/starts/float_atomics.h"
#include "blame/trees.h"
#include "check/kinds.h"
#include "ieee/format.h"

#include <inttypes.h>

enum { FEWEST_INPUTS = 3 };

struct input {
    struct rival rival;
    bool anchored; // it has met a constant, or a value that has
    bool used;     // by anything but a comparison, after it met another
    tag opponent;  // in its latest comparison
    int outcome;   // of that: -1 for less, 1 for greater, and 0 for neither
    // Of the group.
    uint64_t used_count;
    bool exposed, has_nan;
};

struct finder {
    struct shadow shadow;
    struct rivals rivals;
    const bool *switched;
    bool lowest;
    bool frees_nans;     // a comparison with a NaN goes the other way, so that a NaN which stayed gives way
    uint64_t went_on[2]; // how often the greater of two was compared again, and how often the less
};

// The operand that stays when the comparison is unordered.
static unsigned staying_operand(const struct instruction *compare, bool lowest)
{
    bool holds = compare->mode & RELATION_UNORDERED, asks_less = compare->mode & RELATION_LESS;
    return (asks_less == lowest) != holds;
}

static void note_outcomes(struct finder *finder, const struct tracked *tracked, struct input *inputs[2])
{
    enum type type = tracked->step->instruction->source_type;
    double first = number_value(type, tracked->step->sources[0]),
           second = number_value(type, tracked->step->sources[1]);
    for (unsigned i = 0; i < 2 && inputs[0] != inputs[1]; i++) {
        tag opponent = tag_of(tracked->sources[!i], type);
        if (!inputs[i] || inputs[i]->opponent == opponent)
            continue;
        finder->went_on[inputs[i]->outcome < 0] += inputs[i]->outcome != 0;
        inputs[i]->opponent = opponent;
        inputs[i]->outcome = ((first > second) - (first < second)) * (i ? -1 : 1);
    }
}

static void meet(struct finder *finder, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    struct input *inputs[2];
    for (unsigned i = 0; i < 2; i++) {
        tag name = tag_of(tracked->sources[i], step->instruction->source_type);
        inputs[i] = name ? rival_named(&finder->rivals, name) : NULL;
    }
    note_outcomes(finder, tracked, inputs);
    tracked->step->results[0] ^= finder->frees_nans && step->events & EVENT_NAN_COMPARED;
    const struct input *staying = inputs[staying_operand(step->instruction, finder->lowest)];
    bool exposed = staying && !staying->anchored,
         anchored = !inputs[0] || !inputs[1] || inputs[0]->anchored || inputs[1]->anchored;
    for (unsigned i = 0; i < 2; i++)
        if (inputs[i])
            inputs[i]->anchored = anchored;
    if (!inputs[0] || !inputs[1])
        return;
    const struct input *other = groups_join(inputs[0], inputs[1]);
    struct input *group = group_of(inputs[0]);
    group->exposed |= (exposed && finder->switched[step->where.site]) || (other && other->exposed);
    group->has_nan |= step->events & EVENT_NAN_COMPARED || (other && other->has_nan);
    group->used_count += other ? other->used_count : 0;
}

static void note_use(struct finder *finder, tag name)
{
    struct input *input = name ? table_get(&finder->rivals.by_name, name) : NULL;
    if (!input || input->used)
        return;
    input->used = true;
    ((struct input *)group_of(input))->used_count++;
}

static bool compares_rivals(const struct kernel *kernel, uint32_t site)
{
    return orders_floats(&kernel->code.items[site]) && !in_routine(kernel, site);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct finder *finder = (struct finder *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    if (compares_rivals(shadow->kernel, step->where.site))
        meet(finder, tracked);
    else if (instruction->op == OP_STORE && step->space == SPACE_GLOBAL)
        note_use(finder, tag_of(tracked->sources[1], instruction->type));
    else if (computes_with_floats(instruction) && instruction->op != OP_COMPARE && !converts_float(instruction))
        for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
            note_use(finder, tag_of(tracked->sources[i], instruction->source_type));
    rivals_name(&finder->rivals, shadow, tracked);
}

static void find_groups(struct finder *finder, struct trial *trial, uint64_t block)
{
    finder->rivals.size = sizeof(struct input);
    shadow_start(&finder->shadow, trial->kernel, track);
    rivals_watch_toward(&finder->shadow, compares_rivals);
    finder->shadow.observer.steps_left = trial->budgets.order_steps;
    trial_observe_block(trial, block, &finder->shadow.observer, "the search for a min or max made of comparisons");
}

// For a reduction that stores only an index: 1 for a min, -1 for a max, and 0 when the values that go on do not tell.
static int direction_of(struct trial *trial, const bool *switched, uint64_t block)
{
    struct finder finder = {.switched = switched, .frees_nans = true};
    find_groups(&finder, trial, block);
    rivals_release(&finder.rivals);
    shadow_release(&finder.shadow);
    return finder.went_on[1] > 2 * finder.went_on[0] ? 1 : finder.went_on[0] > 2 * finder.went_on[1] ? -1 : 0;
}

// A bound that clamps many values joins them into one group too, but then most of them come out again.
static bool is_exposed_reduction(struct trial *trial, const bool *switched, bool lowest, uint64_t block)
{
    struct finder finder = {.switched = switched, .lowest = lowest};
    find_groups(&finder, trial, block);
    bool found = false;
    TABLE_EACH(entry, finder.rivals.by_name) {
        const struct input *group = entry->value;
        found |= !group->rival.leader && group->exposed && group->has_nan && group->rival.inputs >= FEWEST_INPUTS &&
                 2 * group->used_count <= group->rival.inputs;
    }
    rivals_release(&finder.rivals);
    shadow_release(&finder.shadow);
    return found;
}

// Whether ordering the NaN in this way made it win (1) or lose (-1); 0 when no output tells.
static int effect_of(const struct changes *changes)
{
    LIST_EACH(change, changes->words)
        if (!change->slight && is_nan(change->reference) != is_nan(change->gpu))
            return is_nan(change->reference) ? 1 : -1;
    return 0;
}

static bool moves_integer(const struct changes *changes)
{
    LIST_EACH(change, changes->words)
        if (!type_is_float(change->gpu.type))
            return true;
    return false;
}

static uint64_t first_block(const struct trial *trial, const bool *switched)
{
    LIST_EACH(occurrence, trial->all.replay.occurrences)
        if (switched[occurrence->where.site] && occurrence->events & EVENT_NAN_COMPARED)
            return occurrence->where.block;
    return 0;
}

// What moves when the NaN always loses; or, if that is what the GPU gave, when it always wins.
static struct changes with_other_order(struct trial *trial, const struct experiment *experiment, const bool *switched)
{
    struct changes orders[2] = {changes_with(trial, experiment, MEANING_NAN_LOWEST, switched, NULL),
                                changes_with(trial, experiment, MEANING_NAN_HIGHEST, switched, NULL)};
    int lowest = effect_of(&orders[0]) - effect_of(&orders[1]);
    if (!lowest && (moves_integer(&orders[0]) || moves_integer(&orders[1])))
        lowest = direction_of(trial, switched, first_block(trial, switched));
    unsigned loses = lowest > 0, chosen = changes_matter(&orders[loses]) ? loses : 1 - loses;
    changes_release(&orders[1 - chosen]);
    if (!lowest || !is_exposed_reduction(trial, switched, lowest > 0, first_block(trial, switched)))
        changes_release(&orders[chosen]);
    return orders[chosen];
}

static void report_nan(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const struct change *first = changes_first(changes);
    if (!first)
        return;
    uint32_t site = witness->where.site;
    const struct instruction *instruction = instruction_at(trial, site);
    const struct trail *trail =
        trail_at(trial, specials_arriving(trial, site), site, (struct value){0}, "%s is false, and so is its opposite",
                 show_operation(trial, instruction, witness->sources));
    struct finding *finding =
        blame(trial, (struct cause){&order_dependent, witness->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = "a min or max made of comparisons met a NaN, so its answer depends on where the NaN sits";
    name_origin(trial, finding, trail);
    finding->reference_remark = "with the inputs in another order";
    set_operands(finding, instruction, witness->sources);
    finding->fix =
        "let the NaN win in any order, as in (b < a || isnan(b)) ? b : a; or skip NaNs with isnan() as they are read";
    if (!type_is_float(first->gpu.type)) {
        add_detail(trial, finding, "order",
                   "a NaN that comes first beats every later input, and one that comes later beats none");
        return;
    }
    add_detail(trial, finding, "order", "with the NaN first, every comparison keeps it, and the answer is nan");
    add_detail(trial, finding, "order", "with the NaN last, it is dropped, and the answer is %s",
               show(trial, is_nan(first->reference) ? first->gpu : first->reference));
    if (!is_nan(first->gpu) && !is_nan(first->reference))
        add_detail(trial, finding, "order",
                   "in this run's order it hid other inputs before it was dropped, and the answer is %s",
                   show(trial, first->gpu));
}

// Either zero is a right answer, so this stays a note.
static void note_signed_zeros(struct trial *trial)
{
    LIST_EACH(occurrence, trial->all.replay.occurrences) {
        const struct instruction *instruction = instruction_at(trial, occurrence->where.site);
        if (!(occurrence->events & EVENT_SIGNED_ZEROS) || !orders_floats(instruction) ||
            in_routine(trial->kernel, occurrence->where.site) || is_constant(trial->kernel, instruction->sources[0]) ||
            is_constant(trial->kernel, instruction->sources[1]))
            continue;
        struct finding *finding =
            blame(trial, (struct cause){.kind = &order_dependent, .where = occurrence->where}, &(struct changes){0});
        if (!finding)
            continue;
        finding->message =
            "a comparison cannot tell 0 from -0, so a min or max made of it returns whichever came first";
        set_operands(finding, instruction, occurrence->sources);
        add_detail(trial, finding, "order", "0 then -0 gives 0, and -0 then 0 gives -0");
        finding->fix = "use fmin() or fmax(), which on the GPU put -0 below 0 in any order";
    }
}

static void search_atomics(struct trial *trial)
{
    struct misorder misorder;
    struct changes changes = with_floats_ordered(trial, &misorder);
    struct finding *finding =
        changes_matter(&changes)
            ? blame(trial, (struct cause){.kind = &order_dependent, .where = misorder.where}, &changes)
            : NULL;
    if (finding) {
        const char *name = misorder.lowest ? "Min" : "Max", *opposite = misorder.lowest ? "Max" : "Min";
        finding->message = lasting(trial, "an integer atomic%s() of floats gave %s, although it had met %s", name,
                                   show(trial, misorder.result), show(trial, misorder.truth));
        if (type_bits(finding->gpu.type) == type_bits(misorder.result.type))
            finding->gpu.type = finding->reference.type = misorder.result.type;
        finding->reference_remark = "with the inputs ordered as floats";
        add_detail(trial, finding, "order", "as integers, the bits of negative floats are in reverse order");
        finding->fix = lasting(trial,
                               "use atomic%s() on the signed bits of a value that is not negative, and atomic%s() on "
                               "the unsigned bits of one that is",
                               name, opposite);
    }
    changes_release(&changes);
}

static void search_trees(struct trial *trial)
{
    struct tree tree;
    struct changes changes = with_trees_in_a_row(trial, &tree);
    struct finding *finding =
        tree.inputs ? blame(trial, (struct cause){.kind = &order_dependent, .where = tree.where}, &changes) : NULL;
    if (finding) {
        finding->message = lasting(trial, "%" PRIu64 " values were reduced in a tree by %s, which is not associative",
                                   tree.inputs, tree.operator_text);
        finding->fault = FAULT_PROGRAM;
        finding->reference_remark = "with the inputs taken one by one";
        finding->fix = "reduce with + or *, and apply the rest to each input before, or to the total afterwards";
    }
    changes_release(&changes);
}

static void search(struct trial *trial)
{
    search_atomics(trial);
    search_trees(trial);
    investigate(trial, &(struct experiment){EVENT_NAN_COMPARED, .run = with_other_order, .report = report_nan});
    note_signed_zeros(trial);
}

const struct kind order_dependent = {
    .name = "order-dependent",
    .summary = "A reduction gives another answer when its inputs are reordered",
    .role = ROLE_HIDES,
    .search = search,
};
