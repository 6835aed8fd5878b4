// The NaNs and infinities that a launch stored, each put down to its first step.
#include "blame/specials/specials.h"
#include "ieee/soft.h"

#include <stdlib.h>
#include <string.h>

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
    if (!origin->routine && origin->stage != STAGE_COMPUTED)
        set_operands(finding, instruction, origin->sources);
    for (unsigned i = 0; origin->routine && i < origin->routine->argument_count; i++)
        if (origin->routine->arguments[i].site != NO_SITE)
            finding->operands[i] = (struct value){origin->routine->type, origin->sources[i]};
    finding->gpu = finding->gpu.type ? finding->gpu : origin->value;
    finding->reference = finding->gpu;
    if (format_is_nan(finding->gpu.type, finding->gpu.bits) && !number_nan_tag(finding->gpu.type, finding->gpu.bits))
        finding->reference.bits = soft_nan(finding->gpu.type);
    finding->reference_remark = "so the GPU is not at fault";
    finding->kind->describe(trial, finding, origin,
                            origin->stage == STAGE_COMPUTED ? NULL : show_origin(trial, origin));
}

static tag last_event(const struct specials *specials, tag name)
{
    while (origin_at(specials, name)->stage == STAGE_CONVERTED)
        name = origin_at(specials, name)->parent;
    return name;
}

static void add_output(struct specials *specials, struct changes *outputs, tag name, uint64_t top)
{
    struct trial *trial = specials->trial;
    enum type type = origin_at(specials, name)->value.type;
    struct change change = {top + UNIT_BYTES - type_size(type), {type, 0}, .writer.site = NO_SITE};
    const struct mark *explained = marks_at(&trial->marks, change.address);
    if (type_size(type) >= UNIT_BYTES && change.address % type_size(type) == 0 && (!explained || explained->slight) &&
        read_actual(trial, change.address, type_size(type), &change.gpu.bits) &&
        !format_is_finite(type, change.gpu.bits))
        LIST_ADD(outputs[last_event(specials, name) - 1].words, change);
}

// For each origin, the outputs that it was the last step of.
static struct changes *outputs_by_origin(struct specials *specials)
{
    struct changes *outputs = allocate(specials->origins.count, sizeof *outputs);
    size_t pages = 0;
    TABLE_EACH(entry, specials->shadow.global) {
        const tag *tags = entry->value;
        if (++pages > specials->trial->budgets.changed_pages) {
            specials->trial->marks_missing = true;
            trial_limit(specials->trial, "more outputs moved than were counted");
            break;
        }
        for (unsigned unit = 0; unit < PAGE_BYTES / UNIT_BYTES; unit++)
            if (tags[unit])
                add_output(specials, outputs, tags[unit], entry->key + (uint64_t)unit * UNIT_BYTES);
    }
    LIST_EACH(byte, specials->stored_bytes) {
        struct change change = {byte->address, {byte->value.type, 0}, .writer.site = NO_SITE};
        if (read_actual(specials->trial, change.address, 1, &change.gpu.bits) && change.gpu.bits == byte->value.bits)
            LIST_ADD(outputs[last_event(specials, byte->name) - 1].words, change);
    }
    LIST_EACH(name, specials->printed)
        outputs[last_event(specials, *name) - 1].printed = !specials->trial->print_explained;
    return outputs;
}

// The first step in this launch that a finding could name; 0 when there is none.
static tag first_birth(const struct specials *specials, tag name)
{
    tag first = 0;
    for (; name; name = origin_at(specials, name)->parent)
        first = origin_at(specials, name)->stage >= STAGE_NAN_BORN ? name : first;
    return first;
}

static void link_births(struct specials *specials, tag name, tag first, const struct trail *trail)
{
    for (const struct origin *origin; name != first; name = origin->parent)
        if ((origin = origin_at(specials, name))->stage >= STAGE_NAN_BORN)
            blame_link(specials->trial, trail, specials->trial->stage_kinds[origin->stage], origin->where.site);
}

static uint64_t stored_in_array(const struct specials *specials, uint64_t array)
{
    uint64_t bytes = 0;
    TABLE_EACH(entry, specials->scope->replay.written.pages)
        for (unsigned word = 0; word < PAGE_BYTES / 64; word++)
            if (((const struct page *)entry->value)->written[word] &&
                array_start(specials->trial->launch, 0, entry->key + word * 64 + 63) == array)
                bytes += (uint64_t)__builtin_popcountll(((const struct page *)entry->value)->written[word]);
    return bytes;
}

