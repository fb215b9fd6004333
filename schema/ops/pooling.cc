// Pools over a sliding window. Global pools are reductions, which importers spell out.
#include <algorithm>

#include "schema/ops/families.h"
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
  if (node.attrs().Int("p") < 1) return Invalid("p is ", node.attrs().Int("p"), ", below 1");
  return InferPool(node);
}

absl::Status InferWindowUnpool(Inference& node) {
  const Dims& kernel = node.attrs().Ints("kernel_shape");
  const Dims& strides = node.attrs().Ints("strides");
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
  for (const int64_t size : problem.attrs.Ints("kernel_shape")) {
    operations *= static_cast<double>(size);
  }
  return operations;
}

// Explicit zeros count in the divisor, so the pool's own padding must too. ceil_mode would place
// the last window by where the input ends.
std::optional<Attributes> AveragePoolAbsorbingZeros(const Node& node) {
  const bool pads = std::ranges::any_of(node.attrs.Ints("pads"), [](int64_t p) { return p != 0; });
  if (node.attrs.Flag("ceil_mode") || (pads && !node.attrs.Flag("count_include_pad"))) {
    return std::nullopt;
  }
  Attributes attrs = node.attrs;
  attrs.Set("count_include_pad", 1);
  return attrs;
}

OpDef Pool(absl::string_view name, absl::string_view signature, std::vector<AttributeDef> extra) {
  for (const AttributeDef& def : WindowAttributes()) extra.push_back(def);
  extra.push_back(Defaulted("ceil_mode", 0));
  return {.name = name,
          .signature = signature,
          .attributes = std::move(extra),
          .infer = InferPool,
          .operations = PoolOperations};
}

}  // namespace

void DefinePoolingOps(OpList& ops) {
  ops.emplace_back(Pool("MaxPool", "N -> N l?", {Defaulted("storage_order", 0)})).picks_elements =
      true;
  ops.emplace_back(Pool("AveragePool", "F -> F", {Defaulted("count_include_pad", 0)}))
      .absorbing_zeros = AveragePoolAbsorbingZeros;
  ops.emplace_back(Pool("LpPool", "F -> F", {Defaulted("p", 2)})).infer = InferLpPool;

  // MediaPipe's MaxPoolingWithArgmax2D. The second output is the first maximum's place within its
  // window, in row-major order, plus 0.1.
  ops.push_back(Pool("MaxPoolWithPlaces", "F -> F F", {}));
  // MediaPipe's MaxUnpooling2D: writes each value to its place, truncated, within the window that
  // starts at position * stride. The output is kernel_shape times as large, and zero elsewhere.
  ops.push_back({.name = "MaxUnpoolToPlaces",
                 .signature = "F F -> F",
                 .attributes = {Required("kernel_shape", AttributeKind::kInts),
                                Required("strides", AttributeKind::kInts)},
                 .infer = InferWindowUnpool,
                 .data_inputs = kEveryInput});
}

}  // namespace strop
