// A stand-in for the CUDA driver, which runs the kernels' own source on the host, one thread after
// another. It is stricter than a device: fresh memory holds junk, a buffer ends at a page that
// faults, and blocks run from last to first. It has only functions that CUDA 12.0 has.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct __attribute__((aligned(16))) {
    unsigned long long x, y;
} ulonglong2;

static __thread struct {
    unsigned x;
} threadIdx, blockIdx, gridDim;

#define __ldg(pointer) (*(pointer))
#define atomicAdd(pointer, value) (*(pointer) += (value))
#define atomicMin(pointer, value) (*(pointer) = (value) < *(pointer) ? (value) : *(pointer))

#include "../../kernels/kernels.cu"

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_CONTEXT = 201, NOT_FOUND = 500 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MEMORY_POOLS = 115 };

// VAST has room for anything, and so runs only the first and last block of a grid.
enum { USUAL, TOO_OLD, WITHOUT_POOLS, VAST, DEVICES };
static const size_t LARGEST_BUFFER = 256 << 20;

static int contexts[DEVICES];
static __thread int *current;
#define NEED_CONTEXT if (!current) return INVALID_CONTEXT
#define DEVICE_IN_USE (current - contexts)

// The tests' controls. Each affects only the calling thread.
static __thread int driver_version = 12000, has_devices = 1, allocations_left = -1;
void simulate_machine(int version, int devices) { driver_version = version, has_devices = devices; }
void simulate_memory_for(int allocations) { allocations_left = allocations; }

int cuInit(unsigned flags) { return flags ? INVALID_VALUE : has_devices ? OK : NO_DEVICE; }
int cuDriverGetVersion(int *version) { return *version = driver_version, OK; }
int cuGetErrorString(int error, const char **text) { return *text = "simulated failure", OK; }
int cuDeviceGetCount(int *count) { return *count = DEVICES, OK; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceGetName(char *name, int len, int device) {
    return snprintf(name, len, "host simulator %d", device), OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case CAPABILITY_MAJOR: return *value = 7, OK;
    case CAPABILITY_MINOR: return *value = device == TOO_OLD ? 0 : 5, OK;
    case MEMORY_POOLS: return *value = device != WITHOUT_POOLS, OK;
    default: return INVALID_VALUE;
    }
}

int cuDevicePrimaryCtxRetain(int **context, int device) { return *context = contexts + device, OK; }
int cuDevicePrimaryCtxRelease_v2(int device) { return OK; }
int cuCtxGetCurrent(int **context) { return *context = current, OK; }
int cuCtxSetCurrent(int *context) { return current = context, OK; }

// A stream is the count of the buffers allocated on it and not yet freed.
int cuStreamCreate(long **stream, unsigned flags) { NEED_CONTEXT; return *stream = calloc(1, sizeof(long)), OK; }
int cuStreamDestroy_v2(long *stream) { return free(stream), OK; }
int cuStreamSynchronize(long *stream) { NEED_CONTEXT; return OK; }

int cuEventCreate(double **event, unsigned flags) { NEED_CONTEXT; return *event = malloc(sizeof(double)), OK; }
int cuEventDestroy_v2(double *event) { return free(event), OK; }
int cuEventSynchronize(double *event) { return OK; }
int cuEventElapsedTime(float *millis, double *start, double *end) { return *millis = *end - *start, OK; }
int cuEventRecord(double *event, long *stream) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return *event = now.tv_sec * 1e3 + now.tv_nsec / 1e6, OK;
}

// A mapping is a page that holds its size, the buffer pushed to the end of its pages, and the guard.
int cuMemAlloc_v2(u64 *address, size_t len) {
    NEED_CONTEXT;
    if (len == 0) return INVALID_VALUE;
    if (allocations_left == 0 || (len > LARGEST_BUFFER && DEVICE_IN_USE != VAST)) return OUT_OF_MEMORY;
    allocations_left -= allocations_left > 0;
    size_t page = sysconf(_SC_PAGESIZE), size = (len + page - 1) / page * page + 2 * page;
    char *start = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return OUT_OF_MEMORY;
    mprotect(start + size - page, page, PROT_NONE);
    *(size_t *)start = size;
    *address = (u64)(start + size - page - len);
    if (DEVICE_IN_USE != VAST) memset((void *)*address, 0xa5, len);
    return OK;
}

int cuMemFree_v2(u64 address) {
    NEED_CONTEXT;
    size_t page = sysconf(_SC_PAGESIZE), *start = (size_t *)(address / page * page - page);
    return munmap(start, *start) ? INVALID_VALUE : OK;
}

