// nan-payload: a NaN lost its tag where a host would keep it.
#include "blame/specials/specials.h"
#include "check/kinds.h"

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation)
{
    finding->message = lasting(trial, "a NaN lost its tag in %s", operation);
    finding->reference = result_under(instruction_at(trial, origin->where.site), MEANING_KEEP_PAYLOAD, origin->sources);
    finding->reference_remark = "a host keeps the tag";
    add_detail(trial, finding, "why", "on the GPU, %s arithmetic gives one NaN, 0x%llx, for all",
               type_facts[origin->value.type].name, (unsigned long long)origin->value.bits);
    finding->fix = "pass NaNs around the arithmetic (isnan(x) ? x : ...), or compute in double, which keeps tags";
}

const struct kind nan_payload = {
    .name = "nan-payload",
    .summary = "A NaN lost its tag where the host would keep it",
    .describe = describe,
};
