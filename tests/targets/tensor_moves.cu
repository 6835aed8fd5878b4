// Blackwell's ways to move data, against the host: each shape of tensor memory's loads, stores and copies; ldmatrix and
// stmatrix of bytes; the copy engine's small floats, wide atoms, pairs and masks; and cluster launch control.
#include "tensor_memory.cuh"

#include <cuda.h>
#include <functional>

enum { COLUMNS = 32, WORDS = COLUMNS * LANES, BYTES = 4 * WORDS };
const std::vector<unsigned> input = [] {
  std::vector<unsigned> words(WORDS);
  for (unsigned &word : words) word = below(1 << 16) << 16 | below(1 << 16);
  return words;
}();
int agreeing, tried;

void expect(const char *name, const unsigned *on_device, const std::vector<unsigned> &wanted) {
  tried++;
  if (download(on_device, wanted.size()) == wanted) agreeing++;
  else printf("%s differs\n", name);
}

unsigned input_bits(unsigned first, unsigned count) {
  return (uint64_t(input[(first / 32 + 1) % WORDS]) << 32 | input[first / 32]) >> first % 32 & ((1ull << count) - 1);
}

// Loads eight registers from one allocation, and stores them to another in the same shape.
#define ACCESS(name, shape, packing, unpacking, after, before) \
  __global__ void name(const unsigned *in, unsigned *out) { \
    __shared__ unsigned places[2]; \
    unsigned from = allocate<1>(&places[0], COLUMNS), to = allocate<1>(&places[1], COLUMNS), r[8]; \
    if (threadIdx.x < 32) asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"); \
    put_columns(from, in, COLUMNS); \
    put_columns(to, out, COLUMNS); \
    asm volatile("tcgen05.ld.sync.aligned." shape packing ".b32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8]" after "; tcgen05.wait::ld.sync.aligned;" \
                 "tcgen05.st.sync.aligned." shape unpacking ".b32 [%9], " before "{%0,%1,%2,%3,%4,%5,%6,%7};" \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]), "=r"(r[4]), "=r"(r[5]), "=r"(r[6]), "=r"(r[7]) \
                 : "r"(of_own_warp(from) + (shape[0] == '1' ? 16 << 16 : 0)), "r"(of_own_warp(to))); \
    meet(); \
    get_columns(to, out, COLUMNS); \
    for (int i = 0; i < 8; i++) out[WORDS + 8 * threadIdx.x + i] = r[i]; \
    release<1>(from, COLUMNS), release<1>(to, COLUMNS); \
  }
ACCESS(rows, "32x32b.x8", "", "", "", "")
ACCESS(packed_rows, "32x32b.x8", ".pack::16b", ".unpack::16b", "", "")
ACCESS(pairs, "16x64b.x8", "", "", "", "")
ACCESS(packed_pairs, "16x64b.x8", ".pack::16b", ".unpack::16b", "", "")
ACCESS(quads, "16x128b.x4", "", "", "", "")
ACCESS(wide_quads, "16x256b.x2", "", "", "", "")
ACCESS(packed_wide_quads, "16x256b.x2", ".pack::16b", ".unpack::16b", "", "")
ACCESS(split_rows, "16x32bx2.x8", "", "", ", 11", "11, ")

// For a lane and a word of the shape: the thread times 8, plus the register; or -1.
using holder = std::function<int(int, int)>;

void try_access(const char *name, void (*kernel)(const unsigned *, unsigned *), int lanes, bool packs, holder holder_of) {
  std::vector<unsigned> wanted(WORDS + 8 * LANES);
  for (int at = 0; at < WORDS; at++) {
    int column = at / LANES, warp = at % LANES / 32, lane = at % 32, held = lane < lanes ? holder_of(lane, column >> packs) : -1;
    if (held < 0) continue;
    wanted[at] = input[at + 32 - lanes] & (packs ? 0xffff : ~0u);
    wanted[WORDS + 8 * 32 * warp + held] |= wanted[at] << (packs ? column % 2 * 16 : 0);
  }
  unsigned *out = filled(wanted.size(), 0u);
  kernel<<<1, LANES>>>(upload(input), out);
  expect(name, out, wanted);
}

