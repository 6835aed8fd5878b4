#include "cupti/digest_kernels.h"

_Static_assert(sizeof(struct digest_orders) == 800 && sizeof(struct walk_orders) == 176 && DIGEST_THREADS == 512 &&
                   DIGEST_WORDS - WORD_WALKED == 12 && WORD_SQUARES - WORD_WALKED == 3 && SKETCH_F16 == 1 &&
                   SKETCH_BF16 == 2 && SKETCH_F32 == 3 && SKETCH_F64 == 4,
               "the PTX has these numbers");

// clang-format off
#define REGISTERS \
    ".reg .pred %p, %q, %real;\n.reg .b32 %thread, %block, %blocks, %word, %seed, %key, %a, %b, %w<4>;\n" \
    ".reg .b64 %at, %step, %count, %base, %sum, %x, %y;\n"

// Changing a key would make every recorded file differ.
#define STRIDE "0x9e3779b1"
#define SEED_OF(position) "cvt.u32.u64 %seed, " position ";\nmad.lo.u32 %seed, %seed, " STRIDE ", 0x7f4a7c15;\n"
#define KEY "shr.u32 %key, %seed, 15;\nxor.b32 %key, %key, %seed;\nmul.lo.u32 %key, %key, %seed;\nor.b32 %key, %key, 1;\n"
#define NEXT_KEY "add.u32 %seed, %seed, " STRIDE ";\n" KEY

// Clears the block's sums, and starts a loop over all the threads of a row.
#define BEGIN(words) \
    "mov.u32 %thread, %tid.x;\nsetp.lt.u32 %p, %thread, " words ";\n" \
    "mov.u32 %a, parts;\nmad.lo.u32 %a, %thread, 8, %a;\n@%p st.shared.u64 [%a], 0;\nbar.sync 0;\n" \
    "mad.lo.u32 %a, %block, 512, %thread;\ncvt.u64.u32 %at, %a;\nmul.wide.u32 %step, %blocks, 512;\nmov.u64 %sum, 0;\n"

#define FOLD(value, type, lanes) \
    "mov.b64 {%a, %b}, " value ";\nshfl.sync.bfly.b32 %a, %a, " lanes ", 31, 0xffffffff;\n" \
    "shfl.sync.bfly.b32 %b, %b, " lanes ", 31, 0xffffffff;\nmov.b64 %x, {%a, %b};\n" \
    "add." type " " value ", " value ", %x;\n"
#define GATHER(value, type, offset) \
    FOLD(value, type, "16") FOLD(value, type, "8") FOLD(value, type, "4") FOLD(value, type, "2") FOLD(value, type, "1") \
    "and.b32 %a, %thread, 31;\nsetp.eq.u32 %p, %a, 0;\n@%p red.shared.add." type " [parts+" offset "], " value ";\n"

// One thread for each word. Those from `integers` on are doubles. Each sum has a count of blocks behind it.
#define END(words, integers) \
    "bar.sync 0;\nsetp.ge.u32 %p, %thread, " words ";\n@%p ret;\n" \
    "mov.u32 %a, parts;\nmad.lo.u32 %a, %thread, 8, %a;\nld.shared.b64 %sum, [%a];\nadd.u32 %word, %word, %thread;\n" \
    "setp.eq.u32 %p, %blocks, 1;\n@%p bra answer;\n" \
    "ld.param.u64 %x, [orders];\nmad.wide.u32 %x, %word, 16, %x;\nsetp.ge.u32 %real, %thread, " integers ";\n" \
    "@!%real red.global.add.u64 [%x], %sum;\n@%real red.global.add.f64 [%x], %sum;\nfence.acq_rel.gpu;\n" \
    "sub.u32 %b, %blocks, 1;\natom.global.inc.u32 %a, [%x+8], %b;\nsetp.ne.u32 %p, %a, %b;\n@%p ret;\n" \
    "fence.acq_rel.gpu;\natom.global.exch.b64 %sum, [%x], 0;\n" \
    "answer:\nld.param.u64 %x, [orders+8];\nmad.wide.u32 %x, %word, 8, %x;\nst.volatile.global.u64 [%x], %sum;\nret;\n}\n"

// Two words, which may be one pointer.
#define PAIR(low, high) \
    "mul.wide.u32 %y, %key, " low ";\n" NEXT_KEY "mad.wide.u32 %y, %key, " high ", %y;\nadd.u64 %sum, %sum, %y;\n" \
    "mov.b64 %x, {" low ", " high "};\nsub.u64 %x, %x, %lowest;\nsetp.lt.u64 %p, %x, %span;\n" \
    "@%p add.u64 %pointers, %pointers, %y;\n"

