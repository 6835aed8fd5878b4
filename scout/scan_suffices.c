// Whether a scan sees all that a scout would, for a kernel that can have none.
#include "scout/plan.h"
#include "scout/scan.h"

#include <stdlib.h>

// A tensor map among the parameters has its address there too.
static bool stores_behind_arguments(const struct scout_plan *plan)
{
    const struct instruction *whole = NULL;
    for (uint32_t site = 0; site < plan->kernel->code.count; site++) {
        const struct instruction *access = &plan->kernel->code.items[site];
        whole = access->flags & FLAG_PART ? whole : access;
        bool is_mapped = whole && whole->op == OP_BULK && whole->immediate;
        if (may_be_global(access) && access->op != OP_LOAD &&
            (is_mapped ? plan->site_bases[site] : !plan->site_bases[site] || has_only_variable_bases(plan, site)))
            return false;
    }
    return true;
}

bool scan_suffices(const struct scout_request *request)
{
    const struct kernel *kernel = request->kernel;
    struct scout_plan plan = {.request = request, .kernel = kernel};
    bool shows_all = !kernel_obstacle(kernel) && !kernel->has_textures && !kernel->hidden.types &&
                     !scan_leaves_out_patterns(kernel, request->parameters, request->parameters_size) &&
                     !find_edges(&plan);
    if (shows_all) {
        choose_tests(&plan);
        find_bases(&plan);
    }
    LIST_EACH(test, plan.tests)
        shows_all &= test->class == TEST_SPECIAL && may_be_global(&kernel->code.items[test->site]);
    shows_all = shows_all && stores_behind_arguments(&plan);
    free(plan.edges.items);
    free(plan.tests.items);
    arena_release(&plan.arena);
    return shows_all;
}