void try_accesses() {
  holder of_rows = [](int lane, int word) { return word < 8 ? 8 * lane + word : -1; };
  holder of_pairs = [](int lane, int word) { return word < 16 ? 8 * (lane % 8 * 4 + word % 2 * 2 + lane / 8) + word / 2 : -1; };
  holder of_wide_quads = [](int lane, int word) { return word < 16 ? 8 * (lane % 8 * 4 + word % 8 / 2) + word / 8 * 4 + lane / 8 * 2 + word % 2 : -1; };
  try_access("32x32b", rows, 32, false, of_rows);
  try_access("32x32b, packed", packed_rows, 32, true, of_rows);
  try_access("16x64b", pairs, 16, false, of_pairs);
  try_access("16x64b, packed", packed_pairs, 16, true, of_pairs);
  try_access("16x128b", quads, 16, false, [](int lane, int word) { return word < 16 ? 8 * (lane % 8 * 4 + word % 4) + word / 4 * 2 + lane / 8 : -1; });
  try_access("16x256b", wide_quads, 16, false, of_wide_quads);
  try_access("16x256b, packed", packed_wide_quads, 16, true, of_wide_quads);
  try_access("16x32bx2", split_rows, 16, false, [](int lane, int word) { return word < 22 && word % 11 < 8 ? 8 * (word / 11 * 16 + lane) + word % 11 : -1; });
}

// Each block's shared memory has the input plus its number.
#define COPY(name, blocks, shape) \
  __global__ __cluster_dims__(blocks) void name(const unsigned *in, uint64_t layout, unsigned *out) { \
    __shared__ alignas(1024) unsigned words[WORDS]; \
    __shared__ uint64_t done; \
    __shared__ unsigned place; \
    for (int i = threadIdx.x; i < WORDS; i += LANES) words[i] = in[i] + blockIdx.x; \
    start_barrier(&done); \
    unsigned base = allocate<blocks>(&place, COLUMNS); \
    put_columns(base, out += blockIdx.x * 12 * LANES, 12); \
    if (!threadIdx.x && !blockIdx.x) \
      asm volatile("tcgen05.cp.cta_group::" #blocks "." shape " [%0+4], %1; tcgen05.commit.cta_group::" #blocks ".mbarrier::arrive::one.shared::cluster.b64 [%2];" ::"r"(base), \
                   "l"(starting_at(layout, words)), "r"(shared_address(&done)) : "memory"); \
    if (!blockIdx.x) await_first_phase(&done); \
    meet(); \
    get_columns(base, out, 12); \
    release<blocks>(base, COLUMNS); \
  }
COPY(copy_wide, 1, "128x256b")
COPY(copy_narrow, 1, "128x128b")
COPY(copy_to_alternate_warps, 1, "64x128b.warpx2::02_13")
COPY(copy_to_neighbours, 1, "64x128b.warpx2::01_23")
COPY(copy_to_all, 2, "32x128b.warpx4")

// `quarters` says which 32 rows each warp gets.
void try_copy(const char *name, void (*kernel)(const unsigned *, uint64_t, unsigned *), int blocks, int count, unsigned span, std::vector<int> quarters) {
  std::vector<unsigned> wanted(blocks * 12 * LANES);
  for (int at = 0; at < blocks * count * LANES; at++) {
    int block = at / LANES / count, column = at / LANES % count, row = quarters[at % LANES / 32] * 32 + at % 32;
    wanted[(block * 12 + 4 + column) * LANES + at % LANES] = input[swizzle(row * span + 4 * column, span) / 4] + block;
  }
  unsigned *out = filled(wanted.size(), 0u);
  kernel<<<blocks, LANES>>>(upload(input), descriptor_of(span, 16, 8 * span), out);
  expect(name, out, wanted);
}

