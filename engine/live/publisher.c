#include "engine/live/publisher.h"
#include "base/terminal.h"
#include "report/files.h"
#include "report/folder.h"
#include "report/outcome.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Unfinished reports may take a second, and then this part of the run.
enum { LOOK_MILLISECONDS = 1000, WRITING_MILLISECONDS = 1000, WRITING_DIVISOR = 50 };

static const struct watched *starved;

static void note_lack_of_memory(void)
{
    job_leave_note(&starved->job, starved->pid, starved->program,
                   "the engine ran out of memory, and the rest of the run is unchecked");
}

bool publisher_open(struct publisher *publisher, const char *option_error)
{
    const struct watched *watched = starved = publisher->watched;
    struct arena *arena = &publisher->base.arena;
    on_lack_of_memory(note_lack_of_memory);
    publisher->base.sources.from_disk = true;
    publisher->entry = -1;
    publisher->next_look = milliseconds_since_1970() + LOOK_MILLISECONDS;
    publisher->process = describe_process(arena, &watched->job, watched->pid, job_rank());
    publisher->folder =
        folder_of_process(arena, publisher->options->out, watched->program, watched->pid, publisher->process.rank);
    if (job_is_led(&watched->job))
        job_open_registry(&watched->job);
    if (!publisher->folder && !option_error)
        option_error = "in out=, % must be followed by p, r, h or %";
    const char *problem = option_error ? arena_format(arena, "FPWATCH_OPTIONS: %s", option_error)
                                       : suppressions_load(&publisher->suppressions, publisher->options->suppressions);
    if (problem)
        publisher_add_gap(publisher, problem);
    return !problem;
}

static bool folder_is_always_made(const struct publisher *publisher)
{
    return *publisher->options->out || publisher->options->capture == CAPTURE_ALL;
}

void publisher_begin(struct publisher *publisher)
{
    const struct watched *watched = publisher->watched;
    struct arena *arena = &publisher->base.arena;
    if (publisher->recorder)
        return;
    bool made = publisher->folder && folder_is_always_made(publisher);
    const char *problem = made ? folder_make(publisher->folder) : NULL;
    if (problem) {
        report_add_gap(&publisher->base, arena_format(arena, "cannot write to %s: %s", publisher->folder, problem));
        publisher->folder = NULL;
    } else if (made) {
        publisher->folder =
            registry_claim(arena, &watched->job, publisher->folder, watched->program, &publisher->process);
    }
    if (job_is_led(&watched->job) && job_open_registry(&watched->job))
        publisher->entry =
            registry_enter(&watched->job, &publisher->process, publisher->folder ? publisher->folder : "");
    struct run_facts run = {watched->program, publisher->process.id, .all_blocks = publisher->options->all_blocks};
    publisher->recorder = recorder_create(publisher->folder ? publisher->options->capture : CAPTURE_NONE, run,
                                          publisher->folder, publisher->session);
}

void publisher_add_gap(struct publisher *publisher, const char *text)
{
    report_add_gap(&publisher->base, text);
    publisher_begin(publisher);
}

// A finding is news again when its severity has changed.
static uint64_t key_of(const struct finding *finding, enum severity severity)
{
    return (uint64_t)finding->number << 2 | severity;
}

static struct report compose(struct publisher *publisher)
{
    struct report report = {.program = publisher->watched->program, .sources.from_disk = true};
    struct process process = publisher->process;
    struct device *devices = arena_allocate(&report.arena, publisher->devices->entries.count, sizeof *devices);
    TABLE_EACH(device, *publisher->devices)
        devices[process.device_count++] = *(const struct device *)device->value;
    process.devices = devices;
    process.ended = milliseconds_since_1970();
    LIST_ADD(report.processes, process);
    LIST_EACH(gap, publisher->base.gaps)
        report_add_gap(&report, *gap);
    report_add(&report, session_results(publisher->session));
    report_identify(&report);
    suppressions_apply(&publisher->suppressions, &report);
    LIST_EACH(entry, report.entries)
        entry->announced = table_get(&publisher->shown, key_of(entry->finding, entry->finding->severity));
    return report;
}

void publisher_write_json(struct publisher *publisher, FILE *out)
{
    struct report report = compose(publisher);
    report_rank(&report);
    report_write_json(&report, out);
    report_release(&report);
}

static const char *folder_for(const struct publisher *publisher, const struct report *report)
{
    struct totals totals = report_totals(report);
    bool found = totals.findings[SEVERITY_ERROR] || totals.findings[SEVERITY_WARNING];
    return found || folder_is_always_made(publisher) || (publisher->folder && access(publisher->folder, F_OK) == 0)
               ? publisher->folder
               : NULL;
}

// Returns whether the leader has the report.
static bool deposit(struct publisher *publisher, struct report *report)
{
    return publisher->entry >= 0 && registry_deposit(&publisher->watched->job, &publisher->process, report);
}

