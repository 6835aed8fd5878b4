#include "cli/commands.h"
#include "kernel/image/containers.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct arena arena;
static const char *const fatbins[] = {"plain.fatbin", "lz4.fatbin", "zstd.fatbin"};

static void release(void)
{
    arena_release(&arena);
}

TestSuite(image, .fini = release);

// A private mapping, which a test may damage.
static struct image load(const char *name)
{
    struct image file;
    cr_assert_null(map_file(arena_format(&arena, "tests/images/%s", name), &file), "%s", name);
    return file;
}

// "sass90 ptx75", or why the image is refused.
static const char *code_in(const void *bytes, size_t size, unsigned architecture)
{
    code_list codes = {0};
    const char *problem = image_find_code(&arena, arena_copy(&arena, bytes, size), size, architecture, &codes);
    const char *words = "";
    LIST_EACH(code, codes) {
        words = arena_format(&arena, "%s%s%s%u", words, *words ? " " : "", code->kind == CODE_PTX ? "ptx" : "sass",
                             code->architecture);
        cr_assert(code->kind == CODE_SASS || strstr(code->bytes, "min.f32"));
    }
    free(codes.items);
    return problem ? problem : words;
}

Test(image, each_gpu_gets_the_code_that_it_would_run)
{
    for (size_t i = 0; i < COUNT_OF(fatbins); i++) {
        struct image file = load(fatbins[i]);
        cr_expect_str_eq(code_in(file.bytes, file.size, 90), "sass90 ptx75");
        cr_expect_str_eq(code_in(file.bytes, file.size, 86), "sass80 ptx75");
        cr_expect_str_eq(code_in(file.bytes, file.size, 120), "ptx75");
        cr_expect_str_eq(code_in(file.bytes, file.size, 70), "");
    }
}

Test(image, a_cubin_with_lines_carries_its_ptx)
{
    struct image lines = load("lines.cubin"), bare = load("bare.cubin");
    cr_expect_str_eq(code_in(lines.bytes, lines.size, 90), "sass90 ptx75");
    cr_expect_str_eq(code_in(bare.bytes, bare.size, 90), "sass90");
    name_list names = {0};
    cr_assert_null(cubin_kernel_names(&arena, &(struct code){.bytes = bare.bytes, .size = bare.size}, &names));
    cr_assert_eq(names.count, 1);
    cr_expect_str_eq(names.items[0], "smallest");
    free(names.items);
}

Test(image, every_truncation_of_a_fatbin_is_named)
{
    struct image file = load("zstd.fatbin");
    for (size_t size = sizeof(uint32_t); size < file.size; size++)
        cr_assert(strstr(code_in(file.bytes, size, 90), "truncated"), "at %zu bytes", size);
}

Test(image, a_truncated_cubin_is_refused)
{
    struct image file = load("lines.cubin");
    for (size_t size = 4; size < file.size / 2; size += 7)
        cr_assert(strstr(code_in(file.bytes, size, 90), "the ELF file is"), "at %zu bytes", size);
}

Test(image, damage_to_an_entry_is_named)
{
    enum { ENTRY = 16 };
    static const struct {
        size_t offset;
        const char *cause;
    } damages[] = {{6, "its header is not valid"},      {ENTRY + 7, "runs past its end"},
                   {ENTRY + 15, "runs past its end"},   {ENTRY + 19, "compressed size is larger"},
                   {ENTRY + 56, "does not decompress"}, {ENTRY + 63, "more than 512 MiB"}};
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        struct image file = load("zstd.fatbin");
        ((uint8_t *)file.bytes)[damages[i].offset] ^= 0x41;
        const char *problem = code_in(file.bytes, file.size, 90);
        cr_expect(strstr(problem, damages[i].cause), "byte %zu: %s", damages[i].offset, problem);
    }
}

Test(image, other_files_are_refused)
{
    cr_expect_str_eq(code_in("", 0, 90), "it is empty");
    cr_expect(strstr(code_in("int main;", 9, 90), "not a fatbin"));
}
