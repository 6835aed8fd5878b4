#include "capture/codec.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { BASE = 1 << 30 };

static const struct device device = {"A GPU", "GPU-1", "580", 3, 90};
static const struct module module = {7, 2, (const struct image[]){{"first", 5}, {"second", 6}}};
static const struct launch launch = {.event = UINT64_MAX,
                                     .ordinal = 300,
                                     .device = &device,
                                     .module = &module,
                                     .kernel = "kernel",
                                     .grid = {INT32_MAX, 2, 3},
                                     .block = {32, 4, 8},
                                     .cooperative = true,
                                     .cluster = {2, 1, 4},
                                     .parameters = (const uint8_t *)"\0\1\2",
                                     .parameters_size = 3,
                                     .call = {"cudaLaunchKernel", {"app.cu", 27, 5}, NULL}};

static char *bytes;
static size_t size;
static FILE *file;

static void start(void)
{
    file = open_memstream(&bytes, &size);
    capture_write_start(file, (struct run_facts){"app", 42, false, true});
}

static void finish(void)
{
    fclose(file);
    free(bytes);
}

TestSuite(capture, .init = start, .fini = finish);

static void end(void)
{
    capture_write_end(file);
    fflush(file);
}

static void introduce(void)
{
    capture_write(file, (struct record){.type = RECORD_DEVICE, .device = device});
    capture_write(file, (struct record){.type = RECORD_MODULE, .module = module, .architecture = 90});
}

// Page i is filled with i before the launch. Only the first is there after it.
static void write_launch(struct launch written, unsigned pages)
{
    uint8_t page[PAGE_BYTES];
    struct snapshot *snapshot = snapshot_create();
    snapshot_put_allocation(snapshot, (struct allocation){BASE, (uint64_t)pages * PAGE_BYTES, true});
    for (unsigned i = 0; i < pages; i++)
        snapshot_put_before(snapshot, BASE + i * PAGE_BYTES, memset(page, (uint8_t)i, sizeof page));
    snapshot_put_after(snapshot, BASE, memset(page, 0xee, sizeof page));
    snapshot_put_symbol(snapshot, "total", BASE + 8);
    snapshot_put_disassembly(snapshot, "EXIT;");
    snapshot_put_outcome(snapshot, (struct outcome){NULL, true, "a\0b", 3});
    capture_write(file, (struct record){.type = RECORD_LAUNCH, .launch = written, .snapshot = snapshot});
    snapshot_free(snapshot);
}

static bool is_refused(size_t length, const char *cause)
{
    struct capture_reader *reader = capture_open(bytes, length);
    for (struct record record; capture_read(reader, &record);)
        continue;
    bool refused = capture_problem(reader) && strstr(capture_problem(reader), cause);
    capture_close(reader);
    return refused;
}

static struct record read_up_to(struct capture_reader *reader, enum record_type type)
{
    struct record record;
    do
        cr_assert(capture_read(reader, &record), "%s", capture_problem(reader));
    while (record.type != type);
    return record;
}