// A value that passes element by element gives one output for each input, and the launch as many outputs as inputs.
static bool has_spread(const struct specials *specials, const struct origin *origin, const struct changes *outputs)
{
    const struct launch *launch = specials->trial->launch;
    const struct change *first = changes_first(outputs);
    while (origin->parent)
        origin = origin_at(specials, origin->parent);
    uint64_t loads = 0, array = array_start(launch, 0, origin->address);
    for (size_t site = 0; site < specials->trial->kernel->code.count; site++)
        if (specials->loads[site].count && array_start(launch, 0, specials->loads[site].first_address) == array)
            loads +=
                specials->loads[site].count *
                MAX(type_size(instruction_at(specials->trial, (uint32_t)site)->type) / type_size(origin->value.type),
                    1);
    uint64_t inputs = specials->special_words.entries.count * MAX(sizeof(uint32_t) / type_size(origin->value.type), 1);
    return first && (outputs->words.count > inputs ||
                     loads * type_size(first->gpu.type) >=
                         2 * stored_in_array(specials, array_start(launch, 0, first->address | 63)));
}

// It gets no mark, which would excuse it at the host.
static bool may_be_of_skipped_launch(const struct specials *specials, const struct origin *origin)
{
    bool nan = is_nan(origin->value);
    while (origin->parent)
        origin = origin_at(specials, origin->parent);
    return nan && origin->stage == STAGE_LOADED && !origin->upload &&
           specials->trial->launch->screening.economy == ECONOMY_OVERHEAD;
}

static void report(struct specials *specials, tag name, const struct changes *outputs)
{
    struct trial *trial = specials->trial;
    struct origin *origin = origin_at(specials, name);
    const struct trail *trail = specials_trail(specials, name);
    const struct change *first = changes_first(outputs);
    tag birth = first_birth(specials, name);
    bool is_input = !birth && origin->stage == STAGE_COMPUTED && trail->uploaded && !chain_of(trail) &&
                    has_spread(specials, origin, outputs);
    if (birth || is_input) {
        const struct origin *born = birth ? origin_at(specials, birth) : origin;
        struct finding *finding =
            blame(trial, (struct cause){trial->stage_kinds[born->stage], born->where, .trail = trail}, outputs);
        if (finding)
            describe(trial, finding, born);
        const struct mark *mark = first ? marks_at(&trial->marks, first->address) : NULL;
        if (mark && birth)
            link_births(specials, name, birth, mark->trail);
    } else if (chain_of(trail)) {
        blame_earlier(trial,
                      trail_passing(trial, trail, origin->where.site, first ? first->gpu : origin->value, "passed on"),
                      outputs);
    } else if (may_be_of_skipped_launch(specials, origin)) {
        trial->unexplained_nan = trail;
    } else if (origin->stage != STAGE_POISON) {
        // The program's own NaN is no finding, but a later one can name its source.
        LIST_EACH(output, outputs->words)
            marks_add(&trial->marks, output->address, (struct mark){.gpu = output->gpu, .trail = trail});
        trial->blamed |= trail->uploaded;
    }
}

// The copies of an unrolled operation are one.
static bool is_same_operation(const struct trial *trial, uint32_t first, uint32_t second)
{
    struct location a = trial->kernel->sites.items[first].location, b = trial->kernel->sites.items[second].location;
    return locations_share_line(a, b) && instruction_at(trial, first)->op == instruction_at(trial, second)->op;
}

void specials_put_down_to(struct trial *trial, const struct changes *outputs)
{
    LIST_EACH(output, outputs->words) {
        const struct mark *mark = is_special(output->gpu) ? marks_at(&trial->marks, output->address) : NULL;
        if (!mark || type_size(output->gpu.type) < UNIT_BYTES)
            continue;
        struct specials *specials = specials_of(trial);
        tag birth = first_birth(
            specials, shadow_global(&specials->shadow, output->address + type_size(output->gpu.type) - UNIT_BYTES));
        if (!birth || chain_of(origin_at(specials, birth)->trail))
            continue;
        LIST_EACH(origin, specials->origins) {
            if ((origin->stage != STAGE_NAN_BORN && origin->stage != STAGE_INFINITY_BORN) || origin->parent ||
                !is_same_operation(trial, origin->where.site, origin_at(specials, birth)->where.site))
                continue;
            origin->trail = trail_at(trial, mark->trail, origin->where.site, origin->value, "%s gave %s",
                                     show_origin(trial, origin), show(trial, origin->value));
            blame_link(trial, origin->trail, trial->stage_kinds[origin->stage], origin->where.site);
        }
    }
}

bool blame_sighted_specials(struct trial *trial, const struct changes *outputs)
{
    struct specials *specials = specials_of(trial);
    const struct change *first = outputs->words.items;
    tag name = shadow_global(&specials->shadow, first->address + type_size(first->gpu.type) - UNIT_BYTES);
    bool born = first_birth(specials, name);
    if (born)
        report(specials, last_event(specials, name), outputs);
    specials_free(specials);
    trial->specials = NULL;
    return born;
}

const struct trail *specials_arriving(struct trial *trial, uint32_t site)
{
    struct specials *specials = specials_of(trial);
    tag name = specials->arriving[site], birth = first_birth(specials, name);
    const struct trail *trail = specials_trail(specials, name);
    if (!birth || chain_of(trail))
        return trail;
    const struct origin *born = origin_at(specials, birth);
    struct finding *fresh;
    trail =
        blame_in_advance(trial, (struct cause){trial->stage_kinds[born->stage], born->where, .trail = trail}, &fresh);
    if (fresh)
        describe(trial, fresh, born);
    link_births(specials, name, birth, trail);
    return trail;
}

