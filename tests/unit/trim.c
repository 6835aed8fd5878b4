// Which bytes a capture holds.
#include "capture/file.h"
#include "check/kinds.h"
#include "engine/session.h"
#include "scout/scan.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct capture_reader *reader;
static char *file_bytes;

static struct record trimmed_capture(struct host *host)
{
    size_t size;
    snapshot_trim(host->snapshot);
    capture_close(reader);
    free(file_bytes);
    FILE *file = open_memstream(&file_bytes, &size);
    capture_write_start(file, (struct run_facts){.program = ""});
    capture_write(file, (struct record){.type = RECORD_DEVICE, .device = *host->launch.device});
    capture_write(file, (struct record){.type = RECORD_MODULE,
                                        .module = host->module,
                                        .architecture = host->launch.device->architecture});
    capture_write(file, (struct record){.type = RECORD_LAUNCH, .launch = host->launch, .snapshot = host->snapshot});
    capture_write_end(file);
    fclose(file);
    reader = capture_open(file_bytes, size);
    struct record record = {0};
    while (record.type != RECORD_LAUNCH)
        cr_assert(capture_read(reader, &record), "%s", capture_problem(reader));
    return record;
}

static uint8_t byte_at(const uint8_t *page, uint64_t address)
{
    return page ? page[offset_in_page(address)] : 0;
}

// Beyond the words that the threads read anyway.
enum { FAR = 16384, BLOCKS = 24, THREADS = 96 };

// Each thread g that passes the guard touches `size` bytes at FAR + g * step.
Test(trim, exactly_the_bytes_that_are_read_stay)
{
    static const struct {
        const char *access;
        unsigned size, step, every;
    } examples[] = {{"ld.global.u32 %y, [%at + 16384];", 4, 4, 1},
                    {"ld.u32 %y, [%at + 16384];", 4, 0, 1},
                    {"ld.global.u8 %y, [%at + 16384];", 1, 3, 1},
                    {"ld.global.u8 %y, [%at + 16384];", 1, 1, 1},
                    {"@%p0 ld.global.u32 %y, [%at + 16384];", 4, 4, 4},
                    {"ld.volatile.global.u16 %y, [%at + 16384];", 2, 4, 1},
                    {"red.global.add.u32 [%at + 16384], 1;", 4, 0, 1},
                    {"@%p0 atom.global.add.u32 %y, [%at + 16384], 1;", 4, 4, 4},
                    {"st.global.u32 [%at + 16384], %x; ld.global.u32 %y, [%at + 16384];", 0, 4, 1}};
    for (size_t i = 0; i < COUNT_OF(examples) * SIMD_AVX512; i++) {
        __typeof__(*examples) example = examples[i / SIMD_AVX512];
        char body[256];
        snprintf(body, sizeof body,
                 "and.b32 %%r0, %%g, 3; setp.eq.u32 %%p0, %%r0, 0; mad.wide.u32 %%at, %%g, %u, %%in; %s", example.step,
                 example.access);
        struct small_run *run = small_open((struct small_kernel){.body = body, .blocks = BLOCKS, .threads = THREADS});
        struct replay_request request = host_request(&run->host);
        request.simd = SIMD_PORTABLE + i % SIMD_AVX512;
        request.threads = 2;
        request.keeps_reads = true;
        small_replay(run, request);
        cr_assert_eq(run->replay.ending, ENDING_FINISHED, "%s", run->replay.problem);
        bool read[SMALL_WORDS * 4] = {0};
        memset(read, true, BLOCKS * THREADS * 4);
        for (unsigned g = 0; g < BLOCKS * THREADS; g += example.every)
            memset(read + FAR + g * example.step, true, example.size);
        struct snapshot *snapshot = trimmed_capture(&run->host).snapshot;
        for (unsigned at = 0; at < sizeof read; at++) {
            uint64_t address = run->host.addresses[0] + at;
            uint8_t expected = read[at] ? (uint8_t)(small_input(at / 4) >> at % 4 * 8) : 0;
            if (byte_at(snapshot_before(snapshot, page_of(address)), address) != expected)
                cr_assert_fail("%s: byte %u", example.access, at);
        }
        small_close(run);
    }
}

enum { SECRET = 0x5a5a5a5a, USED = 32, TABLE = 64 };

// The GPU flushes the first input, and so picks another entry of the table than IEEE 754 does.
static const char LOOK_UP[] = "setp.gt.ftz.f32 %p0, %x, 0f00000000; selp.b64 %d0, 4, 0, %p0; add.u64 %d0, %d0, %in;"
                              "ld.global.f32 %y, [%d0 + 256];";

static struct small_run *run_among_secrets(const char *body, unsigned blocks)
{
    uint32_t words[PAGE_BYTES / 4], left[PAGE_BYTES / 4];
    struct small_run *run = small_open((struct small_kernel){.body = body, .blocks = blocks, .threads = USED});
    memset(words, (uint8_t)SECRET, sizeof words);
    snapshot_put_before(run->host.snapshot, run->host.addresses[1], memcpy(left, words, sizeof left));
    for (unsigned i = 0; i < USED; i++)
        words[i] = i ? 0xbf800000 : 1;
    memcpy(words + TABLE, (float[]){3, 7}, 2 * sizeof(float));
    snapshot_put_before(run->host.snapshot, run->host.addresses[0], (const uint8_t *)words);
    small_replay(run, host_request(&run->host));
    snapshot_put_after(run->host.snapshot, run->host.addresses[1], memcpy(left, run->out, 4 * USED * blocks));
    return run;
}

