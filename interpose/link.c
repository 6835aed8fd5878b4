#include "interpose/link.h"
#include "cupti/host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ENGINE_SILENCE_MS = 10 * 60 * 1000, // far beyond what replay's budgets allow
    LOWEST_DESCRIPTOR = 64,             // out of the way of the program's own numbering
    CHANNELS = 2,
    BACKLOG_BYTES = 32 << 10,
    SPAWN_STACK_BYTES = 64 << 10
};

struct channel {
    int descriptor;
    ino_t inode; // tells our socket from whatever the program opened after closing it
};

static struct channel channels[CHANNELS], *const events = &channels[0], *const requests = &channels[1];
static struct wire_shared *shared;
static atomic_bool up;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static uint8_t backlog[BACKLOG_BYTES];
static size_t backlog_size;

bool link_is_up(void)
{
    return up;
}

struct wire_shared *link_shared(void)
{
    return shared;
}

static bool is_ours(const struct channel *channel)
{
    struct stat status;
    return fstat(channel->descriptor, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_ino == channel->inode;
}

static bool lose(const char *cause)
{
    if (!atomic_exchange(&up, false))
        return false;
    say("%s; the rest of the run is unchecked", cause);
    for (size_t i = 0; i < CHANNELS; i++)
        if (is_ours(&channels[i]))
            shutdown(channels[i].descriptor, SHUT_RDWR);
    return false;
}

// Moves every byte. Returns NULL, or why it could not.
static const char *move_bytes(const struct channel *channel, bool outward, void *bytes, size_t size)
{
    if (!is_ours(channel))
        return "the program closed fpwatch's descriptors";
    while (size) {
        ssize_t moved = outward ? send(channel->descriptor, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                : recv(channel->descriptor, bytes, size, MSG_DONTWAIT);
        if (moved > 0) {
            bytes = (char *)bytes + moved;
            size -= (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return "the engine has died";
        } else if (poll(&(struct pollfd){channel->descriptor, outward ? POLLOUT : POLLIN, 0}, 1, ENGINE_SILENCE_MS) ==
                   0) {
            return "the engine has not answered for ten minutes";
        }
    }
    return NULL;
}

static bool exchange(const struct channel *channel, bool outward, void *bytes, size_t size)
{
    if (!up)
        return false;
    const char *problem = move_bytes(channel, outward, bytes, size);
    return !problem || lose(problem);
}

static bool send_backlog(void)
{
    size_t size = backlog_size;
    backlog_size = 0;
    return !size || exchange(events, true, backlog, size);
}

void link_send_later(enum message_type type, struct iovec body)
{
    struct wire_header header = {type, body.iov_len};
    pthread_mutex_lock(&sending);
    if (backlog_size + sizeof header + body.iov_len > sizeof backlog)
        send_backlog();
    memcpy(mempcpy(backlog + backlog_size, &header, sizeof header), body.iov_base, body.iov_len);
    backlog_size += sizeof header + body.iov_len;
    pthread_mutex_unlock(&sending);
}

bool link_send(enum message_type type, const struct iovec *parts, size_t part_count)
{
    struct wire_header header = {type, 0};
    for (size_t i = 0; i < part_count; i++)
        header.size += parts[i].iov_len;
    pthread_mutex_lock(&sending);
    bool sent = send_backlog() && exchange(events, true, &header, sizeof header);
    for (size_t i = 0; i < part_count && sent; i++)
        sent = exchange(events, true, parts[i].iov_base, parts[i].iov_len);
    pthread_mutex_unlock(&sending);
    return sent;
}

bool link_receive_request(struct wire_request *request)
{
    return exchange(requests, false, request, sizeof *request);
}

void link_reply(struct wire_reply reply)
{
    exchange(requests, true, &reply, sizeof reply);
}

bool link_finish(void)
{
    uint8_t has_errors = false;
    if (up && link_send(MESSAGE_FINISH, NULL, 0))
        exchange(events, false, &has_errors, sizeof has_errors);
    up = false;
    return has_errors;
}

int link_count_findings(void)
{
    uint32_t count = 0;
    if (!up)
        return 0;
    pthread_mutex_lock(&sending);
    if (exchange(events, true, &(struct wire_header){MESSAGE_CHECK, 0}, sizeof(struct wire_header)))
        exchange(events, false, &count, sizeof count);
    pthread_mutex_unlock(&sending);
    return (int)count;
}

void link_forget(void)
{
    up = false;
    for (size_t i = 0; i < CHANNELS; i++)
        if (is_ours(&channels[i]))
            close(channels[i].descriptor);
}

struct spawn {
    char path[PATH_MAX], pid[16];
    int descriptors[WIRE_FD_END];
    char **environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error;
};

static int run_go_between(void *argument)
{
    struct spawn *spawn = argument;
    char *arguments[] = {spawn->path, "engine", spawn->pid, program_invocation_short_name, NULL};
    spawn->error = posix_spawn(NULL, spawn->path, &spawn->actions, &spawn->attributes, arguments, spawn->environment);
    return 0;
}

// The engine must not be the program's child, or wait() would wait for it. So a go-between starts it and ends. One
// that is cloned with no exit signal is itself invisible to wait() and SIGCHLD.
static int spawn_detached(struct spawn *spawn)
{
    static _Alignas(16) char stack[SPAWN_STACK_BYTES];
    sigset_t all, none, before;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&spawn->attributes);
    posix_spawnattr_setflags(&spawn->attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&spawn->attributes, &all);
    posix_spawnattr_setsigmask(&spawn->attributes, &none);
    posix_spawn_file_actions_init(&spawn->actions);
    for (int target = WIRE_EVENTS_FD; target < WIRE_FD_END; target++)
        posix_spawn_file_actions_adddup2(&spawn->actions, spawn->descriptors[target], target);
    posix_spawn_file_actions_addopen(&spawn->actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&spawn->actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t go_between = clone(run_go_between, stack + sizeof stack, CLONE_VM | CLONE_VFORK, spawn);
    if (go_between < 0)
        spawn->error = errno;
    else
        waitpid(go_between, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawn_file_actions_destroy(&spawn->actions);
    posix_spawnattr_destroy(&spawn->attributes);
    return spawn->error;
}

static bool sets(const char *entry, const char *prefix)
{
    return strncmp(entry, prefix, strlen(prefix)) == 0;
}

static char **environment_without_preload(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0, kept = 0; copy && i < count; i++)
        if (!sets(environ[i], "LD_PRELOAD=") && !sets(environ[i], "CUDA_INJECTION64_PATH=") &&
            !sets(environ[i], "NVTX_INJECTION64_PATH="))
            copy[kept++] = environ[i];
    return copy;
}

static int moved_up(int descriptor)
{
    int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (descriptor >= 0)
        close(descriptor);
    return moved;
}

static bool open_channel(struct channel *channel, int *far_end)
{
    int pair[2];
    struct stat status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    channel->descriptor = moved_up(pair[0]);
    *far_end = moved_up(pair[1]);
    if (*far_end < 0 || fstat(channel->descriptor, &status) != 0)
        return false;
    channel->inode = status.st_ino;
    return true;
}

static bool open_shared(int *descriptor)
{
    // Going past this limit would kill the program.
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < sizeof *shared) {
        errno = EFBIG;
        return false;
    }
    *descriptor = moved_up(memfd_create("fpwatch", MFD_CLOEXEC));
    if (*descriptor < 0 || ftruncate(*descriptor, sizeof *shared) != 0)
        return false;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    return shared != MAP_FAILED;
}

// The engine is beside the library in a build folder, and in ../bin once installed.
static bool find_engine(const char *library, char path[PATH_MAX])
{
    int folder_length = (int)(strrchr(library, '/') - library);
    snprintf(path, PATH_MAX, "%.*s/fpwatch", folder_length, library);
    if (access(path, X_OK) != 0)
        snprintf(path, PATH_MAX, "%.*s/../bin/fpwatch", folder_length, library);
    return access(path, X_OK) == 0;
}

static int start_engine(struct spawn *spawn)
{
    snprintf(spawn->pid, sizeof spawn->pid, "%d", getpid());
    spawn->environment = environment_without_preload();
    bool ready = spawn->environment && open_channel(events, &spawn->descriptors[WIRE_EVENTS_FD]) &&
                 open_channel(requests, &spawn->descriptors[WIRE_REQUESTS_FD]) &&
                 open_shared(&spawn->descriptors[WIRE_SHARED_FD]);
    int error = ready ? spawn_detached(spawn) : errno;
    for (int target = WIRE_EVENTS_FD; target < WIRE_FD_END; target++)
        if (spawn->descriptors[target] > 0)
            close(spawn->descriptors[target]);
    free(spawn->environment);
    return error;
}

bool link_start(const char *library)
{
    static struct spawn spawn;
    uint8_t version = 0;
    int error;
    if (!find_engine(library, spawn.path))
        say("the engine, fpwatch, is neither beside %s nor in ../bin; the program runs unchecked", library);
    else if ((error = start_engine(&spawn)))
        say("cannot start the engine %s: %s; the program runs unchecked", spawn.path, strerror(error));
    else if (move_bytes(events, false, &version, sizeof version))
        say("the engine %s ended as it started; the program runs unchecked", spawn.path);
    else if (version && version != WIRE_VERSION) // 0: it refused, and said why
        say("the engine %s is from another version of fpwatch; the program runs unchecked", spawn.path);
    up = version == WIRE_VERSION;
    if (!up)
        link_forget();
    return up;
}
