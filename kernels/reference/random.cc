#include "schema/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <random>

#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

// The C++ standard fixes the engine's output, but not that of its distributions, so those are
// written here.
struct RandomStream {
  explicit RandomStream(std::optional<float> seed)
      : engine(seed ? std::bit_cast<uint32_t>(*seed) : std::random_device()()) {}

  // From 0 to just under 1, in steps that float32 holds exactly.
  double Next() { return static_cast<double>(engine() >> 40) * 0x1p-24; }

  std::mt19937_64 engine;
};

void DrawUniform(RandomStream* stream, const KernelCall& call, Region /*whole*/) {
  const double low = call.params<RandomUniformParams>().low;
  const double range = call.params<RandomUniformParams>().high - low;
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    y.Set(i, low + range * stream->Next());
  }
}

// Box and Muller's method, which gives two numbers at a time.
void DrawNormal(RandomStream* stream, const KernelCall& call, Region /*whole*/) {
  const double mean = call.params<RandomNormalParams>().mean;
  const double scale = call.params<RandomNormalParams>().scale;
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0, count = call.output().count(); i < count; i += 2) {
    const double radius = scale * std::sqrt(-2 * std::log(1 - stream->Next()));
    const double angle = 2 * std::numbers::pi * stream->Next();
    y.Set(i, mean + radius * std::cos(angle));
    if (i + 1 < count) y.Set(i + 1, mean + radius * std::sin(angle));
  }
}

template <auto kDraw>
absl::Status BindRandom(const Problem& problem, Binder& binder) {
  RandomStream* stream = &binder.State<RandomStream>(problem.params.Get<RandomParams>().seed);
  binder.AddPhase<kDraw>(binder.Keep(stream));
  return absl::OkStatus();
}

}  // namespace

void AddReferenceRandomKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kRandomNormalLike, .bind = BindRandom<DrawNormal>});
  kernels.push_back({.op = op::kRandomUniformLike, .bind = BindRandom<DrawUniform>});
}

}  // namespace strop
