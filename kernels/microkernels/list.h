// The list of microkernels. Dispatch, the cost model, the tests and plans for other CPUs all read
// it, and the code in per_isa/ takes its tiles from it. A new instruction set is its rows here, and
// a line in per_isa/CMakeLists.txt that compiles its sources into the namespace that they name.
#pragma once

#include "kernels/core/features.h"
#include "kernels/microkernels/table.h"

// clang-format off

// The general tables. Within an architecture, the widest is first.
#define STROP_TABLE_ROWS(ROW)                                                                  \
  /*  namespace  name      features          lanes  speed */                                   \
  ROW(avx512,    "avx512", feature::kAvx512, 16,    1)                                         \
  ROW(avx2,      "avx2",   feature::kAvx2,   8,     0.98)                                      \
  ROW(sse4,      "sse4",   feature::kSse4,   4,     0.6) /* It has no FMA. */                  \
  ROW(neon,      "neon",   feature::kNeon,   4,     1)                                         \
  ROW(neon32,    "neon",   feature::kNeon32, 4,     1)                                         \
  ROW(simd128,   "simd128", feature::kSimd128, 4,   0.6)

// The GEMM microkernels. Each joins the table with as many lanes, and replaces an earlier row of
// its type there. Its function is Gemm<type> in its namespace.
#define STROP_GEMM_ROWS(ROW)                                                                       \
  /*  namespace    features              type   lanes  NR  signed input  rate  k-group  rows */    \
  ROW(sse4,        feature::kSse4,       F32,   4,     2,  true,         1,    4,       24)        \
  ROW(sse4,        feature::kSse4,       Int16, 4,     2,  true,         1.5F, 4,       24)        \
  ROW(avx2,        feature::kAvx2,       F32,   8,     3,  true,         1,    4,       24)        \
  ROW(avx2,        feature::kAvx2,       Int16, 8,     2,  true,         1.5F, 4,       24)        \
  ROW(avx_vnni,    feature::kAvxVnni,    Int16, 8,     2,  true,         2,    4,       24)        \
  ROW(avx_vnni,    feature::kAvxVnni,    Int8,  8,     2,  false,        4,    4,       24)        \
  ROW(avx512,      feature::kAvx512,     F32,   16,    4,  true,         1,    4,       24)        \
  ROW(avx512,      feature::kAvx512,     Int16, 16,    4,  true,         1.5F, 4,       24)        \
  ROW(avx512_vnni, feature::kAvx512Vnni, Int16, 16,    4,  true,         2,    4,       24)        \
  ROW(avx512_vnni, feature::kAvx512Vnni, Int8,  16,    4,  false,        4,    4,       24)        \
  ROW(neon,        feature::kNeon,       F32,   4,     4,  true,         1,    4,       40)        \
  ROW(neon,        feature::kNeon,       Int8,  4,     4,  true,         1.6F, 4,       40)        \
  ROW(neon_fp16,   feature::kNeonFp16,   F16,   4,     4,  true,         2,    2,       40)        \
  ROW(neon_dot,    feature::kNeonDot,    Int8,  4,     4,  true,         4,    4,       40)        \
  ROW(neon_i8mm,   feature::kNeonI8mm,   Int8,  4,     4,  true,         7,    8,       48)        \
  ROW(neon_bf16,   feature::kNeonBf16,   BF16,  4,     4,  true,         3,    8,       48)        \
  ROW(neon32,      feature::kNeon32,     F32,   4,     2,  true,         1,    4,       24)        \
  ROW(neon32,      feature::kNeon32,     Int8,  4,     2,  true,         1.6F, 4,       24)        \
  ROW(simd128,     feature::kSimd128,    F32,   4,     2,  true,         1,    4,       24)        \
  ROW(simd128,     feature::kSimd128,    Int16, 4,     2,  true,         1.5F, 4,       24)

// These take the place of the rows above on a Cortex-A55, and read the same packed weights.
#define STROP_A55_GEMM_ROWS(ROW)                                                                   \
  ROW(neon_a55,    feature::kNeonDot,    F32,   4,     4,  true,         1,    4,       40)        \
  ROW(neon_a55,    feature::kNeonDot,    F16,   4,     4,  true,         2,    2,       40)        \
  ROW(neon_a55,    feature::kNeonDot,    Int8,  4,     4,  true,         4,    4,       40)

// The depthwise microkernels, which join the tables in the same way. Each is Depthwise<type>.
#define STROP_DEPTHWISE_ROWS(ROW)                                                                  \
  /*  namespace    features              type         lanes  channels  tap cost */                 \
  ROW(sse4,        feature::kSse4,       F32,         4,     4,        1.3F)                       \
  ROW(sse4,        feature::kSse4,       Int8InPairs, 4,     4,        1.3F)                       \
  ROW(avx2,        feature::kAvx2,       F32,         8,     8,        1.3F)                       \
  ROW(avx2,        feature::kAvx2,       Int8InPairs, 8,     8,        1.3F)                       \
  ROW(avx_vnni,    feature::kAvxVnni,    Int8InPairs, 8,     8,        1)                          \
  ROW(avx_vnni,    feature::kAvxVnni,    Int8,        8,     8,        0.6F)                       \
  ROW(avx512,      feature::kAvx512,     F32,         16,    16,       1.3F)                       \
  ROW(avx512,      feature::kAvx512,     Int8InPairs, 16,    16,       1.3F)                       \
  ROW(avx512_vnni, feature::kAvx512Vnni, Int8InPairs, 16,    16,       1)                          \
  ROW(avx512_vnni, feature::kAvx512Vnni, Int8,        16,    8,        0.3F)                       \
  ROW(neon,        feature::kNeon,       F32,         4,     4,        1.5F)                       \
  ROW(neon,        feature::kNeon,       Int8InInt16, 4,     8,        2.7F)                       \
  ROW(neon_fp16,   feature::kNeonFp16,   F16,         4,     8,        1.5F)                       \
  ROW(neon_dot,    feature::kNeonDot,    Int8,        4,     8,        1.4F)                       \
  ROW(neon32,      feature::kNeon32,     F32,         4,     4,        1.5F)                       \
  ROW(neon32,      feature::kNeon32,     Int8InInt16, 4,     8,        2.7F)                       \
  ROW(simd128,     feature::kSimd128,    F32,         4,     4,        1.3F)                       \
  ROW(simd128,     feature::kSimd128,    Int8InPairs, 4,     4,        1.3F)

