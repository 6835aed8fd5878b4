// FPWATCH_OPTIONS, and the folder's name that comes out of it.
#include "interpose/options.h"
#include "report/folder.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct options options, direct;
    struct arena arena = {0};
    char error[OPTION_ERROR_SIZE] = "";
    const char *text = arena_copy(&arena, bytes, size);
    bool valid = options_parse(&options, text, error);
    assert(valid == !*error);
    assert(options.capture <= CAPTURE_NONE && options.deadline && options.launches[0] <= options.launches[1]);
    folder_name(&arena, options.out, 1, (struct rank){0});

    const char *pair = arena_format(&arena, "out=%s", text);
    size_t room = 2 * strlen(pair) + 3;
    char *quoted = arena_allocate(&arena, room, 1);
    bool written = options_quote(quoted, room, pair);
    valid = options_set(&direct, pair, error);
    bool read = options_parse(&options, quoted, error);
    assert(written && read == valid && (!valid || strcmp(options.out, direct.out) == 0));
    arena_release(&arena);
    return 0;
}
