#include "engine/compare/align.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// How far a partner is looked for, in pieces of work: among those of other threads, and among those of other kernels.
// How far an array's writer is. And how many pairs may be tried in all.
enum { THREADS_REACH = 256, NEARNESS_REACH = 512, WRITERS_REACH = 4096, TRIES_MAX = 1 << 26 };
// Two results are taken for the same quantity when they agree in their first hexadecimal digit.
static const double NEAR = 0x1p-4;

// What two pieces of work have in common, beside their step, operator and module. The strictest is tried first.
enum likeness { LIKE_IN_PLACE_AND_KERNELS, LIKE_IN_KERNELS, LIKE_IN_PLACE, LIKENESSES };

typedef LIST(const struct work_record *) work_list;

struct aligner {
    struct alignment *alignment;
    uint64_t tries;
};

static uint64_t elements_of(const struct digest *output)
{
    return output->size / MAX(type_size(type_of_digest(output)), 1);
}

// 0 for work that cannot be told by this.
static uint64_t key_of(const struct recording *run, const struct work_record *work, enum likeness likeness)
{
    const struct launch_site *site = site_of_work(run, work);
    uint64_t key = hash_pair(hash_pair(work->step, site->deed), site->layer_hash);
    if (likeness == LIKE_IN_PLACE && (!site->mark || site->is_generated))
        return 0;
    if (likeness != LIKE_IN_KERNELS)
        key = hash_pair(key, site->mark || !site->call.function ? site->mark : hash_text(site->call.function));
    for (uint32_t i = 0; likeness != LIKE_IN_PLACE && i < work->launch_count; i++)
        key = hash_pair(key, site_of_launch(run, work->launches[i])->kernel_hash);
    // One line may make several transfers, and one operator several tensors.
    bool by_size = likeness != LIKE_IN_PLACE_AND_KERNELS || (site->deed != DEED_LAUNCH && !site->mark);
    if (by_size && work->output_count && !work->outputs->has_before)
        key = hash_pair(key, elements_of(work->outputs));
    return key;
}

static enum standing *standing_at(const struct alignment *alignment, unsigned run, const struct work_record *work)
{
    return &alignment->standings[run][work - alignment->runs[run]->works.items];
}

static void add_pair(struct alignment *alignment, struct pair pair)
{
    for (unsigned run = 0; run < RUNS; run++)
        *standing_at(alignment, run, pair.works[run]) = STANDING_PAIRED;
    LIST_ADD(alignment->pairs, pair);
}

// `work` is of this run.
static struct pair try_pair(struct aligner *aligner, unsigned run, const struct work_record *work,
                            const struct work_record *other)
{
    aligner->tries += 1 + work->output_count;
    return pair_of(aligner->alignment->runs, run ? other : work, run ? work : other);
}

static bool has_several_threads(const work_list *works)
{
    LIST_EACH(work, *works)
        if ((*work)->thread != works->items[0]->thread)
            return true;
    return false;
}

static void drop_paired(const struct alignment *alignment, unsigned run, work_list *works)
{
    size_t count = 0;
    LIST_EACH(work, *works)
        if (standing_of(alignment, run, *work) != STANDING_PAIRED)
            works->items[count++] = *work;
    works->count = count;
}

// Threads take their turns in any order.
static void pair_across_threads(struct aligner *aligner, work_list group[RUNS])
{
    size_t first = 0;
    LIST_EACH(work, group[0]) {
        while (first < group[1].count && standing_of(aligner->alignment, 1, group[1].items[first]) == STANDING_PAIRED)
            first++;
        size_t end = MIN(group[1].count, (size_t)(work - group[0].items) + THREADS_REACH);
        for (size_t i = first; i < MAX(end, MIN(group[1].count, first + THREADS_REACH)) && aligner->tries < TRIES_MAX;
             i++) {
            if (standing_of(aligner->alignment, 1, group[1].items[i]) == STANDING_PAIRED)
                continue;
            struct pair pair = try_pair(aligner, 0, *work, group[1].items[i]);
            if (pair.accord == ACCORD_SAME) {
                add_pair(aligner->alignment, pair);
                break;
            }
        }
    }
    for (unsigned run = 0; run < RUNS; run++)
        drop_paired(aligner->alignment, run, &group[run]);
}

// In order. Only as many are passed over as one run has more, so a loop that repeats its values hides no difference.
static void pair_in_order(struct aligner *aligner, const work_list group[RUNS])
{
    unsigned fewer = group[1].count < group[0].count;
    const work_list *more = &group[!fewer];
    size_t surplus = more->count - group[fewer].count, next = 0;
    LIST_EACH(work, group[fewer]) {
        struct pair best = try_pair(aligner, fewer, *work, more->items[next]);
        size_t skipped = 0;
        for (size_t i = 1; i <= surplus && best.accord >= ACCORD_DOUBTFUL && aligner->tries < TRIES_MAX; i++) {
            struct pair pair = try_pair(aligner, fewer, *work, more->items[next + i]);
            if (pair.accord == ACCORD_SAME || (pair.outputs[0] && pair.gap < best.gap && pair.gap < NEAR)) {
                best = pair;
                skipped = i;
            }
        }
        add_pair(aligner->alignment, best);
        surplus -= skipped;
        next += skipped + 1;
    }
}

