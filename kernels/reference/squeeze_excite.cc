#include "schema/ops/squeeze_excite.h"

#include "kernels/reference/reference.h"
#include "kernels/reference/region_work.h"

namespace strop {
namespace {

void ApplyGateLayer(const KernelCall& call, int layer, const double* x, double* y) {
  const int weights = SqueezeExciteParams::WeightsInput(layer);
  const Dims& dims = call.input(weights).dims;
  for (int64_t output = 0; output < dims[0]; ++output) {
    double sum = call.Read<double>(SqueezeExciteParams::BiasInput(layer))[output];
    for (int64_t i = 0; i < dims[1]; ++i)
      sum += x[i] * call.Read<double>(weights)[output * dims[1] + i];
    y[output] = call.params<SqueezeExciteParams>().activations[layer].Apply(sum);
  }
}

absl::Status RunSqueezeExcite(const KernelCall& call, Region /*whole*/) {
  const Dims& dims = call.input().dims;
  const int64_t channels = dims[1];
  const int64_t pixels = ElementCount(DimSpan(dims).subspan(2));
  const ElementReader<double> x = call.Read<double>();
  auto* values = reinterpret_cast<double*>(call.scratch);
  double* hidden = values + channels;
  for (int64_t first = 0; first < dims[0] * channels; first += channels) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      double sum = 0;
      for (int64_t i = 0; i < pixels; ++i) sum += x[(first + channel) * pixels + i];
      values[channel] = sum / static_cast<double>(pixels);
    }
    ApplyGateLayer(call, 0, values, hidden);
    ApplyGateLayer(call, 1, hidden, values);
    for (int64_t i = 0; i < channels; ++i) call.Write<double>().Set(first + i, values[i]);
  }
  return absl::OkStatus();
}

absl::Status BindReferenceSqueezeExcite(const Problem& problem, Binder& binder) {
  const Dims& dims = problem.input(SqueezeExciteParams::WeightsInput(0)).dims;
  binder.AddScratch((dims[0] + dims[1]) * sizeof(double));
  return BindWork(binder, RunSqueezeExcite);
}

}  // namespace

void AddReferenceSqueezeExciteKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kSqueezeExcite, .bind = BindReferenceSqueezeExcite});
}

}  // namespace strop
