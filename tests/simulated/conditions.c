#include "tests/simulated/conditions.h"
#include "tests/simulated/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

static const char DECLARATION[] = "\\.extern[[:space:]]+\\.func[[:space:]]+cudaGraphSetConditional[^;]*;";
static regex_t declaration;
static uint32_t **_Atomic chosen; // in the GPU's memory; NULL until some code declares the function

static void start(void)
{
    chosen = (uint32_t **)memory_allocate(sizeof *chosen, MEMORY_VARIABLE);
    if (!chosen || regcomp(&declaration, DECLARATION, REG_EXTENDED))
        abort();
}

void conditions_define(struct arena *arena, struct code *code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *text = code->bytes;
    regmatch_t at;
    if (code->kind == CODE_SASS || !strstr(text, "cudaGraphSetConditional"))
        return;
    pthread_once(&once, start);
    if (regexec(&declaration, text, 1, &at, 0) != 0)
        return;
    code->bytes = arena_format(arena,
                               "%.*s.func cudaGraphSetConditional(.param .b64 handle, .param .b32 value) {\n"
                               ".reg .b64 %%word, %%handle; .reg .b32 %%value;\n"
                               "ld.param.b64 %%handle, [handle]; ld.param.b32 %%value, [value];\n"
                               "ld.global.u64 %%word, [%" PRIuPTR "]; mad.lo.u64 %%word, %%handle, 4, %%word;\n"
                               "st.global.u32 [%%word], %%value; ret; }%s",
                               at.rm_so, text, (uintptr_t)chosen, text + at.rm_eo);
    code->size = strlen(code->bytes);
}

void conditions_choose(uint32_t *table)
{
    if (chosen)
        *chosen = table;
}