// Lane n names the row at byte 16n. The first 512 bytes of the output are stmatrix's.
__global__ void move_matrices(const uint4 *in, uint4 *out) {
  __shared__ uint4 rows[32];
  uint4 r;
  rows[threadIdx.x] = in[threadIdx.x];
  __syncwarp();
#define LOAD(index, form) \
  asm volatile("ldmatrix.sync.aligned." form " {%0,%1,%2,%3}, [%4];" : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "r"(shared_address(&rows[threadIdx.x])) : "memory"); \
  out[32 * index + threadIdx.x] = r;
  LOAD(1, "m8n16.x4.shared.b8x16.b4x16_p64")
  LOAD(2, "m8n16.x4.shared.b8x16.b6x16_p32")
  LOAD(3, "m16n16.x2.trans.shared.b8x16.b4x16_p64")
  LOAD(4, "m16n16.x2.trans.shared.b8x16.b6x16_p32")
  LOAD(5, "m16n16.x2.trans.shared.b8")
  r = in[threadIdx.x];
  __syncwarp();
  asm volatile("stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [%4], {%0,%1,%2,%3};" ::"r"(r.x), "r"(r.y), "r"(r.z), "r"(r.w), "r"(shared_address(&rows[threadIdx.x])) : "memory");
  __syncwarp();
  out[threadIdx.x] = rows[threadIdx.x];
}

void try_matrices() {
  std::vector<unsigned> wanted(6 * 128);
  auto *bytes = (uint8_t *)wanted.data();
  for (int at = 0; at < 512; at++) {
    int row = at / 16, column = at % 16;
    bytes[at] = input_bits(8 * (16 * (column % 8 * 4 + row % 8 / 2) + row / 8 * 4 + column / 8 * 2 + row % 2), 8);
    for (int form = 1; form < 6; form++) {
      int bits = form == 5 ? 8 : form % 2 ? 4 : 6;
      int place = form < 3 ? 16 * (row % 8 * 4 + column / 4) + row / 8 * 4 + column % 4 : 16 * (column % 8 * 4 + row % 16 / 4) + row / 16 * 8 + column / 8 * 4 + row % 4;
      bytes[512 * form + place] = input_bits(128 * row + column * bits, bits);
    }
  }
  unsigned *out = filled(wanted.size(), 0u);
  move_matrices<<<1, 32>>>((uint4 *)upload(input), (uint4 *)out);
  expect("ldmatrix and stmatrix", out, wanted);
}

// The odd block fetches a box for both, and tells the even one's mbarrier, which it names as CUTLASS does.
__global__ __cluster_dims__(2) void fetch_box(const __grid_constant__ CUtensorMap map, int x, unsigned bytes, unsigned *out) {
  __shared__ alignas(1024) unsigned box[256];
  __shared__ uint64_t full;
  box[threadIdx.x] = box[LANES + threadIdx.x] = 0;
  start_barrier(&full);
  meet();
  if (!threadIdx.x && blockIdx.x)
    asm volatile("cp.async.bulk.tensor.2d.cta_group::2.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%2, 1}], [%3], 3;" ::"r"(shared_address(box)),
                 "l"(&map), "r"(x), "r"(shared_address(&full) & ~(1 << 24)) : "memory");
  if (!threadIdx.x && !blockIdx.x) asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&full)), "r"(2 * bytes) : "memory");
  if (!blockIdx.x) await_first_phase(&full);
  meet();
  for (int i = threadIdx.x; i < 256; i += LANES) out[256 * blockIdx.x + i] = box[i];
}

