// The operators of ai.onnx.ml that prepare features for a model.
#include <cmath>
#include <limits>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/ml/scores.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// One row for a vector. Otherwise the first axis stays, and the others become one.
absl::StatusOr<Value*> AsFeatureMatrix(Decomposer& builder, Value* x) {
  STROP_RETURN_IF_ERROR(CheckRank(x, "an input", 1, kMaxRank));
  return builder.Add(op::kFlatten, {x}, {.axis = x->rank() == 1 ? 0 : 1});
}

}  // namespace

absl::Status ImportArrayFeatureExtractor(NodeImport& node) {
  Decomposer& builder = node.builder;
  Value* x = node.input(0);
  // A vector gives a matrix of one row.
  if (x->rank() < 2) x = builder.Add(op::kExpand, {x, builder.Ints({1, 1})});
  return node.Yield(
      builder.Add(op::kGather, {x, builder.Reshape(node.input(1), {-1})}, {.axis = -1}));
}

absl::Status ImportBinarizer(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const float threshold, node.TakeOr<float>("threshold", 0));
  Decomposer& builder = node.builder;
  const DataType type = node.input(0)->type.element;
  Value* x = builder.Cast(node.input(0), type == DataType::kF32 ? type : DataType::kF64);
  return node.Yield(builder.Cast(builder.Add(op::kGreater, {x, builder.Like(x, threshold)}), type));
}

absl::Status ImportFeatureVectorizer(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Dims widths, TakeInts(node, "inputdimensions", node.inputs.size()));
  Decomposer& builder = node.builder;
  std::vector<Value*> parts;
  for (int i = 0; i < std::ssize(widths); ++i) {
    STROP_RETURN_IF_ERROR(node.Require({i}));
    if (widths[i] < 0) return Invalid("inputdimensions holds ", widths[i]);
    STROP_ASSIGN_OR_RETURN(Value * part, AsFeatureMatrix(builder, node.input(i)));
    // An input is cut to its width, or filled up with zeros.
    Value* lacking =
        builder.Add(op::kSub, {builder.Ints({widths[i]}), builder.SizeOfAxis(part, 1)});
    parts.push_back(builder.Add(op::kPad, {builder.Cast(part, DataType::kF32),
                                           builder.Concat({builder.Ints({0, 0, 0}), lacking})}));
  }
  return node.Yield(builder.Add(op::kConcat, std::move(parts), {.axis = 1}));
}

absl::Status ImportImputer(NodeImport& node) {
  Decomposer& builder = node.builder;
  Value* x = node.input(0);
  const DataType type = x->type.element;
  Value* is_missing = nullptr;
  Tensor imputed;
  if (IsFloat(type)) {
    STROP_ASSIGN_OR_RETURN(const Numbers numbers, TakeNumbers(node, "imputed_value_floats"));
    STROP_ASSIGN_OR_RETURN(const float replaced, node.TakeOr<float>("replaced_value_float", 0));
    imputed = NumbersAs(type, numbers);
    is_missing = std::isnan(replaced) ? builder.Add(op::kIsNaN, {x})
                                      : builder.Add(op::kEqual, {x, builder.Like(x, replaced)});
  } else {
    STROP_ASSIGN_OR_RETURN(const Dims numbers, TakeInts(node, "imputed_value_int64s"));
    STROP_ASSIGN_OR_RETURN(const int64_t replaced, node.TakeOr<int64_t>("replaced_value_int64", 0));
    imputed = Tensor::OfInts(numbers);
    is_missing = builder.Add(
        op::kEqual, {builder.Cast(x, DataType::kI64), builder.AsScalar(builder.Ints({replaced}))});
  }
  if (imputed.count() == 0) return Invalid("it has no imputed values for ", NameOf(type));
  Value* values = builder.Cast(builder.AddConstant(imputed), type);
  if (imputed.count() > 1) {
    // Unless there is one for each feature, ONNX Runtime gives the first to all.
    Value* fits =
        builder.Add(op::kEqual, {builder.SizeOfAxis(x, -1), builder.Ints({imputed.count()})});
    Value* count =
        builder.Add(op::kWhere, {fits, builder.Ints({imputed.count()}), builder.Ints({1})});
    values = builder.Slice(values, 0, builder.Ints({0}), count);
  }
  return node.Yield(builder.Add(op::kWhere, {is_missing, values, x}));
}

absl::Status ImportNormalizer(NodeImport& node) {
  enum : uint8_t { kMax, kL1, kL2 };
  STROP_ASSIGN_OR_RETURN(const size_t kind, TakeChoice(node, "norm", "MAX", {"MAX", "L1", "L2"}));
  Decomposer& builder = node.builder;
  Value* x = builder.Cast(node.input(0), DataType::kF32);
  if (x->rank() >= 0) STROP_RETURN_IF_ERROR(CheckRank(x, "the input", 1, 2));
  Value* last = builder.Ints({-1});
  Value* norm = nullptr;
  if (kind == kMax) {
    // The largest number, not the largest magnitude. NaN does not count.
    Value* lowest = builder.Like(x, std::numeric_limits<float>::lowest());
    norm = builder.Add(op::kReduceMax,
                       {builder.Add(op::kWhere, {builder.Add(op::kIsNaN, {x}), lowest, x}), last});
  } else {
    norm = builder.Add(kind == kL1 ? op::kReduceL1 : op::kReduceL2, {x, last});
  }
  Value* is_zero = builder.Add(op::kEqual, {norm, builder.Like(x, 0)});
  return node.Yield(
      builder.Add(op::kDiv, {x, builder.Add(op::kWhere, {is_zero, builder.Like(x, 1), norm})}));
}

absl::Status ImportScaler(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Numbers scale, TakeNumbers(node, "scale"));
  if (scale.empty()) return Invalid("scale is missing");
  STROP_ASSIGN_OR_RETURN(const Numbers offset, TakeNumbers(node, "offset", scale.size()));
  Decomposer& builder = node.builder;
  Value* x = node.input(0);
  if (scale.size() > 1) {
    STROP_ASSIGN_OR_RETURN(x, WithColumns(builder, x, std::ssize(scale)));
  }
  const DataType type = x->type.element == DataType::kF64 ? DataType::kF64 : DataType::kF32;
  x = builder.Add(op::kSub, {builder.Cast(x, type), builder.AddConstant(NumbersAs(type, offset))});
  x = builder.Add(op::kMul, {x, builder.AddConstant(NumbersAs(type, scale))});
  return node.Yield(builder.Cast(x, DataType::kF32));
}

}  // namespace strop::onnx
