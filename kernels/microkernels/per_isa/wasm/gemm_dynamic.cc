// The int8 GEMM and GEMV of dynamically quantized models, on WebAssembly. They read the panels that
// x86 without VNNI does. Nothing saturates here, so the list of runs is not needed.
#include "kernels/microkernels/per_isa/tile_cursor.h"
#include "kernels/microkernels/per_isa/wasm/byte_pairs.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

constexpr int64_t kDynamicColumns = kRunPanelVectors * kLanes;

// Sets kMr rows of `sums` to the products of as many rows of A and one panel.
template <int kMr>
HWY_NOINLINE void MultiplyBytes(const char* const (&inputs)[kMr], const int64_t* segments,
                                int64_t segment_count, int64_t k_groups, const char* panel,
                                int32_t* sums) {
  Ints tile[kMr * kRunPanelVectors];
  STROP_UNROLLED
  for (int i = 0; i < kMr * kRunPanelVectors; ++i) tile[i] = SplatInt(0);
  for (int64_t segment = 0; segment < segment_count; ++segment) {
    for (int64_t at = segments[segment], end = at + 4 * k_groups; at < end; at += 4) {
      BytePairs weights[kRunPanelVectors];
      STROP_UNROLLED
      for (int v = 0; v < kRunPanelVectors; ++v, panel += kVectorBytes) {
        weights[v] = SignedPairs(LoadAs(kInts, panel));
      }
      STROP_UNROLLED
      for (int r = 0; r < kMr; ++r) {
        const BytePairs k_group = UnsignedPairs(LoadInEveryLane(inputs[r] + at));
        STROP_UNROLLED
        for (int v = 0; v < kRunPanelVectors; ++v) {
          Ints& sum = tile[r * kRunPanelVectors + v];
          sum = AddKGroupProducts(k_group, weights[v], sum);
        }
      }
    }
  }
  STROP_UNROLLED
  for (int i = 0; i < kMr * kRunPanelVectors; ++i) Store(tile[i], sums + i * kLanes);
}

// Takes tiles from row `first` on, while they fit. Returns the next row.
template <int kMr>
int64_t MultiplyByteTiles(const GemmBlock& block, TileCursor& cursor, int64_t first,
                          int32_t* sums) {
  for (; first + kMr <= block.rows; first += kMr) {
    const char* inputs[kMr];
    int64_t outputs[kMr];
    cursor.TakeRows<kMr>(block, inputs, outputs);
    MultiplyBytes(inputs, block.segments, block.segment_count, block.segment_k_groups,
                  block.weights, sums + first * kDynamicColumns);
  }
  return first;
}

void DynamicGemm(const GemmBlock& block, const uint8_t* /*runs*/, int32_t* sums) {
  TileCursor cursor;
  MultiplyByteTiles<1>(block, cursor, MultiplyByteTiles<3>(block, cursor, 0, sums), sums);
}

void DynamicGemv(const char* input, int64_t k_groups, const char* const* panels, int64_t count,
                 int32_t* sums) {
  constexpr int64_t kOnlySegment = 0;
  for (int64_t p = 0; p < count; ++p) {
    MultiplyBytes<1>({input}, &kOnlySegment, 1, k_groups, panels[p], sums + p * kDynamicColumns);
  }
}

}  // namespace

void AddGemmInRuns(MicrokernelTable& ukernels) {
  ukernels.dynamic.gemm_in_runs = DynamicGemm;
  ukernels.dynamic.gemv = DynamicGemv;
}

}  // namespace strop::simd::STROP_SIMD_ISA
