// TopK of floats. Each value and its index are packed into one integer that sorts in the wanted
// order. Most elements are dropped, a block at a time, by comparing them with the worst of the
// best k so far.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels/common/float4.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/core/float_mode.h"
#include "kernels/core/middle_axis.h"
#include "kernels/eigen/movement/movement.h"
#include "schema/ops/movement/indexing.h"

namespace strop {
namespace {

// Higher is better. NaN is the largest number, both zeros are equal, and earlier places win ties.
uint64_t TopKRank(float value, bool largest, int64_t place) {
  constexpr uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(value);
  uint32_t order = (bits & kSign) != 0 ? -bits : bits | kSign;
  if (std::isnan(value)) order = ~0U;
  return uint64_t{largest ? order : ~order} << 32 | ~static_cast<uint32_t>(place);
}

int64_t PlaceOfRank(uint64_t rank) { return ~static_cast<uint32_t>(rank); }

constexpr int64_t kScreenedAtOnce = 16;

// A bit for each of kScreenedAtOnce elements that is not known to be at most `worst`, as NaN is
// not.
uint32_t Contenders(const float* x, float sign, float worst) {
  using Mask = Float4::Mask;
  Mask bits = {};
  for (int i = 0; i < kScreenedAtOnce; i += Float4::kLanes) {
    const Float4 values = Float4::Load(x + i) * sign;
    bits |= ((worst < values) | ~IsNumber(values)) & (Mask{1, 2, 4, 8} << i);
  }
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(bits);
  const uint64_t pair = halves[0] | halves[1];
  return static_cast<uint32_t>(pair | pair >> 32);
}

// Leaves the best `k` at the start of `ranks`, which has room for twice as many, best first.
void RankTopK(const float* x, int64_t size, int64_t step, int64_t k, bool largest,
              uint64_t* ranks) {
  const float sign = largest ? 1 : -1;
  // Every comparison with NaN is false, so no element is dropped until there is a real threshold.
  float worst = std::numeric_limits<float>::quiet_NaN();
  int64_t held = 0;
  // A few are kept in order by insertion. More are gathered, and cut back to k now and then.
  const bool keeps_order = k <= 24;
  const auto admit = [&](int64_t i) {
    const uint64_t rank = TopKRank(x[i * step], largest, i);
    int64_t at = held++;
    for (; keeps_order && at > 0 && ranks[at - 1] < rank; --at) ranks[at] = ranks[at - 1];
    ranks[at] = rank;
    if (held < (keeps_order ? k : 2 * k)) return;
    if (!keeps_order) std::nth_element(ranks, ranks + k - 1, ranks + held, std::greater());
    held = k;
    worst = x[PlaceOfRank(ranks[k - 1]) * step] * sign;
  };
  const auto consider = [&](int64_t i) __attribute__((always_inline)) {
    if (!(x[i * step] * sign <= worst)) admit(i);
  };
  // Vectors that flush subnormal numbers would take those for ties.
  const bool screens = !kVectorsAlwaysFlush && step == 1;
  int64_t i = 0;
  // At first too many elements contend for a screen to pay.
  for (const int64_t end = screens ? std::min<int64_t>(size, 128) : size; i < end; ++i) consider(i);
  while (i < size) {
    if (std::isnan(worst) || i + kScreenedAtOnce > size) {
      consider(i++);
      continue;
    }
    for (uint32_t left = Contenders(x + i, sign, worst); left != 0; left &= left - 1) {
      consider(i + std::countr_zero(left));
    }
    i += kScreenedAtOnce;
  }
  if (keeps_order) return;
  if (held > k) std::nth_element(ranks, ranks + k - 1, ranks + held, std::greater());
  std::sort(ranks, ranks + k, std::greater());
}

absl::StatusOr<double> EstimateTopK(const Problem& problem, const Target& target) {
  if (MiddleAxis::Of(problem.input().dims, problem.params.Get<TopKParams>().axis).size >
      std::numeric_limits<int32_t>::max()) {
    return Unsupported("the axis is too long");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

struct TopKJob {
  MiddleAxis shape;
  int64_t k;
  bool largest;

  void Run(const KernelCall& call, Region lines) const {
    auto* ranks = reinterpret_cast<uint64_t*>(call.scratch) + lines.worker * 2 * k;
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const auto start = [&](int64_t size) {
        return line / shape.inner * size * shape.inner + line % shape.inner;
      };
      const float* x = call.In<float>() + start(shape.size);
      RankTopK(x, shape.size, shape.inner, k, largest, ranks);
      for (int64_t i = 0, at = start(k); i < k; ++i, at += shape.inner) {
        call.Out<float>()[at] = x[PlaceOfRank(ranks[i]) * shape.inner];
        if (call.outputs.size() > 1) call.Out<int64_t>(1)[at] = PlaceOfRank(ranks[i]);
      }
    }
  }
};

absl::Status BindFloatTopK(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<TopKParams>();
  const MiddleAxis shape = MiddleAxis::Of(problem.input().dims, params.axis);
  const int64_t k = MiddleAxis::Of(problem.output().dims, params.axis).size;
  binder.AddScratch(2 * k * binder.threads() * sizeof(uint64_t));
  binder.AddPhase<&TopKJob::Run>(binder.Keep(TopKJob{shape, k, params.largest}),
                                 shape.outer * shape.inner, 2 * shape.size);
  return absl::OkStatus();
}

}  // namespace

void AddEigenTopKKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kTopK,
                     .backend = Backend::kEigen,
                     .types = {DataType::kF32},
                     .estimate = EstimateTopK,
                     .bind = BindFloatTopK});
}

}  // namespace strop
