#include "engine/compare/side.h"
#include "blame/effects.h"
#include "engine/scheduler.h"

#include <stdlib.h>

// As closely as a kernel's first launch with a cause for suspicion.
const char *side_replay(struct run_side *side, struct codes *codes, const struct launch *launch,
                        struct snapshot *snapshot)
{
    const char *problem = launch->obstacle ? launch->obstacle : code_load(codes, launch, snapshot);
    struct known_code *code = code_of(codes, launch);
    side->launch = code_shape(code, launch);
    side->launch.ordinal = 1;
    side->launch.screening = (struct screening){0};
    side->judge.archive = &side->archive;
    side->trial = (struct trial){&side->launch,
                                 snapshot,
                                 code->kernel,
                                 &code->subject,
                                 &side->map,
                                 &side->judge,
                                 &side->archive,
                                 budgets_at(PACE_FULL, false),
                                 .effort = &side->effort};
    problem = problem ? problem : snapshot_begin(snapshot);
    if (problem)
        return problem;
    ask_about_arguments(&side->launch, snapshot, true);
    if (kernel_is_asynchronous(code->kernel))
        side->trial.budgets = budgets_for_products(side->trial.budgets);
    problem = replay_first(&side->trial,
                           &(struct launch_plan){.number = 1, .replays = true, .fresh = true, .suspected = true});
    if (problem)
        return problem;
    const struct memory *written = &side->trial.all.replay.written;
    uint64_t *pages = memory_addresses(written);
    size_t count = 0;
    while (count < written->pages.entries.count && !is_invented_address(pages[count]))
        count++;
    side->trial.outcome = snapshot_run(snapshot, pages, count);
    free(pages);
    return side->trial.outcome.problem;
}

bool side_open(struct run_side *side, const char *path)
{
    struct record record = {0};
    if (map_file(path, &side->file))
        return false;
    side->reader = capture_open(side->file.bytes, side->file.size);
    while (record.type != RECORD_LAUNCH)
        if (!capture_read(side->reader, &record))
            return false;
    side->problem = side_replay(side, &side->codes, &record.launch, record.snapshot);
    side->fingerprint = side->trial.kernel ? kernel_fingerprint(side->trial.kernel) : 0;
    side->trial.stage_kinds = kinds_of_stages;
    // Blocks that were left out have met the others in their atomics.
    bool is_hopeless = !side->trial.whole && side->trial.all.replay.reduced_by_atomics;
    side->verdict = side->problem || is_hopeless ? VERDICT_UNCHECKED : give_verdict(&side->trial).verdict;
    return true;
}

void side_release(struct run_side *side)
{
    trial_release(&side->trial);
    judge_release(&side->judge);
    code_unload(&side->codes, UINT64_MAX);
    archive_release(&side->archive);
    if (side->reader)
        capture_close(side->reader);
    unmap_file(side->file);
    *side = (struct run_side){0};
}

uint64_t kernel_fingerprint(const struct kernel *kernel)
{
    uint64_t hash = 1;
    LIST_EACH(each, kernel->code) {
        const uint64_t fields[] = {
            each->op,   each->type,  each->source_type,   each->rounding, each->space,
            each->mode, each->flags, each->guard_negated, each->guard,    (uint64_t)each->immediate};
        hash = hash_pair(hash_pair(hash, hash_bytes(fields, sizeof fields)),
                         hash_pair(hash_bytes(each->results, sizeof each->results),
                                   hash_bytes(each->sources, sizeof each->sources)));
    }
    LIST_EACH(constant, kernel->constants)
        hash = hash_pair(hash, (uint64_t)constant->cell << 32 | constant->bits);
    return hash;
}

uint32_t ordered_atomic_in(const struct kernel *kernel)
{
    uint32_t found = NO_SITE;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *atomic = &kernel->code.items[site];
        if (atomic->op != OP_ATOMIC)
            continue;
        if (type_is_float(atomic->type) && atomic->mode == ATOMIC_ADD)
            return site;
        if (found == NO_SITE && (atomic->results[0].low || atomic->mode >= ATOMIC_EXCHANGE))
            found = site;
    }
    return found;
}
