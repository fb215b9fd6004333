// Linear Resize with channels last. Each input row is resampled once, and output rows are blends of
// two such rows.
#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/common/resize_plane.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/blend_taps.h"
#include "kernels/simd/simd.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {
namespace {

const BlendTaps* BlendTapsOf(const Problem& problem, const ResizedAxis& axis, Binder& binder) {
  const absl::Span<BlendTaps> pairs = binder.NewArray<BlendTaps>(axis.to);
  FillBlendTaps(ResizeTaps(problem.params.Get<ResizeParams>(), axis), pairs);
  return pairs.data();
}

class LinearResizeKernel {
 public:
  LinearResizeKernel(const Problem& problem, const ResizePlane& plane, Binder& binder)
      : ukernels_(&WidestMicrokernels(binder.target())),
        plane_(plane),
        rows_(BlendTapsOf(problem, plane.rows, binder)),
        columns_(BlendTapsOf(problem, plane.columns, binder)),
        input_row_(plane.columns.from * plane.inner),
        output_row_(plane.columns.to * plane.inner),
        type_(problem.input().type),
        rounding_(IsFloat(type_) ? Rounding() : RoundingOf(Saturation::Of(type_))) {}

  template <bool kHalves>
  void AddPhase(Binder& binder) const {
    const int64_t row_cost = (IsFloat(type_) ? 6 : 16) * CeilDivide(output_row_, ukernels_->lanes);
    binder.AddScratch(binder.threads() * bytes_per_thread());
    constexpr auto kRun = kHalves ? &LinearResizeKernel::RunOnHalves : &LinearResizeKernel::Run;
    binder.AddPhase<kRun>(this, plane_.outer * plane_.rows.to, row_cost);
  }

 private:
  // Two resampled rows, and for 8-bit types one more row, for converting to and from float.
  uint64_t bytes_per_thread() const {
    const int64_t widened = IsFloat(type_) ? 0 : std::max(input_row_, output_row_);
    return AlignUp((2 * output_row_ + widened) * sizeof(float));
  }

  // Calls resample(input row, slot) for each input row that the region needs, and blend(output row,
  // taps) with taps that name those slots.
  template <typename Resample, typename Blend>
  void ForEachRow(Region region, const Resample& resample, const Blend& blend) const {
    // The two rows of a blend are adjacent or the same, so a row's parity can pick its slot in
    // the buffer.
    std::array<int64_t, 2> held = {-1, -1};
    const auto slot_of = [&](int64_t row) {
      const auto slot = static_cast<int32_t>(row % 2);
      if (std::exchange(held[slot], row) != row) resample(row, slot);
      return slot;
    };
    for (int64_t row = region.begin; row < region.end; ++row) {
      const int64_t top = row / plane_.rows.to * plane_.rows.from;
      BlendTaps taps = rows_[row % plane_.rows.to];
      taps.first = slot_of(top + taps.first);
      taps.second = slot_of(top + taps.second);
      blend(row, taps);
    }
  }

  void Run(const KernelCall& call, Region region) const {
    auto* resampled = reinterpret_cast<float*>(call.scratch + region.worker * bytes_per_thread());
    float* widened = resampled + 2 * output_row_;
    const auto resample = [&](int64_t row, int64_t slot) {
      ukernels_->blend_pixels(InputRow(call, row, widened), plane_.inner, columns_,
                              plane_.columns.to, resampled + slot * output_row_);
    };
    ForEachRow(region, resample, [&](int64_t row, const BlendTaps& taps) {
      float* y = IsFloat(type_) ? call.Out<float>() + row * output_row_ : widened;
      ukernels_->blend_pixels(resampled, output_row_, &taps, 1, y);
      if (IsFloat(type_)) return;
      ukernels_->quantize(y, 1, rounding_, call.Out<uint8_t>() + row * output_row_, output_row_);
    });
  }

  void RunOnHalves(const KernelCall& call, Region region) const {
    auto* resampled =
        reinterpret_cast<uint16_t*>(call.scratch + region.worker * bytes_per_thread());
    const auto blend_pixels = ukernels_->half.blend_pixels;
    const auto resample = [&](int64_t row, int64_t slot) {
      blend_pixels(call.In<uint16_t>() + row * input_row_, plane_.inner, columns_,
                   plane_.columns.to, resampled + slot * output_row_);
    };
    ForEachRow(region, resample, [&](int64_t row, const BlendTaps& taps) {
      blend_pixels(resampled, output_row_, &taps, 1, call.Out<uint16_t>() + row * output_row_);
    });
  }

  const float* InputRow(const KernelCall& call, int64_t row, float* widened) const {
    if (IsFloat(type_)) return call.In<float>() + row * input_row_;
    constexpr float kOne = 1;
    ukernels_->dequantize_bytes({call.In<uint8_t>() + row * input_row_, 1, FormatOf(type_, 0)},
                                {&kOne, 0}, widened, input_row_);
    return widened;
  }

  const MicrokernelTable* ukernels_;
  ResizePlane plane_;
  const BlendTaps* rows_;
  const BlendTaps* columns_;
  int64_t input_row_;
  int64_t output_row_;
  DataType type_;
  Rounding rounding_;
};

absl::StatusOr<double> EstimateLinearResize(const Problem& problem, const Target& target) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  if (problem.params.Get<ResizeParams>().mode != ResizeParams::Mode::kLinear || plane.inner == 1) {
    return Unsupported("it only blends pixels of several channels");
  }
  if (problem.input().type == DataType::kF16 && plane.inner < kHalfLanes) {
    return Unsupported("a pixel has too few channels for a vector");
  }
  for (const ResizedAxis& axis : {plane.rows, plane.columns}) {
    const ResizeTaps taps(problem.params.Get<ResizeParams>(), axis);
    if (taps.count() != 2) return Unsupported("it blends along two axes");
    // If weights are multiples of 1/256, a byte times two of them is exact in float. Ties then
    // round as they do on the reference.
    const auto has_eight_bits = [](double weight) {
      return weight * 256 == std::floor(weight * 256);
    };
    for (int64_t index = 0; !IsFloat(problem.input().type) && index < axis.to; ++index) {
      const ResizeTaps::Pair pair = taps.PairAt(index);
      if (!has_eight_bits(pair.first_weight) || !has_eight_bits(pair.second_weight)) {
        return Unsupported("floats would not blend these bytes exactly");
      }
    }
  }
  return 0.8 * MemorySeconds(problem.BytesMoved(), target);
}

template <bool kHalves>
absl::Status BindLinearResize(const Problem& problem, Binder& binder) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  binder.New<LinearResizeKernel>(problem, plane, binder)->AddPhase<kHalves>(binder);
  return absl::OkStatus();
}

}  // namespace

void AddResizeKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view variant, TypeSet types) {
    kernels.push_back({.op = op::kResize,
                       .variant = variant,
                       .types = types,
                       .estimate = EstimateLinearResize,
                       .bind = BindLinearResize<false>});
  };
  add("", {DataType::kF32});
  add("bytes", kByteTypes);
}

void AddHalfResizeKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kResize,
                     .variant = "f16",
                     .types = {DataType::kF16},
                     .features = feature::kNeonFp16,
                     .estimate = EstimateLinearResize,
                     .bind = BindLinearResize<true>});
}

}  // namespace strop::simd
