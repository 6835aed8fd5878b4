// Scouts on the recorded launches, and on kernels that must not get one.
#include "check/kinds.h"
#include "engine/session.h"
#include "tests/support/recorded.h"
#include "tests/unit/scout_run.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static bool from_machine_code;

static struct session *plan(const struct record *record, struct scout_request *request)
{
    struct session *session =
        session_create((struct session_options){.all_launches = true, .threads = 1, .machine_code = from_machine_code});
    cr_assert_eq(session_plan_scout(session, &record->launch, record->snapshot, SCOUT_NOW, request), SCOUT_NOW);
    return session;
}

static void compare_twin(const char *path, const struct record *record, void *count)
{
    struct scout_request request;
    struct session *session = plan(record, &request);
    request.keeps_stores = request.births = true;
    request.reads_own_stores = false;
    request.read_back_count = 0;
    struct scout twin = scout_write(&request);
    struct replay original, translated;
    replay_launch(request.kernel, &record->launch, record->snapshot, NULL, &original);
    // Whether an approximate division is fused with an add is the assembler's choice, in the twin too.
    bool open = original.depends_on_order;
    LIST_EACH(instruction, request.kernel->code)
        open |= instruction->op == OP_DIVIDE_ADD && !request.kernel->machine_code;
    if (twin.text && !open) {
        keep_text(&twin);
        replay_scout(&twin, record->launch, record->snapshot, 0, NULL, &translated);
        TABLE_EACH(entry, original.written.pages) {
            const struct page *page = entry->value, *other = table_get(&translated.written.pages, entry->key);
            cr_expect(other && !memcmp(page->bytes, other->bytes, PAGE_BYTES), "%s in %s", record->launch.kernel, path);
        }
        replay_release(&translated);
        *(unsigned *)count += request.kernel->machine_code == from_machine_code;
    }
    free(twin.text);
    replay_release(&original);
    session_free(session);
}

Test(scout, a_twin_that_keeps_its_stores_stores_what_the_kernel_does)
{
    unsigned count = 0;
    each_recorded_launch(compare_twin, &count);
    cr_assert_geq(count, 300);
}

static bool shows_in_values(const struct finding *finding)
{
    const struct kind *kind = finding->kind;
    bool unseen = kind == &race || kind == &wrong_result || kind == &accuracy_loss || kind == &contraction;
    // A missed whole number, a wrapped index and a start that is no sentinel look like any other value.
    bool ordinary = strstr(finding->message, "wrapped") || strstr(finding->message, "overflows") ||
                    strstr(finding->fix, "-prec-div") || strstr(finding->place.kernel, "from_zero") ||
                    strstr(finding->place.kernel, "from_argument");
    return finding->severity != SEVERITY_NOTE && !unseen && !ordinary;
}

static void check_flags(const char *path, const struct record *record, void *count)
{
    struct scout_request request;
    struct session *session = plan(record, &request);
    struct scout scout = scout_write(&request);
    session_launch(session, &record->launch, record->snapshot);
    bool expected = false;
    LIST_EACH(finding, session_results(session)->findings)
        expected |= shows_in_values(*finding);
    struct replay replay = {0};
    if (scout.text) {
        keep_text(&scout);
        cr_expect_not(
            replay_scout(&scout, record->launch, record->snapshot, UINT32_MAX, NULL, &replay).notes[NOTE_RAISED]);
        replay_release(&replay);
    }
    struct scout_mailbox mailbox = {0};
    if (scout.text)
        mailbox = replay_scout(&scout, record->launch, record->snapshot, 0, NULL, &replay);
    bool raised = mailbox.notes[NOTE_RAISED] && !mailbox.stopped;
    TABLE_EACH(entry, replay.written.pages)
        cr_expect(entry->key == MAILBOX || is_invented_address(entry->key), "%s stores", record->launch.kernel);
    cr_expect(raised || !expected || scout.refusal || mailbox.stopped || mailbox.notes[NOTE_STALE],
              "%s in %s raised no flag", record->launch.kernel, path);
    if (scout.refusal || mailbox.stopped)
        cr_log_info("%s in %s: %s", record->launch.kernel, path, scout.refusal ? scout.refusal : "it stopped");
    *(unsigned *)count += raised && expected && request.kernel->machine_code == from_machine_code;
    replay_release(&replay);
    free(scout.text);
    session_free(session);
}

Test(scout, flags_what_replay_finds_and_stores_nothing)
{
    unsigned count = 0;
    each_recorded_launch(check_flags, &count);
    cr_assert_geq(count, 90);
}

// Without nvdisasm, only the launches that were recorded as machine code have any.
static void hold_machine_code_to(void (*check)(const char *, const struct record *, void *), unsigned least)
{
    unsigned count = 0;
    from_machine_code = true;
    each_recorded_launch(check, &count);
    cr_log_info("%u launches", count);
    if (!count)
        cr_skip_test("nvdisasm was not found");
    cr_assert_geq(count, least);
}

