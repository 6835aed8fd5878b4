// Seeded kernels of index arithmetic, accesses and branches, whose shortcuts must do what each lane does alone.
#include "replay/shadow/observer.h"
#include "tests/support/host.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KERNELS = 1000, STATEMENTS = 40, REGISTERS = 64, RECENT = 5, BYTES = 1 << 17, SHARED_BYTES = 1 << 15 };

enum { SCRIPTED_BLOCKS = 32 }; // small blocks come in groups that are large enough for a script

struct author {
    FILE *text;
    uint64_t seed;
    unsigned words, longs, labels; // how many have been written
};

static unsigned recent(struct author *author, unsigned written)
{
    return (written - 1 - seeded_below(&author->seed, RECENT)) % REGISTERS;
}

static unsigned fresh(struct author *author, unsigned *written)
{
    return seeded_below(&author->seed, 6) ? (*written)++ % REGISTERS : recent(author, *written);
}

// Copies a pattern, with R and D for a word and a long to write, r and d for ones to read, p for a predicate, and k for
// a constant, each after a $.
static void write_pattern(struct author *author, const char *pattern)
{
    static const long long constants[] = {0,   1,          2,          3,           4,         16,   31,
                                          32,  33,         63,         100,         255,       1024, -1,
                                          -40, 0x7fffffe0, 0x7fffffff, -0x7fffffff, 0x1000000, -300};
    unsigned words = author->words, longs = author->longs;
    for (; *pattern; pattern++) {
        switch (*pattern == '$' ? *++pattern : 0) {
        case 'R': fprintf(author->text, "%%r%u", fresh(author, &author->words)); break;
        case 'D': fprintf(author->text, "%%d%u", fresh(author, &author->longs)); break;
        case 'r': fprintf(author->text, "%%r%u", recent(author, words)); break;
        case 'd': fprintf(author->text, "%%d%u", recent(author, longs)); break;
        case 'p': fprintf(author->text, "%%p%u", seeded_below(&author->seed, 2)); break;
        case 'k': fprintf(author->text, "%lld", constants[seeded_below(&author->seed, COUNT_OF(constants))]); break;
        default: fputc(*pattern, author->text);
        }
    }
}

static const char *pick(struct author *author, const char *const *choices, size_t count)
{
    return choices[seeded_below(&author->seed, (unsigned)count)];
}
#define PICK(author, choices) pick(author, choices, COUNT_OF(choices))

static void write_arithmetic(struct author *author)
{
    static const char *const patterns[] = {"mov.u32 $R, %tid.x",
                                           "mov.u32 $R, %tid.y",
                                           "mov.u32 $R, %tid.z",
                                           "mov.u32 $R, %t",
                                           "add.s32 $R, %t, $k",
                                           "mov.u32 $R, %ctaid.x",
                                           "mad.lo.s32 $R, %ctaid.x, 64, %t",
                                           "mov.u32 $R, $k",
                                           "mov.b32 $R, $r",
                                           "add.s32 $R, $r, $r",
                                           "add.s32 $R, $r, $k",
                                           "sub.s32 $R, $r, $k",
                                           "sub.s32 $R, $r, $r",
                                           "mul.lo.s32 $R, $r, $k",
                                           "mad.lo.s32 $R, $k, $r, $r",
                                           "mul.lo.u32 $R, $r, $r",
                                           "shl.b32 $R, $r, 2",
                                           "shl.b32 $R, $r, $r",
                                           "shl.b32 $R, $r, 24",
                                           "shr.s32 $R, $r, 1",
                                           "shr.u32 $R, $r, $r",
                                           "cvt.u32.u64 $R, $d",
                                           "selp.b32 $R, $r, $k, $p",
                                           "cvt.s64.s32 $D, $r",
                                           "cvt.u64.u32 $D, $r",
                                           "cvt.u64.s32 $D, $r",
                                           "cvt.s64.u32 $D, $r",
                                           "mul.wide.s32 $D, $r, $k",
                                           "mul.wide.u32 $D, $r, $k",
                                           "mad.wide.s32 $D, $r, 4, $d",
                                           "add.s64 $D, $d, $d",
                                           "add.s64 $D, $d, $k",
                                           "sub.s64 $D, $d, $k",
                                           "sub.s64 $D, $d, $d",
                                           "shl.b64 $D, $d, 3",
                                           "shl.b64 $D, $d, $r",
                                           "mul.lo.s64 $D, $d, $k",
                                           "mad.lo.u64 $D, $d, $d, $d",
                                           "mov.b64 $D, $d",
                                           "@$p add.s32 $r, $r, $k",
                                           "@!$p mov.u32 $r, %tid.x",
                                           "and.pred $p, $p, $p",
                                           "mov.pred $p, $p"};
    write_pattern(author, PICK(author, patterns));
    fprintf(author->text, ";\nmad.lo.u32 %%h, %%h, 31, %%r%u; mad.lo.u64 %%sum, %%sum, 33, %%d%u;\n",
            (author->words - 1) % REGISTERS, (author->longs - 1) % REGISTERS);
}