// The box has 8 rows of 128 bytes in shared memory, of which `filled_bytes` in each 16 come from the tensor.
void try_box(const char *name, CUtensorMapDataType type, unsigned bits, unsigned filled_bytes, unsigned atom) {
  const unsigned count = 64 * filled_bytes / bits, pitch = 384, box[] = {count, 8}, steps[] = {1, 1};
  const cuuint64_t sizes[] = {2 * count, 8}, strides[] = {pitch};
  CUtensorMap map;
  must(cudaError_t(cuTensorMapEncodeTiled(&map, type, 2, upload(input), sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                          atom == 32 ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B : CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)));
  std::vector<unsigned> wanted(512);
  // The last row lies outside the tensor.
  for (unsigned at = 0; at < 7 * 128; at += 4)
    if (at % 16 < filled_bytes)
      wanted[swizzle(at, 128, atom) / 4] = wanted[256 + swizzle(at, 128, atom) / 4] = input[((at / 128 + 1) * pitch + (8 + at % 128 / 16) * filled_bytes + at % 16) / 4];
  unsigned *out = filled(wanted.size(), 0u);
  fetch_box<<<2, LANES>>>(map, count, 64 * filled_bytes, out);
  expect(name, out, wanted);
}

__global__ void store_some_bytes(const unsigned *in, uint16_t mask, unsigned *out) {
  __shared__ alignas(16) unsigned words[32];
  words[threadIdx.x] = in[threadIdx.x];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (!threadIdx.x)
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 128, %2; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out),
                 "r"(shared_address(words)), "h"(mask) : "memory");
}

void try_mask(uint16_t mask) {
  std::vector<unsigned> wanted(32);
  for (int at = 0; at < 128; at++) ((uint8_t *)wanted.data())[at] = mask >> at % 16 & 1 ? input_bits(8 * at, 8) : 0;
  unsigned *out = filled(wanted.size(), 0u);
  store_some_bytes<<<1, 32>>>(upload(input), mask, out);
  expect("a mask of bytes", out, wanted);
}

// Each block's work is done once, by itself or by one that took it over.
__global__ __cluster_dims__(2) void take_over_work(unsigned *out) {
  __shared__ uint4 answer;
  __shared__ uint64_t answered;
  for (unsigned first = blockIdx.x & ~1, found = true; found; meet()) {
    if (!threadIdx.x) answer = {1, 1, 1, 1}, out[first + blockIdx.x % 2] += 1 + first;
    start_barrier(&answered);
    if (!threadIdx.x) asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;" ::"r"(shared_address(&answered)) : "memory");
    meet();
    if (!threadIdx.x && blockIdx.x % 2 == 0)
      asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [%0], [%1];" ::"r"(shared_address(&answer)),
                   "r"(shared_address(&answered)) : "memory");
    await_first_phase(&answered);
    asm volatile("{.reg .b128 h; .reg .pred p; ld.shared.b128 h, [%2]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, h; selp.u32 %0, 1, 0, p;"
                 "@p clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%1, _, _, _}, h;}" : "=r"(found), "+r"(first) : "r"(shared_address(&answer)) : "memory");
  }
}

int main() {
  try_accesses();
  try_copy("128x256b", copy_wide, 1, 8, 128, {0, 1, 2, 3});
  try_copy("128x128b", copy_narrow, 1, 4, 32, {0, 1, 2, 3});
  try_copy("02_13", copy_to_alternate_warps, 1, 4, 64, {0, 1, 0, 1});
  try_copy("01_23", copy_to_neighbours, 1, 4, 16, {0, 0, 1, 1});
  try_copy("warpx4", copy_to_all, 2, 4, 16, {0, 0, 0, 0});
  try_matrices();
  try_box("fp4", CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 4, 16, 16);
  try_box("padded fp4", CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 4, 8, 16);
  try_box("padded fp6", CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, 6, 12, 16);
  try_box("wide atoms", CU_TENSOR_MAP_DATA_TYPE_UINT32, 32, 16, 32);
  try_mask(0xb7f6);
  unsigned *out = filled(6, 0u);
  take_over_work<<<6, LANES>>>(out);
  expect("cluster launch control", out, {1, 1, 3, 3, 5, 5});
  printf("%d of %d agree\n", agreeing, tried);
}
