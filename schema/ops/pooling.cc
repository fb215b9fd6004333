#include "schema/ops/pooling.h"

#include <algorithm>

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

absl::Status InferPool(Inference& node) {
  STROP_ASSIGN_OR_RETURN(Shape output, InferWindowOutput(node));
  output.insert(output.begin(), {node.shape()[0], node.shape()[1]});
  for (int i = 0; i < node.output_count(); ++i) node.SetShape(output, i);
  return absl::OkStatus();
}

absl::Status InferLpPool(Inference& node) {
  if (node.params<LpPoolParams>().p < 1)
    return Invalid("p is ", node.params<LpPoolParams>().p, ", below 1");
  return InferPool(node);
}

absl::Status InferWindowUnpool(Inference& node) {
  const Dims& kernel = node.params<UnpoolToPlacesParams>().kernel_shape;
  const Dims& strides = node.params<UnpoolToPlacesParams>().strides;
  if (node.rank() != 4 || kernel.size() != 2 || strides.size() != 2) {
    return Invalid("it needs two spatial axes, and has the shape ", ToString(node.shape()));
  }
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), node.shape(), "the tensor of places"));
  Shape output = node.shape();
  for (int i = 0; i < 2; ++i) {
    if (strides[i] < 1 || strides[i] > kernel[i]) {
      return Invalid("a stride of ", strides[i], " does not suit a window of ", kernel[i]);
    }
    output[2 + i] = output[2 + i] * kernel[i];
  }
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

double PoolOperations(const Problem& problem) {
  auto operations = static_cast<double>(problem.output().count());
  for (const int64_t size : problem.params.Get<WindowParams>().kernel_shape) {
    operations *= static_cast<double>(size);
  }
  return operations;
}

// The zeros of an absorbed Pad count in the divisor, so the pool's own padding must too. ceil_mode
// rules it out, since the last window then depends on where the input ends.
std::optional<Params> AveragePoolAbsorbingZeros(const Node& node) {
  const auto& [pool, counts_padding] = node.params.Get<AveragePoolParams>();
  const bool pads = std::ranges::any_of(pool.window.pads, [](int64_t p) { return p != 0; });
  if (pool.ceil_mode || (pads && !counts_padding)) return std::nullopt;
  Params params = node.params;
  params.Edit<AveragePoolParams>().count_include_pad = true;
  return params;
}

OpDef Pool(DeclaredOp id, absl::string_view signature) {
  return {.id = id, .signature = signature, .infer = InferPool, .operations = PoolOperations};
}

}  // namespace

void DefinePoolingOps(OpList& ops) {
  ops.emplace_back(Pool(op::kMaxPool, "N -> N l?")).picks_elements = true;
  ops.emplace_back(Pool(op::kAveragePool, "F -> F")).absorbing_zeros = AveragePoolAbsorbingZeros;
  ops.emplace_back(Pool(op::kLpPool, "F -> F")).infer = InferLpPool;

  ops.push_back(Pool(op::kMaxPoolWithPlaces, "F -> F F"));
  ops.push_back({.id = op::kMaxUnpoolToPlaces,
                 .signature = "F F -> F",
                 .infer = InferWindowUnpool,
                 .data_inputs = kEveryInput});
}

}  // namespace strop
