
#include "schema/ops/transpose.h"

#include <algorithm>

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferTranspose(Inference& node) {
  const Dims permutation = node.params<TransposeParams>().Permutation(node.rank());
  if (std::ssize(permutation) != node.rank() || !IsPermutation(permutation)) {
    return Invalid("perm ", AttributeText(permutation), " is not an order of ", node.rank(),
                   " axes");
  }
  node.SetShape(Permuted(node.shape(), permutation));
  return absl::OkStatus();
}

}  // namespace

Dims TransposeParams::Permutation(int64_t rank) const {
  if (perm) return *perm;
  Dims reversed = AllAxes(rank);
  std::reverse(reversed.begin(), reversed.end());
  return reversed;
}

void DefineTransposeOps(OpList& ops) {
  ops.push_back({.id = op::kTranspose,
                 .signature = "T -> T",
                 .infer = InferTranspose,
                 .infallible = true,
                 .picks_elements = true});
  ops.push_back({.id = op::kConvertLayout, .signature = "T -> T", .infer = InferSameShape});
}

}  // namespace strop
