// Operators that take each tensor with its scale and zero point. They become the float operator
// between DequantizeLinear and QuantizeLinear, which the optimizer makes an integer operator.
#include "absl/strings/strip.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// As float32, since a 16-bit scale would have the whole operator computed in 16 bits.
Value* ScaleAt(NodeImport& node, int input) {
  return node.builder.Cast(node.input(input), DataType::kF32);
}

// Dequantizes input `first`, whose scale and zero point are the next two inputs. Per-channel ones
// lie along `axis`.
absl::StatusOr<Value*> RealInput(NodeImport& node, int first, std::optional<int64_t> axis = {}) {
  STROP_RETURN_IF_ERROR(node.Require({first, first + 1}));
  std::vector<Value*> inputs = {node.input(first), ScaleAt(node, first + 1), node.input(first + 2)};
  for (Value*& numbers : absl::MakeSpan(inputs).subspan(1)) {
    if (numbers == nullptr) continue;
    if (!axis || IsSingle(numbers)) {
      numbers = node.builder.AsScalar(numbers);
    } else if (*axis < 0 && numbers->rank() < 0) {
      // QLinearMatMul's scales and zero points may have any rank.
      if (*axis == -2) numbers = node.builder.AsColumn(numbers);
    } else if (numbers->rank() <= 1) {
      STROP_ASSIGN_OR_RETURN(numbers, AlongAxis(node.builder, numbers, inputs[0], *axis));
    }
  }
  return node.builder.Add(op::kDequantizeLinear, inputs);
}

// Without a zero point, the result has the type of input 0.
absl::Status YieldQuantized(NodeImport& node, Value* real, int scale) {
  STROP_RETURN_IF_ERROR(node.Require({scale}));
  Decomposer& builder = node.builder;
  Value* zero_point = node.input(scale + 1) != nullptr ? builder.AsScalar(node.input(scale + 1))
                                                       : builder.Like(node.input(0), 0);
  return node.Yield(
      builder.Add(op::kQuantizeLinear, {real, builder.AsScalar(ScaleAt(node, scale)), zero_point}));
}

// Input indices of a convolution or GEMM, whose two operands take three inputs each.
constexpr int kSecondOperand = 3;
constexpr int kAfterOperands = 6;

// Dequantizes a bias, whose scale is that of the accumulator. Null if there is none.
Value* RealBias(NodeImport& node, int input) {
  if (node.input(input) == nullptr) return nullptr;
  Decomposer& builder = node.builder;
  Value* step = builder.Add(op::kMul, {ScaleAt(node, 1), ScaleAt(node, kSecondOperand + 1)});
  return builder.Add(op::kDequantizeLinear, {node.input(input), step});
}

// Where a node has the channels of its input and output. The graph's operators have them second.
struct ChannelOrder {
  bool is_last;

  static absl::StatusOr<ChannelOrder> Take(NodeImport& node) {
    STROP_ASSIGN_OR_RETURN(const int64_t last, node.TakeOr<int64_t>("channels_last", 0));
    if (last != 0 && node.input(0)->rank() >= 0) {
      STROP_RETURN_IF_ERROR(CheckRank(node.input(0), "the input", 3, kMaxRank));
    }
    return ChannelOrder{last != 0};
  }
  Value* ToGraph(Decomposer& builder, Value* x) const {
    return is_last ? builder.RotateAxes(x, 1, -1) : x;
  }
  Value* FromGraph(Decomposer& builder, Value* y) const {
    return is_last ? builder.RotateAxes(y, 1, 2) : y;
  }
};

absl::string_view FloatOperator(const NodeImport& node) {
  return absl::StripPrefix(node.proto.op_type, "QLinear");
}

}  // namespace

