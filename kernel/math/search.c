// From a call's arguments to its result.
#include "kernel/math/search.h"

#include <limits.h>

// So many sites in a row that the function does not have lead out of it.
enum { MAX_STRAYS = 12, NEAR = 8 };
// What it adds to a result's score that the function may end so, and that other code reads a value from inside.
enum { ENDS = 3, LEAKS = -2 };

static void wake_readers(struct search *search, uint32_t writer, uint32_t from)
{
    EACH_READER(reader, &search->values, writer)
        if (*reader >= from && *reader < search->end)
            search->standing[*reader].waits = true;
}

static void wake_readers_of(struct search *search, const struct node *node)
{
    if (node)
        EACH_WRITER(writer, node)
            wake_readers(search, *writer, search->first);
}

// The site that computed an argument, or NO_SITE.
static uint32_t maker_of(const struct search *search, unsigned argument)
{
    const struct node *node = search->call.arguments[argument].high;
    return node && node->writer_count == 1 && search->values.labels[*node->writers] ? *node->writers : NO_SITE;
}

// The compiler computes an argument again rather than keep it in a register.
static bool repeats(const struct search *search, uint32_t site, uint32_t maker)
{
    const struct values *values = &search->values;
    if (maker == NO_SITE || site <= maker || values->labels[site] != values->labels[maker] ||
        search->kernel->code.items[site].op != search->kernel->code.items[maker].op)
        return false;
    for (unsigned i = FIRST_INPUT; i < READ_CELLS; i++)
        if (values->reads[site][i].node != values->reads[maker][i].node ||
            values->reads[site][i].sign != values->reads[maker][i].sign)
            return false;
    return true;
}

// The compiler turns a - b < 0 into a < b, and a * b + 1 into one instruction.
static bool makes_again(const struct search *search, uint32_t site, uint32_t maker)
{
    const struct values *values = &search->values;
    if (maker == NO_SITE)
        return false;
    enum op op = search->kernel->code.items[site].op, making = search->kernel->code.items[maker].op;
    if (op == OP_COMPARE ? making != OP_ADD && making != OP_SUBTRACT : op != OP_MULTIPLY_ADD || making != OP_MULTIPLY)
        return false;
    const struct node *own[2], *made_from[2];
    for (unsigned i = 0; i < 2; i++) {
        own[i] = values_source(values, site, i, false)->node;
        made_from[i] = values_source(values, maker, i, false)->node;
    }
    return (own[0] == made_from[0] && own[1] == made_from[1]) || (own[0] == made_from[1] && own[1] == made_from[0]);
}

// A write that comes later is from a loop's last turn, and says nothing yet. One of the program's beside one of the
// call's may be only what the register held before.
static void take_input(const struct search *search, uint32_t site, const struct node *node, struct standing *standing)
{
    bool is_own = false, varies = false;
    EACH_WRITER(writer, node) {
        struct standing made = search->standing[*writer];
        unsigned passes = search_passes(search, node, *writer);
        if (passes)
            made = (struct standing){.from = (uint8_t)passes};
        standing->from |= made.from;
        standing->follows_key |= made.follows_key;
        standing->strays = made.from ? MIN(standing->strays, made.strays) : standing->strays;
        is_own |= made.from != 0;
        varies |= *writer < site && search->values.varies[*writer];
    }
    standing->foreign |= varies && !is_own;
}

static struct standing standing_of(const struct search *search, uint32_t site)
{
    uint32_t key = search->call.key;
    // What a comparison steers does not read it.
    bool steers = search->kernel->code.items[key].op == OP_COMPARE;
    struct standing standing = {.strays = UINT8_MAX, .follows_key = steers ? site > key : site == key};
    for (unsigned i = 0; i < 2; i++)
        if (repeats(search, site, maker_of(search, i)))
            return (struct standing){.repeats = (uint8_t)(1 << i)};
    for (unsigned i = 0; i < 2; i++)
        if (makes_again(search, site, maker_of(search, i))) {
            standing.from |= (uint8_t)(1 << i);
            standing.strays = 0;
            standing.makes_again = true;
        }
    for (unsigned source = standing.makes_again ? 2 : 0; source < MAX_SOURCES; source++) {
        const struct node *high = values_source(&search->values, site, source, true)->node;
        bool was_foreign = standing.foreign;
        take_input(search, site, values_source(&search->values, site, source, false)->node, &standing);
        standing.foreign = high->is_constant ? standing.foreign : was_foreign;
        take_input(search, site, high, &standing);
    }
    if (standing.from && search->values.labels[site] && !search_stock(search, site))
        standing.strays++;
    else if (search->values.labels[site] & LABEL_COEFFICIENT)
        standing.strays = 0;
    return standing;
}

