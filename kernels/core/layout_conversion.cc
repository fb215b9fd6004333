#include "kernels/core/layout_conversion.h"

#include <algorithm>

#include "kernels/core/strided_copy.h"

namespace strop {
namespace {

// Strides with the channel axis read as three: [channel / large, channel % large / small,
// channel % small]. Any two layouts are plain strided arrays in that form.
Dims SplitStrides(DimSpan dims, const Layout& layout, int64_t large, int64_t small) {
  const int64_t block = layout.block();
  Dims strides = block == 0 ? layout.Strides(dims) : DenseStrides(layout.PhysicalDims(dims));
  const int64_t outer = strides[1];
  if (block != 0) strides.pop_back();
  const auto offset_of = [&](int64_t channel) {
    return block == 0 ? channel * outer : channel / block * outer + channel % block;
  };
  strides[1] = offset_of(large);
  strides.insert(strides.begin() + 2, {offset_of(small), offset_of(1)});
  return strides;
}

}  // namespace

void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to) {
  const size_t size = SizeOf(type);
  const int64_t large = std::max(from.block(), to.block());
  if (large == 0) {
    CopyStrided(size, dims, source, from.Strides(dims), target, to.Strides(dims));
    return;
  }
  const int64_t small =
      from.block() == 0 || to.block() == 0 ? large : std::min(from.block(), to.block());
  const Dims source_strides = SplitStrides(dims, from, large, small);
  const Dims target_strides = SplitStrides(dims, to, large, small);

  // Whole large blocks, then whole small blocks of what is left, then single channels.
  const Dims counts = {dims[1] / large, dims[1] % large / small, dims[1] % small};
  Dims part(dims.begin(), dims.end());
  part.insert(part.begin() + 2, {large / small, small});
  Dims start(part.size(), 0);
  for (int level = 0; level < 3; ++level) {
    part[1 + level] = counts[level];
    CopyStrided(
        size, part, static_cast<const std::byte*>(source) + OffsetOf(start, source_strides) * size,
        source_strides, static_cast<std::byte*>(target) + OffsetOf(start, target_strides) * size,
        target_strides);
    part[1 + level] = 1;
    start[1 + level] = counts[level];
  }
  ZeroSpareChannels(type, dims, to, target);
}

void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data) {
  const int64_t block = layout.block();
  if (block == 0 || dims[1] % block == 0) return;
  Dims spare = layout.PhysicalDims(dims);
  const Dims strides = DenseStrides(spare);
  spare[1] = 1;
  spare.back() = block - dims[1] % block;
  const int64_t start = dims[1] / block * strides[1] + dims[1] % block;
  constexpr uint64_t kZero = 0;
  CopyStrided(SizeOf(type), spare, &kZero, Dims(spare.size(), 0),
              static_cast<std::byte*>(data) + start * SizeOf(type), strides);
}

}  // namespace strop
