#include "engine/progress.h"
#include "report/words.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_SECONDS = 2, TICK_MICROSECONDS = 250000, NAME_BYTES = 1024, SHOWN_BYTES = 32 };

static struct {
    pthread_mutex_t lock;
    bool busy, drawn;
    time_t start;
    uint64_t ordinal;
    char kernel[NAME_BYTES];
} status = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool on_terminal;

static time_t seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

static void *draw(void *unused)
{
    for (;; usleep(TICK_MICROSECONDS)) {
        struct arena arena = {0};
        pthread_mutex_lock(&status.lock);
        if (status.busy && seconds() - status.start > QUIET_SECONDS) {
            const char *name = arena_format(&arena, "%.*s", SHOWN_BYTES, bare_name(&arena, status.kernel));
            fprintf(stderr, "\rfpwatch: %ld s, checking launch %" PRIu64 " of %s\033[K", seconds() - status.start,
                    status.ordinal, printable(&arena, name));
            status.drawn = true;
        }
        pthread_mutex_unlock(&status.lock);
        arena_release(&arena);
    }
    return unused;
}

static void start_drawing(void)
{
    pthread_t thread;
    on_terminal = takes_escapes(stderr) && pthread_create(&thread, NULL, draw, NULL) == 0;
    if (on_terminal)
        pthread_detach(thread);
}

void progress_show(const struct launch *launch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_drawing);
    if (!on_terminal)
        return;
    pthread_mutex_lock(&status.lock);
    status.start = status.busy ? status.start : seconds();
    status.busy = true;
    status.ordinal = launch->ordinal;
    snprintf(status.kernel, sizeof status.kernel, "%s", launch->kernel);
    pthread_mutex_unlock(&status.lock);
}

void progress_end(void)
{
    pthread_mutex_lock(&status.lock);
    if (status.drawn)
        fputs("\r\033[K", stderr);
    status.busy = status.drawn = false;
    pthread_mutex_unlock(&status.lock);
}