static void mark_shown(const struct publisher *publisher, const struct report *report, bool all)
{
    LIST_EACH(entry, report->entries)
        if (all || entry->announced)
            registry_mark_shown(&publisher->watched->job, NULL, entry);
}

static uint64_t state_of(const struct publisher *publisher)
{
    uint64_t state = 1 + publisher->base.gaps.count + publisher->findings_shown;
    LIST_EACH(finding, session_results(publisher->session)->findings)
        if ((*finding)->severity != SEVERITY_NOTE && !(*finding)->absorbed)
            state = state * 31 + key_of(*finding, (*finding)->severity);
    return state;
}

// A warning may yet become a note, so it alone makes no folder.
static void write_unfinished(struct publisher *publisher, uint64_t now)
{
    uint64_t state = state_of(publisher);
    if (!publisher->recorder || state == publisher->written_state ||
        publisher->writing_time > WRITING_MILLISECONDS + (now - publisher->process.started) / WRITING_DIVISOR)
        return;
    struct report report = compose(publisher);
    report_add_gap(&report, UNFINISHED);
    bool has_folder = folder_is_always_made(publisher) || report_totals(&report).findings[SEVERITY_ERROR];
    report_rank(&report);
    if (has_folder && publisher->folder)
        folder_write_reports(publisher->folder, &report);
    mark_shown(publisher, &report, false);
    deposit(publisher, &report);
    report_release(&report);
    publisher->written_state = state;
    publisher->writing_time += milliseconds_since_1970() - now;
}

static bool announce(struct publisher *publisher, const struct finding *finding)
{
    if (finding->absorbed || table_get(&publisher->shown, key_of(finding, finding->severity)))
        return false;
    *table_at(&publisher->shown, key_of(finding, finding->severity)) = publisher;
    if (suppressions_cover(&publisher->suppressions, finding))
        return false;
    report_announce(&publisher->base, &(struct entry){.finding = finding}, stderr);
    publisher->findings_shown++;
    return true;
}

static void announce_news(struct publisher *publisher)
{
    LIST_EACH(finding, session_results(publisher->session)->findings)
        if ((*finding)->severity == SEVERITY_ERROR && publisher->findings_shown < TERMINAL_FINDINGS_MAX)
            announce(publisher, *finding);
    while (publisher->gaps_shown < publisher->base.gaps.count)
        complain("incomplete: %s", publisher->base.gaps.items[publisher->gaps_shown++]);
}

void publisher_wait(struct publisher *publisher, int descriptor)
{
    for (bool readable = false; !readable;) {
        uint64_t now = milliseconds_since_1970();
        if (publisher->next_look - now - 1 >= LOOK_MILLISECONDS) {
            if (publisher->watched->speaks)
                announce_news(publisher);
            publisher->next_look = now + LOOK_MILLISECONDS;
        }
        write_unfinished(publisher, now);
        readable = poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, (int)(publisher->next_look - now)) != 0;
    }
}

bool publisher_calls_for_halt(struct publisher *publisher)
{
    bool any = false;
    LIST_EACH(finding, session_results(publisher->session)->findings)
        any |= judge_expects_error(*finding) && !table_get(&publisher->shown, key_of(*finding, SEVERITY_WARNING)) &&
               announce(publisher, *finding);
    return any;
}

bool publisher_finish(struct publisher *publisher, bool program_ends)
{
    const struct watched *watched = publisher->watched;
    const struct job *job = &watched->job;
    bool concludes = job->leader == watched->pid && !job->supervised && program_ends;
    bool has_others = concludes && registry_has_others(job, &publisher->process);
    if (!publisher->recorder && (has_others || (!concludes && job_is_led(job))))
        return has_others && job_conclude(watched, publisher->options, NULL);
    publisher_begin(publisher);
    struct report report = compose(publisher);
    const char *folder = folder_for(publisher, &report);
    if (folder && !folder_make(folder))
        recorder_finish(publisher->recorder, folder, &report);
    if (folder && !report_save(&report, folder))
        folder = NULL;

    bool is_led = deposit(publisher, &report) && (concludes ? has_others : job_is_led(job));
    bool speaks = !is_led || (watched->speaks && !concludes);
    if (speaks) {
        report_print(&report, folder);
        registry_mark_shown(job, &publisher->process, NULL);
    }
    mark_shown(publisher, &report, speaks);
    bool fails = !(is_led && job->supervised) && report_fails(&report, is_led);
    report_release(&report);
    registry_leave(publisher->entry);
    folder_unlock();
    if (has_others)
        return job_conclude(watched, publisher->options, NULL) || (fails && !is_led);
    // A leader that was killed has left the registry behind. One with an engine has left it to that.
    if (concludes || (!job_is_led(job) && !registry_has_engine_of(job, job->leader)))
        registry_remove(job);
    return fails;
}

void publisher_release(struct publisher *publisher)
{
    recorder_free(publisher->recorder);
    suppressions_release(&publisher->suppressions);
    report_release(&publisher->base);
    table_release(&publisher->shown);
}
