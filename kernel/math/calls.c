// Finds the calls of math functions, which the compiler inlines without a trace, and gives each its sites.
#include "kernel/ir/passes.h"
#include "kernel/math/search.h"

#include <stdlib.h>
#include <string.h>

// A few seconds. Calls beyond it are left as single instructions.
enum { MAX_EFFORT = 1 << 25 };

// Plumbing belongs to the call when only the call reads what it hands on.
static void add_plumbing(struct search *search, const struct usage *usage, uint32_t *reads_inside)
{
    const struct kernel *kernel = search->kernel;
    for (size_t index = 0; index < search->members.count; index++) {
        const struct instruction *member = &kernel->code.items[search->members.items[index].site];
        EACH_CELL(read, member->sources, MAX_SOURCES) {
            uint32_t writer = usage[read].writer;
            if (search->values.root[read] == read || ++reads_inside[read] < usage[read].reads || search->inside[writer])
                continue;
            // A sign that every read of an argument has is the program's.
            if (kernel->code.items[writer].op == OP_MOVE || search_made(search, search->values.root[read]))
                search_admit(search, writer, NULL);
        }
    }
    for (uint32_t site = search->first; site < search->end; site++) {
        const struct instruction *branch = &kernel->code.items[site];
        if (branch->op == OP_BRANCH && branch->guard && search_made(search, search->values.root[branch->guard]))
            search_admit(search, site, NULL);
    }
}

// Calls with the same argument share some of their code, but not nearly all of it.
static bool is_mostly_claimed(const struct search *search)
{
    size_t own = 0, fresh = 0;
    LIST_EACH(member, search->members) {
        own += member->stock != NULL;
        fresh += member->stock && !search->kernel->sites.items[member->site].routine;
    }
    return 8 * fresh < own;
}

static void claim(struct search *search)
{
    struct kernel *kernel = search->kernel;
    const struct routine_shape *row = search->shape->row;
    LIST_EACH(member, search->members)
        if (!kernel->sites.items[member->site].routine)
            kernel->sites.items[member->site].routine = (uint32_t)kernel->routines.count + 1;
    search_note_arguments(search, (uint32_t)kernel->routines.count);
    LIST_ADD(kernel->routines,
             (struct routine){row->name, row->type, row->argument_count, {{NO_SITE, 0}, {NO_SITE, 0}}});
}

static int best_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->score != b->score)
        return b->score - a->score;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : strcmp(a->shape->row->name, b->shape->row->name);
}

static void find_calls(struct search *search, const struct table *by_key)
{
    struct kernel *kernel = search->kernel;
    LIST(struct candidate) candidates = {0};
    uint32_t site = 0;
    for (; site < kernel->code.count && search->effort < MAX_EFFORT; site++)
        for (struct shape *shape = table_get(by_key, search->values.labels[site]); shape; shape = shape->same_key) {
            struct candidate candidate = {.shape = shape, .key = site};
            search_weigh(search, &candidate);
            if (candidate.score)
                LIST_ADD(candidates, candidate);
        }
    if (site < kernel->code.count)
        kernel->limit = "the search for calls of math functions stopped short of its end";
    if (!candidates.count)
        return;
    // One function may have another inlined, or share its coefficients.
    qsort(candidates.items, candidates.count, sizeof *candidates.items, best_first);
    struct usage *usage = count_usage(kernel);
    uint32_t *reads_inside = arena_allocate(&search->arena, kernel->cell_count, sizeof *reads_inside);
    LIST_EACH(candidate, candidates) {
        if (kernel->sites.items[candidate->key].routine)
            continue;
        search_follow(search, candidate);
        if (is_mostly_claimed(search))
            continue;
        search_trim_edges(search, candidate);
        add_plumbing(search, usage, reads_inside);
        claim(search);
    }
    free(usage);
    free(candidates.items);
}

static void add_shapes(struct search *search, struct table *by_key, const struct routine_table *table)
{
    uint32_t families =
        routine_families(table, (struct routine_family){search->kernel->architecture, search->kernel->release});
    for (const struct routine_shape *row = table->rows; row->name; row++) {
        struct shape shape = {.row = row, .same_key = table_get(by_key, row->key)};
        if (row->families & families)
            *table_at(by_key, row->key) = arena_copy(&search->arena, &shape, sizeof shape);
    }
}

void find_routines(struct kernel *kernel)
{
    struct search search = {.kernel = kernel};
    values_build(&search.values, kernel);
    search.derived = arena_allocate(&search.arena, kernel->cell_count, sizeof(bool));
    search.seen = arena_allocate(&search.arena, kernel->cell_count, sizeof(bool));
    search.inside = arena_allocate(&search.arena, kernel->code.count, sizeof(bool));
    struct table by_key = {0};
    add_shapes(&search, &by_key, kernel->machine_code ? &sass_routines : &ptx_routines);
    if (kernel->unoptimised)
        add_shapes(&search, &by_key, &debug_routines);
    find_calls(&search, &by_key);
    search_mark_arguments(&search);
    TABLE_EACH(entry, by_key)
        for (struct shape *shape = entry->value; shape; shape = shape->same_key)
            table_release(&shape->stock);
    table_release(&by_key);
    free(search.members.items);
    free(search.passed.items);
    values_release(&search.values);
    arena_release(&search.arena);
}
