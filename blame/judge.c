#include "blame/judge.h"

#include <stdlib.h>
#include <string.h>

// A long path keeps this many steps at each end.
enum { PATH_ENDS = 6 };

static void add_event(struct finding *finding, uint64_t event)
{
    size_t at = finding->events.count;
    while (at && finding->events.items[at - 1] > event)
        at--;
    if (!event || (at && finding->events.items[at - 1] == event))
        return;
    LIST_ADD(finding->events, event);
    memmove(&finding->events.items[at + 1], &finding->events.items[at],
            (finding->events.count - 1 - at) * sizeof event);
    finding->events.items[at] = event;
}

static void set_path(struct finding *finding, const struct trail *trail)
{
    LIST(struct step) steps = {0};
    for (; trail; trail = trail->previous) {
        add_event(finding, trail->event);
        if (trail->step.text)
            LIST_ADD(steps, trail->step);
    }
    finding->path.count = 0;
    for (size_t i = 0; i < steps.count; i++)
        if (i < PATH_ENDS || steps.count - i <= PATH_ENDS)
            LIST_ADD(finding->path, steps.items[steps.count - 1 - i]);
        else if (i == PATH_ENDS)
            LIST_ADD(finding->path, (struct step){.text = "more steps, left out here"});
    free(steps.items);
}

void judge_reached_host(struct judge *judge, const struct trail *trail, struct host_call call, uint64_t event)
{
    struct chain *chain = chain_of(trail);
    struct finding *finding = &chain->finding;
    if (finding->read_by.name)
        return;
    finding->read_by = archive_call(judge->archive, call);
    finding->severity = chain->capped || chain->expected ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (trail->chain == chain)
        set_path(finding, trail);
    for (; trail; trail = trail->previous)
        add_event(finding, trail->event);
    add_event(finding, event);
}

// A library's lines serve many callers, so there the host's line tells causes apart. With no lines, the kernel does
// too.
static uint64_t key_of(const struct trial *trial, struct cause cause)
{
    struct location location =
        cause.where.site == NO_SITE ? (struct location){0} : trial->kernel->sites.items[cause.where.site].location;
    struct source_line host = trial->launch->call.source;
    uint64_t line = location.file ? hash_pair(hash_text(location.file), location.line) : 0;
    if (!location.file || location.in_library)
        line = hash_pair(host.file ? hash_pair(hash_text(host.file), host.line) : line,
                         location.file && host.file ? 0 : hash_text(trial->launch->kernel));
    return hash_pair(line, hash_text(cause.kind->name));
}

static struct chain *find_chain(struct trial *trial, struct cause cause)
{
    struct chain **chain = (struct chain **)table_at(&trial->judge->chains, key_of(trial, cause));
    if (!*chain) {
        *chain = allocate(1, sizeof **chain);
        LIST_ADD(trial->judge->findings, &(*chain)->finding);
        (*chain)->finding.number = (unsigned)trial->judge->findings.count;
        (*chain)->finding.kind = cause.kind;
    }
    return *chain;
}

static void show_change(struct finding *finding, const struct change *change)
{
    finding->gpu = change ? change->gpu : (struct value){0};
    finding->reference = change ? change->reference : (struct value){0};
    finding->address = change ? change->address : 0;
    finding->gpu_remark = finding->reference_remark = NULL;
}

static void start_over(struct trial *trial, struct finding *finding, struct cause cause, const struct changes *changes)
{
    finding->place = place_of(trial, cause.where.site);
    finding->thread_known = cause.where.site != NO_SITE;
    // A library only computes with the values that it is given.
    finding->fault =
        finding->thread_known && cause.kind->role != ROLE_BIRTH ? fault_at(trial, cause.where.site) : FAULT_PROGRAM;
    split_index(cause.where.block, trial->launch->grid, finding->block);
    split_index(cause.where.thread, trial->launch->block, finding->thread);
    finding->launch_ordinal = trial->launch->ordinal;
    finding->device = trial->launch->device;
    finding->launched_by = archive_call(trial->archive, trial->launch->call);
    finding->details.count = finding->events.count = 0;
    show_change(finding, changes_first(changes));
    add_event(finding, trial->subject->doubted_in);
    add_event(finding, trial->launch->event);
    set_path(finding, cause.trail);
    if (finding->thread_known && changes_matter(changes))
        finding->picture = picture_of(trial, cause.where, changes);
    if (finding->thread_known && finding->number == trial->judge->traced)
        trace_finding(trial, cause.where, finding);
    if (changes->diverted)
        add_detail(trial, finding, "effect", "the kernel touches other addresses than it would have");
    else if (changes->printed && !changes_first(changes))
        add_detail(trial, finding, "effect", "the kernel prints other text than it would have");
}

static void note_block(struct screening *changed, struct writer writer)
{
    bool known = writer.site == NO_SITE || changed->count == MAX_NOMINATED;
    for (unsigned i = 0; i < changed->count && !known; i++)
        known = changed->blocks[i] == writer.block;
    if (!known)
        changed->blocks[changed->count++] = writer.block;
}

