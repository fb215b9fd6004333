// An app's pair of C functions as a CustomOperator, and the node that they see.
#include <algorithm>

#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "schema/formats/common/flex_map.h"
#include "schema/graph/problem.h"
#include "schema/ops/custom.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is the C API's.
struct strop_node {
  absl::string_view options;
  absl::Span<const strop::Operand> inputs;
  absl::Span<const strop::Operand> outputs;
  // Only in a shape function: `outputs`, to be set.
  absl::Span<strop::Operand> outputs_to_set;
  // Only in a compute function.
  absl::Span<const void* const> input_data;
  absl::Span<void* const> output_data;
  std::string failure;
};

namespace strop::api {
namespace {

constexpr int64_t kSizeNotKnown = -1;

Operand OperandFor(const TensorType* type, int rank_if_unknown) {
  if (type == nullptr) return {};
  Operand operand{.present = true, .type = type->element};
  for (const Dim& size : type->shape.value_or(Shape(rank_if_unknown, Dim::Unknown()))) {
    operand.dims.push_back(size.is_constant() ? size.value() : kSizeNotKnown);
  }
  return operand;
}

class AppOperator final : public CustomOperator {
 public:
  AppOperator(strop_operator_function shape, strop_operator_function compute,
              std::shared_ptr<void> context)
      : shape_(shape), compute_(compute), context_(std::move(context)) {}

  absl::StatusOr<std::vector<TensorType>> Infer(absl::Span<const TensorType* const> inputs,
                                                int output_count,
                                                absl::string_view options) const override {
    if (std::ranges::all_of(inputs, [](const TensorType* x) { return !x || x->shape; })) {
      return InferAtRank(inputs, 0, output_count, options);
    }
    // Only the types are needed yet, and the app is spared a third kind of shape.
    absl::StatusOr<std::vector<TensorType>> types;
    for (int rank = kMaxRank; rank >= 0 && !types.ok(); --rank) {
      types = InferAtRank(inputs, rank, output_count, options);
    }
    if (!types.ok()) return WithContext(types.status(), "with an input of unknown rank");
    for (TensorType& type : *types) type.shape.reset();
    return types;
  }

  absl::Status Compute(const Problem& problem, absl::Span<const void* const> inputs,
                       absl::Span<void* const> outputs) const override {
    strop_node node{.options = problem.params.Get<CustomParams>().option_bytes(),
                    .inputs = problem.inputs,
                    .outputs = problem.outputs,
                    .input_data = inputs,
                    .output_data = outputs};
    const absl::Status status = Call(compute_, node);
    return status.ok() ? status
                       : WithContext(status, Printable(problem.params.Get<CustomParams>().name));
  }

 private:
  absl::Status Call(strop_operator_function function, strop_node& node) const {
    const strop_status code = function(context_.get(), &node);
    if (code == STROP_OK) return absl::OkStatus();
    if (node.failure.empty()) return Invalid("its function failed with status ", code);
    return Invalid(Printable(node.failure));
  }

  absl::StatusOr<std::vector<TensorType>> InferAtRank(absl::Span<const TensorType* const> types,
                                                      int rank_if_unknown, int output_count,
                                                      absl::string_view options) const {
    std::vector<Operand> inputs;
    for (const TensorType* type : types) inputs.push_back(OperandFor(type, rank_if_unknown));
    std::vector<Operand> outputs(output_count);
    strop_node node{options, inputs, outputs, absl::MakeSpan(outputs)};
    STROP_RETURN_IF_ERROR(Call(shape_, node));

    // Arithmetic on -1 can give a size that looks right, which the optimizer would then rely on.
    const bool sizes_known = std::ranges::none_of(
        inputs, [](const Operand& x) { return std::ranges::count(x.dims, kSizeNotKnown) > 0; });
    std::vector<TensorType> results;
    for (const Operand& output : outputs) {
      if (!output.present) return Invalid("its shape function did not set output ", results.size());
      if (sizes_known) STROP_RETURN_IF_ERROR(CheckDims(output.type, output.dims));
      results.push_back(
          {output.type, sizes_known ? ToShape(output.dims) : Shape(output.rank(), Dim::Unknown())});
    }
    return results;
  }

