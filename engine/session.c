// A session's life, and what may be asked of it. Launches and transfers have their own files.
#include "blame/effects.h"
#include "blame/tensors.h"
#include "engine/session_parts.h"

#include <stdlib.h>

struct session *session_create(struct session_options options)
{
    struct session *session = allocate(1, sizeof *session);
    session->threads = options.threads;
    session->codes.machine_code = options.machine_code;
    session->judge = (struct judge){&session->archive, .traced = options.traced};
    session->scheduler = (struct scheduler){&session->map, options.all_launches, .all_blocks = options.all_blocks};
    session->coverage = (struct coverage){&session->archive, .wants_digits = options.digits};
    session->results = arena_allocate(&session->archive.arena, 1, sizeof *session->results);
    return session;
}

void session_free(struct session *session)
{
    code_unload(&session->codes, UINT64_MAX);
    map_release(&session->map);
    judge_release(&session->judge);
    scheduler_release(&session->scheduler);
    coverage_release(&session->coverage);
    archive_release(&session->archive);
    free(session);
}

void session_expect_captures(struct session *session, bool of_all)
{
    session->captured = true;
    session->all_captured = of_all;
}

struct trial session_trial(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                           struct known_code *code, enum pace pace)
{
    return (struct trial){launch,
                          snapshot,
                          code->kernel,
                          &code->subject,
                          &session->map,
                          &session->judge,
                          &session->archive,
                          budgets_at(pace, is_first_serial_launch(launch)),
                          &session->scheduler.effort,
                          .threads = session->threads};
}

void session_hand_over_hazards(struct session *session, const struct trial *trial, struct handling *handling)
{
    handling->hazards = session->hazards;
    LIST_EACH(hazard, trial->hazards)
        session->hazards[handling->hazard_count++] = *hazard;
}

void session_time(struct session *session, const struct launch *like, struct time_sample sample)
{
    gpu_time_sample(&session->coverage.times, coverage_of(&session->coverage, like->kernel), like, sample);
}

void session_tensor(struct session *session, const struct tensor *tensor)
{
    map_take_tensor(&session->map, &session->judge, tensor);
}

void session_unload(struct session *session, uint64_t module_id)
{
    code_unload(&session->codes, module_id);
}

bool session_is_following(const struct session *session)
{
    LIST_EACH(holding, session->map.holdings)
        if (is_open(holding->trail))
            return true;
    return false;
}

bool session_has_backstop(const struct session *session, enum transfer_kind kind)
{
    return session->unwatched.first.kernel && (kind == TRANSFER_DOWNLOAD || session->unwatched.pointer_count);
}

bool session_wants_launches(const struct session *session)
{
    LIST_EACH(holding, session->map.holdings)
        if (scheduler_wants_launches_for(&session->scheduler, holding))
            return true;
    return false;
}

enum economy session_economy(const struct session *session, const struct launch *launch, bool frugal)
{
    return scheduler_economy(&session->scheduler, launch, frugal);
}

bool session_has_agreed(struct session *session, const struct launch *launch)
{
    return code_of(&session->codes, launch)->subject.agreed;
}

enum scout_need session_plan_scout(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                                   enum scout_need asked, struct scout_request *request)
{
    return scheduler_plan_scout(&session->scheduler, &session->codes, launch, snapshot, asked, request);
}

size_t session_kernel_count(const struct session *session)
{
    return session->codes.kernels.entries.count;
}

bool session_can_replay(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    return !code_load(&session->codes, launch, snapshot) && !kernel_obstacle(code_of(&session->codes, launch)->kernel);
}

struct argument_set session_scan_inputs(struct session *session, const struct launch *launch)
{
    struct known_code *code = code_of(&session->codes, launch);
    scheduler_weigh_scan(code, launch);
    return code->scan.inputs;
}

bool session_ends_alone(struct session *session, const struct launch *launch)
{
    return !launch->obstacle && scheduler_ends_alone(code_of(&session->codes, launch));
}

const struct results *session_results(const struct session *session)
{
    *session->results = (struct results){session->judge.findings, session->coverage.kernels};
    return session->results;
}

void session_finish(struct session *session)
{
    map_expose(&session->map, &session->judge, 0, UINT64_MAX, NULL);
    judge_finish(&session->judge, &session->map);
    LIST_EACH(finding, session->judge.findings)
        if ((*finding)->launch_ordinal)
            (*finding)->kernel_launches =
                MAX(coverage_of(&session->coverage, (*finding)->place.kernel)->launches, (*finding)->launch_ordinal);
}
