#include "blame/flow.h"

#include <stdlib.h>
#include <string.h>

// The first element from `at` on that still holds the mark's bits, on a page that is at hand; or the mark's end.
static uint64_t next_input(const struct trial *trial, const struct mark *mark, uint64_t at)
{
    for (; mark->reference.type && at < mark->range.end; at = page_of(at) + PAGE_BYTES)
        if (snapshot_before(trial->snapshot, page_of(at)))
            EACH_ELEMENT(element, mark, at, page_of(at) + PAGE_BYTES)
                if (mark_holds(mark, element, trial->snapshot))
                    return element;
    return mark->range.end;
}

void put_input(const struct trial *trial, struct memory *memory, uint64_t address, struct value value)
{
    struct page *page = table_get(&memory->pages, page_of(address));
    page = page ? page : memory_add(memory, page_of(address), snapshot_before(trial->snapshot, page_of(address)));
    memcpy(page->bytes + offset_in_page(address), &value.bits, type_size(value.type));
}

struct inputs inputs_of(const struct trial *trial, const struct chain *chain)
{
    struct inputs inputs = {0};
    RANGES_EACH(const struct mark, mark, trial->map->marks) {
        for (uint64_t at = mark->range.start;
             chain_of(mark->trail) == chain && (at = next_input(trial, mark, at)) < mark->range.end;
             at += type_size(mark->gpu.type)) {
            LIST_ADD(inputs.elements, (struct input_element){at, mark});
            put_input(trial, &inputs.memory, at, (struct value){mark->gpu.type, mark->reference.bits});
            inputs.trail = !inputs.trail || mark->trail->event > inputs.trail->event ? mark->trail : inputs.trail;
        }
    }
    return inputs;
}

// What a rule changes without the marked values is this launch's own fault.
static bool needs_inputs(struct trial *trial, const struct chain *chain, later_rule *rule,
                         const struct replay *with_inputs)
{
    struct replay without;
    rule(trial, chain, trial_request(trial, &trial->all), &without);
    keep_unshared_stores(trial, with_inputs, &without);
    bool differs = without.ending != with_inputs->ending || with_inputs->prints.count;
    TABLE_EACH(entry, with_inputs->written.pages) {
        const struct page *page = entry->value, *other = table_get(&without.written.pages, entry->key);
        for (unsigned offset = 0; offset < PAGE_BYTES && !differs; offset++)
            differs = page_is_written(page, offset) && (!other || other->bytes[offset] != page->bytes[offset]);
    }
    replay_release(&without);
    return differs;
}

struct result follow_values(struct trial *trial, struct chain *chain, struct inputs *inputs, later_rule *rule)
{
    struct replay replay;
    struct replay_request request = trial_request(trial, &trial->all);
    request.inputs = &inputs->memory;
    if (rule)
        rule(trial, chain, request, &replay);
    else
        replay_run(&request, &replay);
    struct changes changes = changes_between(trial, &trial->all, &replay);
    if ((changes.words.count || changes_matter(&changes)) && rule && !needs_inputs(trial, chain, rule, &replay))
        changes_release(&changes);
    if (chain->finding.kind->nudges && chain->finding.severity == SEVERITY_NOTE)
        changes_weigh(&changes, changes_class);
    const struct change *first = changes_first(&changes);
    if (changes.words.count || changes_matter(&changes))
        blame_earlier(trial,
                      trail_passing(trial, inputs->trail, first ? first->writer.site : NO_SITE,
                                    first ? first->gpu : (struct value){0}, "passed on"),
                      &changes);
    struct result result = changes_matter(&changes) ? (struct result){RESULT_FOUND, NULL}
                           : replay.ending ? trial_limit(trial, "following an earlier finding's values was cut short")
                                           : (struct result){RESULT_CLEAN, NULL};
    changes_release(&changes);
    replay_release(&replay);
    memory_release(&inputs->memory);
    free(inputs->elements.items);
    return result;
}

void follow_marks(struct trial *trial)
{
    struct table chains = {0};
    RANGES_EACH(const struct mark, mark, trial->map->marks) {
        struct chain *chain = chain_of(mark->trail);
        if (chain && !table_get(&chains, chain->finding.number) &&
            next_input(trial, mark, mark->range.start) < mark->range.end)
            *table_at(&chains, chain->finding.number) = chain;
    }
    for (size_t i = 0; i < chains.entries.count; i++) {
        struct chain *chain = chains.entries.items[i].value;
        if (i >= trial->budgets.findings) {
            chain->lost = trial_limit(trial, "the launch read more findings' values than were followed").because;
        } else if (chain->finding.kind->follow) {
            chain->finding.kind->follow(trial, chain);
        } else {
            struct inputs inputs = inputs_of(trial, chain);
            follow_values(trial, chain, &inputs, NULL);
        }
    }
    table_release(&chains);
}
