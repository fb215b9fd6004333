// Windows and transforms for sound.
#include <numbers>

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/math/elementwise.h"

namespace strop::onnx {
namespace {

// The sum of weights[k] * cos(2 pi k n / period).
absl::Status ImportCosineWindow(NodeImport& node, absl::Span<const double> weights) {
  STROP_ASSIGN_OR_RETURN(const DataType type, node.TakeType("output_datatype", DataType::kF32));
  STROP_ASSIGN_OR_RETURN(const int64_t periodic, node.TakeOr<int64_t>("periodic", 1));
  Decomposer& builder = node.builder;
  Value* size = builder.Cast(node.input(0), DataType::kI64);
  Value* period = periodic != 0 ? size : builder.Add(op::kSub, {size, builder.Like(size, 1)});
  Value* turns = builder.Add(op::kDiv, {builder.Cast(builder.Iota(size), DataType::kF64),
                                        builder.Cast(period, DataType::kF64)});
  Value* sum = builder.Like(turns, weights[0]);
  for (int k = 1; k < std::ssize(weights); ++k) {
    Value* angles = builder.Add(op::kMul, {turns, builder.Like(turns, 2 * std::numbers::pi * k)});
    Value* wave =
        builder.Add(op::kMul, {builder.Add(op::kCos, {angles}), builder.Like(turns, weights[k])});
    sum = builder.Add(op::kAdd, {sum, wave});
  }
  return node.Yield(builder.Cast(sum, type));
}

}  // namespace

absl::Status ImportBlackmanWindow(NodeImport& node) {
  return ImportCosineWindow(node, {0.42, -0.5, 0.08});
}
absl::Status ImportHammingWindow(NodeImport& node) {
  return ImportCosineWindow(node, {25.0 / 46, -21.0 / 46});
}
absl::Status ImportHannWindow(NodeImport& node) { return ImportCosineWindow(node, {0.5, -0.5}); }

absl::Status ImportDft(NodeImport& node) {
  constexpr int64_t kAxisInputOpset = 20;
  if (node.opset >= kAxisInputOpset) return node.Emit();
  if (node.input(2) != nullptr)
    return Invalid("in opset ", node.opset, " the axis is an attribute");
  STROP_ASSIGN_OR_RETURN(const int64_t axis, node.TakeOr<int64_t>("axis", 1));
  node.SetInput(2, node.builder.AsScalar(node.builder.Ints({axis})));
  return node.Emit();
}

}  // namespace strop::onnx