const char digest_kernels[] =
    ".version 8.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry fpwatch_digest(.param .align 8 .b8 orders[800])\n.maxntid 512, 1, 1\n{\n" REGISTERS
    ".reg .b64 %size, %lowest, %span, %pointers;\n.shared .align 8 .b8 parts[16];\n"
    "mov.u32 %a, %ctaid.y;\nmov.u64 %x, orders;\nmad.wide.u32 %x, %a, 24, %x;\n"
    "ld.param.u64 %base, [%x+32];\nld.param.u64 %size, [%x+40];\n"
    "ld.param.u32 %word, [%x+48];\nld.param.u32 %blocks, [%x+52];\n"
    "mov.u32 %block, %ctaid.x;\nsetp.ge.u32 %p, %block, %blocks;\n@%p ret;\n" BEGIN("2")
    "ld.param.u64 %lowest, [orders+16];\nld.param.u64 %span, [orders+24];\nmov.u64 %pointers, 0;\n"
    "shr.u64 %count, %size, 4;\nand.b64 %x, %base, 15;\nsetp.eq.u64 %q, %x, 0;\n"
    "mov.u32 %w0, 0;\nmov.u32 %w1, 0;\nmov.u32 %w2, 0;\nmov.u32 %w3, 0;\n"
    "vector:\nsetp.ge.u64 %p, %at, %count;\n@%p bra rest;\n"
    "shl.b64 %x, %at, 4;\nadd.u64 %x, %x, %base;\n@%q ld.global.v4.u32 {%w0, %w1, %w2, %w3}, [%x];\n"
    "@!%q ld.global.u32 %w0, [%x];\n@!%q ld.global.u32 %w1, [%x+4];\n"
    "@!%q ld.global.u32 %w2, [%x+8];\n@!%q ld.global.u32 %w3, [%x+12];\n"
    "shl.b64 %x, %at, 2;\n" SEED_OF("%x") KEY PAIR("%w0", "%w1") NEXT_KEY PAIR("%w2", "%w3")
    "add.u64 %at, %at, %step;\nbra vector;\n"
    // The one thread whose next vector is the broken one takes its bytes.
    "rest:\nsetp.ne.u64 %p, %at, %count;\n@%p bra gather;\nshl.b64 %at, %at, 4;\n"
    "add.u64 %x, %at, 8;\nsetp.gt.u64 %p, %x, %size;\n@%p bra byte;\n"
    "add.u64 %x, %at, %base;\nld.global.u32 %w0, [%x];\nld.global.u32 %w1, [%x+4];\n"
    "shr.u64 %x, %at, 2;\n" SEED_OF("%x") KEY PAIR("%w0", "%w1") "add.u64 %at, %at, 8;\n"
    "byte:\nsetp.ge.u64 %p, %at, %size;\n@%p bra gather;\n"
    "add.u64 %x, %at, %base;\nld.global.u8 %w0, [%x];\n"
    "cvt.u32.u64 %a, %at;\nand.b32 %a, %a, 3;\nshl.b32 %a, %a, 3;\nshl.b32 %w0, %w0, %a;\n"
    "shr.u64 %x, %at, 2;\n" SEED_OF("%x") KEY "mad.wide.u32 %sum, %key, %w0, %sum;\n"
    "add.u64 %at, %at, 1;\nbra byte;\n"
    "gather:\n" GATHER("%sum", "u64", "0") GATHER("%pointers", "u64", "8") END("2", "2")

    ".visible .entry fpwatch_walk(.param .align 8 .b8 orders[176])\n.maxntid 512, 1, 1\n{\n" REGISTERS
    ".reg .b16 %h;\n.reg .b32 %size, %format, %rank;\n"
    ".reg .b64 %axis, %rest, %place, %bits, %value, %bag, %specials, %squares, %bucket;\n"
    ".shared .align 8 .b8 parts[96];\n"
    "mov.u32 %block, %ctaid.x;\nmov.u32 %blocks, %nctaid.x;\n" BEGIN("12")
    "ld.param.u64 %base, [orders+16];\nld.param.u64 %count, [orders+24];\nld.param.u32 %size, [orders+32];\n"
    "ld.param.u32 %format, [orders+36];\nld.param.u32 %word, [orders+44];\n"
    "mov.u64 %bag, 0;\nmov.u64 %specials, 0;\nmov.u64 %squares, 0;\nmov.u64 %bucket, 0;\n"
    "element:\nsetp.ge.u64 %p, %at, %count;\n@%p bra gather;\n"
    "mov.u64 %rest, %at;\nmov.u64 %place, %base;\nmov.u64 %axis, orders;\nld.param.u32 %rank, [orders+40];\n"
    "axis:\nsetp.le.u32 %p, %rank, 1;\n@%p bra outermost;\n"
    "ld.param.u64 %x, [%axis+48];\ndiv.u64 %y, %rest, %x;\nmul.lo.u64 %x, %x, %y;\nsub.u64 %rest, %rest, %x;\n"
    "ld.param.u64 %x, [%axis+56];\nmad.lo.u64 %place, %rest, %x, %place;\nmov.u64 %rest, %y;\n"
    "add.u64 %axis, %axis, 16;\nsub.u32 %rank, %rank, 1;\nbra axis;\n"
    "outermost:\nld.param.u64 %x, [%axis+56];\nmad.lo.u64 %place, %rest, %x, %place;\nmov.u32 %w0, 0;\nmov.u32 %w1, 0;\n"
    "setp.eq.u32 %p, %size, 1;\n@%p ld.global.u8 %w0, [%place];\n"
    "setp.eq.u32 %p, %size, 2;\n@%p ld.global.u16 %w0, [%place];\n"
    "setp.ge.u32 %p, %size, 4;\n@%p ld.global.u32 %w0, [%place];\n"
    "setp.eq.u32 %p, %size, 8;\n@%p ld.global.u32 %w1, [%place+4];\nmov.b64 %bits, {%w0, %w1};\n"
    "cvt.u64.u32 %x, %size;\nmul.lo.u64 %x, %x, %at;\n"
    "cvt.u32.u64 %a, %x;\nand.b32 %a, %a, 3;\nshl.b32 %a, %a, 3;\nshl.b32 %a, %w0, %a;\nshr.u64 %x, %x, 2;\n"
    SEED_OF("%x") KEY "mad.wide.u32 %sum, %key, %a, %sum;\n" NEXT_KEY "mad.wide.u32 %sum, %key, %w1, %sum;\n"
    "mul.lo.u64 %y, %bits, 0x9e3779b97f4a7c15;\nshr.u64 %x, %y, 29;\nxor.b64 %x, %x, %y;\nmul.lo.u64 %y, %y, %x;\n"
    "shr.u64 %x, %y, 32;\nxor.b64 %y, %y, %x;\nadd.u64 %bag, %bag, %y;\n"
    "setp.eq.u32 %p, %format, 0;\n@%p bra next;\n"
    "cvt.u16.u32 %h, %w0;\nsetp.eq.u32 %p, %format, 1;\n@%p cvt.f32.f16 %w0, %h;\n"
    "setp.eq.u32 %p, %format, 2;\n@%p shl.b32 %w0, %w0, 16;\n"
    "cvt.f64.f32 %value, %w0;\nsetp.eq.u32 %p, %format, 4;\n@%p mov.b64 %value, %bits;\n"
    SEED_OF("%at") KEY
    // A NaN's sign and payload are left out.
    "abs.f64 %x, %value;\nsetp.lt.f64 %p, %x, 0d7ff0000000000000;\n@%p bra finite;\n"
    "setp.gt.f64 %p, %value, 0d0000000000000000;\nsetp.lt.f64 %q, %value, 0d0000000000000000;\n"
    "selp.u32 %a, 2, 1, %p;\nselp.u32 %a, 3, %a, %q;\nmad.wide.u32 %specials, %key, %a, %specials;\nbra next;\n"
    "finite:\nfma.rn.f64 %squares, %value, %value, %squares;\n"
    "setp.lt.s32 %p, %key, 0;\n@%p neg.f64 %value, %value;\nadd.rn.f64 %bucket, %bucket, %value;\n"
    "next:\nadd.u64 %at, %at, %step;\nbra element;\n"
    "gather:\n" GATHER("%sum", "u64", "0") GATHER("%bag", "u64", "8") GATHER("%specials", "u64", "16")
    GATHER("%squares", "f64", "24") FOLD("%bucket", "f64", "16") FOLD("%bucket", "f64", "8")
    "and.b32 %a, %thread, 31;\nsetp.lt.u32 %p, %a, 8;\nmov.u32 %b, parts;\nmad.lo.u32 %a, %a, 8, %b;\n"
    "@%p red.shared.add.f64 [%a+32], %bucket;\n" END("12", "3");
// clang-format on
