// DFT and STFT in float32, with a signal in each lane of a vector.
#include "schema/ops/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "kernels/common/fourier_job.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// Whether this is a real FFT, in which each pair of samples makes one complex point. That halves
// the work.
bool PairsSamples(const FourierJob& job) {
  return !job.reads_complex && !job.inverse && job.length % 2 == 0;
}

int64_t PointsOf(const FourierJob& job) { return PairsSamples(job) ? job.length / 2 : job.length; }

// A tensor has fewer than 2^40 elements.
using Radices = FixedVector<uint8_t, 40>;

absl::StatusOr<Radices> RadicesOf(int64_t points) {
  Radices radices;
  for (const uint8_t radix : {4, 2, 3, 5}) {
    for (; points % radix == 0; points /= radix) radices.push_back(radix);
  }
  if (points != 1) return Unsupported("the length has a prime factor above 5");
  return radices;
}

void MakeRootsOfUnity(int64_t length, int64_t count, std::vector<float>& roots) {
  roots.clear();
  for (int64_t k = 0; k < count; ++k) {
    const double angle =
        -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
    roots.push_back(static_cast<float>(std::cos(angle)));
    roots.push_back(static_cast<float>(std::sin(angle)));
  }
}

// The twiddle factors and scales, which take long to make and seldom change between bindings.
struct FourierTables {
  void Update(const FourierJob& job) {
    // The last axis may be dynamic, so a signal can be real at one binding and complex at the next.
    if (length == job.length && reads_complex == job.reads_complex) return;
    length = 0;  // In case memory runs out.
    MakeRootsOfUnity(PointsOf(job), PointsOf(job), roots);
    if (PairsSamples(job)) MakeRootsOfUnity(job.length, job.results, pair_roots);
    factors.clear();
    for (int64_t i = 0; job.inverse && i < job.length; ++i) {
      // The input is half of a real signal's spectrum, so each bin also counts for its mirror
      // image.
      const bool is_doubled = job.writes_real && i != 0 && 2 * i != job.length;
      factors.push_back((is_doubled ? 2.0F : 1.0F) / static_cast<float>(job.length));
    }
    length = job.length;
    reads_complex = job.reads_complex;
  }

  int64_t length = 0;
  bool reads_complex = false;
  std::vector<float> roots;
  std::vector<float> pair_roots;
  // For the inverse: what each sample is multiplied by.
  std::vector<float> factors;
};

// Lanes run along `inner`, so if that is 1, `outer` takes its place.
FourierJob WithSignalsInside(FourierJob job) {
  if (job.inner > 1) return job;
  std::swap(job.outer, job.inner);
  for (SignalStrides* strides : {&job.input, &job.output}) {
    std::swap(strides->outer_stride, strides->inner_stride);
  }
  return job;
}

// Only the forward FFT is implemented. The inverse is the forward one with real and imaginary parts
// swapped before and after.
class VectorFourier {
 public:
  VectorFourier(const FourierJob& job, const Radices& radices, const FourierTables& tables,
                const Target& target)
      : job_(WithSignalsInside(job)),
        ukernels_(&MicrokernelsFor(job_.inner, target)),
        lanes_(ukernels_->lanes),
        points_(PointsOf(job)),
        radices_(radices),
        tables_(&tables) {
    if (job.writes_real) job_.samples = std::min(job.samples, job.length / 2 + 1);
  }

  void AddPhase(Binder& binder) const {
    constexpr int64_t kInstructionsPerPoint = 80;
    binder.AddScratch(binder.threads() * bytes_per_thread());
    binder.AddPhase<&VectorFourier::Run>(this, job_.outer * CeilDivide(job_.inner, lanes_),
                                         kInstructionsPerPoint * points_);
  }

 private:
  // The narrowest table that has a lane for every signal, or else the widest.
  static const MicrokernelTable& MicrokernelsFor(int64_t signals, const Target& target) {
    const MicrokernelTable* best = &WidestMicrokernels(target);
    for (const MicrokernelTable& ukernels : MicrokernelTables(target)) {
      if (ukernels.lanes >= signals) best = &ukernels;
    }
    return *best;
  }

