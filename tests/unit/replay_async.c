// The order in which threads get past mbarriers and a cluster's barrier, and what ends such a replay. tests/hopper
// holds the instructions themselves to a GPU.
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <string.h>

#define ROOM ".shared .align 128 .b8 room[1024]; .shared .align 8 .b64 full, empty;"
#define START(arrivals) \
    "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [full], " #arrivals \
    "; @%p0 mbarrier.init.shared.b64 [empty], 64; bar.sync 0;"
#define AWAIT(barrier, parity) \
    "{ again: mbarrier.try_wait.parity.shared.b64 %p1, [" barrier "], " parity "; @!%p1 bra again; }"
#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, %d0, %d0, 1, 1, 1, 0, 0;"

// The code that waits comes first, so the lowest site is not the one that can run.
KERNEL_TEST(
    async, consumers_and_a_producer_take_turns, g % 96 < 64 ? IN(g % 96) + IN(64 + g % 96) + IN(128 + g % 96) : 0,
    .declarations = ROOM,
    .body = START(
        1) "mov.u32 %r0, 0; setp.ge.u32 %p2, %t, 64; @%p2 bra produce;"
           "consume: and.b32 %r1, %r0, 1;" AWAIT(
               "full",
               "%r1") "mov.u32 %r2, room; mad.lo.u32 %r2, %t, 4, %r2; ld.shared.u32 %r2, [%r2]; add.u32 %y, %y, %r2;"
                      "mbarrier.arrive.shared.b64 _, [empty]; add.u32 %r0, %r0, 1; setp.lt.u32 %p2, %r0, 3; @%p2 bra "
                      "consume; bra done;"
                      "produce: elect.sync _|%p3, -1; not.b32 %r1, %r0; and.b32 %r1, %r1, 1; @!%p3 bra skip;" AWAIT(
                          "empty",
                          "%r1") "mbarrier.arrive.expect_tx.shared.b64 _, [full], 256; mad.wide.u32 %d0, %r0, 256, %in;"
                                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [room], [%d0], "
                                 "256, [full];"
                                 "skip: add.u32 %r0, %r0, 1; setp.lt.u32 %p2, %r0, 3; @%p2 bra produce; done:")

KERNEL_TEST(
    async, a_test_of_a_phase_that_needs_the_tester_fails_once, 1, .declarations = ROOM,
    .body =
        START(96) "mbarrier.test_wait.parity.shared.b64 %p2, [full], 0; mbarrier.arrive.shared.b64 _, [full];" AWAIT(
            "full", "0") "selp.u32 %y, 0, 1, %p2;")

KERNEL_TEST(
    async, a_copy_that_may_skip_its_ends_counts_them, IN(1 + g % 96 % 2), .declarations = ROOM,
    .body = START(
        1) "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;"
           "@%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [room], [%in], 16, 4, 4, "
           "[full];" AWAIT(
               "full",
               "0") "mov.u32 %r0, room; and.b32 %r1, %t, 1; mad.lo.u32 %r0, %r1, 4, %r0; ld.shared.u32 %y, [%r0+4];")

Test(async, a_phase_that_never_ends_leaves_the_launch_unchecked)
{
    small_expect_ending(
        (struct small_kernel){.declarations = ROOM,
                              .body = START(97) "mbarrier.arrive.shared.b64 _, [full];" AWAIT("full", "0")},
        ENDING_STUCK, "waits");
}

