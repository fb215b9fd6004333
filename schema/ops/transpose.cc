// Operators that change the order of elements in memory.
#include "schema/ops/transpose.h"

#include <algorithm>

#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status InferTranspose(Inference& node) {
  const Dims permutation = TransposePermutation(node.attrs(), node.rank());
  if (std::ssize(permutation) != node.rank() || !IsPermutation(permutation)) {
    return Invalid("perm ", AttributeText(permutation), " is not an order of ", node.rank(),
                   " axes");
  }
  node.SetShape(Permuted(node.shape(), permutation));
  return absl::OkStatus();
}

}  // namespace

Dims TransposePermutation(const Attributes& attrs, int64_t rank) {
  if (attrs.Has("perm")) return attrs.Ints("perm");
  Dims reversed = AllAxes(rank);
  std::reverse(reversed.begin(), reversed.end());
  return reversed;
}

void DefineTransposeOps(OpList& ops) {
  ops.push_back({.name = "Transpose",
                 .signature = "T -> T",
                 .attributes = {Optional("perm", AttributeKind::kInts)},
                 .infer = InferTranspose,
                 .infallible = true,
                 .picks_elements = true});
  // The same logical tensor in another layout. Only lowering adds it.
  ops.push_back({.name = "ConvertLayout", .signature = "T -> T", .infer = InferSameShape});
}

}  // namespace strop
