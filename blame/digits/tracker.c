#include "blame/digits/steps.h"
#include "ieee/format.h"

enum { RING_VALUES = 1 << 18, MAGIC_OFFSETS = 512 };

static bool does_arithmetic(const struct instruction *instruction)
{
    return op_facts[instruction->op].class == CLASS_PURE && !op_facts[instruction->op].hands_on &&
           type_is_float(instruction->type);
}

static bool narrows(const struct instruction *instruction)
{
    struct type_facts to = type_facts[instruction->type], from = type_facts[instruction->source_type];
    return instruction->op == OP_CONVERT && !(instruction->flags & (FLAG_INTEGRAL | FLAG_SATURATE | FLAG_RELU)) &&
           (!from.exponent_bits || to.fraction_bits < from.fraction_bits || to.exponent_bits < from.exponent_bits);
}

bool rounds_floats(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (does_arithmetic(instruction) && !op_has(instruction->op, IS_EXTREME | SETS_SIGN))
            return true;
    return false;
}

static void set_result(struct tracker *tracker, struct tracked *tracked, struct precise value, tag call)
{
    value.call = call;
    set_element_tag(&tracker->names, &tracked->results[0], 0, type_size(value.type),
                    ring_add(tracker->names.values, &value));
}

// Adding such a constant is how a program rounds to a whole number, or to a multiple of some power of two.
static bool is_magic(enum type type, uint64_t bits)
{
    int width = type_facts[type].fraction_bits;
    int exponent = (int)(format_magnitude(type, bits) / format_unit(type)) - format_bias(type);
    uint64_t fraction = bits % format_unit(type), half = format_unit(type) / 2;
    uint64_t slack = exponent == width ? MIN(MAGIC_OFFSETS, half / 2) : 1;
    return (exponent == width && fraction < slack) || (exponent > width / 2 && fraction - half < slack);
}

// What the program rounds on purpose is a decision, like a branch, and is taken as it fell.
static bool decides(const struct tracked *tracked)
{
    const struct instruction *instruction = tracked->step->instruction;
    enum type type = instruction->source_type;
    bool adds = instruction->op == OP_ADD || instruction->op == OP_SUBTRACT;
    for (unsigned i = adds ? 0 : 2; i < (adds ? 2 : instruction->op == OP_MULTIPLY_ADD ? 3 : 0); i++) {
        tag name = tag_of(tracked->sources[i], type);
        bool is_data = name == TAG_INPUT || (name && !(name & TAG_CALL));
        if (!is_data && is_magic(type, type_truncate(type, tracked->step->sources[i])))
            return true;
    }
    return instruction->flags & FLAG_INTEGRAL && type_is_float(type);
}

static bool read_operand(struct tracker *tracker, const struct tracked *tracked, unsigned index, tag call,
                         struct precise *operand)
{
    const struct instruction *instruction = tracked->step->instruction;
    enum type type = instruction->source_type;
    uint64_t bits = type_truncate(type, tracked->step->sources[index]);
    if (!type_is_float(type)) {
        *operand = precise_input(type, wide_value(type, bits).high, TYPE_NONE);
        return true;
    }
    if (!read_float(tracker, tracked->sources[index], 0, (struct value){type, bits}, call, operand))
        return false;
    // A math function's coefficients are chosen as they are.
    if (call && is_constant(tracker->shadow.kernel, instruction->sources[index]))
        memset(operand->drifts, 0, sizeof operand->drifts);
    return true;
}

// A minimum or a maximum that is switched off with a NaN or an infinity, as in cuBLAS's products, hands the other on.
static bool is_passed_over(const struct lane_step *step, unsigned index)
{
    enum type type = step->instruction->type;
    return op_has(step->instruction->op, IS_EXTREME) && index < 2 &&
           type_truncate(type, step->results[0]) == type_truncate(type, step->sources[!index]);
}

