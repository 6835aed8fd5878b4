// The front end for machine code, on listings that stand in for nvdisasm's. The conformance suite and the random
// kernels hold real listings to a GPU.
#include "cli/commands.h"
#include "kernel/image/containers.h"
#include "kernel/image/cubin.h"
#include "kernel/image/listings.h"
#include "kernel/image/nvdisasm.h"
#include "scout/scan.h"
#include "tests/support/host.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { THREADS = 64 };

static struct arena arena;
static struct program *program;
static const char *name;
static size_t line_count;

static void open_cubin(void)
{
    struct image file;
    code_list code = {0};
    name_list names = {0};
    cr_assert_null(map_file("tests/images/bare.cubin", &file));
    cr_assert_null(image_find_code(&arena, file.bytes, file.size, 0, &code));
    cr_assert_null(cubin_kernel_names(&arena, code.items, &names));
    name = names.items[0];
    program = program_open(code.items, 1);
    struct cubin *cubin = cubin_open(code.items);
    line_count = cubin_section(cubin, cubin_function(cubin, name)->text)->size / SASS_BYTES;
    cubin_close(cubin);
    free(code.items);
    free(names.items);
}

TestSuite(sass, .init = open_cubin);

// The lines turn R0, the thread's number, into R4, which it stores.
static const char *listing_of(const char *lines)
{
    const char *text = arena_format(&arena,
                                    "0\nS2R R0, SR_TID.X\n%s\nLDC.64 R2, c[0x0][0x218]\nIMAD.WIDE R2, R0, 0x4, R2\n"
                                    "STG.E desc[UR4][R2.64], R4\nEXIT\n",
                                    lines);
    size_t count = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        count++;
    cr_assert(count <= line_count + 1);
    for (; count <= line_count; count++)
        text = arena_format(&arena, "%sNOP\n", text);
    return text;
}

// Returns why the replay did not finish, or NULL.
static const char *replay_lines(const char *listing, uint32_t out[THREADS])
{
    struct host host;
    struct replay replay;
    struct kernel *kernel = program_machine_kernel(program, name, listing);
    kernel->parameter_size = sizeof host.addresses;
    host_open_kernel(
        &host, kernel,
        &(struct gpu_launch){.blocks = 1, .threads = THREADS, .input_size = 4, .output_size = 4 * THREADS});
    struct replay_request request = host_request(&host);
    request.budget = 1 << 16;
    replay_run(&request, &replay);
    host_output(&host, &replay, out);
    const char *problem = replay.ending ? arena_text(&arena, replay.problem) : NULL;
    replay_release(&replay);
    host_close(&host);
    return problem;
}

#define LISTING_TEST(title, lines, expression) \
    Test(sass, title) \
    { \
        uint32_t out[THREADS]; \
        const char *problem = replay_lines(listing_of(lines), out); \
        cr_assert_null(problem, "%s", problem); \
        for (uint32_t t = 0; t < THREADS; t++) \
            cr_assert_eq(out[t], (uint32_t)(expression), "thread %u stored %#x", t, out[t]); \
    }

LISTING_TEST(a_guarded_write_keeps_the_old_value_in_other_lanes,
             "MOV R4, 0x7\nISETP.GT.AND P0, PT, R0, 0x9, PT\n@P0 IADD3 R4, R0, R0, RZ", t > 9 ? 2 * t : 7)
LISTING_TEST(a_value_outlives_a_change_of_its_guard,
             "MOV R4, 0x7\nISETP.GT.AND P0, PT, R0, 0x9, PT\n@P0 MOV R4, 0x8\nISETP.GT.AND P0, PT, R0, -0x1, PT\n"
             "@P0 IADD3 R5, R4, RZ, RZ\nMOV R4, R5",
             t > 9 ? 8 : 7)
LISTING_TEST(a_line_may_write_its_own_guard,
             "ISETP.GT.AND P0, PT, R0, 0x3, PT\nMOV R4, RZ\n@P0 IADD3 R4, P0, R0, 0x1, RZ\n@P0 MOV R4, 0x63",
             t > 3 ? t + 1 : 0)
