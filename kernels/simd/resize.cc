// Linear Resize with channels last. Each input row is resampled once, and output rows are blends of
// two such rows.
#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/common/resize_plane.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/simd.h"
#include "schema/ops/quantized/quantized.h"

namespace strop::simd {
namespace {

std::vector<BlendTaps> BlendTapsOf(const ResizeTaps& taps) {
  std::vector<BlendTaps> pairs;
  for (size_t first = 0; first < taps.places.size(); first += taps.count) {
    pairs.push_back(
        {static_cast<int32_t>(taps.places[first]), static_cast<int32_t>(taps.places[first + 1]),
         static_cast<float>(taps.weights[first]), static_cast<float>(taps.weights[first + 1])});
  }
  return pairs;
}

class LinearResizeKernel {
 public:
  LinearResizeKernel(const Problem& problem, const ResizePlane& plane)
      : plane_(plane),
        rows_(BlendTapsOf(MakeResizeTaps(problem.params.Get<ResizeParams>(), plane.rows))),
        columns_(BlendTapsOf(MakeResizeTaps(problem.params.Get<ResizeParams>(), plane.columns))),
        input_row_(plane.columns.from * plane.inner),
        output_row_(plane.columns.to * plane.inner),
        type_(problem.input().type),
        rounding_(IsFloat(type_) ? Rounding() : RoundingOf(Saturation::Of(type_))) {}

  // Two resampled rows, and for 8-bit types one more row, for converting to and from float.
  uint64_t bytes_per_thread() const {
    const int64_t widened = IsFloat(type_) ? 0 : std::max(input_row_, output_row_);
    return AlignUp((2 * output_row_ + widened) * sizeof(float));
  }

  absl::Status operator()(const KernelCall& call) const {
    const MicrokernelTable& ukernels = WidestMicrokernels();
    const int64_t row_cost = (IsFloat(type_) ? 6 : 16) * CeilDivide(output_row_, ukernels.lanes);
    ParallelFor(plane_.outer * plane_.rows.to, row_cost, [&](Share share) {
      auto* resampled = reinterpret_cast<float*>(call.scratch + share.worker * bytes_per_thread());
      float* widened = resampled + 2 * output_row_;
      // The two rows of a blend are adjacent or the same, so a row's parity can pick its slot in
      // the buffer.
      std::array<int64_t, 2> held = {-1, -1};
      const auto slot_of = [&](int64_t row) {
        const auto slot = static_cast<int32_t>(row % 2);
        if (std::exchange(held[slot], row) != row) {
          ukernels.blend_pixels(InputRow(call, row, widened), plane_.inner, columns_.data(),
                                plane_.columns.to, resampled + slot * output_row_);
        }
        return slot;
      };
      for (int64_t row = share.begin; row < share.end; ++row) {
        const int64_t top = row / plane_.rows.to * plane_.rows.from;
        BlendTaps taps = rows_[row % plane_.rows.to];
        taps.first = slot_of(top + taps.first);
        taps.second = slot_of(top + taps.second);
        float* y = IsFloat(type_) ? call.Out<float>() + row * output_row_ : widened;
        ukernels.blend_pixels(resampled, output_row_, &taps, 1, y);
        if (IsFloat(type_)) continue;
        ukernels.quantize(y, 1, rounding_, call.Out<uint8_t>() + row * output_row_, output_row_);
      }
    });
    return absl::OkStatus();
  }

 private:
  const float* InputRow(const KernelCall& call, int64_t row, float* widened) const {
    if (IsFloat(type_)) return call.In<float>() + row * input_row_;
    constexpr float kOne = 1;
    WidestMicrokernels().dequantize_bytes(
        {call.In<uint8_t>() + row * input_row_, 1, FormatOf(type_, 0)}, {&kOne, 0}, widened,
        input_row_);
    return widened;
  }

  ResizePlane plane_;
  std::vector<BlendTaps> rows_;
  std::vector<BlendTaps> columns_;
  int64_t input_row_;
  int64_t output_row_;
  DataType type_;
  Rounding rounding_;
};

absl::StatusOr<double> EstimateLinearResize(const Problem& problem) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  if (problem.params.Get<ResizeParams>().mode != ResizeParams::Mode::kLinear || plane.inner == 1) {
    return Unsupported("it only blends pixels of several channels");
  }
  for (const ResizedAxis& axis : {plane.rows, plane.columns}) {
    const ResizeTaps taps = MakeResizeTaps(problem.params.Get<ResizeParams>(), axis);
    if (taps.count != 2) return Unsupported("it blends along two axes");
    // If weights are multiples of 1/256, a byte times two of them is exact in float. Ties then
    // round as they do on the reference.
    const auto has_eight_bits = [](double weight) { return std::fmod(weight, 0x1p-8) == 0; };
    if (!IsFloat(problem.input().type) && !std::ranges::all_of(taps.weights, has_eight_bits)) {
      return Unsupported("floats would not blend these bytes exactly");
    }
  }
  return 0.8 * MemorySeconds(problem.BytesMoved());
}

absl::StatusOr<Kernel> PrepareLinearResize(const Problem& problem, WeightCache& /*weights*/) {
  STROP_ASSIGN_OR_RETURN(const ResizePlane plane, ResizePlane::Of(problem));
  const LinearResizeKernel kernel(problem, plane);
  return Kernel{.run = kernel, .scratch_bytes = ThreadCount() * kernel.bytes_per_thread()};
}

}  // namespace

void AddResizeKernels(KernelList& kernels) {
  const auto add = [&](absl::string_view variant, TypeSet types) {
    kernels.push_back({.op = op::kResize,
                       .variant = variant,
                       .types = types,
                       .estimate = EstimateLinearResize,
                       .prepare = PrepareLinearResize});
  };
  add("", {DataType::kF32});
  add("bytes", kByteTypes);
}

}  // namespace strop::simd