  void Run(const KernelCall& call, Region region) const {
    const int64_t blocks = CeilDivide(job_.inner, lanes_);
    auto* data = reinterpret_cast<float*>(call.scratch + region.worker * bytes_per_thread());
    float* spare = data + buffer_floats();
    for (int64_t block = region.begin; block < region.end; ++block) {
      const int64_t first = block % blocks * lanes_;
      const int64_t count = std::min(lanes_, job_.inner - first);
      Load(call, job_.input.At(block / blocks, first, 0), count, data);
      Transform(data, spare);
      Store(call, job_.output.At(block / blocks, first, 0), count, data);
    }
  }

  uint64_t bytes_per_thread() const { return AlignUp(2 * buffer_floats() * sizeof(float)); }
  int64_t buffer_floats() const { return 2 * std::max(points_, job_.results) * lanes_; }
  // Within a point: the offset of the real parts, and the step from them to the imaginary parts.
  // The inverse has them swapped.
  int64_t real_offset() const { return job_.inverse ? lanes_ : 0; }
  int64_t part_step() const { return job_.inverse ? -lanes_ : lanes_; }

  void Load(const KernelCall& call, int64_t start, int64_t count, float* data) const {
    const int64_t parts = job_.reads_complex ? 2 : 1;
    const int64_t step = PairsSamples(job_) ? lanes_ : 2 * lanes_;
    if (count < lanes_ || job_.samples * parts < 2 * points_) {
      std::fill_n(data, 2 * points_ * lanes_, 0.0F);
    }
    // Only the source of a strided copy may have a negative stride, so the parts are swapped by
    // reading them backwards.
    const bool swaps = job_.inverse && job_.reads_complex;
    CopyStrided(sizeof(float), {count, job_.samples, parts},
                call.In<float>() + start * parts + (swaps ? 1 : 0),
                {job_.input.inner_stride * parts, job_.input.sample_stride * parts, swaps ? -1 : 1},
                data + (swaps ? 0 : real_offset()), {1, step, lanes_});
    const float* factors = job_.has_window ? call.In<float>(2) : tables_->factors.data();
    for (int64_t i = 0; (job_.has_window || job_.inverse) && i < job_.samples; ++i) {
      const float factor = factors[i];
      for (int64_t j = i * step; j < (i + 1) * step; ++j) data[j] *= factor;
    }
  }

  // Leaves `data` pointing to the result.
  void Transform(float*& data, float*& spare) const {
    int64_t stride = 1;
    for (const int radix : radices_) {
      ukernels_->fourier.pass(radix, points_, stride, tables_->roots.data(), data, spare);
      std::swap(data, spare);
      stride *= radix;
    }
    if (!PairsSamples(job_)) return;
    ukernels_->fourier.untangle(points_, job_.results, tables_->pair_roots.data(), data, spare);
    std::swap(data, spare);
  }

  void Store(const KernelCall& call, int64_t start, int64_t count, const float* data) const {
    const int64_t parts = job_.writes_real ? 1 : 2;
    CopyStrided(sizeof(float), {count, job_.results, parts}, data + real_offset(),
                {1, 2 * lanes_, part_step()}, call.Out<float>() + start * parts,
                {job_.output.inner_stride * parts, job_.output.sample_stride * parts, 1});
  }

  FourierJob job_;
  const MicrokernelTable* ukernels_;
  int64_t lanes_;
  int64_t points_;
  Radices radices_;
  const FourierTables* tables_;
};

absl::StatusOr<double> EstimateFourier(const Problem& problem, const Target& target) {
  // Shorter transforms spend their time on transposing.
  constexpr int64_t kShortest = 32;
  const FourierJob job = FourierJob::Of(problem);
  if (job.length < kShortest) return Unsupported("the transform is short");
  if (job.has_window && problem.input(2).type != DataType::kF32) {
    return Unsupported("the window is not float32");
  }
  STROP_RETURN_IF_ERROR(RadicesOf(PointsOf(job)).status());
  return UsualSeconds(problem, Backend::kSimd, target);
}

absl::Status BindVectorFourier(const Problem& problem, Binder& binder) {
  const FourierJob job = FourierJob::Of(problem);
  STROP_ASSIGN_OR_RETURN(const Radices radices, RadicesOf(PointsOf(job)));
  auto& tables = binder.State<FourierTables>();
  tables.Update(job);
  binder.New<VectorFourier>(job, radices, tables, binder.target())->AddPhase(binder);
  return absl::OkStatus();
}

}  // namespace

void AddFourierKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kDFT, op::kSTFT}) {
    kernels.push_back({.op = op,
                       .types = {DataType::kF32},
                       .estimate = EstimateFourier,
                       .bind = BindVectorFourier});
  }
}

}  // namespace strop::simd
