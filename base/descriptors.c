#include "base/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// -1 for "." and "..".
static int number_of(const char *name)
{
    int number = 0;
    for (; *name >= '0' && *name <= '9'; name++)
        number = 10 * number + *name - '0';
    return *name ? -1 : number;
}

static void visit_listed(int folder, int first, void (*visit)(int, void *), void *context)
{
    char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        unsigned short length;
        for (long at = 0; at < size; at += length) {
            int descriptor = number_of(entries + at + offsetof(struct dirent64, d_name));
            memcpy(&length, entries + at + offsetof(struct dirent64, d_reclen), sizeof length);
            if (descriptor >= first && descriptor != folder)
                visit(descriptor, context);
        }
    }
}

void each_descriptor(int first, void (*visit)(int descriptor, void *context), void *context)
{
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        visit_listed(folder, first, visit, context);
        close(folder);
        return;
    }
    for (int descriptor = first, end = getdtablesize(); descriptor < end; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            visit(descriptor, context);
}

static void close_one(int descriptor, void *context)
{
    (void)context;
    close(descriptor);
}

void close_descriptors(int first)
{
    each_descriptor(first, close_one, NULL);
}
