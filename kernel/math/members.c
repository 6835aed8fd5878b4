// The sites that are taken for a call, and how well they fit the function's stock of labels.
#include "kernel/math/search.h"

#include <string.h>

enum { MANY_COEFFICIENTS = 4 };
// What a site adds to a score. The assembler rewrites integer arithmetic in many ways, so a stray there says little.
enum { PLAIN = 2, CONSTANT = 3, COEFFICIENT = 6, STRAY = -4, STRAY_INTEGER = -1, FOREIGN = -12, CROSSED = -2 };

static void read_mark(struct stock *stock, enum label_mark mark)
{
    switch (mark) {
    case MARK_ALWAYS: stock->always++, stock->most++; break;
    case MARK_MAY: stock->most++; break;
    case MARK_NOT_ALWAYS: stock->always--; break;
    case MARK_READS_FIRST: stock->reads |= 1; break;
    case MARK_READS_SECOND: stock->reads |= 2; break;
    case MARK_ONLY_FIRST: stock->only = 1; break;
    case MARK_ONLY_SECOND: stock->only = 2; break;
    case MARK_POSITIVE: stock->polarity = 1; break;
    case MARK_NEGATIVE: stock->polarity = -1; break;
    case MARK_ENDS: stock->ends = true; break;
    }
}

static void read_shape(struct search *search, struct shape *shape)
{
    for (const char *text = shape->row->labels; *text;) {
        struct stock stock = {.always = 1, .most = 1};
        for (unsigned digit = 0; digit < LABEL_DIGITS; digit++)
            stock.label |= (label)(strchr(label_digits, *text++) - label_digits) << 6 * digit;
        for (; *text && !strchr(label_digits, *text); text++)
            read_mark(&stock, (enum label_mark)text[0]);
        *table_at(&shape->stock, stock.label) = arena_copy(&search->arena, &stock, sizeof stock);
    }
}

void search_look_at(struct search *search, const struct candidate *candidate)
{
    search_retreat(search, 0);
    LIST_EACH(site, search->touched)
        search->standing[*site] = (struct standing){0};
    search->touched.count = 0;
    search->call = *candidate;
    if (!candidate->shape->stock.entries.count)
        read_shape(search, candidate->shape);
    search->first = candidate->key - MIN(candidate->key, REACH);
    search->end = (uint32_t)MIN(search->kernel->code.count, candidate->key + REACH);
}

static unsigned constant_arguments(const struct search *search)
{
    const struct pair *arguments = search->call.arguments;
    return search->call.shape->row->argument_count < 2 ? 0
                                                       : (arguments[0].high ? 0U : 1) | (arguments[1].high ? 0U : 2);
}

// Where an argument is a constant, the sites that read it have other labels.
static struct member member_for(const struct search *search, uint32_t site)
{
    const struct values *values = &search->values;
    const struct table *stocks = &search->call.shape->stock;
    struct member member = {site, values->labels[site] ? table_get(stocks, values->labels[site]) : NULL, MAX_SOURCES};
    enum op op = search->kernel->code.items[site].op;
    uint64_t bits;
    if (!constant_arguments(search) || !(values->labels[site] & LABEL_CONSTANT) ||
        (member.stock && member.stock->used < member.stock->most))
        return member;
    for (unsigned i = 0; i < op_facts[op].source_count; i++) {
        struct stock *stock =
            values_constant(values, site, i, &bits) ? table_get(stocks, values_label(values, site, op, i)) : NULL;
        if (stock && stock->reads & constant_arguments(search))
            return (struct member){site, stock, i};
    }
    return member;
}

struct stock *search_stock(const struct search *search, uint32_t site)
{
    return member_for(search, site).stock;
}

void search_admit_as(struct search *search, struct member member)
{
    if (member.stock && member.stock->used == member.stock->most)
        member.stock = NULL;
    if (member.stock)
        member.stock->used++;
    search->inside[member.site] = true;
    search->effort++;
    LIST_ADD(search->members, member);
}

