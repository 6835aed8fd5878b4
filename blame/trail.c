#include "blame/trail.h"

const char *archive_text(struct archive *archive, const char *text)
{
    if (!text)
        return NULL;
    void **kept = table_at(&archive->texts, hash_text(text));
    return *kept ? *kept : (*kept = arena_text(&archive->arena, text));
}

struct names archive_names(struct archive *archive, struct names names)
{
    names.op = archive_text(archive, names.op);
    names.module = archive_text(archive, names.module);
    names.origin.file = archive_text(archive, names.origin.file);
    names.package.file = archive_text(archive, names.package.file);
    return names;
}

struct host_call archive_call(struct archive *archive, struct host_call call)
{
    call.names = archive_names(archive, call.names);
    call.name = archive_text(archive, call.name);
    call.range = archive_text(archive, call.range);
    call.function = archive_text(archive, call.function);
    call.source.file = archive_text(archive, call.source.file);
    return call;
}

struct trail *trail_extend(struct archive *archive, const struct trail *previous, struct step step, uint64_t event)
{
    struct trail trail = previous ? *previous : (struct trail){0};
    trail.previous = previous;
    trail.step = step;
    trail.event = event;
    trail.taken = false;
    return arena_copy(&archive->arena, &trail, sizeof trail);
}

const struct trail *trail_on_host(struct archive *archive, const struct trail *previous, struct host_call call,
                                  uint64_t event, struct value value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&archive->arena, format, arguments);
    va_end(arguments);
    call = archive_call(archive, call);
    return trail_extend(archive, previous,
                        (struct step){text, {.source = call.source, .names = call.names}, .value = value}, event);
}

void archive_release(struct archive *archive)
{
    table_release(&archive->texts);
    arena_release(&archive->arena);
}

struct chain *family_of(struct chain *chain)
{
    while (chain->family)
        chain = chain->family = chain->family->family ? chain->family->family : chain->family;
    return chain;
}

void chains_mix(struct chain *first, struct chain *second)
{
    if (first && second && family_of(first) != family_of(second))
        family_of(second)->family = family_of(first);
}
