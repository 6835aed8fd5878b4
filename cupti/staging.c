#include "cupti/staging.h"
#include "cupti/serve.h"

#include <pthread.h>
#include <string.h>

// Only some bytes are compared, so that an upload of any size costs the same.
enum { UPLOADS_KEPT = 16, SAMPLES = 64, SAMPLE_BYTES = sizeof(uint64_t) };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct upload {
    uint64_t source, size; // the size is 0 in an empty place
    uint64_t samples[SAMPLES];
    struct order order;
} uploads[UPLOADS_KEPT];
static unsigned next_place;
static struct order latest_downloads[ORDER_STREAMS];
static atomic_bool has_given_up;

static void take_samples(uint64_t source, uint64_t size, uint64_t samples[SAMPLES])
{
    uint64_t width = size < SAMPLE_BYTES ? size : SAMPLE_BYTES;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        samples[i] = 0;
        memcpy(&samples[i], (const void *)(source + (size - width) * i / (SAMPLES - 1)), width);
    }
}

static bool overlaps(const struct upload *upload, uint64_t start, uint64_t size)
{
    return upload->size && upload->source < start + size && start < upload->source + upload->size;
}

// With the lock held. Where they go is not kept, so any may change any buffer.
static bool downloads_are_done(void)
{
    for (unsigned i = 0; i < ORDER_STREAMS; i++)
        if (latest_downloads[i].is_known && !order_is_done(&latest_downloads[i]))
            return false;
    return true;
}

bool staging_is_refilled(const struct transfer *upload, const struct order *order)
{
    bool is_refilled = false;
    if (!order->is_known || has_given_up || upload->rows != 1 || !is_pinned_memory(upload->source, upload->size))
        return false;
    pthread_mutex_lock(&lock);
    for (struct upload *earlier = uploads; earlier < uploads + UPLOADS_KEPT; earlier++) {
        uint64_t samples[SAMPLES];
        if (!overlaps(earlier, upload->source, upload->size))
            continue;
        if (!order_is_done(&earlier->order) && is_pinned_memory(earlier->source, earlier->size)) {
            take_samples(earlier->source, earlier->size, samples);
            is_refilled |= memcmp(samples, earlier->samples, sizeof samples) != 0;
        }
        earlier->size = 0;
    }
    struct upload *kept = &uploads[next_place++ % UPLOADS_KEPT];
    *kept = (struct upload){upload->source, downloads_are_done() ? upload->size : 0, .order = *order};
    take_samples(upload->source, upload->size, kept->samples);
    pthread_mutex_unlock(&lock);
    return is_refilled;
}

void staging_forget(uint64_t start, uint64_t size)
{
    pthread_mutex_lock(&lock);
    for (struct upload *upload = uploads; upload < uploads + UPLOADS_KEPT; upload++)
        upload->size = overlaps(upload, start, size) ? 0 : upload->size;
    pthread_mutex_unlock(&lock);
}

void staging_note_download(const struct transfer *download, const struct order *order)
{
    staging_forget(download->destination, (download->rows - 1) * download->destination_pitch + download->size);
    pthread_mutex_lock(&lock);
    latest_downloads[order->stream] = *order;
    pthread_mutex_unlock(&lock);
}

void staging_give_up(void)
{
    has_given_up = true;
}