int cuMemAllocAsync(u64 *address, size_t len, long *stream) {
    int error = current == contexts + WITHOUT_POOLS ? INVALID_VALUE : cuMemAlloc_v2(address, len);
    if (!error && stream) __atomic_add_fetch(stream, 1, __ATOMIC_SEQ_CST);
    return error;
}

// A pool counts the calls that have emptied it. It must be told to keep memory before it is used.
typedef struct { int device, trims; u64 threshold; } Pool;
typedef struct { int allocation_type, handle_types, location_type, location_id; } PoolProperties;
enum { PINNED = 1, ON_DEVICE = 1, RELEASE_THRESHOLD = 4 };
static __thread Pool *latest_pool;
int simulated_trims(void) { return latest_pool->trims; }

int cuMemPoolCreate(Pool **pool, const PoolProperties *properties) {
    int device = properties->location_id;
    if (properties->allocation_type != PINNED || properties->location_type != ON_DEVICE) return INVALID_VALUE;
    if (properties->handle_types != 0 || device == WITHOUT_POOLS) return INVALID_VALUE;
    *pool = latest_pool = calloc(1, sizeof(Pool));
    return (*pool)->device = device, OK;
}

int cuMemPoolSetAttribute(Pool *pool, int attribute, u64 *value) {
    return attribute == RELEASE_THRESHOLD ? (pool->threshold = *value, OK) : INVALID_VALUE;
}

int cuMemPoolTrimTo(Pool *pool, size_t kept) { return pool->trims += kept == 0, OK; }
int cuMemPoolDestroy(Pool *pool) { return free(pool), OK; }

int cuMemAllocFromPoolAsync(u64 *address, size_t len, Pool *pool, long *stream) {
    NEED_CONTEXT;
    if (pool->device != DEVICE_IN_USE || pool->threshold != ~0ull) return INVALID_VALUE;
    return cuMemAllocAsync(address, len, stream);
}

int cuMemFreeAsync(u64 address, long *stream) {
    int error = cuMemFree_v2(address);
    if (!error && stream) __atomic_sub_fetch(stream, 1, __ATOMIC_SEQ_CST);
    return error;
}

static int copy(void *target, const void *source, size_t len) { NEED_CONTEXT; return memcpy(target, source, len), OK; }
int cuMemcpyHtoDAsync_v2(u64 to, const void *from, size_t len, long *stream) { return copy((void *)to, from, len); }
int cuMemcpyDtoHAsync_v2(void *to, u64 from, size_t len, long *stream) { return copy(to, (void *)from, len); }
int cuMemcpyDtoDAsync_v2(u64 to, u64 from, size_t len, long *stream) { return copy((void *)to, (void *)from, len); }
int cuMemsetD8Async(u64 to, unsigned char byte, size_t len, long *stream) {
    NEED_CONTEXT;
    return memset((void *)to, byte, len), OK;
}

#define EACH_KERNEL(X)                                                                             \
    X(assemble, AssembleArgs) X(convert, ConvertArgs) X(unpack, UnpackArgs) X(patch, PatchArgs)    \
    X(intersect, IntersectArgs) X(add_128, AddArgs) X(add_128_to_256, AddArgs) X(add_256, AddArgs) \
    X(add_any, AddArgs) X(sum, SumArgs)

#define THUNK(name, Args) static void run_##name(void *args) { name(*(Args *)args); }
EACH_KERNEL(THUNK)

int cuModuleLoadData(char **module, const char *ptx) { NEED_CONTEXT; return *module = strdup(ptx), OK; }
int cuModuleUnload(char *module) { return free(module), OK; }

// A kernel is found only if the PTX has it, with an argument of the size that it has here.
int cuModuleGetFunction(void (**function)(void *), const char *ptx, const char *wanted) {
    char parameter[80];
#define FIND(name, Args)                                                        \
    snprintf(parameter, sizeof parameter, " " #name "_param_0[%zu]", sizeof(Args)); \
    if (!strcmp(wanted, #name) && strstr(ptx, parameter)) return *function = run_##name, OK;
    EACH_KERNEL(FIND)
    return NOT_FOUND;
}

int cuLaunchKernel(void (*function)(void *), unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   long *stream, void **parameters, void **extra) {
    NEED_CONTEXT;
    if (blocks == 0 || blocks > 0x7fffffff || threads != THREADS) return INVALID_VALUE;
    if (grid_y * grid_z * block_y * block_z != 1) return INVALID_VALUE;
    gridDim.x = blocks;
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) function(parameters[0]);
        if (DEVICE_IN_USE == VAST && blockIdx.x > 1) blockIdx.x = 1;
    }
    return OK;
}
