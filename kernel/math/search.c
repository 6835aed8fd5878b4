#include "kernel/math/search.h"

#include <string.h>

// These define what counts as a call, with room for the longest function. Code that is spread wider stays single
// instructions, like that of any function that the tables lack: it is replayed exactly, and checked site by site.
enum {
    REACH = 3072, // sites on either side of the key
    SETUP = 64,   // before the first read of an argument
    GAP = 1024,   // between one member and the next
    GUESSES = 4,
    MAX_ANCESTORS = 768,
    MAX_READERS = 64,
    MAX_WRITERS = 48, // a register with more is scratch space, and no variable of one call
    MANY_COEFFICIENTS = 4
};

static void read_shape(struct search *search, struct shape *shape)
{
    for (const char *text = shape->row->labels; *text;) {
        label name = 0;
        for (unsigned digit = 0; digit < LABEL_DIGITS; digit++)
            name |= (label)(strchr(label_digits, *text++) - label_digits) << 6 * digit;
        struct stock stock = {.always = 1, .most = 1};
        for (; *text && !strchr(label_digits, *text); text++) {
            stock.always += (unsigned)((*text == MARK_ALWAYS) - (*text == MARK_NOT_ALWAYS));
            stock.most += *text == MARK_ALWAYS || *text == MARK_MAY;
            stock.reads |= *text == MARK_READS_FIRST ? 1U : *text == MARK_READS_SECOND ? 2U : 0;
            stock.only |= *text == MARK_ONLY_FIRST ? 1U : *text == MARK_ONLY_SECOND ? 2U : 0;
        }
        *table_at(&shape->stock, name) = arena_copy(&search->arena, &stock, sizeof stock);
    }
}

static struct stock *stock_at(const struct search *search, uint32_t site)
{
    return table_get(&search->shape->stock, search->values.labels[site]);
}

static struct stock *spare_stock(const struct search *search, uint32_t site)
{
    struct stock *stock = stock_at(search, site);
    return stock && stock->used < stock->most ? stock : NULL;
}

void search_admit(struct search *search, uint32_t site, struct stock *stock)
{
    search->inside[site] = true;
    LIST_ADD(search->members, (struct member){site, stock});
    if (stock)
        stock->used++;
}

static void retreat(struct search *search, size_t count)
{
    while (search->members.count > count) {
        const struct member *member = &search->members.items[--search->members.count];
        search->inside[member->site] = false;
        if (member->stock)
            member->stock->used--;
    }
}

static bool is_argument(const struct search *search, cell root)
{
    const struct operand *arguments = search->arguments;
    return root == arguments[0].low || root == arguments[0].high || root == arguments[1].low ||
           root == arguments[1].high;
}

// How much the readers of a value look like those of this argument. Labels with constants say more than others.
static unsigned likeness(const struct search *search, cell root, unsigned argument)
{
    label found[MAX_READERS];
    unsigned count = 0, score = 0;
    EACH_SITE(site, search->values.readers, root) {
        const struct stock *stock = *site >= search->first && *site < search->end ? stock_at(search, *site) : NULL;
        bool fresh = stock && stock->reads >> argument & 1 && count < MAX_READERS;
        for (unsigned i = 0; fresh && i < count; i++)
            fresh = found[i] != search->values.labels[*site];
        if (fresh)
            score += (found[count++] = search->values.labels[*site]) & LABEL_CONSTANT ? 3 : 2;
    }
    return score;
}

// A double is known by its high word, which is the one that integer code looks at.
static struct operand whole_value(const struct search *search, cell root)
{
    const cell *roots = search->values.root;
    EACH_SITE(site, search->values.readers, root)
        for (unsigned i = 0; i < MAX_SOURCES && search->shape->row->type == TYPE_F64; i++) {
            struct operand source = search->kernel->code.items[*site].sources[i];
            if (source.low && source.high && (roots[source.high] == root || roots[source.low] == root))
                return (struct operand){roots[source.low], roots[source.high]};
        }
    return (struct operand){root, root};
}

