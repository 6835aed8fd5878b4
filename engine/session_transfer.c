// What a session does with a copy, an allocation or a wait.
#include "blame/effects.h"
#include "blame/stale/stale.h"
#include "engine/session_parts.h"

static struct handling follow_transfer(struct session *session, const struct transfer *transfer,
                                       struct snapshot *snapshot)
{
    struct budgets budgets = budgets_at(PACE_FULL, false);
    bool waits = transfer->kind == TRANSFER_WAIT;
    if (!waits && transfer->kind != TRANSFER_DOWNLOAD) {
        map_take_transfer(&session->map, &session->judge, transfer, &budgets);
        return (struct handling){0};
    }
    bool met = waits ? map_expose(&session->map, &session->judge, 0, UINT64_MAX, transfer)
                     : map_take_download(&session->map, &session->judge, transfer, snapshot, &budgets);
    struct handling handling = {.examined = met && snapshot, .keep = met};
    if (!session_has_backstop(session, transfer->kind) || !snapshot || snapshot_begin(snapshot))
        return handling;
    struct known_code unknown = {0};
    // Under a budget the first unchecked launch was long ago, and the read's line and step say more.
    struct launch suspect = session->unwatched.first;
    suspect.call = session->unwatched.by_budget && !waits ? transfer->call : suspect.call;
    struct trial trial = session_trial(session, &suspect, snapshot, &unknown, PACE_FULL);
    handling.result = (waits ? examine_wait : examine_download)(&trial, transfer, &session->unwatched);
    handling.examined = true;
    handling.keep |= trial.blamed;
    // Under a budget a NaN that lasts is read again, and that is the same finding.
    if (trial.blamed && !session->unwatched.by_budget)
        session->unwatched.first.kernel = NULL;
    trial_release(&trial);
    return handling;
}

struct handling session_transfer(struct session *session, const struct transfer *transfer, struct snapshot *snapshot)
{
    bool is_refusal = transfer->kind == TRANSFER_NOTHING;
    session->latest_event = transfer->event;
    struct handling handling = is_refusal ? (struct handling){0} : follow_transfer(session, transfer, snapshot);
    const char *name = is_refusal && transfer->hazard_count ? transfer->hazards->kernel : transfer->call.name;
    struct launch stand_in = {transfer->event,    .kernel = name ? name : "", .grid = {1, 1, 1},
                              .block = {1, 1, 1}, .call = transfer->call,     .order = transfer->order,
                              transfer->hazards,  transfer->hazard_count};
    struct known_code unknown = {0};
    struct trial trial = session_trial(session, &stand_in, NULL, &unknown, PACE_FULL);
    hazards_meet_transfer(&session->map, &trial, transfer);
    examine_transfer(&trial, transfer);
    session_hand_over_hazards(session, &trial, &handling);
    handling.keep |= trial.blamed;
    trial_release(&trial);
    return handling;
}
