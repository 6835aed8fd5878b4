#include "engine/compiled/graph.h"

#include <criterion/criterion.h>
#include <string.h>

static struct arena arena;

static void finish(void)
{
    arena_release(&arena);
}

TestSuite(fusion, .fini = finish);

// What a site that does this is put down to.
static struct names named(const char *locations, const char *deed)
{
    struct named_call call = fusion_read(&arena, "XlaModule:#prefix=jit(step),hlo_module=jit_step,program_id=1#",
                                         "Thunk:#name=net,hlo_op=fusion.1#", locations);
    for (size_t i = 0; i < call.fused_count; i++)
        if (strcmp(call.fused[i].deed, deed) == 0)
            return names_refined(call.names, &call.fused[i].names);
    return call.names;
}

Test(fusion, the_one_operation_that_fits_is_named)
{
    const char *locations = "\n- /a:b/m.py:9:12[f] exp\n- /a:b/m.py:11:16[f]\n"
                            "-- /a:b/m.py:4:8[g] head/mul\n-- /a:b/m.py:5:11[&lt;lambda&gt;] head/jit(log)/log\n";
    struct names names = named(locations, "log");
    cr_assert_str_eq(names.op, "log");
    cr_assert_str_eq(names.module, "net/head");
    cr_assert_str_eq(names.origin.file, "/a:b/m.py");
    cr_assert_eq(names.origin.line, 5);
    cr_assert_eq(named(locations, "exp2").origin.line, 9);
}

Test(fusion, two_that_fit_give_what_they_share)
{
    struct names names = named("\n- m.py:3[f] a/x/div\n- m.py:4[f] a/xy/div\n", "divide");
    cr_assert_str_eq(names.op, "div");
    cr_assert_str_eq(names.module, "net/a");
    cr_assert_null(names.origin.file);
}

Test(fusion, an_unknown_primitive_may_do_anything)
{
    cr_assert_null(named("\n- m.py:3[f] log\n- m.py:4[f] erf_inv\n", "log").origin.file);
    cr_assert_eq(named("\n- m.py:3[f] log\n- m.py:4[f] reshape\n", "log").origin.line, 3);
}

// As JAX 0.11 has it for a scan's body.
Test(fusion, constants_and_series_take_no_root)
{
    const char *locations = "\n- m.py:20:11[simulate]\n-- m.py:14:12[advance] while/body/eval_jaxpr/tanh\n"
                            "-- m.py:15:30[advance] while/body/eval_jaxpr/sqrt\n"
                            "- m.py:20:11[simulate] while/body/jit(dynamic_index_in_dim)\n";
    cr_assert_eq(named(locations, "sqrt").origin.line, 15);
    cr_assert_eq(named(locations, "divide").origin.line, 14);
}

Test(fusion, a_package_stands_back_for_its_caller)
{
    struct names names = named("\n- m.py:3[f]\n-- /v/site-packages/flax/norm.py:70:2[call] rsqrt\n", "rsqrt");
    cr_assert_eq(names.origin.line, 3);
    cr_assert_eq(names.package.line, 70);
}

Test(fusion, a_list_that_was_cut_names_nothing)
{
    struct names names = named("\n- m.py:3[f] log\n- m.p\n[truncated]\n", "log");
    cr_assert(!names.origin.file && !names.op && !names.module);
}
