#include "kernel/image/disassembler.h"

#include "kernel/image/cubin.h"
#include "kernel/image/listings.h"
#include "kernel/image/nvdisasm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Takes the piece's instructions, which look like "/*0040*/   VIADD R1, R1, 0x4 ;", from the start of the output.
static bool take_piece(struct arena *arena, const char **output, size_t origin, struct machine_code *piece)
{
    char *text, *end;
    size_t size, offset = 0;
    FILE *stream = open_memstream(&text, &size);
    fprintf(stream, "%#zx\n", origin);
    for (const char *at; offset < piece->size && (at = strstr(*output, "/*")); offset += SASS_BYTES) {
        if (strtoull(at + 2, &end, 16) != origin + offset)
            break;
        at = end + strspn(end, "*/ ");
        size_t length = strcspn(at, ";\n");
        *output = at + length;
        while (length && at[length - 1] == ' ')
            length--;
        fprintf(stream, "%.*s\n", (int)length, at);
    }
    fclose(stream);
    piece->disassembly = offset == piece->size ? arena_text(arena, text) : NULL;
    free(text);
    return piece->disassembly;
}

// Frees the output. Returns NULL, or why it does not hold every piece.
static const char *take_pieces(struct arena *arena, char *output, struct machine_code *pieces, size_t count)
{
    size_t taken = 0;
    const char *rest = output, *complaint = strstr(output, "nvdisasm");
    for (size_t origin = 0; taken < count && take_piece(arena, &rest, origin, &pieces[taken]);)
        origin += pieces[taken++].size;
    complaint = complaint ? complaint : "it left out instructions";
    const char *problem = taken == count ? NULL
                                         : arena_format(arena, "nvdisasm cannot read the machine code: %.*s",
                                                        (int)strcspn(complaint, "\n"), complaint);
    free(output);
    return problem;
}

const char *disassemble(struct arena *arena, const char *machine, struct machine_code *pieces, size_t count)
{
    const char *program = nvdisasm_find(arena);
    if (!program)
        return "the kernel has only machine code, and nvdisasm was not found; put it on the PATH, or "
               "`pip install nvidia-cuda-nvdisasm`";
    char *output = count == 1 ? nvdisasm_run_early_starter(program, machine, pieces) : NULL;
    if (output && !take_pieces(arena, output, pieces, count))
        return NULL;
    output = nvdisasm_run(program, machine, pieces, count);
    return output ? take_pieces(arena, output, pieces, count)
                  : arena_format(arena, "%s did not start, or did not finish in time", program);
}

const char *disassemble_cached(struct arena *arena, const char *machine, struct machine_code *piece)
{
    if ((piece->disassembly = listing_find(arena, machine, piece)))
        return NULL;
    const char *problem = disassemble(arena, machine, piece, 1);
    if (!problem)
        listing_keep(arena, machine, piece);
    return problem;
}
