#include "cupti/textures.h"
#include "cupti/calls.h"
#include "cupti/texture_form.h"

#include <pthread.h>

// An array keeps its address, and with it its marks, until so many others have been used.
enum { ARRAYS = 1 << 12, ARRAY_SHIFT = 36 };

static struct shown_array {
    CUarray array;
    uint64_t event, row_bytes, rows, slices;
} arrays[ARRAYS];
static uint64_t arrays_shown, event;
static struct texture latest;

// The driver does not tell a border's colour afterwards. Its handles are small numbers, in each context.
enum { BORDERS = 1 << 12 };
static struct border {
    CUcontext context;
    CUtexObject handle;
    float colour[4];
} borders[BORDERS];
static pthread_mutex_t borders_lock = PTHREAD_MUTEX_INITIALIZER;

static struct border *border_of(CUtexObject handle, CUcontext *context)
{
    driver.cuCtxGetCurrent(context);
    *context = context_whole(*context);
    return &borders[(handle + (uintptr_t)*context / sizeof *borders) % BORDERS];
}

static void created(struct call *call)
{
    const cuTexObjectCreate_params *given = call->parameters;
    if (!call->succeeded)
        return;
    struct border border = {.handle = *given->pTexObject}, *place = border_of(border.handle, &border.context);
    memcpy(border.colour, given->pTexDesc->borderColor, sizeof border.colour);
    pthread_mutex_lock(&borders_lock);
    *place = border;
    pthread_mutex_unlock(&borders_lock);
}

// False when the texture has a border of which the colour is not known.
static bool recall_border(CUtexObject handle, CUDA_TEXTURE_DESC *sampling)
{
    CUcontext context = NULL;
    const struct border *place = border_of(handle, &context);
    pthread_mutex_lock(&borders_lock);
    struct border border = *place;
    pthread_mutex_unlock(&borders_lock);
    memcpy(sampling->borderColor, border.colour, sizeof border.colour);
    bool has_border = false;
    for (unsigned axis = 0; axis < 3; axis++)
        has_border |= sampling->addressMode[axis] == CU_TR_ADDRESS_MODE_BORDER;
    return !has_border || (border.handle == handle && border.context == context);
}

void textures_begin(void)
{
    event++;
}

static uint64_t size_of(const struct shown_array *shown)
{
    return shown->row_bytes * shown->rows * shown->slices;
}

// 0 when it is too large, or when the event uses too many.
static uint64_t show_array(CUarray array, const struct texture *texture)
{
    struct shown_array shown = {array, event, texture->pitches[1], texture->axes[1].size, texture->axes[2].size};
    uint64_t index = 0;
    while (index < ARRAYS && arrays[index].array != array)
        index++;
    index = index < ARRAYS ? index : arrays_shown++ % ARRAYS;
    if (size_of(&shown) >> ARRAY_SHIFT || (arrays[index].array != array && arrays[index].event == event))
        return 0;
    arrays[index] = shown;
    return (uint64_t)REGION_ARRAYS << REGION_SHIFT | index << ARRAY_SHIFT;
}

static bool describe(uint64_t address, struct texture *texture)
{
    uint32_t handle = (uint32_t)(address >> PAGE_BITS);
    CUDA_RESOURCE_DESC resource = {0};
    CUDA_TEXTURE_DESC sampling = {0};
    CUDA_RESOURCE_VIEW_DESC view = {0};
    CUDA_ARRAY3D_DESCRIPTOR array = {0};
    if (address >> REGION_SHIFT == REGION_SURFACES
            ? driver.cuSurfObjectGetResourceDesc(&resource, handle)
            : driver.cuTexObjectGetResourceDesc(&resource, handle) ||
                  driver.cuTexObjectGetTextureDesc(&sampling, handle) || !recall_border(handle, &sampling))
        return false;
    bool is_array = resource.resType == CU_RESOURCE_TYPE_ARRAY;
    // A view gives an array another format or extent. The call fails for an object that has none.
    if (is_array && address >> REGION_SHIFT == REGION_TEXTURES)
        driver.cuTexObjectGetResourceViewDesc(&view, handle);
    if (view.format || view.firstLayer ||
        (is_array && driver.cuArray3DGetDescriptor(&array, resource.res.array.hArray)) ||
        !texture_describe(texture, &resource, &array, &sampling))
        return false;
    texture->address = is_array ? show_array(resource.res.array.hArray, texture) : texture->address;
    return texture->address;
}

static const struct shown_array *array_at(uint64_t address, uint64_t *offset)
{
    *offset = address & ((UINT64_C(1) << ARRAY_SHIFT) - 1);
    return &arrays[(address >> ARRAY_SHIFT) % ARRAYS];
}

struct allocation textures_find(uint64_t address)
{
    uint64_t offset;
    const struct shown_array *shown = array_at(address, &offset);
    if (is_description_address(address) && offset_in_page(address) < sizeof latest && describe(address, &latest))
        return (struct allocation){page_of(address), sizeof latest, false};
    if (is_description_address(address) || shown->event != event || offset >= size_of(shown))
        return (struct allocation){0};
    return (struct allocation){address - offset, size_of(shown), false};
}

bool textures_read(void *to, uint64_t from, size_t size)
{
    if (is_description_address(from))
        return memcpy(to, (const char *)&latest + offset_in_page(from), size);
    uint64_t offset;
    const struct shown_array *shown = array_at(from, &offset);
    // Each copy is a part of one row, or whole rows of one slice.
    for (uint64_t done = 0; done < size;) {
        uint64_t row = (offset + done) / shown->row_bytes, column = (offset + done) % shown->row_bytes;
        uint64_t left = size - done, rest_of_row = shown->row_bytes - column,
                 rest_of_slice = shown->rows - row % shown->rows;
        uint64_t width = left < rest_of_row ? left : rest_of_row, rows = column ? 1 : left / width;
        rows = rows < rest_of_slice ? rows : rest_of_slice;
        CUDA_MEMCPY3D copy = {.srcXInBytes = column,
                              .srcY = row % shown->rows,
                              .srcZ = row / shown->rows,
                              .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                              .srcArray = shown->array,
                              .dstMemoryType = CU_MEMORYTYPE_HOST,
                              .dstHost = (char *)to + done,
                              .dstPitch = width,
                              .dstHeight = rows,
                              .WidthInBytes = width,
                              .Height = rows,
                              .Depth = 1};
        if (driver.cuMemcpy3D(&copy) != CUDA_SUCCESS)
            return false;
        done += width * rows;
    }
    return true;
}

const struct handler texture_handlers[] = {
    {"cuTexObjectCreate", 0, NULL, created, 0},
    {0},
};