LISTING_TEST(one_lane_sets_a_uniform_register_for_its_warp,
             "UCGABAR_ARV\nUMOV UR8, 0x63\nISETP.NE.AND P0, PT, R0, 0x25, PT\n@!P0 R2UR UR8, R0\nMOV R4, UR8",
             t / 32 == 1 ? 0x25 : 0x63)
LISTING_TEST(three_terms_carry_twice,
             "MOV R5, 0xffffffff\nIADD3 RZ, P0, P1, R5, R5, R0\nIADD3.X R4, RZ, RZ, RZ, P0, P1",
             (UINT64_C(0x1fffffffe) + t) >> 32)
LISTING_TEST(an_unknown_instruction_that_no_lane_runs_is_harmless,
             "ISETP.LT.AND P0, PT, R0, RZ, PT\n@P0 PMTRIG 0x1\nMOV R4, R0", t)
// Each warp waits at a barrier of its own, which would never open if it expected the whole block.
LISTING_TEST(one_register_holds_a_barriers_count_and_number,
             "LEA.HI R4, R0, 0x200001, RZ, 0x1b\nBAR.SYNC.DEFER_BLOCKING R4, R4\nBAR.SYNC.DEFER_BLOCKING 0x0",
             0x200001 + t / 32)
LISTING_TEST(a_barriers_count_may_be_in_a_register,
             "MOV R4, 0x20\nISETP.GT.AND P0, PT, R0, 0x1f, PT\n@P0 BAR.SYNC.DEFER_BLOCKING 0x1, R4\n"
             "BAR.SYNC.DEFER_BLOCKING 0x0",
             32)

// The first warp's store comes later in the code than the second's load.
LISTING_TEST(
    a_warpgroup_waits_for_all_its_warps,
    "ISETP.GT.AND P0, PT, R0, 0x1f, PT\nMOV R5, 0x7\n@!P0 BRA 0x80\nWARPGROUP.ARRIVE\nWARPGROUP.WAIT\nLDS R4, [0x10]\n"
    "BRA 0xa0\nSTS [0x10], R5\nBRA 0x40",
    7)
// Only the first lane of the first warp waits. The others must not get past it to their load.
LISTING_TEST(
    a_lane_that_waits_for_a_phase_holds_its_warp_back,
    "UMOV UR6, 0x1fffc0\nUMOV UR7, 0x7fff0000\nSYNCS.EXCH.64 URZ, [URZ], UR6\nISETP.GT.AND P0, PT, R0, 0x1f, PT\n"
    "ISETP.EQ.AND P1, PT, R0, RZ, PT\n@P0 BRA 0xb0\n@P1 SYNCS.PHASECHK.TRANS64.TRYWAIT P2, [URZ], RZ\nLDS R4, "
    "[0x10]\nBRA 0xe0\n"
    "NOP\nMOV R4, 0x7\nSTS [0x10], R4\nSYNCS.ARRIVE.TRANS64.A1T0 RZ, [URZ], RZ",
    7)

Test(sass, what_is_not_understood_stops_the_replay_by_name)
{
    static const char *const cases[][2] = {{"UTMALDG.2D.GATHER4 [UR8], [UR4]", "UTMALDG.2D.GATHER4"},
                                           {"FMUL.D2 R4, R0, R0", "FMUL.D2"},
                                           {"POPC R4, |R0|", "POPC"},
                                           {"MOV R4, R0, R0", "MOV"},
                                           {"S2R R4, SR_PM0", "SR_PM0"},
                                           {"LDC R4, c[0x0][0x118]", "c[0x0][0x118]"},
                                           {"BRA 0x7770", "leaves its function"},
                                           {"CALL.ABS.NOINC R8", "another section"}};
    uint32_t out[THREADS];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = replay_lines(listing_of(cases[i][0]), out);
        cr_expect(problem && strstr(problem, cases[i][1]), "%s: %s", cases[i][0], problem);
    }
    cr_expect(strstr(replay_lines("0\nEXIT\n", out), "does not fit"));
}

