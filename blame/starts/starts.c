// Which constants can be starting values, and where values meet.
#include "blame/starts/starts.h"

#include "ieee/format.h"

#include <math.h>

static const double LARGE = 1e4, HUGE_START = 1e30;

bool is_meeting(const struct kernel *kernel, uint32_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    enum op op = instruction->op;
    bool chooses = op == OP_MINIMUM || op == OP_MAXIMUM ||
                   ((op == OP_ATOMIC || op == OP_REDUCE) &&
                    (instruction->mode == ATOMIC_MINIMUM || instruction->mode == ATOMIC_MAXIMUM));
    bool holds_floats = type_is_float(instruction->type) || type_bits(instruction->type) >= 32;
    return !in_routine(kernel, site) &&
           ((chooses && holds_floats && !(instruction->flags & FLAG_XOR_SIGN)) || orders_floats(instruction));
}

bool has_meetings(const struct kernel *kernel)
{
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        // A plain integer min is nearly always about indices.
        if (is_meeting(kernel, site) &&
            (op_facts[instruction->op].class != CLASS_PURE || computes_with_floats(instruction)))
            return true;
    }
    return false;
}

// A number that someone typed: a few digits, or all nines.
static bool is_round(struct value value)
{
    struct wide magnitude = wide_absolute(wide_value(value.type, value.bits));
    if (magnitude.high == 0 || !isfinite(magnitude.high) || format_is_subnormal(value.type, value.bits))
        return magnitude.high == 0;
    bool brief = type_bits(value.type) == 16;
    int exponent = wide_decimal_exponent(magnitude) - (brief ? 1 : 3);
    struct wide unit = wide_power_of_ten(exponent);
    double units;
    while ((units = wide_divide(magnitude, unit).high) >= (brief ? 100 : 10000))
        unit = wide_multiply(unit, wide_from(10));
    return wide_round(value.type, wide_multiply(wide_from(round(units)), unit)) ==
               format_magnitude(value.type, value.bits) ||
           wide_subtract(wide_multiply(wide_from(10000), unit), wide_add(magnitude, wide_from(1))).high == 0;
}

bool is_sentinel(struct value value)
{
    double magnitude = fabs(number_value(value.type, value.bits));
    bool near_limit = isfinite(magnitude) && magnitude >= HUGE_START &&
                      magnitude >= number_value(value.type, number_largest(value.type, false)) * 0.999;
    return number_is_limit(value.type, value.bits) || near_limit || (magnitude >= LARGE && is_round(value));
}

static bool is_zero(struct value value)
{
    return format_is_zero(value.type, value.bits);
}

static bool is_limit(struct value value)
{
    return number_is_limit(value.type, value.bits);
}

struct value decoded(enum type type, uint64_t bits, enum encoding encoding)
{
    if (type_is_float(type))
        return (struct value){type, type_truncate(type, bits)};
    type = type_bits(type) == 64 ? TYPE_F64 : TYPE_F32;
    uint64_t sign = format_sign(type);
    if (encoding == ENCODING_SIGNED)
        bits ^= bits & sign ? sign - 1 : 0;
    if (encoding == ENCODING_UNSIGNED)
        bits ^= bits & sign ? sign : UINT64_MAX;
    return (struct value){type, type_truncate(type, bits)};
}

// Loads carry no type, so this tries each float of the size. The encoding for signed integers turns limits into limits.
static bool reads_as(const struct lane_step *step, bool (*test)(struct value))
{
    if (step->size == 2)
        return test((struct value){TYPE_F16, step->old}) || test((struct value){TYPE_BF16, step->old});
    enum type type = step->size == 8 ? TYPE_U64 : TYPE_U32;
    for (unsigned encoding = 0;
         step->size > 2 && encoding <= (step->instruction->op == OP_ATOMIC ? ENCODING_UNSIGNED : ENCODING_PLAIN);
         encoding++)
        if (test(decoded(type, step->old, encoding)))
            return true;
    return false;
}

struct allocation starts_allocation(struct start_tracker *tracker, uint64_t address)
{
    if (address - tracker->latest.base >= tracker->latest.size &&
        !snapshot_allocation(tracker->trial->snapshot, address, &tracker->latest))
        tracker->latest = (struct allocation){0};
    return tracker->latest;
}

