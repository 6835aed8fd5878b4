#include "blame/specials/specials.h"

#include "blame/calls.h"
#include "ieee/format.h"

#include <stdlib.h>
#include <string.h>

enum { OUTCOME_RING = 1 << 16 };
enum { WEIGHT_TIMES_ZERO = 1, WEIGHT_SUPPLIED, WEIGHT_BORN, WEIGHT_FOLLOWED };
// Math functions make NaNs and infinities that they then discard. So those get an origin only when something outside
// uses them, and until then a tag with this bit, which names an entry of the ring of outcomes.
static const tag FROM_CALL = 1U << 31;

struct outcome_of_call {
    tag name;
    struct origin origin;
};

static tag add_origin(struct specials *specials, struct origin origin)
{
    // A loop that makes NaNs from infinities, or converts back and forth, comes to the same origins again.
    for (tag earlier = origin.parent; earlier; earlier = origin_at(specials, earlier)->parent) {
        const struct origin *same = origin_at(specials, earlier);
        if (same->stage == origin.stage && same->where.site == origin.where.site &&
            same->value.type == origin.value.type)
            return earlier;
    }
    uint64_t facts[] = {origin.stage,           origin.parent,        origin.where.site,
                        origin.value.type,      is_nan(origin.value), origin.upload ? origin.upload->event : 0,
                        (uintptr_t)origin.trail};
    uint64_t key = hash_bytes(facts, sizeof facts);
    const tag *known = table_get(&specials->known, key);
    if (known || specials->origins.count == specials->trial->budgets.origins)
        return known ? *known : origin.parent;
    LIST_ADD(specials->origins, origin);
    tag name = (tag)specials->origins.count;
    *table_at(&specials->known, key) = arena_copy(&specials->trial->arena, &name, sizeof name);
    return name;
}

static unsigned weight_of(const struct specials *specials, tag name)
{
    return name ? origin_at(specials, name)->weight : 0;
}

static tag settled(struct specials *specials, tag name)
{
    if (!(name & FROM_CALL))
        return name;
    const struct outcome_of_call *outcome = &specials->outcomes[name % OUTCOME_RING];
    return outcome->name == name ? add_origin(specials, outcome->origin) : 0;
}

// The origin of a NaN or infinity that is being read as `value`.
static tag origin_of_value(struct specials *specials, tag name, struct value value, struct writer where)
{
    name = settled(specials, name);
    if (!name && specials->handed_bytes && type_size(value.type) < UNIT_BYTES)
        return add_origin(specials, (struct origin){STAGE_MARKED, 0, value, where, .trail = specials->handed_bytes,
                                                    .weight = WEIGHT_FOLLOWED});
    if (!name)
        return add_origin(specials, (struct origin){STAGE_CONSTANT, 0, value, where, .weight = WEIGHT_SUPPLIED});
    struct origin origin = *origin_at(specials, name);
    if (origin.value.type == value.type)
        return name;
    if (origin.value.type)
        origin = (struct origin){STAGE_CONVERTED, name, .where = where, .weight = origin.weight};
    origin.value = value;
    return add_origin(specials, origin);
}

// A NaN does not turn into an infinity on its way. But a spread keeps one step, and its finding may have made both.
static bool may_come_of(const struct spread *spread, const uint8_t *page, uint64_t address)
{
    struct value value = {spread->type, 0};
    memcpy(&value.bits, page + offset_in_page(address - address % type_size(value.type)), type_size(value.type));
    const struct chain *chain = chain_of(spread->trail);
    return !is_nan(spread->trail->step.value) || (chain && !is_nan(chain->finding.gpu)) ||
           !format_is_infinite(value.type, value.bits);
}

// Weights are uploaded once, and then updated in place. Under an overhead budget that is not seen, but a host hardly
// makes the GPU's NaN, which has all its bits set.
static bool is_of_skipped_launch(const struct trial *trial, uint64_t address, uint32_t word)
{
    return trial->launch->screening.economy == ECONOMY_OVERHEAD && !map_is_fresh_upload(trial->map, address) &&
           (uint16_t)(word >> address % sizeof word * 8) == INT16_MAX;
}