Test(sass, the_scan_knows_the_types_and_constants_behind_an_unknown_instruction)
{
    const char *lines[] = {"PMTRIG 0x1\nFMUL R4, R0, R0", "PMTRIG 0x1\nMOV R5, 0xff800000\nFMUL R4, R0, R5"};
    uint32_t patterns[COUNT_OF(lines)];
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct kernel *kernel = program_machine_kernel(program, name, listing_of(lines[i]));
        cr_assert_not_null(kernel_obstacle(kernel));
        patterns[i] = scan_choose(kernel, NULL, 0);
        kernel_free(kernel);
    }
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++) {
        bool is_float = scan_patterns[i].type == TYPE_F32;
        cr_expect_eq(patterns[0] >> i & 1, is_float, "pattern %u", i);
        cr_expect_eq(patterns[1] >> i & 1, is_float && scan_patterns[i].bits != 0xff800000, "pattern %u", i);
    }
}

Test(sass, the_scan_looks_for_the_inputs_and_sums_of_an_unknown_product)
{
    const char *lines[] = {"HGMMA.32x8x16.F32.BF16 R24, gdesc[UR4], R24", "HGMMA.32x8x16.F32 R24, gdesc[UR4], R24",
                           "HGMMA.32x8x8.F32.TF32 R24, gdesc[UR4], R24"};
    const enum type inputs[] = {TYPE_BF16, TYPE_F16, TYPE_F32};
    for (size_t line = 0; line < COUNT_OF(lines); line++) {
        struct kernel *kernel = program_machine_kernel(program, name, listing_of(lines[line]));
        uint32_t patterns = scan_choose(kernel, NULL, 0);
        for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
            cr_expect_eq(patterns >> i & 1, scan_patterns[i].type == TYPE_F32 || scan_patterns[i].type == inputs[line],
                         "%s, pattern %u", lines[line], i);
        kernel_free(kernel);
    }
}

Test(sass, a_damaged_listing_replays_or_says_why_not)
{
    static const char letters[] = "RPUZT0129x,.[]|-!@+ c";
    const char *clean =
        listing_of("I2F.RP R5, R0\nMUFU.RCP R5, -|R5|\n@!P0 HFMA2 R4, R5.H0_H1, 1, 1, R0\nSHFL.UP P0, R4, R4, 0x1, RZ\n"
                   "LDS.64 R6, [R0+UR4+0x8]\nCALL.REL.NOINC 0x80\nLEA.HI.X R4, ~R4, c[0x0][0x4], RZ, 0x2, P0");
    uint64_t seed = 1;
    unsigned refused = 0, rounds = 2000;
    for (unsigned round = 0; round < rounds; round++) {
        uint32_t out[THREADS];
        char *text = arena_text(&arena, clean);
        for (unsigned change = 0; change < 2; change++) {
            char *at = &text[seeded_below(&seed, (unsigned)(strstr(clean, "EXIT") - clean))];
            *at = *at == '\n' ? *at : letters[seeded_below(&seed, sizeof letters - 1)];
        }
        const char *problem = replay_lines(text, out);
        cr_assert(!problem || *problem);
        refused += problem != NULL;
    }
    cr_assert(refused > rounds / 2);
}

Test(sass, a_damaged_cubin_gives_a_kernel_or_none)
{
    struct image file;
    cr_assert_null(map_file("tests/images/lines.cubin", &file));
    const char *listing =
        listing_of("LDC R4, c[0x2][R0]\nULDC.64 UR4, c[0x4][0x0]\nLDC R4, c[0x3][R4+0x4]\nBRX R4 -0x50");
    uint8_t *bytes = allocate(file.size, 1);
    uint64_t seed = 1;
    unsigned found = 0, rounds = 3000;
    for (unsigned round = 0; round < rounds; round++) {
        memcpy(bytes, file.bytes, file.size);
        for (unsigned change = 0; change < 8; change++)
            bytes[seeded_below(&seed, (unsigned)file.size)] = (uint8_t)seeded_next(&seed);
        struct program *damaged = program_open(&(struct code){CODE_SASS, 90, (char *)bytes, .size = file.size}, 1);
        struct kernel *kernel = program_machine_kernel(damaged, name, listing);
        cr_assert(!kernel || kernel_obstacle(kernel));
        found += kernel && !kernel->problem;
        kernel_free(kernel);
        program_close(damaged);
    }
    cr_assert(found && found < rounds);
    free(bytes);
    unmap_file(file);
}

