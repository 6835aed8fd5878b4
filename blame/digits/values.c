// The true values of operands and results. A call of a math function is one operation. Its code has no mark where it
// ends, so a value from inside is taken for its result when other code reads it, and it is near what the function
// gives.
#include "blame/describe.h"
#include "blame/digits/steps.h"
#include "ieee/format.h"

enum { RING_CALLS = 1 << 14, ROUNDINGS_OF_A_CALL = 16 };

struct math_call {
    const struct routine *routine;
    struct writer where;
    tag arguments[2];
    enum { CALL_OPEN, CALL_UNKNOWN, CALL_KNOWN } state;
    double expected; // for the arguments as computed
    struct exact exact;
    uint32_t serial; // of its result, which is computed again for each reader
};

struct ring *calls_create(size_t capacity)
{
    return ring_create(MIN(capacity, RING_CALLS), sizeof(struct math_call));
}

tag follow_call(struct tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct kernel *kernel = tracker->shadow.kernel;
    uint32_t index = kernel->sites.items[step->where.site].routine;
    if (!index)
        return 0;
    const struct routine *routine = &kernel->routines.items[index - 1];
    struct open_call *open = &((struct thread_state *)tracked->thread_state)->calls[index - 1];
    for (unsigned i = 0; i < routine->argument_count; i++) {
        struct operand_reference argument = routine->arguments[i];
        struct precise value;
        if (argument.site != step->where.site)
            continue;
        // The site before may have given it the program's sign. Any other value of this call's is its last result.
        const struct precise *made =
            value_named(&tracker->names, tag_of(tracked->sources[argument.source], routine->type));
        bool own_sign =
            made && made->made_at + 1 == argument.site && op_has(kernel->code.items[made->made_at].op, SETS_SIGN);
        bool known = read_float(tracker, tracked->sources[argument.source], 0,
                                (struct value){routine->type, step->sources[argument.source]},
                                own_sign ? open->name : 0, &value);
        open->arguments[i] = known ? ring_add(tracker->names.values, &value) : 0;
        open->name = 0;
    }
    if (!open->name)
        open->name =
            ring_add(tracker->calls,
                     &(struct math_call){routine, step->where, .arguments = {open->arguments[0], open->arguments[1]}});
    return open->name;
}

static bool arguments_of(const struct tracker *tracker, const struct math_call *call, struct precise *arguments)
{
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        const struct precise *argument = value_named(&tracker->names, call->arguments[i]);
        if (!argument)
            return false;
        arguments[i] = *argument;
    }
    return true;
}

static void evaluate_call(struct math_call *call, const struct precise *arguments)
{
    const struct exact_function *function = exact_function_of(call->routine);
    struct wide exact[2] = {0}, computed[2] = {0};
    bool near = true;
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        exact[i] = arguments[i].exact;
        computed[i] = wide_from(arguments[i].computed);
        near &= precise_error(&arguments[i]) == 0;
    }
    call->state = function && exact_call(function, exact, &call->exact) ? CALL_KNOWN : CALL_UNKNOWN;
    if (call->state == CALL_KNOWN) {
        struct wide expected = near ? call->exact.value : exact_value(function, computed);
        call->expected = wide_double(&expected);
    }
}

// Its own steps follow its argument better, since the program's sign or factor is often folded into them.
static bool is_exponential(const struct routine *routine)
{
    return strstr(routine->name, "exp") && !strstr(routine->name, "m1");
}

// A function that gives nearly 1 makes that as 1 plus a rest, and its steps get only that rest wrong.
static double doubt_of_own_steps(const struct routine *routine, const struct precise *own)
{
    const double of_exponentials = 0x1p-44;
    struct wide size = wide_absolute(own->exact), rest = wide_subtract(size, wide_from(1));
    bool starts_from_one = is_exponential(routine) || strstr(routine->name, "pow") || strstr(routine->name, "cos");
    return own->doubt + (is_exponential(routine) ? of_exponentials : rounding_of(routine->type)) *
                            MIN(wide_double(&size), starts_from_one ? fabs(wide_double(&rest)) : INFINITY);
}

static bool agrees(const struct math_call *call, const struct precise *own)
{
    struct wide difference = wide_subtract(wide_absolute(own->exact), call->exact.value);
    return fabs(wide_double(&difference)) <= ROUNDINGS_OF_A_CALL * doubt_of_own_steps(call->routine, own);
}

