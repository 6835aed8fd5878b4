#include "interpose/libraries.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stddef.h>

struct search {
    const char *pattern;
    unsigned long long before, now; // counts of loads
};

static int look_at(struct dl_phdr_info *library, size_t size, void *state)
{
    (void)size;
    struct search *search = state;
    search->now = library->dlpi_adds;
    return search->now == search->before ? -1 : fnmatch(search->pattern, library->dlpi_name, FNM_EXTMATCH) == 0;
}

bool library_has_come(const char *pattern, _Atomic unsigned long long *searched)
{
    struct search search = {pattern, *searched, *searched};
    bool has_come = dl_iterate_phdr(look_at, &search) > 0;
    *searched = search.now;
    return has_come;
}

// A library that was opened privately, as Python opens them, has its dependencies out of RTLD_NEXT's sight.
void *library_hidden_function(const char *name, const void *caller)
{
    Dl_info info;
    void *real = dlsym(RTLD_NEXT, name);
    void *library = !real && dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library) {
        real = dlsym(library, name);
        dlclose(library);
    }
    return real;
}
