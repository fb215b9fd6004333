// Operators that an app supplies. In the graph they are all the one operator "Custom".
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/graph/op_def.h"

namespace strop {

struct Problem;

// Called from any thread, and from several at once.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  // The types and shapes of the outputs. An omitted input is null. While a model loads, the inputs'
  // sizes and ranks may be unknown, and then the outputs' may be too; it is asked again with
  // concrete sizes before a run.
  virtual absl::StatusOr<std::vector<TensorType>> Infer(absl::Span<const TensorType* const> inputs,
                                                        int output_count,
                                                        absl::string_view options) const = 0;

  // On plain tensors that do not overlap. The outputs must depend on the inputs and options alone:
  // the optimizer merges equal nodes, and computes those on constants ahead of time.
  virtual absl::Status Compute(const Problem& problem, absl::Span<const void* const> inputs,
                               absl::Span<void* const> outputs) const = 0;
};

struct CustomParams {
  // The key in ReadOptions::custom_operators.
  std::string name;
  std::shared_ptr<const CustomOperator> implementation;
  // Bytes: TFLite's custom_options as they are, or an ONNX node's attributes as a FlexBuffers map.
  Tensor options;
  int64_t outputs = 0;

  static CustomParams Of(std::string name, std::shared_ptr<const CustomOperator> implementation,
                         absl::string_view options, int output_count);
  absl::string_view option_bytes() const { return options.bytes().view(); }
  void Describe(Fields& fields) {
    fields.Require("name", name);
    fields.Require("implementation", implementation);
    fields.Require("options", options);
    fields.Require("outputs", outputs);
  }
};

namespace op {
inline constexpr Op<CustomParams> kCustom("Custom");
}  // namespace op

}  // namespace strop
