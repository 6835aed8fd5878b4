// The table of operations, the table of targets, and searches that stop short.
#include "ieee/soft.h"
#include "kernel/target/target.h"
#include "replay/semantics/evaluate.h"
#include "tests/support/seeded.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_meaning(enum op op, enum type type)
{
    struct instruction instruction = {.op = op, .type = type, .source_type = type};
    uint64_t results[MAX_RESULTS];
    return !(evaluate(&instruction, 0, (uint64_t[MAX_SOURCES]){1, 1, 1, 1}, results) & EVENT_UNSPECIFIED);
}

Test(ops, every_form_that_a_row_reads_has_a_meaning)
{
    for (unsigned op = 0; op < OP_COUNT; op++) {
        const char *name = op_facts[op].name;
        cr_expect(!op_facts[op].ptx == !op_has(op, ON_INTEGERS | ON_BITS | ON_FLOATS), "%s", name);
        cr_expect(strspn(op_facts[op].sources, "stpuw") == op_facts[op].source_count, "%s", name);
        cr_expect(op_facts[op].source_count <= MAX_SOURCES, "%s", name);
        if (op_has(op, ON_INTEGERS | ON_BITS))
            cr_expect(has_meaning(op, TYPE_U32), "%s", name);
        if (op_has(op, ON_FLOATS) && (op_has(op, IS_ROUNDED) || !op_has(op, HAS_UNIT)))
            cr_expect(has_meaning(op, TYPE_F32), "%s", name);
    }
}

Test(ops, a_form_without_a_meaning_is_never_compared)
{
    cr_expect(!has_meaning(OP_AND, TYPE_F32));
    cr_expect(!has_meaning(OP_SQUARE_ROOT, TYPE_U32));
}

Test(ops, a_statement_that_its_row_does_not_describe_is_refused)
{
    static const char *const bodies[] = {"mul24.u32 %y, %x, %x;",     "popc.lo.b32 %y, %x;",
                                         "and.f32 %f0, %f0, %f0;",    "rem.f32 %f0, %f0, %f0;",
                                         "fma.lo.u32 %y, %x, %x, 1;", "brev.b32 %y, %x, %x;"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        small_expect_ending((struct small_kernel){.body = bodies[i]}, ENDING_UNSUPPORTED, "is not supported");
}

Test(ops, a_plain_conversion_gives_what_the_definition_does)
{
    static const enum type types[] = {TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F64};
    uint64_t seed = 1;
    for (unsigned i = 0; i < 400000; i++) {
        enum type from = types[i % 4], to = types[i / 4 % 4];
        // Ties and carries need runs of equal bits.
        uint64_t bits = seeded_next(&seed), run = (UINT64_C(1) << seeded_next(&seed) % type_bits(from)) - 1;
        bits = type_truncate(from, i / 16 % 2 ? bits | run : bits & ~run);
        if (!format_is_finite(from, bits))
            continue;
        uint64_t results[MAX_RESULTS];
        evaluate(&(struct instruction){.op = OP_CONVERT, .type = to, .source_type = from}, 0,
                 (uint64_t[MAX_SOURCES]){bits}, results);
        if (results[0] != soft_convert(&(struct soft){.type = to}, from, bits))
            cr_assert_fail("%s %#llx to %s", type_facts[from].name, (unsigned long long)bits, type_facts[to].name);
    }
}

Test(targets, one_without_a_row_has_only_its_ptx_read)
{
    cr_expect(!target_of(87).machine && !target_of(87).confirmed && !target_of(87).tensor_unit);
    cr_expect_eq(target_of(87).scout_architecture, 87);
    cr_expect_eq(target_of(103).scout_architecture, 90);
}

// A product, some unrelated instructions, and a sum that the assembler may fuse with it.
static bool is_limited(unsigned distance)
{
    char *body;
    size_t size;
    FILE *out = open_memstream(&body, &size);
    fputs("mov.b32 %f0, %x; mul.f32 %f0, %f0, %f0;\n", out);
    while (distance--)
        fputs("add.u32 %r0, %x, 1;\n", out);
    fputs("add.f32 %f1, %f0, 0f3F800000; mov.b32 %y, %f1;", out);
    fclose(out);
    struct small_run *run = small_open((struct small_kernel){.body = body});
    bool limited = run->host.kernel->limit;
    cr_expect_eq(run->host.kernel->fusions.count, !limited);
    small_close(run);
    free(body);
    return limited;
}

Test(limits, a_product_that_is_too_far_from_its_sum_leaves_a_trace)
{
    cr_expect(!is_limited(4000));
    cr_expect(is_limited(5000));
}
