// One cause is one finding, however many threads, launches and later kernels it touches.
#include "check/blame.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// A long path keeps this many steps at each end.
enum { PATH_ENDS = 6 };

const char *session_text(struct session *session, const char *text)
{
    if (!text)
        return NULL;
    void **kept = table_at(&session->texts, hash_text(text));
    return *kept ? *kept : (*kept = arena_text(&session->arena, text));
}

struct host_call session_call(struct session *session, struct host_call call)
{
    call.name = session_text(session, call.name);
    call.range = session_text(session, call.range);
    call.function = session_text(session, call.function);
    call.source.file = session_text(session, call.source.file);
    return call;
}

struct place place_of(struct trial *trial, uint32_t site)
{
    if (site == NO_SITE)
        return (struct place){.kernel = session_text(trial->session, trial->launch->kernel)};
    const struct site *facts = &trial->kernel->sites.items[site];
    char *text = arena_copy(&trial->arena, facts->text ? facts->text : "", facts->text ? facts->text_size : 0),
         *end = text;
    for (const char *at = text; *at; at++)
        if (!isspace((unsigned char)*at))
            *end++ = *at;
        else if (end > text && end[-1] != ' ')
            *end++ = ' ';
    *end = '\0';
    struct location location = facts->location;
    return (struct place){session_text(trial->session, trial->launch->kernel),
                          {session_text(trial->session, location.file), location.line, location.column},
                          location.in_library,
                          session_text(trial->session, text)};
}

static struct trail *extend(struct session *session, const struct trail *previous, struct step step, uint64_t event)
{
    struct trail trail = {previous, step, event, previous ? previous->record : NULL, previous && previous->supplied};
    return arena_copy(&session->arena, &trail, sizeof trail);
}

const struct trail *trail_at(struct trial *trial, const struct trail *previous, uint32_t site, struct value value,
                             const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = session_text(trial->session, arena_vformat(&trial->arena, format, arguments));
    va_end(arguments);
    struct place place = place_of(trial, site);
    if ((!place.source.file || place.in_library) && trial->launch->call.source.file)
        place.source = session_call(trial->session, trial->launch->call).source;
    return extend(trial->session, previous, (struct step){text, place, value}, trial->launch->event);
}

const struct trail *trail_on_host(struct session *session, const struct trail *previous,
                                  const struct transfer *transfer, struct value value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&session->arena, format, arguments);
    va_end(arguments);
    return extend(session, previous,
                  (struct step){text, {.source = session_call(session, transfer->call).source}, value},
                  transfer->event);
}

struct record *record_of(const struct trail *trail)
{
    struct record *record = trail ? trail->record : NULL;
    while (record && record->absorbed_by)
        record = record->absorbed_by;
    return record;
}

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

void record_reached_host(struct session *session, const struct trail *trail, struct host_call call, uint64_t event)
{
    struct record *record = record_of(trail);
    struct finding *finding = &record->finding;
    if (finding->read_by.name)
        return;
    finding->read_by = session_call(session, call);
    finding->severity = record->capped || record->expected ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (trail->record == record)
        set_path(finding, trail);
    for (; trail; trail = trail->previous)
        add_event(finding, trail->event);
    add_event(finding, event);
}

void record_release(struct record *record)
{
    free(record->finding.details.items);
    free(record->finding.path.items);
    free(record->finding.events.items);
    free(record);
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
    return hash_pair(line, cause.kind);
}