static tag origin_in_memory(struct specials *specials, struct writer where, uint64_t address)
{
    const struct memory_map *map = specials->trial->map;
    const uint8_t *page = snapshot_before(specials->trial->snapshot, page_of(address));
    const struct mark *mark = marks_at(&map->marks, address);
    bool is_marked = mark && is_special(mark->gpu) && mark_holds(mark, address, specials->trial->snapshot);
    const struct spread *spread = is_marked ? NULL : map_spread_at(map, address);
    struct origin origin = {STAGE_MARKED, .where = where, .address = address};
    *table_at(&specials->special_words, address / sizeof(uint32_t)) = specials;
    if (is_marked) {
        origin.trail = mark->trail;
        origin.value = mark->gpu;
    } else if (spread && page && may_come_of(spread, page, address)) {
        origin.trail = spread->trail;
    } else if (page) {
        uint32_t word;
        memcpy(&word, page + offset_in_page(address - address % sizeof word), sizeof word);
        origin.upload = map_poisoned_with(map, word);
        if (origin.upload)
            snapshot_keep_range(specials->trial->snapshot, address - address % sizeof word, sizeof word);
        origin.stage = origin.upload ? STAGE_POISON : STAGE_LOADED;
        if (!origin.upload && !is_of_skipped_launch(specials->trial, address, word))
            origin.upload = map_upload_at(map, address);
    } else {
        return 0;
    }
    if (origin.trail && chain_of(origin.trail))
        origin.weight = origin.trail->caught ? WEIGHT_BORN : WEIGHT_FOLLOWED;
    else
        origin.weight = origin.stage == STAGE_POISON ? WEIGHT_BORN : WEIGHT_SUPPLIED;
    return add_origin(specials, origin);
}

// A load says nothing of types, so any 16 bits that look like the top of a NaN or an infinity get a tag.
static void track_load(struct specials *specials, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    unsigned exponent = specials->has_halves ? 0x7c00 : 0x7f80;
    struct site_loads *loads = &specials->loads[step->where.site];
    if (step->space == SPACE_GLOBAL) {
        if (!loads->count++)
            loads->first_address = loads->lowest_address = step->address;
        loads->lowest_address = MIN(loads->lowest_address, step->address);
        loads->highest_address = MAX(loads->highest_address, step->address);
    }
    for (unsigned unit = 0; step->space == SPACE_GLOBAL && unit < step->size / UNIT_BYTES; unit++)
        if (!tracked->old.of[unit] && (step->old >> 16 * unit & exponent) == exponent)
            tracked->results[0].of[unit] =
                origin_in_memory(specials, step->where, step->address + (uint64_t)unit * UNIT_BYTES);
}

static void track_store(struct specials *specials, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum type format = specials->shadow.kernel->sites.items[step->where.site].format;
    for (unsigned unit = 0; step->space == SPACE_GLOBAL && unit < step->size / UNIT_BYTES; unit++) {
        tag *name = &tracked->stored.of[unit];
        *name = settled(specials, *name);
        if (!*name || origin_at(specials, *name)->value.type || !type_is_float(format) ||
            (unit + 1) % unit_count(format))
            continue;
        struct value value = {format, type_truncate(format, step->stored >> 16 * (unit + 1 - unit_count(format)))};
        *name = is_special(value) ? origin_of_value(specials, *name, value, step->where) : 0;
    }
}

// A float operation's operands. Only NaNs and infinities have origins.
struct operation {
    struct writer where;
    const struct instruction *instruction;
    unsigned count, events;
    struct value operands[3], result;
    tag origins[3];
};

static struct operation operation_of(struct specials *specials, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    bool atomic = instruction->op == OP_ATOMIC;
    struct operation operation = {
        step->where, instruction, atomic ? 2 : MIN(op_facts[instruction->op].source_count, 3), step->events,
        .result = {instruction->type, atomic ? step->stored : type_truncate(instruction->type, step->results[0])}};
    for (unsigned i = instruction->op == OP_COPY_SIGN; i < operation.count; i++) {
        enum type type = instruction->source_type;
        struct value value = operation.operands[i] =
            (struct value){type, type_truncate(type, atomic && !i ? step->old : step->sources[i])};
        if (is_special(value))
            operation.origins[i] = origin_of_value(
                specials, tag_of(atomic && !i ? tracked->results[0] : tracked->sources[i], type), value, step->where);
    }
    return operation;
}

