// Hopper's wgmma, bulk copies, mbarriers and clusters: replay against a GPU, live or recorded.
#include "tests/hopper/cases.h"
#include "tests/support/code_file.h"
#include "tests/support/host.h"
#include "tests/support/recording.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDED_BLOCKS = 12, SHOWN = 3, DRIVER_MAPS = 10000 };

static const char usage[] =
    "usage: hopper write                the kernels, as PTX\n"
    "       hopper record FILE CUBIN    record this machine's GPU\n"
    "       hopper check FILE [CUBIN]   replay, on every SIMD path and in every order, against a recording\n"
    "       hopper gpu CUBIN [WORD]     replay against this machine's GPU; only the groups with WORD in their name\n"
    "With the kernels as a CUBIN, their machine code is replayed too.\n";
static const char header[] = ".version 8.5\n.target sm_90a\n.address_size 64\n";

const char case_wait[] =
    "{\n.reg .b32 %tries;\nmov.u32 %tries, 0;\nagain:\n.pragma \"nounroll\";\n"
    "mbarrier.test_wait.parity.acquire.cluster.shared.b64 %p1, [%bar], 0;\nadd.u32 %tries, %tries, 1;\n"
    "setp.lt.and.u32 %p2, %tries, 20000, !%p1;\n@%p2 bra again;\n}\n";

const char *case_copy(struct arena *arena, const char *to_space, const char *to, const char *from_space,
                      const char *from, unsigned size)
{
    return arena_format(
        arena,
        "{\n.reg .b64 %%at, %%to, %%from;\n.reg .b32 %%v<4>;\nmul.wide.u32 %%at, %%t, 16;\nnext:\n.pragma "
        "\"nounroll\";\n"
        "cvt.u64.u%d %%to, %s;\ncvt.u64.u%d %%from, %s;\nadd.u64 %%to, %%to, %%at;\nadd.u64 %%from, %%from, %%at;\n"
        "ld.%s.v4.u32 {%%v0, %%v1, %%v2, %%v3}, [%%from];\nst.%s.v4.u32 [%%to], {%%v0, %%v1, %%v2, %%v3};\n"
        "add.u64 %%at, %%at, %d;\nsetp.lt.u64 %%p2, %%at, %u;\n@%%p2 bra next;\n}\nfence.proxy.async;\nbar.sync 0;\n",
        *to_space == 's' ? 32 : 64, to, *from_space == 's' ? 32 : 64, from, from_space, to_space, 16 * CASE_THREADS,
        size);
}

static const char *kernel_of(struct arena *arena, const struct hopper_case *which, size_t index)
{
    const char *words = "";
    for (unsigned i = 0; i < 16; i++)
        words = arena_format(arena, "%sld.global.u32 %%w%u, [%%in+%u];\n", words, i, 4 * i);
    return arena_format(
        arena,
        ".visible .entry case%zu(.param .u64 input, .param .u64 output) %s\n{\n.shared .align 1024 .b8 room[%d];\n"
        ".reg .b32 %%r<16>, %%w<16>, %%t, %%s, %%bar;\n.reg .b64 %%d<4>, %%in, %%out;\n.reg .b16 %%h<3>;\n.reg .pred "
        "%%p<4>;\n"
        "mov.u32 %%t, %%tid.x;\nmov.u32 %%r0, %%ctaid.x;\nmov.u32 %%s, room;\nadd.u32 %%bar, %%s, %d;\n"
        "ld.param.u64 %%in, [input];\nld.param.u64 %%out, [output];\nmad.wide.u32 %%in, %%r0, %zu, %%in;\nmad.wide.u32 "
        "%%out, %%r0, %u, %%out;\n"
        "%sadd.u64 %%d0, %%in, %zu;\n%s%sret;\n}\n",
        index,
        which->cluster ? arena_format(arena, ".explicitcluster .reqnctapercluster %u, 1, 1", which->cluster) : "",
        IMAGE_BYTES + 32, IMAGE_BYTES, sizeof(struct case_input) + which->more, which->output, words,
        offsetof(struct case_input, image), case_copy(arena, "shared", "%s", "global", "%d0", IMAGE_BYTES),
        which->body);
}

