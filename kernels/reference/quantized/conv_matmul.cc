// QuantizedConv, QuantizedConvTranspose and QuantizedMatMul.
#include "kernels/core/binder.h"
#include "kernels/reference/convolution_terms.h"
#include "kernels/reference/quantized/quantized.h"
#include "schema/ops/activation.h"
#include "schema/ops/matrix.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// The operands of one run, and what happens to a finished sum.
class IntegerGemm {
 public:
  IntegerGemm(const KernelCall& call, const Requantization& requantization)
      : call_(call),
        requantization_(requantization),
        x_(call.Read<int64_t>(0)),
        w_(call.Read<int64_t>(kWeightsInput)),
        x_zero_(Element(kInputZeroPointInput, 0)) {}

  int64_t X(int64_t index) const { return x_[index] - x_zero_; }
  int64_t W(int64_t index) const { return w_[index]; }
  int64_t WeightZeroPoint(int64_t channel) const { return Element(kWeightZeroPointInput, channel); }

  void Finish(int64_t sum, int64_t channel, int64_t index) const {
    auto accumulator =
        static_cast<int64_t>(static_cast<uint64_t>(sum) + Element(kBiasInput, channel));
    if (SizeOf(call_.input().type) == 1) accumulator = static_cast<int32_t>(accumulator);
    call_.Write<int64_t>().Set(
        index, call_.has_input(kResidualInput)
                   ? requantization_.Apply(accumulator, channel,
                                           static_cast<int32_t>(Element(kResidualInput, index)))
                   : requantization_.Apply(accumulator, channel));
  }

 private:
  // 0 if the input is omitted; an input of one element serves every index.
  int64_t Element(int input, int64_t index) const {
    if (!call_.has_input(input)) return 0;
    return call_.Read<int64_t>(input)[call_.input(input).count() == 1 ? 0 : index];
  }

  const KernelCall& call_;
  const Requantization& requantization_;
  ElementReader<int64_t> x_;
  ElementReader<int64_t> w_;
  int64_t x_zero_;
};

struct IntegerConvolution {
  ConvolutionTerms terms;
  const Requantization* requantization;
};

template <bool kTransposed>
void ConvolveIntegers(const IntegerConvolution& convolution, const KernelCall& call,
                      Region region) {
  const ConvolutionTerms terms = convolution.terms;
  const IntegerGemm gemm(call, *convolution.requantization);
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t zero_point = gemm.WeightZeroPoint(terms.Channel(i));
    int64_t sum = 0;
    terms.ForEach<kTransposed>(
        i, [&](int64_t x, int64_t w) { sum += gemm.X(x) * (gemm.W(w) - zero_point); });
    gemm.Finish(sum, terms.Channel(i), i);
  }
}

template <bool kTransposed>
absl::Status BindIntegerConvolution(const Problem& problem, Binder& binder) {
  const auto* convolution = binder.Keep(
      IntegerConvolution{ConvolutionTerms(problem), &problem.params.Get<Requantization>()});
  binder.AddPhase<ConvolveIntegers<kTransposed>>(convolution, problem.output().count(),
                                                 convolution->terms.per_output());
  return absl::OkStatus();
}

struct IntegerProduct {
  GemmShape shape;
  const Requantization* requantization;
};

void MultiplyIntegers(const IntegerProduct& product, const KernelCall& call, Region region) {
  const GemmShape& shape = product.shape;
  const IntegerGemm gemm(call, *product.requantization);
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t column = i % shape.n;
    const Dims batch = IndexAt(i / shape.n / shape.m, shape.batch);
    const int64_t a = OffsetOf(batch, shape.a.batch) + i / shape.n % shape.m * shape.a.row;
    const int64_t b = OffsetOf(batch, shape.b.batch) + column;
    const int64_t zero_point = gemm.WeightZeroPoint(column);
    int64_t sum = 0;
    for (int64_t k = 0; k < shape.k; ++k)
      sum += gemm.X(a + k) * (gemm.W(b + k * shape.b.row) - zero_point);
    gemm.Finish(sum, column, i);
  }
}

absl::Status BindIntegerProduct(const Problem& problem, Binder& binder) {
  const auto* product =
      binder.Keep(IntegerProduct{GemmShape::Of(problem), &problem.params.Get<Requantization>()});
  binder.AddPhase<MultiplyIntegers>(product, problem.output().count(), product->shape.k);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceQuantizedConvMatMulKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kQuantizedConv, .bind = BindIntegerConvolution<false>});
  kernels.push_back({.op = op::kQuantizedConvTranspose, .bind = BindIntegerConvolution<true>});
  kernels.push_back({.op = op::kQuantizedMatMul, .bind = BindIntegerProduct});
}

}  // namespace strop
