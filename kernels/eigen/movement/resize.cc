// Nearest and linear Resize of float32 and of bytes. Each input row is resampled once, and output
// rows are blends of two such rows.
#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/common/resize_plane.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/movement/movement.h"

namespace strop {
namespace {

// Two input indices and their weights. For nearest-neighbour, only `first` counts.
template <typename Real>
struct TapPair {
  int32_t first;
  int32_t second;
  Real first_weight;
  Real second_weight;

  template <typename Target>
  Target Blend(Real a, Real b) const {
    const Real blend = a * first_weight + b * second_weight;
    // Doubles near this are whole, so adding it rounds, with ties to even.
    constexpr double kRounder = 0x1.8p52;
    if constexpr (std::is_integral_v<Target>) {
      return static_cast<Target>(blend + kRounder - kRounder);
    } else {
      return blend;
    }
  }
};

template <typename Real>
std::vector<TapPair<Real>> TapPairs(const ResizeParams& params, const ResizedAxis& axis) {
  const ResizeTaps taps = MakeResizeTaps(params, axis);
  std::vector<TapPair<Real>> pairs;
  pairs.reserve(axis.to);
  for (size_t first = 0; first < taps.places.size(); first += taps.count) {
    const size_t second = first + taps.count - 1;
    pairs.push_back(
        {static_cast<int32_t>(taps.places[first]), static_cast<int32_t>(taps.places[second]),
         static_cast<Real>(taps.weights[first]), static_cast<Real>(taps.weights[second])});
  }
  return pairs;
}

template <typename Source, typename Real, typename Target>
void BlendRuns(const Source* __restrict first, const Source* __restrict second, TapPair<Real> taps,
               int64_t count, Target* __restrict target) {
  for (int64_t i = 0; i < count; ++i) {
    target[i] = taps.template Blend<Target>(first[i], second[i]);
  }
}

template <typename T>
class PlaneResizer {
  // Bytes are blended as the reference blends them, to the bit, so that ties go the same way.
  using Real = std::conditional_t<std::is_integral_v<T>, double, float>;
  using Taps = TapPair<Real>;

 public:
  PlaneResizer(const ResizeParams& params, const ResizePlane& plane)
      : plane_(plane),
        rows_(TapPairs<Real>(params, plane.rows)),
        columns_(TapPairs<Real>(params, plane.columns)),
        row_size_(plane.columns.to * plane.inner) {
    const bool linear = params.mode == ResizeParams::Mode::kLinear;
    blends_rows_ = linear && !plane.rows.is_unchanged();
    blends_columns_ = linear && !plane.columns.is_unchanged();
    doubles_ = plane.columns.to == 2 * plane.columns.from;
    for (int64_t x = 0; x < plane.columns.to; ++x) doubles_ &= columns_[x].first == x / 2;
  }

  uint64_t ScratchBytesPerWorker() const {
    if (!blends_rows_ || !blends_columns_) return 0;
    // Whole cache lines, so that workers share none.
    constexpr auto kLine = static_cast<int64_t>(kAlignment);
    return CeilDivide(2 * row_size_ * int64_t{sizeof(Real)}, kLine) * kLine;
  }

  absl::Status operator()(const KernelCall& call) const {
    ParallelFor(plane_.outer * plane_.rows.to, row_size_, [&](Share share) {
      if (blends_rows_) {
        std::byte* scratch = call.scratch + share.worker * ScratchBytesPerWorker();
        BlendRows(call.In<T>(), share, reinterpret_cast<Real*>(scratch), call.Out<T>());
      } else {
        PickRows(call.In<T>(), share, call.Out<T>());
      }
    });
    return absl::OkStatus();
  }

 private:
  // Calls visit(output row, the first row of its input image, its taps).
  template <typename Visit>
  void ForEachRow(Share share, const Visit& visit) const {
    int64_t image = share.begin / plane_.rows.to;
    int64_t y = share.begin % plane_.rows.to;
    for (int64_t row = share.begin; row < share.end; ++row) {
      visit(row, image * plane_.rows.from, rows_[y]);
      if (++y == plane_.rows.to) {
        y = 0;
        ++image;
      }
    }
  }

  const T* InputRow(const T* input, int64_t row) const {
    return input + row * plane_.columns.from * plane_.inner;
  }

