#include "interpose/spawn.h"
#include "interpose/member.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 64 << 10 };

struct spawn {
    _Alignas(16) char stack[STACK_BYTES];
    char pid[16], job[JOB_TEXT_SIZE];
    char *path, *command;
    const int *descriptors;
    int terminal, error;
    char *environment[];
};

bool spawn_find_engine(const char *library, char path[PATH_MAX])
{
    const char *name = strrchr(library, '/');
    int folder_length = name ? (int)(name - library) : 0;
    snprintf(path, PATH_MAX, "%.*s/fpwatch", folder_length, library);
    if (access(path, X_OK) != 0)
        snprintf(path, PATH_MAX, "%.*s/../bin/fpwatch", folder_length, library);
    return access(path, X_OK) == 0;
}

// It shares the program's memory, but has its own table of descriptors.
static int run_go_between(void *argument)
{
    struct spawn *spawn = argument;
    char *arguments[] = {spawn->path,
                         spawn->command,
                         spawn->pid,
                         program_invocation_short_name,
                         spawn->job,
                         (char *)member_start_folder(),
                         spawn->terminal < 0 ? "silent" : "speaks",
                         NULL};
    if (spawn->terminal >= 0)
        dup2(spawn->terminal, STDERR_FILENO);
    for (int target = WIRE_EVENTS_FD; target < WIRE_FD_END; target++)
        if (spawn->descriptors[target])
            dup2(spawn->descriptors[target], target);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    while (fcntl(STDERR_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0)
        if (open("/dev/null", O_RDWR) < 0)
            break;

    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    spawn->error = posix_spawn(NULL, spawn->path, NULL, &attributes, arguments, spawn->environment);
    return 0;
}

static bool sets(const char *entry, const char *prefix)
{
    return strncmp(entry, prefix, strlen(prefix)) == 0;
}

// The engine must not be the program's child, or wait() would wait for it. So a go-between starts it and ends. One
// that is cloned with no exit signal is itself invisible to wait() and SIGCHLD.
int spawn_engine(char *path, char *command, const int descriptors[WIRE_FD_END])
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    size_t size = sizeof(struct spawn) + (count + 1) * sizeof(char *);
    struct spawn *spawn = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spawn == MAP_FAILED)
        return errno;
    for (size_t i = 0, kept = 0; i < count; i++)
        if (!sets(environ[i], "LD_PRELOAD=") && !sets(environ[i], "CUDA_INJECTION64_PATH=") &&
            !sets(environ[i], "NVTX_INJECTION64_PATH="))
            spawn->environment[kept++] = environ[i];
    snprintf(spawn->pid, sizeof spawn->pid, "%d", getpid());
    job_write(member_job(), spawn->job);
    spawn->path = path;
    spawn->command = command;
    spawn->descriptors = descriptors;
    spawn->terminal = member_terminal();

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t go_between = clone(run_go_between, spawn->stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, spawn);
    int error = go_between < 0 ? errno : spawn->error;
    if (go_between >= 0)
        waitpid(go_between, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(spawn, size);
    return error;
}
