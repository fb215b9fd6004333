// The operators of ai.onnx.ml that look up categories or name classes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/ml/scores.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

// A LabelEncoder's "keys" or "values", in whichever attribute holds them.
absl::StatusOr<Tensor> TakeEncoderList(NodeImport& node, absl::string_view name) {
  if (const Constant tensor = node.TakeTensor(absl::StrCat(name, "_tensor"))) {
    return tensor.Load().Reshaped({tensor.count()});
  }
  STROP_ASSIGN_OR_RETURN(const Dims ints, TakeInts(node, absl::StrCat(name, "_int64s")));
  if (!ints.empty()) return Tensor::OfInts(ints);
  STROP_ASSIGN_OR_RETURN(const Numbers floats, TakeNumbers(node, absl::StrCat(name, "_floats")));
  if (floats.empty()) return Invalid("it has no ", name);
  return NumbersAs(DataType::kF32, floats);
}

absl::StatusOr<Value*> TakeEncoderDefault(NodeImport& node, DataType type) {
  Decomposer& builder = node.builder;
  if (const Constant tensor = node.TakeTensor("default_tensor")) {
    STROP_RETURN_IF_ERROR(CheckLength("default_tensor", tensor.count(), 1));
    return builder.Cast(builder.AddConstant(tensor.Reshaped({1})), type);
  }
  STROP_ASSIGN_OR_RETURN(const float real, node.TakeOr<float>("default_float", -0.0F));
  STROP_ASSIGN_OR_RETURN(const int64_t whole, node.TakeOr<int64_t>("default_int64", -1));
  if (!IsFloat(type)) return builder.Cast(builder.Ints({whole}), type);
  return builder.AddConstant(NumbersAs(type, {type == DataType::kF32 ? real : -0.0}));
}

// For each element of x, the place of the first equal key, or else the count of keys. It is a
// binary search, unrolled, so that no tensor is larger than x or the keys.
template <typename Wide>
Value* PlacesAmongKeys(Decomposer& builder, Value* x, const Tensor& keys, bool finds_nan) {
  std::map<Wide, int64_t> places;
  std::optional<int64_t> place_of_nan;
  for (int64_t i = 0; i < keys.count(); ++i) {
    const Wide key = keys.Read<Wide>()[i];
    if (!std::isnan(key)) {
      places.emplace(key, i);
    } else if (!place_of_nan) {
      place_of_nan = i;
    }
  }
  std::vector<Wide> sorted;
  Dims sorted_places;
  for (const auto& [key, place] : places) {
    sorted.push_back(key);
    sorted_places.push_back(place);
  }
  if (places.empty()) {
    sorted = {0};
    sorted_places = {keys.count()};
  }
  const auto length = static_cast<int64_t>(std::bit_ceil(sorted.size()));
  sorted.resize(length, Wide{sorted.back()});
  sorted_places.resize(length, int64_t{sorted_places.back()});

  const auto scalar = [&](int64_t number) { return builder.AsScalar(builder.Ints({number})); };
  Value* table = builder.Cast(builder.AddConstant(Tensor::Of<Wide>({length}, sorted)), keys.type());
  Value* at = scalar(0);
  for (int64_t step = length / 2; step > 0; step /= 2) {
    Value* further = builder.Plus(at, scalar(step));
    Value* is_reached =
        builder.Add(op::kLessOrEqual, {builder.Add(op::kGather, {table, further}), x});
    at = builder.Add(op::kWhere, {is_reached, further, at});
  }
  Value* found =
      builder.Add(op::kWhere, {builder.Add(op::kEqual, {builder.Add(op::kGather, {table, at}), x}),
                               builder.Add(op::kGather, {builder.Ints(sorted_places), at}),
                               scalar(keys.count())});
  if (!finds_nan || !place_of_nan) return found;
  return builder.Add(op::kWhere, {builder.Add(op::kIsNaN, {x}), scalar(*place_of_nan), found});
}

}  // namespace

