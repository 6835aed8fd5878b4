// zero-times-nan: a weight of 0 was meant to mask a NaN or an infinity that no finding made.
#include "blame/specials/specials.h"
#include "check/kinds.h"

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation)
{
    (void)origin;
    finding->message = lasting(trial, "a weight of 0 does not mask a NaN or an infinity: %s gave nan", operation);
    finding->fix = "select instead of multiplying (weight != 0 ? weight * x : 0), or fill the padding with zeros";
}

const struct kind zero_times_nan = {
    .name = "zero-times-nan",
    .summary = "A zero weight did not mask a NaN or an infinity",
    .role = ROLE_BIRTH,
    .describe = describe,
};
