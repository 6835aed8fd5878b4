#include "tests/simulated/textures.h"
#include "base/memory.h"
#include "cupti/texture_form.h"
#include "event/byte_set.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/streams.h"

#include <stdatomic.h>

enum { MOST_OBJECTS = 1024 };

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    struct texture layout;
};

static struct object {
    union {
        struct texture texture;
        uint8_t bytes[PAGE_BYTES];
    } page;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
} * _Atomic objects[MOST_OBJECTS];
static _Atomic uint64_t object_count;

static struct object *object_of(uint64_t handle)
{
    return handle < MOST_OBJECTS ? objects[handle] : NULL;
}

const uint8_t *texture_page(uint64_t page)
{
    const struct object *object = is_description_address(page) ? object_of((uint32_t)(page >> PAGE_BITS)) : NULL;
    return object ? object->page.bytes : NULL;
}

static CUresult create_array(CUarray *created, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    struct CUarray_st array = {.shape = *shape};
    if (!texture_describe(&array.layout, &(CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY}, shape,
                          &(CUDA_TEXTURE_DESC){0}))
        return CUDA_ERROR_NOT_SUPPORTED;
    array.layout.address = memory_allocate(array.layout.pitches[2] * array.layout.axes[2].size, MEMORY_DEVICE);
    if (!array.layout.address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *created = memcpy(allocate(1, sizeof array), &array, sizeof array);
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate(CUarray *created, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    REPORTED(cuArray3DCreate, create_array(created, shape), created, shape);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    *shape = array->shape;
    return CUDA_SUCCESS;
}

static void point_into(CUarray array, CUmemorytype *type, CUdeviceptr *address, size_t *pitch, size_t *height)
{
    if (*type != CU_MEMORYTYPE_ARRAY)
        return;
    *type = CU_MEMORYTYPE_DEVICE;
    *address = array->layout.address;
    *pitch = array->layout.pitches[1];
    *height = array->layout.axes[1].size;
}

static CUresult copy_box(CUDA_MEMCPY3D copy)
{
    point_into(copy.srcArray, &copy.srcMemoryType, &copy.srcDevice, &copy.srcPitch, &copy.srcHeight);
    point_into(copy.dstArray, &copy.dstMemoryType, &copy.dstDevice, &copy.dstPitch, &copy.dstHeight);
    return stream_submit(NULL, (struct work){WORK_COPY, .copy = copy}) ?: stream_synchronize(NULL);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *copy)
{
    REPORTED(cuMemcpy3D, copy_box(*copy), copy);
}

static CUresult create_object(CUtexObject *created, const CUDA_RESOURCE_DESC *resource,
                              const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)
{
    struct object object = {.resource = *resource, .sampling = *sampling};
    struct CUarray_st none = {0},
                      *array = resource->resType == CU_RESOURCE_TYPE_ARRAY ? resource->res.array.hArray : &none;
    *created = ++object_count;
    if (view || *created >= MOST_OBJECTS || !texture_describe(&object.page.texture, resource, &array->shape, sampling))
        return CUDA_ERROR_NOT_SUPPORTED;
    object.page.texture.address = array->layout.address ?: object.page.texture.address;
    objects[*created] = memcpy(allocate(1, sizeof object), &object, sizeof object);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *created, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
                           const CUDA_RESOURCE_VIEW_DESC *view)
{
    REPORTED(cuTexObjectCreate, create_object(created, resource, sampling, view), created, resource, sampling, view);
}

CUresult cuSurfObjectCreate(CUsurfObject *created, const CUDA_RESOURCE_DESC *resource)
{
    return create_object(created, resource, &(CUDA_TEXTURE_DESC){0}, NULL);
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUtexObject handle)
{
    if (object_of(handle))
        *resource = object_of(handle)->resource;
    return object_of(handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUsurfObject handle)
{
    return cuTexObjectGetResourceDesc(resource, handle);
}

// The real driver leaves the border's colour out.
CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *sampling, CUtexObject handle)
{
    if (object_of(handle))
        *sampling = object_of(handle)->sampling;
    memset(sampling->borderColor, 0, sizeof sampling->borderColor);
    return object_of(handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC *view, CUtexObject handle)
{
    (void)view;
    (void)handle;
    return CUDA_ERROR_INVALID_VALUE;
}
