#include "engine/job/conclude.h"
#include "base/descriptors.h"
#include "base/terminal.h"
#include "engine/engine.h"
#include "event/wire.h"
#include "report/files.h"
#include "report/folder.h"
#include "report/outcome.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct conclusion {
    struct job job;
    const struct options *options;
    struct rank rank; // the leader's own
    part_list members;
    LIST(struct report) parts;
    struct report report;
    struct arena arena;
};

bool watched_read(struct watched *watched, int argc, char **argv)
{
    enum { PID = 1, PROGRAM, JOB, START, SPEAKS, ARGUMENTS };
    struct stat status;
    if (argc != ARGUMENTS || fstat(WIRE_EVENTS_FD, &status) != 0 || !S_ISSOCK(status.st_mode) ||
        !job_read(&watched->job, argv[JOB]))
        return !complain("%s is started by libfpwatch.so; use `fpwatch run PROGRAM`", argv[0]);
    watched->pid = (pid_t)strtol(argv[PID], NULL, 10);
    watched->program = argv[PROGRAM];
    watched->speaks = strcmp(argv[SPEAKS], "speaks") == 0;
    // When that folder is gone, relative paths start where the program is.
    (void)!chdir(argv[START]);
    // The program's own pipes and locks must end when it does, and a closed stderr must not cost the report.
    close_descriptors(strcmp(argv[0], "engine") == 0 ? WIRE_FD_END : WIRE_EVENTS_FD + 1);
    // A batch system signals every process of a job. The engine ends when the program does, with its report written.
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    return true;
}

void job_announce(const struct job *job, uint64_t *since)
{
    static size_t announced;
    part_list members = registry_read(job, since);
    LIST_EACH(member, members) {
        LIST_EACH(entry, member->report.entries) {
            if (entry->finding->severity != SEVERITY_ERROR || registry_was_shown(job, NULL, entry) ||
                announced++ >= TERMINAL_FINDINGS_MAX)
                continue;
            report_announce(&member->report, entry, stderr);
            registry_mark_shown(job, NULL, entry);
        }
        LIST_EACH(gap, member->report.gaps) {
            struct entry like = {&(struct finding){0}, .id = hash_text(*gap)};
            if (strcmp(*gap, UNFINISHED) != 0 && !registry_was_shown(job, NULL, &like))
                complain("incomplete: %s", *gap);
            registry_mark_shown(job, NULL, &like);
        }
    }
    parts_release(&members);
}

static const struct process *process_of(const struct part *member)
{
    return member->report.processes.items;
}

static bool has_reports(const struct part *member, struct arena *arena)
{
    return member->folder && *member->folder &&
           access(arena_format(arena, "%s/report.json", member->folder), F_OK) == 0;
}

// The first process of a rank says that it ran, which is no news when another process of that rank has a report.
static void drop_idle_members(part_list *members)
{
    struct table busy = {0};
    size_t kept = 0;
    LIST_EACH(member, *members)
        if (member->folder || member->report.gaps.count)
            *table_at(&busy, (uint64_t)process_of(member)->rank.number) = &busy;
    LIST_EACH(member, *members) {
        if (member->folder || member->report.gaps.count || !table_get(&busy, (uint64_t)process_of(member)->rank.number))
            members->items[kept++] = *member;
        else
            report_release(&member->report);
    }
    members->count = kept;
    table_release(&busy);
}

// So that the output folder holds every process's report, for `fpwatch merge`.
static void write_for(struct conclusion *conclusion, struct part *member)
{
    struct process *process = member->report.processes.items;
    const char *program = member->report.program;
    const char *folder =
        folder_of_process(&conclusion->arena, conclusion->options->out, program, process->pid, process->rank);
    const char *problem = folder ? folder_make(folder) : NULL;
    member->folder =
        folder && !problem ? registry_claim(&conclusion->arena, &conclusion->job, folder, program, process) : folder;
    problem = member->folder ? folder_write_reports(member->folder, &member->report) : NULL;
    if (problem)
        report_add_gap(&member->report, problem);
}

// Ranks on other hosts have other leaders, but may share the output folder.
static void add_remote_members(struct conclusion *conclusion, const char *top)
{
    struct table known = {0};
    part_list found = {0};
    LIST_EACH(member, conclusion->members)
        *table_at(&known, process_of(member)->id) = &known;
    parts_find(&found, top, false);
    LIST_EACH(part, found) {
        const struct process *process = part->report.processes.items;
        if (process && process->job == conclusion->job.id && process->rank.number != NO_RANK &&
            process->started >= conclusion->job.founded && !table_get(&known, process->id))
            LIST_ADD(conclusion->members, *part);
        else
            report_release(&part->report);
    }
    free(found.items);
    table_release(&known);
}

static enum expected_ranks expect_ranks(const struct conclusion *conclusion)
{
    enum expected_ranks ranks = RANKS_NONE;
    LIST_EACH(member, conclusion->members) {
        struct rank rank = process_of(member)->rank;
        if (is_one_of_several(rank) && (rank.number != conclusion->rank.number || rank.size != conclusion->rank.size))
            ranks = MAX(ranks, rank.size_on_host && rank.size_on_host < rank.size ? RANKS_OF_HOST : RANKS_ALL);
    }
    return ranks;
}