// Whether the value is what the function gives for its arguments, but for the sign.
static bool gives(const struct tracker *tracker, struct math_call *call, double value, struct precise *arguments)
{
    if (!arguments_of(tracker, call, arguments))
        return false;
    if (call->state == CALL_OPEN)
        evaluate_call(call, arguments);
    double miss = fabs(fabs(value) - fabs(call->expected));
    return call->state == CALL_KNOWN &&
           (isfinite(value) ? miss <= ROUNDINGS_OF_A_CALL * rounding_of(call->routine->type) * fabs(value)
                            : !isfinite(call->expected));
}

static bool result_of_call(struct tracker *tracker, tag name, enum type type, double value, const struct precise *own,
                           struct precise *result)
{
    struct math_call *call = (struct math_call *)ring_get(tracker->calls, name);
    struct precise arguments[2] = {0};
    own = call && is_exponential(call->routine) ? own : NULL;
    if (!call || call->routine->type != type || (own && !tracker->depth) || !gives(tracker, call, value, arguments) ||
        (own && !agrees(call, own)))
        return false;
    bool negated = !signbit(value) != !signbit(call->expected) && !isnan(value);
    struct witness step = {call->where, .routine = call->routine};
    for (unsigned i = 0; i < call->routine->argument_count && tracker->repaired; i++)
        step.sources[i] = number_from(type, arguments[i].computed);
    *result =
        compute(tracker, &step, type, negated ? -value : value, &call->exact, arguments, call->routine->argument_count);
    result->serial = call->serial = call->serial ? call->serial : result->serial;
    if (negated)
        precise_negate(result);
    return true;
}

// For a value that has come through a function's own steps. They count as one, and only approximate it.
static void leave_call(const struct tracker *tracker, tag name, struct precise *value)
{
    const struct math_call *call = ring_get(tracker->calls, name);
    if (!call)
        return;
    unsigned depth = 0;
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        const struct precise *argument = value_named(&tracker->names, call->arguments[i]);
        depth = argument ? MAX(depth, argument->depth + 1U) : depth;
    }
    value->doubt = doubt_of_own_steps(call->routine, value);
    value->depth = (uint8_t)(depth ? MIN(value->depth, depth) : value->depth);
    value->how.depth = MIN(value->how.depth, value->depth);
}

// A number that fills its significand has been rounded. One that leaves most of it empty is meant as it is.
static bool looks_rounded(struct value value)
{
    unsigned empty = format_padding(value.type) + type_facts[value.type].fraction_bits / 2U;
    return value.bits & ((UINT64_C(1) << empty) - 1);
}

static double value_of(struct value value)
{
    return value.type == TYPE_F32   ? float_from_bits(value.bits)
           : value.type == TYPE_F64 ? double_from_bits(value.bits)
                                    : number_value(value.type, value.bits);
}

// Masks may have changed the sign on the way. The bits below a tf32 are often left for the tensor core to ignore.
static bool holds(const struct precise *known, struct value value, double number)
{
    if (known->type == TYPE_TF32 && value.type == TYPE_F32)
        number = number_value(TYPE_TF32, value.bits >> format_padding(TYPE_TF32) << format_padding(TYPE_TF32));
    return type_is_float(known->type) &&
           (fabs(known->computed) == fabs(number) || (isnan(number) && isnan(known->computed)));
}

bool read_float(struct tracker *tracker, struct tags tags, unsigned offset, struct value value, tag call,
                struct precise *found)
{
    tag name = element_tag(&tracker->names, tags, offset, type_size(value.type));
    double number = value_of(value);
    const struct precise *known = value_named(&tracker->names, name);
    tag made_in = known ? known->call : name != TAG_INPUT && name & TAG_CALL ? name & ~TAG_CALL : 0;
    known = known && holds(known, value, number) ? known : NULL;
    if (made_in && made_in != call && result_of_call(tracker, made_in, value.type, number, known, found))
        return true;
    if (known) {
        *found = *known;
        found->call = 0;
        if (made_in && made_in != call)
            leave_call(tracker, made_in, found);
        if (!isnan(number) && !signbit(number) != !signbit(known->computed))
            precise_negate(found);
        return true;
    }
    // A bfloat16 becomes a float by a shift.
    bool shifted = value.type == TYPE_F32 && !tags.of[offset / UNIT_BYTES] && !(value.bits & UINT16_MAX);
    enum type given_as = shifted ? TYPE_BF16 : value.type;
    if (!name || (made_in && made_in == call))
        given_as = looks_rounded(value) ? value.type : TYPE_NONE;
    bool is_written = !name && given_as && type_bits(value.type) >= 32 &&
                      table_get(&tracker->constants, value.bits >> (type_bits(value.type) - 32) & INT32_MAX);
    *found = is_written ? precise_constant(value.type, number) : precise_input(value.type, number, given_as);
    return isfinite(number);
}

