#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/sharing.h"

// Shares of the budget. The rest is for what cannot be timed, such as start-up and a GPU that has been left idle.
// A new kernel may overdraw its share a little.
enum { NEW_KERNELS_PERCENT = 80, OLD_KERNELS_PERCENT = 60, OVERDRAFT_NANOSECONDS = 30000000 };
// Every launch is counted, whatever that costs. Most of it is CUPTI's time, which cannot be measured from here, and it
// takes no more than this share from the budget, so that some launches are still watched.
enum { COUNTING_PERCENT = 40, COUNTING_NANOSECONDS = 500 };

static atomic_int pauses;
static _Atomic uint64_t launches, first_launch;
static _Atomic int64_t spent;
static _Thread_local uint64_t tab_opened;

void budget_pause(bool pause)
{
    if (pause || pauses > 0)
        pauses += pause ? 1 : -1;
}

static bool is_affordable(bool watched_before)
{
    uint64_t now = nanoseconds();
    if (!first_launch)
        first_launch = now;
    int64_t used = spent + (tab_opened ? (int64_t)(now - tab_opened) : 0),
            counted = (int64_t)launches * COUNTING_NANOSECONDS,
            allowed = ((int64_t)(now - first_launch) - used - counted) / 100 * watch_options->overhead;
    used += counted < allowed / 100 * COUNTING_PERCENT ? counted : allowed / 100 * COUNTING_PERCENT;
    return used <= (watched_before ? allowed / 100 * OLD_KERNELS_PERCENT
                                   : allowed / 100 * NEW_KERNELS_PERCENT + OVERDRAFT_NANOSECONDS);
}

enum problem budget_admit(const struct known_kernel *kernel, enum problem obstacle)
{
    uint64_t number = ++launches;
    bool watched = kernel->history->watched;
    if (obstacle)
        return obstacle;
    if (pauses > 0)
        return PROBLEM_PAUSED;
    if (!kernel->selected)
        return PROBLEM_FILTERED;
    if (number < watch_options->launches[0] || number > watch_options->launches[1])
        return PROBLEM_OUTSIDE_WINDOW;
    if (sharing_is_profiling())
        return PROBLEM_PROFILER;
    if (watch_options->overhead && !(tab_opened && watched && kernel->scout) && !is_affordable(watched))
        return PROBLEM_BUDGET;
    kernel->history->watched = true;
    return PROBLEM_NONE;
}

bool budget_passes_over(const struct kernel_history *history, enum problem obstacle)
{
    bool passes = obstacle ? obstacle == PROBLEM_BUDGET
                           : !tab_opened && pauses <= 0 && launches < watch_options->launches[1] &&
                                 !sharing_is_profiling() && !is_affordable(history->watched);
    if (passes)
        launches++;
    return passes;
}

enum problem budget_open_tab(bool watched_before)
{
    if (pauses > 0)
        return PROBLEM_PAUSED;
    if (launches >= watch_options->launches[1])
        return PROBLEM_OUTSIDE_WINDOW;
    if (sharing_is_profiling())
        return PROBLEM_PROFILER;
    if (watch_options->overhead && !is_affordable(watched_before))
        return PROBLEM_BUDGET;
    tab_opened = nanoseconds();
    return PROBLEM_NONE;
}

void budget_close_tab(void)
{
    spent += (int64_t)(nanoseconds() - tab_opened);
    tab_opened = 0;
}

bool budget_is_spent(void)
{
    return watch_options->overhead && !is_affordable(false);
}

void budget_charge(uint64_t time)
{
    spent += tab_opened ? 0 : (int64_t)time;
}

void budget_refund(uint64_t time)
{
    spent -= (int64_t)time;
}
