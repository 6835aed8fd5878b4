// mbarriers, clusters, and what else warp-specialised kernels use. Each kernel leaves its results in the image.
#include "tests/hopper/cases.h"

enum { LIVE_BLOCKS = 48 };

#define MEET "barrier.cluster.arrive;\nbarrier.cluster.wait;\n"
// The thread's own 64 bytes of the image are at %own, and %p3 is true in the block's first thread.
#define START \
    ".reg .b32 %own, %next, %rank;\nmad.lo.u32 %own, %t, 64, %s;\nsetp.eq.u32 %p3, %t, 0;\nmov.u32 %rank, " \
    "%cluster_ctarank;\n" \
    "mov.u32 %next, %cluster_nctarank;\nadd.u32 %r0, %rank, 1;\nrem.u32 %next, %r0, %next;\n"
#define EXPECT(bytes) \
    "@%p3 mbarrier.init.shared.b64 [%bar], 1;\n@%p3 mbarrier.arrive.expect_tx.shared.b64 _, [%bar], " bytes ";\n" \
    "fence.mbarrier_init.release.cluster;\nfence.proxy.async;\n" MEET "mapa.shared::cluster.u32 %r1, %bar, %next;\n"
#define KEEP(offset, value) "mov.u32 %r7, " value ";\nst.shared.u32 [%own+" #offset "], %r7;\n"
#define KEEP_TRUTH(offset, predicate) "selp.u32 %r7, 1, 0, " predicate ";\nst.shared.u32 [%own+" #offset "], %r7;\n"
#define PARITY(offset) "mbarrier.test_wait.parity.shared.b64 %p0, [%own+56], 0;\n" KEEP_TRUTH(offset, "%p0")