static void write_comparison(struct author *author)
{
    static const char *const relations[] = {"lt", "le", "eq", "ne", "ge", "gt"};
    static const char *const operands[] = {"s32 $p, $r, $k", "u32 $p, $r, $k",       "s32 $p, $k, $r",
                                           "u32 $p, %t, $k", "u32 $p, %ctaid.x, $k", "s32 $p, $r, $r",
                                           "s64 $p, $d, $k", "u64 $p, $d, $d",       "u32 $p, %tid.x, $k"};
    fprintf(author->text, "setp.%s.", PICK(author, relations));
    write_pattern(author, PICK(author, operands));
    write_pattern(author, ";\nselp.u32 %a, 1, 2, $p; mad.lo.u32 %h, %h, 3, %a;\n");
}

static void write_access(struct author *author, unsigned width)
{
    static const char *const types[] = {"u8", "s8", "u16", "s16", "u32", "u32", "u32", "u32", "u64"};
    const char *type = PICK(author, types);
    unsigned size = (unsigned)strtoul(type + 1, NULL, 10) / 8, kind = seeded_below(&author->seed, 8);
    unsigned steps[] = {0, 1, 1, 1, 1, 2}, pitches[] = {0, 1, width, width, width + 1, 256};
    unsigned step = steps[seeded_below(&author->seed, COUNT_OF(steps))];
    unsigned pitch = pitches[seeded_below(&author->seed, COUNT_OF(pitches))];
    bool stores = kind & 1, shared = kind & 2, generic = kind >= 4 && seeded_below(&author->seed, 2);
    fprintf(author->text, "mul.lo.u32 %%a, %%tid.y, %u; mad.lo.u32 %%a, %%tid.x, %u, %%a; add.s32 %%a, %%a, %u;\n",
            pitch, step, seeded_below(&author->seed, 2) * seeded_below(&author->seed, 1100));
    fprintf(author->text, "mad.wide.u32 %%at, %%a, %u, %s;\n", size,
            !shared   ? (stores ? "%out" : "%in")
            : generic ? "%window"
                      : "%tile");
    write_pattern(author, seeded_below(&author->seed, 4) ? "" : "@$p ");
    fprintf(author->text, "%s%s.%s ", stores ? "st" : "ld", generic ? "" : shared ? ".shared" : ".global", type);
    write_pattern(author, stores ? (size == 8 ? "[%at], $d;\n" : "[%at], $r;\n")
                                 : (size == 8 ? "$d, [%at];\n" : "$r, [%at];\n"));
}

static void write_statements(struct author *author, unsigned count, unsigned depth, unsigned width)
{
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = seeded_below(&author->seed, 40), label = author->labels++;
        if (kind < 22) {
            write_arithmetic(author);
        } else if (kind < 27) {
            write_comparison(author);
        } else if (kind < 34) {
            write_access(author, width);
        } else if (kind < 38 && depth < 2) {
            write_comparison(author);
            write_pattern(author, "@$p ");
            fprintf(author->text, "bra L%u;\n", label);
            write_statements(author, count / 8 + 2, depth + 1, width);
            fprintf(author->text, "L%u:\n", label);
        } else if (kind == 38 && depth < 2) {
            fprintf(author->text, "mov.u32 %%i%u, 0;\nL%u:\n", depth, label);
            write_statements(author, 4, depth + 1, width);
            fprintf(author->text, "add.u32 %%i%u, %%i%u, 1; setp.lt.u32 %%again, %%i%u, 3; @%%again bra L%u;\n", depth,
                    depth, depth, label);
        } else if (!depth) {
            write_pattern(author, seeded_below(&author->seed, 4) ? "bar.sync 0;\n" : "@$p bra END;\n");
        }
    }
}

