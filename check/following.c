// How much is spent on following a finding's values through later launches.
#include "check/trial.h"

// In lane-instructions. After the first, a finding's NaNs and infinities are a flood; after the second, its other
// values no longer force launches to be replayed.
static const uint64_t FLOOD_AFTER = UINT64_C(1) << 31, FOLLOWING_BUDGET = UINT64_C(1) << 33;
enum { LEAST_CHARGE = 1 << 22, WHOLE_FOLLOWS = 6 };
// The program waits for the engine in each launch that is shown to it, and in a flood for the GPU too.
enum { SHOWN_LAUNCHES = 1 << 15, FLOOD_WEIGHT = 16 };

bool is_open(const struct trail *trail)
{
    const struct record *record = record_of(trail);
    return record && record->finding.severity == SEVERITY_WARNING && !record->finding.read_by.name;
}

static bool is_flooded(const struct region *region)
{
    return is_recognisable(region) && record_of(region->trail)->spent >= FLOOD_AFTER;
}

// A flood is traced from allocation to allocation even after it has reached the host, or it would be found anew.
bool wants_launches_for(const struct region *region)
{
    const struct record *record = record_of(region->trail);
    if (!record || record->shown >= SHOWN_LAUNCHES)
        return false;
    return is_flooded(region) || (is_open(region->trail) && record->spent < FOLLOWING_BUDGET && !record->expected);
}

bool session_is_following(const struct session *session)
{
    LIST_EACH(region, session->regions)
        if (is_open(region->trail))
            return true;
    return false;
}

bool session_wants_launches(const struct session *session)
{
    LIST_EACH(region, session->regions)
        if (wants_launches_for(region))
            return true;
    return false;
}

bool session_is_flooded(const struct session *session, const struct launch *launch)
{
    LIST_EACH(region, session->regions)
        if (is_flooded(region) && launch_points_into(launch, region->allocation))
            return !session->options.all_launches && !session->options.all_blocks;
    return false;
}

bool is_handed_marks(const struct session *session, const struct launch *launch)
{
    LIST_EACH(region, session->regions)
        if (wants_launches_for(region) && launch_points_into(launch, region->allocation))
            return true;
    return false;
}

bool is_handed_fresh_marks(const struct session *session, const struct launch *launch)
{
    LIST_EACH(region, session->regions)
        if (wants_launches_for(region) && !is_flooded(region) &&
            record_of(region->trail)->whole_follows < WHOLE_FOLLOWS && launch_points_into(launch, region->allocation))
            return true;
    return false;
}

void charge_findings(const struct trial *trial)
{
    const struct launch *launch = trial->launch;
    uint64_t work = session_work(trial->session) - trial->work_before;
    LIST_EACH(region, trial->session->regions) {
        struct record *record = record_of(region->trail);
        if (!record)
            continue;
        if (record->shown_in != launch->event)
            record->shown += is_flooded(region) ? FLOOD_WEIGHT : 1;
        record->shown_in = launch->event;
        if (!work || record->charged_in == launch->event || !launch_points_into(launch, region->allocation))
            continue;
        record->charged_in = launch->event;
        record->spent += MAX(work, LEAST_CHARGE);
        record->whole_follows += trial->whole && trial->all.replay.cost > COSTLY_TO_FOLLOW;
    }
}
