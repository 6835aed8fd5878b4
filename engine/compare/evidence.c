#include "engine/compare/evidence.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A compiler tries its kernel many times before the first launch, and the next run finds the choice in its cache.
static bool may_have_been_tuned(const struct launch_site *site, const struct work_record *work)
{
    return site->is_generated && !work->step && work->launches->turn > 1;
}

bool run_again(struct second_run *second, char **command, const char *folder, const struct recorded_process *first,
               unsigned run, const struct pair *const *pairs, size_t count)
{
    struct arena *arena = &second->run.arena;
    const char *wanted = basename(first->path);
    for (size_t i = 0; i < count; i++) {
        const struct work_record *work = pairs[i]->works[run];
        for (const struct turn_at_site *launch = work->launches; launch < work->launches + work->launch_count;
             launch++) {
            const struct launch_site *site = site_of_launch(&first->recording, *launch);
            wanted = arena_format(arena, "%s %" PRIx64 " %x", wanted, site_identity(site), launch->turn);
            if (may_have_been_tuned(site, work))
                wanted = arena_format(arena, "%s %" PRIx64 " 1", wanted, site_identity(site));
        }
    }
    if (!run_record(&second->run, command, folder, false, wanted))
        return false;
    second->process = run_process(&second->run, first->suffix);
    second->alignment.runs[0] = &first->recording;
    second->alignment.runs[1] = second->process ? &second->process->recording : NULL;
    if (second->process)
        align(&second->alignment);
    return true;
}

bool second_run_open(const struct second_run *second, struct turn_at_site launch, struct run_side *side)
{
    if (!second->process)
        return false;
    struct arena arena = {0};
    uint64_t identity = site_identity(site_of_launch(second->alignment.runs[0], launch));
    bool is_open = side_open(side, capture_path(&arena, second->process->path, identity, launch.turn));
    arena_release(&arena);
    return is_open;
}

void second_run_release(struct second_run *second)
{
    alignment_release(&second->alignment);
    run_release(&second->run);
    *second = (struct second_run){0};
}

const struct work_record *second_run_writer(const struct second_run *second, const struct work_record *again,
                                            uint64_t address)
{
    for (const struct work_record *work = again; work-- > second->process->recording.works.items;) {
        bool writes = false;
        for (uint32_t i = 0; i < work->output_count; i++)
            writes |= is_changed(&work->outputs[i]) && address - work->outputs[i].address < work->outputs[i].size;
        if (!writes || site_of_work(&second->process->recording, work)->deed == DEED_DOWNLOAD)
            continue;
        LIST_EACH(pair, second->alignment.pairs)
            if (pair->works[1] == work)
                return pair->works[0];
        break;
    }
    return NULL;
}

static const struct work_record *find_untuned(const struct second_run *second, const struct work_record *work)
{
    const struct recording *const *runs = second->alignment.runs;
    if (!may_have_been_tuned(site_of_work(runs[0], work), work))
        return NULL;
    uint64_t identity = site_identity(site_of_work(runs[0], work));
    LIST_EACH(again, runs[1]->works)
        if (again->launches->turn == 1 && site_identity(site_of_work(runs[1], again)) == identity)
            return pair_of(runs, work, again).accord == ACCORD_SAME ? again : NULL;
    return NULL;
}

static void find_again(struct evidence *evidence, unsigned run, const struct second_run *second,
                       const struct work_record *work)
{
    bool is_same_so_far = true;
    if (!second->process)
        return;
    LIST_EACH(pair, second->alignment.pairs) {
        is_same_so_far &= pair->works[0] >= work || pair->accord <= ACCORD_LOOSE;
        if (pair->works[0] == work && pair->accord != ACCORD_LOOSE) {
            evidence->again[run] = pair->works[1];
            evidence->repeats[run] = pair->accord < ACCORD_DOUBTFUL;
        }
    }
    if (!evidence->again[run])
        evidence->repeats[run] = (evidence->again[run] = find_untuned(second, work)) != NULL;
    evidence->comes_again[run] = evidence->again[run] && is_same_so_far;
    evidence->repeats[run] &= is_same_so_far;
}

static const struct digest *at_place(const struct work_record *work, const struct digest *output)
{
    for (uint32_t i = 0; work && output && i < work->output_count; i++)
        if (work->outputs[i].place == output->place)
            return &work->outputs[i];
    return NULL;
}

static void add_landmark(struct evidence *evidence, const struct digest *first, const struct digest *second)
{
    const struct digest *a = at_place(evidence->again[0], first), *b = at_place(evidence->again[1], second);
    if (a && b && a->address && b->address && a->layout == b->layout &&
        (a->has_before || strcmp(a->type, b->type) == 0))
        LIST_ADD(evidence->both.landmarks, (struct landmark){{a->address, b->address}, MIN(a->size, b->size)});
}

