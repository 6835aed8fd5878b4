// The three texts of a compiled graph or of a fusion, parted by tildes, and every line as the one that launches.
#include "engine/compiled/compiled.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { FORWARD = 1, BACKWARD, OUTPUTS = 4 };

static void take(struct compiled *compiled, enum message_type type, uint64_t id, const uint8_t *bytes, size_t size,
                 bool with_traced)
{
    struct wire_graph *message = allocate(1, sizeof *message + size + 3);
    char *texts = memcpy(message + 1, bytes, size);
    message->id = id;
    for (unsigned i = 0; i < 2 && strchr(texts, '~'); i++) {
        texts = strchr(texts, '~');
        *texts++ = '\0';
    }
    if (!with_traced)
        *texts = '\0';
    compiled_take(compiled, type, message, sizeof *message + size + 3);
    free(message);
}

static void name(struct compiled *compiled, const struct wire_names *where)
{
    static const uint8_t parameters[64];
    struct launch launch = {.parameters = parameters, .parameters_size = sizeof parameters};
    struct tensor tensors[OUTPUTS];
    compiled_name(compiled, where, &launch);
    for (size_t i = 0; i < launch.fused_count; i++)
        assert(!launch.fused[i].line != !launch.fused[i].deed);
    for (size_t i = compiled_outputs(compiled, where, &launch, tensors, OUTPUTS); i--;)
        assert(tensors[i].element_size && tensors[i].rank <= TENSOR_RANK_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct compiled compiled = {0};
    take(&compiled, MESSAGE_FUSION, FORWARD, bytes, size, true);
    take(&compiled, MESSAGE_GRAPH, FORWARD, bytes, size, true);
    take(&compiled, MESSAGE_GRAPH, BACKWARD, bytes, size, false);
    name(&compiled, &(struct wire_names){.fusion = FORWARD});
    for (uint32_t line = 1, at = 0; at < size; line += bytes[at++] == '\n') {
        if (at && bytes[at - 1] != '\n')
            continue;
        name(&compiled,
             &(struct wire_names){.module = "outer", .in_layer = true, .graph = FORWARD, .graph_line = line});
        name(&compiled, &(struct wire_names){.graph = BACKWARD, .forward_graph = FORWARD, .graph_line = line});
    }
    compiled_release(&compiled);
    return 0;
}
