#include "schema/ops/builder.h"

#include <algorithm>

#include "schema/ops/registry.h"
#include "schema/ops/transpose.h"

namespace strop {

void Builder::SetOrigin(std::string name, std::vector<std::string> sources) {
  name_ = std::move(name);
  sources_ = std::move(sources);
}

Value* Builder::Add(OpId op, std::vector<Value*> inputs, Params params) {
  return AddWithOutputs(1, op, std::move(inputs), std::move(params)).front();
}

std::vector<Value*> Builder::AddWithOutputs(int output_count, OpId op, std::vector<Value*> inputs,
                                            Params params) {
  const OpDef* def = FindOp(op);
  if (def == nullptr) status_.Update(NoSuchOperator(name_, op.name()));
  if (!status_.ok()) return OutputsOf(status_, output_count);
  return OutputsOf(
      graph_.AddNode({def, std::move(inputs), std::move(params), output_count, name_, sources_},
                     before_),
      output_count);
}

std::vector<Value*> Builder::AddNamed(int output_count, absl::string_view op,
                                      std::vector<Value*> inputs, Attributes attrs) {
  if (!status_.ok()) return OutputsOf(status_, output_count);
  return OutputsOf(
      AddNamedNode(graph_, {op, std::move(inputs), std::move(attrs), output_count, name_, sources_},
                   before_),
      output_count);
}

std::vector<Value*> Builder::OutputsOf(const absl::StatusOr<Node*>& node, int output_count) {
  if (node.ok()) return added_.emplace_back(*node)->outputs;
  status_ = node.status();
  std::vector<Value*> placeholders(std::max(output_count, 1), Scalar(DataType::kF32, 0));
  return placeholders;
}

Value* Builder::Transpose(Value* value, DimSpan permutation) {
  if (IsIdentity(permutation) && value->rank() == std::ssize(permutation)) return value;
  return Add(op::kTranspose, {value}, {.perm = Dims(permutation.begin(), permutation.end())});
}

}  // namespace strop
