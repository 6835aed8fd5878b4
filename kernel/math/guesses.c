// Which of the values that a key is computed from may be the call's arguments.
#include "kernel/math/search.h"

#include <limits.h>

enum { GUESSES = 4, MAX_ANCESTORS = 768, MAX_STRAYS = 6, MAX_READERS = 64 };

struct ancestors {
    size_t count;
    const struct node *nodes[MAX_ANCESTORS];
    uint8_t strays[MAX_ANCESTORS]; // sites on the way to the key that the function does not have
    unsigned coefficients;         // that it has
    struct table listed;
};

static void add_inputs(const struct search *search, uint32_t site, unsigned strays, struct ancestors *ancestors)
{
    EACH_INPUT(read, &search->values, site) {
        if (ancestors->count == MAX_ANCESTORS || !values_any_writer(read->node, search->values.varies) ||
            table_get(&ancestors->listed, (uintptr_t)read->node))
            continue;
        *table_at(&ancestors->listed, (uintptr_t)read->node) = ancestors;
        ancestors->strays[ancestors->count] = (uint8_t)strays;
        ancestors->nodes[ancestors->count++] = read->node;
    }
}

// The nearest first. The function's own labels lead to its arguments.
static void list_ancestors(struct search *search, struct ancestors *ancestors)
{
    add_inputs(search, search->call.key, 0, ancestors);
    search_admit(search, search->call.key);
    for (size_t next = 0; next < ancestors->count; next++)
        EACH_WRITER(writer, ancestors->nodes[next]) {
            if (*writer < search->first || *writer >= search->call.key || search->inside[*writer])
                continue;
            search_admit(search, *writer);
            bool is_stray = search->values.labels[*writer] && !search->members.items[search->members.count - 1].stock;
            if (ancestors->strays[next] + is_stray <= MAX_STRAYS)
                add_inputs(search, *writer, ancestors->strays[next] + is_stray, ancestors);
        }
    LIST_EACH(member, search->members)
        ancestors->coefficients += member->stock && member->stock->label & LABEL_COEFFICIENT;
    search_retreat(search, 0);
    table_release(&ancestors->listed);
}

static bool reads_node(const struct values *values, uint32_t site, const struct node *node)
{
    EACH_INPUT(read, values, site)
        if (read->node == node)
            return true;
    return false;
}

// How much the readers of a value look like those of this argument. Labels with constants say more than others.
// Once there are members, only they count, since another call may read the same value.
static unsigned likeness(const struct search *search, const struct node *node, unsigned argument)
{
    label found[MAX_READERS];
    unsigned count = 0, score = 0;
    EACH_READER(site, &search->values, *node->writers) {
        const struct stock *stock = *site >= search->first && *site < search->end ? search_stock(search, *site) : NULL;
        bool fresh =
            stock && stock->reads >> argument & 1 && count < MAX_READERS && reads_node(&search->values, *site, node);
        fresh = fresh && (search->inside[*site] || !search->members.count);
        for (unsigned i = 0; fresh && i < count; i++)
            fresh = found[i] != stock->label;
        if (fresh)
            score += (found[count++] = stock->label) & LABEL_CONSTANT ? 3 : 2;
    }
    return score;
}

static struct pair whole_value(const struct search *search, const struct node *node)
{
    EACH_READER(site, &search->values, *node->writers)
        for (unsigned i = 0; i < MAX_SOURCES && search->call.shape->row->type == TYPE_F64; i++) {
            const struct read *read = values_source(&search->values, *site, i, false);
            if (read[0].node->writer_count && read[1].node->writer_count &&
                (read[0].node == node || read[1].node == node))
                return (struct pair){read[0].node, read[1].node};
        }
    return (struct pair){NULL, node};
}

struct guesses {
    unsigned count, likeness[GUESSES];
    struct pair values[GUESSES + 1]; // the one after the last stands for a constant
};

// The likeliest values for an argument, the nearer one first among equals.
static struct guesses guess_argument(const struct search *search, const struct ancestors *ancestors, unsigned argument)
{
    struct guesses guesses = {0};
    for (size_t i = 0; i < ancestors->count; i++) {
        unsigned score = likeness(search, ancestors->nodes[i], argument), place = guesses.count;
        struct pair value = score ? whole_value(search, ancestors->nodes[i]) : (struct pair){0};
        for (unsigned k = 0; k < guesses.count; k++)
            score = guesses.values[k].high == value.high ? 0 : score;
        score = score ? likeness(search, value.high, argument) : 0;
        for (; score && place && guesses.likeness[place - 1] < score; place--)
            if (place < GUESSES) {
                guesses.likeness[place] = guesses.likeness[place - 1];
                guesses.values[place] = guesses.values[place - 1];
            }
        if (score && place < GUESSES) {
            guesses.likeness[place] = score;
            guesses.values[place] = value;
            guesses.count = MIN(guesses.count + 1, GUESSES);
        }
    }
    return guesses;
}

// The conditions are left out, since they may be those of another call that reads the same value.
static int merit_of_arguments(struct search *search)
{
    bool counts;
    search_retreat(search, search->feeding);
    int merit = search_score(search, &counts);
    for (unsigned i = 0; i < 2; i++)
        merit += search->call.arguments[i].high ? (int)likeness(search, search->call.arguments[i].high, i) : 0;
    return merit;
}

void search_weigh(struct search *search, struct candidate *best)
{
    struct ancestors ancestors;
    ancestors.count = ancestors.coefficients = 0;
    ancestors.listed = (struct table){0};
    search_look_at(search, best);
    list_ancestors(search, &ancestors);
    if (4 * ancestors.coefficients < 3 * best->shape->row->leading)
        return;
    struct guesses first = guess_argument(search, &ancestors, 0), second = guess_argument(search, &ancestors, 1);
    int best_merit = INT_MIN;
    for (unsigned i = 0; i <= first.count; i++)
        for (unsigned k = 0; k <= second.count; k++) {
            struct candidate tried = {best->shape, best->key, .arguments = {first.values[i], second.values[k]}};
            tried.score = tried.arguments[0].high != tried.arguments[1].high ? search_follow(search, &tried) : 0;
            tried.last = search->call.last;
            tried.size = search->members.count;
            int merit = tried.score ? merit_of_arguments(search) : INT_MIN;
            *best = merit > best_merit ? tried : *best;
            best_merit = MAX(merit, best_merit);
        }
}