  void PickRows(const T* input, Share share, T* output) const {
    int64_t previous = -1;
    ForEachRow(share, [&](int64_t row, int64_t top, Taps taps) {
      T* target = output + row * row_size_;
      const int64_t source = top + taps.first;
      if (std::exchange(previous, source) == source) {
        std::memcpy(target, target - row_size_, row_size_ * sizeof(T));
      } else if (blends_columns_) {
        BlendColumns(InputRow(input, source), target);
      } else {
        PickColumns(InputRow(input, source), target);
      }
    });
  }

  void BlendRows(const T* input, Share share, Real* scratch, T* output) const {
    // The two rows of a blend are adjacent or the same, so a row's parity can pick its slot in the
    // buffer.
    std::array<int64_t, 2> held = {-1, -1};
    const auto resampled = [&](int64_t row) -> const Real* {
      Real* slot = scratch + row % 2 * row_size_;
      if (std::exchange(held[row % 2], row) != row) BlendColumns(InputRow(input, row), slot);
      return slot;
    };
    ForEachRow(share, [&](int64_t row, int64_t top, Taps taps) {
      T* target = output + row * row_size_;
      if (blends_columns_) {
        BlendRuns(resampled(top + taps.first), resampled(top + taps.second), taps, row_size_,
                  target);
      } else {
        BlendRuns(InputRow(input, top + taps.first), InputRow(input, top + taps.second), taps,
                  row_size_, target);
      }
    });
  }

  template <typename Target>
  void BlendColumns(const T* __restrict source, Target* __restrict target) const {
    const int64_t inner = plane_.inner;
    if (inner == 1) {
      for (const Taps& taps : columns_) {
        *target++ = taps.template Blend<Target>(source[taps.first], source[taps.second]);
      }
      return;
    }
    for (const Taps& taps : columns_) {
      BlendRuns(source + taps.first * inner, source + taps.second * inner, taps, inner, target);
      target += inner;
    }
  }

  void PickColumns(const T* __restrict source, T* __restrict target) const {
    if (const int64_t inner = plane_.inner; inner > 1) {
      for (const Taps& taps : columns_) {
        CopyBytes(reinterpret_cast<std::byte*>(target),
                  reinterpret_cast<const std::byte*>(source + taps.first * inner),
                  inner * sizeof(T));
        target += inner;
      }
    } else if (doubles_) {
      for (int64_t x = 0; x < plane_.columns.from; ++x) {
        target[2 * x] = source[x];
        target[2 * x + 1] = source[x];
      }
    } else {
      for (const Taps& taps : columns_) *target++ = source[taps.first];
    }
  }

  ResizePlane plane_;
  std::vector<Taps> rows_;
  std::vector<Taps> columns_;
  int64_t row_size_;
  bool blends_rows_ = false;
  bool blends_columns_ = false;
  // Whether this is 2x nearest-neighbour upsampling of the columns, which needs no table and so
  // vectorizes.
  bool doubles_ = false;
};

absl::StatusOr<double> EstimatePlaneResize(const Problem& problem) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  // Single elements are fetched one by one, and longer runs as vectors.
  return MemorySeconds(problem.BytesMoved()) * (plane.inner == 1 ? 1.5 : 1);
}

template <typename T>
absl::StatusOr<Kernel> PreparePlaneResize(const Problem& problem, WeightCache& /*weights*/) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  PlaneResizer<T> resizer(problem.params.Get<ResizeParams>(), plane);
  const uint64_t scratch_bytes = resizer.ScratchBytesPerWorker() * ThreadCount();
  return Kernel{.run = std::move(resizer), .scratch_bytes = scratch_bytes};
}

}  // namespace

void AddEigenResizeKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view variant, DataType type,
                       decltype(KernelDef::prepare) prepare) {
    kernels.push_back({.op = op::kResize,
                       .backend = Backend::kEigen,
                       .variant = variant,
                       .types = {type},
                       .estimate = EstimatePlaneResize,
                       .prepare = prepare});
  };
  add("", DataType::kF32, PreparePlaneResize<float>);
  add("int8", DataType::kI8, PreparePlaneResize<int8_t>);
  add("uint8", DataType::kU8, PreparePlaneResize<uint8_t>);
}

}  // namespace strop