static void mark_changes(struct trial *trial, const struct trail *trail, const struct changes *changes, bool counts)
{
    struct chain *chain = chain_of(trail);
    LIST_EACH(change, changes->words) {
        marks_add(&trial->marks, change->address,
                  (struct mark){{0}, change->gpu, change->reference, change->slight, .trail = trail});
        chain->finding.count += counts && !change->slight;
        note_block(&trial->changed, change->writer);
    }
    chain->finding.count += counts && changes_matter(changes) && !changes_first(changes);
    trial->blamed |= changes->words.count || changes_matter(changes);
    trial->finds += changes_matter(changes);
    trial->print_explained |= changes->printed;
    if (changes_matter(changes))
        chain->finding.severity = MAX(chain->finding.severity, SEVERITY_WARNING);
    if (changes->printed)
        judge_reached_host(trial->judge, trail, (struct host_call){.name = "the kernel's printf"},
                           trial->launch->event);
}

void blame_earlier(struct trial *trial, const struct trail *trail, const struct changes *changes)
{
    struct finding *finding = &chain_of(trail)->finding;
    bool first = finding->severity == SEVERITY_NOTE && changes_matter(changes);
    if (first) {
        show_change(finding, changes_first(changes));
        set_path(finding, trail);
    }
    mark_changes(trial, trail, changes, first);
}

static void expect(struct trial *trial, struct chain *chain)
{
    if (chain->expected || chain->finding.kind->role != ROLE_BIRTH || chain->finding.read_by.name)
        return;
    chain->expected = trial->blamed = true;
    add_detail(trial, &chain->finding, "tested",
               "half precision overflowed, and a kernel of this program tests for that, as loss scaling does");
}

// The way from the overflow to the test leads through launches that were not replayed, so all that was born in between
// is put down to it.
void judge_overflow_test(struct trial *trial)
{
    TABLE_EACH(entry, trial->judge->chains) {
        struct chain *chain = entry->value;
        if (chain->latest_event >= trial->judge->half_overflow_in && chain->finding.severity == SEVERITY_WARNING)
            expect(trial, chain);
    }
    trial->judge->half_overflow_in = 0;
}

static void absorb(struct chain *chain, struct chain *earlier)
{
    earlier->absorbed_by = chain;
    earlier->finding.absorbed = true;
    if (earlier->finding.severity <= chain->finding.severity)
        return;
    chain->finding.severity = earlier->finding.severity;
    chain->finding.read_by = earlier->finding.read_by;
    LIST_EACH(event, earlier->finding.events)
        add_event(&chain->finding, *event);
}

struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes)
{
    bool matters = changes_matter(changes);
    struct chain *earlier = matters ? chain_of(cause.trail) : NULL;
    const struct change *first = changes_first(changes);
    if (!trial->judge->half_overflow_in && cause.kind->role == ROLE_BIRTH && first && first->gpu.type == TYPE_F16)
        trial->judge->half_overflow_in = trial->launch->event;
    // A flood of infinities turns into NaNs all over the program, and the first place is the one to know.
    bool repeats = earlier && cause.kind->role == ROLE_BIRTH && in_flood(trial->launch);
    if (repeats || (earlier && earlier->finding.kind->role == ROLE_CAUSE)) {
        blame_earlier(trial, cause.trail, changes);
        return NULL;
    }
    struct chain *chain = find_chain(trial, cause);
    struct finding *finding = &chain->finding;
    bool capped = cause.capped || (cause.trail && cause.trail->supplied);
    bool fresh = !finding->message || (matters && finding->severity == SEVERITY_NOTE);
    if (fresh) {
        start_over(trial, finding, cause, changes);
        chain->capped = capped;
    }
    if (matters && chain->capped && !capped) {
        chain->capped = false;
        finding->read_by.name = NULL;
    }
    finding->launch_count += chain->latest_event != trial->launch->event;
    chain->latest_event = trial->launch->event;
    chain->washed_out &= !matters;
    if (earlier && earlier->expected)
        expect(trial, chain);
    struct trail *trail = trail_extend(
        trial->archive, cause.trail, (struct step){.value = cause.trail ? cause.trail->step.value : (struct value){0}},
        trial->launch->event);
    trail->chain = chain;
    mark_changes(trial, trail, changes, true);
    if (earlier && earlier != chain_of(trail))
        absorb(chain_of(trail), earlier);
    return fresh ? finding : NULL;
}

bool judge_expects_error(const struct finding *finding)
{
    const struct chain *chain = (const struct chain *)finding;
    return finding->severity == SEVERITY_ERROR ||
           (finding->severity == SEVERITY_WARNING && !chain->capped && !chain->expected);
}

void judge_finish(struct judge *judge)
{
    TABLE_EACH(entry, judge->chains) {
        struct chain *chain = entry->value;
        struct finding *finding = &chain->finding;
        if (finding->read_by.name)
            continue;
        if (chain->washed_out || chain->expected)
            finding->severity = SEVERITY_NOTE;
        if (chain->lost && finding->severity == SEVERITY_WARNING)
            LIST_ADD(
                finding->details,
                (struct detail){"open", arena_format(&judge->archive->arena,
                                                     "its values may have reached the host unseen: %s", chain->lost)});
    }
}

void judge_release(struct judge *judge)
{
    LIST_EACH(finding, judge->findings) {
        free((*finding)->details.items);
        free((*finding)->path.items);
        free((*finding)->events.items);
        free(*finding);
    }
    free(judge->findings.items);
    table_release(&judge->chains);
}
