// Which launches a session takes, and what it makes of their arguments. Replay stands in for the GPU.
#include "engine/session.h"
#include "tests/support/host.h"

#include <criterion/criterion.h>
#include <math.h>

enum { THREADS = 32, FEW_SETTINGS = 2, MANY_SETTINGS = 60 };

// Each thread takes max(x, settings[0]), and then adds 1 to it settings[1] times.
static const char CODE[] =
    ".version 8.1\n.target sm_90\n.address_size 64\n"
    ".visible .entry floor(.param .u64 input, .param .u64 output, .param .align 4 .b8 settings[%zu])\n{\n"
    ".reg .b32 %%t; .reg .b64 %%at; .reg .f32 %%x, %%least, %%left; .reg .pred %%p;\n"
    "mov.u32 %%t, %%tid.x; ld.param.u64 %%at, [input]; mad.wide.u32 %%at, %%t, 4, %%at; ld.global.f32 %%x, [%%at];\n"
    "ld.param.f32 %%least, [settings]; ld.param.f32 %%left, [settings + 4]; max.f32 %%x, %%x, %%least;\n"
    "again: setp.gt.f32 %%p, %%left, 0.0; sub.f32 %%left, %%left, 1.0; @%%p add.f32 %%x, %%x, 1.0; @%%p bra again;\n"
    "ld.param.u64 %%at, [output]; mad.wide.u32 %%at, %%t, 4, %%at; st.global.f32 [%%at], %%x;\nret;\n}\n";

static struct arena arena;
static struct host host;
static struct session *session;
static struct {
    uint64_t addresses[2];
    float settings[MANY_SETTINGS];
} arguments;

static void prepare(size_t settings, float least, float rounds)
{
    static const float input[THREADS] = {1, 2, 3};
    static float output[PAGE_BYTES / sizeof(float)];
    host_open(&host, arena_format(&arena, CODE, settings * sizeof(float)),
              &(struct gpu_launch){.kernel = "floor",
                                   .blocks = 1,
                                   .threads = THREADS,
                                   .input = input,
                                   .input_size = sizeof input,
                                   .output_size = sizeof output});
    for (size_t i = 0; i < COUNT_OF(host.addresses); i++)
        arguments.addresses[i] = host.addresses[i];
    arguments.settings[0] = least;
    arguments.settings[1] = rounds;
    host.launch.parameters = (const uint8_t *)&arguments;
    host.launch.parameters_size = sizeof arguments.addresses + settings * sizeof(float);
    struct replay replay;
    struct replay_request request = host_request(&host);
    replay_run(&request, &replay);
    host_output(&host, &replay, output);
    replay_release(&replay);
    snapshot_put_after(host.snapshot, host.addresses[1], (const uint8_t *)output);
    snapshot_put_outcome(host.snapshot, (struct outcome){0});
    session = session_create((struct session_options){.threads = 1});
}

static bool is_dropped_nan_reported(size_t settings, float least)
{
    prepare(settings, least, 0);
    struct handling handling = session_launch(session, &host.launch, host.snapshot);
    cr_assert_eq(session_results(session)->kernels.items[0]->verdicts[VERDICT_EXACT], 1);
    return handling.result.ending == RESULT_FOUND;
}

Test(session, a_written_nan_switches_a_threshold_off)
{
    cr_expect_not(is_dropped_nan_reported(MANY_SETTINGS, NAN));
    cr_expect_not(is_dropped_nan_reported(MANY_SETTINGS, -nanf("0x3fffff")));
    cr_expect_not(is_dropped_nan_reported(MANY_SETTINGS, nanf("1")));
    cr_expect(is_dropped_nan_reported(MANY_SETTINGS, -NAN));
    cr_expect_not(is_dropped_nan_reported(FEW_SETTINGS, NAN));
    cr_expect(is_dropped_nan_reported(FEW_SETTINGS, -NAN));
}

static bool is_next_launch_replayed(void)
{
    host.launch.screening.economy = session_economy(session, &host.launch, false);
    bool examined = session_launch(session, &host.launch, host.snapshot).examined;
    host.launch.event = ++host.launch.ordinal;
    return examined;
}

Test(session, cheap_launches_are_replayed_eight_times_and_then_at_powers_of_two)
{
    prepare(FEW_SETTINGS, 0, 1);
    host.launch.screening.done = true;
    for (unsigned number = 1; number <= 100; number++)
        cr_expect_eq(is_next_launch_replayed(), number <= 8 || !(number & (number - 1)), "launch %u", number);
}

Test(session, under_an_overhead_budget_a_screened_kernel_waits_for_its_replay)
{
    prepare(FEW_SETTINGS, 0, 1);
    host.launch.screening = (struct screening){.done = true, .economy = ECONOMY_OVERHEAD};
    for (unsigned number = 1; number <= 200; number++, host.launch.event = ++host.launch.ordinal)
        cr_expect_eq(session_launch(session, &host.launch, host.snapshot).examined, number == 64, "launch %u", number);
}

Test(session, costly_replays_overdraw_the_allowance_until_later_launches_have_earned_it_back)
{
    prepare(FEW_SETTINGS, 0, 120000);
    cr_expect(is_next_launch_replayed());
    cr_assert(session_economy(session, &host.launch, false));
    cr_expect_not(is_next_launch_replayed());
    host.launch.screening = (struct screening){.done = true, .count = 1, .economy = ECONOMY_ALLOWANCE};
    cr_expect(is_next_launch_replayed(), "a flag is always judged");
    session_skip(session, &host.launch, 1 << 24);
    cr_expect_not(session_economy(session, &host.launch, false));
}