absl::Status ImportLabelEncoder(NodeImport& node) {
  STROP_RETURN_IF_ERROR(RefuseStrings(node, {"classes_strings", "keys_strings", "values_strings"}));
  STROP_ASSIGN_OR_RETURN(const Tensor keys, TakeEncoderList(node, "keys"));
  STROP_ASSIGN_OR_RETURN(const Tensor values, TakeEncoderList(node, "values"));
  STROP_RETURN_IF_ERROR(CheckLength("the list of values", values.count(), keys.count()));
  STROP_ASSIGN_OR_RETURN(Value * usual, TakeEncoderDefault(node, values.type()));
  Value* x = node.input(0);
  if (x->type.element != keys.type()) {
    return Invalid("the input is ", NameOf(x->type.element), ", and the keys ",
                   NameOf(keys.type()));
  }
  Decomposer& builder = node.builder;
  // Before opset 4, ONNX Runtime finds no key for NaN.
  Value* places = IsFloat(keys.type()) ? PlacesAmongKeys<double>(builder, x, keys, node.opset >= 4)
                                       : PlacesAmongKeys<int64_t>(builder, x, keys, false);
  return node.Yield(
      builder.Add(op::kGather, {builder.Concat({builder.AddConstant(values), usual}), places}));
}

absl::Status ImportOneHotEncoder(NodeImport& node) {
  STROP_RETURN_IF_ERROR(RefuseStrings(node, {"cats_strings"}));
  STROP_ASSIGN_OR_RETURN(const Dims categories, TakeInts(node, "cats_int64s"));
  STROP_ASSIGN_OR_RETURN(const int64_t allows_unknown, node.TakeOr<int64_t>("zeros", 1));
  if (categories.empty()) return Invalid("cats_int64s is missing");
  // Of equal categories, the last gets the 1.
  std::map<int64_t, size_t> last_places;
  for (size_t i = 0; i < categories.size(); ++i) last_places[categories[i]] = i;
  Numbers ones(categories.size());
  for (const auto& [category, place] : last_places) ones[place] = 1;

  Decomposer& builder = node.builder;
  Value* x = builder.Unsqueeze(node.input(0), {-1});
  Value* is_equal =
      builder.Add(op::kEqual, {builder.Cast(x, DataType::kI64), builder.Ints(categories)});
  if (IsFloat(x->type.element)) {
    is_equal =
        builder.Add(op::kAnd, {is_equal, builder.Add(op::kNot, {builder.Add(op::kIsNaN, {x})})});
  }
  Value* hot = builder.Cast(is_equal, DataType::kF32);
  if (last_places.size() < categories.size()) {
    hot = builder.Add(op::kMul, {hot, builder.AddConstant(NumbersAs(DataType::kF32, ones))});
  }
  if (allows_unknown != 0) return node.Yield(hot);
  // The run must fail on an unknown category. Gather does, and its name tells the user why.
  Value* unknown = builder.Cast(
      builder.Add(op::kLess,
                  {builder.Add(op::kReduceMax, {hot, builder.Ints({-1})}), builder.Like(hot, 1)}),
      DataType::kI64);
  Value* one =
      builder.Add(op::kGather, {builder.AddConstant(NumbersAs(DataType::kF32, {1})), unknown});
  if (builder.status().ok()) one->producer->name += ": unknown category, with zeros=0";
  return node.Yield(builder.Add(op::kMul, {hot, one}));
}

absl::Status ImportZipMap(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(auto labels,
                         node.TakeOr<std::vector<std::string>>("classlabels_strings", {}));
  STROP_ASSIGN_OR_RETURN(const Dims numbers, TakeInts(node, "classlabels_int64s"));
  if (labels.empty() == numbers.empty()) {
    return Invalid("it needs one of classlabels_int64s and classlabels_strings");
  }
  for (const int64_t number : numbers) labels.push_back(absl::StrCat(number));
  Decomposer& builder = node.builder;
  if (node.input(0)->rank() >= 0)
    STROP_RETURN_IF_ERROR(CheckRank(node.input(0), "the input", 1, 2));
  STROP_ASSIGN_OR_RETURN(Value * scores, WithColumns(builder, node.input(0), std::ssize(labels)));
  node.map_keys = std::make_shared<const std::vector<std::string>>(std::move(labels));
  return node.Yield(builder.Add(op::kIdentity, {scores}));
}

}  // namespace strop::onnx
