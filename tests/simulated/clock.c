#include "tests/simulated/clock.h"
#include "tests/simulated/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WHOLE, WIDTH, DESTINATION, SOURCE, GROUPS };

static const char READING[] = "mov\\.[ub](32|64)[[:space:]]+([^,;]+),[[:space:]]*%(clock|clock64|globaltimer);";
static regex_t reading;
static uint64_t *_Atomic nanoseconds; // in the GPU's memory; NULL until some code reads the clock

static void start(void)
{
    nanoseconds = (uint64_t *)memory_allocate(sizeof(uint64_t), MEMORY_VARIABLE);
    if (!nanoseconds || regcomp(&reading, READING, REG_EXTENDED))
        abort();
}

void clock_redirect(struct arena *arena, struct code *code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (code->kind == CODE_SASS || !(strstr(code->bytes, "%clock") || strstr(code->bytes, "%globaltimer")))
        return;
    pthread_once(&once, start);
    char *text = NULL;
    FILE *out = open_memstream(&text, &code->size);
    if (!out)
        abort();
    const char *rest = code->bytes;
    for (regmatch_t at[GROUPS]; regexec(&reading, rest, GROUPS, at, 0) == 0; rest += at[WHOLE].rm_eo)
        fprintf(out, "%.*sld.volatile.global.u%.2s %.*s, [%" PRIuPTR "];", at[WHOLE].rm_so, rest,
                rest + at[WIDTH].rm_so, at[DESTINATION].rm_eo - at[DESTINATION].rm_so, rest + at[DESTINATION].rm_so,
                (uintptr_t)nanoseconds);
    fputs(rest, out);
    fclose(out);
    code->bytes = arena_text(arena, text);
    free(text);
}

void clock_catch_up(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (nanoseconds)
        *nanoseconds = (uint64_t)now.tv_sec * UINT64_C(1000000000) + (uint64_t)now.tv_nsec;
}