struct suite {
    struct cases cases;
    struct code_file *cubin; // or NULL
    void *module;            // on the GPU, or NULL
    struct recording recording;
    bool records;
    const char *word; // in the names of the groups that are run
    uint64_t *digests;
    atomic_size_t failures;
};

struct attempt {
    struct suite *suite;
    const struct hopper_case *which;
    struct gpu_launch launch; // its output is the GPU's, if there is one
    uint8_t *replayed;
};

static size_t count_mismatches(const struct attempt *attempt, size_t size, const char *way)
{
    size_t count = 0, each = attempt->which->result_size;
    const uint8_t *gpu = attempt->launch.output;
    for (size_t at = memcmp(gpu, attempt->replayed, size) ? 0 : size; at < size; at += each) {
        uint32_t theirs = 0, ours = 0;
        memcpy(&theirs, gpu + at, each);
        memcpy(&ours, attempt->replayed + at, each);
        if (theirs != ours && count++ < SHOWN)
            printf("%s: block %zu, byte %zu: the GPU gives %" PRIx32 ", and %s %" PRIx32 "\n", attempt->which->name,
                   at / attempt->which->output, at % attempt->which->output, theirs, way, ours);
    }
    return count;
}

static void compare(const struct attempt *attempt, const struct host *host, struct replay_request request,
                    const char *way)
{
    struct suite *suite = attempt->suite;
    struct replay replay;
    size_t size = request.block_count * attempt->which->output;
    replay_run(&request, &replay);
    host_output(host, &replay, attempt->replayed);
    size_t failures =
        replay.ending ? 1
        : suite->module
            ? count_mismatches(attempt, size, way)
            : !recording_has(&suite->recording, digest_of(DIGEST_START, attempt->replayed, size), attempt->which->name);
    if (failures)
        printf("%s, %s: %s\n", attempt->which->name, way,
               replay.ending ? replay.problem : "other results than the GPU's");
    suite->failures += failures;
    replay_release(&replay);
}

// Against a GPU, the PTX gets all the blocks. A recording's few are replayed in every way.
static void replay_all_ways(const struct attempt *attempt, struct host *host)
{
    const char *way = host->kernel->machine_code ? "machine code" : "PTX";
    struct replay_request request = host_request(host);
    request.block_count = host->kernel->machine_code ? RECORDED_BLOCKS : request.block_count;
    compare(attempt, host, request, way);
    for (unsigned i = 0; i < 2 && !attempt->suite->module; i++) {
        request.simd = i ? SIMD_AVX2 : SIMD_PORTABLE;
        request.schedule = i == host->kernel->machine_code ? SCHEDULE_TOGETHER : SCHEDULE_BACKWARD;
        compare(attempt, host, request, i ? "AVX2" : "the portable path");
    }
    host_close(host);
}

static void try_case(size_t index, void *context)
{
    struct suite *suite = context;
    const struct hopper_case *which = &suite->cases.list.items[index];
    if (!strstr(which->group, suite->word))
        return;
    struct arena arena = {0};
    unsigned blocks = suite->module && !suite->records ? MAX(which->live_blocks, RECORDED_BLOCKS) : RECORDED_BLOCKS;
    size_t stride = sizeof(struct case_input) + which->more;
    uint8_t *input = arena_allocate(&arena, blocks, stride);
    uint64_t seed = digest_of(DIGEST_START, which->name, strlen(which->name));
    for (size_t block = 0; block < blocks; block++)
        which->fill(which, (struct case_input *)(input + block * stride), &seed);
    struct attempt attempt = {suite,
                              which,
                              {suite->module, arena_format(&arena, "case%zu", index), blocks, CASE_THREADS, input,
                               arena_allocate(&arena, blocks, which->output), blocks * stride,
                               .output_size = (size_t)blocks * which->output},
                              arena_allocate(&arena, blocks, which->output)};
    if (suite->module)
        gpu_run(&attempt.launch);
    struct host host;
    if (suite->records) {
        suite->digests[index] = digest_of(DIGEST_START, attempt.launch.output, attempt.launch.output_size);
    } else {
        host_open(&host, arena_format(&arena, "%s%s", header, kernel_of(&arena, which, index)), &attempt.launch);
        replay_all_ways(&attempt, &host);
    }
    if (suite->cubin && !suite->records) {
        host_open_kernel(&host, code_file_kernel(suite->cubin, attempt.launch.kernel), &attempt.launch);
        replay_all_ways(&attempt, &host);
    }
    arena_release(&arena);
}

