// The checks that safety.c asks for, as PTX.
//
// Each base of a checked load has a window, up to the nearest base of a checked store at or above it. While all such
// loads lie inside their windows and all such stores outside, none of the loads can have missed a store. A thread
// that finds otherwise stops before the access, and the launch counts as not screened.
#include "scout/plan.h"

static base_set bases_checked_as(const struct scout_plan *plan, enum check check)
{
    base_set all = 0;
    for (uint32_t site = 0; site < plan->kernel->code.count; site++)
        all |= plan->checks[site] == check ? plan->site_bases[site] : 0;
    return all;
}

void write_guard_entry(struct scout_plan *plan)
{
    plan->windows = bases_checked_as(plan, CHECK_LOAD);
    base_set stored = bases_checked_as(plan, CHECK_STORE);
    put(plan, ".reg .b64 %%base<%d>, %%end<%d>, %%mailbox;\n.reg .b32 %%stop_flag", MAX_BASES, MAX_BASES);
    put(plan, "ld.param.u64 %%mailbox, [orders + %zu]", offsetof(struct scout_orders, mailbox));
    EACH_BASE(i, plan->windows | stored) {
        if (plan->bases[i].is_variable)
            write_variable_address(plan, plan->bases[i].index);
        else
            put(plan, "ld.param.u64 %%r64, [arguments + %u]", plan->bases[i].index);
        put(plan, "mov.b64 %%base%u, %%r64", i);
    }
    EACH_BASE(i, plan->windows) {
        put(plan, "mov.b64 %%end%u, -1", i);
        EACH_BASE(other, stored)
            put(plan, "setp.ge.u64 %%p, %%base%u, %%base%u;\n@%%p min.u64 %%end%u, %%end%u, %%base%u", other, i, i, i,
                other);
    }
    if (plan->stops_together)
        put(plan, "mov.u32 %%t32, %%dynamic_smem_size;\nsub.u32 %%t32, %%t32, 4;\nand.b32 %%t32, %%t32, -4;\n"
                  "add.u32 %%stop_flag, %%t32, %%shared_base;\nst.volatile.shared.u32 [%%stop_flag], 0;\n"
                  "barrier.sync 0");
}

// With no branch, so that the assembler brings a warp's lanes together where it would in the kernel.
void write_stop(struct scout_plan *plan)
{
    put(plan, "activemask.b32 %%t32;\nvote.sync.any.pred %%p, %%p, %%t32");
    put(plan, "@%%p st.volatile.global.u32 [%%mailbox + %zu], 1", offsetof(struct scout_mailbox, stopped));
    if (plan->stops_together)
        put(plan, "@%%p st.volatile.shared.u32 [%%stop_flag], 1;\n@%%p membar.cta");
    put(plan, "@%%p exit");
}

void write_check(struct scout_plan *plan, uint32_t site)
{
    const struct instruction *access = &plan->kernel->code.items[site];
    enum check check = plan->checks[site];
    write_plain_address(plan, access);
    put(plan, "add.u64 %%b64, %%a64, %u;\nsetp.%s.u32 %%p, %%v0, 0", type_size(access->type),
        check == CHECK_STORE ? "ne" : "eq");
    EACH_BASE(i, check == CHECK_STORE ? plan->windows : 0)
        put(plan, "setp.gt.u64 %%q, %%b64, %%base%u;\nsetp.lt.and.u64 %%q, %%a64, %%end%u, %%q;\nor.pred %%p, %%p, %%q",
            i, i);
    EACH_BASE(i, check == CHECK_LOAD ? plan->site_bases[site] : 0)
        put(plan, "setp.lt.u64 %%q, %%a64, %%base%u;\nsetp.gt.or.u64 %%q, %%b64, %%end%u, %%q;\nand.pred %%p, %%p, %%q",
            i, i);
    if (access->space == SPACE_GENERIC)
        put(plan,
            "mov.b64 {%%t32, %%d32}, %%a64;\nsetp.ne.and.u32 %%p, %%d32, %u, %%p;\nsetp.ne.and.u32 %%p, %%d32, %u, %%p",
            WINDOW_SHARED, WINDOW_LOCAL);
    write_stop(plan);
}

void write_stop_with_others(struct scout_plan *plan)
{
    put(plan, "ld.volatile.shared.u32 %%t32, [%%stop_flag];\nsetp.ne.u32 %%p, %%t32, 0;\n@%%p exit");
}