// Finds what is computed from the arguments. After the key, the program's values end that.
static void derive(struct search *search)
{
    for (unsigned i = 0; i < 2; i++) {
        wake_readers_of(search, search->call.arguments[i].high);
        wake_readers_of(search, search->call.arguments[i].low);
        for (unsigned source = 0; source < 2 && maker_of(search, i) != NO_SITE; source++)
            wake_readers_of(search, values_source(&search->values, maker_of(search, i), source, false)->node);
    }
    search->effort += (search->end - search->first) / 64;
    for (uint32_t site = search->first; site < search->end; site++) {
        if (!search->standing[site].waits)
            continue;
        struct standing standing = standing_of(search, site);
        bool leaves = standing.strays > MAX_STRAYS || (standing.foreign && site > search->call.key);
        search->standing[site] = leaves ? (struct standing){0} : standing;
        search->effort++;
        LIST_ADD(search->touched, site);
        if (search->standing[site].from || search->standing[site].repeats)
            wake_readers(search, site, site + 1);
    }
}

// The assembler keeps a small array in registers, and reaches its elements by guarded moves: as a loop counts, or one
// for each value of an index. What such a register held before is never used.
static bool is_stale(const struct search *search, const struct node *node, uint32_t writer)
{
    enum { ELEMENTS = 3 };
    const struct values *values = &search->values;
    const struct instruction *code = search->kernel->code.items;
    unsigned moves = 0;
    EACH_WRITER(later, node)
        if (*later > writer && code[*later].op == OP_MOVE && code[*later].guard && !code[writer].guard)
            moves += values_any_writer(values->reads[*later][READ_GUARD].node, values->varies) ? 1 : ELEMENTS;
    return moves >= ELEMENTS;
}

static bool is_of_other_type(const struct search *search, uint32_t site)
{
    enum type type = search->kernel->code.items[site].type;
    return type == TYPE_F64 && search->call.shape->row->type != type && search->values.labels[site] &&
           !search_stock(search, site);
}

static bool is_wanted(const struct search *search, const struct node *node, uint32_t writer)
{
    return !search->inside[writer] && search->standing[writer].from && !search_passes(search, node, writer) &&
           !is_stale(search, node, writer) && !is_of_other_type(search, writer);
}

// A function may end by choosing a constant.
static bool is_late_constant(const struct search *search, uint32_t site)
{
    const struct stock *stock =
        search->values.varies[site] || site < search->call.key ? NULL : search_stock(search, site);
    return stock && stock->used < stock->always && !search->inside[site];
}

static void admit_writers(struct search *search, const struct node *node)
{
    EACH_WRITER(writer, node)
        if (is_wanted(search, node, *writer) || is_late_constant(search, *writer))
            search_admit(search, *writer);
}

static void admit_ancestors(struct search *search)
{
    for (size_t index = 0; index < search->members.count; index++)
        EACH_INPUT(read, &search->values, search->members.items[index].site)
            admit_writers(search, read->node);
}

struct span {
    uint32_t first, last;
};

// What comes before the later argument is made is shared with another call of the earlier one.
static uint32_t arguments_ready(const struct search *search)
{
    uint32_t ready = 0;
    for (unsigned i = 0; i < 2; i++) {
        const struct node *node = search->call.arguments[i].high;
        ready = node && *node->writers < search->call.key ? MAX(ready, *node->writers) : ready;
    }
    return ready;
}

