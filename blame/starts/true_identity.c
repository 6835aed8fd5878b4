// The reference meaning of a reduction: its starting value loses to every input. Only inputs that then meet each other
// make a reduction, which is what tells one from a clamp.
#include "blame/starts/starts.h"

#include <math.h>
#include <string.h>

enum { FEWEST_INPUTS = 2, FEWEST_WITHOUT_SENTINEL = 3 };

// An input that lies beyond the starting value. All but `rival` and `clamped` hold for a group's leader.
struct input {
    struct rival rival;
    bool clamped; // it met the starting value before any other input, as it would under a ReLU
    uint64_t clamped_count;
    bool started; // the starting value came in as only a reduction's does
    bool left, beaten;
    struct value nearest, farthest;
    struct displacement *displaced;
};

struct displacement {
    struct occurrence occurrence;
    tag source;
};

struct displacer {
    struct start_tracker tracker;
    struct rivals rivals;
    struct start start;
    double value;
    bool rearranged;                   // an integer min or max took in bits that integer arithmetic had made
    const uint8_t *exits;              // NULL when nothing is to be reported
    struct table starts_in, inputs_in; // allocations, by base
};

// How far a value lies beyond the starting value, as a sign. NaN for a NaN.
static double beyond(const struct displacer *displacer, struct value value, double start)
{
    double number = number_value(value.type, value.bits);
    return number == start ? 0 : displacer->start.lowest ? number - start : start - number;
}

static bool is_nearer(const struct displacer *displacer, struct value value, struct value other)
{
    return beyond(displacer, value, number_value(other.type, other.bits)) < 0;
}

static struct input *input_of(struct displacer *displacer, struct meeting *meeting, unsigned side)
{
    if (!meeting->tags[side] || meeting->tags[side] & START)
        meeting->tags[side] = ++displacer->rivals.latest;
    struct input *input = rival_named(&displacer->rivals, meeting->tags[side]);
    if (!input->nearest.type)
        input->nearest = input->farthest = meeting->values[side];
    return input;
}

static void join(struct displacer *displacer, struct meeting *meeting)
{
    struct input *group = group_of(input_of(displacer, meeting, 0));
    const struct input *other = groups_join(group, input_of(displacer, meeting, 1));
    if (!other)
        return;
    group->clamped_count += other->clamped_count;
    group->started |= other->started;
    group->left |= other->left;
    group->beaten |= other->beaten;
    group->displaced = group->displaced ? group->displaced : other->displaced;
    group->nearest = is_nearer(displacer, other->nearest, group->nearest) ? other->nearest : group->nearest;
    group->farthest = is_nearer(displacer, group->farthest, other->farthest) ? other->farthest : group->farthest;
}

static void displace(struct displacer *displacer, const struct tracked *tracked, struct meeting *meeting, unsigned side)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    tag source = meeting->tags[1 - side];
    struct input *input = input_of(displacer, meeting, side), *group = group_of(input);
    bool carried = instruction->results[0].low == instruction->sources[1 - side].low &&
                   op_facts[instruction->op].class == CLASS_PURE;
    // A library such as CUB brings its caller's starting value in last.
    bool given = source & START_ARGUMENT &&
                 displacer->tracker.shadow.kernel->sites.items[source & START_SITE].location.in_library;
    group->started |= carried || given || source & START_TRAVELLED;
    if (group->rival.inputs == 1 && !input->clamped) {
        input->clamped = true;
        group->clamped_count++;
    }
    if (group->displaced)
        return;
    group->displaced = arena_allocate(&displacer->rivals.arena, 1, sizeof *group->displaced);
    *group->displaced = (struct displacement){{step->where, 0, {meeting->bits[0], meeting->bits[1]}, 0}, source};
}

static bool is_start(const struct displacer *displacer, struct value value, tag name)
{
    return name & START && number_value(value.type, value.bits) == displacer->value;
}

// As integers, the bits of negative floats are in reverse order. The reference takes them as floats.
static bool orders_anew(const struct displacer *displacer, struct value value)
{
    return displacer->start.in_integers && displacer->start.encoding == ENCODING_PLAIN && !displacer->rearranged &&
           beyond(displacer, value, displacer->value) > 0;
}

// A lane of a warp reduction meets the best of the lanes that hold an input.
static void skip_starts_in_warp(const struct displacer *displacer, const struct tracked *tracked,
                                struct meeting *meeting)
{
    const struct lane_step *step = tracked->step;
    bool start_won = is_start(displacer, meeting->values[0], meeting->tags[0]);
    bool anew = start_won || orders_anew(displacer, meeting->values[0]);
    for (unsigned other = 0; anew && other < WARP_SIZE; other++) {
        struct value value = decoded(step->instruction->type, step->warp_values[other], displacer->start.encoding);
        tag name = tag_of(tracked->warp_tags[other], step->instruction->type);
        if (!(step->members >> other & 1) || is_start(displacer, value, name) ||
            (!is_start(displacer, meeting->values[0], meeting->tags[0]) &&
             !is_nearer(displacer, value, meeting->values[0])))
            continue;
        meeting->values[0] = value;
        meeting->bits[0] = step->warp_values[other];
        meeting->tags[0] = name;
    }
}