Test(capture, a_launch_comes_back_as_it_was_written)
{
    const unsigned pages = PAGES_IN_A_RECORD + 5;
    introduce();
    write_launch(launch, pages);
    end();
    struct capture_reader *reader = capture_open(bytes, size);
    struct run_facts run = read_up_to(reader, RECORD_RUN).run;
    struct record record = read_up_to(reader, RECORD_LAUNCH);
    const struct launch *read = &record.launch;
    cr_expect(strcmp(run.program, "app") == 0 && run.id == 42 && run.whole && !run.all_blocks);
    cr_expect(read->event == UINT64_MAX && read->ordinal == 300 && read->cooperative && !read->obstacle);
    cr_expect(read->cluster[0] == 2 && read->cluster[1] == 1 && read->cluster[2] == 4);
    cr_expect_arr_eq(read->grid, launch.grid, sizeof launch.grid);
    cr_expect_arr_eq(read->parameters, launch.parameters, launch.parameters_size);
    cr_expect_str_eq(read->device->name, "A GPU");
    cr_expect_str_eq(read->module->images[1].bytes, "second");
    cr_expect(read->call.source.line == 27 && !read->call.function);
    for (unsigned i = 0; i < pages; i++)
        cr_assert_eq(snapshot_before(record.snapshot, BASE + i * PAGE_BYTES)[PAGE_BYTES - 1], (uint8_t)i);
    cr_expect_str_eq(snapshot_disassembly(record.snapshot), "EXIT;");
    cr_expect_eq(snapshot_symbol(record.snapshot, "total"), BASE + 8);
    cr_expect_arr_eq(snapshot_run(record.snapshot, NULL, 0).printed, "a\0b", 3);
    cr_expect_eq(snapshot_after(record.snapshot, BASE)[0], 0xee);
    cr_expect_null(snapshot_after(record.snapshot, BASE + PAGE_BYTES));
    cr_expect(!capture_read(reader, &record) && !capture_problem(reader));
    capture_close(reader);
}

Test(capture, a_transfer_needs_no_snapshot)
{
    struct transfer transfer = {5, TRANSFER_COPY, BASE, BASE + 64, 16, 2, 32, 48, 0, .call = {.name = "cudaMemcpy2D"}};
    capture_write(file, (struct record){.type = RECORD_TRANSFER, .transfer = transfer});
    end();
    struct capture_reader *reader = capture_open(bytes, size);
    struct record record = read_up_to(reader, RECORD_TRANSFER);
    cr_expect_null(record.snapshot);
    cr_expect(record.transfer.kind == TRANSFER_COPY && record.transfer.rows == 2 && record.transfer.source_pitch == 48);
    capture_close(reader);
}

Test(capture, every_truncation_and_every_flipped_bit_is_refused)
{
    introduce();
    write_launch(launch, 2);
    end();
    cr_assert_not(is_refused(size, ""));
    for (size_t length = 1; length < size; length++)
        cr_assert(is_refused(length, "truncated"), "at %zu bytes", length);
    for (size_t bit = 0; bit < size * 8; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        cr_assert(is_refused(size, ""), "bit %zu", bit);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
}

Test(capture, another_version_is_named)
{
    end();
    bytes[offsetof(struct file_header, version)] = 9;
    cr_expect(is_refused(size, "format version 9"));
}

Test(capture, a_launch_needs_its_device)
{
    write_launch(launch, 1);
    end();
    cr_expect(is_refused(size, "its device was never described"));
}

Test(capture, a_missing_record_is_noticed)
{
    fflush(file);
    size_t first = size;
    introduce();
    fflush(file);
    size_t after = size;
    end();
    memmove(bytes + first, bytes + after, size - after);
    cr_expect(is_refused(size - (after - first), "records before it are missing"));
}

Test(capture, a_field_cannot_pass_its_record)
{
    capture_write_payload(file, RECORD_EXCERPT, "\x7f", 1);
    end();
    cr_expect(is_refused(size, "a field runs past the record's end"));
}

Test(capture, an_oversized_record_is_refused_before_it_is_decompressed)
{
    struct frame frame = {.type = RECORD_PAGES, .plain_size = RECORD_BYTES_MAX + 1};
    frame.checksum = frame_checksum(&frame, 0);
    fwrite(&frame, sizeof frame, 1, file);
    end();
    cr_expect(is_refused(size, "too large"));
}

Test(capture, an_impossible_shape_is_an_obstacle)
{
    struct launch wide = launch;
    wide.block[0] = 33;
    introduce();
    write_launch(wide, 1);
    end();
    struct capture_reader *reader = capture_open(bytes, size);
    cr_expect(strstr(read_up_to(reader, RECORD_LAUNCH).launch.obstacle, "not one that CUDA allows"));
    capture_close(reader);
}
