#include "engine/job/registry.h"
#include "base/terminal.h"
#include "report/files.h"
#include "report/folder.h"
#include "report/outcome.h"
#include "report/words.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// An engine gets as long as the library would give it; or a moment, when its program has given up on it.
enum { POLL_MILLISECONDS = 5, ENGINE_MILLISECONDS = 10 * 60 * 1000, LOST_ENGINE_MILLISECONDS = 5000 };

// PID.ID.entry holds the name of the output folder, and is locked while the engine works. PID.ID.json is the report.
struct path {
    char text[PATH_MAX + NAME_MAX];
};

__attribute__((format(printf, 2, 3))) static struct path path_in(const struct job *job, const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    int length = snprintf(path.text, sizeof path.text, "%s/", job->registry);
    vsnprintf(path.text + length, sizeof path.text - (size_t)length, format, arguments);
    va_end(arguments);
    return path;
}

static struct path path_of(const struct job *job, const struct process *process, const char *suffix)
{
    return path_in(job, "%d.%" PRIx64 ".%s", process->pid, process->id, suffix);
}

static int create(struct path path)
{
    return open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool exists(struct path path)
{
    return access(path.text, F_OK) == 0;
}

// False when it was there.
static bool mark(struct path path)
{
    int file = create(path);
    return file < 0 ? errno != EEXIST : close(file) == 0;
}

const char *registry_claim(struct arena *arena, const struct job *job, const char *folder, const char *program,
                           struct process *process)
{
    char whole[PATH_MAX];
    if (!mark(path_in(job, "claim-%" PRIx64, hash_text(realpath(folder, whole) ? whole : folder))) ||
        folder_foreign_file(arena, folder) || !folder_lock(folder)) {
        folder = folder_inside(arena, folder, program, process->pid);
        // A process that replaces its program keeps its pid.
        if (access(folder, F_OK) == 0)
            folder = arena_format(arena, "%s.%" PRIu64, folder, process->started);
        folder_make(folder);
    }
    inherit_generation(process, folder);
    folder_empty(folder, NULL);
    return folder;
}

int registry_enter(const struct job *job, const struct process *process, const char *folder)
{
    char here[PATH_MAX];
    int entry = create(path_of(job, process, "entry"));
    bool relative = *folder && *folder != '/' && getcwd(here, sizeof here);
    if (entry >= 0 && flock(entry, LOCK_EX) == 0)
        dprintf(entry, "%s%s%s", relative ? here : "", relative ? "/" : "", folder);
    return entry;
}

void registry_leave(int entry)
{
    if (entry >= 0)
        close(entry);
}

bool registry_deposit(const struct job *job, const struct process *process, struct report *report)
{
    struct path path = path_of(job, process, "json");
    return !folder_write_json(job->registry, basename(path.text), report);
}

static struct path shown_path(const struct job *job, const struct process *process, const struct entry *entry)
{
    return entry ? path_in(job, "shown-%" PRIx64 "-%d", entry->id, entry->finding->severity)
                 : path_of(job, process, "shown");
}

void registry_mark_shown(const struct job *job, const struct process *process, const struct entry *entry)
{
    mark(shown_path(job, process, entry));
}

bool registry_was_shown(const struct job *job, const struct process *process, const struct entry *entry)
{
    return exists(shown_path(job, process, entry));
}

typedef LIST(struct process) process_list;

// Only the pid and the id of each, which is 0 for a note.
static process_list list_processes(const struct job *job)
{
    process_list processes = {0};
    DIR *listing = opendir(job->registry);
    if (!listing)
        return processes;
    for (const struct dirent *each; (each = readdir(listing));) {
        char *end;
        pid_t pid = (pid_t)strtol(each->d_name, &end, 10);
        if (fnmatch("[0-9]*.@(entry|note)", each->d_name, FNM_EXTMATCH) == 0)
            LIST_ADD(processes, (struct process){.pid = pid, .id = strtoull(end + 1, NULL, 16)});
    }
    closedir(listing);
    return processes;
}

bool registry_has_others(const struct job *job, const struct process *process)
{
    process_list processes = list_processes(job);
    bool others = false;
    LIST_EACH(each, processes)
        others |= each->id != process->id;
    free(processes.items);
    return others;
}

bool registry_has_engine_of(const struct job *job, pid_t process)
{
    process_list processes = list_processes(job);
    bool found = false;
    LIST_EACH(each, processes)
        found |= each->pid == process && each->id;
    free(processes.items);
    return found;
}

static struct path note_path(const struct job *job, pid_t pid)
{
    return path_in(job, "%d.note", pid);
}

static struct note read_note(const struct job *job, pid_t pid)
{
    struct note note = {.rank = NO_RANK, .program = "unknown", .gap = "a process could not start its engine"};
    struct image file;
    if (!map_file(note_path(job, pid).text, &file) && file.size == sizeof note)
        memcpy(&note, file.bytes, sizeof note);
    unmap_file(file);
    note.launch[sizeof note.launch - 1] = note.program[sizeof note.program - 1] = note.gap[sizeof note.gap - 1] = '\0';
    return note;
}

static struct part member_from_note(const struct job *job, pid_t pid)
{
    struct note note = read_note(job, pid);
    struct part member = {0};
    member.report.program = arena_text(&member.report.arena, note.program);
    LIST_ADD(member.report.processes, describe_process(&member.report.arena, job, pid,
                                                       (struct rank){note.rank, note.size, note.size_on_host,
                                                                     *note.launch ? note.launch : NULL}));
    if (*note.gap)
        report_add_gap(&member.report, note.gap);
    return member;
}

static struct part member_from_entry(const struct job *job, const struct process *process)
{
    struct part member = {0};
    struct report *report = &member.report;
    struct image file;
    // A note tells why an engine ended early, which its own report cannot.
    struct note note = read_note(job, process->pid);
    if (exists(note_path(job, process->pid)) && *note.gap)
        report_add_gap(report, note.gap);
    if (report_load(report, path_of(job, process, "json").text) || !report->processes.count) {
        report->program = "unknown";
        report_add_gap(report, arena_format(&report->arena, "the report of process %d is lost: %s may be full",
                                            process->pid, job->registry));
        LIST_ADD(report->processes,
                 describe_process(&report->arena, job, process->pid, (struct rank){.number = NO_RANK}));
    }
    map_file(path_of(job, process, "entry").text, &file);
    member.folder = nearby_path(arena_copy(&report->arena, file.bytes, file.size));
    unmap_file(file);
    return member;
}

static uint64_t changed_at(struct path path)
{
    struct stat status = {0};
    stat(path.text, &status);
    return (uint64_t)status.st_mtim.tv_sec * 1000 + (uint64_t)status.st_mtim.tv_nsec / 1000000;
}

static int compare_starts(const void *first, const void *second)
{
    uint64_t a = ((const struct part *)first)->report.processes.items->started,
             b = ((const struct part *)second)->report.processes.items->started;
    return (a > b) - (a < b);
}

part_list registry_read(const struct job *job, uint64_t *since)
{
    enum { CLOCK_SLACK_MILLISECONDS = 20 }; // files get their times from a coarser clock
    process_list processes = list_processes(job);
    part_list members = {0};
    struct table entered = {0};
    uint64_t earliest = *since;
    *since = milliseconds_since_1970() - CLOCK_SLACK_MILLISECONDS;
    LIST_EACH(process, processes)
        if (process->id)
            *table_at(&entered, (uint64_t)process->pid) = &entered;
    LIST_EACH(process, processes) {
        uint64_t changed = MAX(changed_at(path_of(job, process, "json")), changed_at(note_path(job, process->pid)));
        if (changed >= earliest && process->id)
            LIST_ADD(members, member_from_entry(job, process));
        else if (changed >= earliest && !table_get(&entered, (uint64_t)process->pid))
            LIST_ADD(members, member_from_note(job, process->pid));
    }
    if (members.count)
        qsort(members.items, members.count, sizeof *members.items, compare_starts);
    table_release(&entered);
    free(processes.items);
    return members;
}

void registry_close(struct job *job)
{
    process_list processes = list_processes(job);
    LIST_EACH(process, processes) {
        int entry = open(path_of(job, process, "entry").text, O_RDONLY | O_CLOEXEC);
        int patience = !process_is_running(process->pid)      ? ENGINE_MILLISECONDS
                       : exists(note_path(job, process->pid)) ? LOST_ENGINE_MILLISECONDS
                                                              : 0;
        for (; entry >= 0 && patience > 0 && flock(entry, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
             patience -= POLL_MILLISECONDS)
            usleep(POLL_MILLISECONDS * 1000);
        registry_leave(entry);
    }
    free(processes.items);
    struct job closed = *job;
    closed.registry[strlen(closed.registry) - 1] = '-';
    if (rename(job->registry, closed.registry) == 0)
        *job = closed;
}

void registry_remove(const struct job *job)
{
    DIR *listing = opendir(job->registry);
    if (!listing)
        return;
    for (const struct dirent *each; (each = readdir(listing));)
        unlinkat(dirfd(listing), each->d_name, 0);
    closedir(listing);
    rmdir(job->registry);
}
