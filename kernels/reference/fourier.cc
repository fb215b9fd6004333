#include <algorithm>

#include "kernels/core/parallel.h"
#include "kernels/reference/fft.h"
#include "kernels/reference/fourier_job.h"
#include "kernels/reference/movement/common.h"
#include "kernels/reference/reference.h"
#include "schema/ops/op_def.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

void TransformSignal(const KernelCall& call, const FourierJob& job, const Fft& fft, int64_t signal,
                     Complex* buffer) {
  const int64_t outer = signal / job.inner;
  const int64_t inner = signal % job.inner;
  // Between two conjugations, the forward transform is the inverse one.
  const double sign = job.inverse ? -1 : 1;
  const double scale = job.inverse ? 1 / static_cast<double>(job.length) : 1;
  const ElementReader<double> x = call.Read<double>();
  for (int64_t i = 0; i < job.samples; ++i) {
    const int64_t at = job.input.At(outer, inner, i);
    buffer[i] = job.reads_complex ? Complex{x[2 * at], sign * x[2 * at + 1]} : Complex{x[at], 0};
  }
  if (job.has_window) {
    const ElementReader<double> window = call.Read<double>(2);
    for (int64_t i = 0; i < job.samples; ++i) buffer[i] = buffer[i] * window[i];
  }
  std::fill(buffer + job.samples, buffer + job.length, Complex{});
  for (int64_t i = job.length / 2 + 1; job.writes_real && i < job.length; ++i) {
    buffer[i] = buffer[job.length - i].Conjugate();
  }
  fft.Transform(buffer);
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0; i < job.results; ++i) {
    const int64_t at = job.output.At(outer, inner, i);
    y.Set(job.writes_real ? at : 2 * at, buffer[i].re * scale);
    if (!job.writes_real) y.Set(2 * at + 1, buffer[i].im * scale * sign);
  }
}

absl::StatusOr<Kernel> PrepareFourier(const Problem& problem, WeightCache& /*weights*/) {
  const FourierJob job = FourierJob::Of(problem);
  const auto fft = std::make_shared<const Fft>(job.length, !job.reads_complex);
  const auto run = [job, fft](const KernelCall& call) {
    constexpr int64_t kOperationsPerPoint = 40;
    ParallelFor(job.outer * job.inner, kOperationsPerPoint * job.length, [&](Share share) {
      Complex* buffer =
          reinterpret_cast<Complex*>(call.scratch) + share.worker * fft->buffer_size();
      for (int64_t i = share.begin; i < share.end; ++i) TransformSignal(call, job, *fft, i, buffer);
    });
    return absl::OkStatus();
  };
  return Kernel{
      .run = run,
      .scratch_bytes = static_cast<uint64_t>(ThreadCount() * fft->buffer_size()) * sizeof(Complex)};
}

// The shape rule has waited for these inputs, so they are constants by now.
int64_t ConstantIntOr(const Problem& problem, size_t input, int64_t fallback) {
  if (!problem.has_input(input)) return fallback;
  return problem.input(input).constant.Load().ToInts().front();
}

FourierJob DftJob(const Problem& problem) {
  const Operand& input = problem.input();
  const int64_t axis = WrapAxis(ConstantIntOr(problem, 2, -2), input.rank());
  const AroundAxis from(DimSpan(input.dims).first(input.rank() - 1), axis);
  const int64_t results = problem.output().dims[axis];
  const bool inverse = problem.attrs.Flag("inverse");
  const bool writes_real = inverse && problem.attrs.Flag("onesided");
  const int64_t length = ConstantIntOr(problem, 1, writes_real ? results : from.size);
  return {.outer = from.outer,
          .inner = from.inner,
          .length = length,
          .samples = std::min(from.size, length),
          .results = results,
          .input = {from.size * from.inner, 1, from.inner},
          .output = {results * from.inner, 1, from.inner},
          .reads_complex = input.dims.back() == 2,
          .inverse = inverse,
          .writes_real = writes_real};
}

FourierJob StftJob(const Problem& problem) {
  const Dims& signal = problem.input().dims;
  const Dims& output = problem.output().dims;
  const bool has_window = problem.has_input(2);
  const int64_t length =
      ConstantIntOr(problem, 3, has_window ? problem.input(2).count() : signal[1]);
  return {.outer = output[0],
          .inner = output[1],
          .length = length,
          .samples = length,
          .results = output[2],
          .input = {signal[1], ConstantIntOr(problem, 1, 1), 1},
          .output = {output[1] * output[2], output[2], 1},
          .reads_complex = signal.size() == 3 && signal[2] == 2,
          .has_window = has_window};
}

}  // namespace

FourierJob FourierJob::Of(const Problem& problem) {
  return problem.op->name == "DFT" ? DftJob(problem) : StftJob(problem);
}

void AddReferenceFourierKernels(KernelList& kernels) {
  kernels.push_back({.op = "DFT", .prepare = PrepareFourier});
  kernels.push_back({.op = "STFT", .prepare = PrepareFourier});
}

}  // namespace strop
