#include "tests/conformance/exhaustive.h"

#include "ieee/approximate.h"
#include "replay/probe.h"
#include "tests/conformance/forms.h"
#include "tests/support/host.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// Each thread folds the results of a run of inputs into one digest, in which any one wrong result shows.
enum { RUN = 1 << 12, MULTIPLIER = 1000003, SHOWN = 4 };

#define FLOAT(instruction) instruction " %y, %x;"
#define HIGH_WORD(instruction) "mov.b64 %wide, {0, %x}; " instruction " %wide, %wide; mov.b64 {%low, %y}, %wide;"
#define HALF(instruction) "cvt.u16.u32 %half, %x; " instruction " %half, %half; cvt.u32.u16 %y, %half;"
#define ROW(kind, instruction, function, type) \
    { \
        instruction, kind(instruction), APPROXIMATE_##function, TYPE_##type \
    }

static const struct row {
    const char *instruction, *statements;
    enum approximation function;
    enum type type;
} rows[] = {
    ROW(FLOAT, "rcp.approx.ftz.f32", RECIPROCAL, F32),
    ROW(FLOAT, "sqrt.approx.ftz.f32", SQUARE_ROOT, F32),
    ROW(FLOAT, "rsqrt.approx.ftz.f32", RECIPROCAL_ROOT, F32),
    ROW(FLOAT, "ex2.approx.ftz.f32", EXP2, F32),
    ROW(FLOAT, "lg2.approx.ftz.f32", LOG2, F32),
    ROW(FLOAT, "sin.approx.ftz.f32", SINE, F32),
    ROW(FLOAT, "cos.approx.ftz.f32", COSINE, F32),
    ROW(FLOAT, "tanh.approx.f32", TANH, F32),
    ROW(HIGH_WORD, "rcp.approx.ftz.f64", RECIPROCAL, F64),
    ROW(HIGH_WORD, "rsqrt.approx.ftz.f64", RECIPROCAL_ROOT, F64),
    ROW(HALF, "ex2.approx.f16", EXP2, F16),
    ROW(HALF, "ex2.approx.ftz.bf16", EXP2, BF16),
    ROW(HALF, "tanh.approx.f16", TANH, F16),
    ROW(HALF, "tanh.approx.bf16", TANH, BF16),
};

struct sweep {
    const struct row *row;
    const uint32_t *digests;
    atomic_size_t differences;
};

static void check_run(size_t index, void *context)
{
    struct sweep *sweep = context;
    const struct row *row = sweep->row;
    uint32_t values[RUN], digest = 0;
    for (uint32_t i = 0; i < RUN; i++)
        values[i] = (uint32_t)index * RUN + i;
    if (row->type == TYPE_F32)
        approximate_with(512, row->function, values, values, RUN);
    for (uint32_t i = 0; i < RUN; i++)
        digest =
            digest * MULTIPLIER + (row->type == TYPE_F32   ? values[i]
                                   : row->type == TYPE_F64 ? approximate_high_word(row->function, values[i])
                                                           : approximate_half(row->function, row->type, values[i]));
    if (digest != sweep->digests[index] && sweep->differences++ < SHOWN)
        printf("%s: the GPU differs among the %d inputs from %08zx\n", row->instruction, RUN, index * RUN);
}

static bool row_holds(const struct row *row, uint64_t *compared)
{
    struct arena arena = {0};
    size_t runs = (size_t)(UINT64_C(1) << MIN(type_bits(row->type), 32)) / RUN;
    unsigned threads = (unsigned)MIN(runs, FORM_THREADS);
    const char *ptx = arena_format(
        &arena,
        "%s.visible .entry sweep(.param .u64 unused, .param .u64 out)\n{\n"
        ".reg .b16 %%half; .reg .b32 %%run, %%x, %%y, %%low, %%digest; .reg .b64 %%wide; .reg .pred %%more;\n"
        "mov.u32 %%x, %%ctaid.x; mov.u32 %%y, %%tid.x; mad.lo.u32 %%run, %%x, %u, %%y;\n"
        "mul.lo.u32 %%x, %%run, %d; mov.u32 %%digest, 0;\n"
        "next: %s mad.lo.u32 %%digest, %%digest, %d, %%y;\n"
        "add.u32 %%x, %%x, 1; and.b32 %%y, %%x, %d; setp.ne.u32 %%more, %%y, 0; @%%more bra next;\n"
        "ld.param.u64 %%wide, [out]; mad.wide.u32 %%wide, %%run, 4, %%wide; st.global.b32 [%%wide], %%digest;\n}\n",
        form_header(&(struct form){0}), threads, RUN, row->statements, MULTIPLIER, RUN - 1);
    uint32_t *digests = arena_allocate(&arena, runs, sizeof *digests);
    gpu_run(&(struct gpu_launch){gpu_load(ptx), "sweep", (unsigned)runs / threads, threads, digests, digests,
                                 sizeof *digests, runs * sizeof *digests, .in_place = false});
    struct sweep sweep = {row, digests, 0};
    in_parallel(runs, check_run, &sweep);
    arena_release(&arena);
    *compared += runs * RUN;
    return !sweep.differences;
}

static bool probe_holds(void)
{
    static uint32_t words[PROBE_WORDS];
    probe_inputs(words);
    gpu_run(&(struct gpu_launch){gpu_load(probe_ptx), PROBE_KERNEL, PROBE_BLOCKS, PROBE_THREADS, words, words,
                                 sizeof words, sizeof words, .in_place = true});
    const char *mismatch = probe_mismatch(words);
    if (mismatch)
        printf("%s: the probe differs\n", mismatch);
    return !mismatch;
}

bool approximations_hold(void)
{
    size_t failed = !probe_holds();
    uint64_t compared = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        failed += !row_holds(&rows[i], &compared);
    printf("conformance: %zu approximate instructions on every input: %llu results compared, %zu failed\n",
           COUNT_OF(rows), (unsigned long long)compared, failed);
    return !failed;
}
