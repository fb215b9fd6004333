// DynamicQuantizeLinear, DynamicQuantizedConv and DynamicQuantizedMatMul.
#include "schema/ops/quantized/dynamic.h"

#include "kernels/core/binder.h"
#include "kernels/reference/convolution_terms.h"
#include "kernels/reference/quantized/quantized.h"
#include "schema/ops/matrix.h"

namespace strop {
namespace {

absl::Status QuantizeByOwnRange(const KernelCall& call) {
  const absl::Span<const float> x(call.In<float>(), call.input().count());
  const RangeQuantization range = RangeQuantization::Of(x, /*symmetric=*/false);
  for (size_t i = 0; i < x.size(); ++i) {
    call.Out<uint8_t>()[i] = static_cast<uint8_t>(range.Centred(x[i]) + range.zero_point);
  }
  *call.Out<float>(1) = range.scale;
  *call.Out<uint8_t>(2) = static_cast<uint8_t>(range.zero_point);
  return absl::OkStatus();
}

// Scratch memory holds the quantization of each range.
void FindEachRange(const KernelCall& call, Region ranges) {
  const int64_t length = call.input().count() / InputRanges::CountIn(call.problem);
  for (int64_t i = ranges.begin; i < ranges.end; ++i) {
    reinterpret_cast<RangeQuantization*>(call.scratch)[i] =
        RangeQuantization::Of({call.In<float>() + i * length, static_cast<size_t>(length)},
                              call.params<InputRanges>().symmetric);
  }
}

// One element of the output.
class DynamicSum {
 public:
  DynamicSum(const KernelCall& call, int64_t item, int64_t channel)
      : call_(call),
        range_(reinterpret_cast<const RangeQuantization*>(
            call.scratch)[call.params<InputRanges>().per_item ? item : 0]),
        weights_(call.Read<int64_t>(kWeightsInput)),
        channel_(channel),
        zero_point_(static_cast<int64_t>(OfChannel(kWeightZeroPointInput))) {}

  void Add(int64_t x, int64_t w) {
    sum_ += range_.Centred(call_.In<float>()[x]) * (weights_[w] - zero_point_);
  }

  void Store(int64_t index) const {
    float y = static_cast<float>(static_cast<int32_t>(sum_)) *
                  (range_.scale * OfChannel(kWeightScaleInput)) +
              OfChannel(kBiasInput);
    if (call_.has_input(kResidualInput)) y += call_.In<float>(kResidualInput)[index];
    call_.Out<float>()[index] = static_cast<float>(call_.params<Activation>().Apply(y));
  }

 private:
  float OfChannel(int input) const {
    if (!call_.has_input(input)) return 0;
    return static_cast<float>(
        call_.Read<double>(input)[call_.input(input).count() == 1 ? 0 : channel_]);
  }

  const KernelCall& call_;
  RangeQuantization range_;
  ElementReader<int64_t> weights_;
  int64_t channel_;
  int64_t zero_point_;
  int64_t sum_ = 0;
};

void ConvolveDynamically(const ConvolutionTerms& terms, const KernelCall& call, Region region) {
  const int64_t per_image = call.output().count() / call.output().dims[0];
  for (int64_t i = region.begin; i < region.end; ++i) {
    DynamicSum sum(call, i / per_image, terms.Channel(i));
    terms.ForEach</*kTransposed=*/false>(i, [&](int64_t x, int64_t w) { sum.Add(x, w); });
    sum.Store(i);
  }
}

void MultiplyDynamically(const GemmShape& shape, const KernelCall& call, Region region) {
  for (int64_t i = region.begin; i < region.end; ++i) {
    const Dims batch = IndexAt(i / shape.n / shape.m, shape.batch);
    const int64_t a = OffsetOf(batch, shape.a.batch) + i / shape.n % shape.m * shape.a.row;
    const int64_t b = OffsetOf(batch, shape.b.batch) + i % shape.n;
    DynamicSum sum(call, a / std::max<int64_t>(shape.k, 1), i % shape.n);
    for (int64_t k = 0; k < shape.k; ++k) sum.Add(a + k, b + k * shape.b.row);
    sum.Store(i);
  }
}

absl::Status BindDynamicSums(const Problem& problem, Binder& binder) {
  const int64_t ranges = InputRanges::CountIn(problem);
  binder.AddScratch(ranges * sizeof(RangeQuantization));
  binder.AddPhase<FindEachRange>(ranges, problem.input().count() / ranges);
  if (IsConvolution(*problem.op)) {
    const auto* terms = binder.New<ConvolutionTerms>(problem);
    binder.AddPhase<ConvolveDynamically>(terms, problem.output().count(), terms->per_output());
  } else {
    const GemmShape* shape = binder.Keep(GemmShape::Of(problem));
    binder.AddPhase<MultiplyDynamically>(shape, problem.output().count(), shape->k);
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferenceDynamicKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kDynamicQuantizeLinear, .run = QuantizeByOwnRange});
  kernels.push_back({.op = op::kDynamicQuantizedConv, .bind = BindDynamicSums});
  kernels.push_back({.op = op::kDynamicQuantizedMatMul, .bind = BindDynamicSums});
}

}  // namespace strop
