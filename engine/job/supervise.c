#include "engine/job/supervise.h"
#include "base/descriptors.h"
#include "base/terminal.h"
#include "engine/job/conclude.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 }; // as shells have them
// Whoever signals a job's processes one by one, as timeout(1) and batch systems do, has done so after this long.
enum { SENDER_NANOSECONDS = 50000000 };

void options_add(struct arena *arena, const char *pair)
{
    const char *text = getenv("FPWATCH_OPTIONS");
    size_t room = 2 * strlen(pair) + 3;
    char *quoted = arena_allocate(arena, room, 1);
    options_quote(quoted, room, pair);
    setenv("FPWATCH_OPTIONS", text && *text ? arena_format(arena, "%s:%s", text, quoted) : quoted, true);
}

void share_job(const struct job *job)
{
    char text[JOB_TEXT_SIZE], here[PATH_MAX];
    const char *options = getenv("FPWATCH_OPTIONS");
    job_write(job, text);
    setenv(JOB_VARIABLE, text, true);
    setenv(START_VARIABLE, getcwd(here, sizeof here) ? here : ".", true);
    setenv(START_OPTIONS_VARIABLE, options ? options : "", true);
}

int become_command(char **command)
{
    execvp(command[0], command);
    int error = errno;
    complain("cannot run %s: %s", command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

// What stops a process, or comes from a fault in it, acts on this one as usual.
static sigset_t passed_signals(void)
{
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        sigdelset(&set, kept[i]);
    return set;
}

// The child ends if this process is killed, as it would if it were this process.
static pid_t fork_dependant(void)
{
    pid_t parent = getpid(), child = fork();
    if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(STATUS_CANNOT_RUN);
    return child;
}

// A signal for the whole group has reached the command already. The witness is a process that nobody signals on its
// own, so it tells such a signal from one for this process alone.
static pid_t start_witness(int *line)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return 0;
    pid_t witness = fork_dependant();
    if (witness) {
        close(pair[1]);
        *line = pair[0];
        return witness;
    }
    prctl(PR_SET_NAME, "signal-witness");
    dup2(pair[1], STDIN_FILENO);
    close_descriptors(STDOUT_FILENO);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool seen = sigtimedwait(&one, NULL, &(struct timespec){0, SENDER_NANOSECONDS}) == number;
        send(STDIN_FILENO, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(STATUS_OK);
}

static void pass_on(int number, pid_t child, int line)
{
    bool seen = false;
    if (send(line, &number, sizeof number, MSG_NOSIGNAL) != sizeof number || recv(line, &seen, sizeof seen, 0) < 0)
        seen = false;
    // A command that has left the group misses what that is sent.
    if (!seen || getpgid(child) != getpgrp())
        kill(child, number);
    // One sender may signal this process, and then its whole group.
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    if (seen)
        sigtimedwait(&one, NULL, &(struct timespec){0});
}

// Returns the child, or 0 with `status` set.
static pid_t start_command(char **command, const sigset_t *mask, const struct sigaction *on_child, int *status)
{
    int failure[2] = {-1, -1};
    pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork_dependant() : -1;
    if (!child) {
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        *status = become_command(command);
        _exit(write(failure[1], status, sizeof *status) > 0 ? STATUS_OK : *status);
    }
    if (child < 0) {
        complain("cannot run %s: %s", command[0], strerror(errno));
        *status = STATUS_CANNOT_RUN;
        return 0;
    }
    close(failure[1]);
    return read(failure[0], status, sizeof *status) > 0 ? 0 : child;
}

bool supervise(char **command, const struct job *job, int *status)
{
    sigset_t passed = passed_signals(), before;
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &passed, &before);
    pid_t child = start_command(command, &before, &on_child, status);
    if (!child)
        return false;
    // The command's pipes and locks must end when it closes them.
    close_descriptors(STDERR_FILENO + 1);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC), line = -1;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    pid_t witness = start_witness(&line);
    for (uint64_t since = 0; waitpid(child, status, WNOHANG) == 0;) {
        siginfo_t signal;
        int number = sigtimedwait(&passed, &signal, &(struct timespec){.tv_sec = 1});
        if (number < 0)
            job_announce(job, &since);
        else if (number != SIGCHLD && signal.si_pid != getpid())
            pass_on(number, child, line);
    }
    close(line);
    if (witness > 0)
        waitpid(witness, NULL, 0);
    // The summary is worth a moment, and only a new Ctrl-C cuts it short.
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigtimedwait(&interrupt, NULL, &(struct timespec){0});
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return true;
}

int end_like_command(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    // A core of this process would replace the command's.
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    return STATUS_SIGNALLED + WTERMSIG(status);
}