absl::Status ImportQLinearUnary(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const ChannelOrder order, ChannelOrder::Take(node));
  STROP_ASSIGN_OR_RETURN(Value * x, RealInput(node, 0));
  // Softmax names the opset whose meaning it has.
  STROP_ASSIGN_OR_RETURN(const int64_t opset, node.TakeOr<int64_t>("opset", kNewestOpset));
  if (FloatOperator(node) == "Softmax" && !node.attrs.Has("axis")) node.attrs.Set("axis", -1);
  const NodeProto proto = {.op_type = FloatOperator(node), .outputs = {"y"}};
  NodeImport real{proto, opset, builder, node.scope, {order.ToGraph(builder, x)}, node.attrs};
  const Adapter adapter = FindOperator(proto)->adapter;
  STROP_RETURN_IF_ERROR(adapter != nullptr ? adapter(real) : real.Emit());
  return YieldQuantized(node, order.FromGraph(builder, real.outputs.front()), 3);
}

absl::Status ImportQLinearBinary(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(Value * a, RealInput(node, 0));
  STROP_ASSIGN_OR_RETURN(Value * b, RealInput(node, kSecondOperand));
  const OpId op = FloatOperator(node) == "Add" ? op::kAdd : op::kMul;
  return YieldQuantized(node, node.builder.Add(op, {a, b}), kAfterOperands);
}

absl::Status ImportQLinearWhere(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(Value * a, RealInput(node, 1));
  STROP_ASSIGN_OR_RETURN(Value * b, RealInput(node, 1 + kSecondOperand));
  return YieldQuantized(node, node.builder.Add(op::kWhere, {node.input(0), a, b}),
                        1 + kAfterOperands);
}

absl::Status ImportQLinearConcat(NodeImport& node) {
  std::vector<Value*> parts;
  for (int first = 2; first < std::ssize(node.inputs); first += 3) {
    STROP_ASSIGN_OR_RETURN(parts.emplace_back(), RealInput(node, first));
  }
  return YieldQuantized(node, node.AddWithAttributes(op::kConcat, parts), 0);
}

absl::Status ImportQLinearConv(NodeImport& node) {
  Decomposer& builder = node.builder;
  STROP_ASSIGN_OR_RETURN(const ChannelOrder order, ChannelOrder::Take(node));
  STROP_ASSIGN_OR_RETURN(Value * x, RealInput(node, 0));
  STROP_ASSIGN_OR_RETURN(Value * weights, RealInput(node, kSecondOperand, 0));
  Value* y = node.AddWithAttributes(
      op::kConv, {order.ToGraph(builder, x), weights, RealBias(node, kAfterOperands + 2)});
  return YieldQuantized(node, order.FromGraph(builder, y), kAfterOperands);
}

absl::Status ImportQLinearMatMul(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(Value * a, RealInput(node, 0, -2));
  STROP_ASSIGN_OR_RETURN(Value * b, RealInput(node, kSecondOperand, -1));
  return YieldQuantized(node, node.builder.Add(op::kMatMul, {a, b}), kAfterOperands);
}

// alpha * (A B + C), as floats if there is no scale for the result.
absl::Status ImportQGemm(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t b_transposed, node.TakeOr<int64_t>("transB", 0));
  STROP_ASSIGN_OR_RETURN(const float alpha, node.TakeOr<float>("alpha", 1));
  STROP_ASSIGN_OR_RETURN(Value * a, RealInput(node, 0));
  STROP_ASSIGN_OR_RETURN(Value * b, RealInput(node, kSecondOperand, b_transposed != 0 ? 0 : 1));
  Decomposer& builder = node.builder;
  if (Value* bias = node.input(kAfterOperands)) {
    // The scales broadcast against the bias, which may itself be one number for all columns.
    Value* scales = node.input(kSecondOperand + 1);
    if (!IsSingle(scales) && bias->dims() != scales->dims()) {
      node.SetInput(kAfterOperands,
                    builder.Add(op::kExpand, {bias, builder.Add(op::kShape, {scales})}));
    }
  }
  node.attrs.Set("transB", b_transposed);
  node.attrs.Set("alpha", alpha);
  node.attrs.Set("beta", alpha);
  Value* y = node.AddWithAttributes(op::kGemm, {a, b, RealBias(node, kAfterOperands)});
  constexpr int kResultScale = kAfterOperands + 1;
  return node.input(kResultScale) != nullptr ? YieldQuantized(node, y, kResultScale)
                                             : node.Yield(y);
}

}  // namespace strop::onnx
