// Holds tcgen05.mma to plain sums on the host. The factors' values come from NVIDIA's headers, and all the rest of
// shared and tensor memory is noise. With an argument, it makes one product whose sums overflow.
#include "tensor_memory.cuh"

#include <cuda_bf16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

enum { SIDE_BYTES = 16384, A_COLUMN = 0, SCALES_OF_A = 8, SCALES_OF_B = 12, SUMS_COLUMN = 24 };
struct request { uint64_t layouts[2]; unsigned form, first_lane, adds, columns; };
using kernel = void (*)(request, const uint4 *, unsigned *);

__device__ bool is_elected() {
  unsigned elected;
  asm volatile("{.reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

template <int blocks, class Product> __device__ void multiply(request asked, const uint4 *factors, unsigned *tensor, Product product) {
  __shared__ alignas(1024) uint4 sides[2][SIDE_BYTES / 16];
  __shared__ uint64_t done;
  __shared__ unsigned place;
  for (int i = threadIdx.x; i < 2 * SIDE_BYTES / 16; i += LANES) (&sides[0][0])[i] = factors[blockIdx.x * 2 * SIDE_BYTES / 16 + i];
  start_barrier(&done);
  unsigned base = allocate<blocks>(&place, 512), lane = base + (asked.first_lane << 16);
  tensor += blockIdx.x * asked.columns * LANES;
  put_columns(base, tensor, asked.columns);
  // As in CuTe, each instruction has its own election.
  if (threadIdx.x < 32 && !blockIdx.x) {
    if (is_elected()) product(lane + SUMS_COLUMN, lane + A_COLUMN, starting_at(asked.layouts[0], sides[0]), starting_at(asked.layouts[1], sides[1]), base);
    if (is_elected()) asm volatile("tcgen05.commit.cta_group::%2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(shared_address(&done)), "h"(uint16_t(2 * blocks - 1)), "n"(blocks) : "memory");
  }
  await_first_phase(&done);
  meet();
  // The first column goes out by way of shared memory, after the release, as a library's last tile does.
  unsigned *staged = &sides[0][0].x;
  get_columns(base + 1, tensor + LANES, asked.columns - 1);
  get_columns(base, staged, 1);
  release<blocks>(base, 512);
  __syncthreads();
  tensor[threadIdx.x ^ 1] = staged[threadIdx.x ^ 1];
}

#define KERNEL(name, blocks, modifiers, a, rest) \
  __global__ __cluster_dims__(blocks) void name(request asked, const uint4 *factors, unsigned *tensor) { \
    multiply<blocks>(asked, factors, tensor, [&](unsigned sums, unsigned a_words, uint64_t a_layout, uint64_t b_layout, unsigned base) { \
      asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; tcgen05.mma.cta_group::" #blocks ".kind::" modifiers " [%0], " a ", %3, %4, " rest ";}" ::"r"(sums), \
                   "r"(a_words), "l"(a_layout), "l"(b_layout), "r"(asked.form), "r"(asked.adds), "r"(base + SCALES_OF_A), "r"(base + SCALES_OF_B), "r"(0) : "memory"); \
    }); \
  }
#define SHARED "%2"
#define TENSOR "[%1]"
#define SCALED "[%6], [%7], p"
KERNEL(halves, 1, "f16", SHARED, "p")
KERNEL(halves_held, 1, "f16.collector::a::fill", TENSOR, "{%8, %8, %8, %8}, p, 2")
KERNEL(halves_paired, 2, "f16", SHARED, "{%8, %8, %8, %8, %8, %8, %8, %8}, p")
KERNEL(words, 1, "tf32", SHARED, "p")
KERNEL(words_held_paired, 2, "tf32", TENSOR, "p")
KERNEL(bytes, 1, "f8f6f4", SHARED, "p")
KERNEL(integers, 1, "i8", SHARED, "p")
KERNEL(integers_held_paired, 2, "i8", TENSOR, "p")
KERNEL(scaled_bytes, 1, "mxf8f6f4.block_scale", SHARED, SCALED)
KERNEL(scaled_bytes_paired, 2, "mxf8f6f4.block_scale.scale_vec::1X", SHARED, SCALED)
KERNEL(nibbles_held, 1, "mxf4.block_scale", TENSOR, SCALED)
KERNEL(nibbles_paired, 2, "mxf4nvf4.block_scale.block16", SHARED, SCALED)

enum format { F16, BF16, TF32, E4M3, E5M2, E2M3, E3M2, E2M1, PAIRED_E2M1, U8, S8, F32, S32 };
const unsigned codes[] = {0, 1, 2, 0, 1, 3, 4, 5, 1, 0, 1, 1, 2}, widths[] = {16, 16, 32, 8, 8, 6, 6, 4, 4, 8, 8, 32, 32};
struct side { format type; unsigned span; bool transposed, negated; unsigned first_scale; }; // no span: in tensor memory
enum oddity { PLAIN, E4M3_SCALES, DROPS_ADDENDS, SATURATES };
struct form {
  kernel run;
  unsigned blocks, rows, columns;
  format sums;
  side sides[2];
  unsigned scales, first_lane, halvings;
  oddity odd;
};

template <class To, class From> To as(From from) {
  To to{};
  memcpy(&to, &from, std::min(sizeof to, sizeof from));
  return to;
}

unsigned code_of(format type, double value) {
  return type == F16 ? as<uint16_t>(__half(value)) : type == BF16 ? as<uint16_t>(__nv_bfloat16(value)) : type == S32 ? int(value) : as<unsigned>(float(value));
}

// Draws a code, and gives its value. They stay near 1, so that no sum is rounded.
double draw(format type, format sums, bool huge, unsigned *code) {
  if (type <= TF32) {
    double value = (int(below(9)) - 4) * (huge ? 128 : 0.5);
    // A tensor core drops the last 13 bits of a float.
    return *code = code_of(type, value) | (type == TF32 ? below(1 << 13) : 0), value;
  }
  *code = type == E4M3 ? 0x30 + (sums == F16 ? 8 * below(2) : below(16)) + 0x80 * below(2) : type == E5M2 ? 0x38 + (sums == F16 ? 4 * below(2) : below(8)) + 0x80 * below(2) : below(1 << widths[type]);
  if (type >= U8) return type == U8 ? int(*code) : int8_t(*code);
  return __half2float(type <= E5M2   ? __nv_cvt_fp8_to_halfraw(*code, type == E4M3 ? __NV_E4M3 : __NV_E5M2)
                      : type >= E2M1 ? __nv_cvt_fp4_to_halfraw(*code, __NV_E2M1)
                                     : __nv_cvt_fp6_to_halfraw(*code, type == E2M3 ? __NV_E2M3 : __NV_E3M2));
}

struct trial {
  const form &shape;
  unsigned rows = shape.rows / shape.blocks, columns = SUMS_COLUMN + shape.columns;
  bool folded = shape.blocks == 2 && rows == 64;
  bool e4m3_scales = shape.odd == E4M3_SCALES, drops_addends = shape.odd == DROPS_ADDENDS, saturates = shape.odd == SATURATES;
  std::vector<unsigned> shared = noise<unsigned>(shape.blocks * 2 * SIDE_BYTES / 4, 0, 1 << 30), tensor = noise<unsigned>(shape.blocks * columns * LANES, 0, 1 << 30, 2);

  unsigned &word(unsigned block, unsigned lane, unsigned column) { return tensor[(block * columns + column) * LANES + lane]; }
  // PTX ISA, "Data Path Layout Organization".
  unsigned lane_of(unsigned row) { return rows == 64 && !folded ? shape.first_lane + row / 16 * 32 + row % 16 : row; }

  static void put_bits(unsigned *words, unsigned first, unsigned count, unsigned bits) {
    for (unsigned i = first; i < first + count; i++, bits >>= 1) words[i / 32] = (words[i / 32] & ~(1u << i % 32)) | (bits & 1) << i % 32;
  }

  // The leading and the stride offset.
  static std::pair<unsigned, unsigned> offsets_of(const side &side) {
    if (!side.transposed) return {side.span == 16 ? 128 : 16, side.span == 16 ? 256 : 8 * side.span};
    unsigned depth = 256 / widths[side.type];
    return side.span == 16 ? std::make_pair(128u, 16 * depth) : std::make_pair(depth * side.span, (side.type == TF32 ? 4 : 8) * side.span);
  }

  void put_factor(unsigned which, unsigned block, unsigned line, unsigned k, unsigned code) {
    const side &side = shape.sides[which];
    unsigned width = widths[side.type], bit = width < 8 && side.type != PAIRED_E2M1 ? k / 16 * 128 + k % 16 * width : k * width;
    if (!side.span) {
      for (unsigned copy = 0; copy <= folded; copy++) put_bits(&word(block, lane_of(line) + 64 * copy, A_COLUMN + bit / 32), bit % 32, width, code);
      return;
    }
    unsigned along = line * width / 8, span = side.span;
    for (unsigned i = 0; i < width; i++, bit++) {
      unsigned offset = side.transposed ? along / span * (256 / width) * span + k * span + along % span + i / 8
                        : span == 16    ? line / 8 * 256 + bit / 128 * 128 + line % 8 * 16 + bit / 8 % 16
                                        : line * span + bit / 8;
      put_bits(&shared[(2 * block + which) * SIDE_BYTES / 4], 8 * swizzle(offset, span, side.transposed && side.type == TF32 ? 32 : 16) + bit % 8, 1, code >> i);
    }
  }

  double put_scale(unsigned which, unsigned line, unsigned index) {
    unsigned code = e4m3_scales ? 0x38 + 2 * below(4) : 127 + below(2), each = which ? shape.columns >> folded : rows;
    for (unsigned at = 0; at < shape.blocks * 4; at++)
      if (which ? !folded || at % 4 / 2 == line / each : at / 4 == line / each)
        put_bits(&word(at / 4, at % 4 * 32 + line % each % 32, (which ? SCALES_OF_B : SCALES_OF_A) + line % each / 32), 8 * (shape.sides[which].first_scale + index), 8, code);
    return e4m3_scales ? 1 + code % 8 / 8.0 : ldexp(1, code - 127);
  }

  std::vector<double> draw_line(unsigned which, unsigned line, bool huge) {
    const side &side = shape.sides[which];
    unsigned depth = side.type == PAIRED_E2M1 ? 64 : 256 / std::max(widths[side.type], 8u), each = (which ? shape.columns : shape.rows) / shape.blocks;
    std::vector<double> values;
    double scale = 1;
    for (unsigned k = 0, code; k < depth; k++) {
      if (shape.scales && k % (depth / shape.scales) == 0) scale = put_scale(which, line, k * shape.scales / depth);
      values.push_back(draw(side.type, shape.sums, huge, &code) * (side.negated ? -scale : scale));
      put_factor(which, line / each, line % each, k, code);
    }
    return values;
  }

  request ask() {
    request asked = {{}, saturates << 3 | shape.columns / 8 << 17 | shape.rows / 16 << 24, shape.first_lane, !drops_addends, columns};
    asked.form |= shape.scales ? shape.sides[1].first_scale << 4 | !e4m3_scales << 23 | shape.sides[0].first_scale << 29 : codes[shape.sums] << 4;
    for (unsigned which = 0; which < 2; which++) {
      const side &side = shape.sides[which];
      asked.form |= codes[side.type] << (7 + 3 * which) | side.negated << (13 + which) | side.transposed << (15 + which);
      asked.layouts[which] = descriptor_of(side.span, offsets_of(side).first, offsets_of(side).second, side.transposed && side.type == TF32);
    }
    return asked;
  }

  unsigned &sum_at(unsigned row, unsigned column) {
    unsigned each = shape.columns >> folded;
    return word(row / rows, lane_of(row % rows) + column / each * 64, SUMS_COLUMN + column % each);
  }

  bool agrees(bool huge) {
    std::vector<std::vector<double>> lines[2];
    for (unsigned at = 0; at < shape.rows + shape.columns; at++) lines[at >= shape.rows].push_back(draw_line(at >= shape.rows, at < shape.rows ? at : at - shape.rows, huge));
    auto addend = [&](unsigned at) { return at % 7 * 4.0 + (saturates ? (at % 2 ? 1 : -1) * (INT32_MAX - 1000.0) : 0); };
    for (unsigned at = 0; at < shape.rows * shape.columns; at++) sum_at(at % shape.rows, at / shape.rows) = code_of(shape.sums, addend(at));
    unsigned *on_device = upload(tensor);
    shape.run<<<shape.blocks, LANES>>>(ask(), (uint4 *)upload(shared), on_device);
    for (unsigned at = 0; at < shape.rows * shape.columns; at++) {
      double sum = drops_addends ? 0 : addend(at) / (1 << shape.halvings);
      for (unsigned k = 0; k < lines[0][0].size(); k++) sum += lines[0][at % shape.rows][k] * lines[1][at / shape.rows][k];
      sum_at(at % shape.rows, at / shape.rows) = code_of(shape.sums, fmax(fmin(sum, INT32_MAX), INT32_MIN));
    }
    return download(on_device, tensor.size()) == tensor;
  }
};

const form forms[] = {
    {halves, 1, 128, 16, F16, {{F16, 16}, {F16, 32}}},
    {halves, 1, 128, 256, F32, {{BF16, 128}, {BF16, 64, false, true}}},
    {halves, 1, 64, 24, F32, {{F16, 64, true, true}, {F16, 16, true}}, 0, 16},
    {halves, 1, 128, 128, F32, {{F16, 128, true}, {F16, 32, true}}, 0, 0, 0, DROPS_ADDENDS},
    {halves_held, 1, 64, 8, F32, {{BF16}, {BF16, 128}}, 0, 16, 2},
    {halves_held, 1, 128, 40, F16, {{F16, 0, false, true}, {F16, 128}}, 0, 0, 2},
    {halves_paired, 2, 256, 48, F32, {{F16, 128}, {F16, 64}}},
    {halves_paired, 2, 128, 64, F32, {{BF16, 64, true}, {BF16, 64, true}}},
    {words, 1, 128, 32, F32, {{TF32, 128}, {TF32, 16}}},
    {words, 1, 128, 64, F32, {{TF32, 128, true}, {TF32, 128, true, true}}},
    {words_held_paired, 2, 128, 32, F32, {{TF32}, {TF32, 32}}},
    {bytes, 1, 128, 32, F32, {{E4M3, 128, true}, {E5M2, 32, true}}},
    {bytes, 1, 64, 16, F16, {{E5M2, 32}, {E4M3, 16, false, true}}},
    {bytes, 1, 128, 16, F32, {{E2M1, 128, false, true}, {E3M2, 128}}},
    {bytes, 1, 64, 16, F32, {{E2M3, 16}, {E4M3, 64}}},
    {integers, 1, 128, 32, S32, {{S8, 64}, {U8, 16, true}}},
    {integers, 1, 64, 8, S32, {{U8, 32, true}, {S8, 128}}, 0, 0, 0, SATURATES},
    {integers_held_paired, 2, 256, 32, S32, {{S8}, {S8, 64}}},
    {scaled_bytes, 1, 128, 72, F32, {{E4M3, 128, false, false, 3}, {E2M1, 128, false, false, 1}}, 1},
    {scaled_bytes_paired, 2, 256, 96, F32, {{E2M3, 128, false, false, 2}, {E5M2, 16, true}}, 1},
    {scaled_bytes_paired, 2, 128, 128, F32, {{E4M3, 32}, {E4M3, 32, false, false, 2}}, 1},
    {nibbles_held, 1, 128, 40, F32, {{PAIRED_E2M1, 0, false, false, 2}, {PAIRED_E2M1, 64, false, true}}, 2},
    {nibbles_paired, 2, 256, 64, F32, {{PAIRED_E2M1, 128}, {PAIRED_E2M1, 128}}, 4, 0, 0, E4M3_SCALES},
    {nibbles_paired, 2, 128, 64, F32, {{PAIRED_E2M1, 32, false, true}, {PAIRED_E2M1, 16}}, 4},
};

int main(int count, char **) {
  if (count > 1) return trial{{halves_paired, 2, 256, 16, F16, {{F16, 32}, {F16, 32}}}}.agrees(true), 0;
  int agreeing = 0;
  for (const form &form : forms)
    if (trial{form}.agrees(false)) agreeing++;
    else printf("form %td differs\n", &form - forms);
  printf("%d of %zu agree\n", agreeing, std::size(forms));
}