static void record(struct suite *suite, const char *path, const char *gpu)
{
    FILE *file = recording_create(path, "each kernel's output", "record-hopper", gpu);
    for (size_t i = 0; i < suite->cases.list.count; i++) {
        try_case(i, suite);
        recording_add(file, suite->digests[i], suite->cases.list.items[i].name);
    }
    fclose(file);
}

static size_t compare_maps_with_driver(void)
{
    size_t differing = 0;
    uint64_t seed = 1;
    for (unsigned i = 0; i < DRIVER_MAPS; i++) {
        _Alignas(128) uint32_t theirs[MAP_WORDS], ours[MAP_WORDS];
        unsigned rank = 1 + i % MAP_RANKS;
        struct map_request request =
            random_map(rank, rank >= 3 && i % 2, true, (enum map_type)(i % MAP_TYPES), SIZE_MAX, &seed);
        request.address = 0x7f0000000000;
        map_encode(&request, ours);
        gpu_encode_map(&request, theirs);
        differing += memcmp(theirs, ours, sizeof ours) != 0;
    }
    printf("hopper: %d tensor maps, %zu unlike the driver's\n", DRIVER_MAPS, differing);
    return differing;
}

static void summarise(const struct suite *suite, const char *against)
{
    size_t results = 0, kernels = 0;
    LIST_EACH(which, suite->cases.list) {
        kernels += strstr(which->group, suite->word) != NULL;
        results += (size_t)which->live_blocks * which->output / which->result_size;
        if (which + 1 < suite->cases.list.items + suite->cases.list.count && !strcmp(which[1].group, which->group))
            continue;
        if (suite->module && strstr(which->group, suite->word))
            printf("hopper: %s: %zu results\n", which->group, results);
        results = 0;
    }
    printf("hopper: %zu kernels as PTX%s against %s: %zu mismatches\n", kernels,
           suite->cubin ? " and as machine code" : "", against, suite->failures);
}

static void run(struct suite *suite, const char *recording, bool live)
{
    const char *against = live ? gpu_open() : recording;
    suite->module = live ? gpu_load(suite->cubin->bytes) : NULL;
    suite->digests = arena_allocate(&suite->cases.arena, suite->cases.list.count, sizeof *suite->digests);
    if (suite->records) {
        record(suite, recording, against);
        return;
    }
    if (!live)
        recording_read(&suite->recording, recording);
    in_parallel(suite->cases.list.count, try_case, suite);
    summarise(suite, against);
    suite->failures += live ? compare_maps_with_driver() : 0;
    recording_release(&suite->recording);
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    struct suite suite = {.records = !strcmp(command, "record") && argc == 4};
    bool write = !strcmp(command, "write") && argc == 2, live = !strcmp(command, "gpu") && (argc == 3 || argc == 4);
    if (!write && !live && !suite.records && (strcmp(command, "check") != 0 || argc < 3 || argc > 4)) {
        fputs(usage, stderr);
        return 2;
    }
    suite.word = live && argc == 4 ? argv[3] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    add_products(&suite.cases);
    add_copies(&suite.cases);
    add_signals(&suite.cases);
    struct code_file cubin;
    if (live || argc == 4)
        code_file_open(suite.cubin = &cubin, argv[live ? 2 : 3]);
    for (size_t i = 0; write && i < suite.cases.list.count; i++)
        printf("%s%s", i ? "" : header, kernel_of(&suite.cases.arena, &suite.cases.list.items[i], i));
    if (!write)
        run(&suite, argv[2], live || suite.records);
    if (suite.cubin)
        code_file_close(suite.cubin);
    free(suite.cases.list.items);
    arena_release(&suite.cases.arena);
    return suite.failures != 0;
}
