// out-of-bounds: an access through an array's pointer leaves the array, and a store lands or an output depends on the
// load. The pointer decides, since the bytes beside an array are often another argument's.
#include "blame/stale/pointers.h"
#include "check/kinds.h"

#include <inttypes.h>
#include <stdlib.h>

// An offset that leads further is taken for a way to reach another array.
enum { STRAY_REACH = 1 << 20, PAGES_SUPPLIED = 16, STORES_MARKED = 1 << 12 };

struct strays {
    struct pointers pointers;
    struct use {
        bool inside;                  // a pointer that is never used inside its array was only biased to lie there
        struct lane_step load, store; // the first strays
        struct changes stored;
    } uses[POINTERS_MAX];
    size_t tried; // the pointer whose stray loads get other bytes
    uint32_t fill;
};

static bool is_inside(const struct hazard *array, uint64_t address)
{
    return address >= array->array.start && address < array->array.end;
}

static bool is_stray(const struct hazard *array, const struct lane_step *step)
{
    return (!is_inside(array, step->address) || !is_inside(array, step->address + step->size - 1)) &&
           step->address + STRAY_REACH > array->array.start && step->address < array->array.end + STRAY_REACH;
}

static void note_access(struct pointers *pointers, size_t pointer, struct lane_step *step)
{
    const struct hazard *array = pointers->items[pointer].array;
    const struct trial *trial = pointers->trial;
    struct use *use = &((struct strays *)pointers)->uses[pointer];
    bool loads = step->instruction->op == OP_LOAD;
    use->inside |= is_inside(array, step->address);
    if (!is_stray(array, step))
        return;
    struct lane_step *first = loads ? &use->load : &use->store;
    *first = first->instruction ? *first : *step;
    enum type type = format_written_by(trial, step->where);
    if (!loads && step->stored != step->old && type_size(type) == step->size && use->stored.words.count < STORES_MARKED)
        LIST_ADD(use->stored.words,
                 (struct change){step->address, {type, step->stored}, {type, step->old}, step->where, false});
}

static void give_other_bytes(struct pointers *pointers, size_t pointer, struct lane_step *step)
{
    const struct hazard *array = pointers->items[pointer].array;
    const struct strays *strays = (struct strays *)pointers;
    if (pointer != strays->tried || step->instruction->op != OP_LOAD || !is_stray(array, step))
        return;
    uint64_t bits = step->old;
    for (unsigned i = 0; i < step->size; i++)
        if (!is_inside(array, step->address + i))
            bits = (bits & ~((uint64_t)UINT8_MAX << 8 * i)) |
                   (uint64_t)(uint8_t)fill_at(strays->fill, step->address + i) << 8 * i;
    step->results[0] = type_extend(step->instruction->type, bits);
}

static struct changes changes_by_loads(struct strays *strays, const struct scope *scope, size_t pointer)
{
    struct trial *trial = strays->pointers.trial;
    struct changes changes = {0};
    strays->tried = pointer;
    for (size_t i = 0; i < FILL_COUNT && !changes_matter(&changes); i++) {
        changes_release(&changes);
        strays->fill = other_fills[i];
        strays->pointers = pointers_observer(trial, give_other_bytes);
        changes = changes_observed(trial, scope, &strays->pointers.observer);
        changes_weigh_fill(trial, &changes, strays->fill, true);
    }
    return changes;
}

static void report(struct trial *trial, const struct hazard *array, const struct lane_step *step,
                   const struct changes *changes)
{
    bool loads = step->instruction->op == OP_LOAD, before = step->address < array->array.start;
    uint64_t size = array->array.end - array->array.start;
    const char *where = arena_format(&trial->arena, "%s byte %" PRId64 " of %s of %" PRIu64 " bytes",
                                     loads ? "reads" : "writes", (int64_t)(step->address - array->array.start),
                                     array->call.name ? "an allocation" : "a tensor", size);
    const struct trail *trail =
        trail_at(trial, NULL, step->where.site, (struct value){0}, "%s %s", show_thread(trial, step->where), where);
    // A library pads its own workspaces.
    struct finding *finding = blame(
        trial,
        (struct cause){&out_of_bounds, step->where, trail, .needs_host = loads && is_prebuilt(trial, step->where.site)},
        changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "the kernel %s", where);
    finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
    finding->reference_remark = !changes_first(changes) ? NULL
                                : loads                 ? "with other bytes there"
                                                        : "what lay there before";
    if (array->call.name)
        add_detail(trial, finding, "array", "from %s", show_other(trial, array));
    finding->fix = before ? "test that the index is not negative"
                          : lasting(trial, "test or mask the index: the array ends after %" PRIu64 " bytes", size);
}

static void search_scope(struct trial *trial, const struct scope *scope)
{
    struct strays *strays = allocate(1, sizeof *strays);
    strays->pointers = pointers_observer(trial, note_access);
    trial_look(trial, scope, &strays->pointers.observer, "the search for stray accesses");
    for (size_t pointer = 0; pointer < strays->pointers.count; pointer++) {
        const struct hazard *array = strays->pointers.items[pointer].array;
        struct use *use = &strays->uses[pointer];
        use->stored.harmful = true;
        if (use->inside && use->store.instruction) {
            report(trial, array, &use->store, &use->stored);
        } else if (use->inside && use->load.instruction) {
            struct changes changes = changes_by_loads(strays, scope, pointer);
            if (changes_matter(&changes))
                report(trial, array, &use->load, &changes);
            changes_release(&changes);
        }
        changes_release(&use->stored);
    }
    free(strays);
}

static bool has_edges(const struct trial *trial)
{
    LIST_EACH(hazard, trial->hazards)
        if (hazard->kind == HAZARD_EDGE)
            return true;
    return false;
}

static void search(struct trial *trial)
{
    if (has_edges(trial))
        search_scope(trial, trial_scope(trial, REACH_GLANCE, "the search for stray accesses"));
}

static void supply_page(const struct trial *trial, struct memory *pages, uint64_t page)
{
    if (!snapshot_before(trial->snapshot, page) && !table_get(&pages->pages, page))
        memory_add(pages, page, NULL);
}

// Replay stops at a page that no allocation touches, where the GPU need not. It goes on with zeros beside each array.
static void search_stray(struct trial *trial)
{
    if (!trial->all.replay.ending || !has_edges(trial)) {
        search(trial);
        return;
    }
    struct memory beside = {0};
    LIST_EACH(array, trial->hazards) {
        for (uint64_t i = 0; i < PAGES_SUPPLIED && array->kind == HAZARD_EDGE; i++)
            supply_page(trial, &beside, page_of(array->array.end) + i * PAGE_BYTES);
        if (array->kind == HAZARD_EDGE)
            supply_page(trial, &beside, page_of(array->array.start) - PAGE_BYTES);
    }
    struct scope scope;
    uint64_t *blocks = allocate(2, sizeof *blocks);
    blocks[1] = trial->all.replay.stopped_at.block;
    trial->inputs = &beside;
    scope_replay(trial, &scope, blocks, 2, trial->budgets.focus);
    if (!scope.replay.ending)
        search_scope(trial, &scope);
    trial->inputs = NULL;
    scope_release(&scope);
    memory_release(&beside);
}

const struct kind out_of_bounds = {
    .name = "out-of-bounds",
    .summary = "An access left its allocation or tensor",
    .role = ROLE_CAUSE,
    .search = search,
    .search_stray = search_stray,
};