// An overflow is another kind's business, so its infinity has no true value here.
static bool track_arithmetic(struct tracker *tracker, const struct tracked *tracked, tag call, struct precise *result)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    struct value value = {instruction->type, type_truncate(instruction->type, step->results[0])};
    unsigned count = op_facts[instruction->op].source_count;
    struct precise operands[EXACT_OPERANDS];
    struct wide exact_operands[EXACT_OPERANDS] = {0};
    struct exact exact;
    if (decides(tracked)) {
        *result = precise_input(value.type, number_value(value.type, value.bits), TYPE_NONE);
        return isfinite(result->computed);
    }
    if (count > EXACT_OPERANDS || step->events & EVENT_OVERFLOW)
        return false;
    for (unsigned i = 0; i < count; i++) {
        if (!read_operand(tracker, tracked, i, call, &operands[i]))
            return is_passed_over(step, i) && read_operand(tracker, tracked, !i, call, result);
        exact_operands[i] = operands[i].exact;
    }
    if (narrows(instruction) && !call) {
        *result = narrow(tracker, step->where, operands, value);
        return true;
    }
    if (!exact_operation(instruction, exact_operands, &exact))
        return false;
    struct witness witness;
    witness.where = step->where;
    witness.routine = NULL;
    memcpy(witness.sources, step->sources, sizeof witness.sources);
    *result = compute(tracker, &witness, value.type, number_value(value.type, value.bits), &exact, operands, count);
    return true;
}

// Machine code rounds to tf32 by adding half a unit to the bits.
static bool track_rounding_to_tf32(struct tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    uint32_t padding = format_padding(TYPE_TF32), result = (uint32_t)step->results[0];
    struct precise operand;
    for (unsigned i = 0; i < op_facts[step->instruction->op].source_count; i++) {
        struct value value = {TYPE_F32, (uint32_t)step->sources[i]};
        if (!tracked->sources[i].of[1] || result - value.bits != 1U << (padding - 1) ||
            !read_float(tracker, tracked->sources[i], 0, value, 0, &operand))
            continue;
        set_result(tracker, tracked,
                   narrow(tracker, step->where, &operand, (struct value){TYPE_TF32, result >> padding << padding}), 0);
        return true;
    }
    return false;
}

// A double's exponential ends by adding to the exponent in its high word.
static bool track_scaling(struct tracker *tracker, struct tracked *tracked, tag call)
{
    const struct lane_step *step = tracked->step;
    const int32_t unit = (int32_t)(format_unit(TYPE_F64) >> 32);
    for (unsigned i = 0; i < op_facts[step->instruction->op].source_count; i++) {
        const struct precise *value = value_named(&tracker->names, tracked->sources[i].of[1]);
        int32_t added = (int32_t)(uint32_t)(step->results[0] - step->sources[i]);
        if (!value || value->type != TYPE_F64 || value->call != call || added % unit ||
            (uint32_t)step->sources[i] != double_bits(value->computed) >> 32)
            continue;
        struct precise scaled = *value;
        precise_scale(&scaled, added / unit);
        set_result(tracker, tracked, scaled, call);
        return true;
    }
    return false;
}