static void pair_alike(struct aligner *aligner, enum likeness likeness)
{
    struct alignment *alignment = aligner->alignment;
    struct table groups = {0};
    for (unsigned run = 0; run < RUNS; run++) {
        LIST_EACH(work, alignment->runs[run]->works) {
            uint64_t key = standing_of(alignment, run, work) ? 0 : key_of(alignment->runs[run], work, likeness);
            if (!key)
                continue;
            void **slot = table_at(&groups, key);
            work_list *group = *slot = *slot ? *slot : allocate(RUNS, sizeof *group);
            LIST_ADD(group[run], work);
        }
    }
    TABLE_EACH(entry, groups) {
        work_list *group = entry->value;
        if (has_several_threads(&group[0]) || has_several_threads(&group[1]))
            pair_across_threads(aligner, group);
        if (likeness != LIKE_IN_PLACE || group[0].count == group[1].count)
            pair_in_order(aligner, group);
        free(group[0].items);
        free(group[1].items);
        free(group);
    }
    table_release(&groups);
}

// A compiler may store a tensor's elements in another order.
static uint64_t content_key(const struct work_record *work, const struct digest *output)
{
    return hash_pair(work->step, output->sketch ? output->sketch->bag : output->value - output->addresses);
}

static struct table contents_of(const struct recording *run)
{
    struct table contents = {0};
    LIST_EACH(work, run->works) {
        for (const struct digest *output = work->outputs;
             work->output_count && output < work->outputs + work->output_count; output++) {
            *table_at(&contents, content_key(work, output)) = work;
            *table_at(&contents, hash_pair(work->step, output->value - output->addresses)) = work;
        }
    }
    return contents;
}

static bool is_news(const struct table *others, const struct work_record *work, const struct digest *output)
{
    return is_changed(output) && !table_get(others, content_key(work, output)) &&
           !table_get(others, hash_pair(work->step, output->value - output->addresses));
}

// Among the work around `centre` in the other run, which has no partner and no equal.
static void pair_nearest(struct aligner *aligner, const struct table contents[RUNS], unsigned run,
                         const struct work_record *work, const struct digest *output, size_t centre)
{
    struct alignment *alignment = aligner->alignment;
    const struct recording *others = alignment->runs[!run];
    struct pair best = {.accord = ACCORD_LOOSE, .gap = NEAR};
    for (size_t i = centre - MIN(centre, NEARNESS_REACH); i < MIN(others->works.count, centre + NEARNESS_REACH); i++) {
        const struct work_record *other = &others->works.items[i];
        for (uint32_t at = 0;
             other->step == work->step && !standing_of(alignment, !run, other) && at < other->output_count; at++) {
            const struct digest *candidate = &other->outputs[at];
            aligner->tries++;
            double gap = elements_of(candidate) == elements_of(output) ? gap_between(output, candidate) : NAN;
            if (!(gap < best.gap) || !is_news(&contents[run], other, candidate))
                continue;
            best.gap = gap;
            best.works[run] = work;
            best.works[!run] = other;
            best.outputs[run] = output;
            best.outputs[!run] = candidate;
        }
    }
    if (best.works[0])
        LIST_ADD(alignment->pairs, best);
}

struct leftovers {
    size_t all, generated;
};

// Marks what the other run has an equal of.
static struct leftovers find_echoes(struct alignment *alignment, unsigned run, const struct table *others)
{
    struct leftovers left = {0};
    LIST_EACH(work, alignment->runs[run]->works) {
        bool has_news = work->is_partial;
        for (uint32_t i = 0; !standing_of(alignment, run, work) && i < work->output_count; i++)
            has_news |= is_news(others, work, &work->outputs[i]);
        if (!standing_of(alignment, run, work) && !has_news)
            *standing_at(alignment, run, work) = STANDING_ECHOED;
        left.all += !standing_of(alignment, run, work);
        left.generated += !standing_of(alignment, run, work) && site_of_work(alignment->runs[run], work)->is_generated;
    }
    return left;
}

