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
  const double low = call.attrs().Float("low");
  const double range = call.attrs().Float("high") - low;
  const ElementWriter<double> y = call.Write<double>();
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    y.Set(i, low + range * stream.Next());
  }
  return absl::OkStatus();
}

// Box and Muller's method, which gives two numbers at a time.
absl::Status DrawNormal(const KernelCall& call) {
  auto& stream = static_cast<RandomStream&>(*call.state);
  const double mean = call.attrs().Float("mean");
  const double scale = call.attrs().Float("scale");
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
  if (problem.attrs.Has("seed")) seed = std::bit_cast<uint32_t>(problem.attrs.Float("seed"));
  return Kernel{.run = kDraw, .new_state = [seed] {
                  return std::make_unique<RandomStream>(seed ? *seed : std::random_device()());
                }};
}

}  // namespace

void AddReferenceRandomKernels(KernelList& kernels) {
  kernels.push_back({.op = "RandomNormalLike", .prepare = PrepareRandom<DrawNormal>});
  kernels.push_back({.op = "RandomUniformLike", .prepare = PrepareRandom<DrawUniform>});
}

}  // namespace strop
