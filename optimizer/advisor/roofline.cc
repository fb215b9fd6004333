#include "optimizer/advisor/roofline.h"

#include <algorithm>

#include "optimizer/advisor/evidence.h"
#include "schema/graph/op_def.h"

namespace strop {

bool HostHasBFloat16() {
  return HostTarget().Has(feature::kAvx512Bf16) || HostTarget().Has(feature::kNeonBf16);
}

double GemmSpeedup(DataType type) {
  const bool has_vnni = (HostTarget().features & (feature::kAvx512Vnni | feature::kAvxVnni)) != 0;
  if (SizeOf(type) == 1) return has_vnni ? 4 : 2;
  if (type == DataType::kF16) return HostTarget().Has(feature::kNeonFp16) ? 2 : 1;
  return type == DataType::kBF16 && HostHasBFloat16() ? 2 : 1;
}

Work WorkOf(const Step& step) {
  if (!step.has_work) return {};
  const Problem& problem = step.problem;
  const OpDef& op = *problem.op;
  Work work{problem.Operations(), problem.BytesMoved()};
  if (IsConvOrGemm(step)) work.type_speedup = GemmSpeedup(problem.input().type);
  if (Reorders(step) || (op.picks_elements && !op.elementwise && op.operations == nullptr)) {
    // A Gather reads a few rows of its table, not all.
    double written = 0;
    for (const Operand& output : problem.outputs)
      written += static_cast<double>(output.byte_size());
    work = {0, std::min(work.bytes, 2 * written)};
  }
  return work;
}

Bound BoundOf(const Work& work, const MachineLimits& machine) {
  if (machine.operations_per_second == 0) return {};
  double bytes_per_second = machine.bandwidths.front().bytes_per_second;
  for (const MachineLimits::Bandwidth& level : machine.bandwidths) {
    if (level.IsReachedBy(work.bytes)) bytes_per_second = level.bytes_per_second;
  }
  const double computing = work.operations / (machine.operations_per_second * work.type_speedup);
  const double moving = work.bytes / bytes_per_second;
  return {std::max(computing, moving), computing > moving};
}

}  // namespace strop
