#include "cupti/graph_pointers.h"
#include "cupti/code.h"

#include <stdlib.h>

void graph_pointers_add(struct graph_pointers *pointers, const uint64_t *words, size_t count)
{
    for (const uint64_t *word = words; word < words + count && pointers->count < GRAPH_POINTERS; word++) {
        bool is_new = may_be_address(*word);
        for (size_t i = 0; is_new && i < pointers->count; i++)
            is_new = pointers->words[i] != *word;
        if (is_new)
            pointers->words[pointers->count++] = *word;
    }
}

struct search {
    struct graph_pointers *pointers;
    uint64_t *packed;
};

static bool search_node(struct graph_node *node, void *state)
{
    const struct search *search = state;
    CUDA_KERNEL_NODE_PARAMS given = {0};
    uint32_t size;
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL || driver.cuGraphKernelNodeGetParams(node->own, &given) != CUDA_SUCCESS)
        return true;
    struct kernel_handle kernel = code_find_kernel(given.kern ? (CUfunction)given.kern : given.func);
    if (code_pack_parameters(&kernel, given.kernelParams, given.kernelParams ? NULL : given.extra,
                             (uint8_t *)search->packed, WIRE_PARAMETERS_MAX, &size))
        graph_pointers_add(search->pointers, search->packed, size / sizeof(uint64_t));
    return search->pointers->count < GRAPH_POINTERS;
}

void graph_pointers_find(struct graph_pointers *pointers, const struct graph_copy *copy)
{
    struct search search = {pointers, copy ? malloc(WIRE_PARAMETERS_MAX) : NULL};
    pointers->count = 0;
    if (search.packed)
        graph_copy_walk(copy, search_node, &search);
    free(search.packed);
}
