#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *map_descriptor(int descriptor, struct image *file)
{
    struct stat status;
    *file = (struct image){"", 0};
    if (fstat(descriptor, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    if (!status.st_size)
        return NULL;
    // Writable, because libelf converts some files in place.
    void *bytes =
        mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return strerror(errno);
    *file = (struct image){bytes, (size_t)status.st_size};
    return NULL;
}

const char *map_file(const char *path, struct image *file)
{
    *file = (struct image){"", 0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = map_descriptor(descriptor, file);
    close(descriptor);
    return problem;
}

void unmap_file(struct image file)
{
    if (file.size)
        munmap((void *)file.bytes, file.size);
}