static struct span span_of(const struct search *search)
{
    struct span span = {NO_SITE, 0};
    uint32_t ready = arguments_ready(search);
    LIST_EACH(member, search->members) {
        span.first =
            search->values.labels[member->site] && member->site >= ready ? MIN(span.first, member->site) : span.first;
        span.last = MAX(span.last, member->site);
    }
    return span;
}

// A way to end the call: a source of some site, or the product in a multiply-add that has the program's addend.
struct ending {
    uint32_t reader;
    unsigned source; // MAX_SOURCES for that product
};

static bool is_own_factor(const struct search *search, uint32_t site, unsigned source)
{
    struct standing standing = {0};
    bool is_double = search->call.shape->row->type == TYPE_F64;
    take_input(search, site, values_source(&search->values, site, source, is_double)->node, &standing);
    return !standing.foreign;
}

static bool admit_ending(struct search *search, struct ending ending)
{
    const struct values *values = &search->values;
    if (ending.source < MAX_SOURCES) {
        for (unsigned half = 0; half < 2; half++)
            admit_writers(search, values_source(values, ending.reader, ending.source, half)->node);
        admit_ancestors(search);
        return true;
    }
    if (search->kernel->code.items[ending.reader].op != OP_MULTIPLY_ADD)
        return false;
    struct stock *stock =
        table_get(&search->call.shape->stock, values_label(values, ending.reader, OP_MULTIPLY, MAX_SOURCES));
    if (!stock || !stock->ends || !is_own_factor(search, ending.reader, 0) || !is_own_factor(search, ending.reader, 1))
        return false;
    for (unsigned half = 0; half < 4; half++)
        admit_writers(search, values_source(values, ending.reader, half / 2, half % 2)->node);
    admit_ancestors(search);
    if (stock->used == stock->most || search->inside[ending.reader])
        return false;
    search_admit_as(search, (struct member){ending.reader, stock, MAX_SOURCES + 1});
    return true;
}

static bool is_result(const struct search *search, struct ending ending, uint32_t site)
{
    if (ending.source == MAX_SOURCES)
        return site == ending.reader;
    for (unsigned half = 0; half < 2; half++)
        EACH_WRITER(writer, values_source(&search->values, ending.reader, ending.source, half)->node)
            if (*writer == site)
                return true;
    return false;
}

static bool is_whole_result(const struct search *search, struct ending ending, const struct node *node)
{
    const struct read *read = values_source(&search->values, ending.reader, ending.source % MAX_SOURCES, false);
    return ending.source == MAX_SOURCES || node == read[0].node || node == read[1].node;
}

static bool leaks(const struct search *search, uint32_t site)
{
    EACH_READER(reader, &search->values, site)
        if (!search->inside[*reader] && !values_copies(&search->values, *reader) &&
            search->kernel->code.items[*reader].op != OP_COMPARE)
            return true;
    return false;
}

static int score_of_ending(const struct search *search, struct ending ending)
{
    bool counts, ends = false;
    int score = search_score(search, &counts);
    LIST_EACH(member, search->members) {
        if (is_result(search, ending, member->site))
            ends |= member->stock && member->stock->ends;
        else if (leaks(search, member->site))
            score += LEAKS;
    }
    return score + (ends ? ENDS : 0);
}

static bool reads_site(const struct search *search, uint32_t reader, unsigned source, uint32_t site)
{
    return source == MAX_SOURCES || is_result(search, (struct ending){reader, source}, site);
}

// Whether it is one of several ways to a value. Where an argument is a constant, a function may end at another such.
static bool is_merged(const struct search *search, uint32_t site)
{
    EACH_READER(reader, &search->values, site)
        EACH_INPUT(read, &search->values, *reader)
            if (read->node->writer_count > 1 && read->node->cell == search->kernel->code.items[site].results[0].low)
                return true;
    return search->kernel->code.items[site].op == OP_SELECT;
}