static void release_sides(struct evidence *evidence)
{
    for (unsigned run = 0; run < RUNS; run++)
        side_release(&evidence->sides[run]);
    free(evidence->both.landmarks.items);
    evidence->both = (struct both_sides){0};
}

static void open_sides(struct evidence *evidence, const struct alignment *alignment, const struct pair *pair,
                       const struct second_run seconds[RUNS])
{
    release_sides(evidence);
    evidence->has_both = true;
    for (unsigned run = 0; run < RUNS; run++) {
        struct turn_at_site launch = pair->works[run]->launches[evidence->launches[run]];
        if (evidence->again[run] && site_of_launch(alignment->runs[run], launch)->is_generated &&
            evidence->again[run]->launches->turn == 1)
            launch.turn = 1;
        struct run_side *side = evidence->both.sides[run] = &evidence->sides[run];
        evidence->is_captured[run] = second_run_open(&seconds[run], launch, side);
        evidence->has_both &= evidence->is_captured[run] && !side->problem;
    }
    if (!evidence->has_both)
        return;
    bool is_alike = launch_alike(alignment->runs, pair->works);
    add_landmark(evidence, pair->outputs[0], pair->outputs[1]);
    for (uint32_t i = 0; is_alike && i < pair->works[0]->output_count; i++)
        add_landmark(evidence, &pair->works[0]->outputs[i],
                     counterpart_of(alignment->runs, pair->works, &pair->works[0]->outputs[i]));
    if (is_alike)
        add_pointers_as_landmarks(&evidence->both);
    // An operator's earlier launches write workspaces, and an array's type is only a guess.
    bool is_typed = pair->outputs[0] && !pair->outputs[0]->has_before &&
                    (!is_alike || pair->works[0]->output_count == 1) &&
                    evidence->launches[0] + 1 == pair->works[0]->launch_count;
    compare_stores(&evidence->both, is_typed ? type_of_digest(pair->outputs[0]) : TYPE_NONE);
}

static bool adds_floats_atomically(const struct evidence *evidence, unsigned run)
{
    const struct kernel *kernel = evidence->is_captured[run] ? evidence->sides[run].trial.kernel : NULL;
    uint32_t site = kernel ? ordered_atomic_in(kernel) : NO_SITE;
    return site != NO_SITE && type_is_float(kernel->code.items[site].type);
}

// Of an operator's launches, the first that can be seen to differ tells most; and if none can, the first with atomics.
void evidence_gather(struct evidence *evidence, const struct alignment *alignment, const struct pair *pair,
                     const struct second_run seconds[RUNS])
{
    for (unsigned run = 0; run < RUNS; run++) {
        find_again(evidence, run, &seconds[run], pair->works[run]);
        evidence->launches[run] = pair->works[run]->launch_count - 1;
    }
    uint32_t count = pair->works[0]->launch_count, fallback = count;
    for (uint32_t at = 0; count > 1 && at < count && launch_alike(alignment->runs, pair->works); at++) {
        evidence->launches[0] = evidence->launches[1] = at;
        open_sides(evidence, alignment, pair, seconds);
        if (evidence->both.first[0] || adds_floats_atomically(evidence, 0) || adds_floats_atomically(evidence, 1))
            return;
        const struct kernel *kernel = evidence->sides[evidence->is_captured[1]].trial.kernel;
        fallback = fallback == count && kernel && ordered_atomic_in(kernel) != NO_SITE ? at : fallback;
    }
    if (fallback < count)
        evidence->launches[0] = evidence->launches[1] = fallback;
    open_sides(evidence, alignment, pair, seconds);
}

bool evidence_clears(const struct evidence *evidence, const struct pair *pair)
{
    bool clears = evidence->has_both && !evidence->both.first[0] && !evidence->both.is_lopsided;
    for (unsigned run = 0; run < RUNS; run++) {
        const struct run_side *side = &evidence->sides[run];
        // A launch that is captured runs alone, and garbage need not come again.
        clears = clears && side->trial.whole && side->verdict == VERDICT_EXACT && pair->works[run]->launch_count == 1 &&
                 !pair->works[run]->is_crowded && evidence->comes_again[run] &&
                 (evidence->repeats[run] || pair->accord == ACCORD_DOUBTFUL);
    }
    return clears;
}

void evidence_release(struct evidence *evidence)
{
    release_sides(evidence);
    *evidence = (struct evidence){0};
}