// Returns the folder whose reports are the whole command's, or NULL. Others may share a name with a %, or be writing
// the reports of other hosts.
static const char *choose_top(struct conclusion *conclusion, const char *top, const struct watched *leader,
                              bool *is_written)
{
    const char *out = conclusion->options->out, *only = NULL;
    size_t folders = 0;
    LIST_EACH(member, conclusion->members)
        if (has_reports(member, &conclusion->arena) && !folders++)
            only = member->folder;
    bool alone = conclusion->members.count == 1 && conclusion->report.ranks == RANKS_NONE;
    *is_written = folders == 1 && (alone || !*out);
    if (*is_written)
        return only;
    if (!top || (*out ? folders && (strchr(out, '%') || conclusion->report.ranks == RANKS_OF_HOST) : !folders))
        return NULL;
    if (folder_make(top))
        return top;
    if (!folder_lock(top) || folder_foreign_file(&conclusion->arena, top))
        return folder_inside(&conclusion->arena, top, leader->program, leader->pid);
    return top;
}

static bool is_same_folder(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// The first process wrote where the command's reports go, and keeps its own in a folder inside.
static void make_room(struct conclusion *conclusion, const char *top)
{
    LIST_EACH(member, conclusion->members) {
        if (!member->folder || !is_same_folder(member->folder, top))
            continue;
        member->folder = folder_inside(&conclusion->arena, top, member->report.program, process_of(member)->pid);
        folder_make(member->folder);
        folder_empty(top, member->folder);
    }
    folder_empty(top, NULL);
}

static void merge_members(struct conclusion *conclusion)
{
    LIST_EACH(member, conclusion->members) {
        if (member->folder)
            report_locate_captures(&member->report, member->folder);
        LIST_ADD(conclusion->parts, member->report);
    }
    conclusion->members.count = 0;
    if (conclusion->parts.count != 1) {
        report_merge(&conclusion->report, conclusion->parts.items, conclusion->parts.count);
        return;
    }
    conclusion->parts.items->ranks = conclusion->report.ranks;
    conclusion->report = conclusion->parts.items[--conclusion->parts.count];
}

static void hand_up(const struct job *outer, struct report *report, const struct process *leader, const char *folder)
{
    if (!job_open_registry(outer))
        return;
    int entry = registry_enter(outer, leader, folder ? folder : "");
    registry_deposit(outer, leader, report);
    registry_leave(entry);
}

bool job_conclude(const struct watched *leader, const struct options *options, const struct job *outer)
{
    struct conclusion conclusion = {leader->job, options, .rank = job_rank()};
    struct report *report = &conclusion.report;
    struct arena *arena = &conclusion.arena;
    registry_close(&conclusion.job);
    conclusion.members = registry_read(&conclusion.job, &(uint64_t){0});
    drop_idle_members(&conclusion.members);
    LIST_EACH(member, conclusion.members)
        if (!member->folder && *options->out)
            write_for(&conclusion, member);
    folder_unlock();
    const char *top = folder_of_process(arena, options->out, leader->program, leader->pid, conclusion.rank);
    if (top && *options->out && !is_one_of_several(conclusion.rank) && expect_ranks(&conclusion) != RANKS_OF_HOST)
        add_remote_members(&conclusion, top);
    report->ranks = expect_ranks(&conclusion);
    bool all_is_shown = conclusion.members.count == 1 && report->ranks == RANKS_NONE &&
                        registry_was_shown(&conclusion.job, process_of(conclusion.members.items), NULL);
    bool is_written;
    top = choose_top(&conclusion, top, leader, &is_written);
    struct process process = describe_process(arena, &conclusion.job, leader->pid, conclusion.rank);
    if (top && !is_written) {
        inherit_generation(&process, top);
        make_room(&conclusion, top);
    }
    merge_members(&conclusion);

    if (!report->processes.count) {
        report->program = leader->program;
        LIST_ADD(report->processes, process);
    }
    LIST_EACH(entry, report->entries)
        entry->announced = registry_was_shown(&conclusion.job, NULL, entry);
    if (top && !is_written && !report_save(report, top))
        top = NULL;
    if (!all_is_shown)
        report_print(report, top);
    if (outer)
        hand_up(outer, report, &process, top);
    bool fails = report_fails(report, false);

    registry_remove(&conclusion.job);
    report_release(report);
    LIST_EACH(part, conclusion.parts)
        report_release(part);
    free(conclusion.parts.items);
    parts_release(&conclusion.members);
    arena_release(arena);
    return fails;
}

int conclude_command(int argc, char **argv)
{
    static struct options options;
    struct watched leader = {0};
    if (!watched_read(&leader, argc, argv))
        return STATUS_REFUSED;
    options_parse(&options, getenv("FPWATCH_OPTIONS"), (char[OPTION_ERROR_SIZE]){0});
    send(WIRE_EVENTS_FD, &(uint8_t){job_conclude(&leader, &options, NULL)}, 1, MSG_NOSIGNAL);
    return STATUS_OK;
}
