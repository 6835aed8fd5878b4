/* Steers fpwatch from the watched program. There is nothing to link: without libfpwatch.so, each call does nothing. */
#ifndef FPWATCH_H
#define FPWATCH_H

#include <dlfcn.h>
#include <string.h>

enum fpwatch_command { FPWATCH_PAUSE, FPWATCH_RESUME, FPWATCH_CHECK };

static inline int fpwatch_send(enum fpwatch_command command)
{
    static char absent;
    static void *found;
    int (*control)(int);
    void *symbol = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!symbol) {
        symbol = dlsym(NULL, "fpwatch_control"); /* NULL is RTLD_DEFAULT, which needs _GNU_SOURCE */
        symbol = symbol ? symbol : &absent;
        __atomic_store_n(&found, symbol, __ATOMIC_RELAXED);
    }
    if (symbol == &absent)
        return 0;
    memcpy(&control, &symbol, sizeof control);
    return control((int)command);
}

/* Launches from any thread go unchecked until the matching fpwatch_resume(). Pauses nest. */
static inline void fpwatch_pause(void)
{
    fpwatch_send(FPWATCH_PAUSE);
}

static inline void fpwatch_resume(void)
{
    fpwatch_send(FPWATCH_RESUME);
}

/* Waits until the launches made so far have been judged, and returns how many errors and warnings there are. */
static inline int fpwatch_check(void)
{
    return fpwatch_send(FPWATCH_CHECK);
}

#endif