static bool is_better_witness(const struct tracker *tracker, struct writer where, const struct precise *result)
{
    struct writer wanted = tracker->wanted, held = tracker->witness.where;
    bool is_wanted = where.block == wanted.block && where.thread == wanted.thread;
    bool was_wanted = tracker->witness.result.type && held.block == wanted.block && held.thread == wanted.thread;
    const struct precise *known = &tracker->witness.result;
    return is_wanted != was_wanted ? is_wanted
                                   : !known->type || fabs(precise_error(result) / precise_true(result)) >
                                                         fabs(precise_error(known) / precise_true(known));
}

struct precise take_step(struct tracker *tracker, const struct precise_step *operation)
{
    struct precise result = precise_result(operation);
    result.serial = ++tracker->results;
    for (unsigned i = 0; tracker->tally && i < operation->count; i++)
        tally_read(tracker->tally, &operation->operands[i], operation->site);
    return result;
}

struct precise compute(struct tracker *tracker, struct witness *step, enum type type, double computed,
                       const struct exact *exact, const struct precise *operands, unsigned count)
{
    uint32_t site = step->where.site;
    bool repaired = tracker->repaired && tracker->repaired[site];
    struct precise_step operation = {site,           type,
                                     computed,       false,
                                     repaired,       exact->value,
                                     exact->doubt,   exact->subtracts,
                                     count,          operands,
                                     exact->slopes,  exact->depths,
                                     exact->squares, .drops_sign = exact->drops_sign};
    if (tracker->depth)
        deepen(tracker->depth, instruction_at(tracker->trial, site),
               step->routine ? exact_function_of(step->routine) : NULL, tracker->results + 1, &operation);
    struct precise result = take_step(tracker, &operation);
    if (repaired && result.magnifier == site && is_better_witness(tracker, step->where, &result)) {
        tracker->witness = *step;
        tracker->witness.result = result;
    }
    return result;
}

static void note_conversion(struct conversions *site, struct converted now)
{
    bool is_pair = site->count && now.value != site->latest;
    site->first = site->count++ ? site->first : now.value;
    site->sum += now.value - site->first;
    site->squares += (now.value - site->first) * (now.value - site->first);
    site->pairs += is_pair;
    site->largest = MAX(site->largest, fabs(now.value));
    now.other = site->latest;
    if (now.result == 0) {
        site->a_zeroed = !site->zeroed++ || fabs(now.value) > fabs(site->a_zeroed.value) ? now : site->a_zeroed;
    } else if (is_saturated(site->to, now.value, now.result)) {
        site->a_saturated =
            !site->saturated++ || fabs(now.value) > fabs(site->a_saturated.value) ? now : site->a_saturated;
    } else {
        site->errors += (now.result - now.value) * (now.result - now.value);
        if (fabs(now.result - now.value) >= fabs(site->a_rounded.result - site->a_rounded.value))
            site->a_rounded = now;
        if (is_pair && now.result == site->latest_result && !site->merged++)
            site->a_merged = now;
    }
    site->latest = now.value;
    site->latest_result = now.result;
}

static double error_with_remedy(const struct remedy *remedy, const struct precise *operand, enum type type)
{
    double error = operand->errors[VARIANT_REPAIRED];
    double before = (precise_true(operand) + error - remedy->shift) * remedy->scale;
    return error + (number_value(type, number_from(type, before)) - before) / remedy->scale;
}

struct precise narrow(struct tracker *tracker, struct writer where, const struct precise *operand, struct value result)
{
    double computed = value_of(result);
    if (isfinite(computed) && isfinite(operand->computed) && operand->computed != 0) {
        struct conversions **site = (struct conversions **)table_at(&tracker->conversions, where.site);
        *site = *site ? *site : allocate(1, sizeof **site);
        (*site)->from = operand->type;
        (*site)->to = result.type;
        note_conversion(*site, (struct converted){where, operand->computed, 0, computed});
    }
    bool repaired = tracker->repaired && tracker->repaired[where.site];
    struct precise_step operation = {
        where.site, result.type, computed, true,    repaired,     operand->exact,
        0,          false,       1,        operand, &(double){1}, .depths = &(unsigned){0}};
    if (tracker->depth)
        deepen(tracker->depth, NULL, NULL, tracker->results + 1, &operation);
    struct precise narrowed = take_step(tracker, &operation);
    if (repaired && tracker->remedy)
        narrowed.errors[VARIANT_REPAIRED] = error_with_remedy(tracker->remedy, operand, result.type);
    return narrowed;
}