  strop_operator_function shape_;
  strop_operator_function compute_;
  std::shared_ptr<void> context_;
};

// An absent tensor is no error, since asking for one must not allocate a message.
template <typename Pointer>
strop_tensor TensorAt(absl::Span<const Operand> operands, absl::Span<Pointer const> data,
                      size_t index) {
  if (index >= operands.size() || !operands[index].present) return {};
  const Operand& operand = operands[index];
  strop_tensor tensor = {static_cast<strop_type>(operand.type), operand.dims.size(),
                         operand.dims.data()};
  if (!data.empty()) {
    tensor.data = data[index];
    tensor.count = operand.count();
  }
  return tensor;
}

FlexValue OptionAt(const strop_node* node, const char* key, size_t index) {
  if (!IsPresent(node, "node") || !IsPresent(key, "key")) return {};
  return FlexElement(node->options, key, index);
}

template <typename T>
bool DeliverOption(const FlexValue& option, T* value) {
  if (const T* held = std::get_if<T>(&option)) Deliver(value, *held);
  return std::holds_alternative<T>(option);
}

}  // namespace
}  // namespace strop::api

using strop::api::Guarded;
using strop::api::IsPresent;

strop_status strop_options_add_operator(strop_options* options, const char* name,
                                        strop_operator_function shape,
                                        strop_operator_function compute, void* context,
                                        void (*release)(void* context)) {
  std::shared_ptr<void> owned;
  const strop_status status = Guarded({}, [&] {
    owned.reset(
        context, release != nullptr ? release : +[](void* /*context*/) {});
    return absl::OkStatus();
  });
  if (status != STROP_OK) return status;
  return Guarded({{options, "options handle"}, {name, "name"}}, [&] {
    if (shape == nullptr || compute == nullptr) {
      return strop::Invalid("an operator needs a shape function and a compute function");
    }
    options->load.read.custom_operators[name] =
        std::make_shared<strop::api::AppOperator>(shape, compute, owned);
    return absl::OkStatus();
  });
}

size_t strop_node_input_count(const strop_node* node) {
  return IsPresent(node, "node") ? node->inputs.size() : 0;
}

size_t strop_node_output_count(const strop_node* node) {
  return IsPresent(node, "node") ? node->outputs.size() : 0;
}

strop_tensor strop_node_input(const strop_node* node, size_t index) {
  if (!IsPresent(node, "node")) return {};
  return strop::api::TensorAt(node->inputs, node->input_data, index);
}

strop_status strop_node_set_output(strop_node* node, size_t index, strop_type type,
                                   const int64_t* shape, size_t rank) {
  const strop_status status = Guarded({{node, "node"}}, [&]() -> absl::Status {
    if (!node->output_data.empty()) return strop::Invalid("only a shape function sets outputs");
    STROP_RETURN_IF_ERROR(strop::api::CheckPosition(index, node->outputs.size(), "output"));
    const std::optional<strop::DataType> known = strop::DataTypeFromNumber(type);
    if (!known) return strop::Invalid(type, " is not a strop_type");
    if (shape == nullptr && rank > 0) return strop::Invalid("the shape is null");
    if (rank > strop::kMaxRank) {
      return strop::Invalid("the shape has ", rank, " axes; the limit is ", strop::kMaxRank);
    }
    node->outputs_to_set[index] = {true, *known, strop::Dims(shape, shape + rank)};
    return absl::OkStatus();
  });
  return status == STROP_OK ? status : strop_node_fail(node, strop_last_error());
}

strop_tensor strop_node_output(const strop_node* node, size_t index) {
  if (!IsPresent(node, "node")) return {};
  if (node->output_data.empty()) return {};
  return strop::api::TensorAt(node->outputs, node->output_data, index);
}

void* strop_node_output_buffer(strop_node* node, size_t index) {
  return strop_node_output(node, index).type != 0 ? node->output_data[index] : nullptr;
}

strop_status strop_node_fail(strop_node* node, const char* message) {
  Guarded({{node, "node"}, {message, "message"}}, [&] {
    node->failure = message;
    return absl::OkStatus();
  });
  return STROP_ERROR_INVALID;
}

const void* strop_node_options(const strop_node* node, size_t* size) {
  const absl::string_view options = IsPresent(node, "node") ? node->options : absl::string_view();
  strop::api::Deliver(size, options.size());
  return options.data();
}

size_t strop_node_option_count(const strop_node* node, const char* key) {
  if (!IsPresent(node, "node") || !IsPresent(key, "key")) return 0;
  return strop::FlexCount(node->options, key);
}

bool strop_node_option_int(const strop_node* node, const char* key, size_t index, int64_t* value) {
  return strop::api::DeliverOption(strop::PreferInteger(strop::api::OptionAt(node, key, index)),
                                   value);
}

bool strop_node_option_float(const strop_node* node, const char* key, size_t index, double* value) {
  return strop::api::DeliverOption(strop::PreferReal(strop::api::OptionAt(node, key, index)),
                                   value);
}

bool strop_node_option_text(const strop_node* node, const char* key, size_t index,
                            const char** value) {
  return strop::api::DeliverOption(strop::api::OptionAt(node, key, index), value);
}