static const struct {
    const char *name;
    unsigned cluster;
    bool waits; // for the first mbarrier, at its end
    const char *body;
} rows[] = {
    {"mbarrier", 0, false,
     "and.b32 %r0, %t, 3;\nadd.u32 %r1, %r0, 3;\nadd.u32 %r0, %r0, 1;\nmbarrier.init.shared.b64 [%own+56], "
     "%r1;\n"
     "mbarrier.arrive.shared.b64 %d0, [%own+56], %r0;\n" PARITY(
         0) "mbarrier.arrive_drop.shared.b64 _, [%own+56];\nmbarrier.arrive.expect_tx.shared.b64 _, [%own+56], "
            "48;\n" PARITY(
                4) "mbarrier.expect_tx.shared.b64 [%own+56], 16;\nmbarrier.complete_tx.shared.b64 "
                   "[%own+56], 60;\n" PARITY(
                       8) "mbarrier.complete_tx.shared.b64 [%own+56], "
                          "4;\n" PARITY(
                              12) "mbarrier.test_wait.shared.b64 "
                                  "%p0, [%own+56], "
                                  "%d0;\n" KEEP_TRUTH(
                                      16, "%p0") "mbarri"
                                                 "er."
                                                 "arrive"
                                                 ".share"
                                                 "d.b64 "
                                                 "_, "
                                                 "[%own+"
                                                 "56], "
                                                 "%r0;"
                                                 "\n" PARITY(20) "mbarrier.arrive.shared.b64 _, [%own+56];\n" PARITY(
                                                     24) "mbarrier.inval.shared.b64 [%own+56];\nst.shared.u64 "
                                                         "[%own+56], 0;\n"},
    {"cp.async.mbarrier.arrive", 0, true,
     "@%p3 mbarrier.init.shared.b64 [%bar], 256;\nbar.sync 0;\ncp.async.ca.shared.global [%own], [%in+256], "
     "16;\n"
     "cp.async.mbarrier.arrive.noinc.shared.b64 [%bar];\ncp.async.ca.shared.global [%own+16], [%in+512], 16;\n"
     "cp.async.mbarrier.arrive.shared.b64 [%bar];\nmbarrier.arrive.shared.b64 _, [%bar];\n"},
    {"elect", 0, false, "elect.sync %r0|%p0, -1;\n" KEEP(0, "%r0") KEEP_TRUTH(4, "%p0")},
    {"stmatrix, movmatrix", 0, false,
     "ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [%own];\nbar.sync 0;\nmovmatrix.sync.aligned.m8n8.trans.b16 %r3, "
     "%r3;\n"
     "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%own], {%r0, %r1, %r2, %r3};\n"
     "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%own+16], {%r0, %r1, %r2, %r3};\n"
     "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%own+32], {%r2, "
     "%r1};\nstmatrix.sync.aligned.m8n8.x1.shared.b16 [%own+48], {%r3};\n"},
    {"cluster registers", 3, false,
     KEEP(0, "%clusterid.x") KEEP(4, "%nclusterid.x") KEEP(8, "%cluster_ctaid.x") KEEP(12, "%cluster_nctaid.x")
         KEEP(16, "%cluster_nctaid.y") KEEP(20, "%next") "mov.pred %p0, %is_explicit_cluster;\n" KEEP_TRUTH(
             24, "%p0") "rem.u32 %r0, %t, 3;\nmapa.shared::cluster.u32 %r1, %s, "
                        "%r0;\ngetctarank.shared::cluster.u32 %r1, %r1;\n" KEEP(28, "%r1") "cvt.u64.u32 %d0, "
                                                                                           "%s;\ncvta.shared.u64 %d0, "
                                                                                           "%d0;\nmapa.u64 %d0, %d0, "
                                                                                           "%r0;\nisspacep.shared::"
                                                                                           "cluster %p0, "
                                                                                           "%d0;\n" KEEP_TRUTH(32,
                                                                                                               "%p0")},
    {"distributed shared memory", 4, false,
     MEET "mapa.shared::cluster.u32 %r0, %own, %next;\nld.shared::cluster.v2.u32 {%r1, %r2}, "
          "[%r0];\nst.shared::cluster.u32 [%r0+8], %r1;\n"
          "st.shared.u32 [%own+12], %r2;\nmapa.shared::cluster.u32 %r3, %s, 0;\nred.shared::cluster.add.u32 "
          "[%r3+16], %r1;\n"
          "cvt.u64.u32 %d0, %own;\ncvta.shared.u64 %d0, %d0;\nmapa.u64 %d0, %d0, %next;\nst.u32 [%d0+20], %r2;\n"},
    {"remote arrivals", 2, true,
     "@%p3 mbarrier.init.shared.b64 [%bar], 128;\n" MEET
     "mapa.shared::cluster.u32 %r0, %own, %next;\nst.shared::cluster.u32 [%r0], %w0;\n"
     "mapa.shared::cluster.u32 %r1, %bar, %next;\nmbarrier.arrive.release.cluster.shared::cluster.b64 _, "
     "[%r1];\n"},
    {"st.async, red.async", 2, true,
     EXPECT("4096") "mapa.shared::cluster.u32 %r0, %own, %next;\nmov.b64 %d0, {%w0, %t};\n"
                    "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%r0], {%w0, %w1, %t, "
                    "%w3}, [%r1];\n"
                    "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r0+16], %w4, [%r1];\n"
                    "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.min.s32 [%r0+20], "
                    "%w5, [%r1];\n"
                    "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u64 [%r0+24], "
                    "%d0, [%r1];\n"},
    {"copies between blocks", 4, true,
     EXPECT("3072") "mapa.shared::cluster.u32 %r0, %s, %next;\n"
                    "@%p3 cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%r0+4096], "
                    "[%s], 2048, [%r1];\n"
                    "@%p3 cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 "
                    "[%r0+8192], [%s+64], 1024, [%r1];\n"},
    {"multicast", 4, true,
     EXPECT("1536") "mov.u32 %r2, 1;\nshl.b32 %r2, %r2, %next;\nxor.b32 %r2, %r2, 15;\ncvt.u16.u32 %h0, "
                    "%r2;\nmad.lo.u32 %r0, %rank, 1024, %s;\n"
                    "@%p3 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                    "[%r0], [%in+8192], 512, [%bar], %h0;\n"},
};

static void fill(const struct hopper_case *which, struct case_input *input, uint64_t *seed)
{
    (void)which;
    fill_values(input, sizeof *input, TYPE_U32, SPREAD_ALL, seed);
}

void add_signals(struct cases *cases)
{
    struct arena *arena = &cases->arena;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *body = arena_format(arena, "%s%s%s%s%s%s", START, rows[i].body, rows[i].waits ? case_wait : "",
                                        rows[i].waits ? MEET KEEP_TRUTH(60, "%p1") : "", MEET,
                                        case_copy(arena, "global", "%out", "shared", "%s", IMAGE_BYTES));
        LIST_ADD(cases->list, (struct hopper_case){rows[i].name, "mbarriers and clusters", body, rows[i].cluster, 0,
                                                   IMAGE_BYTES, 4, LIVE_BLOCKS, fill, NULL});
    }
}
