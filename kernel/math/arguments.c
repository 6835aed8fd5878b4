// Gives each call of a math function sites that do nothing but read its arguments, as the program passed them.
#include "kernel/ir/passes.h"
#include "kernel/math/search.h"

#include <stdlib.h>

static bool shows_sign(const struct search *search, uint32_t site, const struct node *node)
{
    enum op op = search->kernel->code.items[site].op;
    unsigned signs = 0;
    EACH_INPUT(read, &search->values, site)
        signs += read->node == node && read->sign != SIGN_CLEARED;
    bool is_double = search->call.shape->row->type == TYPE_F64;
    bool squares = (op == OP_MULTIPLY || op == OP_MULTIPLY_ADD) &&
                   values_source(&search->values, site, 0, is_double)->node == node &&
                   values_source(&search->values, site, 1, is_double)->node == node;
    return op != OP_ABSOLUTE && signs > (squares ? 2 : 0);
}

// Code that reads only the magnitude is that of an even function, or was made for a positive argument.
// Otherwise, the compiler folds a minus sign on an argument into its readers. Those that are sure of their sign outvote
// the rest.
static enum sign sign_passed(const struct search *search, unsigned index)
{
    const struct node *argument = search->call.arguments[index].high;
    int votes = 0;
    bool only_magnitude = true;
    LIST_EACH(member, search->members) {
        const struct stock *stock = member->stock;
        if (stock && stock->reads >> index & 1)
            votes += (stock->label & LABEL_CONSTANT ? 2 : 1) * stock->polarity *
                     values_polarity(&search->values, member->site, argument);
        only_magnitude &= !shows_sign(search, member->site, argument);
    }
    return only_magnitude ? SIGN_CLEARED : votes < 0 ? SIGN_FLIPPED : SIGN_KEPT;
}

// The call's first site, which every call runs; or the argument's first read, if it is made
// later.
static uint32_t place_of(const struct search *search, unsigned index)
{
    uint32_t first = NO_SITE, own = NO_SITE;
    LIST_EACH(member, search->members) {
        if (!search->standing[member->site].from && !member->stock)
            continue;
        first = MIN(first, member->site);
        own = search_reads_arguments(search, member->site) >> index & 1 ? MIN(own, member->site) : own;
    }
    struct pair argument = search->call.arguments[index];
    if (!argument.high)
        return NO_SITE;
    EACH_WRITER(writer, argument.high)
        first = *writer >= first && *writer < own ? own : first;
    EACH_WRITER(writer, argument.low ? argument.low : argument.high)
        first = *writer >= first && *writer < own ? own : first;
    return first;
}

// The value that a cell's first writer copied into it, or else the cell's own.
static const struct node *first_copied(const struct search *search, const struct node *node)
{
    if (!node->writer_count || !values_copies(&search->values, *node->writers))
        return node;
    bool high = search->kernel->code.items[*node->writers].results[0].high == node->cell;
    return values_source(&search->values, *node->writers, 0, high)->node;
}

// Machine code may test a double's high word in place, and compute only with a pair that may have been scaled.
static cell low_word_of(const struct search *search, const struct node *high)
{
    struct operand made = search->kernel->code.items[*high->writers].results[0];
    if (made.high == high->cell)
        return made.low;
    LIST_EACH(member, search->members)
        for (unsigned i = 0; i < MAX_SOURCES; i++) {
            const struct read *read = values_source(&search->values, member->site, i, false);
            if (read[1].node->cell && first_copied(search, read[1].node)->cell == high->cell)
                return first_copied(search, read[0].node)->cell;
        }
    return CELL_ZERO;
}

// A function of two arguments adds them if one is a NaN, or multiplies by one. Other readers may have a constant that
// the compiler worked out from it.
static struct passed constant_passed(const struct search *search, unsigned index)
{
    struct passed passed = {.before = NO_SITE};
    LIST_EACH(member, search->members) {
        const struct instruction *reader = &search->kernel->code.items[member->site];
        bool adds = (reader->op == OP_ADD || (reader->op == OP_SUBTRACT && member->constant)) &&
                    search_reads_arguments(search, member->site);
        if (member->constant > 1 || !member->stock || !(member->stock->reads >> index & 1) ||
            reader->source_type != search->call.shape->row->type ||
            !(adds || (reader->op == OP_MULTIPLY_ADD && passed.before == NO_SITE)))
            continue;
        const struct read *read = values_source(&search->values, member->site, member->constant, false);
        enum sign sign = read[reader->source_type == TYPE_F64].sign;
        sign = reader->op != OP_SUBTRACT ? sign : sign == SIGN_KEPT ? SIGN_FLIPPED : SIGN_KEPT;
        passed = (struct passed){place_of(search, !index), .sign = sign, {read[0].node->cell, read[1].node->cell}};
    }
    return passed;
}

static struct passed variable_passed(const struct search *search, unsigned index)
{
    struct pair argument = search->call.arguments[index];
    struct passed passed = {
        place_of(search, index), .sign = sign_passed(search, index), {argument.high->cell, CELL_ZERO}};
    if (search->call.shape->row->type == TYPE_F64)
        passed.value = (struct operand){argument.low ? argument.low->cell : low_word_of(search, argument.high),
                                        argument.high->cell};
    passed.before = passed.value.low ? passed.before : NO_SITE;
    return passed;
}

// The assembler leaves some of a call's instructions on the line of whatever it scheduled before them. A line that has
// more than half of them is the call's (Boyer and Moore's vote). Without one, the line is 0.
static struct location location_of_most(const struct search *search)
{
    const struct site *sites = search->kernel->sites.items;
    struct location leader = {0};
    size_t lead = 0, votes = 0;
    LIST_EACH(member, search->members) {
        leader = lead ? leader : sites[member->site].location;
        lead = locations_share_line(leader, sites[member->site].location) ? lead + 1 : lead - 1;
    }
    LIST_EACH(member, search->members)
        votes += locations_share_line(leader, sites[member->site].location);
    return 2 * votes > search->members.count ? leader : (struct location){0};
}

void search_note_arguments(struct search *search, uint32_t routine)
{
    struct location of_most = search->kernel->machine_code ? location_of_most(search) : (struct location){0};
    for (unsigned i = 0; i < search->call.shape->row->argument_count; i++) {
        struct passed passed = search->call.arguments[i].high ? variable_passed(search, i) : constant_passed(search, i);
        passed.routine = routine;
        passed.argument = i;
        if (passed.before == NO_SITE)
            continue;
        struct location own = search->kernel->sites.items[passed.before].location;
        passed.location = of_most.line && (!of_most.in_library || own.in_library) ? of_most : own;
        LIST_ADD(search->passed, passed);
    }
}

static uint32_t add_site(struct kernel *kernel, const struct passed *passed, struct instruction instruction)
{
    struct site like = kernel->sites.items[passed->before];
    like.routine = passed->routine + 1;
    like.location = passed->location;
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
