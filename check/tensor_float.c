// approximation, as a note: the kernel multiplies floats as TF32.
#include "check/blame.h"
#include "check/checks.h"

#include <string.h>

static bool multiplies_as_tf32(const struct kernel *kernel, uint32_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    const char *product = unknown_product_at(kernel, site);
    if (product)
        return strcasestr(product, ".tf32");
    return instruction->op == OP_MATRIX && instruction->immediate == TYPE_TF32;
}

void check_tensor_float(struct trial *trial)
{
    uint32_t site = 0;
    while (site < trial->kernel->code.count && !multiplies_as_tf32(trial->kernel, site))
        site++;
    if (site == trial->kernel->code.count)
        return;
    struct finding *finding =
        blame(trial, (struct cause){.kind = KIND_APPROXIMATION, .where.site = NO_SITE}, &(struct changes){0});
    if (!finding)
        return;
    finding->place = place_of(trial, site);
    finding->message = "the kernel multiplies floats as TF32, which keeps 10 of their 23 fraction bits";
    finding->fault = FAULT_LIBRARY;
    finding->fix = "if that is too few, turn TF32 off: in PyTorch with torch.backends.cudnn.allow_tf32 and "
                   "torch.backends.cuda.matmul.allow_tf32, in JAX with jax_default_matmul_precision, and in NVIDIA's "
                   "libraries with NVIDIA_TF32_OVERRIDE=0";
}
