#include "blame/digits/tags.h"

enum { RING_PAIRS = 1 << 16, WORD_BYTES = 4 };

struct tag_names names_create(size_t capacity)
{
    return (struct tag_names){ring_create(capacity, sizeof(struct precise)),
                              ring_create(MIN(capacity, RING_PAIRS), 2 * sizeof(tag))};
}

void names_free(struct tag_names *names, struct trial *trial, const char *purpose)
{
    ring_free(names->values, trial, purpose);
    ring_free(names->pairs, trial, purpose);
}

static bool is_pair(tag name)
{
    return (name & (TAG_CALL | TAG_PAIR)) == TAG_PAIR;
}

tag element_tag(const struct tag_names *names, struct tags tags, unsigned offset, unsigned size)
{
    tag name = tags.of[(offset + size - 1) / UNIT_BYTES % UNITS];
    if (size > 1 || name == TAG_INPUT)
        return name;
    const tag *pair = is_pair(name) ? ring_get(names->pairs, name & ~TAG_PAIR) : NULL;
    return pair ? pair[offset % UNIT_BYTES] : 0;
}

void set_element_tag(const struct tag_names *names, struct tags *tags, unsigned offset, unsigned size, tag name)
{
    for (unsigned unit = 0; unit < size / UNIT_BYTES; unit++)
        tags->of[(offset / UNIT_BYTES + unit) % UNITS] = name;
    if (size > 1)
        return;
    tag pair[UNIT_BYTES];
    pair[offset % UNIT_BYTES] = name;
    pair[(offset ^ 1) % UNIT_BYTES] = element_tag(names, *tags, offset ^ 1, 1);
    tags->of[offset / UNIT_BYTES % UNITS] = TAG_PAIR | ring_add(names->pairs, pair);
}

static tag byte_of(const struct tag_names *names, const struct tracked *tracked, unsigned source, int offset)
{
    return offset >= 0 && offset < WORD_BYTES ? element_tag(names, tracked->sources[source], (unsigned)offset, 1) : 0;
}

// A wrong guess does no harm, since a tag counts only with its value's bits.
static tag moved_byte(const struct tag_names *names, const struct tracked *tracked, int offset)
{
    const uint64_t *sources = tracked->step->sources;
    int nibble = (int)(sources[2] >> 4 * offset & 7), distance = (int)(sources[1] & 0xff) / 8;
    tag first = byte_of(names, tracked, 0, offset), second = byte_of(names, tracked, 1, offset);
    switch (tracked->step->instruction->op) {
    case OP_PERMUTE: return byte_of(names, tracked, (unsigned)nibble / WORD_BYTES, nibble % WORD_BYTES);
    case OP_SHIFT_LEFT: return byte_of(names, tracked, 0, offset - distance);
    case OP_SHIFT_RIGHT:
    case OP_BIT_EXTRACT: return byte_of(names, tracked, 0, offset + distance);
    case OP_BIT_INSERT:
        distance = (int)(sources[2] & 0xff) / 8;
        return offset < distance || offset >= distance + (int)(sources[3] & 0xff) / 8
                   ? second
                   : byte_of(names, tracked, 0, offset - distance);
    case OP_CONVERT: return first;
    case OP_AND:
    case OP_OR:
    case OP_LOGIC:
        for (unsigned i = 0; i < op_facts[tracked->step->instruction->op].source_count; i++)
            if (byte_of(names, tracked, i, offset) && !((sources[i] ^ tracked->step->results[0]) >> 8 * offset & 0xff))
                return byte_of(names, tracked, i, offset);
        return 0;
    default: return element_tag(names, tracked->results[0], (unsigned)offset, 1);
    }
}

void transport_bytes(const struct tag_names *names, struct tracked *tracked)
{
    bool any = false;
    for (unsigned i = 0; i < op_facts[tracked->step->instruction->op].source_count; i++)
        any |= is_pair(tracked->sources[i].of[0]) || is_pair(tracked->sources[i].of[1]);
    if (!any)
        return;
    struct tags moved = {0};
    for (int offset = 0; offset < WORD_BYTES; offset++) {
        tag name = moved_byte(names, tracked, offset);
        if (name)
            set_element_tag(names, &moved, (unsigned)offset, 1, name);
    }
    tracked->results[0] = moved;
}