// A word is a starting value, not an input, if the launch accumulates in it or it stands alone. Any but a type's limit
// also has to be fresh from the host or from a store of a constant: else it may be an earlier launch's true result.
static tag start_in_memory(struct start_tracker *tracker, const struct lane_step *step)
{
    const struct trial *trial = tracker->trial;
    const struct page *page = table_get(&tracker->scope->replay.written.pages, page_of(step->address));
    const struct mark *stored = marks_at(&trial->map->starts, step->address);
    bool accumulates = (page && page_is_written(page, offset_in_page(step->address))) ||
                       (tracker->may_accumulate[step->where.site] && reads_as(step, is_limit));
    stored = stored && stored->gpu.bits == step->old ? stored : NULL;
    bool partial = stored && stored->reference.type;
    if (!accumulates && !partial && starts_allocation(tracker, step->address).size != step->size)
        return 0;
    if (!stored && !reads_as(step, is_limit)) {
        if (!reads_as(step, is_zero) && !reads_as(step, is_sentinel) &&
            !(trial->all.replay.used_atomics && accumulates && reads_as(step, is_round)))
            return 0;
        if (!map_is_fresh_upload(trial->map, step->address))
            return 0;
    }
    tracker->addresses[step->where.site] = step->address;
    return START | START_IN_MEMORY | (accumulates || partial ? START_TRAVELLED : 0) | step->where.site;
}

static void tag_load(struct start_tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    if (step->space == SPACE_PARAMETER && (reads_as(step, is_round) || reads_as(step, is_sentinel)))
        tracked->results[0] = tags_all(START | START_ARGUMENT | step->where.site);
    if (step->space != SPACE_GLOBAL || tag_of(tracked->old, step->instruction->type))
        return;
    // A value with no tag may be one that the launch itself has stored.
    if (snapshot_holds(tracker->trial->snapshot, step->address, step->size, step->old))
        tracked->results[0] = tags_all(start_in_memory(tracker, step));
}

static void note_travel(struct tags *tags)
{
    for (unsigned unit = 0; unit < UNITS; unit++)
        tags->of[unit] |= tags->of[unit] & START ? START_TRAVELLED : 0;
}

void starts_tag(struct start_tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
        if (is_constant(tracker->shadow.kernel, instruction->sources[i]) &&
            !in_routine(tracker->shadow.kernel, step->where.site))
            tracked->sources[i] = tags_all(START | step->where.site);
    tag first = tag_of(tracked->sources[0], instruction->source_type);
    switch (instruction->op) {
    case OP_MOVE: tracked->results[0] = tracked->sources[0]; break;
    case OP_SELECT: tracked->results[0] = tracked->sources[!(step->sources[2] & 1)]; break;
    case OP_SHUFFLE: note_travel(&tracked->results[0]); break;
    case OP_LOAD:
    case OP_ATOMIC: tag_load(tracker, tracked); break;
    case OP_STORE:
        tracked->stored = tracked->sources[1];
        if (step->space != SPACE_LOCAL)
            note_travel(&tracked->stored);
        break;
    default:
        if (first & START &&
            (converts_float(instruction) || (instruction->op == OP_NEGATE && type_is_float(instruction->type))))
            tracked->results[0] = tags_all(first);
    }
}

static bool brings_constant(const struct kernel *kernel, const struct instruction *instruction)
{
    bool first = is_constant(kernel, instruction->sources[0]), second = is_constant(kernel, instruction->sources[1]);
    switch (instruction->op) {
    case OP_MOVE:
    case OP_NEGATE:
    case OP_CONVERT: return first && instruction->type != TYPE_PRED;
    case OP_SELECT: return first || second;
    case OP_STORE: return second;
    case OP_LOAD:
        return instruction->space != SPACE_SHARED && instruction->space != SPACE_LOCAL &&
               instruction->space != SPACE_TENSOR && type_bits(instruction->type) >= 16;
    default: return false;
    }
}

