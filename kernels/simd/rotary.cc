#include "schema/ops/rotary.h"

#include "kernels/common/rotary_rows.h"
#include "kernels/core/binder.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

struct RotaryLoop {
  RotaryRows rows;
  Rotation rotation;
  RotateMicrokernel rotate;

  absl::Status Run(const KernelCall& call, Region region) const {
    return rows.ForEach(call, region, [&](const RotaryRows::Offsets& at) {
      rotate(rotation, call.In<float>() + at.x, call.In<float>(1) + at.angles,
             call.In<float>(2) + at.angles, call.Out<float>() + at.y);
    });
  }
};

absl::Status BindRotary(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<RotaryParams>();
  const RotaryRows rows(problem);
  const RotaryLoop loop = {rows,
                           {rows.pairs(), params.interleaved, params.per_element},
                           WidestMicrokernels(binder.target()).rotate};
  binder.AddPhase<&RotaryLoop::Run>(binder.Keep(loop), rows.count(), rows.depth() / 2);
  return absl::OkStatus();
}

}  // namespace

void AddRotaryKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kRotaryEmbedding, .types = {DataType::kF32}, .bind = BindRotary});
}

}  // namespace strop::simd
