#include "cupti/blind.h"
#include "cupti/calls.h"
#include "cupti/host.h"
#include "cupti/turn.h"

#include <unistd.h>

// A launch that began unseen has been made after this long.
enum { GRACE_MICROSECONDS = 1000 };

static atomic_bool blind;
static atomic_uint launches_inside;

bool blind_enter_launch(void)
{
    launches_inside++;
    if (!blind)
        return true;
    launches_inside--;
    return false;
}

void blind_leave_launch(void)
{
    launches_inside--;
}

bool is_blind(void)
{
    return blind;
}

static void *run_spell(void *microseconds)
{
    // A call whose entry was seen must not lose its exit.
    uint64_t deadline = deadline_from_now();
    bool patient = true;
    while (launches_inside && patient)
        patient = pause_until(deadline);
    if (patient) {
        calls_follow_launches(false);
        usleep((useconds_t)(uintptr_t)microseconds);
        calls_follow_launches(true);
        usleep(GRACE_MICROSECONDS);
    }
    blind = false;
    return NULL;
}

bool go_blind(uint64_t nanoseconds)
{
    pthread_t thread;
    if (atomic_exchange(&blind, true))
        return false;
    bool started = start_thread(&thread, run_spell, (void *)(uintptr_t)(nanoseconds / 1000));
    if (!started) {
        blind = false;
        return false;
    }
    pthread_detach(thread);
    static atomic_bool said;
    if (!atomic_exchange(&said, true))
        say("launches come too fast to count them all within the overhead budget; the report's launch counts and "
            "numbers will be too low");
    return true;
}
