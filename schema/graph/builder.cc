#include "schema/graph/builder.h"

#include <algorithm>

namespace strop {

void Builder::SetOrigin(std::string name, std::vector<std::string> sources) {
  name_ = std::move(name);
  sources_ = std::move(sources);
}

Value* Builder::Add(absl::string_view op, std::vector<Value*> inputs, Attributes attrs) {
  return AddWithOutputs(1, op, std::move(inputs), std::move(attrs)).front();
}

std::vector<Value*> Builder::AddWithOutputs(int output_count, absl::string_view op,
                                            std::vector<Value*> inputs, Attributes attrs) {
  if (status_.ok()) {
    const absl::StatusOr<Node*> node = graph_.AddNode(
        {op, std::move(inputs), std::move(attrs), output_count, name_, sources_}, before_);
    if (node.ok()) return added_.emplace_back(*node)->outputs;
    status_ = node.status();
  }
  std::vector<Value*> placeholders(std::max(output_count, 1), Scalar(DataType::kF32, 0));
  return placeholders;
}

Value* Builder::Transpose(Value* value, DimSpan permutation) {
  if (IsIdentity(permutation) && value->rank() == std::ssize(permutation)) return value;
  return Add("Transpose", {value}, {{"perm", Dims(permutation.begin(), permutation.end())}});
}

}  // namespace strop
