// What a screen can tell of its own limits: stale values, kernels that may wait, and code that replay does not reach.
#include "scout/scan.h"
#include "tests/unit/scout_run.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define OWN_WORD "mad.wide.u32 %d0, %g, 4, %out;"
#define STORE_FLOAT "mov.b32 %f0, %r0; mul.f32 %f0, %f0, %f0; mov.b32 %y, %f0;"
#define SQUARE_IN_PLACE "ld.global.f32 %f0, [%d0]; mul.f32 %f0, %f0, %f0; st.global.f32 [%d0], %f0;"
#define TIMES(count, body) \
    "mov.u32 %r1, 0; again:" body "add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, " #count "; @%p0 bra again;"

struct example {
    const char *body;
    bool holds;
};

Test(screens, a_scout_is_stale_in_just_the_launches_that_read_a_store_back)
{
    static const struct example examples[] = {
        {OWN_WORD TIMES(1, SQUARE_IN_PLACE), false},
        {OWN_WORD TIMES(2, SQUARE_IN_PLACE), true},
        {"mov.u64 %d0, %out;" TIMES(4, SQUARE_IN_PLACE "add.u64 %d0, %d0, 4;"), false},
        {OWN_WORD "st.global.u32 [%d0], 5; ld.global.u32 %r0, [%in];" STORE_FLOAT, false},
        {OWN_WORD "st.global.u32 [%d0], 5; barrier.sync 0; ld.global.u32 %r0, [%in];" STORE_FLOAT, false},
        {OWN_WORD "st.global.u32 [%d0 + 4], 5; barrier.sync 0; ld.global.u32 %r0, [%d0];" STORE_FLOAT, true}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout scout = scout_write(&(struct scout_request){run->host.kernel, run->host.launch.parameters,
                                                                 sizeof run->host.addresses, 96, .architecture = 90});
        cr_assert_not_null(scout.text, "%s", examples[i].body);
        keep_text(&scout);
        struct scout_mailbox mailbox =
            replay_scout(&scout, run->host.launch, run->host.snapshot, 0, NULL, &run->replay);
        cr_expect_eq(mailbox.notes[NOTE_STALE], examples[i].holds, "%s", examples[i].body);
        free(scout.text);
        small_close(run);
    }
}

#define UNTIL_SET(load) "again:" load "setp.eq.u32 %p0, %r0, 0; @%p0 bra again;"

