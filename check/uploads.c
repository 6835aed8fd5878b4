// The latest uploads and fills, which may explain a value that no launch was seen to store.
#include "check/state.h"

bool transfer_locate(const struct transfer *transfer, bool in_source, uint64_t address, uint64_t *row, uint64_t *column)
{
    uint64_t offset = address - (in_source ? transfer->source : transfer->destination);
    uint64_t pitch = in_source ? transfer->source_pitch : transfer->destination_pitch;
    *row = transfer->rows > 1 && pitch ? offset / pitch : 0;
    *column = offset - *row * pitch;
    return *row < transfer->rows && *column < transfer->size;
}

void note_upload(struct session *session, const struct transfer *transfer)
{
    struct upload *upload = &session->uploads[session->upload_count++ % REMEMBERED_UPLOADS];
    *upload = (struct upload){*transfer, false};
    upload->transfer.call = session_call(session, transfer->call);
}

static const struct upload *aged(const struct session *session, uint64_t age)
{
    return age < MIN(session->upload_count, REMEMBERED_UPLOADS)
               ? &session->uploads[(session->upload_count - 1 - age) % REMEMBERED_UPLOADS]
               : NULL;
}

uint64_t source_end(const struct transfer *transfer)
{
    return transfer->source + (transfer->rows - 1) * transfer->source_pitch + transfer->size;
}

uint64_t destination_end(const struct transfer *transfer)
{
    return transfer->destination + (transfer->rows - 1) * transfer->destination_pitch + transfer->size;
}

bool is_uploaded_to_page(const struct session *session, uint64_t page)
{
    const struct upload *upload;
    for (uint64_t age = 0; (upload = aged(session, age)); age++)
        if (page_overlaps(page, upload->transfer.destination, destination_end(&upload->transfer)))
            return true;
    return false;
}

static const struct upload *upload_since(const struct session *session, uint64_t address, uint64_t event)
{
    const struct upload *upload;
    uint64_t row, column;
    for (uint64_t age = 0; (upload = aged(session, age)) && upload->transfer.event >= event; age++)
        if (transfer_locate(&upload->transfer, false, address, &row, &column))
            return upload;
    return NULL;
}

const struct upload *upload_at(const struct session *session, uint64_t address)
{
    return upload_since(session, address, 0);
}

bool is_uploaded_since_gap(const struct session *session, uint64_t address)
{
    const struct upload *upload = upload_since(session, address, session->latest_gap);
    return upload && !upload->overwritten;
}

const struct upload *upload_poisoned_with(const struct session *session, uint32_t word)
{
    const struct upload *upload;
    for (uint64_t age = 0; (upload = aged(session, age)); age++)
        if (upload->transfer.poison_tag && poison_word(upload->transfer.poison_tag) == word)
            return upload;
    return NULL;
}