static struct ending best_ending(struct search *search)
{
    struct ending best = {NO_SITE, 0};
    int best_score = INT_MIN;
    struct table tried = {0};
    LIST_EACH(site, search->touched) {
        if (!search->standing[*site].follows_key)
            continue;
        const struct stock *stock = search_stock(search, *site);
        bool may_end = !stock || stock->ends || is_merged(search, *site);
        EACH_READER(reader, &search->values, *site)
            for (unsigned source = may_end ? 0 : MAX_SOURCES; source <= MAX_SOURCES; source++) {
                const struct read *read = values_source(&search->values, *reader, source % MAX_SOURCES, false);
                uint64_t key =
                    source == MAX_SOURCES ? *reader : hash_pair((uintptr_t)read[0].node, (uintptr_t)read[1].node);
                if (!reads_site(search, *reader, source, *site) || table_get(&tried, key))
                    continue;
                *table_at(&tried, key) = &tried;
                struct ending ending = {*reader, source};
                int score = admit_ending(search, ending) ? score_of_ending(search, ending) : INT_MIN;
                best = score > best_score ? ending : best;
                best_score = MAX(score, best_score);
                search_retreat(search, 0);
            }
    }
    table_release(&tried);
    return best;
}

// The assembler rewrites the function's conditions and joins them with the program's. But it does not compare an
// argument with some new constant.
static bool may_steer(const struct search *search, uint32_t site, bool sure)
{
    label name = search->values.labels[site];
    const struct stock *stock = search_stock(search, site);
    if (!name || (stock && (stock->used < stock->most || name & LABEL_CONSTANT)) || search->standing[site].makes_again)
        return true;
    return sure && !(name & LABEL_CONSTANT && type_is_float(search->kernel->code.items[site].source_type) &&
                     search_reads_arguments(search, site));
}

// False when a writer had to be left out.
static bool admit_steering(struct search *search, const struct node *node, bool sure)
{
    bool all = true;
    EACH_WRITER(writer, node) {
        if (!is_wanted(search, node, *writer))
            continue;
        if (may_steer(search, *writer, sure))
            search_admit(search, *writer);
        else
            all = false;
    }
    return all;
}

// Takes in a value that steers the call. Unless that is `sure`, the function must have each site that makes it. One
// that goes by another call's argument steers that call.
static void admit_condition(struct search *search, const struct node *node, bool sure)
{
    size_t before = search->members.count;
    bool all = admit_steering(search, node, sure), is_others = false;
    for (size_t index = before; index < search->members.count; index++) {
        uint32_t site = search->members.items[index].site;
        is_others |= search->makes_argument[site];
        EACH_INPUT(read, &search->values, site)
            all &= admit_steering(search, read->node, sure);
    }
    if (is_others || (!sure && !all))
        search_retreat(search, before);
}

// The compiler may put a function's rare paths behind the program's code that uses its result.
static void leave_what_follows(struct search *search, struct ending ending)
{
    LIST_EACH(site, search->touched) {
        struct standing *standing = &search->standing[*site];
        if (search->inside[*site])
            continue;
        EACH_INPUT(read, &search->values, *site)
            EACH_WRITER(writer, read->node)
                standing->follows_result |= search->inside[*writer] ? is_result(search, ending, *writer) &&
                                                                          is_whole_result(search, ending, read->node)
                                                                    : search->standing[*writer].follows_result;
        standing->from = standing->follows_result ? 0 : standing->from;
    }
}

static void admit_conditions(struct search *search, struct span span)
{
    const struct values *values = &search->values;
    LIST_EACH(site, search->touched) {
        const struct instruction *instruction = &search->kernel->code.items[*site];
        if (*site <= span.first || *site > span.last)
            continue;
        if (instruction->op == OP_BRANCH)
            admit_condition(search, values->reads[*site][READ_GUARD].node, instruction->immediate > *site);
        if (instruction->op == OP_STORE && instruction->space != SPACE_GLOBAL)
            admit_condition(search, values_source(values, *site, 1, false)->node, false);
    }
}

