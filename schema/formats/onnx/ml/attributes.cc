#include "schema/formats/onnx/ml/attributes.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace strop::onnx {

absl::StatusOr<Numbers> TakeNumbers(NodeImport& node, absl::string_view name) {
  if (const Constant tensor = node.TakeTensor(name)) return tensor.Load().ToDoubles();
  STROP_ASSIGN_OR_RETURN(const auto floats, node.TakeOr<std::vector<float>>(name, {}));
  const std::string other_name = absl::StrCat(name, "_as_tensor");
  const Constant tensor = node.TakeTensor(other_name);
  if (node.attrs.Has(other_name)) {
    return Invalid("the attribute ", Quoted(other_name), " has the wrong type");
  }
  if (!tensor || tensor.count() == 0) return Numbers(floats.begin(), floats.end());
  if (!floats.empty()) return Invalid("it has both ", name, " and ", other_name);
  return tensor.Load().ToDoubles();
}

absl::StatusOr<Dims> TakeInts(NodeImport& node, absl::string_view name) {
  return node.TakeOr<Dims>(name, {});
}

absl::StatusOr<Numbers> TakeNumbers(NodeImport& node, absl::string_view name, size_t length) {
  STROP_ASSIGN_OR_RETURN(Numbers numbers, TakeNumbers(node, name));
  STROP_RETURN_IF_ERROR(CheckLength(name, numbers.size(), length));
  return numbers;
}

absl::StatusOr<Dims> TakeInts(NodeImport& node, absl::string_view name, size_t length) {
  STROP_ASSIGN_OR_RETURN(Dims numbers, TakeInts(node, name));
  STROP_RETURN_IF_ERROR(CheckLength(name, numbers.size(), length));
  return numbers;
}

absl::Status CheckLength(absl::string_view name, size_t length, size_t needed) {
  if (length == needed) return absl::OkStatus();
  return Invalid(name, " has ", length, length == 1 ? " entry" : " entries", ", and needs ",
                 needed);
}

absl::Status CheckRows(absl::string_view name, const Numbers& numbers, int64_t rows) {
  if (!numbers.empty() && std::ssize(numbers) % rows == 0) return absl::OkStatus();
  return Invalid(name, " has ", numbers.size(), " entries, which do not make ", rows, " rows");
}

absl::StatusOr<size_t> ChoiceOf(absl::string_view name, absl::string_view text,
                                absl::Span<const absl::string_view> choices) {
  const auto* found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  return Invalid(name, " is ", Quoted(text), ", not one of ", absl::StrJoin(choices, ", "));
}

absl::StatusOr<size_t> TakeChoice(NodeImport& node, absl::string_view name, absl::string_view usual,
                                  absl::Span<const absl::string_view> choices) {
  STROP_ASSIGN_OR_RETURN(const std::string text, node.TakeOr(name, std::string(usual)));
  return ChoiceOf(name, text, choices);
}

absl::StatusOr<Dims> TakeClassLabels(NodeImport& node, absl::string_view name) {
  if (node.attrs.Has("classlabels_strings")) {
    return Unsupported(
        "class labels that are strings are not supported; train the model on integer labels");
  }
  STROP_ASSIGN_OR_RETURN(Dims labels, TakeInts(node, name));
  if (labels.empty()) return Invalid(name, " is missing");
  return labels;
}

absl::Status RefuseStrings(const NodeImport& node, std::initializer_list<absl::string_view> names) {
  for (const absl::string_view name : names) {
    if (node.attrs.Has(name))
      return Unsupported("it has ", name, ", and strings are not supported");
  }
  return absl::OkStatus();
}

Tensor NumbersAs(DataType type, DimSpan dims, const Numbers& numbers) {
  Tensor tensor = Tensor::Allocate(type, dims);
  const ElementWriter<double> writer(type, tensor.mutable_data());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) writer.Set(i, numbers[i]);
  return tensor;
}

}  // namespace strop::onnx