// The values that the key is computed from, the nearest first. The function's own labels lead to its arguments.
static size_t list_ancestors(struct search *search, uint32_t key, cell ancestors[MAX_ANCESTORS + MAX_INPUTS])
{
    enum { STRAYS = 4 };
    uint8_t strays[MAX_ANCESTORS + MAX_INPUTS] = {0};
    size_t count = values_inputs(&search->values, key, ancestors);
    for (size_t next = 0; next < count; next++)
        EACH_SITE(writer, search->values.writers, ancestors[next]) {
            cell inputs[MAX_INPUTS];
            struct stock *stock = spare_stock(search, *writer);
            unsigned stray = strays[next] + (search->values.labels[*writer] && !stock ? 1U : 0);
            if (*writer < search->first || *writer >= key || count >= MAX_ANCESTORS || stray > STRAYS)
                continue;
            if (!search->inside[*writer])
                search_admit(search, *writer, stock);
            for (unsigned i = values_inputs(&search->values, *writer, inputs); i--;)
                if (!search->seen[inputs[i]]) {
                    search->seen[inputs[i]] = true;
                    strays[count] = (uint8_t)stray;
                    ancestors[count++] = inputs[i];
                }
        }
    for (size_t i = 0; i < count; i++)
        search->seen[ancestors[i]] = false;
    retreat(search, 0);
    return count;
}

struct guesses {
    unsigned count, likeness[GUESSES];
    struct operand values[GUESSES];
};