// A folder that is the PATH and the cache, with a script for an nvdisasm.
static const char *use_nvdisasm(const char *folder, const char *script)
{
    const char *path = arena_format(&arena, "%s/nvdisasm", folder);
    FILE *file = fopen(path, "w");
    fprintf(file, "#!/bin/sh\n%s\n", script);
    fclose(file);
    chmod(path, S_IRWXU);
    setenv("PATH", folder, true);
    setenv("XDG_CACHE_HOME", folder, true);
    struct kernel *kernel = program_machine_kernel(program, name, NULL);
    const char *problem = arena_text(&arena, kernel_obstacle(kernel));
    kernel_free(kernel);
    return problem;
}

Test(sass, the_oldest_listing_makes_room)
{
    static const uint8_t bytes[16] = {1};
    char folder[] = "/tmp/fpwatch-XXXXXX";
    setenv("XDG_CACHE_HOME", mkdtemp(folder), true);
    struct machine_code piece = {bytes, sizeof bytes, "NOP"};
    cr_assert_null(listing_find(&arena, "SM90a", &piece));
    const char *paths[] = {arena_format(&arena, "%s/fpwatch/old.sass", folder),
                           arena_format(&arena, "%s/fpwatch/new.sass", folder),
                           arena_format(&arena, "%s/fpwatch/other", folder)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int file = creat(paths[i], S_IRUSR | S_IWUSR);
        cr_assert_eq(ftruncate(file, 200 << 20), 0);
        futimens(file, (struct timespec[]){{0, 0}, {i == 1 ? 2000 : 1000, 0}});
        close(file);
    }
    listing_keep(&arena, "SM90a", &piece);
    cr_expect_str_eq(listing_find(&arena, "SM90a", &piece), "NOP");
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_expect_eq(unlink(paths[i]) == 0, i > 0, "%s", paths[i]);
}

Test(sass, an_nvdisasm_that_was_started_early_reads_the_code_that_comes_later)
{
    static const uint64_t nops[][2] = {{0x7918, 0xfc00000000000}, {0x7918, 0xfc00000000000}, {0x7918, 0xfc00000000000}};
    const char *nvdisasm = nvdisasm_find(&arena);
    if (!nvdisasm)
        cr_skip_test("nvdisasm was not found");
    for (size_t call = 0; call < 6; call++) {
        struct machine_code piece = {(const uint8_t *)nops, (call % COUNT_OF(nops) + 1) * sizeof *nops, NULL};
        char *early = nvdisasm_run_early_starter(nvdisasm, "SM90a", &piece);
        cr_assert_eq(early != NULL, call > 0);
        char *plain = early ? nvdisasm_run(nvdisasm, "SM90a", &piece, 1) : NULL;
        cr_assert(!early || (strstr(early, "NOP") && strcmp(early, plain) == 0), "%s", early);
        free(early);
        free(plain);
    }
}

Test(sass, nvdisasm_runs_once_for_a_kernel_and_its_failures_are_told)
{
    char folder[] = "/tmp/fpwatch-sass-XXXXXX";
    cr_assert(mkdtemp(folder));
    const char *failing = "echo 'nvdisasm error : Illegal instruction' >&2; exit 1";
    const char *working = arena_format(
        &arena, "i=0; while [ $i -lt %zu ]; do printf ' /*%%04x*/ EXIT ;\\n' $((16 * i)); i=$((i + 1)); done",
        line_count);
    cr_expect(strstr(use_nvdisasm(folder, failing), "Illegal instruction"));
    cr_expect(strstr(use_nvdisasm(folder, "echo ' /*0000*/ EXIT ;'"), "left out instructions"));
    cr_expect_null(use_nvdisasm(folder, working));
    cr_expect_null(use_nvdisasm(folder, failing));
    cr_assert_eq(system(arena_format(&arena, "for f in %s/fpwatch/*; do echo NOP >>$f; done", folder)), 0);
    cr_expect(use_nvdisasm(folder, failing), "a damaged cache file was believed");
    cr_assert_eq(system(arena_format(&arena, "/bin/rm -r %s", folder)), 0);
}
