// No scout touches an address that its kernel would not, whatever the arguments of the launch.
#include "replay/shadow/observer.h"
#include "tests/support/host.h"
#include "tests/support/seeded.h"
#include "tests/unit/scout_run.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Memory is a few rows with a word for each thread. A pointer is null or the start of a row.
enum { KERNELS = 400, LAUNCHES = 12, POINTERS = 4, VALUES = 4, ROWS = 8, ROW_WORDS = 64, ROW_BYTES = 4 * ROW_WORDS };

struct writing {
    FILE *out;
    uint64_t seed;
    unsigned labels, threads;
};

static unsigned pick(struct writing *writing, unsigned limit)
{
    return seeded_below(&writing->seed, limit);
}

// A word of a pointer's row, or now and then of the row beside it, unless the pointer is null.
static void write_access(struct writing *writing, bool stores, const char *index)
{
    static const int rows[] = {0, 0, 0, 0, 0, 0, 1, -1};
    unsigned pointer = stores ? pick(writing, 2) : POINTERS - 1 - pick(writing, pick(writing, 4) ? 2 : POINTERS);
    unsigned value = pick(writing, VALUES);
    const char *space = pick(writing, 6) ? ".global" : "";
    fprintf(writing->out, "mad.wide.u32 %%at, %s, 4, %%d%u; add.s64 %%at, %%at, %d; setp.ne.u64 %%p, %%d%u, 0;\n",
            index, pointer, rows[pick(writing, COUNT_OF(rows))] * ROW_BYTES, pointer);
    fprintf(writing->out, stores ? "@%%p st%s.u32 [%%at], %%v%u;\n" : "@%%p ld%s.u32 %%v%u, [%%at];\n", space, value);
}

static void write_gather(struct writing *writing)
{
    fprintf(writing->out, "and.b32 %%i, %%v%u, %u;\n", pick(writing, VALUES), writing->threads - 1);
    write_access(writing, false, "%i");
}

// A thread's own words, under branches and in loops that its values decide.
static void write_own(struct writing *writing, unsigned depth)
{
    unsigned choice = pick(writing, depth < 2 ? 7 : 5), label = writing->labels++;
    unsigned first = pick(writing, VALUES), second = pick(writing, VALUES);
    if (choice < 3) {
        write_access(writing, !choice, "%t");
    } else if (choice == 3) {
        fprintf(writing->out, "mad.lo.u32 %%v%u, %%v%u, 3, %%v%u;\n", first, first, second);
    } else if (choice == 4) {
        fprintf(writing->out, "st.local.u32 [slot], %%v%u; ld.local.u32 %%v%u, [slot];\n", first, second);
    } else {
        fprintf(writing->out, "and.b32 %%n%u, %%v%u, 3;\nagain%u: setp.eq.u32 %%p, %%n%u, 0; @%%p bra past%u;\n", depth,
                first, label, depth, label);
        for (unsigned count = 1 + pick(writing, 3); count--;)
            write_own(writing, depth + 1);
        if (choice == 6)
            fprintf(writing->out, "sub.u32 %%n%u, %%n%u, 1; bra again%u;\n", depth, depth, label);
        fprintf(writing->out, "past%u:\n", label);
    }
}

// The kernels have no race: threads meet between statements, but for the lanes of one warp that are in step.
static void write_statement(struct writing *writing)
{
    unsigned choice = pick(writing, 10), first = pick(writing, VALUES), second = pick(writing, VALUES);
    if (choice < 2)
        write_gather(writing);
    else if (choice == 2)
        write_access(writing, false, "%neighbour");
    else if (choice == 3)
        write_access(writing, true, "%t");
    else if (choice == 4)
        fprintf(writing->out, "shfl.sync.bfly.b32 %%v%u, %%v%u, 1, 31, -1;\n", first, second);
    else if (choice == 5)
        fprintf(writing->out,
                "mov.u32 %%i, tile; mad.lo.u32 %%i, %%t, 4, %%i; st.shared.u32 [%%i], %%v%u; bar.sync 0;\n"
                "mov.u32 %%i, tile; mad.lo.u32 %%i, %%neighbour, 4, %%i; ld.shared.u32 %%v%u, [%%i];\n",
                first, second);
    else
        write_own(writing, 0);
    fputs(writing->threads > WARP_SIZE ? "bar.sync 0;\n" : choice >= 5 ? "bar.warp.sync -1;\n" : "", writing->out);
}