// Where one run has fused what the other does in steps, only their values tell which results are the same quantity. The
// fused run is a compiler's, or else has the fewer.
static void pair_by_values(struct aligner *aligner)
{
    struct alignment *alignment = aligner->alignment;
    struct table contents[RUNS] = {contents_of(alignment->runs[0]), contents_of(alignment->runs[1])};
    struct leftovers left[RUNS] = {find_echoes(alignment, 0, &contents[1]), find_echoes(alignment, 1, &contents[0])};
    unsigned run = !left[0].generated != !left[1].generated ? !left[0].generated : left[1].all < left[0].all;
    const struct recording *fused = alignment->runs[run];
    size_t *partners = allocate(fused->works.count, sizeof *partners), centre = 0, firm = alignment->pairs.count;
    LIST_EACH(pair, alignment->pairs)
        partners[pair->works[run] - fused->works.items] =
            (size_t)(pair->works[!run] - alignment->runs[!run]->works.items) + 1;
    LIST_EACH(work, fused->works) {
        centre = partners[work - fused->works.items] ? partners[work - fused->works.items] : centre;
        for (uint32_t i = 0; !standing_of(alignment, run, work) && i < work->output_count && aligner->tries < TRIES_MAX;
             i++)
            if (work->outputs[i].sketch && is_news(&contents[!run], work, &work->outputs[i]))
                pair_nearest(aligner, contents, run, work, &work->outputs[i], centre);
    }
    for (size_t i = firm; i < alignment->pairs.count; i++)
        for (unsigned each = 0; each < RUNS; each++)
            *standing_at(alignment, each, alignment->pairs.items[i].works[each]) = STANDING_PAIRED;
    free(partners);
    table_release(&contents[0]);
    table_release(&contents[1]);
}

static int compare_pairs(const void *first, const void *second, void *first_run)
{
    const struct pair *a = first, *b = second;
    if (a->works[0] != b->works[0])
        return (a->works[0] > b->works[0]) - (a->works[0] < b->works[0]);
    // A fused kernel stands for several operators, of which the first counts. Of the trials that tune one, the last
    // does.
    if (a->works[1] != b->works[1])
        return (a->works[1] > b->works[1]) == site_of_work(first_run, a->works[0])->is_generated ? 1 : -1;
    return (a->outputs[0] > b->outputs[0]) - (a->outputs[0] < b->outputs[0]);
}

const struct work_record *writer_of_value(const struct recording *run, const struct work_record *reader, uint64_t value)
{
    for (const struct work_record *work = reader; work > run->works.items && reader - work < WRITERS_REACH;) {
        work--;
        for (uint32_t i = 0; i < work->output_count; i++)
            if (work->outputs[i].value == value && is_changed(&work->outputs[i]) &&
                site_of_work(run, work)->deed != DEED_DOWNLOAD)
                return work;
    }
    return NULL;
}

// A transfer of a whole array, with its padding, moves what some earlier work has been judged by.
static void judge_by_writers(const struct alignment *alignment, struct pair *pair)
{
    unsigned paired = 0;
    for (unsigned run = 0; run < RUNS; run++) {
        const struct work_record *writer =
            writer_of_value(alignment->runs[run], pair->works[run], pair->outputs[run]->value);
        paired += writer && standing_of(alignment, run, writer) == STANDING_PAIRED;
        if (writer && standing_of(alignment, run, writer) == STANDING_ALONE)
            pair->accord = ACCORD_DIFFERENT;
    }
    if (paired == RUNS)
        *pair = (struct pair){{pair->works[0], pair->works[1]}, .accord = ACCORD_NO_NEWS};
}

void align(struct alignment *alignment)
{
    struct aligner aligner = {alignment, 0};
    for (unsigned run = 0; run < RUNS; run++)
        alignment->standings[run] = allocate(alignment->runs[run]->works.count, sizeof(enum standing));
    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++)
        pair_alike(&aligner, likeness);
    aligner.tries = 0;
    if (RUNS * alignment->pairs.count < alignment->runs[0]->works.count + alignment->runs[1]->works.count)
        pair_by_values(&aligner);
    LIST_EACH(pair, alignment->pairs)
        if (pair->accord == ACCORD_DOUBTFUL && site_of_work(alignment->runs[0], pair->works[0])->deed != DEED_LAUNCH)
            judge_by_writers(alignment, pair);
    if (alignment->pairs.count)
        qsort_r(alignment->pairs.items, alignment->pairs.count, sizeof(struct pair), compare_pairs,
                (void *)alignment->runs[0]);
}

// Nothing says what a transfer's bytes are. Kernels will show what becomes of an upload, and have shown what else is
// moved.
double tolerate(struct alignment *alignment, double tolerance)
{
    double limit = tolerance;
    bool has_differed = false, has_passed = false;
    LIST_EACH(pair, alignment->pairs) {
        if (!pair->outputs[0])
            continue;
        for (unsigned run = 0; run < RUNS && tolerance == 0 && !has_passed; run++)
            if (type_is_float(type_of_digest(pair->outputs[run])))
                limit = fmax(limit, exp2(-0.5 * (type_facts[type_of_digest(pair->outputs[run])].fraction_bits + 1)));
        enum deed deed = site_of_work(alignment->runs[0], pair->works[0])->deed;
        bool is_untyped = deed != DEED_LAUNCH && !*pair->outputs[0]->type;
        if (is_untyped ? has_differed || deed == DEED_UPLOAD : pair->gap <= limit)
            pair->accord = ACCORD_TOLERATED;
        has_differed = true;
        has_passed |= pair->accord == ACCORD_DIFFERENT;
    }
    return limit;
}

void alignment_release(struct alignment *alignment)
{
    free(alignment->pairs.items);
    free(alignment->standings[0]);
    free(alignment->standings[1]);
}