static struct record *find_record(struct trial *trial, struct cause cause)
{
    struct record **record = (struct record **)table_at(&trial->session->records, key_of(trial, cause));
    if (!*record) {
        *record = allocate(1, sizeof **record);
        LIST_ADD(trial->session->results.findings, &(*record)->finding);
        (*record)->finding.number = (unsigned)trial->session->results.findings.count;
        (*record)->finding.kind = cause.kind;
    }
    return *record;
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
    finding->fault = finding->thread_known && !is_birth(cause.kind) ? fault_at(trial, cause.where.site) : FAULT_PROGRAM;
    split_index(cause.where.block, trial->launch->grid, finding->block);
    split_index(cause.where.thread, trial->launch->block, finding->thread);
    finding->launch_ordinal = trial->launch->ordinal;
    finding->device = trial->launch->device;
    finding->launched_by = session_call(trial->session, trial->launch->call);
    finding->details.count = finding->events.count = 0;
    show_change(finding, changes_first(changes));
    add_event(finding, trial->subject->doubted_in);
    add_event(finding, trial->launch->event);
    set_path(finding, cause.trail);
    if (finding->thread_known && changes_matter(changes))
        finding->picture = picture_of(trial, cause.where, changes);
    if (finding->thread_known && finding->number == trial->session->options.traced)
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
    struct record *record = record_of(trail);
    LIST_EACH(change, changes->words) {
        marks_add(&trial->marks,
                  (struct mark){change->address, change->gpu, change->reference, change->slight, .trail = trail});
        record->finding.count += counts && !change->slight;
        note_block(&trial->changed, change->writer);
    }
    record->finding.count += counts && changes_matter(changes) && !changes_first(changes);
    trial->blamed |= changes->words.count || changes_matter(changes);
    trial->found |= changes_matter(changes);
    trial->print_explained |= changes->printed;
    if (changes_matter(changes))
        record->finding.severity = MAX(record->finding.severity, SEVERITY_WARNING);
    if (changes->printed)
        record_reached_host(trial->session, trail, (struct host_call){.name = "the kernel's printf"},
                            trial->launch->event);
}

void blame_earlier(struct trial *trial, const struct trail *trail, const struct changes *changes)
{
    struct finding *finding = &record_of(trail)->finding;
    bool first = finding->severity == SEVERITY_NOTE && changes_matter(changes);
    if (first) {
        show_change(finding, changes_first(changes));
        set_path(finding, trail);
    }
    mark_changes(trial, trail, changes, first);
}

static bool starts_chains(enum kind kind)
{
    return kind == KIND_FLUSH_TO_ZERO || kind == KIND_APPROXIMATION || kind == KIND_CONTRACTION || kind == KIND_RACE ||
           kind == KIND_WRONG_RESULT;
}

static void absorb(struct record *record, struct record *earlier)
{
    earlier->absorbed_by = record;
    earlier->finding.absorbed = true;
    if (earlier->finding.severity <= record->finding.severity)
        return;
    record->finding.severity = earlier->finding.severity;
    record->finding.read_by = earlier->finding.read_by;
    LIST_EACH(event, earlier->finding.events)
        add_event(&record->finding, *event);
}

struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes)
{
    bool matters = changes_matter(changes);
    struct record *earlier = matters ? record_of(cause.trail) : NULL;
    note_half_overflow(trial, cause.kind, changes);
    // A flood of infinities turns into NaNs all over the program, and the first place is the one to know.
    bool repeats = earlier && is_birth(cause.kind) && in_flood(trial->launch);
    if (repeats || (earlier && starts_chains(earlier->finding.kind))) {
        blame_earlier(trial, cause.trail, changes);
        return NULL;
    }
    struct record *record = find_record(trial, cause);
    struct finding *finding = &record->finding;
    bool capped = cause.capped || (cause.trail && cause.trail->supplied);
    bool fresh = !finding->message || (matters && finding->severity == SEVERITY_NOTE);
    if (fresh) {
        start_over(trial, finding, cause, changes);
        record->capped = capped;
    }
    if (matters && record->capped && !capped) {
        record->capped = false;
        finding->read_by.name = NULL;
    }
    finding->launch_count += record->latest_event != trial->launch->event;
    record->latest_event = trial->launch->event;
    record->washed_out &= !matters;
    if (earlier && earlier->expected)
        expect_finding(trial, record);
    struct trail *trail =
        extend(trial->session, cause.trail,
               (struct step){.value = cause.trail ? cause.trail->step.value : (struct value){0}}, trial->launch->event);
    trail->record = record;
    mark_changes(trial, trail, changes, true);
    if (earlier && earlier != record_of(trail))
        absorb(record_of(trail), earlier);
    return fresh ? finding : NULL;
}