static char *write_kernel(struct writing *writing)
{
    char *text;
    size_t size;
    writing->out = open_memstream(&text, &size);
    fprintf(writing->out,
            ".version 8.1\n.target sm_90\n.address_size 64\n"
            ".visible .entry random(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3)\n{\n"
            ".shared .align 4 .b8 tile[%d];\n.local .u32 slot;\n"
            ".reg .b32 %%t, %%neighbour, %%i, %%n<2>, %%v<4>;\n.reg .b64 %%at, %%d<4>;\n.reg .pred %%p;\n"
            "mov.u32 %%t, %%tid.x; xor.b32 %%neighbour, %%t, %u;\n",
            ROW_BYTES, writing->threads - 1);
    for (unsigned i = 0; i < POINTERS; i++)
        fprintf(writing->out, "ld.param.u64 %%d%u, [p%u]; mul.lo.u32 %%v%u, %%t, %u;\n", i, i, i, 2 * i + 1);
    for (unsigned count = 3 + pick(writing, 8); count--;)
        write_statement(writing);
    write_gather(writing);
    // A scout tests every divisor, so it needs all that feeds one.
    for (unsigned i = 0; i < VALUES; i++)
        fprintf(writing->out, "div.u32 %%t, %%t, %%v%u;\n", i);
    fputs("ret;\n}\n", writing->out);
    fclose(writing->out);
    return text;
}

struct footprint {
    struct observer observer;
    const struct kernel *kernel;
    uint64_t start;
    uint64_t threads[ROWS * ROW_WORDS]; // that loaded each word
    unsigned strays;
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)observer, (void)state, (void)site, (void)running;
    return true;
}

static void note(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    struct footprint *footprint = state;
    uint64_t word = (step->address - footprint->start) / sizeof(uint32_t);
    if (step->skipped || op_facts[step->instruction->op].class != CLASS_MEMORY || step->space != SPACE_GLOBAL ||
        page_of(step->address) == MAILBOX || is_invented_address(step->address))
        return;
    if (word >= COUNT_OF(footprint->threads))
        footprint->strays++;
    else if (step->instruction->op == OP_LOAD)
        footprint->threads[word] |= UINT64_C(1) << step->where.thread;
}

// Half of the launches keep their arrays apart. The others take any rows, or none.
static void choose_pointers(struct writing *writing, uint64_t start, uint64_t pointers[POINTERS])
{
    bool apart = pick(writing, 2);
    for (unsigned i = 0; i < POINTERS; i++)
        pointers[i] =
            pick(writing, 6) ? start + (1 + (apart ? i + i / 2 * 2 : pick(writing, ROWS - 2))) * ROW_BYTES : 0;
}

// Returns whether the scout stopped.
static bool hold_to_kernel(struct host *host, const struct scout *scout, const char *text)
{
    struct footprint of_kernel = {{.enter = enter, .step = note, .steps_left = UINT64_MAX},
                                  .start = host->addresses[0]};
    struct footprint of_scout = of_kernel;
    struct replay replay;
    replay_launch(host->kernel, &host->launch, host->snapshot, &of_kernel.observer, &replay);
    cr_assert(!replay.ending && !of_kernel.strays, "%s\n%s", replay.problem, text);
    replay_release(&replay);
    bool stopped = replay_scout(scout, host->launch, host->snapshot, 0, &of_scout.observer, &replay).stopped;
    cr_assert_null(table_get(&replay.written.pages, host->addresses[0]), "the scout stores:\n%s", text);
    replay_release(&replay);
    for (size_t word = 0; word < COUNT_OF(of_scout.threads); word++)
        of_scout.strays += (of_scout.threads[word] & ~of_kernel.threads[word]) != 0;
    cr_assert_eq(of_scout.strays, 0, "%u strays:\n%s", of_scout.strays, text);
    return stopped;
}

Test(scout, touches_only_what_its_kernel_does_with_aliased_null_and_changing_arguments)
{
    unsigned guarded = 0, stopped = 0;
    for (unsigned seed = 0; seed < KERNELS; seed++) {
        struct writing writing = {.seed = seed, .threads = seed % 2 ? WARP_SIZE : ROW_WORDS};
        uint32_t words[ROWS * ROW_WORDS];
        uint64_t pointers[POINTERS];
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = (uint32_t)seeded_next(&writing.seed);
        char *text = write_kernel(&writing);
        struct host host;
        host_open(&host, text,
                  &(struct gpu_launch){.kernel = "random",
                                       .blocks = 1,
                                       .threads = writing.threads,
                                       .input = words,
                                       .input_size = sizeof words});
        host.launch.parameters = (const uint8_t *)pointers;
        host.launch.parameters_size = sizeof pointers;
        choose_pointers(&writing, host.addresses[0], pointers);
        struct scout scout = scout_write(&(struct scout_request){host.kernel, host.launch.parameters, sizeof pointers,
                                                                 writing.threads, .architecture = 90});
        cr_assert_not_null(scout.text, "%s\n%s", scout.refusal, text);
        if (seed % 16 == 0)
            keep_text(&scout);
        for (unsigned launch = 0; launch < LAUNCHES; launch++) {
            stopped += hold_to_kernel(&host, &scout, text);
            guarded += scout.may_stop;
            choose_pointers(&writing, host.addresses[0], pointers);
        }
        host_close(&host);
        free(scout.text);
        free(text);
    }
    cr_log_info("%u launches, %u with checks, %u stopped", KERNELS * LAUNCHES, guarded, stopped);
    // Scouts that always stopped, or never had to, would pass the rest.
    cr_expect_geq(stopped, guarded / 5);
    cr_expect_leq(stopped, guarded * 3 / 5);
    cr_expect_geq(guarded, KERNELS * LAUNCHES / 4);
}
