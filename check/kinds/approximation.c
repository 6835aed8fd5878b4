// approximation: an approximate instruction left its accurate range, or missed a whole number that something hung on.
#include "blame/experiment.h"
#include "blame/powers.h"
#include "check/kinds.h"

#include <string.h>

static struct finding *blame_under(struct trial *trial, unsigned meaning, const struct occurrence *witness,
                                   const struct changes *changes)
{
    const struct instruction *instruction = instruction_at(trial, witness->where.site);
    struct value result = result_under(instruction, 0, witness->sources);
    const char *text =
        arena_format(&trial->arena, "%s gave %s, not %s", show_operation(trial, instruction, witness->sources),
                     show(trial, result), show(trial, result_under(instruction, meaning, witness->sources)));
    struct finding *finding =
        blame(trial,
              (struct cause){&approximation, witness->where,
                             trail_at(trial, NULL, witness->where.site, result, "%s", text), .capped = false},
              changes);
    if (!finding)
        return NULL;
    finding->message = lasting(trial, "the approximate %s", text);
    finding->reference_remark = "with that operation correctly rounded";
    finding->fault = instruction->flags & FLAG_FLUSH ? FAULT_BUILD_FLAG : finding->fault;
    set_operands(finding, instruction, witness->sources);
    return finding;
}

static void advise(struct trial *trial, struct finding *finding, uint32_t site, const char *fix)
{
    bool prebuilt = is_prebuilt(trial, site);
    finding->fault = prebuilt ? FAULT_LIBRARY : finding->fault;
    finding->fix =
        prebuilt ? "make this call in double precision, where the hardware's approximations are not used" : fix;
}

static void report_out_of_range(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    enum op op = instruction_at(trial, witness->where.site)->op;
    struct finding *finding = blame_under(trial, MEANING_ACCURATE, witness, changes);
    if (!finding)
        return;
    bool circular = op == OP_SINE || op == OP_COSINE;
    add_detail(trial, finding, "range", "%s",
               circular ? "the fast sine and cosine are accurate from -pi to pi, and their error grows with the angle"
                        : "the fast division gives 0 for a divisor above 2^126");
    advise(trial, finding, witness->where.site,
           circular ? "call sinf() or cosf() in a build without -use_fast_math, or reduce the angle first"
                    : "divide with __fdiv_rn(), or with / in a build without -use_fast_math");
}

static void report_missed_integer(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    enum op op = instruction_at(trial, witness->where.site)->op;
    struct finding *finding = blame_under(trial, MEANING_EXACT_INTEGER, witness, changes);
    if (!finding)
        return;
    add_detail(trial, finding, "why", "the error is tiny, but the result is then rounded to an integer or compared");
    advise(trial, finding, witness->where.site,
           op == OP_LOG2          ? "take the exponent with ilogbf(), or call log2f() in a build without -use_fast_math"
           : op == OP_SQUARE_ROOT ? "take the root with __fsqrt_rn(), or build with -prec-sqrt=true"
                                  : "divide with __fdiv_rn(), or build with -prec-div=true");
}

static void search_powers(struct trial *trial)
{
    struct fast_power power;
    struct changes changes = with_true_powers(trial, &power);
    if (changes_matter(&changes)) {
        const char *text = arena_format(&trial->arena, "powf(%s, %s) gave nan, not %s", show(trial, power.base),
                                        show(trial, power.exponent), show(trial, power.truth));
        const struct trail *trail = trail_at(trial, NULL, power.where.site, power.result, "%s", text);
        struct finding *finding =
            blame(trial, (struct cause){&approximation, power.where, trail, .capped = false}, &changes);
        if (finding) {
            finding->message = lasting(trial, "the approximate %s", text);
            finding->reference_remark = "with the accurate powf()";
            finding->operands[0] = power.base;
            finding->operands[1] = power.exponent;
            if (instruction_at(trial, power.where.site)->flags & FLAG_FLUSH)
                finding->fault = FAULT_BUILD_FLAG;
            add_detail(trial, finding, "why",
                       "the fast power is exp2(y * log2(x)), which has no value for a negative x, or for 0 to the 0");
            advise(trial, finding, power.where.site,
                   "call powf() in a build without -use_fast_math, or multiply a whole power out");
        }
    }
    changes_release(&changes);
}

static void search(struct trial *trial)
{
    investigate(trial, &(struct experiment){MEANING_ACCURATE, MEANING_ACCURATE, .report = report_out_of_range});
    investigate(trial,
                &(struct experiment){MEANING_EXACT_INTEGER, MEANING_EXACT_INTEGER,
                                     .run = is_vendors(trial->launch) ? changes_to_specials : changes_beyond_digits,
                                     .report = report_missed_integer});
    search_powers(trial);
}

static bool multiplies_as_tf32(const struct kernel *kernel, uint32_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    const char *product = unknown_product_at(kernel, site);
    if (product)
        return strcasestr(product, ".tf32");
    return op_is_tile(instruction->op) ? instruction->source_type == TYPE_TF32
                                       : instruction->op == OP_MATRIX && instruction->immediate == TYPE_TF32;
}

// Only a note.
static void search_code(struct trial *trial)
{
    uint32_t site = 0;
    while (site < trial->kernel->code.count && !multiplies_as_tf32(trial->kernel, site))
        site++;
    if (site == trial->kernel->code.count)
        return;
    struct finding *finding =
        blame(trial, (struct cause){.kind = &approximation, .where.site = NO_SITE}, &(struct changes){0});
    if (!finding)
        return;
    finding->place = place_of(trial, site);
    finding->message = "the kernel multiplies floats as TF32, which keeps 10 of their 23 fraction bits";
    finding->fault = FAULT_LIBRARY;
    finding->fix = "if that is too few, turn TF32 off: in PyTorch with torch.backends.cudnn.allow_tf32 and "
                   "torch.backends.cuda.matmul.allow_tf32, in JAX with jax_default_matmul_precision, and in NVIDIA's "
                   "libraries with NVIDIA_TF32_OVERRIDE=0";
}

const struct kind approximation = {
    .name = "approximation",
    .summary = "An approximate instruction changed an output",
    .role = ROLE_CAUSE,
    .nudges = true,
    .search = search,
    .search_code = search_code,
};
