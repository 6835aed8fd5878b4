// failed-launch: the driver refused a launch, and the program went on without asking.
#include "blame/stale/stale.h"
#include "check/kinds.h"

static void search_transfer(struct trial *trial, const struct transfer *transfer)
{
    (void)transfer;
    LIST_EACH(hazard, trial->hazards) {
        if (hazard->kind != HAZARD_REFUSED)
            continue;
        struct cause cause = {&failed_launch, {.site = NO_SITE}, .capped = false};
        struct finding *finding = blame(trial, cause, &(struct changes){.harmful = true});
        if (!finding)
            continue;
        finding->message = lasting(trial, "the kernel never ran, and the program never asked: %s",
                                   hazard->call.name ? hazard->call.name : "the driver refused the launch");
        finding->fix = "call cudaGetLastError() after the launch. A wait for the GPU does not report a refusal";
        judge_certain(finding);
    }
}

const struct kind failed_launch = {
    .name = "failed-launch",
    .summary = "A launch was refused, and the program never learnt of it",
    .role = ROLE_CAUSE,
    .search_transfer = search_transfer,
};