// The microkernels for block-quantized weights, which join the tables in the same way. A run is as
// long as 16-bit accumulators allow, or else long enough to hide its scaling.
#define STROP_BLOCK_ROWS(ROW)                                                                      \
  /*  namespace    features              lanes  NR  MR  chunks in a run  rate */                   \
  ROW(sse4,        feature::kSse4,       4,     2,  4,  2,               3)                        \
  ROW(avx2,        feature::kAvx2,       8,     2,  4,  2,               2.5F)                     \
  ROW(avx_vnni,    feature::kAvxVnni,    8,     2,  6,  16,              3)                        \
  ROW(avx512,      feature::kAvx512,     16,    2,  8,  2,               1.6F)                     \
  ROW(avx512_vnni, feature::kAvx512Vnni, 16,    2,  8,  16,              3)                        \
  ROW(neon,        feature::kNeon,       4,     4,  2,  2,               1.3F)                     \
  ROW(neon_dot,    feature::kNeonDot,    4,     4,  4,  16,              2.7F)                     \
  ROW(neon_i8mm,   feature::kNeonI8mm,   4,     4,  4,  16,              3.7F)                     \
  ROW(neon32,      feature::kNeon32,     4,     2,  2,  2,               1.3F)                     \
  ROW(simd128,     feature::kSimd128,    4,     2,  2,  16,              1.3F)

// clang-format on

namespace strop::simd {

// The other fields are as in MicrokernelTable.
struct TableRow {
  const char* name;
  Features features;
  int lanes;
  double speed;
};

// The other fields are as in GemmMicrokernel.
struct GemmRow {
  // A table takes this name if the row needs more features than it does.
  const char* name;
  Features features;
  GemmType type;
  int lanes;
  int max_nr_vectors;
  bool has_signed_input;
  float rate;
  int k_group_bytes;
  int row_multiple;
};

// The other fields are as in DepthwiseMicrokernel.
struct DepthwiseRow {
  Features features;
  DepthwiseType type;
  int lanes;
  int channels;
  float tap_cost;
};

// The other fields are as in BlockMicrokernels.
struct BlockRow {
  const char* name;
  Features features;
  int lanes;
  int panel_vectors;
  int tile_rows;
  int most_run_chunks;
  float rate;
};

// NOLINTBEGIN(bugprone-macro-parentheses): some arguments are names.
#define STROP_DECLARE_TABLE(isa, ...)               \
  namespace isa {                                   \
  inline constexpr TableRow kTableRow{__VA_ARGS__}; \
  void AddMicrokernels(MicrokernelTable& ukernels); \
  }
#define STROP_DECLARE_GEMM(isa, features, type, ...)                                     \
  namespace isa {                                                                        \
  inline constexpr GemmRow k##type##Row{#isa, features, GemmType::k##type, __VA_ARGS__}; \
  void Gemm##type(const GemmBlock& block);                                               \
  }
#define STROP_DECLARE_DEPTHWISE(isa, features, type, ...)                               \
  namespace isa {                                                                       \
  inline constexpr DepthwiseRow kDepthwise##type##Row{features, DepthwiseType::k##type, \
                                                      __VA_ARGS__};                     \
  void Depthwise##type(const DepthwiseLine& line);                                      \
  }
#define STROP_DECLARE_BLOCKS(isa, ...)                    \
  namespace isa {                                         \
  inline constexpr BlockRow kBlockRow{#isa, __VA_ARGS__}; \
  void AddBlockInt8(BlockMicrokernels& ukernels);         \
  }
// NOLINTEND(bugprone-macro-parentheses)
STROP_TABLE_ROWS(STROP_DECLARE_TABLE)
STROP_GEMM_ROWS(STROP_DECLARE_GEMM)
STROP_A55_GEMM_ROWS(STROP_DECLARE_GEMM)
STROP_DEPTHWISE_ROWS(STROP_DECLARE_DEPTHWISE)
STROP_BLOCK_ROWS(STROP_DECLARE_BLOCKS)
#undef STROP_DECLARE_BLOCKS
#undef STROP_DECLARE_TABLE
#undef STROP_DECLARE_GEMM
#undef STROP_DECLARE_DEPTHWISE

// They complete the "neon" table.
namespace neon_fp16 {
void AddHalfMicrokernels(HalfMicrokernels& ukernels);
void AddHalfWinograd(MicrokernelTable& ukernels);
}  // namespace neon_fp16

}  // namespace strop::simd
