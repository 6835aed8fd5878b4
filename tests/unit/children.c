#include "engine/children.h"
#include "scout/scan.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define LAUNCHING(name, operand) \
    ".visible .entry " name "() { .reg .b64 %a; .param .b64 f; mov.u64 %a, " operand "; st.param.b64 [f], %a;\n" \
    "call.uni cudaLaunchDevice, (f); ret; }\n"

// clang-format off
static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n.extern .func cudaLaunchDevice(.param .b64 f);\n"
    ".visible .entry root(.param .u64 p) { .reg .b64 %a; .reg .f64 %x; ld.param.u64 %a, [p];\n"
    "ld.global.f64 %x, [%a]; sqrt.rn.f64 %x, %x; st.global.f64 [%a], %x; ret; }\n"
    ".visible .entry least(.param .u64 p) { .reg .b64 %a; .reg .f32 %x; ld.param.u64 %a, [p];\n"
    "ld.global.f32 %x, [%a]; min.f32 %x, %x, 0f7F800000; st.global.f32 [%a], %x; ret; }\n"
    LAUNCHING("parent", "root") LAUNCHING("grandparent", "parent") LAUNCHING("of_least", "least")
    LAUNCHING("of_itself", "of_itself") LAUNCHING("by_pointer", "4096");
// clang-format on

static bool looks_for(const char *name, enum type type, uint64_t bits)
{
    struct program *program = program_open(&(struct code){CODE_PTX, .bytes = PTX, .size = sizeof PTX - 1}, 1);
    struct kernel *kernel = program_kernel(program, name);
    cr_assert_null(kernel->problem, "%s", kernel->problem);
    outline_children(program, kernel);
    uint32_t patterns = scan_choose(kernel, NULL, 0);
    kernel_free(kernel);
    program_close(program);
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        if (scan_patterns[i].type == type && scan_patterns[i].bits == bits)
            return patterns >> i & 1;
    abort();
}

Test(children, a_scan_looks_for_the_types_of_descendants)
{
    cr_expect(looks_for("parent", TYPE_F64, 0xfff8000000000000));
    cr_expect(looks_for("grandparent", TYPE_F64, 0x7ff0000000000000));
    cr_expect_not(looks_for("grandparent", TYPE_F32, 0x7fffffff));
    cr_expect_not(looks_for("of_itself", TYPE_F32, 0x7fffffff));
}

Test(children, a_constant_of_a_child_is_meant)
{
    cr_expect(looks_for("of_least", TYPE_F32, 0xff800000));
    cr_expect_not(looks_for("of_least", TYPE_F32, 0x7f800000));
}

Test(children, an_unknown_child_may_make_nans_and_mean_infinities)
{
    cr_expect(looks_for("by_pointer", TYPE_F32, 0x7fffffff));
    cr_expect_not(looks_for("by_pointer", TYPE_F32, 0x7f800000));
    cr_expect_not(looks_for("by_pointer", TYPE_F64, 0xfff0000000000000));
}
