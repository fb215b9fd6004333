#include "kernels/copy/layout_conversion.h"

#include <algorithm>

#include "absl/functional/function_ref.h"

#include "kernels/copy/copy_list.h"
#include "kernels/core/parallel.h"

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

// The channels that fill up the last block.
struct SpareChannels {
  SpareChannels(DimSpan tensor, const Layout& layout)
      : dims(layout.PhysicalDims(tensor)),
        strides(DenseStrides(dims)),
        offset(tensor[1] / layout.block() * strides[1] + tensor[1] % layout.block()) {
    dims.back() = dims[1] * layout.block() - tensor[1];
    dims[1] = 1;
  }

  Dims dims;
  Dims strides;
  int64_t offset;
};

void ForEachLayoutCopy(DimSpan dims, const Layout& from, const Layout& to,
                       absl::FunctionRef<void(DimSpan, CopyList::View, CopyList::View)> copy) {
  const int64_t large = std::max(from.block(), to.block());
  if (large == 0) {
    copy(dims, {.strides = from.Strides(dims)}, {.strides = to.Strides(dims)});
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
    copy(part, {0, OffsetOf(start, source_strides), source_strides},
         {0, OffsetOf(start, target_strides), target_strides});
    part[1 + level] = 1;
    start[1 + level] = counts[level];
  }
  if (to.block() != 0) {
    const SpareChannels spare(dims, to);
    copy(spare.dims, {CopyList::kZero, 0, Dims(spare.dims.size(), 0)},
         {0, spare.offset, spare.strides});
  }
}

void RunLayoutCopies(DataType type, DimSpan dims, const void* source, const Layout& from,
                     void* target, const Layout& to, bool on_threads) {
  constexpr uint64_t kZeroBits = 0;
  const size_t size = SizeOf(type);
  ForEachLayoutCopy(dims, from, to, [&](DimSpan part, CopyList::View in, CopyList::View out) {
    const StridedCopy copy(size, part, in.strides, out.strides);
    if (copy.tiles() == 0) return;
    const void* start = in.operand == CopyList::kZero ? &kZeroBits : source;
    const auto run = [&](Region tiles) {
      copy.Run(static_cast<const std::byte*>(start) + in.offset * size,
               static_cast<std::byte*>(target) + out.offset * size, tiles);
    };
    if (on_threads) return ParallelFor(copy.tiles(), copy.tile_cost(), run);
    run({0, copy.tiles(), 0});
  });
}

}  // namespace

void AddLayoutCopies(Binder& binder, DataType type, DimSpan dims, const Layout& from,
                     const Layout& to) {
  CopyList copies(binder, type);
  ForEachLayoutCopy(dims, from, to, [&](DimSpan part, CopyList::View in, CopyList::View out) {
    copies.Add(part, in, out);
  });
}

void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to) {
  RunLayoutCopies(type, dims, source, from, target, to, /*on_threads=*/false);
}

void ConvertLayoutOnThreads(DataType type, DimSpan dims, const void* source, const Layout& from,
                            void* target, const Layout& to) {
  RunLayoutCopies(type, dims, source, from, target, to, /*on_threads=*/true);
}

Tensor LaidOut(const Tensor& plain, const Layout& layout) {
  if (layout.is_plain()) return plain;
  Tensor result = Tensor::Allocate(plain.type(), layout.PhysicalDims(plain.dims()));
  ConvertLayoutOnThreads(plain.type(), plain.dims(), plain.data(), {}, result.mutable_data(),
                         layout);
  return result;
}

Tensor MadePlain(const Tensor& laid_out, DimSpan dims, const Layout& layout) {
  if (layout.is_plain()) return laid_out;
  Tensor result = Tensor::Allocate(laid_out.type(), dims);
  ConvertLayoutOnThreads(result.type(), dims, laid_out.data(), layout, result.mutable_data(), {});
  return result;
}

void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data) {
  if (layout.block() == 0 || dims[1] % layout.block() == 0) return;
  const SpareChannels spare(dims, layout);
  constexpr uint64_t kZero = 0;
  CopyStrided(SizeOf(type), spare.dims, &kZero, Dims(spare.dims.size(), 0),
              static_cast<std::byte*>(data) + spare.offset * SizeOf(type), spare.strides);
}

}  // namespace strop