// Some of what machine code does to floats, it does with integer instructions.
static void track_integer(struct tracker *tracker, struct tracked *tracked, tag call)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    unsigned top = (unit_count(instruction->type) - 1) % UNITS;
    struct precise operand;
    bool adds = instruction->op == OP_ADD || instruction->op == OP_MULTIPLY_ADD || instruction->op == OP_ADD_CARRY;
    if (adds && type_bits(instruction->type) == 32 && track_scaling(tracker, tracked, call))
        return;
    if (call) {
        if (!tracked->results[0].of[top] && type_bits(instruction->type) >= 16)
            tracked->results[0] = tags_all(TAG_CALL | call);
    } else if (instruction->op == OP_CONVERT && type_is_float(instruction->source_type)) {
        if (!read_operand(tracker, tracked, 0, 0, &operand) || !operand.source || type_bits(instruction->type) < 16)
            return;
        operand.type = instruction->type;
        set_result(tracker, tracked, operand, step->where.site);
    } else if ((instruction->op == OP_MULTIPLY || instruction->op == OP_MULTIPLY_ADD) &&
               (uint32_t)step->sources[1] == 1U << 16) {
        tracked->results[0].of[1] = tracked->sources[0].of[0];
    } else if (!tracker->has_products || !track_rounding_to_tf32(tracker, tracked)) {
        transport_bytes(&tracker->names, tracked);
    }
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct tracker *tracker = (struct tracker *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum op op = instruction->op;
    if (step->skipped)
        return;
    tag call = follow_call(tracker, tracked);
    struct precise result;
    if (op == OP_LOAD && step->space == SPACE_GLOBAL && !call) {
        track_load(tracker, tracked);
    } else if (op == OP_STORE && step->space == SPACE_GLOBAL) {
        track_store(tracker, tracked);
    } else if (op == OP_ATOMIC) {
        if (tracker->tally && type_is_float(instruction->type) &&
            read_float(tracker, tracked->sources[1], 0,
                       (struct value){instruction->type, type_truncate(instruction->type, step->sources[1])}, 0,
                       &result))
            tally_read(tracker->tally, &result, NO_SITE);
    } else if (op == OP_MATRIX) {
        track_matrix(tracker, tracked);
    } else if (does_arithmetic(instruction)) {
        tracked->results[0] = tags_all(call ? TAG_CALL | call : 0);
        if (op == OP_MATRIX_SUM ? track_matrix_sum(tracker, tracked, &result)
                                : track_arithmetic(tracker, tracked, call, &result))
            set_result(tracker, tracked, result, call);
    } else if (op_facts[op].class == CLASS_PURE) {
        track_integer(tracker, tracked, call);
    }
}

void tracker_start(struct tracker *tracker, struct trial *trial, uint64_t steps)
{
    const struct kernel *kernel = trial->kernel;
    // A step names two values at most.
    size_t room = MIN(2 * MIN(steps, trial->all.replay.cost), RING_VALUES) + 1;
    *tracker = (struct tracker){.trial = trial, names_create(room), calls_create(room)};
    shadow_start(&tracker->shadow, kernel, track);
    tracker->shadow.observer.steps_left = steps;
    tracker->shadow.thread_state_size = sizeof(struct thread_state) + kernel->routines.count * sizeof(struct open_call);
    tracker->shadow.thread_state_size += -tracker->shadow.thread_state_size % _Alignof(struct thread_state);
    LIST_EACH(constant, kernel->constants)
        *table_at(&tracker->constants, constant->bits & INT32_MAX) = tracker;
    bool follows_parts = false;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool accesses =
            (instruction->op == OP_LOAD || instruction->op == OP_STORE) && instruction->space <= SPACE_GLOBAL;
        follows_parts = instruction->flags & FLAG_PART ? follows_parts : is_followed_tile(instruction);
        tracker->has_products |= instruction->op == OP_MATRIX || follows_parts;
        tracker->shadow.watched[site] =
            accesses || instruction->op == OP_MATRIX || in_routine(kernel, site) ||
            (does_arithmetic(instruction) && (follows_parts || !(instruction->flags & FLAG_PART)));
    }
}

void tracker_run(struct tracker *tracker, uint64_t blocks, const struct memory *inputs)
{
    struct replay replay;
    struct replay_request request = trial_request(tracker->trial, &tracker->trial->all);
    request.block_count = blocks;
    request.inputs = inputs;
    request.observer = &tracker->shadow.observer;
    replay_run(&request, &replay);
    tracker->finished = !replay.ending;
    replay_release(&replay);
}

void tracker_release(struct tracker *tracker, const char *purpose)
{
    shadow_release(&tracker->shadow);
    names_free(&tracker->names, tracker->trial, purpose);
    ring_free(tracker->calls, tracker->trial, purpose);
    TABLE_EACH(entry, tracker->conversions)
        free(entry->value);
    table_release(&tracker->conversions);
    table_release(&tracker->output_at);
    table_release(&tracker->findings);
    free(tracker->outputs.items);
    free(tracker->factors);
    depth_free(tracker->depth);
    table_release(&tracker->constants);
}