static bool outputs_specials(const struct trial *trial)
{
    LIST_EACH(print, trial->all.replay.prints)
        if (strcasestr(print->text, "nan") || strcasestr(print->text, "inf"))
            return true;
    return stores_specials(trial) || narrows_specials(trial);
}

// A compiler may turn a select of two loaded values into one load from a selected address. Such a load goes to two
// arrays; or, where it is under a predicate, to both sides of the values that it leaves.
static bool read_around(const struct specials *specials, uint64_t array, struct range left)
{
    for (size_t site = 0; site < specials->trial->kernel->code.count; site++) {
        const struct site_loads *loads = &specials->loads[site];
        uint64_t low = array_start(specials->trial->launch, 0, loads->lowest_address),
                 high = array_start(specials->trial->launch, 0, loads->highest_address);
        if (low != high ? low <= array && array <= high
                        : loads->lowest_address < left.start && loads->highest_address >= left.end)
            return true;
    }
    return false;
}

// A spread does not say where its values lie, so one is looked for between the first addresses that a site loaded.
static bool read_around_spread(const struct specials *specials, const struct spread *spread)
{
    struct snapshot *snapshot = specials->trial->snapshot;
    unsigned size = type_size(spread->type);
    for (size_t site = 0; site < specials->trial->kernel->code.count; site++) {
        const struct site_loads *loads = &specials->loads[site];
        uint64_t low = loads->lowest_address / size * size, page = page_of(low);
        bool inside = low >= spread->range.start && loads->highest_address < spread->range.end;
        const uint8_t *bytes = inside ? snapshot_before(snapshot, page) : NULL;
        for (uint64_t at = low; bytes && at < MIN(loads->highest_address, page + PAGE_BYTES); at += size) {
            struct value value = {spread->type, 0};
            memcpy(&value.bits, bytes + offset_in_page(at), size);
            if (is_special(value) && snapshot_keep_range(snapshot, at, size))
                return true;
        }
    }
    return read_around(specials, spread->range.start, spread->range);
}

// Of the blocks that were followed it is known what they read. Of any others, only what they were handed.
static void note_taken(struct trial *trial, const struct specials *specials)
{
    struct table used = {0};
    LIST_EACH(origin, specials->origins)
        if (origin->stage == STAGE_MARKED && origin->tamed)
            *table_at(&used, (uintptr_t)origin->trail) = &used;
    LIST_EACH(origin, specials->origins)
        if (origin->stage == STAGE_MARKED && chain_of(origin->trail))
            judge_taken(trial, origin->trail, table_get(&used, (uintptr_t)origin->trail));
    table_release(&used);
    LIST_EACH(origin, specials->origins)
        if (origin->stage == STAGE_MARKED && chain_of(origin->trail) && origin->met)
            chain_of(origin->trail)->joined = chain_of(origin_at(specials, origin->met)->trail);
    const struct trail *previous = NULL;
    RANGES_EACH(const struct mark, mark, trial->map->marks) {
        const struct page *written = table_get(&trial->all.replay.written.pages, page_of(mark->range.start));
        bool seen_whole = specials->scope == &trial->all && trial->whole;
        if (mark->trail == previous || mark->trail->taken || mark->reference.type || !chain_of(mark->trail) ||
            !launch_points_into(trial->launch, mark->array, 1) ||
            (written && page_is_written(written, offset_in_page(mark->range.start))) ||
            (seen_whole && !read_around(specials, mark->array, mark->range)))
            continue;
        judge_taken(trial, previous = mark->trail, !seen_whole && trial->all.replay.all_events & EVENT_SPECIAL);
    }
    RANGES_EACH(const struct spread, spread, trial->map->spreads)
        if (chain_of(spread->trail) && !spread->trail->taken && !(trial->all.replay.all_events & EVENT_SPECIAL) &&
            launch_points_into(trial->launch, spread->range.start, 1) && read_around_spread(specials, spread))
            judge_taken(trial, spread->trail, false);
}

void blame_stored_specials(struct trial *trial)
{
    bool possible =
        trial->all.replay.all_events & EVENT_SPECIAL || trial->kernel->routines.count || trial->map->holdings.count;
    const struct trail *handed = map_handed(trial->map, trial->launch, ~0U, NULL).trail;
    if (!(is_open(handed) && !chain_of(handed)->discarded) && (!possible || !outputs_specials(trial)))
        return;
    struct specials *specials = specials_of(trial);
    struct changes *outputs = outputs_by_origin(specials);
    for (tag name = 1; name <= specials->origins.count; name++) {
        if (changes_matter(&outputs[name - 1]))
            report(specials, name, &outputs[name - 1]);
        changes_release(&outputs[name - 1]);
    }
    free(outputs);
    trial->stored_unmarked = trial->marks_missing && outputs_specials(trial);
    // What was not followed as far as its store has not been seen to end.
    if (!specials->unfinished || !trial->stored_unmarked)
        note_taken(trial, specials);
}
