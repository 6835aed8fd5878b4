// Puts one instruction in the place of the assembler's code for a division, a reciprocal or a square root.
//
// That code has a fast path and a branch around a call of the slow one, whose name says what it computes. Every fast
// path ends by correcting a guess q: result = q + k * (a - u * q), where u is the divisor, or q again for a root.
#include "ieee/format.h"
#include "kernel/sass/lowering.h"
#include "kernel/sass/trace.h"

#include <stdlib.h>
#include <string.h>

enum { REACH = 256 };

static const struct kind {
    const char *function;
    enum op op;
    enum type type;
} kinds[] = {{"_div_rn_noftz_f32", OP_DIVIDE, TYPE_F32},   {"_div_rn_ftz_f32", OP_DIVIDE, TYPE_F32},
             {"_div_rn_f64", OP_DIVIDE, TYPE_F64},         {"_rcp_rn_f32", OP_RECIPROCAL, TYPE_F32},
             {"_rcp_rn_ftz_f32", OP_RECIPROCAL, TYPE_F32}, {"_dblrcp_rn", OP_RECIPROCAL, TYPE_F64},
             {"_sqrt_rn_f32", OP_SQUARE_ROOT, TYPE_F32},   {"_sqrt_rn_ftz_f32", OP_SQUARE_ROOT, TYPE_F32},
             {"_dsqrt_rn_f64", OP_SQUARE_ROOT, TYPE_F64}};

struct correction {
    uint32_t residual, last; // sites
    struct instruction whole;
};

static bool is_multiply_add(const struct instruction *instruction, enum type type)
{
    return instruction->op == OP_MULTIPLY_ADD && instruction->type == type && instruction->rounding == ROUND_NEAREST;
}

// The residual's operand with the other sign, if that is at hand.
static bool negation_of(struct lowering *lowering, const struct tracer *tracer, uint32_t site, struct operand *value)
{
    enum type type = instruction_at_site(tracer, site)->type;
    uint64_t bits;
    if (kernel_constant(tracer->kernel, *value, &bits)) {
        *value = sass_constant(lowering, bits ^ format_sign(type));
        return true;
    }
    // A minus sign on the operand is the site just before.
    const struct instruction *before = instruction_at_site(tracer, site - 1);
    if (before->op != OP_NEGATE || before->results[0].low != value->low)
        return false;
    *value = before->sources[0];
    return true;
}

// Whether `residual` is a - u * q, or with `flipped` its negative. If so, fills in the operands of the whole.
static bool read_residual(struct lowering *lowering, const struct tracer *tracer, struct correction *correction,
                          struct traced guess, bool flipped)
{
    struct instruction *whole = &correction->whole;
    const struct instruction *residual = instruction_at_site(tracer, correction->residual);
    for (unsigned i = 0; i < 2 && is_multiply_add(residual, whole->type); i++) {
        struct traced q = trace_source(tracer, correction->residual, i),
                      u = trace_source(tracer, correction->residual, !i);
        if (!traced_same(tracer, q, guess, whole->type) ||
            traced_same(tracer, u, q, whole->type) != (whole->op == OP_SQUARE_ROOT))
            continue;
        struct operand a = residual->sources[2], divisor = residual->sources[!i];
        uint64_t bits;
        bool divisor_as_read = (q.negated != guess.negated) != flipped;
        if (kernel_constant(tracer->kernel, q.value, &bits) && q.value.low != guess.value.low)
            return false;
        if (whole->op == OP_SQUARE_ROOT
                ? flipped || u.negated == q.negated
                : !divisor_as_read && !negation_of(lowering, tracer, correction->residual, &divisor))
            return false;
        if (whole->op == OP_RECIPROCAL) {
            whole->sources[0] = divisor;
            return sass_is(lowering, a, format_one(whole->type) | (flipped ? format_sign(whole->type) : 0));
        }
        whole->sources[0] = a;
        whole->sources[1] = whole->op == OP_DIVIDE ? divisor : NONE;
        return !flipped;
    }
    return false;
}

