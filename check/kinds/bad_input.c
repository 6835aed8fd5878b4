// bad-input: an uploaded NaN or infinity spread through a sum or a product, and reached the host.
#include "blame/specials/specials.h"
#include "blame/tensors.h"
#include "check/kinds.h"

// It is the upload that has to be fixed, so the finding stands at its line.
static void describe(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation)
{
    (void)operation;
    const struct trail *upload = origin->trail;
    while (upload->previous)
        upload = upload->previous;
    finding->message = lasting(trial, "%s, and it spread", upload->step.text);
    add_detail(trial, finding, "spread", "%s",
               finding->thread_known
                   ? lasting(trial, "by a sum or a product at %s", show_site(trial, origin->where.site))
                   : "in a kernel that was watched from outside");
    if (upload->step.place.source.file)
        finding->place =
            (struct place){finding->place.kernel, upload->step.place.source, .names = upload->step.place.names};
    finding->tensor = upload->step.place.source.file ? upload->tensor : NULL;
    finding_add_event(finding, finding->tensor ? finding->tensor->event : 0);
    finding->fault = FAULT_PROGRAM;
    finding->reference_remark = "so the GPU is not at fault";
    finding->fix = "find where the data got that value; or test the data with isfinite() before it is uploaded";
}

const struct kind bad_input = {
    .name = "bad-input",
    .summary = "An uploaded NaN or infinity spread through a sum or a product, and reached the host",
    .role = ROLE_BIRTH,
    .from_upload = true,
    .describe = describe,
};
