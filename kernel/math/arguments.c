// Gives each call of a math function sites that do nothing but read its arguments, as the program passed them.
#include "kernel/ir/passes.h"
#include "kernel/math/search.h"

#include <stdlib.h>

static bool is_of(const struct search *search, cell read, struct operand argument)
{
    return read && search->values.root[read] == argument.high;
}

// No function takes the magnitude of its argument's negative, so that minus sign is the program's.
static bool clears_a_minus(const struct search *search, uint32_t reader, cell read)
{
    const struct instruction *code = search->kernel->code.items;
    for (uint32_t site = reader; search->values.signs[read] == SIGN_CLEARED && site-- > search->first;)
        if (instruction_writes(&code[site], read))
            return code[site].op == OP_ABSOLUTE && search->values.signs[code[site].sources[0].low] == SIGN_FLIPPED;
    return false;
}

// The compiler folds a minus sign on an argument into a coefficient, or else leaves it before some of the reads.
static enum sign sign_passed(const struct search *search, unsigned index)
{
    struct operand argument = search->arguments[index];
    int32_t slope = search->shape->row->slopes[index];
    unsigned reads[SIGN_CLEARED + 1] = {0};
    bool has_minus = false;
    LIST_EACH(member, search->members) {
        const struct instruction *reader = &search->kernel->code.items[member->site];
        int32_t own = values_slope(&search->values, member->site, argument.high);
        if (slope && abs(own) == abs(slope))
            return own == slope ? SIGN_KEPT : SIGN_FLIPPED;
        EACH_CELL(read, reader->sources, MAX_SOURCES)
            if (member->stock && is_of(search, read, argument)) {
                reads[search->values.signs[read]]++;
                has_minus = has_minus || clears_a_minus(search, member->site, read);
            }
    }
    if (has_minus && (reads[SIGN_KEPT] || reads[SIGN_FLIPPED]))
        return SIGN_FLIPPED;
    // A function that negates its argument still reads it as it is at least as often.
    if (reads[SIGN_FLIPPED] > (search->shape->row->negates >> index & 1 ? reads[SIGN_KEPT] : 0))
        return SIGN_FLIPPED;
    return reads[SIGN_CLEARED] && !reads[SIGN_KEPT] && !reads[SIGN_FLIPPED] ? SIGN_CLEARED : SIGN_KEPT;
}

// A function may begin by scaling a subnormal in place, and other calls branch around that read.
static uint32_t before_own_branch(const struct search *search, uint32_t read, cell root)
{
    enum { NEAR = 8 };
    uint32_t last = read;
    LIST_EACH(member, search->members)
        last = member->stock ? MAX(last, member->site) : last;
    for (uint32_t site = read; site-- > read - MIN(read, NEAR);) {
        const struct instruction *branch = &search->kernel->code.items[site];
        EACH_SITE(writer, search->values.writers, root)
            if (*writer == site)
                return read;
        if (branch->op == OP_BRANCH)
            return branch->guard && branch->immediate > read && branch->immediate <= last ? site : read;
    }
    return read;
}

static uint32_t first_read(const struct search *search, struct operand argument)
{
    EACH_SITE(site, search->values.readers, argument.high)
        if (search->inside[*site] && search->values.labels[*site])
            return before_own_branch(search, *site, argument.high);
    return NO_SITE;
}

// The call's first site that reads either argument, which every call runs; or its own first read, if it is made later.
static uint32_t place_of(const struct search *search, unsigned index)
{
    uint32_t own = first_read(search, search->arguments[index]);
    uint32_t place = MIN(own, first_read(search, search->arguments[!index]));
    EACH_SITE(writer, search->values.writers, search->arguments[index].high)
        if (*writer >= place && *writer < own)
            return own;
    return own == NO_SITE ? own : place;
}

// The same sites fit with the two arguments exchanged. What is computed from one alone tells which is which.
static bool are_exchanged(struct search *search)
{
    int votes = 0;
    for (unsigned i = 0; i < 2; i++) {
        bool *derived = allocate(search->kernel->cell_count, sizeof *derived);
        derived[search->arguments[i].low] = derived[search->arguments[i].high] = true;
        for (uint32_t site = search->first; site < search->end; site++) {
            const struct stock *stock =
                search->inside[site] ? table_get(&search->shape->stock, search->values.labels[site]) : NULL;
            if (search->inside[site] && values_spread(&search->values, site, derived) && stock && stock->only)
                votes += stock->only >> i & 1 ? -1 : 1;
        }
        free(derived);
    }
    return votes > 0;
}

