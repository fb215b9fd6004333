#include "schema/ops/convolution.h"

#include "kernels/core/binder.h"
#include "kernels/reference/convolution_terms.h"
#include "kernels/reference/reference.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

struct ReferenceConvolution {
  ConvolutionTerms terms;
  Activation activation;
  absl::Span<const float> slopes;
};

template <bool kTransposed>
void RunConvolution(const ReferenceConvolution& convolution, const KernelCall& call,
                    Region region) {
  const ConvolutionTerms terms = convolution.terms;
  const Activation activation = convolution.activation;
  const ElementReader<double> x = call.Read<double>(0);
  const ElementReader<double> w = call.Read<double>(kWeightsInput);
  for (int64_t i = region.begin; i < region.end; ++i) {
    double sum = 0;
    terms.ForEach<kTransposed>(i,
                               [&](int64_t from, int64_t weight) { sum += x[from] * w[weight]; });
    if (call.has_input(kBiasInput)) sum += call.Read<double>(kBiasInput)[terms.Channel(i)];
    if (call.has_input(kResidualInput)) sum += call.Read<double>(kResidualInput)[i];
    if (activation.has_slopes && sum < 0) sum *= convolution.slopes[terms.Channel(i)];
    call.Write<double>().Set(i, activation.Apply(sum));
  }
}

template <bool kTransposed>
absl::Status BindReferenceConvolution(const Problem& problem, Binder& binder) {
  const auto* convolution = binder.Keep(ReferenceConvolution{
      ConvolutionTerms(problem), problem.params.Get<Activation>(), SlopesOf(problem.params)});
  binder.AddPhase<RunConvolution<kTransposed>>(convolution, problem.output().count(),
                                               convolution->terms.per_output());
  return absl::OkStatus();
}

}  // namespace

void AddReferenceConvolutionKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kConv, .bind = BindReferenceConvolution<false>});
  kernels.push_back({.op = op::kConvTranspose, .bind = BindReferenceConvolution<true>});
}

}  // namespace strop
