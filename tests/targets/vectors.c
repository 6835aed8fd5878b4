// Holds the machine code of dot.cu to the dot products that Khattak and Mikaitis recorded on tensor cores. They are in
// model_validation/ of github.com/north-numerical-computing/MATLAB-tensor-core.
#include "ieee/number.h"
#include "tests/support/code_file.h"
#include "tests/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 32 };

struct terms {
    uint8_t factors[2][LINE_BYTES];
    uint32_t addend;
};

typedef LIST(uint32_t) word_list;

struct suite {
    const char *folder, *gpu;
    struct code_file code;
    size_t tried, agreeing;
};

// Each number is a float's bits. The list is empty when the file is missing.
static word_list read_numbers(struct suite *suite, const char *format, char letter, const char *type, int base)
{
    word_list numbers = {0};
    FILE *file = fopen(arena_format(&suite->code.arena, "%s/%s/%s/%c_%s_%s.txt", suite->folder, suite->gpu, format,
                                    letter, suite->gpu, type),
                       "re");
    for (char word[64]; file && fscanf(file, "%63s", word) == 1;)
        LIST_ADD(numbers, (uint32_t)strtoul(word, NULL, base));
    if (file)
        fclose(file);
    return numbers;
}

static uint32_t narrowed(enum type type, uint32_t bits)
{
    return type_bits(type) == 32 ? bits : (uint32_t)number_from(type, number_value(TYPE_F32, bits));
}

static size_t count_agreeing(struct kernel *kernel, const struct terms *dots, word_list results, enum type sums)
{
    struct host host;
    struct replay replay;
    uint32_t *output = allocate(results.count, sizeof *output);
    host_open_kernel(&host, kernel,
                     &(struct gpu_launch){.blocks = (unsigned)results.count,
                                          .threads = WARP_SIZE,
                                          .input = dots,
                                          .input_size = results.count * sizeof *dots,
                                          .output_size = results.count * sizeof *output});
    struct replay_request request = host_request(&host);
    replay_run(&request, &replay);
    host_output(&host, &replay, output);
    size_t agreeing = 0;
    for (size_t i = 0; i < results.count && !replay.ending; i++)
        agreeing += type_truncate(sums, output[i]) == narrowed(sums, results.items[i]);
    replay_release(&replay);
    host_close(&host);
    free(output);
    return agreeing;
}

static void try_files(struct suite *suite, const char *format, enum type factors, const char *result, enum type sums)
{
    word_list lines[2] = {read_numbers(suite, format, 'a', format, 16), read_numbers(suite, format, 'b', format, 16)};
    word_list addends = read_numbers(suite, format, 'c', "fp32", 2),
              results = read_numbers(suite, format, 'd', result, 2);
    size_t count = results.count, terms = count ? lines[0].count / count : 0, size = type_size(factors);
    bool fits = count && addends.count == count && lines[1].count == lines[0].count && terms * size <= LINE_BYTES;
    struct kernel *kernel =
        count ? program_machine_kernel(suite->code.program, arena_format(&suite->code.arena, "%s_%s", format, result),
                                       NULL)
              : NULL;
    struct terms *dots = allocate(count, sizeof *dots);
    for (size_t i = 0; i < count && fits; i++) {
        dots[i].addend = narrowed(sums, addends.items[i]);
        for (size_t k = 0; k < 2 * terms; k++)
            memcpy(dots[i].factors[k % 2] + k / 2 * size,
                   &(uint32_t){narrowed(factors, lines[k % 2].items[i * terms + k / 2])}, size);
    }
    if (kernel) {
        size_t agreeing = count_agreeing(kernel, dots, results, sums);
        if (agreeing < count)
            printf("%s, %s to %s: %zu results differ\n", suite->gpu, format, result, count - agreeing);
        suite->tried += count;
        suite->agreeing += agreeing;
    }
    free(dots);
    free(lines[0].items);
    free(lines[1].items);
    free(addends.items);
    free(results.items);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        enum type type;
    } formats[] = {
        {"fp16", TYPE_F16}, {"bf16", TYPE_BF16}, {"tf32", TYPE_TF32}, {"E4M3", TYPE_E4M3}, {"E5M2", TYPE_E5M2}};
    if (argc != 4) {
        fputs("usage: vectors CUBIN FOLDER GPU\n", stderr);
        return 2;
    }
    struct suite suite = {.folder = argv[2], .gpu = argv[3]};
    code_file_open(&suite.code, argv[1]);
    host_use_architecture(suite.code.code.items[0].architecture);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        try_files(&suite, formats[i].name, formats[i].type, "fp32", TYPE_F32);
        try_files(&suite, formats[i].name, formats[i].type, "fp16", TYPE_F16);
    }
    printf("vectors: %zu of the %zu dot products of the %s agree with %s\n", suite.agreeing, suite.tried, suite.gpu,
           argv[1]);
    code_file_close(&suite.code);
    return !suite.tried || suite.agreeing < suite.tried;
}