// What the first writer of a cell copied into it, or CELL_ZERO.
static cell first_copied(const struct search *search, cell copy)
{
    const struct site_index *writers = &search->values.writers;
    if (writers->start[copy] == writers->start[copy + 1])
        return CELL_ZERO;
    const struct instruction *move = &search->kernel->code.items[writers->sites[writers->start[copy]]];
    return move->op != OP_MOVE
               ? CELL_ZERO
               : search->values.root[move->results[0].low == copy ? move->sources[0].low : move->sources[0].high];
}

// Machine code may test a double's high word in place, and compute only with a copy of the pair.
static cell low_word_of(const struct search *search, cell high, uint32_t place)
{
    const struct site_index *writers = &search->values.writers;
    LIST_EACH(member, search->members)
        for (unsigned i = 0; i < MAX_SOURCES; i++) {
            struct operand pair = search->kernel->code.items[member->site].sources[i];
            if (!pair.low || !pair.high || first_copied(search, search->values.root[pair.high]) != high)
                continue;
            cell low = first_copied(search, search->values.root[pair.low]);
            if (low && writers->start[low] < writers->start[low + 1] && writers->sites[writers->start[low]] < place)
                return low;
        }
    return high;
}

void search_note_arguments(struct search *search, uint32_t routine)
{
    enum type type = search->shape->row->type;
    if (search->shape->row->argument_count == 2 && are_exchanged(search)) {
        struct operand first = search->arguments[0];
        search->arguments[0] = search->arguments[1];
        search->arguments[1] = first;
    }
    for (unsigned i = 0; i < search->shape->row->argument_count; i++) {
        struct operand value = search->arguments[i];
        struct passed passed = {place_of(search, i), routine, i, sign_passed(search, i), value};
        passed.value.high = type == TYPE_F64 ? value.high : CELL_ZERO;
        if (type == TYPE_F64 && value.high && value.low == value.high)
            passed.value.low = value.low = low_word_of(search, value.high, passed.before);
        if (passed.before != NO_SITE && passed.value.high != value.low)
            LIST_ADD(search->passed, passed);
    }
}

static uint32_t add_site(struct kernel *kernel, const struct passed *passed, struct instruction instruction)
{
    struct site like = kernel->sites.items[passed->before];
    like.routine = passed->routine + 1;
    instruction.type = instruction.source_type = kernel->routines.items[passed->routine].type;
    LIST_ADD(kernel->code, instruction);
    LIST_ADD(kernel->sites, like);
    return (uint32_t)kernel->code.count - 1;
}

static int by_place(const void *first, const void *second)
{
    const struct passed *a = first, *b = second;
    if (a->before != b->before)
        return a->before < b->before ? -1 : 1;
    return (int)(2 * a->routine + a->argument) - (int)(2 * b->routine + b->argument);
}

void search_mark_arguments(struct search *search)
{
    struct kernel *kernel = search->kernel;
    if (!search->passed.count)
        return;
    qsort(search->passed.items, search->passed.count, sizeof *search->passed.items, by_place);
    uint32_t count = (uint32_t)kernel->code.count, *starts = allocate(count, sizeof *starts);
    const struct passed *passed = search->passed.items, *end = passed + search->passed.count;
    LIST(uint32_t) order = {0};
    for (uint32_t site = 0; site < count; site++) {
        starts[site] = passed < end && passed->before == site ? (uint32_t)kernel->code.count : site;
        for (; passed < end && passed->before == site; passed++) {
            struct operand value = passed->value;
            if (passed->sign != SIGN_KEPT) {
                struct instruction change = {.op = passed->sign == SIGN_FLIPPED ? OP_NEGATE : OP_ABSOLUTE,
                                             .mode = SIGN_ONLY,
                                             .sources = {value}};
                value = change.results[0] = kernel_new_cells(kernel, value.high ? TYPE_F64 : TYPE_F32);
                LIST_ADD(order, add_site(kernel, passed, change));
            }
            uint32_t read = add_site(kernel, passed, (struct instruction){.op = OP_MOVE, .sources = {value}});
            kernel->routines.items[passed->routine].arguments[passed->argument].site = read;
            LIST_ADD(order, read);
        }
        LIST_ADD(order, site);
    }
    redirect_sites(kernel, starts);
    reorder_sites(kernel, order.items, order.count);
    free(order.items);
    free(starts);
}
