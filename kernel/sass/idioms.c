// Short sequences that the assembler writes for one operation. Each becomes that operation, with the same result, so
// that findings see what the program asked for.
#include "kernel/sass/lowering.h"
#include "kernel/sass/trace.h"

#include <stdlib.h>

// How far apart the parts of an idiom may lie. One that is not lifted is replayed exactly, but checked as its parts.
enum { REACH = 256 };

// a * rcp(b)
static void lift_quotient(const struct tracer *tracer, uint32_t site)
{
    struct instruction *product = instruction_at_site(tracer, site);
    for (unsigned i = 0; i < 2 && product->type == TYPE_F32 && !product->rounding && !(product->flags & ~FLAG_FLUSH);
         i++) {
        struct traced factor = trace_source(tracer, site, i);
        const struct instruction *reciprocal = instruction_at_site(tracer, factor.writer);
        if (reciprocal->op != OP_RECIPROCAL || !(reciprocal->flags & FLAG_APPROXIMATE) ||
            reciprocal->type != TYPE_F32 || factor.negated ||
            (product->op == OP_MULTIPLY_ADD && tracer->usage[factor.value.low].reads > 1) ||
            !holds_until(tracer, reciprocal->sources[0], factor.writer, site))
            continue;
        product->op = product->op == OP_MULTIPLY ? OP_DIVIDE : OP_DIVIDE_ADD;
        product->flags |= FLAG_APPROXIMATE;
        product->mode = APPROXIMATION_BARE;
        product->sources[0] = product->sources[!i];
        product->sources[1] = reciprocal->sources[0];
    }
}

// The unit takes its angle in turns.
static void lift_angle(struct lowering *lowering, const struct tracer *tracer, uint32_t site)
{
    struct traced turns = trace_source(tracer, site, 0);
    const struct instruction *scaling = instruction_at_site(tracer, turns.writer);
    if (scaling->op == OP_MULTIPLY && scaling->rounding == ROUND_ZERO && !(scaling->flags & ~FLAG_FLUSH) &&
        !turns.negated && sass_is(lowering, scaling->sources[1], TURNS_PER_RADIAN) &&
        holds_until(tracer, scaling->sources[0], turns.writer, site)) {
        instruction_at_site(tracer, site)->sources[0] = scaling->sources[0];
        instruction_at_site(tracer, site)->mode = 0;
    }
}

static bool is_copy(const struct tracer *tracer, uint32_t site, unsigned source, uint32_t extreme, unsigned operand,
                    bool high)
{
    struct operand whole = instruction_at_site(tracer, extreme)->sources[operand];
    struct traced word = trace_value(tracer, extreme, high ? high_word(whole) : low_word(whole)),
                  own = trace_source(tracer, site, source);
    return own.value.low == word.value.low && own.writer == word.writer && own.negated == word.negated;
}

// The min or max of two doubles is a comparison and a select for each word. See lower_double_extreme().
static void lift_extreme(const struct tracer *tracer, uint32_t site)
{
    struct instruction *select = instruction_at_site(tracer, site);
    uint32_t test = trace_source(tracer, site, 2).writer;
    if (instruction_at_site(tracer, test)->op != OP_COMPARE ||
        instruction_at_site(tracer, test)->source_type != TYPE_U64)
        return;
    uint32_t maker = trace_source(tracer, test, 0).writer;
    const struct instruction *extreme = instruction_at_site(tracer, maker);
    if ((extreme->op != OP_MINIMUM && extreme->op != OP_MAXIMUM) || extreme->type != TYPE_F64)
        return;
    for (unsigned high = 0; high < 2 && select->op == OP_SELECT; high++)
        if (is_copy(tracer, site, 0, maker, 0, high) && is_copy(tracer, site, 1, maker, 1, high)) {
            select->op = OP_MOVE;
            select->sources[0] = high ? high_word(extreme->results[0]) : low_word(extreme->results[0]);
            select->sources[1] = select->sources[2] = NONE;
        }
}

