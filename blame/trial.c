#include "blame/trial.h"

#include "event/problem.h"
#include "replay/shadow/observer.h"

#include <stdlib.h>
#include <string.h>

struct replay_request trial_request(const struct trial *trial, const struct scope *scope)
{
    return (struct replay_request){trial->kernel,
                                   trial->launch,
                                   trial->snapshot,
                                   scope->blocks,
                                   scope->count,
                                   trial->budgets.detour_factor * scope->replay.cost + trial->budgets.detour,
                                   .inputs = trial->inputs,
                                   .threads = trial->threads,
                                   .enough_products = trial->enough_products,
                                   .first_ticket = trial->first_ticket,
                                   .keeps_reads = trial->keeps_reads,
                                   .effort = trial->effort};
}

static int compare_blocks(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

void scope_replay(const struct trial *trial, struct scope *scope, uint64_t *blocks, uint64_t count, uint64_t budget)
{
    *scope = (struct scope){blocks, blocks ? 0 : count, {0}};
    if (blocks)
        qsort(blocks, count, sizeof *blocks, compare_blocks);
    for (uint64_t i = 0; blocks && i < count; i++)
        if (!i || blocks[i] != blocks[scope->count - 1])
            blocks[scope->count++] = blocks[i];
    struct replay_request request = trial_request(trial, scope);
    request.budget = budget;
    request.lists_reads = trial->lists_reads;
    replay_run(&request, &scope->replay);
}

void scope_release(struct scope *scope)
{
    replay_release(&scope->replay);
    free(scope->blocks);
    *scope = (struct scope){0};
}

static uint64_t block_in(const struct scope *scope, uint64_t position)
{
    return scope->blocks ? scope->blocks[position] : position;
}

void choice_add(struct choice *choice, uint64_t block)
{
    if (choice->count < choice->room && (!choice->count || choice->blocks[choice->count - 1] != block))
        choice->blocks[choice->count++] = block;
}

struct choice choose_eventful(const struct trial *trial, uint64_t room)
{
    const struct screening *screening = &trial->launch->screening;
    struct choice choice = {allocate(room, sizeof *choice.blocks), 0, room};
    for (unsigned i = 0; i < screening->count; i++)
        choice_add(&choice, screening->blocks[i] % launch_block_count(trial->launch));
    for (unsigned pass = 0; pass < 2; pass++)
        LIST_EACH(flagged, trial->all.replay.flagged)
            if (((flagged->events & ~(unsigned)(EVENT_SPECIAL | EVENT_SIGNED_ZEROS)) == 0) == pass)
                choice_add(&choice, flagged->block);
    return choice;
}

static uint64_t *choose_blocks(const struct trial *trial, uint64_t wanted)
{
    const struct scope *all = &trial->all;
    struct choice choice = choose_eventful(trial, wanted);
    for (uint64_t i = 0, rest = wanted - choice.count; i < rest; i++)
        choice.blocks[choice.count++] = block_in(all, i + 1 < rest || !i ? i : all->count - 1);
    return choice.blocks;
}

static const struct scope *narrowed(struct trial *trial, enum reach reach)
{
    const struct scope *all = &trial->all;
    uint64_t affordable = reach == REACH_ALL     ? UINT64_MAX
                          : reach == REACH_FOCUS ? trial->budgets.focus
                                                 : trial->budgets.glance;
    if (all->replay.cost <= affordable || all->count == 1)
        return all;
    struct scope *scope = &trial->narrow[reach];
    uint64_t wanted = MAX(affordable / (all->replay.cost / all->count + 1), 1);
    if (trial->launch->screening.done)
        wanted = MIN(wanted, trial->launch->screening.count + all->replay.flagged.count + trial->budgets.quiet_blocks);
    uint64_t budget = trial_request(trial, all).budget;
    if (!scope->count)
        scope_replay(trial, scope, choose_blocks(trial, wanted), wanted, budget);
    // Blocks that wait for others usually wait for earlier ones.
    if (scope->replay.ending && scope->blocks && !all->blocks) {
        scope_release(scope);
        scope_replay(trial, scope, NULL, wanted, budget);
    }
    return scope->replay.ending ? all : scope;
}

const struct scope *trial_scope(struct trial *trial, enum reach reach, const char *purpose)
{
    const struct scope *scope = narrowed(trial, reach);
    if (purpose && scope != &trial->all)
        trial_leave_blocks(trial, purpose, "covered only some of the replayed blocks");
    return scope;
}

static struct result observe(struct trial *trial, struct replay_request request, struct observer *observer,
                             const char *purpose)
{
    struct replay replay;
    request.observer = observer;
    replay_run(&request, &replay);
    bool finished = !replay.ending;
    replay_release(&replay);
    return finished || !purpose ? (struct result){RESULT_CLEAN, NULL}
                                : trial_leave_blocks(trial, purpose, "was cut short");
}

struct result trial_observe(struct trial *trial, const struct scope *scope, struct observer *observer,
                            const char *purpose)
{
    observer->steps_left = MIN(observer->steps_left, trial->budgets.search_steps);
    return observe(trial, trial_request(trial, scope), observer, purpose);
}

struct result trial_look(struct trial *trial, const struct scope *scope, struct observer *observer, const char *purpose)
{
    struct replay_request request = trial_request(trial, scope);
    request.budget = MIN(request.budget, trial->budgets.longest_look);
    observer->steps_left = MIN(observer->steps_left, trial->budgets.search_steps);
    return observe(trial, request, observer, purpose);
}

struct result trial_observe_block(struct trial *trial, uint64_t block, struct observer *observer, const char *purpose)
{
    struct replay_request request = trial_request(trial, &trial->all);
    request.blocks = &block;
    request.block_count = 1;
    if (!purpose)
        observer->steps_left = trial->budgets.wording_steps;
    return observe(trial, request, observer, purpose);
}

struct result trial_limit(struct trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = archive_text(trial->archive, arena_vformat(&trial->arena, format, arguments));
    va_end(arguments);
    size_t count = 0;
    LIST_EACH(known, trial->limits)
        if (*known != text)
            trial->limits.items[count++] = *known;
    trial->limits.count = count;
    LIST_ADD(trial->limits, text);
    trial->cuts++;
    return (struct result){RESULT_INCOMPLETE, text};
}

struct result trial_leave_blocks(struct trial *trial, const char *purpose, const char *how)
{
    if (trial->budgets.every_block)
        trial_limit(trial, "%s", problem_texts[PROBLEM_BLOCKS_LEFT]);
    return trial_limit(trial, "%s %s", purpose, how);
}

struct result trial_search(struct trial *trial, void (*search)(struct trial *))
{
    uint64_t finds = trial->finds, cuts = trial->cuts;
    if (search)
        search(trial);
    return trial->finds > finds ? (struct result){RESULT_FOUND, NULL}
           : trial->cuts > cuts ? (struct result){RESULT_INCOMPLETE, trial->limits.items[trial->limits.count - 1]}
                                : (struct result){RESULT_CLEAN, NULL};
}

bool trial_raised(const struct trial *trial, unsigned events)
{
    LIST_EACH(occurrence, trial->all.replay.occurrences)
        if (occurrence->events & events && !in_routine(trial->kernel, occurrence->where.site))
            return true;
    return false;
}

void trial_release(struct trial *trial)
{
    scope_release(&trial->all);
    for (unsigned reach = 0; reach < REACH_ALL; reach++)
        scope_release(&trial->narrow[reach]);
    ranges_release(&trial->marks);
    ranges_release(&trial->starts);
    free(trial->carried.residues.items);
    free(trial->carried.updates.items);
    free(trial->limits.items);
    free(trial->hazards.items);
    footprint_release(&trial->footprint);
    arena_release(&trial->arena);
}

static bool read_page(const uint8_t *page, uint64_t address, unsigned size, uint64_t *bits)
{
    *bits = 0;
    if (!page || offset_in_page(address) + size > PAGE_BYTES)
        return false;
    memcpy(bits, page + offset_in_page(address), size);
    return true;
}

bool read_replayed(const struct trial *trial, const struct replay *replay, uint64_t address, unsigned size,
                   uint64_t *bits)
{
    const struct page *page = table_get(&replay->written.pages, page_of(address));
    return read_page(page ? page->bytes : snapshot_before(trial->snapshot, page_of(address)), address, size, bits);
}

bool read_actual(const struct trial *trial, uint64_t address, unsigned size, uint64_t *bits)
{
    return read_page(snapshot_after(trial->snapshot, page_of(address)), address, size, bits);
}

void trial_attribute(const struct trial *trial, const struct scope *scope, const struct table *pages,
                     struct replay *replay)
{
    struct replay_request request = trial_request(trial, scope);
    request.attribute = pages;
    replay_run(&request, replay);
}

struct writer writer_at(const struct replay *attributed, uint64_t address)
{
    const struct page *page = table_get(&attributed->written.pages, page_of(address));
    if (!page || !page->writers || !page_is_written(page, offset_in_page(address)))
        return (struct writer){.site = NO_SITE};
    return page->writers[offset_in_page(address)];
}

enum type format_written_by(const struct trial *trial, struct writer writer)
{
    enum type format = writer.site == NO_SITE ? TYPE_NONE : trial->kernel->sites.items[writer.site].format;
    return type_bits(format) >= 8 ? format : TYPE_U8;
}
