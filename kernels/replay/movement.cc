// The steps that move or interpolate elements.
#include <atomic>
#include <bit>

#include "kernels/copy/strided_copy.h"
#include "kernels/replay/loader.h"

namespace strop::replay {
namespace {

struct BoundCopy {
  void Run(const Frame& frame) const {
    ParallelFor(copy.tiles(), copy.tile_cost(),
                [&](Region tiles) { copy.Run(frame.At(source), frame.At(target), tiles); });
  }

  Ref source;
  Ref target;
  StridedCopy copy;
};

struct BoundGather {
  bool Run(const Frame& frame) const {
    std::atomic<bool> are_in_range = true;
    ParallelFor(step.shape.outer * step.count, 4 + step.shape.inner / 4, [&](Region region) {
      if (!CopySlices(frame, region)) are_in_range = false;
    });
    return are_in_range;
  }

  bool CopySlices(const Frame& frame, Region region) const {
    const auto& [outer, size, inner] = step.shape;
    const std::byte* x = frame.At(step.input) + region.begin / step.count * size * inner;
    std::byte* y = frame.At(step.output);
    int64_t place = region.begin % step.count;
    for (int64_t i = region.begin; i < region.end; ++i) {
      const int64_t index = step.index_type == DataType::kI64
                                ? frame.At<int64_t>(step.indices)[place]
                                : frame.At<int32_t>(step.indices)[place];
      if (index < -size || index >= size) return false;
      CopyBytes(y + i * inner, x + (index < 0 ? index + size : index) * inner, inner);
      if (++place < step.count) continue;
      place = 0;
      x += size * inner;
    }
    return true;
  }

  GatherStep step;
};

struct BoundBlend {
  bool Run(const Frame& frame) const {
    const MiddleAxis& shape = step.shape;
    // Not while loading, which would take quadratic time if many steps shared one long list.
    const auto* taps = frame.At<simd::BlendTaps>(step.taps);
    const auto is_outside = [&](const simd::BlendTaps& pair) {
      return std::min(pair.first, pair.second) < 0 ||
             std::max(pair.first, pair.second) >= shape.size;
    };
    if (std::any_of(taps, taps + step.count, is_outside)) return false;
    ParallelFor(shape.outer * step.count, shape.inner, [&](Region region) {
      for (int64_t i = region.begin, count = 0; i < region.end; i += count) {
        const int64_t first = i % step.count;
        count = std::min(step.count - first, region.end - i);
        blend(frame.At<float>(step.input) + i / step.count * shape.size * shape.inner, shape.inner,
              taps + first, count, frame.At<float>(step.output) + i * shape.inner);
      }
    });
    return true;
  }

  BlendStep step;
  decltype(simd::MicrokernelTable::blend_pixels) blend;
};

}  // namespace

void LoadCopy(Loader& loader) {
  CopyStep step;
  step.Describe(loader);
  const auto& [source, target, size, dims, source_strides, target_strides] = step;
  int64_t behind = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (source_strides[axis] < 0) behind += Product({dims[axis] - 1, -source_strides[axis]});
  }
  const int64_t extent = Extent(dims, target_strides);
  loader.Require(std::has_single_bit(static_cast<uint64_t>(size)) && Product(dims) <= extent);
  loader.Writes(target, extent, size);
  if (!loader.Reads(source + -behind * size, Extent(dims, source_strides), size)) return;
  loader.Keep(BoundCopy{source, target, StridedCopy(size, dims, source_strides, target_strides)});
}

void LoadGather(Loader& loader) {
  GatherStep step;
  step.Describe(loader);
  const auto& [outer, size, inner] = step.shape;
  loader.Writes(step.output, Product({outer, step.count, inner}), 1);
  loader.Reads(step.input, Product({outer, size, inner}), 1);
  loader.Reads(step.indices, step.count, static_cast<int64_t>(SizeOf(step.index_type)));
  loader.Keep(BoundGather{step});
}

void LoadBlend(Loader& loader) {
  BlendStep step;
  step.Describe(loader);
  const auto& [outer, size, inner] = step.shape;
  loader.Writes(step.output, Product({outer, step.count, inner}), sizeof(float));
  loader.Reads(step.input, Product({outer, size, inner}), sizeof(float));
  loader.ReadsData(step.taps, step.count, sizeof(simd::BlendTaps));
  const auto blend = simd::WidestMicrokernels(loader.target()).blend_pixels;
  if (loader.Needs(blend != nullptr)) loader.Keep(BoundBlend{step, blend});
}

}  // namespace strop::replay
