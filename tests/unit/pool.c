// Launches on arrays that share one allocation, as under a caching allocator. Replay stands in for the GPU.
#include "engine/session.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static const uint64_t POOL = 0x7f0200000000;
enum { ARRAYS = 5, THREADS = 32 };

static const char ROOT_OF_NEGATIVE[] = "mov.b32 %f0, %x; sub.f32 %f0, %f0, 1.0; sqrt.rn.f32 %f0, %f0; mov.b32 %y, %f0;";
static const char FILL_WITH_NAN[] = "mov.b32 %y, 0x7fffffff;";
static const char HALF_OVERFLOW[] = "{ .reg .b16 %h; cvt.rn.f16.f32 %h, 1e9; mov.b32 %y, {%h, %h}; }";
static const char COPY[] = "mov.b32 %y, %x;";
static const char UNKNOWN[] = "pmevent 1;";

static struct session *session;
static float arrays[ARRAYS][PAGE_BYTES / sizeof(float)];
static uint64_t events;
static bool managed, screened = true;

static void open_session(void)
{
    session = session_create((struct session_options){.all_launches = true, .threads = 1});
}

TestSuite(pool, .init = open_session);

static uint64_t address_of(unsigned array)
{
    return POOL + (uint64_t)array * PAGE_BYTES;
}

static void show_pool(struct snapshot *snapshot, void (*put)(struct snapshot *, uint64_t, const uint8_t *))
{
    for (unsigned array = 0; array < ARRAYS; array++)
        put(snapshot, address_of(array), (const uint8_t *)arrays[array]);
}

static void open_pool(struct snapshot *snapshot)
{
    snapshot_put_allocation(snapshot, (struct allocation){POOL, sizeof arrays, managed});
    show_pool(snapshot, snapshot_put_before);
}

// A kernel that cannot be replayed copies its input. The session keeps each launch's code, so the runs stay open.
static struct result launch(const char *body, unsigned from, unsigned to)
{
    static uint32_t output[SMALL_WORDS];
    struct small_run *run = small_open((struct small_kernel){.body = body, .blocks = 1, .threads = THREADS});
    struct host *host = &run->host;
    host->launch.event = host->module.id = ++events;
    host->launch.call.source = (struct source_line){"model.py", (uint32_t)events, 0};
    host->addresses[0] = address_of(from);
    host->addresses[1] = address_of(to);
    open_pool(host->snapshot);
    small_replay(run, host_request(host));
    host_output(host, &run->replay, output);
    memcpy(arrays[to], run->replay.ending ? (void *)arrays[from] : output, THREADS * sizeof(float));
    show_pool(host->snapshot, snapshot_put_after);
    snapshot_put_outcome(host->snapshot, (struct outcome){0});
    host->launch.screening.done = screened;
    host->launch.screening.economy =
        session_economy(session, &host->launch, false) == ECONOMY_FLOOD ? ECONOMY_FLOOD : ECONOMY_NONE;
    return session_launch(session, &host->launch, host->snapshot).result;
}

static void transfer(enum transfer_kind kind, unsigned array)
{
    struct snapshot *snapshot = snapshot_create();
    struct transfer copy = {.event = ++events, .kind = kind, .size = PAGE_BYTES, .rows = 1, .call.name = "cudaMemcpy"};
    *(kind == TRANSFER_DOWNLOAD ? &copy.source : &copy.destination) = address_of(array);
    open_pool(snapshot);
    session_transfer(session, &copy, snapshot);
    snapshot_free(snapshot);
}

static const struct finding *only_finding(void)
{
    session_finish(session);
    cr_assert_eq(session_results(session)->findings.count, 1);
    return session_results(session)->findings.items[0];
}

Test(pool, a_path_names_the_unchecked_kernel_that_was_handed_the_nan)
{
    launch(ROOT_OF_NEGATIVE, 1, 2);
    launch(UNKNOWN, 1, 4);
    launch(UNKNOWN, 2, 3);
    transfer(TRANSFER_DOWNLOAD, 3);
    const struct finding *finding = only_finding();
    const struct step *last = &finding->path.items[finding->path.count - 1];
    cr_expect_eq(finding->severity, SEVERITY_ERROR);
    cr_expect(strstr(last->text, "unknown") && strstr(last->text, "pmevent"), "%s", last->text);
    cr_expect_eq(last->place.source.line, 3);
}

Test(pool, a_nan_that_an_unchecked_kernel_overwrote_does_not_reach_the_host)
{
    launch(ROOT_OF_NEGATIVE, 1, 2);
    launch(UNKNOWN, 1, 2);
    transfer(TRANSFER_DOWNLOAD, 2);
    cr_expect_eq(only_finding()->severity, SEVERITY_WARNING);
}

Test(pool, the_programs_own_nan_in_reused_memory_is_not_the_old_one)
{
    launch(ROOT_OF_NEGATIVE, 1, 2);
    launch(UNKNOWN, 1, 2);
    launch(FILL_WITH_NAN, 1, 2);
    transfer(TRANSFER_DOWNLOAD, 2);
    arrays[3][0] = NAN;
    transfer(TRANSFER_UPLOAD, 3);
    transfer(TRANSFER_DOWNLOAD, 3);
    cr_expect_eq(only_finding()->severity, SEVERITY_WARNING);
}

