#include "schema/ops/fourier.h"

#include <algorithm>
#include <optional>

#include "kernels/common/fourier_job.h"
#include "kernels/core/binder.h"
#include "kernels/reference/fft.h"
#include "kernels/reference/reference.h"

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
    buffer[i] = conj(buffer[job.length - i]);
  }
  fft.Transform(buffer);
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0; i < job.results; ++i) {
    const int64_t at = job.output.At(outer, inner, i);
    y.Set(job.writes_real ? at : 2 * at, buffer[i].real() * scale);
    if (!job.writes_real) y.Set(2 * at + 1, buffer[i].imag() * scale * sign);
  }
}

struct ReferenceFourier {
  FourierJob job;
  const Fft* fft;

  void Run(const KernelCall& call, Region signals) const {
    Complex* buffer =
        reinterpret_cast<Complex*>(call.scratch) + signals.worker * fft->buffer_size();
    for (int64_t i = signals.begin; i < signals.end; ++i)
      TransformSignal(call, job, *fft, i, buffer);
  }
};

// Keeps the tables from one binding to the next, for as long as they suit.
class LatestFft {
 public:
  const Fft& For(int64_t length, bool real) {
    if (!fft_ || length != length_ || real != real_) fft_.emplace(length, real);
    length_ = length;
    real_ = real;
    return *fft_;
  }

 private:
  std::optional<Fft> fft_;
  int64_t length_ = 0;
  bool real_ = false;
};

absl::Status BindReferenceFourier(const Problem& problem, Binder& binder) {
  constexpr int64_t kOperationsPerPoint = 40;
  const FourierJob job = FourierJob::Of(problem);
  if (job.length > Fft::kLongest) {
    return Unsupported("the length is ", job.length, ", and at most ", Fft::kLongest,
                       " is supported");
  }
  const Fft& fft = binder.State<LatestFft>().For(job.length, !job.reads_complex);
  binder.AddScratch(static_cast<uint64_t>(binder.threads() * fft.buffer_size()) * sizeof(Complex));
  binder.AddPhase<&ReferenceFourier::Run>(binder.Keep(ReferenceFourier{job, &fft}),
                                          job.outer * job.inner, kOperationsPerPoint * job.length);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceFourierKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kDFT, .bind = BindReferenceFourier});
  kernels.push_back({.op = op::kSTFT, .bind = BindReferenceFourier});
}

}  // namespace strop
