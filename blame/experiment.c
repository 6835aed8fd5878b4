#include "blame/experiment.h"

#include "replay/shadow/observer.h"

#include <stdlib.h>
#include <string.h>

struct search {
    struct trial *trial;
    const struct experiment *experiment;
    LIST(const struct occurrence *) lines; // the first occurrence on each
    uint32_t *line_of;                     // for each site, 1 + an index into `lines`; 0 for a site that is no suspect
    bool *switched;
    unsigned runs;
};

struct changes changes_with(struct trial *trial, const struct experiment *experiment, unsigned meanings,
                            const bool *switched, bool *decisions_moved)
{
    uint16_t *chosen = allocate(trial->kernel->code.count, sizeof *chosen);
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        if (switched[site] || (!(trial->all.replay.events[site] & experiment->events) &&
                               !(in_routine(trial->kernel, site) && meanings != MEANING_SUBNORMALS)))
            chosen[site] = (uint16_t)meanings;
    struct replay replay, compiled;
    struct replay_request request = trial_request(trial, &trial->all);
    request.meanings = chosen;
    replay_run(&request, &replay);
    struct changes changes = changes_between(trial, &trial->all, &replay);
    replay_release(&replay);
    if (decisions_moved && changes_matter(&changes)) {
        request.count_decisions = true;
        replay_run(&request, &replay);
        request.meanings = NULL;
        replay_run(&request, &compiled);
        *decisions_moved = replay.decisions != compiled.decisions;
        replay_release(&replay);
        replay_release(&compiled);
    }
    free(chosen);
    return changes;
}

struct changes changes_beyond_digits(struct trial *trial, const struct experiment *experiment, const bool *switched)
{
    bool decisions_moved = false;
    struct changes changes = changes_with(trial, experiment, experiment->meanings, switched, &decisions_moved);
    if (!decisions_moved) {
        changes_weigh(&changes, changes_class);
        changes.printed = false;
    }
    return changes;
}

static bool stored_special(const struct change *change)
{
    return is_special(change->gpu);
}

struct changes changes_to_specials(struct trial *trial, const struct experiment *experiment, const bool *switched)
{
    struct changes changes = changes_with(trial, experiment, experiment->meanings, switched, NULL);
    changes_keep(&changes, stored_special);
    changes.printed = changes.diverted = false;
    return changes;
}

static bool on_one_line(const struct kernel *kernel, uint32_t first, uint32_t second)
{
    const struct site *a = &kernel->sites.items[first], *b = &kernel->sites.items[second];
    if (!a->location.file || !b->location.file)
        return first == second || (a->routine && a->routine == b->routine);
    return a->location.line == b->location.line && !strcmp(a->location.file, b->location.file);
}

static void list_lines(struct search *search)
{
    const struct experiment *experiment = search->experiment;
    const struct kernel *kernel = search->trial->kernel;
    LIST_EACH(occurrence, search->trial->all.replay.occurrences) {
        uint32_t site = occurrence->where.site, line = 0;
        if (!(occurrence->events & experiment->events) || (in_routine(kernel, site) && !experiment->in_routines) ||
            (experiment->candidates && !experiment->candidates[site]))
            continue;
        while (line < search->lines.count && !on_one_line(kernel, site, search->lines.items[line]->where.site))
            line++;
        if (line == search->lines.count)
            LIST_ADD(search->lines, occurrence);
        search->line_of[site] = line + 1;
    }
}

static struct changes switch_lines(struct search *search, size_t first, size_t end)
{
    const struct experiment *experiment = search->experiment;
    for (size_t site = 0; site < search->trial->kernel->code.count; site++)
        search->switched[site] = search->line_of[site] > first && search->line_of[site] <= end;
    search->runs++;
    if (experiment->run)
        return experiment->run(search->trial, experiment, search->switched);
    return changes_with(search->trial, experiment, experiment->meanings, search->switched, NULL);
}

// Looks for the line's event in the thread that stored the changed output, or else in its block.
struct witness_finder {
    struct observer observer;
    const struct search *search;
    uint32_t line, thread;
    struct occurrence best;
    unsigned merit;
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)observer;
    (void)running;
    const struct witness_finder *finder = state;
    return finder->search->line_of[site] == finder->line + 1;
}

static void watch(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    struct witness_finder *finder = state;
    unsigned merit = step->where.thread == finder->thread ? 2 : 1;
    if (!(step->events & finder->search->experiment->events) || merit <= finder->merit ||
        step->instruction->op == OP_ATOMIC)
        return;
    finder->merit = merit;
    finder->best = (struct occurrence){step->where, step->events, {0}, step->results[0]};
    memcpy(finder->best.sources, step->sources, sizeof step->sources);
}

static void report(struct search *search, size_t line, const struct changes *changes)
{
    const struct change *first = changes_first(changes);
    struct witness_finder finder = {
        {.enter = enter, .step = watch}, search, (uint32_t)line, .best = *search->lines.items[line]};
    if (first && first->writer.site != NO_SITE) {
        finder.thread = first->writer.thread;
        trial_observe_block(search->trial, first->writer.block, &finder.observer, NULL);
    }
    search->experiment->report(search->trial, &finder.best, changes);
}

// Whether a line of this range was blamed. When lines change an output only together, the first takes the blame.
static bool bisect(struct search *search, size_t first, size_t end) // NOLINT(misc-no-recursion): the range halves
{
    struct changes changes = switch_lines(search, first, end);
    bool guilty = changes_matter(&changes), blamed = false;
    if (guilty && end - first > 1 && search->runs < search->trial->budgets.experiments) {
        blamed = bisect(search, first, (first + end) / 2);
        blamed |= bisect(search, (first + end) / 2, end);
    } else if (guilty && end - first > 1) {
        trial_limit(search->trial, "a finding stands for several lines that were not told apart");
    }
    if (!blamed && (guilty || end - first == search->lines.count))
        report(search, first, &changes);
    changes_release(&changes);
    return guilty;
}

void investigate(struct trial *trial, const struct experiment *experiment)
{
    if (!(trial->all.replay.all_events & experiment->events))
        return;
    size_t sites = trial->kernel->code.count;
    struct search search = {trial, experiment, .line_of = allocate(sites, sizeof(uint32_t)),
                            .switched = allocate(sites, sizeof(bool))};
    list_lines(&search);
    if (search.lines.count)
        bisect(&search, 0, search.lines.count);
    free(search.lines.items);
    free(search.line_of);
    free(search.switched);
}