static tag heaviest(const struct specials *specials, const struct operation *operation, bool nan)
{
    tag best = 0;
    for (unsigned i = 0; i < operation->count; i++)
        if (is_nan(operation->operands[i]) == nan &&
            weight_of(specials, operation->origins[i]) > weight_of(specials, best))
            best = operation->origins[i];
    return best;
}

static const struct origin *before_conversions(const struct specials *specials, tag name)
{
    const struct origin *origin = origin_at(specials, name);
    // Widening a half loses its tag, but it is still the NaN that was loaded.
    while (origin->parent &&
           (origin->stage == STAGE_CONVERTED || origin->stage == STAGE_COMPUTED ||
            (origin->stage >= STAGE_TAG_LOST && instruction_at(specials->trial, origin->where.site)->op == OP_CONVERT)))
        origin = origin_at(specials, origin->parent);
    return origin;
}

// The loaded NaN or infinity that a zero factor was meant to mask, or 0.
static tag times_zero(const struct specials *specials, const struct operation *operation)
{
    enum op op = operation->instruction->op;
    for (unsigned i = 0; i < 2 && (op == OP_MULTIPLY || op == OP_MULTIPLY_ADD) && !is_nan(operation->operands[2]);
         i++) {
        struct value other = operation->operands[1 - i];
        const struct origin *origin =
            operation->origins[i] ? before_conversions(specials, operation->origins[i]) : NULL;
        if (origin && format_is_zero(other.type, other.bits) &&
            (origin->stage == STAGE_LOADED || origin->stage == STAGE_POISON ||
             (origin->stage == STAGE_MARKED && !chain_of(origin->trail))))
            return operation->origins[i];
    }
    return 0;
}

static tag add_stage(struct specials *specials, const struct operation *operation, enum stage stage, tag parent,
                     struct value value)
{
    // A softmax that meets a NaN keeps its starting maximum, and its padding then makes NaNs too.
    bool of_padding = stage == STAGE_NAN_BORN && parent && origin_at(specials, parent)->stage == STAGE_CONSTANT;
    struct origin origin = {stage, parent, value, operation->where,
                            .weight = stage == STAGE_TIMES_ZERO || of_padding ? WEIGHT_TIMES_ZERO
                                      : stage == STAGE_TAG_LOST               ? weight_of(specials, parent)
                                                                              : WEIGHT_BORN};
    for (unsigned i = 0; i < operation->count; i++)
        origin.sources[i] = operation->operands[i].bits;
    return add_origin(specials, origin);
}

// `nan` is the result, or the NaN that saturation then hid.
static tag origin_of_nan(struct specials *specials, const struct operation *operation, struct value nan)
{
    tag masked = times_zero(specials, operation), inherited = heaviest(specials, operation, true);
    if (masked)
        return add_stage(specials, operation, STAGE_TIMES_ZERO, masked, nan);
    if (!inherited)
        return add_stage(specials, operation, STAGE_NAN_BORN, heaviest(specials, operation, false), nan);
    if (origin_at(specials, inherited)->stage == STAGE_POISON)
        return add_stage(specials, operation, STAGE_POISON_USED, inherited, nan);
    if (operation->events & MEANING_KEEP_PAYLOAD && weight_of(specials, inherited) == WEIGHT_SUPPLIED)
        return add_stage(specials, operation, STAGE_TAG_LOST, inherited, nan);
    return origin_of_value(specials, inherited, nan, operation->where);
}

static bool fails_finite_test(const struct specials *specials, const struct operation *operation)
{
    const struct instruction *test = operation->instruction;
    bool bounded = test->op == OP_TEST_CLASS && (test->mode >> NUMBER_INFINITE ^ test->mode >> NUMBER_NORMAL) & 1;
    bool loaded = false;
    for (unsigned i = 0; i < operation->count; i++) {
        enum stage stage =
            operation->origins[i] ? before_conversions(specials, operation->origins[i])->stage : STAGE_CONSTANT;
        struct value value = operation->operands[i];
        loaded |= stage == STAGE_LOADED || stage == STAGE_MARKED;
        bounded |= test->flags & FLAG_EXPLICIT_TEST && stage == STAGE_CONSTANT && type_is_float(value.type) &&
                   number_value(value.type, value.bits) >= number_value(value.type, number_largest(value.type, false));
    }
    return bounded && loaded;
}

