#include "kernel/image/disassembler.h"

#include "kernel/image/cubin.h"
#include "kernel/image/nvdisasm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CACHE_PATIENCE_MS = 30000 };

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

// NULL when the user has no cache folder.
static const char *cache_path(struct arena *arena, const char *machine, const struct machine_code *piece)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    cache = cache && *cache ? cache : home ? arena_format(arena, "%s/.cache", home) : NULL;
    if (!cache)
        return NULL;
    const char *folder = arena_format(arena, "%s/fpwatch", cache);
    mkdir(cache, S_IRWXU);
    mkdir(folder, S_IRWXU);
    return arena_format(arena, "%s/%s-%zx-%016" PRIx64 ".sass", folder, machine, piece->size,
                        hash_bytes(piece->bytes, piece->size));
}

// A file starts with the hash of the rest, so that a damaged one is never believed.
static const char *read_cache(struct arena *arena, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *text = read_to_end(file, CACHE_PATIENCE_MS), *rest = NULL;
    close(file);
    uint64_t hash = text ? strtoull(text, &rest, 16) : 0;
    const char *disassembly = rest && *rest && hash == hash_text(rest + 1) ? arena_text(arena, rest + 1) : NULL;
    free(text);
    return disassembly;
}

const char *disassemble_cached(struct arena *arena, const char *machine, struct machine_code *piece)
{
    const char *path = cache_path(arena, machine, piece);
    if (path && (piece->disassembly = read_cache(arena, path)))
        return NULL;
    const char *problem = disassemble(arena, machine, piece, 1);
    FILE *file = path && !problem ? fopen(path, "we") : NULL;
    if (file) {
        fprintf(file, "%" PRIx64 "\n%s", hash_text(piece->disassembly), piece->disassembly);
        fclose(file);
    }
    return problem;
}
