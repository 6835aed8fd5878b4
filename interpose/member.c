#include "interpose/member.h"
#include "interpose/link.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct job job;
static char start_folder[PATH_MAX];
static uint64_t terminal; // 0 when this process has none
static int kept_terminal = -1;
static pid_t rank_head;

void set_variable(const char *name, const char *value)
{
    // Bash has a setenv() of its own, which does not reach the environment that it is about to read.
    __typeof__(setenv) *set = (__typeof__(setenv) *)dlsym(RTLD_NEXT, "setenv");
    (set ? set : setenv)(name, value, true);
}

// A script that sets other options means their paths to start where it is.
static void find_start_folder(bool founded)
{
    const char *options = getenv("FPWATCH_OPTIONS"), *inherited = getenv(START_VARIABLE),
               *inherited_options = getenv(START_OPTIONS_VARIABLE);
    options = options ? options : "";
    if (!founded && inherited && inherited_options && strcmp(options, inherited_options) == 0) {
        snprintf(start_folder, sizeof start_folder, "%s", inherited);
    } else if (getcwd(start_folder, sizeof start_folder)) {
        set_variable(START_VARIABLE, start_folder);
        set_variable(START_OPTIONS_VARIABLE, options);
    }
}

static void find_rank_head(struct rank rank)
{
    const char *inherited = getenv("FPWATCH_RANK");
    char text[64];
    int length = snprintf(text, sizeof text, "%" PRIx64 "-%" PRId64 ":", job.id, rank.number);
    bool known = inherited && strncmp(inherited, text, (size_t)length) == 0;
    rank_head = known ? (pid_t)strtol(inherited + length, NULL, 10) : getpid();
    snprintf(text + length, sizeof text - (size_t)length, "%d", rank_head);
    set_variable("FPWATCH_RANK", text);
}

void member_join(void)
{
    static struct job inherited;
    char text[JOB_TEXT_SIZE];
    bool has_job = job_read(&inherited, getenv(JOB_VARIABLE));
    bool joins = has_job && job_is_led(&inherited);
    if (joins)
        job = inherited;
    else
        job_found(&job, has_job ? &inherited : NULL, false);
    // A leader that has replaced its program may have redirected its output too.
    if (member_leads()) {
        job.terminal = file_identity(STDERR_FILENO);
        job_write(&job, text);
        set_variable(JOB_VARIABLE, text);
    }
    find_start_folder(!joins);
    struct rank rank = job_rank();
    if (is_one_of_several(rank))
        find_rank_head(rank);
    // Any other standard error may be a test's capture. A launcher passes on what its ranks print.
    uint64_t given = file_identity(STDERR_FILENO);
    terminal = !job.supervised && (given == job.terminal || is_one_of_several(rank)) ? given : 0;
    if (terminal)
        kept_terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
}

// A daemon must not keep its parent's pipe open.
void member_forget_terminal(void)
{
    if (terminal && file_identity(kept_terminal) == terminal)
        close(kept_terminal);
    kept_terminal = -1;
}

const struct job *member_job(void)
{
    return &job;
}

bool member_leads(void)
{
    return job.leader == getpid() && !job.supervised;
}

const char *member_start_folder(void)
{
    return *start_folder ? start_folder : ".";
}

int member_terminal(void)
{
    if (terminal && file_identity(kept_terminal) == terminal)
        return kept_terminal;
    return (terminal && file_identity(STDERR_FILENO) == terminal) || member_leads() || !job_is_led(&job) ? STDERR_FILENO
                                                                                                         : -1;
}

bool member_heads_rank(void)
{
    return rank_head == getpid();
}

bool member_leave_note(const char *gap)
{
    return job_leave_note(&job, getpid(), program_invocation_short_name, gap);
}

void member_remove_note(void)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%d.note", job.registry, getpid());
    unlink(path);
    rmdir(job.registry);
}
