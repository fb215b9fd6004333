#include "schema/ops/rotary.h"

#include "kernels/common/rotary_rows.h"
#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

absl::Status TurnRows(const RotaryRows& rows, const KernelCall& call, Region region) {
  const auto& params = call.params<RotaryParams>();
  const ElementReader<double> x = call.Read<double>(0);
  const ElementReader<double> cos = call.Read<double>(1);
  const ElementReader<double> sin = call.Read<double>(2);
  return rows.ForEach(call, region, [&](const RotaryRows::Offsets& at) {
    for (int64_t pair = 0; pair < rows.pairs(); ++pair) {
      const int64_t a = params.interleaved ? 2 * pair : pair;
      const int64_t b = params.interleaved ? a + 1 : a + rows.pairs();
      const int64_t of_a = at.angles + (params.per_element ? a : pair);
      const int64_t of_b = at.angles + (params.per_element ? b : pair);
      call.Write<double>().Set(at.y + a, x[at.x + a] * cos[of_a] - x[at.x + b] * sin[of_a]);
      call.Write<double>().Set(at.y + b, x[at.x + b] * cos[of_b] + x[at.x + a] * sin[of_b]);
    }
  });
}

absl::Status BindReferenceRotary(const Problem& problem, Binder& binder) {
  const auto* rows = binder.New<RotaryRows>(problem);
  binder.AddPhase<TurnRows>(rows, rows->count(), rows->depth());
  return absl::OkStatus();
}

}  // namespace

void AddReferenceRotaryKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kRotaryEmbedding, .bind = BindReferenceRotary});
}

}  // namespace strop