Test(screens, a_kernel_that_polls_may_not_end_alone)
{
    static const struct example examples[] = {
        {OWN_WORD TIMES(9, SQUARE_IN_PLACE), true},
        {"mov.u64 %d0, %in;" UNTIL_SET("ld.global.u32 %r0, [%d0]; add.u64 %d0, %d0, 4;"), true},
        {UNTIL_SET("mov.u32 %r0, %clock;"), true},
        {UNTIL_SET("ld.volatile.global.u32 %r0, [%in];"), false},
        {UNTIL_SET("ld.global.cv.u32 %r0, [%in];"), false},
        {UNTIL_SET("atom.global.add.u32 %r0, [%out], 0;"), false},
        {"pmevent 1;", false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        cr_expect_eq(kernel_ends_alone(run->host.kernel), examples[i].holds, "%s", examples[i].body);
        small_close(run);
    }
}

Test(screens, the_scan_looks_for_what_is_computed_behind_an_unknown_instruction)
{
    struct small_run *run = small_open((struct small_kernel){.body = "pmevent 1; mov.u32 %r0, %x;" STORE_FLOAT});
    cr_expect_neq(scan_choose(run->host.kernel, NULL, 0), 0);
    small_close(run);
}

static struct scout_request request_for(const struct small_run *run)
{
    return (struct scout_request){run->host.kernel, run->host.launch.parameters, sizeof run->host.addresses, 96,
                                  .architecture = 90};
}

#define LOAD_FLOAT "ld.global.f32 %f0, [%in];"

Test(screens, only_what_is_stored_can_be_left_to_a_scan_or_a_sieve)
{
    static const struct example examples[] = {
        {LOAD_FLOAT "mul.f32 %f0, %f0, %f0; mov.b32 %y, %f0;", true},
        {LOAD_FLOAT "sqrt.rn.f32 %f0, %f0; mov.b32 %y, %f0;", true},
        {LOAD_FLOAT "max.f32 %f0, %f0, 0f00000000; mov.b32 %y, %f0;", false},
        {LOAD_FLOAT "rcp.rn.f32 %f0, %f0; mov.b32 %y, %f0;", false},
        {LOAD_FLOAT "mul.ftz.f32 %f0, %f0, %f0; mov.b32 %y, %f0;", false},
        {LOAD_FLOAT "cvt.rzi.s32.f32 %y, %f0;", false},
        {LOAD_FLOAT "mul.f32 %f0, %f0, %f0; ld.global.u64 %d0, [%in]; st.global.f32 [%d0], %f0;", false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout_request request = request_for(run);
        struct scout scout = scout_write(&request);
        cr_expect_eq(scan_needs_of(&request).suffices, examples[i].holds, "%s", examples[i].body);
        cr_expect_eq(scout.hindsight.exponents, examples[i].holds ? 0x7f8000007f800000 : 0, "%s", examples[i].body);
        free(scout.text);
        small_close(run);
    }
}

Test(screens, no_hindsight_where_a_float_decides_whether_to_store)
{
    static const struct example examples[] = {
        {LOAD_FLOAT "setp.gt.f32 %p0, %f0, 0f00000000; selp.u32 %y, 1, 2, %p0;", true},
        {LOAD_FLOAT "setp.gt.f32 %p0, %f0, 0f00000000; @!%p0 st.global.u32 [%out], 1;", false},
        {LOAD_FLOAT "setp.gt.f32 %p0, %f0, 0f00000000; @%p0 bra past; st.global.u32 [%out], 1; past:", false},
        {LOAD_FLOAT "setp.eq.u32 %p0, %g, 0; @%p0 st.global.u32 [%out], 1; mov.b32 %r0, %f0;" STORE_FLOAT, true},
        {LOAD_FLOAT "red.global.add.f32 [%out], %f0;", false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout_request request = request_for(run);
        struct scout scout = scout_write(&request);
        cr_assert_not_null(scout.text, "%s", examples[i].body);
        cr_expect_eq(scout.hindsight.is_possible, examples[i].holds, "%s", examples[i].body);
        free(scout.text);
        small_close(run);
    }
}

#define LARGEST_OF(first, each) \
    "mov.f32 %f1, " first ";" TIMES( \
        3, each "setp.gt.f32 %p1, %f0, %f1; selp.f32 %f1, %f0, %f1, %p1;") "mul.f32 %f1, %f1, %f1; mov.b32 %y, %f1;"

Test(screens, the_infinity_that_a_maximum_starts_from_raises_no_flag)
{
    static const struct example examples[] = {
        {LARGEST_OF("0fFF800000", "cvt.rn.f32.u32 %f0, %r1;"), false},
        {LARGEST_OF("0fFF800000", "cvt.rn.f32.u32 %f0, %r1; lg2.approx.f32 %f0, %f0;"), true},
        {"cvt.rn.f32.u32 %f2, %g; lg2.approx.f32 %f2, %f2;" LARGEST_OF("%f2", "cvt.rn.f32.u32 %f0, %r1;"), true}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout_request request = request_for(run);
        struct scout scout = scout_write(&request);
        struct scout_mailbox mailbox =
            replay_scout(&scout, run->host.launch, run->host.snapshot, 0, NULL, &run->replay);
        cr_expect_eq(mailbox.notes[NOTE_RAISED], examples[i].holds, "%s", examples[i].body);
        free(scout.text);
        small_close(run);
    }
}

Test(screens, dead_code_hides_nothing_from_a_scan)
{
    struct small_run *run = small_open((struct small_kernel){
        .body = LOAD_FLOAT "bra past; max.f32 %f0, %f0, 0f00000000; past: mul.f32 %f0, %f0, %f0; mov.b32 %y, %f0;"});
    struct scout_request request = request_for(run);
    cr_expect(scan_needs_of(&request).suffices);
    small_close(run);
}

Test(screens, a_scan_sets_aside_only_what_no_store_goes_through)
{
    static const struct example examples[] = {{LOAD_FLOAT "mul.f32 %f0, %f0, %f0; mov.b32 %y, %f0;", true},
                                              {LOAD_FLOAT "mul.f32 %f0, %f0, %f0; st.global.f32 [%in], %f0;", false},
                                              {LOAD_FLOAT "max.f32 %f0, %f0, 0f00000000; mov.b32 %y, %f0;", false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout_request request = request_for(run);
        struct scan_needs needs = scan_needs_of(&request);
        cr_expect_eq(argument_set_has(&needs.inputs, 0), examples[i].holds, "%s", examples[i].body);
        cr_expect(!argument_set_has(&needs.inputs, sizeof(uint64_t)), "%s", examples[i].body);
        small_close(run);
    }
}

#define UP_TO_X(body) "mov.u32 %r1, 0; again:" body "add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %x; @%p0 bra again;"
#define QUOTIENT "div.u32 %r0, %x, %r0;" STORE_FLOAT

Test(screens, a_divisor_that_follows_from_constants_needs_no_test)
{
    static const struct example examples[] = {
        {"mov.u32 %r0, 9;" TIMES(4, "sub.u32 %r0, %r0, 2;") QUOTIENT, true},
        {"setp.eq.u32 %p0, %x, 0; @%p0 bra past; mov.u32 %r0, 9;" TIMES(4, "sub.u32 %r0, %r0, 2;") QUOTIENT "past:",
         true},
        {"mov.u32 %r0, %x;" TIMES(4, "sub.u32 %r0, %r0, 2;") QUOTIENT, false},
        {"mov.u32 %r0, 9;" UP_TO_X("sub.u32 %r0, %r0, 1;") QUOTIENT, false},
        {"mov.u32 %r0, 9;" UP_TO_X("sub.u32 %r0, %r0, 1; div.u32 %y, %x, %r0;"), false},
        {"mov.u32 %r0, 9; setp.eq.u32 %p0, %x, 0; @%p0 bra past; sub.u32 %r0, %r0, 9; past:" QUOTIENT, false},
        {"mov.u32 %r0, 9; setp.eq.u32 %p0, %x, 0; @%p0 sub.u32 %r0, %r0, 9;" QUOTIENT, false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct small_run *run = small_open((struct small_kernel){.body = examples[i].body});
        struct scout_request request = request_for(run);
        cr_expect_eq(scan_needs_of(&request).suffices, examples[i].holds, "%s", examples[i].body);
        small_close(run);
    }
}
