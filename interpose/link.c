#include "interpose/link.h"
#include "interpose/host.h"
#include "interpose/job.h"
#include "interpose/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENGINE_SILENCE_MS = 10 * 60 * 1000, // far beyond what replay's budgets allow
    CHANNELS = 2,
    BACKLOG_BYTES = 32 << 10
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
    report_gap("%s, and the rest of the run is unchecked", cause);
    for (size_t i = 0; i < CHANNELS; i++)
        if (is_ours(&channels[i]))
            shutdown(channels[i].descriptor, SHUT_RDWR);
    return false;
}

// Moves every byte. Returns NULL, or why it could not.
static const char *move_bytes(const struct channel *channel, bool outward, void *bytes, size_t size)
{
    if (!is_ours(channel))
        return DESCRIPTORS_CLOSED;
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

void link_flush(void)
{
    pthread_mutex_lock(&sending);
    send_backlog();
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

static enum ending await_ending(void)
{
    uint8_t fails = false;
    return move_bytes(events, false, &fails, sizeof fails) ? ENDING_UNKNOWN : fails ? ENDING_FAILS : ENDING_PASSES;
}

enum ending link_finish(void)
{
    if (!up || !link_send(MESSAGE_FINISH, NULL, 0))
        return ENDING_UNKNOWN;
    enum ending ending = await_ending();
    if (!ending)
        lose("the engine has died");
    up = false;
    return ending;
}

uint32_t link_ask(enum message_type type, struct iovec body)
{
    uint32_t answer = 0;
    if (!up)
        return 0;
    pthread_mutex_lock(&sending);
    bool answered = exchange(events, true, &(struct wire_header){type, body.iov_len}, sizeof(struct wire_header)) &&
                    exchange(events, true, body.iov_base, body.iov_len) &&
                    exchange(events, false, &answer, sizeof answer);
    pthread_mutex_unlock(&sending);
    return answered ? answer : 0;
}

char *link_ask_text(enum message_type type)
{
    uint32_t size = 0;
    if (!up)
        return NULL;
    pthread_mutex_lock(&sending);
    bool answered = send_backlog() &&
                    exchange(events, true, &(struct wire_header){type, 0}, sizeof(struct wire_header)) &&
                    exchange(events, false, &size, sizeof size);
    char *text = answered ? calloc((size_t)size + 1, 1) : NULL;
    answered = answered && (text ? exchange(events, false, text, size) : lose("there was no memory for a report"));
    pthread_mutex_unlock(&sending);
    if (!answered)
        free(text);
    return answered ? text : NULL;
}

void link_forget(void)
{
    up = false;
    for (size_t i = 0; i < CHANNELS; i++)
        if (is_ours(&channels[i]))
            close(channels[i].descriptor);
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
    if (!may_write(sizeof *shared)) {
        errno = EFBIG;
        return false;
    }
    *descriptor = moved_up(memfd_create("fpwatch", MFD_CLOEXEC));
    if (*descriptor < 0 || ftruncate(*descriptor, sizeof *shared) != 0)
        return false;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    return shared != MAP_FAILED;
}

// Returns 0 or an errno. Only an engine that watches needs more than the socket for events.
static int start_engine(char *path, bool watches)
{
    int descriptors[WIRE_FD_END] = {0};
    bool ready = open_channel(events, &descriptors[WIRE_EVENTS_FD]) &&
                 (!watches || (open_channel(requests, &descriptors[WIRE_REQUESTS_FD]) &&
                               open_shared(&descriptors[WIRE_SHARED_FD])));
    int error = ready ? spawn_engine(path, watches ? "engine" : "conclude", descriptors) : errno;
    for (int target = WIRE_EVENTS_FD; target < WIRE_FD_END; target++)
        if (descriptors[target] > 0)
            close(descriptors[target]);
    return error;
}

bool link_start(const char *library)
{
    char path[PATH_MAX];
    uint8_t version = 0, watches = false;
    int error;
    if (!spawn_find_engine(library, path))
        report_gap("the engine, fpwatch, is neither beside %s nor in ../bin", library);
    else if ((error = start_engine(path, true)))
        report_gap("cannot start the engine %s: %s", path, strerror(error));
    else if (move_bytes(events, false, &version, 1) ||
             (version == WIRE_VERSION && move_bytes(events, false, &watches, 1)))
        report_gap("the engine %s ended as it started", path);
    else if (version != WIRE_VERSION)
        report_gap("the engine %s is from another version of fpwatch", path);
    else
        up = true;
    if (!up)
        link_forget();
    return watches;
}

enum ending link_conclude(const char *library)
{
    char path[PATH_MAX];
    return spawn_find_engine(library, path) && !start_engine(path, false) ? await_ending() : ENDING_UNKNOWN;
}