Test(scout, a_twin_of_machine_code_stores_the_same)
{
    hold_machine_code_to(compare_twin, 200);
}

Test(scout, of_machine_code_flags_what_replay_finds)
{
    hold_machine_code_to(check_flags, 60);
}

// What becomes of the scout: its refusal, or whether it has checks and whether they stop it.
static const char *fate_of(const char *body)
{
    struct small_run *run = small_open((struct small_kernel){.body = body});
    struct scout scout = scout_write(&(struct scout_request){run->host.kernel, run->host.launch.parameters,
                                                             sizeof run->host.addresses, 96, .architecture = 90});
    cr_assert(scout.text || scout.refusal);
    bool stopped =
        scout.text && replay_scout(&scout, run->host.launch, run->host.snapshot, 0, NULL, &run->replay).stopped;
    free(scout.text);
    small_close(run);
    return scout.refusal ? scout.refusal : stopped ? "stops" : scout.may_stop ? "checks" : "runs";
}

#define STORE_FLOAT "mov.b32 %f0, %r0; mul.f32 %f0, %f0, %f0; mov.b32 %y, %f0;"
#define FOLLOW(array) "and.b32 %r0, %r0, 63; mad.wide.u32 %d0, %r0, 4, " array "; ld.global.u32 %r0, [%d0];"

// Without the stored value, the scout would divide by the zero that the output starts as.
Test(scout, sees_what_a_thread_reads_back)
{
    struct small_run *run = small_open((struct small_kernel){
        .body =
            "mad.wide.u32 %d0, %g, 4, %out; st.global.u32 [%d0], 5; ld.global.u32 %r0, [%d0]; div.u32 %y, %x, %r0;"});
    struct scout_request request;
    struct session *session =
        plan(&(struct record){.launch = run->host.launch, .snapshot = run->host.snapshot}, &request);
    cr_expect_eq(request.read_back_count, 1);
    for (unsigned handed = 2; handed-- > 0; request.read_back_count = 0) {
        struct scout scout = scout_write(&request);
        struct replay replay;
        cr_expect_eq(replay_scout(&scout, run->host.launch, run->host.snapshot, 0, NULL, &replay).notes[NOTE_RAISED] ==
                         0,
                     handed);
        replay_release(&replay);
        free(scout.text);
    }
    session_free(session);
    small_close(run);
}

Test(scout, stops_only_where_it_could_miss_a_store_that_steers)
{
    static const char *const fates[][2] = {
        {"ld.global.u32 %r0, [%out];" FOLLOW("%in") STORE_FLOAT, "runs"},
        {"st.global.u32 [%out], %g; ld.global.u32 %r0, [%out + 4];" STORE_FLOAT, "runs"},
        {"st.global.u32 [%out], %g; ld.global.u32 %r0, [%in];" FOLLOW("%in") STORE_FLOAT, "checks"},
        {"st.global.u32 [%out], %g; ld.global.u32 %r0, [%out];" FOLLOW("%in") STORE_FLOAT, "stops"},
        {"again: ld.global.u32 %r0, [%out]; add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0; setp.lt.u32 %p0, %r0, 9; "
         "@%p0 bra again;" STORE_FLOAT,
         "stops"},
        {"st.global.u32 [%out], 0; ld.global.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 0; @%p0 ld.global.u32 %r0, "
         "[%in];" STORE_FLOAT,
         "stops"},
        // The store and the load are on different ways through the code, and a barrier orders them.
        {"setp.lt.u32 %p0, %t, 32; @%p0 bra first; barrier.sync 0; ld.global.u32 %r0, [%out];" FOLLOW(
             "%in") "bra both; first: st.global.u32 [%out], 1; mov.u32 %r0, 1; barrier.sync 0; both:" STORE_FLOAT,
         "stops"},
        {"atom.add.u32 %r0, [%out], 1;" STORE_FLOAT, "stops"},
        {"st.global.u32 [%out], %g; bar.sync 1, 96; ld.global.u32 %r0, [%in];" FOLLOW("%in") STORE_FLOAT,
         "counts them"},
        {"atom.global.add.u32 %r0, [%out], 1;" STORE_FLOAT, "atomic"},
        {"ld.volatile.global.u32 %r0, [%in];" STORE_FLOAT, "hand each other"},
        {"mov.u32 %r0, %clock;" STORE_FLOAT, "clock"}};
    for (size_t i = 0; i < COUNT_OF(fates); i++) {
        const char *fate = fate_of(fates[i][0]);
        cr_expect(strstr(fate, fates[i][1]), "%s: %s", fates[i][0], fate);
    }
}