static tag note_computed(struct specials *specials, const struct operation *operation, tag name)
{
    enum op op = operation->instruction->op;
    bool computes = op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY || op == OP_MULTIPLY_ADD ||
                    op == OP_MATRIX || op == OP_ATOMIC;
    if (!name || !computes || weight_of(specials, name) != WEIGHT_SUPPLIED ||
        origin_at(specials, name)->stage >= STAGE_COMPUTED ||
        before_conversions(specials, name)->stage == STAGE_CONSTANT)
        return name;
    return add_origin(specials, (struct origin){STAGE_COMPUTED, name, operation->result, operation->where,
                                                .weight = WEIGHT_SUPPLIED});
}

static tag first_origin(const struct specials *specials, tag name)
{
    while (name && origin_at(specials, name)->parent)
        name = origin_at(specials, name)->parent;
    return name;
}

// A result has one origin, but arithmetic has not discarded its other operands.
static tag note_meetings(struct specials *specials, const struct operation *operation, tag result)
{
    tag kept = first_origin(specials, result);
    for (unsigned i = 0; i < operation->count && kept && origin_at(specials, kept)->stage == STAGE_MARKED; i++) {
        tag other = first_origin(specials, operation->origins[i]);
        if (other && chain_of(origin_at(specials, other)->trail) != chain_of(origin_at(specials, kept)->trail))
            origin_at(specials, other)->met = kept;
    }
    return result;
}

static tag track_operation(struct specials *specials, const struct tracked *tracked)
{
    struct operation operation = operation_of(specials, tracked);
    struct value result = operation.result;
    tag nan = heaviest(specials, &operation, true), infinity = heaviest(specials, &operation, false);
    specials->failed_finite_test |= fails_finite_test(specials, &operation);
    if (operation.events & EVENT_INVALID && !is_special(result))
        nan = origin_of_nan(specials, &operation, (struct value){result.type, format_sign(result.type) - 1});
    tag *arriving = &specials->arriving[operation.where.site],
        read = nan || operation.instruction->op != OP_CONVERT || type_is_float(result.type) ? nan : infinity;
    *arriving = weight_of(specials, read) > weight_of(specials, *arriving) ? read : *arriving;
    for (tag name = infinity; name && !is_special(result) && type_is_float(result.type);
         name = origin_at(specials, name)->parent)
        origin_at(specials, name)->tamed = true;
    if (!is_special(result))
        return 0;
    tag name = is_nan(result) ? origin_of_nan(specials, &operation, result)
               : infinity     ? origin_of_value(specials, infinity, result, operation.where)
                              : add_stage(specials, &operation, STAGE_INFINITY_BORN, 0, result);
    return note_computed(specials, &operation, note_meetings(specials, &operation, name));
}

// What the user's own arithmetic, folded into a math function, brings along.
static tag from_outside(struct specials *specials, const struct tracked *tracked, const struct call *call,
                        struct value result)
{
    const struct lane_step *step = tracked->step;
    for (unsigned i = 0; step->instruction->type == result.type && step->instruction->op != OP_SELECT &&
                         i < op_facts[step->instruction->op].source_count;
         i++) {
        struct value value = {result.type, type_truncate(result.type, step->sources[i])};
        tag name = tag_of(tracked->sources[i], result.type);
        bool own = name & FROM_CALL && specials->outcomes[name % OUTCOME_RING].origin.routine == call->routine;
        if (name && !own && is_special(value) && is_nan(value) == is_nan(result))
            return origin_of_value(specials, name, value, step->where);
    }
    return 0;
}

static tag origin_in_call(struct specials *specials, const struct tracked *tracked, const struct call *call,
                          struct value result)
{
    struct origin origin = {is_nan(result) ? STAGE_NAN_BORN : STAGE_INFINITY_BORN,
                            0,
                            result,
                            call_place(call, tracked->step),
                            call->routine,
                            .weight = WEIGHT_BORN};
    tag inherited = from_outside(specials, tracked, call, result);
    for (unsigned i = 0; i < call->routine->argument_count && !inherited; i++) {
        struct value argument = {result.type, origin.sources[i] = call->arguments[i]};
        if (is_special(argument))
            *(is_nan(argument) || !is_nan(result) ? &inherited : &origin.parent) =
                origin_of_value(specials, call->tags[i], argument, origin.where);
    }
    if (inherited && origin_at(specials, inherited)->stage != STAGE_POISON)
        return inherited;
    if (inherited) {
        origin.stage = STAGE_POISON_USED;
        origin.parent = inherited;
        memcpy(origin.sources, call->arguments, sizeof call->arguments);
    }
    tag name = FROM_CALL | ++specials->outcome_count;
    specials->outcomes[name % OUTCOME_RING] = (struct outcome_of_call){name, origin};
    return name;
}

