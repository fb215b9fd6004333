// Cast between float32 and the types that pictures, masks and other precisions have.
#include <algorithm>
#include <array>

#include "kernels/common/type_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"
#include "schema/ops/math/elementwise.h"

namespace strop::simd {
namespace {

// In the order of CastType.
constexpr std::array kCastTypes = {DataType::kBool, DataType::kU8,  DataType::kI8,
                                   DataType::kI32,  DataType::kF16, DataType::kBF16};

// Past the end unless one side is float32 and the other is listed.
size_t OtherCastType(const Problem& problem) {
  const DataType from = problem.input().type;
  const DataType to = problem.output().type;
  if (from != DataType::kF32 && to != DataType::kF32) return kCastTypes.size();
  return std::ranges::find(kCastTypes, from == DataType::kF32 ? to : from) - kCastTypes.begin();
}

absl::StatusOr<double> EstimateVectorCast(const Problem& problem, const Target& target) {
  if (OtherCastType(problem) == kCastTypes.size())
    return Unsupported("it has no loop for these types");
  if (problem.params.Get<CastParams>().clamp) return Unsupported("it does not clamp");
  return UsualSeconds(problem, Backend::kSimd, target);
}

struct VectorCast {
  void Run(const KernelCall& call, Region elements) const {
    const DataType from = call.input().type;
    const DataType to = call.output().type;
    for (int64_t i = elements.begin; i < elements.end; i += kLongestConversion) {
      const int64_t count = std::min(kLongestConversion, elements.end - i);
      const int64_t whole = count & -int64_t{ukernels->lanes};
      const bool is_exact = to == DataType::kF32
                                ? ukernels->cast.to_floats(other, call.In() + i * SizeOf(from),
                                                           call.Out<float>() + i, whole)
                                : ukernels->cast.from_floats(call.In<float>() + i, other,
                                                             call.Out() + i * SizeOf(to), whole);
      const int64_t done = is_exact ? whole : 0;
      if (done == count) continue;
      ConvertRun(from, call.In() + (i + done) * SizeOf(from), to,
                 call.Out() + (i + done) * SizeOf(to), count - done);
    }
  }

  const MicrokernelTable* ukernels;
  CastType other;
};

absl::Status BindVectorCast(const Problem& problem, Binder& binder) {
  const VectorCast cast{&WidestMicrokernels(binder.target()),
                        static_cast<CastType>(OtherCastType(problem))};
  binder.AddPhase<&VectorCast::Run>(binder.Keep(cast), problem.output().count(), 1);
  return absl::OkStatus();
}

}  // namespace

void AddCastKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kCast,
                     .types = kConvertibleTypes,
                     .features = feature::kSse4,
                     .estimate = EstimateVectorCast,
                     .bind = BindVectorCast});
}

}  // namespace strop::simd
