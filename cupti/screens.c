#include "cupti/screens.h"

// A stopped or stale scout asks the engine for a scan, which can only be loaded while the GPU is idle.
enum { STOPS_SHOWN = 8 };

enum watch screen_from_afar(struct watched_launch *watched, const char *scan)
{
    struct wire_launch *launch = &watched->message;
    if (!launch->shape.obstacle) {
        watched->kernel.history->exchanges = true;
        launch->shape.obstacle = PROBLEM_EXCHANGE;
    }
    if (!watched->late && late_scans_load(&watched->kernel, scan))
        watched->late = late_scan_begin(&watched->scouted, &launch->screening.watch);
    return launch->screening.watch;
}

bool screen_take(struct watched_launch *watched, enum scouting result)
{
    struct wire_screening *screening = &watched->message.screening;
    struct loaded_scout *scout = scouts_at(screening->scout);
    screening->watch = WATCH_NONE;
    screening->stopped = scout->has_twin && result == SCOUTING_STOPPED;
    scout->is_quiet = result <= SCOUTING_MUTED && !screening->stale && !screening->picture;
    if (result == SCOUTING_LATE)
        watched->message.shape.obstacle = PROBLEM_BUSY;
    if (result != SCOUTING_STOPPED && !screening->stale) {
        screening->watch = result == SCOUTING_SEEN    ? WATCH_SCOUTED
                           : result == SCOUTING_MUTED ? WATCH_MUTED
                                                      : WATCH_NONE;
        return screening->picture;
    }
    if (!scout->patterns || watched->message.has_run)
        return screening->picture || (scout->stops_shown < STOPS_SHOWN && ++scout->stops_shown);
    screening->watch =
        watched->scan.scout ? watched->scan.watch : scan_begin(&watched->scan, &watched->scouted, screening->scout);
    return screening->picture;
}

bool screen_now(struct watched_launch *watched)
{
    struct wire_screening *screening = &watched->message.screening;
    screening->watch = WATCH_NONE;
    return watched->message.parameters_size <= SCOUTED_PARAMETERS_MAX &&
           screen_take(watched, scouts_at(screening->scout)->has_twin ? scouts_run(&watched->scouted, screening)
                                                                      : SCOUTING_STOPPED);
}
