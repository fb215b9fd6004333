#include "kernels/simd/dynamic_ranges.h"

#include <algorithm>
#include <cmath>

#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

struct BoundDynamicQuantize {
  void Run(const KernelCall& call, Region elements) const {
    const RangeQuantization& range = ranges->Of(call, 0);
    QuantizeByRange(*ukernels, range, /*is_signed=*/false, call.In<float>() + elements.begin,
                    call.Out() + elements.begin, elements.end - elements.begin);
    if (elements.begin > 0 || elements.end == 0) return;
    *call.Out<float>(1) = range.scale;
    *call.Out<uint8_t>(2) = static_cast<uint8_t>(range.zero_point);
  }

  const MicrokernelTable* ukernels;
  const BoundRanges* ranges;
};

absl::Status BindDynamicQuantize(const Problem& problem, Binder& binder) {
  const BoundDynamicQuantize bound{&WidestMicrokernels(binder.target()),
                                   &BoundRanges::Add(problem, binder)};
  binder.AddPhase<&BoundDynamicQuantize::Run>(binder.Keep(bound), problem.input().count(), 1);
  return absl::OkStatus();
}

}  // namespace

void QuantizeByRange(const MicrokernelTable& ukernels, const RangeQuantization& range,
                     bool is_signed, const float* x, void* y, int64_t count) {
  const Rounding rounding{static_cast<float>(-range.zero_point),
                          static_cast<float>(UINT8_MAX - range.zero_point),
                          range.zero_point + (is_signed ? INT8_MIN : 0)};
  ukernels.quantize(x, range.scale, rounding, static_cast<uint8_t*>(y), count);
}

const BoundRanges& BoundRanges::Add(const Problem& problem, Binder& binder) {
  BoundRanges& ranges = *binder.New<BoundRanges>();
  const auto* params = problem.params.Find<InputRanges>();
  ranges.ukernels_ = &WidestMicrokernels(binder.target());
  ranges.symmetric_ = params != nullptr && params->symmetric;
  ranges.items_ = InputRanges::CountIn(problem);
  ranges.item_length_ = problem.input().count() / ranges.items_;
  ranges.pieces_ = CeilDivide(ranges.item_length_, kPieceLength);
  ranges.pieces_offset_ = binder.AddScratch(ranges.tasks() * sizeof(FloatRange));
  ranges.results_offset_ = binder.AddScratch(ranges.items_ * sizeof(RangeQuantization));
  binder.AddPhase<&BoundRanges::MeasurePieces>(&ranges, ranges.tasks(), ranges.task_cost() / 4);
  binder.AddPhase<&BoundRanges::JoinPieces>(&ranges, ranges.items_, ranges.pieces_);
  return ranges;
}

BoundRanges::Piece BoundRanges::PieceAt(int64_t task) const {
  const int64_t item = task / pieces_;
  const int64_t start = task % pieces_ * kPieceLength;
  return {item, item * item_length_ + start, std::min(kPieceLength, item_length_ - start)};
}

void BoundRanges::MeasurePieces(const KernelCall& call, Region tasks) const {
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    const Piece piece = PieceAt(task);
    reinterpret_cast<FloatRange*>(call.scratch + pieces_offset_)[task] =
        ukernels_->dynamic.range(call.In<float>() + piece.start, piece.length);
  }
}

void BoundRanges::JoinPieces(const KernelCall& call, Region items) const {
  // The range of an item is that of the ends of its pieces' ranges.
  const auto* ends = reinterpret_cast<const float*>(call.scratch + pieces_offset_);
  for (int64_t item = items.begin; item < items.end; ++item) {
    Results(call)[item] = RangeQuantization::Of(
        {ends + 2 * item * pieces_, static_cast<size_t>(2 * pieces_)}, symmetric_);
  }
}

void AddDynamicQuantizeKernel(KernelList& kernels) {
  kernels.push_back(
      {.op = op::kDynamicQuantizeLinear, .types = {DataType::kF32}, .bind = BindDynamicQuantize});
}

}  // namespace strop::simd
