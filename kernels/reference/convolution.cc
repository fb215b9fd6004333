#include "schema/ops/convolution.h"

#include "kernels/core/output_sample.h"
#include "kernels/reference/convolution_terms.h"
#include "kernels/reference/reference.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

template <bool kTransposed>
absl::Status RunConvolution(const KernelCall& call) {
  const ConvolutionTerms terms(call.problem);
  const Activation activation = call.params<Activation>();
  const ElementReader<double> x = call.Read<double>(0);
  const ElementReader<double> w = call.Read<double>(kWeightsInput);
  ForEachOutput(call, terms.per_output(), [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      double sum = 0;
      terms.ForEach<kTransposed>(i,
                                 [&](int64_t from, int64_t weight) { sum += x[from] * w[weight]; });
      if (call.has_input(kBiasInput)) sum += call.Read<double>(kBiasInput)[terms.Channel(i)];
      if (call.has_input(kResidualInput)) sum += call.Read<double>(kResidualInput)[i];
      call.Write<double>().Set(i, activation.Apply(sum));
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddReferenceConvolutionKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kConv, .run = RunConvolution<false>});
  kernels.push_back({.op = op::kConvTranspose, .run = RunConvolution<true>});
}

}  // namespace strop