static const struct results *checked(struct record record, bool for_captures, bool all)
{
    static struct session *session;
    if (session)
        session_free(session);
    session = session_create((struct session_options){.all_launches = true});
    if (for_captures)
        session_expect_captures(session, all);
    session_launch(session, &record.launch, record.snapshot);
    session_finish(session);
    return session_results(session);
}

Test(trim, an_experiment_finds_what_it_reads_and_no_secret_is_kept)
{
    for (int all = 0; all < 2; all++) {
        struct small_run *run = run_among_secrets(LOOK_UP, 1);
        checked((struct record){.launch = run->host.launch, .snapshot = run->host.snapshot}, true, all);
        struct record record = trimmed_capture(&run->host);
        const uint8_t *pages[] = {snapshot_before(record.snapshot, run->host.addresses[0]),
                                  snapshot_before(record.snapshot, run->host.addresses[1]),
                                  snapshot_after(record.snapshot, run->host.addresses[1])};
        for (size_t i = 0; i < COUNT_OF(pages); i++)
            cr_expect(pages[i] && !memchr(pages[i], (uint8_t)SECRET, PAGE_BYTES), "page %zu", i);
        const struct results *results = checked(record, false, false);
        cr_assert_eq(results->findings.count, 1);
        const struct finding *finding = results->findings.items[0];
        cr_expect(finding->kind == &flush_to_zero && finding->severity == SEVERITY_WARNING);
        cr_expect_eq(finding->gpu.bits, 0x40400000);
        cr_expect_eq(finding->reference.bits, 0x40e00000);
        small_close(run);
    }
}

// Keeps what these blocks touch as compiled, and nothing for experiments.
static struct record trimmed_to(struct small_run *run, uint64_t blocks, bool with_reads)
{
    struct replay_request request = host_request(&run->host);
    request.block_count = blocks;
    request.keeps_reads = with_reads;
    small_replay(run, request);
    TABLE_EACH(entry, run->replay.written.pages)
        snapshot_keep(run->host.snapshot, MOMENT_AFTER, entry->key, ((struct page *)entry->value)->written);
    return trimmed_capture(&run->host);
}

Test(trim, bytes_that_a_capture_lacks_make_no_finding)
{
    struct small_run *run = run_among_secrets(LOOK_UP, 1);
    const struct results *results = checked(trimmed_to(run, 1, true), false, false);
    const struct kernel_coverage *coverage = results->kernels.items[0];
    cr_expect(!results->findings.count || results->findings.items[0]->severity == SEVERITY_NOTE);
    cr_expect(coverage->limits.count && strstr(coverage->limits.items->text, "the capture does not hold"));
    small_close(run);

    run = run_among_secrets("mov.u32 %y, %x;", 1);
    results = checked(trimmed_to(run, 1, false), false, false);
    coverage = results->kernels.items[0];
    cr_expect(!results->findings.count && coverage->verdicts[VERDICT_UNCHECKED]);
    cr_expect(coverage->reasons.count && strstr(coverage->reasons.items->text, "the capture does not hold"));
    small_close(run);

    run = run_among_secrets("add.u32 %y, %x, 1;", 2);
    results = checked(trimmed_to(run, 1, true), false, false);
    coverage = results->kernels.items[0];
    cr_expect(!results->findings.count && coverage->verdicts[VERDICT_EXACT] && coverage->blocks_replayed == 1);
    small_close(run);
}

static size_t bytes_left(struct snapshot *snapshot, uint64_t page)
{
    size_t count = 0;
    for (unsigned offset = 0; offset < PAGE_BYTES; offset++)
        count += byte_at(snapshot_before(snapshot, page), offset) != 0;
    return count;
}

// The scan and the download both judge a value by its neighbours, which are none of the finding's business.
Test(trim, a_scanned_launch_and_a_download_keep_only_the_bad_value)
{
    for (unsigned pattern = 0; pattern < SCAN_PATTERN_COUNT; pattern++) {
        struct value bad = scan_patterns[pattern];
        struct small_run *scanned = run_among_secrets("", 1), *copied = run_among_secrets("", 1);
        uint64_t address = scanned->host.addresses[1], place = address + 64;
        uint8_t page[PAGE_BYTES];
        memcpy((uint8_t *)memset(page, (uint8_t)SECRET, sizeof page) + 64, &bad.bits, type_size(bad.type));
        snapshot_put_before(scanned->host.snapshot, address, page);
        snapshot_put_before(copied->host.snapshot, address, page);
        scanned->host.launch.screening = (struct screening){
            .scanned = true, .afterwards = true, .sighting_count = 1, .sightings = {{place, pattern, false}}};
        struct transfer download = {.event = 2,
                                    .kind = TRANSFER_DOWNLOAD,
                                    .source = address,
                                    .size = PAGE_BYTES,
                                    .rows = 1,
                                    .call.name = "copy"};
        for (int trimmed = 0; trimmed < 2; trimmed++) {
            struct session *session = session_create((struct session_options){0});
            session_expect_captures(session, false);
            struct record record = {.launch = scanned->host.launch, .snapshot = scanned->host.snapshot};
            record = trimmed ? trimmed_capture(&scanned->host) : record;
            cr_expect(!trimmed || bytes_left(record.snapshot, address) <= type_size(bad.type));
            session_launch(session, &record.launch, record.snapshot);
            struct snapshot *snapshot = trimmed ? trimmed_capture(&copied->host).snapshot : copied->host.snapshot;
            cr_expect(!trimmed || bytes_left(snapshot, address) <= type_size(bad.type));
            session_transfer(session, &download, snapshot);
            const struct results *results = session_results(session);
            cr_expect(results->findings.count == 1 && results->findings.items[0]->severity == SEVERITY_ERROR,
                      "pattern %u, trimmed %d", pattern, trimmed);
            session_free(session);
        }
        small_close(scanned);
        small_close(copied);
    }
}
