#include "check/marks.h"

#include <stdlib.h>
#include <string.h>

static void cover(struct marked_page *page, size_t index)
{
    const struct mark *mark = &page->marks.items[index];
    for (unsigned byte = 0; byte < type_size(mark->gpu.type); byte++)
        page->slots[offset_in_page(mark->address) + byte] = (uint16_t)(index + 1);
}

void marks_add(struct marks *marks, struct mark mark)
{
    struct marked_page *page = table_get(&marks->pages, page_of(mark.address));
    if (mark.address % type_size(mark.gpu.type) || (!page && marks->pages.entries.count >= MAX_MARKED_PAGES))
        return;
    if (!page)
        page = *table_at(&marks->pages, page_of(mark.address)) = allocate(1, sizeof *page);
    size_t slot = page->slots[offset_in_page(mark.address)];
    if (slot && page->marks.items[slot - 1].address == mark.address)
        page->marks.items[slot - 1] = mark;
    else if (page->marks.count < PAGE_BYTES)
        LIST_ADD(page->marks, mark);
    else
        return;
    cover(page, slot && page->marks.items[slot - 1].address == mark.address ? slot - 1 : page->marks.count - 1);
}

const struct mark *marks_at(const struct marks *marks, uint64_t address)
{
    const struct marked_page *page = table_get(&marks->pages, page_of(address));
    size_t slot = page ? page->slots[offset_in_page(address)] : 0;
    return slot ? &page->marks.items[slot - 1] : NULL;
}

static void sift(struct marked_page *page, bool (*keeps)(const struct mark *, const void *), const void *context)
{
    size_t count = 0;
    LIST_EACH(mark, page->marks)
        if (keeps(mark, context))
            page->marks.items[count++] = *mark;
    if (count == page->marks.count)
        return;
    memset(page->slots, 0, sizeof page->slots);
    for (page->marks.count = 0; page->marks.count < count; page->marks.count++)
        cover(page, page->marks.count);
}

static void drop_empty_pages(struct marks *marks)
{
    struct table remaining = {0};
    TABLE_EACH(entry, marks->pages) {
        struct marked_page *page = entry->value;
        if (page->marks.count) {
            *table_at(&remaining, entry->key) = page;
            continue;
        }
        free(page->marks.items);
        free(page);
    }
    table_release(&marks->pages);
    marks->pages = remaining;
}

void marks_keep_near(struct marks *marks, uint64_t first, uint64_t end,
                     bool (*keeps)(const struct mark *, const void *), const void *context)
{
    bool emptied = false;
    TABLE_EACH(entry, marks->pages) {
        if (!page_overlaps(entry->key, first, end))
            continue;
        sift(entry->value, keeps, context);
        emptied |= !((struct marked_page *)entry->value)->marks.count;
    }
    if (emptied)
        drop_empty_pages(marks);
}

void marks_keep(struct marks *marks, bool (*keeps)(const struct mark *, const void *), const void *context)
{
    marks_keep_near(marks, 0, UINT64_MAX, keeps, context);
}

void marks_release(struct marks *marks)
{
    TABLE_EACH(entry, marks->pages) {
        free(((struct marked_page *)entry->value)->marks.items);
        free(entry->value);
    }
    table_release(&marks->pages);
}

bool mark_holds(const struct mark *mark, struct snapshot *snapshot)
{
    return snapshot_holds(snapshot, mark->address, type_size(mark->gpu.type), mark->gpu.bits);
}
