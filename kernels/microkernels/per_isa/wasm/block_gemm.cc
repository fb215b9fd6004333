// int8 inputs times block-quantized weights, on WebAssembly.
#include "kernels/microkernels/per_isa/block_int8.h"
#include "kernels/microkernels/per_isa/wasm/byte_pairs.h"

namespace strop::simd::STROP_SIMD_ISA {

HWY_INLINE Ints HighHalves(Ints bytes) {
  return hn::And(hn::ShiftRight<4>(bytes), SplatInt(0x0F0F0F0F));
}

HWY_INLINE hn::Vec128<uint8_t> NarrowChunk(const hn::Vec128<int32_t> (&quarters)[4]) {
  return {wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(quarters[0].raw, quarters[1].raw),
                                  wasm_i16x8_narrow_i32x4(quarters[2].raw, quarters[3].raw))};
}

namespace {

template <int kBits>
struct BlockMath {
  using Sum = Ints;
  using Weights = BytePairs;
  using Input = BytePairs;

  static HWY_INLINE uint32_t StartFor(uint32_t sum) { return (0 - sum) << (kBits - 1); }
  static HWY_INLINE Ints Start(const char* start) { return LoadInEveryLane(start); }
  static HWY_INLINE Ints Stored(Ints bytes) { return bytes; }
  static HWY_INLINE Weights Prepare(Ints bytes) { return UnsignedPairs(bytes); }
  static HWY_INLINE Input LoadInput(const char* chunk) { return SignedPairs(LoadAs(kInts, chunk)); }
  static HWY_INLINE Ints Total(Ints sum) { return sum; }

  template <int kGroup>
  static HWY_INLINE Ints Add(Ints sum, const Weights& weights, const Input& input) {
    return AddKGroupProducts(
        weights, {hn::Broadcast<kGroup>(input.even), hn::Broadcast<kGroup>(input.odd)}, sum);
  }
};

}  // namespace

void AddBlockInt8(BlockMicrokernels& ukernels) {
  // Unpacked weights have a byte each, whatever their bits.
  using Tile = BlockTile<BlockMath<8>>;
  FillBlockMicrokernels<BlockMath, Tile, Tile>(ukernels);
}

}  // namespace strop::simd::STROP_SIMD_ISA
