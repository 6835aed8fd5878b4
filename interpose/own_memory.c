#include "interpose/host.h"

#include <unistd.h>

// A forked child has no link, and so never comes here.
bool read_own_memory(uint64_t address, void *out, size_t size)
{
    static _Atomic pid_t self;
    if (!self)
        self = getpid();
    return process_vm_readv(self, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1, 0) ==
           (ssize_t)size;
}