// The first site after `site` with this operation that reads its result, or NO_SITE.
static uint32_t reader_of(const struct tracer *tracer, uint32_t site, enum op op, unsigned *source)
{
    const struct operand made = instruction_at_site(tracer, site)->results[0];
    for (uint32_t at = site + 1; site != NO_SITE && at < MIN(site + REACH, tracer->kernel->code.count); at++)
        for (*source = 0; *source < 2 && instruction_at_site(tracer, at)->op == op; ++*source)
            if (trace_source(tracer, at, *source).value.low == (made.high ? made.high : made.low))
                return at;
    return NO_SITE;
}

// The value whose abs this is, which makes the division a signed one.
static struct traced without_abs(const struct tracer *tracer, struct traced value, uint32_t *site)
{
    const struct instruction *writer = instruction_at_site(tracer, value.writer);
    return writer->op == OP_ABSOLUTE ? trace_source(tracer, *site = value.writer, 0) : value;
}

// Whether the write before `last` gives the same register the sign of dividend ^ divisor, as only a signed quotient
// has.
static bool ends_signed_quotient(const struct tracer *tracer, uint32_t last, struct traced dividend,
                                 struct traced divisor)
{
    cell quotient = instruction_at_site(tracer, last)->results[0].low;
    uint32_t site = last - 1;
    while (site && !instruction_writes(instruction_at_site(tracer, site), quotient))
        site--;
    const struct instruction *negation = instruction_at_site(tracer, site);
    if (!negation->guard || !holds_until(tracer, (struct operand){quotient, CELL_ZERO}, site + 1, last))
        return false;
    uint32_t test = trace_value(tracer, site, (struct operand){negation->guard, CELL_ZERO}).writer;
    uint32_t signs = trace_source(tracer, test, 0).writer;
    if (instruction_at_site(tracer, test)->op != OP_COMPARE || instruction_at_site(tracer, signs)->op != OP_XOR)
        return false;
    unsigned first = trace_source(tracer, signs, 0).value.low == divisor.value.low;
    return trace_source(tracer, signs, first).value.low == dividend.value.low &&
           trace_source(tracer, signs, !first).value.low == divisor.value.low && !dividend.negated &&
           !divisor.negated && !trace_source(tracer, signs, 0).negated && !trace_source(tracer, signs, 1).negated &&
           holds_until(tracer, dividend.value, MIN(signs, dividend.writer == NO_SITE ? signs : dividend.writer + 1),
                       last);
}

// An integer division starts from the divisor's reciprocal as a float, and ends with "if the divisor is 0, the result
// is ~divisor". That last step becomes a division, which then gives the same and raises the event. For a signed
// quotient it runs in every lane, so that INT_MIN / -1 is seen too.
static void lift_zero_divisor(struct lowering *lowering, const struct tracer *tracer, uint32_t conversion)
{
    static const enum op steps[] = {OP_RECIPROCAL, OP_ADD, OP_CONVERT, OP_MULTIPLY_WIDE, OP_MULTIPLY_WIDE};
    uint32_t site = conversion, read_at;
    unsigned source = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        site = reader_of(tracer, site, steps[i], &source);
    if (site == NO_SITE)
        return;
    struct traced divisor = without_abs(tracer, trace_source(tracer, conversion, 0), &read_at);
    struct traced dividend = without_abs(tracer, trace_source(tracer, read_at = site, !source), &read_at);
    for (uint32_t at = site; at < MIN(site + REACH, tracer->kernel->code.count); at++) {
        struct instruction *last = instruction_at_site(tracer, at);
        if (last->op != OP_XOR || !last->guard || !sass_is(lowering, last->sources[1], UINT32_MAX) ||
            trace_source(tracer, at, 0).value.low != divisor.value.low)
            continue;
        uint32_t test = trace_value(tracer, at, (struct operand){last->guard, CELL_ZERO}).writer;
        const struct instruction *compare = instruction_at_site(tracer, test);
        if (compare->op != OP_COMPARE || compare->mode != (RELATION_LESS | RELATION_GREATER) || !last->guard_negated ||
            compare->sources[1].low || trace_source(tracer, test, 0).value.low != divisor.value.low ||
            !holds_until(tracer, last->sources[0], test, at))
            continue;
        // The assembler may give this step the line that uses the quotient.
        tracer->kernel->sites.items[at].location = tracer->kernel->sites.items[conversion].location;
        last->op = OP_DIVIDE;
        last->type = last->source_type = instruction_at_site(tracer, conversion)->source_type;
        last->sources[1] = last->sources[0];
        last->sources[0] = dividend.value;
        if (last->type == TYPE_S32 && ends_signed_quotient(tracer, at, dividend, divisor))
            last->guard = last->guard_negated = false;
        return;
    }
}