// `if (x < best[row]) best[row] = x` stores nothing when the starting value wins, and neither does a guarded atomic.
static bool *find_accumulating_loads(struct trial *trial)
{
    const struct kernel *kernel = trial->kernel;
    bool *loads = arena_allocate(&trial->arena, kernel->code.count, sizeof *loads), atomics = false;
    struct table stored = {0};
    // Unrelated values share a temporary cell, so one is known by the site that wrote it.
    uint32_t *writers = arena_allocate(&trial->arena, kernel->cell_count, sizeof *writers);
    uint64_t *places = arena_allocate(&trial->arena, kernel->code.count, sizeof *places);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        struct instruction *access = &kernel->code.items[site];
        cell base = access->sources[0].low, made = access->results[0].low;
        places[site] = hash_pair((uint64_t)writers[base] << 32 | base, (uint64_t)access->immediate);
        writers[made] = made >= kernel->first_temporary ? site : 0;
        atomics |= access->op == OP_ATOMIC && access->space <= SPACE_GLOBAL && access->mode != ATOMIC_ADD;
        if (access->op == OP_STORE)
            *table_at(&stored, places[site]) = access;
    }
    for (uint32_t site = 0; site < kernel->code.count; site++)
        loads[site] = atomics || table_get(&stored, places[site]);
    table_release(&stored);
    return loads;
}

void starts_begin(struct start_tracker *tracker, struct trial *trial, const struct scope *scope,
                  void (*track)(struct shadow *, struct tracked *))
{
    const struct kernel *kernel = trial->kernel;
    *tracker = (struct start_tracker){.trial = trial,
                                      .scope = scope,
                                      .may_accumulate = find_accumulating_loads(trial),
                                      .addresses = arena_allocate(&trial->arena, kernel->code.count, sizeof(uint64_t))};
    shadow_start(&tracker->shadow, kernel, track);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool with_constant = instruction->op == OP_ATOMIC || is_constant(kernel, instruction->sources[0]) ||
                             is_constant(kernel, instruction->sources[1]);
        tracker->shadow.watched[site] = !in_routine(kernel, site) && (brings_constant(kernel, instruction) ||
                                                                      (with_constant && is_meeting(kernel, site)));
    }
}

struct meeting meeting_of(const struct tracked *tracked, enum encoding encoding)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum op op = instruction->op;
    enum type type = op == OP_COMPARE ? instruction->source_type : instruction->type;
    bool indirect = op == OP_ATOMIC || op == OP_REDUCE,
         lowest = indirect ? instruction->mode == ATOMIC_MINIMUM : op == OP_MINIMUM;
    struct meeting meeting = {
        .bits = {type_truncate(type, indirect ? step->results[0] : step->sources[0]),
                 type_truncate(type, step->sources[1])},
        .tags = {tag_of(indirect ? tracked->results[0] : tracked->sources[0], type), tag_of(tracked->sources[1], type)},
        .direction = op == OP_COMPARE || !type_is_float(type) ? 0
                     : lowest                                 ? -1
                                                              : 1};
    for (unsigned i = 0; i < 2; i++)
        meeting.values[i] = decoded(type, meeting.bits[i], encoding);
    return meeting;
}

unsigned meeting_winner(const struct tracked *tracked, const struct meeting *meeting)
{
    const struct lane_step *step = tracked->step;
    if (meeting->bits[0] == meeting->bits[1])
        return (meeting->tags[0] & START) != 0;
    return meeting->bits[1] ==
           type_truncate(step->instruction->type, step->instruction->op == OP_ATOMIC ? step->stored : step->results[0]);
}

void meeting_choose(struct tracked *tracked, const struct meeting *meeting, unsigned winner)
{
    struct lane_step *step = tracked->step;
    bool atomic = step->instruction->op == OP_ATOMIC;
    *(atomic ? &tracked->stored : &tracked->results[0]) = tags_all(meeting->tags[winner]);
    if (winner != meeting_winner(tracked, meeting))
        *(atomic ? &step->stored : &step->results[0]) =
            atomic ? meeting->bits[winner] : type_extend(step->instruction->type, meeting->bits[winner]);
}

unsigned sources_leaving(const struct lane_step *step)
{
    const struct instruction *instruction = step->instruction;
    if (instruction->op == OP_STORE || instruction->op == OP_ATOMIC)
        return step->space != SPACE_GLOBAL                                                ? 0
               : instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_COMPARE_SWAP ? 4
                                                                                          : 2;
    return computes_with_floats(instruction) && instruction->op != OP_COMPARE
               ? (1U << op_facts[instruction->op].source_count) - 1
               : 0;
}
