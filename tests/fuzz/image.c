// Fatbins, cubins and host binaries.
#include "kernel/image/containers.h"
#include "kernel/image/cubin.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    // libelf may write to its input. A copy of the exact size lets ASan see a read past the end.
    void *copy = memcpy(allocate(size, 1), bytes, size);
    struct arena arena = {0};
    code_list codes = {0};
    name_list names = {0};
    image_find_code(&arena, copy, size, size % 2 ? 0 : 90, &codes);
    LIST_EACH(code, codes) {
        assert(code->kind != CODE_PTX || strlen(code->bytes) == code->size);
        if (code->kind == CODE_SASS && !cubin_kernel_names(&arena, code, &names))
            cubin_close(cubin_open(code));
    }
    free(names.items);
    free(codes.items);
    free(copy);
    arena_release(&arena);
    return 0;
}
