#include "engine/compare/runs.h"
#include "base/descriptors.h"
#include "base/terminal.h"
#include "engine/job/registry.h"
#include "engine/job/supervise.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char FILE_NAME[] = "run";
static const int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static volatile sig_atomic_t child, interrupted;

// The terminal signals the command too. Anyone else may mean only this process.
static void pass_on(int number, siginfo_t *signal, void *context)
{
    (void)context;
    interrupted = true;
    if (child > 0 && signal->si_pid)
        kill(child, number);
}

// In the child. A percent sign in the folder's name is no pattern.
static _Noreturn void become(char **command, const struct job *job, const char *folder, bool sketches,
                             const char *wanted, int failure)
{
    struct arena arena = {0};
    char *plain = arena_allocate(&arena, 2 * strlen(folder) + 1, 1);
    for (char *end = plain; *folder; folder++)
        end = stpcpy(end, *folder == '%' ? "%%" : (char[]){*folder, '\0'});
    options_add(&arena, arena_format(&arena, "digests=%s/%s", plain, FILE_NAME));
    options_add(&arena, arena_format(&arena, "out=%s/reports", plain));
    options_add(&arena, arena_format(&arena, "sketches=%d", sketches));
    options_add(&arena, "capture=none");
    options_add(&arena, "exitcode=0");
    setenv(WANTED_VARIABLE, wanted, true);
    share_job(job);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nothing = *wanted ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int output = STDOUT_FILENO; nothing >= 0 && output <= STDERR_FILENO; output++)
        dup2(nothing, output);
    if (nothing >= 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
        dup2(nothing, STDIN_FILENO);
    int status = become_command(command);
    _exit(write(failure, "", 1) == 1 ? status : STATUS_REFUSED);
}

// Each run reads a file on standard input from the same place. Returns whether it started.
static bool await_command(struct recorded_run *run, char **command, const struct job *job, const char *folder,
                          bool sketches, const char *wanted)
{
    struct sigaction before[COUNT_OF(ENDING_SIGNALS)];
    int failure[2], status = 0;
    off_t input = lseek(STDIN_FILENO, 0, SEEK_CUR);
    signal(SIGCHLD, SIG_DFL);
    if (pipe2(failure, O_CLOEXEC) != 0 || (child = fork()) < 0)
        return !complain("cannot run %s: %s", command[0], strerror(errno));
    if (!child)
        become(command, job, folder, sketches, wanted, failure[1]);
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
        sigaction(ENDING_SIGNALS[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
                  &before[i]);
    close(failure[1]);
    bool has_started = read(failure[0], &(char){0}, 1) == 0;
    close(failure[0]);
    waitpid(child, &status, 0);
    child = 0;
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
        sigaction(ENDING_SIGNALS[i], &before[i], NULL);
    if (input >= 0)
        lseek(STDIN_FILENO, input, SEEK_SET);
    run->was_interrupted = interrupted;
    if (status)
        LIST_ADD(run->gaps, WIFSIGNALED(status)
                                ? arena_format(&run->arena, "it died of signal %d", WTERMSIG(status))
                                : arena_format(&run->arena, "it ended with status %d", WEXITSTATUS(status)));
    return has_started;
}

// A process that could not even be watched has no file to say so in.
static void take_gaps(struct recorded_run *run, struct job *job)
{
    registry_close(job);
    part_list members = registry_read(job, &(uint64_t){0});
    __typeof__(run->gaps) gaps = {0};
    LIST_EACH(member, members)
        LIST_EACH(gap, member->report.gaps)
            LIST_ADD(gaps, arena_text(&run->arena, *gap));
    LIST_EACH(gap, run->gaps)
        LIST_ADD(gaps, *gap);
    free(run->gaps.items);
    run->gaps = gaps;
    parts_release(&members);
    registry_remove(job);
}

static int is_recording(const struct dirent *entry)
{
    return strncmp(entry->d_name, FILE_NAME, strlen(FILE_NAME)) == 0 && !strstr(entry->d_name, ".fpw");
}

bool run_record(struct recorded_run *run, char **command, const char *folder, bool sketches, const char *wanted)
{
    struct job job;
    job_found(&job, NULL, true);
    if (mkdir(folder, S_IRWXU) != 0 || !job_open_registry(&job))
        return !complain("compare: cannot make a temporary folder: %s", strerror(errno));
    fflush(NULL);
    bool is_good = await_command(run, command, &job, folder, sketches, wanted);
    take_gaps(run, &job);
    struct dirent **names = NULL;
    for (int i = 0, count = scandir(folder, &names, is_recording, versionsort); i < count; i++) {
        const char *name = names[i]->d_name;
        is_good = is_good && !run->was_interrupted &&
                  run_add_file(run, arena_format(&run->arena, "%s/%s", folder, name), name + strlen(FILE_NAME));
        free(names[i]);
    }
    free(names);
    return is_good && !run->was_interrupted;
}

bool run_add_file(struct recorded_run *run, const char *path, const char *suffix)
{
    struct recorded_process process = {arena_text(&run->arena, path), arena_text(&run->arena, suffix), {0}};
    const char *problem = recording_load(&process.recording, path);
    if (problem)
        complain("compare: cannot read %s: %s", path, problem);
    LIST_ADD(run->processes, process);
    return !problem;
}

const struct recorded_process *run_process(const struct recorded_run *run, const char *suffix)
{
    LIST_EACH(process, run->processes)
        if (strcmp(process->suffix, suffix) == 0)
            return process;
    return NULL;
}

void run_release(struct recorded_run *run)
{
    LIST_EACH(process, run->processes)
        recording_release(&process->recording);
    free(run->processes.items);
    free(run->gaps.items);
    arena_release(&run->arena);
    *run = (struct recorded_run){0};
}

// Captures hold the program's data, so they go however this process ends.
static void start_janitor(const char *folder)
{
    int line[2];
    if (pipe2(line, O_CLOEXEC) != 0)
        return;
    if (fork()) {
        close(line[0]);
        return;
    }
    setsid();
    dup2(line[0], STDIN_FILENO);
    close_descriptors(STDOUT_FILENO);
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    scratch_remove(folder);
    _exit(STATUS_OK);
}

const char *scratch_make(struct arena *arena)
{
    char whole[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    char *folder = arena_format(arena, "%s/fpwatch-compare-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (!mkdtemp(folder) || !realpath(folder, whole)) {
        complain("compare: cannot make the folder %s: %s", folder, strerror(errno));
        return NULL;
    }
    start_janitor(whole);
    return arena_text(arena, whole);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void scratch_remove(const char *folder)
{
    enum { OPEN_FOLDERS = 8 };
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