void search_admit(struct search *search, uint32_t site)
{
    search_admit_as(search, member_for(search, site));
}

void search_retreat(struct search *search, size_t count)
{
    while (search->members.count > count) {
        const struct member *member = &search->members.items[--search->members.count];
        search->inside[member->site] = false;
        if (member->stock)
            member->stock->used--;
    }
}

static bool is_written_by(const struct node *argument, const struct node *node, uint32_t writer)
{
    if (argument && argument->cell == node->cell)
        EACH_WRITER(site, argument)
            if (*site == writer)
                return true;
    return false;
}

unsigned search_passes(const struct search *search, const struct node *node, uint32_t writer)
{
    unsigned bits = search->standing[writer].repeats;
    for (unsigned i = 0; i < 2; i++) {
        struct pair argument = search->call.arguments[i];
        bits |= (unsigned)(is_written_by(argument.high, node, writer) || is_written_by(argument.low, node, writer))
                << i;
    }
    return bits;
}

unsigned search_reads_arguments(const struct search *search, uint32_t site)
{
    unsigned bits = 0;
    EACH_INPUT(read, &search->values, site)
        EACH_WRITER(writer, read->node)
            bits |= search_passes(search, read->node, *writer);
    return bits;
}

static int score_of_member(const struct search *search, const struct member *member)
{
    const struct instruction *instruction = &search->kernel->code.items[member->site];
    struct standing standing = search->standing[member->site];
    int score = standing.foreign && member->constant <= MAX_SOURCES ? FOREIGN : 0;
    if (member->stock)
        return score + (member->stock->only && standing.from & ~member->stock->only ? CROSSED : 0);
    bool on_floats = type_is_float(instruction->type) || type_is_float(instruction->source_type);
    bool rewritten = !on_floats || instruction->op == OP_SELECT || instruction->op == OP_MOVE;
    return score + (!search->values.labels[member->site] || standing.makes_again ? 0
                    : rewritten                                                  ? STRAY_INTEGER
                                                                                 : STRAY);
}

// No function computes with a value of its own and one of the program's.
bool search_mixes(const struct search *search)
{
    LIST_EACH(member, search->members)
        if (search->standing[member->site].foreign && member->constant <= MAX_SOURCES &&
            search->values.labels[member->site] && type_is_float(search->kernel->code.items[member->site].type) &&
            values_any_input(&search->values, member->site, search->inside))
            return true;
    return false;
}

int search_score(const struct search *search, bool *counts)
{
    unsigned wanted[2] = {0}, found[2] = {0};
    int score = 0;
    TABLE_EACH(entry, search->call.shape->stock) {
        const struct stock *stock = entry->value;
        bool coefficient = stock->label & LABEL_COEFFICIENT;
        unsigned always = stock->only & constant_arguments(search) ? 0 : stock->always,
                 taken = MIN(stock->used, always);
        int worth = coefficient ? COEFFICIENT : stock->label & LABEL_CONSTANT ? CONSTANT : PLAIN;
        wanted[coefficient] += always;
        found[coefficient] += taken;
        score += worth * ((int)taken - (int)(always - taken));
        score += stock->label & LABEL_CONSTANT ? (int)(stock->used - taken) : 0;
    }
    unsigned surplus = 0;
    LIST_EACH(member, search->members) {
        score += score_of_member(search, member);
        surplus += !member->stock && search->values.labels[member->site] & LABEL_COEFFICIENT &&
                   search_stock(search, member->site);
    }
    unsigned all = wanted[0] + wanted[1], missing = all - found[0] - found[1];
    // Two calls have each coefficient twice.
    *counts = 2 * surplus <= MAX(wanted[1], MANY_COEFFICIENTS) && !search_mixes(search) &&
              (wanted[1] >= MANY_COEFFICIENTS ? 4 * found[1] >= 3 * wanted[1] : 5 * missing <= all);
    return score;
}
