// The attributes in which the operators of ai.onnx.ml hold their models. Each function takes its
// attribute out of the node, and an absent list is an empty one.
#pragma once

#include <string>
#include <vector>

#include "schema/formats/onnx/node_import.h"

namespace strop::onnx {

using Numbers = std::vector<double>;

// A list of floats or a tensor, under this name or with "_as_tensor" after it.
absl::StatusOr<Numbers> TakeNumbers(NodeImport& node, absl::string_view name);

absl::StatusOr<Dims> TakeInts(NodeImport& node, absl::string_view name);
// These refuse any other length.
absl::StatusOr<Numbers> TakeNumbers(NodeImport& node, absl::string_view name, size_t length);
absl::StatusOr<Dims> TakeInts(NodeImport& node, absl::string_view name, size_t length);
absl::Status CheckLength(absl::string_view name, size_t length, size_t needed);
// Refuses numbers that are no matrix of this many rows, which is at least one.
absl::Status CheckRows(absl::string_view name, const Numbers& numbers, int64_t rows);

// The place of a string among `choices`.
absl::StatusOr<size_t> ChoiceOf(absl::string_view name, absl::string_view text,
                                absl::Span<const absl::string_view> choices);
absl::StatusOr<size_t> TakeChoice(NodeImport& node, absl::string_view name, absl::string_view usual,
                                  absl::Span<const absl::string_view> choices);

// A classifier's labels, of which there is at least one. Refuses strings.
absl::StatusOr<Dims> TakeClassLabels(NodeImport& node, absl::string_view name);
// Refuses a node that has any of these attributes.
absl::Status RefuseStrings(const NodeImport& node, std::initializer_list<absl::string_view> names);

// `dims` must have as many elements as there are numbers.
Tensor NumbersAs(DataType type, DimSpan dims, const Numbers& numbers);
inline Tensor NumbersAs(DataType type, const Numbers& numbers) {
  return NumbersAs(type, {std::ssize(numbers)}, numbers);
}

}  // namespace strop::onnx