// A function may begin with branches. Before those come the program's own, and other calls.
static void admit_first_conditions(struct search *search, struct span span)
{
    const struct values *values = &search->values;
    for (uint32_t site = span.first, ready = MAX(search->first, arguments_ready(search));
         site-- > ready && span.first != NO_SITE;) {
        const struct instruction *instruction = &search->kernel->code.items[site];
        const struct node *guard = values->reads[site][READ_GUARD].node;
        if (instruction->op != OP_BRANCH || !instruction->guard)
            continue;
        if (instruction->immediate <= site || instruction->immediate + NEAR < span.first)
            return;
        admit_condition(search, guard, false);
        if (!values_any_writer(guard, search->inside))
            return;
        span = span_of(search);
    }
}

static void admit_guards(struct search *search)
{
    const struct values *values = &search->values;
    const struct node *programs = values->reads[search->call.key][READ_GUARD].node;
    for (size_t i = 0; i < search->members.count; i++) {
        const struct node *guard = values->reads[search->members.items[i].site][READ_GUARD].node;
        admit_condition(search, guard, guard != programs);
    }
}

static bool has_only_own_inputs(const struct search *search, uint32_t site)
{
    EACH_INPUT(read, &search->values, site)
        EACH_WRITER(writer, read->node)
            if (!search->inside[*writer] && search->values.varies[*writer] &&
                !search_passes(search, read->node, *writer))
                return false;
    return true;
}

// Sites that the function still lacks, such as a result's low word where the program reads the words apart.
static void admit_missing(struct search *search, struct span span)
{
    LIST_EACH(site, search->touched) {
        const struct stock *stock = search->inside[*site] ? NULL : search_stock(search, *site);
        if (stock && stock->used < stock->always && search->standing[*site].from && *site > span.first &&
            *site < span.last + NEAR && has_only_own_inputs(search, *site) && !search->makes_argument[*site])
            search_admit(search, *site);
    }
}

// Constants that the function's branches choose between. The program may have put its own in the same cell before.
static void admit_constants(struct search *search, struct span span, const struct node *node)
{
    EACH_WRITER(writer, node) {
        bool is_programs = false;
        for (uint32_t site = *writer; site < span.first && !is_programs; site++)
            is_programs = search->kernel->code.items[site].op == OP_BRANCH || span.first - *writer > REACH / 64;
        if (!search->inside[*writer] && !search->values.varies[*writer] && search->values.labels[*writer] &&
            !is_programs && *writer <= span.last + REACH / 64 && !search_passes(search, node, *writer) &&
            search_stock(search, *writer))
            search_admit(search, *writer);
    }
}

// Most guesses of the arguments fail here, which is quicker than to try each ending.
static bool leads_to_key(struct search *search)
{
    unsigned coefficients = 0;
    search_admit(search, search->call.key);
    admit_ancestors(search);
    bool mixes = search_mixes(search);
    LIST_EACH(member, search->members)
        coefficients += member->stock && member->stock->label & LABEL_COEFFICIENT;
    search_retreat(search, 0);
    return !mixes && 4 * coefficients >= 3 * search->call.shape->row->leading;
}

int search_follow(struct search *search, const struct candidate *candidate)
{
    search_look_at(search, candidate);
    derive(search);
    if (!search->standing[candidate->key].from || !leads_to_key(search))
        return 0;
    struct ending ending = best_ending(search);
    if (ending.reader == NO_SITE)
        return 0;
    admit_ending(search, ending);
    leave_what_follows(search, ending);
    struct span span = span_of(search);
    search->call.last = span.last;
    search->feeding = search->members.count;
    admit_conditions(search, span);
    admit_first_conditions(search, span);
    admit_missing(search, span);
    span = span_of(search);
    for (size_t i = search->members.count; i--;)
        EACH_INPUT(read, &search->values, search->members.items[i].site)
            admit_constants(search, span, read->node);
    for (unsigned half = 0; half < 2 && ending.source < MAX_SOURCES; half++)
        admit_constants(search, span, values_source(&search->values, ending.reader, ending.source, half)->node);
    admit_guards(search);
    bool counts;
    int score = search_score(search, &counts);
    // A constant takes much of a function away.
    bool has_constant =
        candidate->shape->row->argument_count == 2 && !(candidate->arguments[0].high && candidate->arguments[1].high);
    return counts && search->inside[candidate->key] ? MAX(has_constant ? LAST_RESORT : 0, score) : 0;
}