static bool is_untouched(const struct tracer *tracer, cell name, uint32_t after, uint32_t before)
{
    for (uint32_t site = after + 1; site <= before; site++) {
        const struct instruction *between = instruction_at_site(tracer, site);
        if (tracer->kernel->sites.items[site].leads || instruction_reads(between, name) ||
            instruction_writes(between, name))
            return false;
    }
    return true;
}

// A 64-bit sum is an add of the low words, and an add of the high ones and its carry.
static void lift_wide_sum(const struct tracer *tracer, uint32_t site)
{
    struct instruction *upper = instruction_at_site(tracer, site);
    const struct usage *carry = &tracer->usage[upper->sources[1].low], *rest = &tracer->usage[upper->sources[0].low];
    struct instruction *lower = instruction_at_site(tracer, carry->writer),
                       *before = instruction_at_site(tracer, site - 1);
    if (carry->writes != 1 || carry->reads != 1 || carry->writer >= site || site - carry->writer > REACH ||
        lower->op != OP_ADD || lower->results[0].high != upper->sources[1].low || lower->sources[0].high ||
        lower->sources[1].high)
        return;
    bool two_terms = rest->writes == 1 && rest->reads == 1 && rest->writer == site - 1 && before->op == OP_ADD &&
                     before->type == TYPE_U32 && !before->guard;
    struct operand highs[2] = {two_terms ? before->sources[0] : upper->sources[0],
                               two_terms ? before->sources[1] : NONE};
    // A pointer's words stay together.
    bool crossed = false;
    for (unsigned i = 0; i < 2; i++)
        crossed |= highs[i].low && tracer->usage[highs[i].low].writer == tracer->usage[lower->sources[!i].low].writer;
    struct instruction sum = *lower;
    for (unsigned i = 0; i < 2; i++)
        sum.sources[i].high = highs[i ^ crossed].low;
    if (holds_until(tracer, pair_of(highs[0], highs[1]), carry->writer, site)) {
        *lower = sum;
        upper->op = OP_MOVE;
        upper->sources[0] = upper->sources[1];
        upper->sources[1] = NONE;
    } else if (!lower->guard && !upper->guard && is_untouched(tracer, lower->results[0].low, carry->writer, site) &&
               holds_until(tracer, pair_of(lower->sources[0], lower->sources[1]), carry->writer + 1, site)) {
        sum.results[0].high = upper->results[0].low;
        lower->results[0] = NONE;
        *upper = sum;
    }
}

void sass_lift_idioms(struct lowering *lowering)
{
    struct tracer tracer = {lowering->kernel, count_usage(lowering->kernel)};
    for (uint32_t site = 0; site < lowering->kernel->code.count; site++) {
        const struct instruction *instruction = instruction_at_site(&tracer, site);
        if (instruction->op == OP_MULTIPLY || instruction->op == OP_MULTIPLY_ADD)
            lift_quotient(&tracer, site);
        else if (instruction->op == OP_SINE || instruction->op == OP_COSINE)
            lift_angle(lowering, &tracer, site);
        else if (instruction->op == OP_ADD && instruction->type == TYPE_U32 && site)
            lift_wide_sum(&tracer, site);
        else if (instruction->op == OP_SELECT)
            lift_extreme(&tracer, site);
        else if (instruction->op == OP_CONVERT && instruction->rounding == ROUND_UP &&
                 type_bits(instruction->source_type) == 32 && !type_is_float(instruction->source_type))
            lift_zero_divisor(lowering, &tracer, site);
    }
    free(tracer.usage);
}