static void let_win(const struct displacer *displacer, struct tracked *tracked, const struct meeting *meeting,
                    unsigned winner)
{
    struct lane_step *step = tracked->step;
    if (step->instruction->op == OP_COMPARE)
        step->results[0] = (step->instruction->mode &
                            ((winner == 0) == displacer->start.lowest ? RELATION_LESS : RELATION_GREATER)) != 0;
    else
        meeting_choose(tracked, meeting, winner);
}

static void note_exit(struct displacer *displacer, const struct lane_step *step, unsigned source, tag name,
                      struct value value)
{
    struct input *input = displacer->exits && displacer->exits[step->where.site] >> source & 1 && name
                              ? table_get(&displacer->rivals.by_name, name)
                              : NULL;
    struct input *group = input ? group_of(input) : NULL;
    // Comparisons do not tell a min from a max, but the value that comes out does.
    if (group)
        group->left |= type_bits(value.type) != type_bits(group->nearest.type) || value.bits == group->nearest.bits ||
                       (step->instruction->op == OP_ATOMIC && displacer->rearranged && displacer->value == 0 &&
                        value.bits == group->farthest.bits);
}

static void meet(struct displacer *displacer, struct tracked *tracked)
{
    struct lane_step *step = tracked->step;
    struct meeting meeting = meeting_of(tracked, displacer->start.encoding);
    bool indirect = step->instruction->op == OP_REDUCE || step->instruction->op == OP_ATOMIC;
    displacer->rearranged |= indirect && !meeting.tags[1];
    if (step->instruction->op == OP_REDUCE) {
        skip_starts_in_warp(displacer, tracked, &meeting);
        step->results[0] = type_extend(step->instruction->type, meeting.bits[0]);
    }
    bool compares = step->instruction->op == OP_COMPARE,
         agrees = meeting.direction != (displacer->start.lowest ? 1 : -1);
    bool starts[2] = {is_start(displacer, meeting.values[0], meeting.tags[0]),
                      is_start(displacer, meeting.values[1], meeting.tags[1])};
    double distances[2] = {beyond(displacer, meeting.values[0], displacer->value),
                           beyond(displacer, meeting.values[1], displacer->value)};
    unsigned winner = meeting_winner(tracked, &meeting), input = starts[0];
    // A test of the sign chooses between two integer atomics.
    bool tests_sign = compares && displacer->start.in_integers && displacer->value == 0 &&
                      !((meeting.tags[0] | meeting.tags[1]) & START_IN_MEMORY);
    bool of_floats = (compares || meeting.direction || displacer->start.in_integers) && !tests_sign;
    if (agrees && of_floats && starts[0] != starts[1] && distances[input] >= 0) {
        if (distances[input] > 0)
            displace(displacer, tracked, &meeting, input);
        let_win(displacer, tracked, &meeting, winner = input);
    } else if (agrees && of_floats && distances[0] > 0 && distances[1] > 0) {
        // Another constant, such as a pool's own start after a ReLU, is no input.
        if (!((meeting.tags[0] | meeting.tags[1]) & START))
            join(displacer, &meeting);
        if (indirect && orders_anew(displacer, meeting.values[0]))
            winner = is_nearer(displacer, meeting.values[1], meeting.values[0]);
    } else if (agrees && of_floats && (distances[0] > 0 || distances[1] > 0)) {
        ((struct input *)group_of(input_of(displacer, &meeting, distances[1] > 0)))->beaten = true;
    }
    if (!compares)
        meeting_choose(tracked, &meeting, winner);
    if (step->instruction->op == OP_ATOMIC)
        note_exit(displacer, step, 1, meeting.tags[winner], meeting.values[winner]);
}

