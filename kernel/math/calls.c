// Finds the calls of math functions, which the compiler inlines without a trace, and gives each its sites.
#include "kernel/ir/passes.h"
#include "kernel/math/search.h"

#include <stdlib.h>
#include <string.h>

// A few seconds. Calls beyond it are left as single instructions.
enum { MAX_EFFORT = 1 << 25 };

static bool is_made_inside(const struct search *search, const struct node *node)
{
    EACH_WRITER(writer, node)
        if (search->inside[*writer] && !search_passes(search, node, *writer))
            return true;
    return false;
}

// A sign that every read of an argument has is the program's.
static bool is_own_plumbing(const struct search *search, uint32_t site)
{
    const struct values *values = &search->values;
    enum op op = search->kernel->code.items[site].op;
    if (!values->varies[site])
        return op_facts[op].class == CLASS_PURE || op == OP_LOAD;
    return (values_copies(values, site) || op == OP_PERMUTE) &&
           (op == OP_MOVE || is_made_inside(search, values_source(values, site, 0, false)->node));
}

// Where a division was put back together, some of its steps may be left with no reader.
static void add_leftovers(struct search *search, uint32_t first, uint32_t last)
{
    struct table unread = {0};
    for (size_t i = search->touched.count; i--;) {
        uint32_t site = search->touched.items[i];
        bool is_left = site > first && site < last && !search->inside[site] && search->standing[site].from &&
                       op_facts[search->kernel->code.items[site].op].class == CLASS_PURE;
        EACH_READER(reader, &search->values, site)
            is_left = is_left && table_get(&unread, *reader);
        if (is_left) {
            *table_at(&unread, site) = &unread;
            if (!values_copies(&search->values, site))
                search_admit_as(search, (struct member){site, NULL, MAX_SOURCES});
        }
    }
    table_release(&unread);
}

// Plumbing, and what is computed from constants alone, belongs to the call when only calls read it.
static void add_plumbing(struct search *search, const struct usage *usage, uint32_t *reads_inside)
{
    const struct kernel *kernel = search->kernel;
    uint32_t first = NO_SITE, last = 0;
    LIST_EACH(member, search->members) {
        first = search->standing[member->site].from ? MIN(first, member->site) : first;
        last = MAX(last, member->site);
    }
    // A loop that starts before the call is the program's, and may not end.
    LIST_EACH(site, search->touched) {
        const struct instruction *instruction = &kernel->code.items[*site];
        bool branches = instruction->op == OP_BRANCH && instruction->immediate > first &&
                        is_made_inside(search, search->values.reads[*site][READ_GUARD].node);
        bool copies = *site > first && values_copies(&search->values, *site) &&
                      is_made_inside(search, values_source(&search->values, *site, 0, false)->node);
        if (!search->inside[*site] && *site < last && (branches || copies))
            search_admit_as(search, (struct member){*site, NULL, MAX_SOURCES});
    }
    add_leftovers(search, first, last);
    for (size_t index = 0; index < search->members.count; index++) {
        struct instruction member = kernel->code.items[search->members.items[index].site];
        for (unsigned i = 0; i < READ_CELLS && !kernel->sites.items[search->members.items[index].site].routine; i++) {
            cell read = *cell_at(&member, i);
            uint32_t writer = usage[read].writer;
            if (read && usage[read].writes == 1 && ++reads_inside[read] >= usage[read].reads &&
                !search->inside[writer] && is_own_plumbing(search, writer))
                search_admit_as(search, (struct member){writer, NULL, MAX_SOURCES});
        }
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
    return 16 * fresh < own;
}

// Where a function ends by choosing between its value and a constant, the compiler does the program's next step first.
static bool is_moved_in(const struct search *search, const struct member *member)
{
    const struct instruction *code = search->kernel->code.items, *step = &code[member->site];
    if (member->stock || !(search->values.labels[member->site] & LABEL_CONSTANT) ||
        step->type != search->call.shape->row->type ||
        (step->op != OP_ADD && step->op != OP_SUBTRACT && step->op != OP_MULTIPLY))
        return false;
    EACH_READER(reader, &search->values, member->site)
        if (code[*reader].op != OP_SELECT && !values_copies(&search->values, *reader))
            return false;
    return values_any_input(&search->values, member->site, search->inside);
}

static void claim(struct search *search)
{
    struct kernel *kernel = search->kernel;
    const struct routine_shape *row = search->call.shape->row;
    search_note_arguments(search, (uint32_t)kernel->routines.count);
    LIST_EACH(member, search->members)
        if (!kernel->sites.items[member->site].routine && !is_moved_in(search, member))
            kernel->sites.items[member->site].routine = (uint32_t)kernel->routines.count + 1;
    LIST_ADD(kernel->routines,
             (struct routine){row->name, row->type, row->argument_count, {{NO_SITE, 0}, {NO_SITE, 0}}});
}

static int best_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->score != b->score)
        return b->score - a->score;
    if (a->size != b->size)
        return a->size < b->size ? 1 : -1;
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
    LIST_EACH(candidate, candidates)
        for (unsigned i = 0; i < 2; i++)
            if (candidate->arguments[i].high)
                EACH_WRITER(writer, candidate->arguments[i].high)
                    search->makes_argument[*writer] = true;
    // Now that no call takes another's conditions, their scores can be compared.
    LIST_EACH(candidate, candidates)
        candidate->score = search_follow(search, candidate);
    // One function may have another inlined, or share its coefficients.
    qsort(candidates.items, candidates.count, sizeof *candidates.items, best_first);
    struct usage *usage = count_usage(kernel);
    uint32_t *reads_inside = arena_allocate(&search->arena, kernel->cell_count, sizeof *reads_inside);
    LIST_EACH(candidate, candidates) {
        // A sine and a cosine of one angle may share their key.
        uint32_t owner = kernel->sites.items[candidate->key].routine;
        if (!candidate->score || kernel->sites.items[candidate->last].routine ||
            (owner && (candidate->score == LAST_RESORT ||
                       !strcmp(kernel->routines.items[owner - 1].name, candidate->shape->row->name))))
            continue;
        search_follow(search, candidate);
        if (is_mostly_claimed(search))
            continue;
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
    search.standing = arena_allocate(&search.arena, kernel->code.count, sizeof *search.standing);
    search.inside = arena_allocate(&search.arena, kernel->code.count, sizeof(bool));
    search.makes_argument = arena_allocate(&search.arena, kernel->code.count, sizeof(bool));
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
    free(search.touched.items);
    free(search.members.items);
    free(search.passed.items);
    values_release(&search.values);
    arena_release(&search.arena);
}