static void track_call(struct specials *specials, struct tracked *tracked)
{
    const struct call *call = call_of(&specials->shadow, tracked);
    struct value result;
    unsigned unit;
    tracked->results[0] = (struct tags){0};
    if (call_gives_special(call, tracked->step, &result, &unit))
        tracked->results[0].of[unit] = origin_in_call(specials, tracked, call, result);
}

static void track_print(struct specials *specials, const struct tracked *tracked)
{
    for (unsigned offset = 0; offset + sizeof(double) <= tracked->step->size; offset += sizeof(double)) {
        tag name = settled(
            specials, tag_of(shadow_memory(&specials->shadow, tracked, tracked->step->address + offset, sizeof(double)),
                             TYPE_F64));
        if (name && origin_at(specials, name)->value.type == TYPE_F64 &&
            (!specials->printed.count || specials->printed.items[specials->printed.count - 1] != name))
            LIST_ADD(specials->printed, name);
    }
}

static struct tags on_top(tag name, enum type type)
{
    struct tags tags = {0};
    tags.of[(unit_count(type) - 1) % UNITS] = name;
    return tags;
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct specials *specials = (struct specials *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum op op = instruction->op;
    if (step->skipped)
        return;
    if (op == OP_LOAD || op == OP_ATOMIC)
        track_load(specials, tracked);
    if (op == OP_ATOMIC && step->events & EVENT_SPECIAL)
        tracked->stored = on_top(track_operation(specials, tracked), instruction->type);
    else if (op == OP_STORE || op == OP_ATOMIC)
        track_store(specials, tracked);
    else if (op == OP_PRINT)
        track_print(specials, tracked);
    else if (op_facts[op].class == CLASS_PURE && in_routine(shadow->kernel, step->where.site))
        track_call(specials, tracked);
    else if (step->events & EVENT_SPECIAL)
        tracked->results[0] = on_top(track_operation(specials, tracked), instruction->type);
    if (specials->narrowed)
        bytes_track(specials, tracked);
}

struct specials *specials_of(struct trial *trial)
{
    if (trial->specials)
        return trial->specials;
    const struct kernel *kernel = trial->kernel;
    struct specials *specials = trial->specials = allocate(1, sizeof *specials);
    specials->trial = trial;
    specials->scope = scope_of_specials(trial, &specials->own);
    specials->arriving = allocate(kernel->code.count, sizeof *specials->arriving);
    specials->loads = arena_allocate(&trial->arena, kernel->code.count, sizeof *specials->loads);
    specials->outcomes = allocate(kernel->routines.count ? OUTCOME_RING : 1, sizeof *specials->outcomes);
    shadow_start(&specials->shadow, kernel, track);
    calls_watch(&specials->shadow);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool loads = (instruction->op == OP_LOAD || instruction->op == OP_ATOMIC) && instruction->space <= SPACE_GLOBAL;
        specials->shadow.watched[site] |= loads || trial->all.replay.events[site] & EVENT_SPECIAL;
        specials->has_halves |= type_bits(instruction->type) == 16 || type_bits(instruction->source_type) == 16;
    }
    bytes_start(specials);
    uint64_t cuts = trial->cuts;
    trial_observe(trial, specials->scope, &specials->shadow.observer, "following NaNs and infinities");
    specials->unfinished = trial->cuts > cuts;
    if (specials->scope != &trial->all)
        trial_limit(trial, "following NaNs and infinities covered only some of the replayed blocks");
    if (specials->origins.count == trial->budgets.origins)
        trial_limit(trial, "NaNs and infinities had more origins than were told apart");
    trial->marks_missing |= trial->cuts > cuts;
    return specials;
}

void specials_free(struct specials *specials)
{
    if (!specials)
        return;
    shadow_release(&specials->shadow);
    scope_release(&specials->own);
    table_release(&specials->known);
    table_release(&specials->special_words);
    free(specials->origins.items);
    free(specials->printed.items);
    free(specials->stored_bytes.items);
    free(specials->arriving);
    free(specials->outcomes);
    free(specials);
}