// An array that holds inputs beyond the suspect holds no starting value: it is being reduced in place. A word that
// atomics update is exempt, since it may share a pool with the inputs; and so is what an earlier stage with no input
// left.
static void note_load(struct displacer *displacer, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    struct value value = {displacer->start.value.type, step->old};
    if (step->size != type_size(value.type) || tag_of(tracked->old, value.type))
        return;
    bool start = is_start(displacer, value, tag_of(tracked->results[0], value.type));
    const struct page *page = table_get(&displacer->tracker.scope->replay.written.pages, page_of(step->address));
    const struct mark *stored = start ? marks_at(&displacer->tracker.trial->map->starts, step->address) : NULL;
    if ((stored && stored->reference.type) || (start && displacer->tracker.scope->replay.used_atomics && page &&
                                               page_is_written(page, offset_in_page(step->address))))
        return;
    if (start || beyond(displacer, value, displacer->value) > 0)
        *table_at(start ? &displacer->starts_in : &displacer->inputs_in,
                  starts_allocation(&displacer->tracker, step->address).base) = displacer;
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct displacer *displacer = (struct displacer *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    starts_tag(&displacer->tracker, tracked);
    if (is_meeting(shadow->kernel, step->where.site)) {
        meet(displacer, tracked);
        return;
    }
    if (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL)
        note_load(displacer, tracked);
    enum type type = op_facts[instruction->op].class == CLASS_MEMORY ? instruction->type : instruction->source_type;
    for (unsigned i = 0, leaving = sources_leaving(step); i < MAX_SOURCES; i++)
        if (leaving >> i & 1)
            note_exit(displacer, step, i, tag_of(tracked->sources[i], type),
                      (struct value){type, type_truncate(type, step->sources[i])});
    if (!(tracked->results[0].of[0] & START))
        rivals_name(&displacer->rivals, shadow, tracked);
}

static void begin(struct displacer *displacer, struct trial *trial, const struct scope *scope, struct start start,
                  const uint8_t *exits)
{
    *displacer = (struct displacer){.rivals.size = sizeof(struct input),
                                    .start = start,
                                    .value = number_value(start.value.type, start.value.bits),
                                    .exits = exits};
    starts_begin(&displacer->tracker, trial, scope, track);
    rivals_watch_toward(&displacer->tracker.shadow, is_meeting);
    displacer->tracker.shadow.observer.steps_left = trial->budgets.experiment_steps;
}

static void end(struct displacer *displacer)
{
    shadow_release(&displacer->tracker.shadow);
    rivals_release(&displacer->rivals);
    table_release(&displacer->starts_in);
    table_release(&displacer->inputs_in);
}

static bool is_reduction(const struct displacer *displacer, const struct suspect *suspect, const struct input *group)
{
    uint64_t inputs = group->rival.inputs;
    if (!group->displaced || inputs < FEWEST_INPUTS || !(group->left || (suspect->natural && !group->beaten)))
        return false;
    TABLE_EACH(entry, displacer->starts_in)
        if (group->displaced->source & START_IN_MEMORY && table_get(&displacer->inputs_in, entry->key))
            return false;
    bool serial = group->clamped_count && group->clamped_count < inputs && inputs >= FEWEST_WITHOUT_SENTINEL;
    return group->started || serial || is_sentinel(suspect->start.value);
}

struct changes with_true_identity(struct trial *trial, const struct scope *scope, const struct suspect *suspect,
                                  const uint8_t *exits, struct reduction *reduction)
{
    struct displacer displacer;
    struct replay replay;
    struct replay_request request = trial_request(trial, scope);
    begin(&displacer, trial, scope, suspect->start, exits);
    request.observer = &displacer.tracker.shadow.observer;
    replay_run(&request, &replay);
    if (replay.ending == ENDING_BUDGET)
        trial_limit(trial, "the search for reductions was cut short");
    *reduction = (struct reduction){0};
    TABLE_EACH(entry, displacer.rivals.by_name) {
        const struct input *group = group_of(entry->value);
        if (!reduction->inputs && is_reduction(&displacer, suspect, group))
            *reduction = (struct reduction){group->rival.inputs, group->nearest, group->farthest,
                                            group->displaced->occurrence, group->displaced->source};
    }
    // A start of 0 does not tell the encoding. Negative floats that were rearranged are in the one for signed integers.
    if (reduction->inputs && displacer.rearranged && displacer.value == 0 && suspect->start.in_integers &&
        !suspect->start.lowest) {
        struct value nearest = reduction->farthest;
        enum type bits = type_bits(nearest.type) == 64 ? TYPE_S64 : TYPE_S32;
        reduction->farthest = decoded(bits, reduction->nearest.bits, ENCODING_SIGNED);
        reduction->nearest = decoded(bits, nearest.bits, ENCODING_SIGNED);
    }
    struct changes changes = reduction->inputs ? changes_between(trial, scope, &replay) : (struct changes){0};
    // What a clamp to the same value stores has moved as well, and is no part of the finding.
    size_t count = 0;
    LIST_EACH(change, changes.words) {
        tag name = shadow_global(&displacer.tracker.shadow, change->address + type_size(change->gpu.type) - 1);
        struct input *input = name ? table_get(&displacer.rivals.by_name, name) : NULL;
        const struct input *group = input ? group_of(input) : NULL;
        if (!group || group->rival.inputs >= FEWEST_INPUTS ||
            (group->displaced && group->displaced->occurrence.where.site == reduction->displaced.where.site))
            changes.words.items[count++] = *change;
    }
    changes.words.count = count;
    replay_release(&replay);
    end(&displacer);
    return changes;
}

void replay_with_true_identity(struct trial *trial, const struct chain *chain, struct replay_request request,
                               struct replay *replay)
{
    struct displacer displacer;
    begin(&displacer, trial, &trial->all, chain->start, NULL);
    if (has_meetings(trial->kernel) && trial->all.replay.cost > trial->budgets.experiment_steps)
        trial_limit(trial, "the launch is too large to follow a reduction's starting value through");
    else if (has_meetings(trial->kernel))
        request.observer = &displacer.tracker.shadow.observer;
    replay_run(&request, replay);
    end(&displacer);
}