static char *write_kernel(uint64_t seed, unsigned width)
{
    char *text;
    size_t size;
    struct author author = {open_memstream(&text, &size), seed, REGISTERS, REGISTERS, 0};
    fprintf(author.text,
            ".version 8.1\n.target sm_90\n.address_size 64\n"
            ".visible .entry ramps(.param .u64 input, .param .u64 output)\n{\n"
            ".shared .align 8 .b8 tile[%d];\n.reg .b32 %%t, %%a, %%h, %%i<2>, %%r<%d>;\n"
            ".reg .b64 %%in, %%out, %%tile, %%window, %%at, %%sum, %%d<%d>;\n.reg .pred %%p<2>, %%again;\n"
            "ld.param.u64 %%in, [input]; ld.param.u64 %%out, [output];\n"
            "mov.u64 %%tile, tile; cvta.shared.u64 %%window, %%tile;\n"
            "mad.lo.u32 %%t, %%tid.y, %%ntid.x, %%tid.x;\n",
            SHARED_BYTES, REGISTERS, REGISTERS);
    write_statements(&author, STATEMENTS, 0, width);
    fprintf(author.text,
            "mul.lo.u32 %%a, %%ntid.x, %%ntid.y; mad.lo.u32 %%a, %%a, %%tid.z, %%t;\n"
            "mul.lo.u32 %%i0, %%ntid.x, %%ntid.y; mul.lo.u32 %%i0, %%i0, %%ntid.z;\n"
            "mad.lo.u32 %%a, %%ctaid.x, %%i0, %%a; mad.wide.u32 %%at, %%a, 16, %%out;\n"
            "st.global.u64 [%%at+%d], %%sum; st.global.u32 [%%at+%d], %%h;\nEND:\nret;\n}\n",
            BYTES / 2, BYTES / 2 + 8);
    fclose(author.text);
    return text;
}

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    return (void)observer, (void)state, (void)site, (void)running, true;
}

static void step(struct observer *observer, void *state, struct lane_step *lane)
{
    (void)observer, (void)state, (void)lane;
}

static bool same_memory(const struct memory *first, const struct memory *second)
{
    bool same = first->pages.entries.count == second->pages.entries.count;
    TABLE_EACH(entry, first->pages) {
        const struct page *one = entry->value, *other = table_get(&second->pages, entry->key);
        same = same && other && memcmp(one->bytes, other->bytes, sizeof one->bytes) == 0 &&
               memcmp(one->written, other->written, sizeof one->written) == 0;
    }
    return same;
}

Test(replay_ramps, shortcuts_agree_with_single_lanes)
{
    static const uint32_t shapes[][3] = {{256, 1, 1}, {96, 1, 1}, {70, 1, 1}, {1, 1, 1},  {32, 8, 1},
                                         {16, 16, 1}, {8, 8, 1},  {10, 7, 1}, {1, 64, 1}, {16, 2, 3},
                                         {64, 16, 1}, {32, 1, 2}, {64, 1, 1}, {16, 4, 1}, {40, 1, 1}};
    static uint32_t input[BYTES / sizeof(uint32_t)];
    for (uint64_t i = 0, seed = 0; i < COUNT_OF(input); i++)
        input[i] = (uint32_t)seeded_next(&seed);
    unsigned finished = 0;
    for (unsigned seed = 0; seed < KERNELS; seed++) {
        const uint32_t *shape = shapes[seed % COUNT_OF(shapes)];
        char *text = write_kernel(seed, shape[0]);
        struct host host;
        host_open(&host, text,
                  &(struct gpu_launch){.kernel = "ramps",
                                       .blocks = shape[0] * shape[1] * shape[2] <= 64 ? SCRIPTED_BLOCKS : 2,
                                       .threads = 1,
                                       .input = input,
                                       .input_size = BYTES,
                                       .output_size = BYTES});
        memcpy(host.launch.block, shape, sizeof host.launch.block);
        struct replay_request request = host_request(&host);
        struct replay lanes, shortcuts;
        request.observer = &(struct observer){.enter = enter, .step = step, .steps_left = UINT64_MAX};
        replay_run(&request, &lanes);
        request.observer = NULL;
        for (request.simd = SIMD_PORTABLE; request.simd <= SIMD_AVX512; request.simd++) {
            replay_run(&request, &shortcuts);
            cr_assert(lanes.ending == shortcuts.ending &&
                          (lanes.ending || same_memory(&lanes.written, &shortcuts.written)),
                      "seed %u, SIMD path %d: %s%s\n%s", seed, request.simd, lanes.problem, shortcuts.problem, text);
            replay_release(&shortcuts);
        }
        finished += lanes.ending == ENDING_FINISHED;
        replay_release(&lanes);
        host_close(&host);
        free(text);
    }
    cr_assert_gt(finished, KERNELS * 3 / 4, "only %u kernels ran to their end", finished);
}
