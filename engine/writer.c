#include "engine/writer.h"
#include "kernel/image/image.h"

#include <stdlib.h>

struct capture_writer writer_start(FILE *file, struct run_facts run)
{
    capture_write_start(file, run);
    return (struct capture_writer){.file = file};
}

// A fatbin holds code for many GPUs. The cubin stays beside the PTX, since it is what ran and what `rerun` loads.
void writer_write_module(FILE *file, const struct module *module, unsigned architecture)
{
    struct arena arena = {0};
    code_list codes = {0};
    LIST(struct image) images = {0};
    const char *problem = NULL;
    for (size_t i = 0; i < module->image_count && !problem; i++)
        problem = image_find_code(&arena, module->images[i].bytes, module->images[i].size, architecture, &codes);
    bool whole = problem;
    LIST_EACH(code, codes) {
        // Only its fatbin says that such PTX is not what ran.
        whole |= code->beside_ir;
        if (!code->from_cubin)
            LIST_ADD(images, (struct image){code->bytes, code->size});
    }
    struct module chosen = whole ? *module : (struct module){module->id, images.count, images.items};
    capture_write(file, (struct record){.type = RECORD_MODULE, .module = chosen, .architecture = architecture});
    free(images.items);
    free(codes.items);
    arena_release(&arena);
}

static bool is_new(struct table *written, uint64_t key)
{
    bool fresh = !table_get(written, key);
    *table_at(written, key) = written;
    return fresh;
}

bool writer_lacks_module(struct capture_writer *writer, uint64_t key)
{
    return is_new(&writer->modules, key);
}

void writer_introduce(struct capture_writer *writer, const struct device *device, const struct module *module)
{
    if (is_new(&writer->devices, device->ordinal))
        capture_write(writer->file, (struct record){.type = RECORD_DEVICE, .device = *device});
    if (module && writer_lacks_module(writer, hash_pair(module->id, device->architecture)))
        writer_write_module(writer->file, module, device->architecture);
}

void writer_add(struct capture_writer *writer, struct record record)
{
    if (record.type == RECORD_LAUNCH || record.type == RECORD_SKIP)
        writer_introduce(writer, record.launch.device, record.launch.module);
    capture_write(writer->file, record);
}

void writer_finish(struct capture_writer *writer)
{
    capture_write_end(writer->file);
    table_release(&writer->devices);
    table_release(&writer->modules);
}
