// `fpwatch precompile` takes files of PTX from the socket that is its stdin, one in each message.
#include "engine/live/precompiler.h"
#include "base/cores.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "base/terminal.h"
#include "engine/engine.h"
#include "engine/relaunch.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Each rank has its own workers, and the program needs the cores more.
enum { MOST_WORKERS = 4, IDLE_SECONDS = 10, NICENESS = 5 };

// A message that carries one descriptor.
struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

// Returns where the descriptor goes.
static void *parcel_open(struct parcel *parcel)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->part,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control},
                              .part = {&parcel->byte, 1}};
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel->message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    return CMSG_DATA(header);
}

// -1 once the engine has ended, or has sent nothing for long.
static int next_file(void)
{
    struct parcel parcel;
    const void *place = parcel_open(&parcel);
    int file = -1;
    if (recvmsg(STDIN_FILENO, &parcel.message, 0) > 0 && parcel.message.msg_controllen &&
        poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, 0) == 0)
        memcpy(&file, place, sizeof file);
    return file;
}

// Driver 580 compiles a library's PTX when it is loaded, and finds the result again for a module with the same text.
static void *compile_files(void *unused)
{
    for (int file; (file = next_file()) >= 0; close(file)) {
        struct image ptx;
        CUlibrary library;
        if (map_descriptor(file, &ptx))
            continue;
        if (driver.cuLibraryLoadData(&library, ptx.bytes, NULL, NULL, 0, NULL, NULL, 0) == CUDA_SUCCESS)
            driver.cuLibraryUnload(library);
        unmap_file(ptx);
    }
    return unused;
}

int precompile_command(int argc, char **argv)
{
    const struct timeval idle = {.tv_sec = IDLE_SECONDS};
    if (argc != 1 || setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle) != 0)
        return complain("%s is started by fpwatch itself", argv[0]);
    close_descriptors(STDERR_FILENO + 1);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    if (relaunch_count_devices(&(unsigned){0}))
        return STATUS_REFUSED;
    pthread_t workers[MOST_WORKERS];
    unsigned count = 0;
    while (count < MIN(core_count() - 1, MOST_WORKERS) &&
           pthread_create(&workers[count], NULL, compile_files, NULL) == 0)
        count++;
    while (count)
        pthread_join(workers[--count], NULL);
    return STATUS_OK;
}

static void start(struct precompiler *precompiler)
{
    int ends[2];
    if (core_count() == 1 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    // It may outlive the program, whose pipes must not stay open for that.
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t process;
    if (posix_spawn(&process, "/proc/self/exe", &actions, NULL, (char *[]){"fpwatch", "precompile", NULL}, environ) ==
        0)
        *precompiler = (struct precompiler){process, ends[0]};
    else
        close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

void precompiler_add(struct precompiler *precompiler, const char *ptx)
{
    if (precompiler->process && waitpid(precompiler->process, NULL, WNOHANG) != 0)
        precompiler_release(precompiler);
    if (!precompiler->process)
        start(precompiler);
    int file = precompiler->process ? memfd_create("scout", MFD_CLOEXEC) : -1;
    if (file < 0)
        return;
    struct parcel parcel;
    memcpy(parcel_open(&parcel), &file, sizeof file);
    size_t size = strlen(ptx) + 1;
    if (write(file, ptx, size) == (ssize_t)size)
        sendmsg(precompiler->queue, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(file);
}

void precompiler_release(struct precompiler *precompiler)
{
    if (precompiler->process)
        close(precompiler->queue);
    precompiler->process = 0;
}