Test(pool, a_nan_in_an_earlier_array_of_the_pool_is_not_put_down_to_the_finding)
{
    launch(ROOT_OF_NEGATIVE, 3, 3);
    launch(UNKNOWN, 3, 4);
    memcpy(arrays[1], arrays[4], sizeof *arrays);
    transfer(TRANSFER_DOWNLOAD, 1);
    cr_assert_eq(session_results(session)->findings.items[0]->severity, SEVERITY_WARNING);
    transfer(TRANSFER_DOWNLOAD, 4);
    cr_expect_eq(only_finding()->severity, SEVERITY_ERROR);
}

Test(pool, a_launch_that_is_not_replayed_is_incomplete_and_says_why)
{
    cr_expect_eq(launch(COPY, 1, 2).ending, RESULT_CLEAN);
    struct result result = launch(UNKNOWN, 1, 2);
    cr_expect(result.ending == RESULT_INCOMPLETE && strstr(result.because, "pmevent"));
    cr_expect_eq(launch(ROOT_OF_NEGATIVE, 1, 2).ending, RESULT_FOUND);
}

Test(pool, bits_that_only_look_like_the_lost_value_do_not_reach_the_host)
{
    launch(HALF_OVERFLOW, 1, 2);
    launch(UNKNOWN, 2, 4);
    for (unsigned i = 0; i < THREADS; i++)
        arrays[3][i] = 1 + (float)(i * i * 7919 % 65536) * 0x1p-23F;
    memcpy(&arrays[3][5], &(uint32_t){0x3f807c00}, sizeof(float));
    memcpy(&arrays[3][6], &(int32_t){-1}, sizeof(float));
    transfer(TRANSFER_DOWNLOAD, 3);
    cr_assert_eq(session_results(session)->findings.items[0]->severity, SEVERITY_WARNING);
    transfer(TRANSFER_DOWNLOAD, 4);
    cr_expect_eq(only_finding()->severity, SEVERITY_ERROR);
}

Test(pool, a_flood_is_not_replayed_but_still_reaches_the_host)
{
    enum { PASSES = 700 };
    session = session_create((struct session_options){.threads = 1});
    launch(ROOT_OF_NEGATIVE, 1, 2);
    for (unsigned pass = 0; pass < PASSES; pass++)
        launch(COPY, 2, 3);
    launch(COPY, 3, 4);
    transfer(TRANSFER_DOWNLOAD, 4);
    cr_expect_eq(only_finding()->severity, SEVERITY_ERROR);
    uint64_t replayed = session_results(session)->kernels.items[0]->verdicts[VERDICT_EXACT];
    cr_expect(replayed > 8 && replayed < PASSES, "%lu", replayed);
}

static void expect_note_on_tf32(const char *body)
{
    launch(body, 1, 2);
    cr_expect_eq(only_finding()->severity, SEVERITY_NOTE);
    cr_expect(strstr(only_finding()->message, "TF32"));
}

Test(pool, tf32_gets_a_note)
{
    expect_note_on_tf32("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {%f0, %f1, %f2, %f3}, {%x, %x}, {%x}, "
                        "{%f0, %f1, %f2, %f3}; mov.b32 %y, %f0;");
}

Test(pool, tf32_gets_a_note_in_a_kernel_that_stays_unchecked)
{
    expect_note_on_tf32("wgmma.mma_async.sync.aligned.m64n8k9.f32.tf32.tf32 {%f0, %f1, %f2, %f3}, %d0, %d1, 1, 1, 1;");
}

// An unchecked kernel copies a value that was in memory before fpwatch looked.
static void copy_unseen(uint32_t bits)
{
    launch(COPY, 0, 4);
    screened = false;
    memcpy(&arrays[1][7], &bits, sizeof bits);
    launch(UNKNOWN, 1, 2);
    arrays[1][7] = 0;
}

Test(pool, a_nan_of_unseen_origin_names_the_unchecked_launch_and_the_last_clean_one)
{
    copy_unseen(0x7fffffff);
    transfer(TRANSFER_DOWNLOAD, 2);
    const struct finding *finding = only_finding();
    cr_expect_eq(finding->severity, SEVERITY_ERROR);
    cr_expect_eq(finding->launched_by.source.line, 2);
    cr_expect_eq(finding->address, address_of(2) + 7 * sizeof(float));
    cr_expect(strstr(finding->path.items[0].text, "last launch known to be clean"));
}

Test(pool, a_nan_of_unseen_origin_in_managed_memory_is_read_at_a_wait)
{
    managed = true;
    copy_unseen(0x7fffffff);
    transfer(TRANSFER_WAIT, 0);
    cr_expect_eq(only_finding()->severity, SEVERITY_ERROR);
}

Test(pool, the_hosts_own_nan_in_managed_memory_is_no_finding)
{
    managed = true;
    copy_unseen(0x7fc00000);
    transfer(TRANSFER_WAIT, 0);
    cr_expect_eq(session_results(session)->findings.count, 0);
}
