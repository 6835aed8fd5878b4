// The driver's linker. Its output is the PTX of its inputs end to end, so their private names must differ.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/modules.h"

#include <stdlib.h>
#include <string.h>

struct link {
    char *text;
    struct arena arena;
};

static CUresult create(CUlinkState *state)
{
    struct link *link = allocate(1, sizeof *link);
    link->text = arena_text(&link->arena, "");
    *state = handle_create(HANDLE_LINK, link);
    return CUDA_SUCCESS;
}

static CUresult add(struct link *link, const void *image)
{
    code_list found = {0};
    CUresult result = find_code(&link->arena, image, &found);
    const char *before = link->text;
    LIST_EACH(code, found)
        if (code->kind == CODE_PTX)
            link->text = arena_format(&link->arena, "%s%s\n", link->text, code->bytes);
    free(found.items);
    return result ?: link->text == before ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static CUresult add_file(struct link *link, const char *path)
{
    const void *image = read_image_file(&link->arena, path);
    return image ? add(link, image) : CUDA_ERROR_FILE_NOT_FOUND;
}

static CUresult complete(const struct link *link, void **image, size_t *size)
{
    *image = link->text;
    if (size)
        *size = strlen(link->text) + 1;
    return CUDA_SUCCESS;
}

static CUresult destroy(struct link *link, CUlinkState state)
{
    handle_destroy(state);
    arena_release(&link->arena);
    free(link);
    return CUDA_SUCCESS;
}

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state)
{
    REPORTED(cuLinkCreate, create(state), count, options, values, state);
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                       unsigned count, CUjit_option *options, void **values)
{
    struct link *link = handle_object(state, HANDLE_LINK);
    REPORTED(cuLinkAddData, link ? add(link, arena_copy(&link->arena, data, size)) : CUDA_ERROR_INVALID_HANDLE, state,
             type, data, size, name, count, options, values);
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path, unsigned count, CUjit_option *options,
                       void **values)
{
    struct link *link = handle_object(state, HANDLE_LINK);
    REPORTED(cuLinkAddFile, link ? add_file(link, path) : CUDA_ERROR_INVALID_HANDLE, state, type, path, count, options,
             values);
}

CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size)
{
    const struct link *link = handle_object(state, HANDLE_LINK);
    REPORTED(cuLinkComplete, link ? complete(link, image, size) : CUDA_ERROR_INVALID_HANDLE, state, image, size);
}

CUresult cuLinkDestroy(CUlinkState state)
{
    struct link *link = handle_object(state, HANDLE_LINK);
    REPORTED(cuLinkDestroy, link ? destroy(link, state) : CUDA_ERROR_INVALID_HANDLE, state);
}
