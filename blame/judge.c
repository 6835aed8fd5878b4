#include "blame/judge.h"
#include "blame/excuses.h"
#include "blame/growth.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LINKS = 32 };

static void add_link(struct finding *finding, struct link link)
{
    LIST_EACH(known, finding->links)
        if (known->kind == link.kind && known->place.source.line == link.place.source.line &&
            known->launched_at.line == link.launched_at.line && known->place.kernel == link.place.kernel &&
            known->place.names.origin.line == link.place.names.origin.line &&
            known->place.names.module == link.place.names.module)
            return;
    if (finding->links.count < MAX_LINKS)
        LIST_ADD(finding->links, link);
}

static void link_findings(struct finding *finding, const struct finding *other)
{
    add_link(finding, (struct link){other->kind, other->place, .launched_at = other->launched_by.source});
    LIST_EACH(link, other->links)
        add_link(finding, *link);
}

// A step that hides a value stands for its chain, unless the value reaches the host anyway.
static void settle_hidings(struct judge *judge)
{
    LIST_EACH(hiding, judge->hidings)
        hiding->hider->finding.absorbed = !hiding->hider->has_own_cause;
    LIST_EACH(hiding, judge->hidings) {
        bool hides = !hiding->hidden->finding.read_by.name;
        hiding->hidden->finding.absorbed = hides;
        hiding->hider->finding.absorbed &= !hides;
        hiding->hider->absorbed_by = NULL;
    }
    LIST_EACH(hiding, judge->hidings) {
        if (hiding->hidden->finding.absorbed) {
            link_findings(&hiding->hider->finding, &hiding->hidden->finding);
        } else if (hiding->hider->finding.absorbed) {
            hiding->hider->absorbed_by = hiding->hidden;
            link_findings(&hiding->hidden->finding, &hiding->hider->finding);
        }
    }
}

void judge_reached_host(struct judge *judge, const struct trail *trail, struct host_call call, uint64_t event)
{
    struct chain *chain = chain_of(trail);
    struct finding *finding = &chain->finding;
    if (finding->read_by.name || (trail->caught && chain->went_on))
        return;
    finding->read_by = archive_call(judge->archive, call);
    finding->severity = chain->capped ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (trail->chain == chain)
        finding_set_path(finding, judge->archive, trail);
    for (; trail; trail = trail->previous)
        finding_add_event(finding, trail->event);
    finding_add_event(finding, event);
    settle_hidings(judge);
}

void judge_certain(struct finding *finding)
{
    finding->severity = SEVERITY_ERROR;
}

static uint64_t hash_line(struct source_line source)
{
    return source.file ? hash_pair(hash_text(source.file), source.line) : 0;
}

// A library's lines serve many callers, so there the host's line tells causes apart. With no lines, the kernel does
// too. A model's lines serve many layers.
static uint64_t key_of(const struct trial *trial, struct cause cause)
{
    const struct trail *first = cause.trail;
    while (cause.kind->from_upload && first->previous)
        first = first->previous;
    if (cause.kind->from_upload && first->step.place.source.file)
        return hash_line(first->step.place.source);
    struct location location =
        cause.where.site == NO_SITE ? (struct location){0} : trial->kernel->sites.items[cause.where.site].location;
    struct names names = names_at(trial, cause.where.site);
    struct source_line host = names.origin.file ? names.origin : trial->launch->call.source;
    uint64_t line = location.file ? hash_pair(hash_text(location.file), location.line) : 0;
    if (!location.file || location.in_library)
        line = hash_pair(
            host.file ? hash_pair(hash_line(host), hash_pair(hash_line(names.package), (uintptr_t)names.op)) : line,
            location.file && host.file ? 0 : hash_text(trial->launch->kernel));
    return hash_pair(hash_pair(line, (uintptr_t)names.module), hash_text(cause.kind->name));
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
    finding->tensor = NULL;
    finding->growth = cause.kind->from_upload ? NULL : growth_before(trial);
    show_change(finding, changes_first(changes));
    finding_add_event(finding, trial->subject->doubted_in);
    finding_add_event(finding, trial->launch->event);
    finding_set_path(finding, trial->archive, cause.trail);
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
    if (changes_matter(changes)) {
        chain->finding.severity = MAX(chain->finding.severity, SEVERITY_WARNING);
        chain->passed_in = trial->launch->event;
        chain->discarded = false;
    }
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
        finding_set_path(finding, trial->archive, trail);
    }
    mark_changes(trial, trail, changes, first);
}

void blame_link(struct trial *trial, const struct trail *trail, const struct kind *kind, uint32_t site)
{
    add_link(&chain_of(trail)->finding,
             (struct link){kind, place_of(trial, site),
                           .launched_at = archive_call(trial->archive, trial->launch->call).source});
}

