#include "schema/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "kernels/reference/reference.h"

namespace strop {
namespace {

// The C++ standard fixes the engine's output, but not that of its distributions, so those are
// written here.
struct RandomStream : KernelState {
  explicit RandomStream(uint64_t seed) : engine(seed) {}

  // From 0 to just under 1, in steps that float32 holds exactly.
  double Next() { return static_cast<double>(engine() >> 40) * 0x1p-24; }

  std::mt19937_64 engine;
};

absl::Status DrawUniform(const KernelCall& call) {
  auto& stream = static_cast<RandomStream&>(*call.state);
  const double low = call.params<RandomUniformParams>().low;
  const double range = call.params<RandomUniformParams>().high - low;
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    y.Set(i, low + range * stream.Next());
  }
  return absl::OkStatus();
}

// Box and Muller's method, which gives two numbers at a time.
absl::Status DrawNormal(const KernelCall& call) {
  auto& stream = static_cast<RandomStream&>(*call.state);
  const double mean = call.params<RandomNormalParams>().mean;
  const double scale = call.params<RandomNormalParams>().scale;
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0, count = call.output().count(); i < count; i += 2) {
    const double radius = scale * std::sqrt(-2 * std::log(1 - stream.Next()));
    const double angle = 2 * std::numbers::pi * stream.Next();
    y.Set(i, mean + radius * std::cos(angle));
    if (i + 1 < count) y.Set(i + 1, mean + radius * std::sin(angle));
  }
  return absl::OkStatus();
}

template <absl::Status (*kDraw)(const KernelCall&)>
absl::StatusOr<Kernel> PrepareRandom(const Problem& problem, WeightCache& /*weights*/) {
  std::optional<uint32_t> seed;
  if (const std::optional<float> given = problem.params.Get<RandomParams>().seed)
    seed = std::bit_cast<uint32_t>(*given);
  return Kernel{.run = kDraw, .new_state = [seed] {
                  return std::make_unique<RandomStream>(seed ? *seed : std::random_device()());
                }};
}

}  // namespace

void AddReferenceRandomKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kRandomNormalLike, .prepare = PrepareRandom<DrawNormal>});
  kernels.push_back({.op = op::kRandomUniformLike, .prepare = PrepareRandom<DrawUniform>});
}

}  // namespace strop
