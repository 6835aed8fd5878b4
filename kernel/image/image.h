// Finds the code in what a program hands to the driver (a fatbin, a cubin or PTX text), or in a host binary.
#pragma once
#include "base/memory.h"

enum code_kind { CODE_PTX, CODE_SASS };

struct code {
    enum code_kind kind;
    unsigned architecture; // 90 for sm_90
    const char *bytes;     // PTX text, followed by a NUL; or a cubin
    size_t size;
    bool from_cubin; // PTX that a cubin kept for debuggers: exactly what was assembled, but without source lines
    // What the source was compiled for, which decides its __CUDA_ARCH__ and its features. 0 when a cubin does not say.
    unsigned source_architecture;
    bool specific;  // sm_90a or sm_100f
    bool beside_ir; // PTX that comes with the compiler's own form, from which a linker makes other code
};

// Whether the cubin can have been assembled from this PTX.
bool code_is_source_of(const struct code *ptx, const struct code *cubin);

typedef LIST(struct code) code_list;

// Appends the code that a GPU of this architecture would use from the image: its PTX, which may be several units that
// are linked together, and its cubin. Architecture 0 takes the newest of each. The bytes live in the arena or in the
// image. Returns NULL, or why the image is refused. Give all of a module's images to one list, in order: a unit that
// comes both as PTX and inside a cubin is then listed once.
const char *image_find_code(struct arena *arena, const void *image, size_t size, unsigned architecture,
                            code_list *found);