static bool read_correction(struct lowering *lowering, const struct tracer *tracer, struct correction *correction)
{
    const struct instruction *last = instruction_at_site(tracer, correction->last);
    if (!is_multiply_add(last, correction->whole.type))
        return false;
    struct traced guess = trace_source(tracer, correction->last, 2);
    for (unsigned i = 0; i < 2; i++) {
        struct traced residual = trace_source(tracer, correction->last, i);
        correction->residual = residual.writer;
        if (residual.writer != NO_SITE && residual.writer &&
            instruction_at_site(tracer, residual.writer)->guard == last->guard &&
            read_residual(lowering, tracer, correction, guess, residual.negated))
            return true;
    }
    return false;
}

// Whether the slow path leaves its result where this site's goes, at once or through a move.
static bool shares_result(const struct tracer *tracer, uint32_t site, uint32_t slow, uint32_t slow_end,
                          uint32_t fast_end)
{
    const struct instruction *code = tracer->kernel->code.items;
    cell result = code[site].results[0].low, copy = result;
    for (uint32_t at = site + 1; at < fast_end && at < site + REACH; at++)
        copy = code[at].op == OP_MOVE && code[at].sources[0].low == result ? code[at].results[0].low : copy;
    for (uint32_t at = slow; at < slow_end; at++)
        if (code[at].results[0].low == result || code[at].results[0].low == copy)
            return true;
    return false;
}

static bool lift(struct lowering *lowering, const struct tracer *tracer, const struct slow_path *path,
                 const struct kind *kind)
{
    struct kernel *kernel = tracer->kernel;
    struct instruction *code = kernel->code.items;
    uint32_t branch = path->first - 1;
    while (branch && op_facts[code[branch].op].class != CLASS_CONTROL)
        branch--;
    uint32_t target = (uint32_t)code[branch].immediate;
    if (code[branch].op != OP_BRANCH || !code[branch].guard || target < path->end || target - path->end > REACH)
        return false;
    // The fast path follows the slow one, which then jumps over it; or it comes before the branch.
    bool follows = target > path->end && code[target - 1].op == OP_BRANCH && !code[target - 1].guard;
    uint32_t end = follows ? (uint32_t)code[target - 1].immediate : branch;
    uint32_t start = follows ? target : branch - MIN(branch, REACH);
    struct correction correction = {.whole = {.op = kind->op, .type = kind->type, .source_type = kind->type}};
    for (correction.last = end; end <= start + REACH && correction.last-- > start;) {
        if (!read_correction(lowering, tracer, &correction) ||
            !shares_result(tracer, correction.last, branch + 1, target, end))
            continue;
        struct instruction *last = &code[correction.last];
        correction.whole.flags = strstr(kind->function, "_ftz_") ? FLAG_FLUSH : 0;
        correction.whole.results[0] = kernel_new_cells(lowering->kernel, kind->type);
        correction.whole.guard = last->guard;
        correction.whole.guard_negated = last->guard_negated;
        code[correction.residual] = correction.whole;
        kernel->sites.items[correction.residual].text = kind->op == OP_DIVIDE ? "division" : op_facts[kind->op].name;
        kernel->sites.items[correction.residual].text_size =
            (uint32_t)strlen(kernel->sites.items[correction.residual].text);
        last->op = OP_MOVE;
        last->flags = 0;
        last->sources[0] = correction.whole.results[0];
        last->sources[1] = last->sources[2] = NONE;
        code[branch].guard = CELL_ZERO;
        code[branch].guard_negated = false;
        return true;
    }
    return false;
}

void sass_lift_divisions(struct lowering *lowering)
{
    // Each lift makes up to four cells, which the later ones may come across.
    cell count = lowering->kernel->cell_count;
    lowering->kernel->cell_count += 4 * (cell)lowering->slow_paths.count;
    struct tracer tracer = {lowering->kernel, count_usage(lowering->kernel)};
    lowering->kernel->cell_count = count;
    LIST_EACH(path, lowering->slow_paths)
        for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
            if (strstr(path->function, kind->function) && !lift(lowering, &tracer, path, kind))
                lowering->kernel->limit = "some divisions or square roots are checked as the steps that compute them";
    free(tracer.usage);
}
