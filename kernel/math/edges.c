// A call may have taken in the program's arithmetic on either side of it, when the function has a site of that kind to
// spare. What gives that away is a value that is neither an argument nor the call's own.
#include "kernel/math/search.h"

// What one plain site adds to a score.
enum { SITE_SCORE = 3 };

static bool is_passed(const struct search *search, cell root)
{
    EACH_CELL(argument, search->arguments, 2)
        if (root == argument)
            return true;
    return false;
}

static bool reads_foreign_value(const struct search *search, uint32_t site)
{
    cell inputs[MAX_INPUTS];
    for (unsigned i = values_inputs(&search->values, site, inputs); i--;)
        if (search->values.varies[inputs[i]] && !is_passed(search, inputs[i]) && !search_made(search, inputs[i]))
            return true;
    return false;
}

static bool is_plain_arithmetic(const struct search *search, uint32_t site)
{
    const struct instruction *instruction = &search->kernel->code.items[site];
    return (instruction->op == OP_ADD || instruction->op == OP_SUBTRACT || instruction->op == OP_MULTIPLY) &&
           instruction->type == search->shape->row->type && !(search->values.labels[site] & LABEL_CONSTANT);
}

// NO_SITE unless exactly one member computes with the value.
static uint32_t only_reader(const struct search *search, cell root)
{
    uint32_t only = NO_SITE;
    EACH_SITE(site, search->values.readers, root) {
        if (!search->inside[*site] || !search->values.labels[*site] || *site == only)
            continue;
        if (only != NO_SITE)
            return NO_SITE;
        only = *site;
    }
    return only;
}

// The site that made the true argument passes for the call's first.
static void move_argument(struct search *search, struct candidate *candidate, unsigned index)
{
    uint32_t site = candidate->arguments[index].high ? only_reader(search, candidate->arguments[index].high) : NO_SITE;
    if (site == NO_SITE || !is_plain_arithmetic(search, site) || !reads_foreign_value(search, site))
        return;
    struct candidate moved = *candidate;
    struct operand made = search->kernel->code.items[site].results[0];
    moved.arguments[index] = (struct operand){made.low, made.high ? made.high : made.low};
    moved.score = search_follow(search, &moved);
    if (moved.score && moved.score + SITE_SCORE >= candidate->score)
        *candidate = moved;
    else
        search_follow(search, candidate);
}

// Whether the site combines an argument with a value that the program already has.
static bool follows_result(const struct search *search, uint32_t site)
{
    const struct values *values = &search->values;
    cell inputs[MAX_INPUTS], made = search->kernel->code.items[site].results[0].low;
    if (!is_plain_arithmetic(search, site) || values->writers.start[made + 1] - values->writers.start[made] != 1)
        return false;
    EACH_SITE(reader, values->readers, made)
        if (search->inside[*reader])
            return false;
    bool reads_argument = false, reads_result = false;
    for (unsigned i = values_inputs(values, site, inputs); i--;) {
        reads_argument |= is_passed(search, inputs[i]);
        EACH_SITE(reader, values->readers, inputs[i])
            reads_result |= !search->inside[*reader] && values->labels[*reader] && search_made(search, inputs[i]) &&
                            !search->kernel->sites.items[*reader].routine && reads_foreign_value(search, *reader);
    }
    return reads_argument && reads_result;
}

void search_trim_edges(struct search *search, struct candidate *candidate)
{
    for (unsigned i = 0; i < search->shape->row->argument_count; i++)
        move_argument(search, candidate, i);
    for (size_t i = search->members.count; i--;) {
        struct member *member = &search->members.items[i];
        if (member->site == candidate->key || !follows_result(search, member->site))
            continue;
        search->inside[member->site] = false;
        if (member->stock)
            member->stock->used--;
        *member = search->members.items[--search->members.count];
    }
}