Test(async, what_no_gpu_has_confirmed_is_refused)
{
    static const char *const cases[][2] = {
        {START(2) "mbarrier.arrive.shared.b64 _, [full], 3;", "more threads arrive"},
        {START(1) "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [room+8], [%in], 16, [full];",
         "misaligned"},
        {START(1) "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [room], [%in], 4096, [full];",
         "leaves shared memory"},
        {START(1) "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [room], [%in, {0}], "
                  "[full];",
         "a tensor map"},
        {"mov.u64 %d0, 0x8000;" WGMMA, "a field that replay does not know"},
        {"mov.u64 %d0, 0x3000;" WGMMA, "outside shared memory"},
        {"setp.gt.u32 %p0, %t, 100; @%p0 ret;" WGMMA, "lacks some of its 128 threads"},
        {"wgmma.mma_async.sync.aligned.m64n8k32.f32.f16.f16 {%f0, %f1, %f2, %f3}, %d0, %d0, 1, 1, 1, 0, 0;",
         "m64n8k32"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        small_expect_ending((struct small_kernel){.declarations = ROOM, .body = cases[i][0], .threads = 128},
                            ENDING_UNSUPPORTED, cases[i][1]);
}

// Each thread stores the input of the same thread in the next block of its cluster. The last warp leaves early.
static struct small_run *open_neighbours(void)
{
    struct small_run *run = small_open((struct small_kernel){
        .declarations = ROOM,
        .body =
            "setp.ge.u32 %p0, %t, 64; @%p0 ret; mov.u32 %r0, room; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], %x;"
            "barrier.cluster.arrive; mov.u32 %r1, %cluster_ctarank; add.u32 %r1, %r1, 1; rem.u32 %r1, %r1, 3; "
            "barrier.cluster.wait;"
            "mapa.shared::cluster.u32 %r0, %r0, %r1; ld.shared::cluster.u32 %y, [%r0]; barrier.cluster.arrive; "
            "barrier.cluster.wait;",
        .blocks = 9});
    run->host.launch.clustered = true;
    memcpy(run->host.launch.cluster, (uint8_t[]){3, 1, 1}, sizeof run->host.launch.cluster);
    return run;
}

Test(async, asking_for_one_block_runs_its_whole_cluster_and_no_other)
{
    struct small_run *run = open_neighbours();
    struct replay_request request = host_request(&run->host);
    request.blocks = (const uint64_t[]){4};
    request.block_count = 1;
    for (request.schedule = SCHEDULE_TOGETHER; request.schedule <= SCHEDULE_BACKWARD; request.schedule++) {
        small_replay(run, request);
        cr_assert_eq(run->replay.ending, ENDING_FINISHED, "%s", run->replay.problem);
        for (uint32_t block = 0; block < 9; block++)
            cr_expect_eq(run->out[block * 96 + 5], block / 3 == 1 ? IN((3 + (block + 1) % 3) * 96 + 5) : 0, "block %u",
                         block);
    }
    small_close(run);
}

Test(async, an_older_capture_does_not_say_how_large_its_clusters_were)
{
    struct small_run *run = open_neighbours();
    memset(run->host.launch.cluster, 0, sizeof run->host.launch.cluster);
    small_replay(run, host_request(&run->host));
    cr_expect(run->replay.ending == ENDING_UNSUPPORTED && strstr(run->replay.problem, "size of the launch's clusters"));
    small_close(run);
}

// Each of two blocks draws tiles until there are four. A tile is one product, and one word on a page of its own.
static struct small_run *open_tiles(void)
{
    return small_open((struct small_kernel){
        .declarations = ROOM,
        .body = "mov.u64 %d0, 0; setp.eq.u32 %p0, %t, 0;"
                "draw: @%p0 atom.global.add.u32 %r0, [%out], 1; @%p0 st.shared.u32 [full], %r0; bar.sync 0;"
                "ld.shared.u32 %r0, [full]; bar.sync 0; setp.ge.u32 %p1, %r0, 4; @%p1 ret;" WGMMA
                "add.u32 %r0, %r0, 1; mad.wide.u32 %d1, %r0, 4096, %out; @%p0 st.global.u32 [%d1], %r0; bra draw;",
        .threads = 128});
}

static void expect_tiles(struct small_run *run, struct replay_request request, uint32_t counter, unsigned tiles)
{
    small_replay(run, request);
    cr_assert_eq(run->replay.ending, ENDING_FINISHED, "%s", run->replay.problem);
    cr_expect_eq(run->out[0], counter);
    for (size_t tile = 1; tile <= 4; tile++)
        cr_expect_eq(run->out[1024 * tile], tile <= tiles ? tile : 0, "tile %zu", tile);
    cr_expect_eq(run->replay.left_tiles, request.enough_products != 0);
}

Test(async, a_counter_of_tiles_is_an_output_only_of_the_whole_launch)
{
    struct small_run *run = open_tiles();
    struct replay_request request = host_request(&run->host);
    expect_tiles(run, request, 6, 4);
    request.block_count = 1;
    expect_tiles(run, request, 0, 4);
    small_close(run);
}

Test(async, a_block_that_has_done_enough_ends_once_it_has_stored_a_tile)
{
    struct small_run *run = open_tiles();
    struct replay_request request = host_request(&run->host);
    request.block_count = request.enough_products = 1;
    expect_tiles(run, request, 0, 1);
    small_close(run);
}

Test(async, a_ticket_that_is_handed_out_is_the_only_one)
{
    struct small_run *run = open_tiles();
    struct replay_request request = host_request(&run->host);
    request.first_ticket = 1;
    expect_tiles(run, request, 0, 1);
    small_close(run);
}
