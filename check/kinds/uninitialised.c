// uninitialised: an output depends on device memory that nothing has written since it was allocated.
#include "blame/stale/stale.h"
#include "check/kinds.h"

#include <inttypes.h>

static void report(struct trial *trial, const struct hazard *hazard, const struct lane_step *read,
                   const struct changes *changes)
{
    struct value value = {read->instruction ? read->instruction->type : TYPE_NONE, read->old};
    uint64_t address = read->instruction ? read->address : hazard->runs[0].start,
             size = hazard->array.end - hazard->array.start;
    const struct trail *trail = trail_on_host(trial->archive, NULL, hazard->call, 0, (struct value){0},
                                              "%" PRIu64 " bytes were allocated", size);
    trail = trail_at(trial, trail, read->where.site, value, "byte %" PRIu64 " of them was read, unwritten",
                     MAX(address, hazard->array.start) - hazard->array.start);
    // Whole buffers are often converted or scaled before they are filled.
    struct finding *finding =
        blame(trial, (struct cause){&uninitialised, read->where, trail, .needs_host = true}, changes);
    if (!finding)
        return;
    bool adds = read->instruction && read->instruction->op == OP_ATOMIC;
    finding->message = lasting(trial, "%s memory that nothing has written since %s",
                               adds ? "an atomic updates" : "the kernel reads", show_other(trial, hazard));
    finding->fault = FAULT_PROGRAM;
    finding->gpu_remark = "from what the memory happened to hold";
    finding->reference_remark = "with other bytes there";
    finding->fix =
        hazard->call.names.op
            ? "make the tensor with zeros() instead, or write all of it first"
            : lasting(trial, "clear it first, as with cudaMemset(pointer, 0, %" PRIu64 "), or write all of it", size);
}

static void search(struct trial *trial)
{
    LIST_EACH(hazard, trial->hazards) {
        if (hazard->kind != HAZARD_UNWRITTEN)
            continue;
        struct lane_step read;
        struct changes changes = changes_with_hazard(trial, hazard, false, &read);
        if (changes_matter(&changes))
            report(trial, hazard, &read, &changes);
        changes_release(&changes);
    }
}

const struct kind uninitialised = {
    .name = "uninitialised",
    .summary = "An output depends on memory that nothing has written",
    .role = ROLE_CAUSE,
    .search = search,
};