static void note_hiding(struct judge *judge, struct chain *hider, struct chain *hidden)
{
    bool known = !hidden || hidden == hider;
    hider->has_own_cause |= !hidden;
    LIST_EACH(hiding, judge->hidings)
        known |= hiding->hider == hider && hiding->hidden == hidden;
    if (!known)
        LIST_ADD(judge->hidings, (struct hiding){hider, hidden});
    settle_hidings(judge);
}

// Returns the cause's trail under its finding.
static const struct trail *enter(struct trial *trial, struct cause cause, const struct changes *changes,
                                 struct finding **fresh)
{
    struct chain *chain = find_chain(trial, cause);
    struct finding *finding = &chain->finding;
    const struct change *first = changes_first(changes);
    bool matters = changes_matter(changes), needs_host = cause.needs_host || cause.kind->from_upload;
    bool capped = cause.capped || (cause.trail && cause.trail->supplied && !cause.kind->from_upload);
    *fresh = !finding->message || (matters && finding->severity == SEVERITY_NOTE) ? finding : NULL;
    if (*fresh) {
        start_over(trial, finding, cause, changes);
        chain->described_in = trial->launch->event;
        chain->capped = capped;
        chain->needs_host = needs_host;
    }
    if (matters && chain->capped && !capped) {
        chain->capped = false;
        finding->read_by.name = NULL;
    }
    chain->needs_host &= needs_host || !matters;
    chain->overflowed_half |=
        cause.kind->role == ROLE_BIRTH && !cause.kind->from_upload && first && first->gpu.type == TYPE_F16;
    finding->launch_count += chain->latest_event != trial->launch->event;
    chain->latest_event = trial->launch->event;
    chain->washed_out &= !matters;
    struct trail *trail = trail_extend(
        trial->archive, cause.trail, (struct step){.value = cause.trail ? cause.trail->step.value : (struct value){0}},
        trial->launch->event);
    trail->chain = chain;
    trail->supplied &= !cause.kind->from_upload;
    trail->caught = false;
    return trail;
}

const struct trail *blame_in_advance(struct trial *trial, struct cause cause, struct finding **fresh)
{
    return enter(trial, cause, &(struct changes){0}, fresh);
}

// A chain takes the kind and line of its first step, unless its last one hides the value.
struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes)
{
    struct chain *earlier = changes_matter(changes) ? chain_of(cause.trail) : NULL;
    bool hides = cause.kind->role == ROLE_HIDES && changes_matter(changes);
    if (earlier && (!hides || earlier->finding.kind->role == ROLE_CAUSE || earlier->finding.kind->role == ROLE_HIDES ||
                    earlier->finding.read_by.name || (cause.trail->caught && earlier->went_on))) {
        blame_link(trial, cause.trail, cause.kind, cause.where.site);
        blame_earlier(trial, cause.trail, changes);
        return NULL;
    }
    struct finding *fresh;
    const struct trail *trail = enter(trial, cause, changes, &fresh);
    if (hides)
        note_hiding(trial->judge, trail->chain, earlier);
    mark_changes(trial, trail, changes, true);
    return fresh;
}

void name_origin(struct trial *trial, struct finding *finding, const struct trail *trail)
{
    const struct chain *origin = chain_of(trail);
    while (trail->previous)
        trail = trail->previous;
    struct source_line source =
        origin ? users_line(&origin->finding.place, origin->finding.launched_by.source) : trail->step.place.source;
    const char *slash = source.file ? strrchr(source.file, '/') : NULL;
    if (source.file && (origin || trail->uploaded))
        finding->message = lasting(trial, "%s; it was %s at %s:%u", finding->message,
                                   origin && !origin->finding.kind->from_upload ? "born" : "uploaded",
                                   slash ? slash + 1 : source.file, source.line);
}

bool judge_expects_error(const struct finding *finding)
{
    const struct chain *chain = (const struct chain *)finding;
    return finding->severity == SEVERITY_ERROR ||
           (finding->severity == SEVERITY_WARNING && !chain->capped && !chain->went_on && !chain->needs_host);
}

void judge_finish(struct judge *judge, const struct memory_map *map)
{
    TABLE_EACH(entry, judge->chains) {
        struct chain *chain = entry->value;
        struct finding *finding = &chain->finding;
        if (finding->read_by.name || finding->severity != SEVERITY_WARNING)
            continue;
        if (judge_excuses(chain, map, judge->archive) || chain->washed_out || chain->needs_host)
            finding->severity = SEVERITY_NOTE;
        else if (chain->lost)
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
        free((*finding)->links.items);
        free((*finding)->events.items);
        free(*finding);
    }
    free(judge->findings.items);
    free(judge->hidings.items);
    table_release(&judge->chains);
}
