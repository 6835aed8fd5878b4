// How much replay a run can afford. Work is counted, not timed, so that the same launches are chosen on any host.
#include "check/state.h"

// In lane-instructions, of which one core replays about 2^31 in a second.
enum { OBSERVED_STEP = 200, PLANNED_SITE = 1 << 8, WRITTEN_PAGE = 1 << 15, EXAMINED_LAUNCH = 1 << 20 };
static const uint64_t OPENING_ALLOWANCE = UINT64_C(1) << 31;
// Every launch adds a little, and a large one more.
enum { EARNED_BY_LAUNCH = 1 << 10, THREADS_TO_EARN_ONE = 1 << 8, MOST_EARNED = 1 << 20 };

void allowance_earn(struct session *session, const struct launch *launch, uint64_t launches)
{
    uint64_t threads = MIN(launch_block_count(launch), UINT32_MAX) * launch_block_threads(launch);
    session->earned += launches * MIN(EARNED_BY_LAUNCH + threads / THREADS_TO_EARN_ONE, MOST_EARNED);
}

uint64_t session_work(const struct session *session)
{
    const struct effort *effort = &session->effort;
    return effort->instructions + effort->steps * OBSERVED_STEP + effort->sites * PLANNED_SITE +
           effort->pages * WRITTEN_PAGE + session->examined * EXAMINED_LAUNCH;
}

bool session_is_overdrawn(const struct session *session)
{
    return !session->options.all_launches && !session->options.all_blocks &&
           session_work(session) > OPENING_ALLOWANCE + session->earned;
}
