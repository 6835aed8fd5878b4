#include "blame/settings.h"

#include "blame/rivals.h"
#include "ieee/soft.h"

enum { DROPS = MEANING_KEEP_NAN | EVENT_NAN_COMPARED };
// The one tag: these bits were computed, or came from global memory.
enum { DATA = 1 };
// Every float format has these bits set in the top 16 of a NaN.
enum { TOP_OF_NAN = 0x7c00 };

enum seen { SEEN_SETTING = 1, SEEN_OTHER = 2 };

struct sorter {
    struct shadow shadow;
    uint8_t *seen; // for each site, a set of enum seen
};

static bool has_setting(const struct tracked *tracked)
{
    const struct instruction *instruction = tracked->step->instruction;
    if (instruction->op != OP_COMPARE && !op_has(instruction->op, IS_EXTREME))
        return false;
    for (unsigned i = 0; i < 2; i++) {
        enum type type = instruction->source_type;
        struct value value = {type, type_truncate(type, tracked->step->sources[i])};
        if (is_nan(value) && !tag_of(tracked->sources[i], type) && value.bits != (soft_nan(type) | format_sign(type)))
            return true;
    }
    return false;
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct sorter *sorter = (struct sorter *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    uint32_t site = step->where.site;
    if (step->skipped)
        return;
    if (has_setting(tracked))
        sorter->seen[site] |= SEEN_SETTING;
    else if (step->events & DROPS || instruction->op != OP_COMPARE)
        sorter->seen[site] |= SEEN_OTHER;
    bool loads = (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL) || instruction->op == OP_ATOMIC;
    if (converts_float(instruction))
        tracked->results[0] = tags_all(tag_of(tracked->sources[0], instruction->source_type));
    else if (loads || computes_with_floats(instruction) || in_routine(shadow->kernel, site))
        for (unsigned unit = 0; unit < UNITS; unit++)
            tracked->results[0].of[unit] = (step->results[0] >> 16 * unit & TOP_OF_NAN) == TOP_OF_NAN ? DATA : 0;
}

static void sort_block(struct trial *trial, uint64_t block, uint8_t *seen)
{
    const struct kernel *kernel = trial->kernel;
    struct sorter sorter = {0};
    sorter.seen = seen;
    shadow_start(&sorter.shadow, kernel, track);
    sorter.shadow.observer.steps_left = trial->budgets.experiment_steps;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        sorter.shadow.watched[site] = trial->all.replay.events[site] & (EVENT_SPECIAL | DROPS) ||
                                      in_routine(kernel, site) || instruction->op == OP_ATOMIC ||
                                      (instruction->op == OP_LOAD && instruction->space <= SPACE_GLOBAL);
    }
    trial_observe_block(trial, block, &sorter.shadow.observer, "telling NaNs from settings");
    shadow_release(&sorter.shadow);
}

static bool may_be_setting(const struct trial *trial, const struct occurrence *occurrence)
{
    const struct instruction *instruction = instruction_at(trial, occurrence->where.site);
    return (instruction->op == OP_COMPARE || op_has(instruction->op, IS_EXTREME)) &&
           !in_routine(trial->kernel, occurrence->where.site);
}

const bool *sites_dropping_data(struct trial *trial)
{
    size_t sites = trial->kernel->code.count;
    bool *drops_data = arena_allocate(&trial->arena, sites, sizeof *drops_data);
    uint8_t *seen = arena_allocate(&trial->arena, sites, sizeof *seen);
    struct table sorted = {0};
    LIST_EACH(occurrence, trial->all.replay.occurrences) {
        uint32_t site = occurrence->where.site;
        if (!(occurrence->events & DROPS))
            continue;
        if (may_be_setting(trial, occurrence) && !(seen[site] & SEEN_OTHER) &&
            !table_get(&sorted, occurrence->where.block)) {
            *table_at(&sorted, occurrence->where.block) = trial;
            sort_block(trial, occurrence->where.block, seen);
        }
        drops_data[site] |= seen[site] != SEEN_SETTING;
    }
    table_release(&sorted);
    return drops_data;
}
