// The driver prints device printf with vfprintf on stdout, one call for each conversion (tests/faults/runtime.cu).
#include "interpose/tap.h"
#include "interpose/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELD_BACK_MAX = 64 << 20 };

typedef int vfprintf_function(FILE *, const char *, va_list);

static _Thread_local bool tapped;
static atomic_bool ever_tapped, holding;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *text;
static size_t length, capacity, recording_start;
static bool recording_whole;

void tap_this_thread(void)
{
    tapped = true;
    ever_tapped = true;
}

void tap_flush(void)
{
    if (!holding)
        return;
    // The driver takes stdout's lock before it can reach ours, so keep that order.
    flockfile(stdout);
    pthread_mutex_lock(&lock);
    fwrite(text, 1, length, stdout);
    recording_whole &= recording_start == length;
    length = recording_start = 0;
    holding = false;
    pthread_mutex_unlock(&lock);
    funlockfile(stdout);
}

void tap_forget(void)
{
    holding = false;
}

void tap_start(void)
{
    pthread_mutex_lock(&lock);
    recording_start = length;
    recording_whole = true;
    pthread_mutex_unlock(&lock);
}

// Returns the length of the text, or -1 when there is no room for it.
static int hold_back(const char *format, va_list arguments)
{
    char *piece;
    int size = vasprintf(&piece, format, arguments);
    pthread_mutex_lock(&lock);
    size_t needed = length + (size_t)size + 1;
    char *larger = size >= 0 && needed > capacity && needed <= HELD_BACK_MAX ? realloc(text, needed * 2) : NULL;
    if (larger) {
        text = larger;
        capacity = needed * 2;
    }
    bool fits = size >= 0 && needed <= capacity;
    if (fits) {
        memcpy(text + length, piece, (size_t)size);
        length += (size_t)size;
        holding = true;
    }
    recording_whole &= fits;
    pthread_mutex_unlock(&lock);
    if (size >= 0)
        free(piece);
    return fits ? size : -1;
}

static bool is_in_driver(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname && strstr(info.dli_fname, "libcuda.so");
}

static int tap_vfprintf(FILE *stream, const char *format, va_list arguments)
{
    static vfprintf_function *_Atomic next;
    if (!next)
        next = (vfprintf_function *)dlsym(RTLD_NEXT, "vfprintf");
    if (ever_tapped && stream == stdout && tapped) {
        va_list copy;
        va_copy(copy, arguments);
        int size = hold_back(format, copy);
        va_end(copy);
        if (size >= 0)
            return size;
    }
    // A later kernel's text must not overtake what is held back.
    if (holding && stream == stdout && is_in_driver(__builtin_return_address(0)))
        tap_flush();
    return next(stream, format, arguments);
}

// Another name in C, because <stdio.h> may define vfprintf inline.
__attribute__((visibility("default"), alias("tap_vfprintf"))) vfprintf_function exported_vfprintf __asm__("vfprintf");

bool tap_recorded(void *out, size_t room, uint64_t *size)
{
    pthread_mutex_lock(&lock);
    bool known = recording_whole && length - recording_start <= room;
    *size = known ? length - recording_start : 0;
    if (*size)
        memcpy(out, text + recording_start, *size);
    pthread_mutex_unlock(&lock);
    // Without LD_PRELOAD, or behind another library's vfprintf, the driver's calls may not come here.
    return known && (vfprintf_function *)dlsym(RTLD_DEFAULT, "vfprintf") == tap_vfprintf;
}