// The likeliest values for an argument, the nearer one first among equals.
static struct guesses guess_argument(const struct search *search, const cell *ancestors, size_t count,
                                     unsigned argument)
{
    struct guesses guesses = {0};
    for (size_t i = 0; i < count; i++) {
        unsigned score = likeness(search, ancestors[i], argument), place = guesses.count;
        struct operand value = score ? whole_value(search, ancestors[i]) : (struct operand){0};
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

static void mark_derived(struct search *search, bool derived)
{
    for (unsigned i = 0; i < 2; i++)
        search->derived[search->arguments[i].low] = search->derived[search->arguments[i].high] = derived;
    for (uint32_t site = search->first; site < search->end; site++) {
        const struct operand *results = search->kernel->code.items[site].results;
        if (derived)
            values_spread(&search->values, site, search->derived);
        for (unsigned i = 0; i < MAX_RESULTS && !derived; i++)
            search->derived[results[i].low] = search->derived[results[i].high] = false;
    }
}

static bool is_scratch(const struct search *search, cell root)
{
    return search->values.writers.start[root + 1] - search->values.writers.start[root] > MAX_WRITERS;
}

static bool is_foreign(const struct search *search, cell root)
{
    return (search->values.varies[root] && !search->derived[root]) || is_scratch(search, root);
}

static bool has_own_input(const struct search *search, uint32_t site)
{
    cell inputs[MAX_INPUTS];
    unsigned count = values_inputs(&search->values, site, inputs), foreign = 0;
    for (unsigned i = 0; i < count; i++)
        foreign += is_foreign(search, inputs[i]);
    return !foreign || foreign < count;
}

// The compiler computes a value again rather than keep it in a register.
static bool repeats_member(const struct search *search, uint32_t site)
{
    cell inputs[MAX_INPUTS] = {0};
    if (!values_inputs(&search->values, site, inputs) || !(search->values.labels[site] & LABEL_CONSTANT))
        return false;
    EACH_SITE(other, search->values.readers, inputs[0]) {
        cell theirs[MAX_INPUTS] = {0};
        if (search->inside[*other] && search->values.labels[*other] == search->values.labels[site] &&
            values_inputs(&search->values, *other, theirs) && !memcmp(inputs, theirs, sizeof inputs))
            return true;
    }
    return false;
}

// Admits a site with all that it is computed from. Unless the site is `sure`, this fails at one that does not fit.
static bool pull(struct search *search, uint32_t site, bool sure)
{
    search->effort++;
    struct stock *stock = spare_stock(search, site);
    cell inputs[MAX_INPUTS];
    const struct instruction *instruction = &search->kernel->code.items[site];
    const uint32_t *writers = search->values.writers.start + instruction->results[0].low;
    if (!stock && writers[1] - writers[0] > 1 && !values_inputs(&search->values, site, inputs))
        return true; // the program's own constant, in a register that the call also uses
    // The assembler rewrites integer arithmetic in many ways.
    bool rewritten = search->kernel->machine_code && site != search->pulled &&
                     !type_is_float(instruction->source_type) && !type_is_float(instruction->type);
    if (!sure && !stock && search->values.labels[site] && !rewritten && !repeats_member(search, site)) {
        if (!search->may_skip)
            return false;
        search->may_skip = false;
    }
    search_admit(search, site, stock);
    for (unsigned i = values_inputs(&search->values, site, inputs); i--;) {
        if (is_argument(search, inputs[i]) || (sure && is_foreign(search, inputs[i])))
            continue;
        if (is_foreign(search, inputs[i]))
            return false;
        uint32_t first = MAX(search->first, values_earliest_writer(&search->values, site, inputs[i]));
        EACH_SITE(writer, search->values.writers, inputs[i])
            if (*writer >= first && *writer < site && !search->inside[*writer] && has_own_input(search, *writer) &&
                !pull(search, *writer, sure || !search->derived[inputs[i]]))
                return false;
    }
    return true;
}

static bool made_between(const struct search *search, cell root, uint32_t first, uint32_t end)
{
    if (is_argument(search, root) || is_scratch(search, root))
        return false;
    EACH_SITE(writer, search->values.writers, root)
        if (search->inside[*writer] && *writer >= first && *writer < end)
            return true;
    return false;
}

bool search_made(const struct search *search, cell root)
{
    return made_between(search, root, 0, NO_SITE);
}

static bool made_for(const struct search *search, cell root, uint32_t site)
{
    return made_between(search, root, values_earliest_writer(&search->values, site, root),
                        search->kernel->machine_code ? site : NO_SITE);
}

// The function's last multiply, fused with an add of the program's.
static bool admit_fused(struct search *search, uint32_t site)
{
    struct instruction product = search->kernel->code.items[site];
    if (product.op != OP_MULTIPLY_ADD)
        return false;
    product.op = OP_MULTIPLY;
    struct stock *stock = table_get(&search->shape->stock, values_label(&search->values, &product));
    unsigned own = 0;
    for (unsigned i = 0; i < 2; i++) {
        cell root = search->values.root[product.sources[i].low];
        own += search_made(search, root) ? 2 : is_argument(search, root) || !search->values.varies[root];
    }
    if (own < 3 || !stock || stock->used >= stock->always)
        return false;
    search_admit(search, site, stock);
    return true;
}

static void try_site(struct search *search, uint32_t site)
{
    cell inputs[MAX_INPUTS];
    bool reads_argument = false;
    unsigned follows = 0;
    for (unsigned i = values_inputs(&search->values, site, inputs); i--;) {
        follows += made_for(search, inputs[i], site);
        reads_argument |= is_argument(search, inputs[i]);
    }
    const struct stock *stock = stock_at(search, site);
    size_t before = search->members.count;
    bool is_pure = op_facts[search->kernel->code.items[site].op].class == CLASS_PURE;
    bool wanted = search->values.labels[site] ? stock && (follows || (reads_argument && stock->reads)) : follows;
    // A choice between two of the function's values, on a condition of its own, is surely its own.
    const struct instruction *choice = &search->kernel->code.items[site];
    search->may_skip = choice->op == OP_SELECT && follows > 1 && spare_stock(search, site) &&
                       search_made(search, search->values.root[choice->sources[2].low]);
    search->pulled = site;
    if (wanted && (is_pure || search->values.stored[site] != NO_SITE) && pull(search, site, false))
        return;
    retreat(search, before);
    if (follows)
        admit_fused(search, site);
}

// A constant that one of the function's branches chooses as a result.
static void try_constant(struct search *search, uint32_t site)
{
    const struct instruction *move = &search->kernel->code.items[site];
    struct stock *stock = move->op == OP_MOVE ? spare_stock(search, site) : NULL;
    if (stock && search_made(search, move->results[0].low))
        search_admit(search, site, stock);
}

// How well the members fit the function; 0 when they are no call of it.
static int score_of(const struct search *search)
{
    unsigned wanted[2] = {0}, found[2] = {0}, fitting = 0, strays = 0;
    TABLE_EACH(entry, search->shape->stock) {
        const struct stock *stock = entry->value;
        bool coefficient = entry->key & LABEL_COEFFICIENT;
        wanted[coefficient] += stock->always;
        found[coefficient] += MIN(stock->used, stock->always);
        fitting += stock->used;
    }
    LIST_EACH(member, search->members)
        strays += !member->stock && search->values.labels[member->site];
    unsigned all = wanted[0] + wanted[1], missing = all - found[0] - found[1];
    bool fits = wanted[1] >= MANY_COEFFICIENTS ? 4 * found[1] >= 3 * wanted[1] : 5 * missing <= all;
    return fits ? MAX(1, (int)(4 * found[1] + found[0] + fitting) -
                             (int)(4 * (wanted[1] - found[1]) + missing + 4 * strays))
                : 0;
}

static void look_at(struct search *search, const struct candidate *candidate)
{
    retreat(search, 0);
    search->shape = candidate->shape;
    if (!search->shape->stock.entries.count)
        read_shape(search, search->shape);
    search->first = candidate->key - MIN(candidate->key, REACH);
    search->end = (uint32_t)MIN(search->kernel->code.count, candidate->key + REACH);
    memcpy(search->arguments, candidate->arguments, sizeof search->arguments);
}

// What the call itself makes on the way to its key is no argument, though another call's may be in the same cell.
static bool makes_own_argument(const struct search *search, uint32_t key)
{
    LIST_EACH(member, search->members) {
        cell inputs[MAX_INPUTS], made = search->values.root[search->kernel->code.items[member->site].results[0].low];
        bool from_argument = false, from_call = false;
        for (unsigned i = values_inputs(&search->values, member->site, inputs); i--;) {
            from_argument |= is_argument(search, inputs[i]);
            from_call |= search->values.varies[inputs[i]] && search_made(search, inputs[i]);
        }
        if (member->stock && member->site < key && made && is_argument(search, made) && from_call && !from_argument)
            return true;
    }
    return false;
}

int search_follow(struct search *search, const struct candidate *candidate)
{
    look_at(search, candidate);
    uint32_t earliest = candidate->key;
    EACH_CELL(argument, candidate->arguments, 2)
        EACH_SITE(site, search->values.readers, argument)
            earliest = *site >= search->first ? MIN(earliest, *site) : earliest;
    search->first = earliest - MIN(earliest - search->first, SETUP);
    search->effort += (search->end - search->first) / 4;
    mark_derived(search, true);
    pull(search, candidate->key, true);
    unsigned leading = 0;
    LIST_EACH(member, search->members)
        leading += member->stock && search->values.labels[member->site] & LABEL_COEFFICIENT;
    bool promising = 4 * leading >= 3 * search->shape->row->leading;
    // What comes well before the later argument is another call that shares the earlier one.
    uint32_t ready = search->first;
    for (unsigned i = 0; i < 2; i++) {
        const struct site_index *writers = &search->values.writers;
        cell root = candidate->arguments[i].high;
        if (writers->start[root] < writers->start[root + 1] && writers->sites[writers->start[root]] < candidate->key)
            ready = MAX(ready + SETUP, writers->sites[writers->start[root]]) - SETUP;
    }
    for (uint32_t site = ready, latest = candidate->key; promising && site < search->end && site < latest + GAP;
         site++) {
        if (!search->inside[site])
            try_site(search, site);
        latest = search->inside[site] ? MAX(latest, site) : latest;
    }
    uint32_t start = candidate->key;
    LIST_EACH(member, search->members)
        start = MIN(start, member->site);
    for (uint32_t site = start; promising && site < search->end; site++)
        if (!search->inside[site])
            try_constant(search, site);
    mark_derived(search, false);
    int score = promising ? score_of(search) : 0;
    return score && makes_own_argument(search, candidate->key) ? (score + 1) / 2 : score;
}

// An argument may be a constant, which leaves nothing to find.
void search_weigh(struct search *search, struct candidate *best)
{
    cell ancestors[MAX_ANCESTORS + MAX_INPUTS];
    look_at(search, best);
    size_t count = list_ancestors(search, best->key, ancestors);
    struct guesses first = guess_argument(search, ancestors, count, 0),
                   second = guess_argument(search, ancestors, count, 1);
    for (unsigned i = 0; i <= first.count; i++)
        for (unsigned k = 0; k <= second.count; k++) {
            struct candidate tried = {.shape = best->shape, .key = best->key};
            tried.arguments[0] = i < first.count ? first.values[i] : tried.arguments[0];
            tried.arguments[1] = k < second.count ? second.values[k] : tried.arguments[1];
            if (tried.arguments[0].high != tried.arguments[1].high &&
                (tried.score = search_follow(search, &tried)) > best->score)
                *best = tried;
        }
}
