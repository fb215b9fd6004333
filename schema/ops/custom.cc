
#include "schema/ops/custom.h"

#include "schema/graph/inference.h"
#include "schema/ops/families.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// A limit, since the app's shape function is called once per output.
constexpr int64_t kMostCustomOutputs = 256;

// The inputs' shapes are the graph's, unless there is an `inference`.
absl::StatusOr<TensorType> AskForOutput(const Node& node, int output,
                                        const Inference* inference = nullptr) {
  std::vector<TensorType> given(node.inputs.size());
  std::vector<const TensorType*> inputs(node.inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (node.inputs[i] == nullptr) continue;
    inputs[i] = &(given[i] = node.inputs[i]->type);
    if (inference != nullptr) given[i].shape = inference->shape(i);
  }
  const auto& params = node.params.Get<CustomParams>();
  const int64_t count = params.outputs;
  if (output >= count || count > kMostCustomOutputs)
    return Invalid("it claims ", count, " outputs");
  const absl::StatusOr<std::vector<TensorType>> types =
      params.implementation->Infer(inputs, static_cast<int>(count), params.option_bytes());
  if (!types.ok()) return WithContext(types.status(), Printable(params.name));
  if (std::ssize(*types) != count)
    return Invalid("its shape function gave ", types->size(), " outputs");
  return (*types)[output];
}

absl::StatusOr<DataType> CustomOutputType(const Node& node, int output) {
  STROP_ASSIGN_OR_RETURN(const TensorType type, AskForOutput(node, output));
  return type.element;
}

absl::Status InferCustom(Inference& node) {
  if (node.output_count() != node.params<CustomParams>().outputs)
    return Invalid("it lacks some outputs");
  for (int i = 0; i < node.output_count(); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorType type, AskForOutput(node.node(), i, &node));
    if (type.shape) node.SetShape(*type.shape, i);
  }
  return absl::OkStatus();
}

}  // namespace

CustomParams CustomParams::Of(std::string name,
                              std::shared_ptr<const CustomOperator> implementation,
                              absl::string_view options, int output_count) {
  const Tensor bytes(DataType::kU8, {std::ssize(options)},
                     Bytes::CopyOf(options.data(), options.size()));
  return {std::move(name), std::move(implementation), bytes, output_count};
}

void DefineCustomOp(OpList& ops) {
  ops.push_back({.id = op::kCustom,
                 .signature = "? -> _*",
                 .infer = InferCustom,
                 .output_type = CustomOutputType});
}

}  // namespace strop
