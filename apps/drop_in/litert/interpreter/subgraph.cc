#include "apps/drop_in/litert/interpreter/subgraph.h"

#include <algorithm>
#include <string>

namespace strop::litert {
namespace {

// Nothing if it depends on data, or lies behind a loop or a branch.
std::optional<Shape> PlannedShape(const Session& session, size_t output) {
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  if (strop_session_output_shape(session.get(), output, &sizes, &rank) != STROP_OK) {
    return std::nullopt;
  }
  return Shape(sizes, sizes + rank);
}

void AllocateOutput(Tensor& tensor, ShapeSpan port_shape) {
  tensor.ResizeToPort(port_shape);
  tensor.Allocate();
}

}  // namespace

Subgraph::Subgraph(const SubgraphDef& def, ResizableSession& session)
    : def_(def), session_(session) {
  for (const TensorDef& input : def.inputs) {
    input_indices_.push_back(input.index);
    inputs_.push_back({&tensors_.try_emplace(input.index, input, true).first->second});
  }
  for (const TensorDef& output : def.outputs) {
    output_indices_.push_back(output.index);
    const auto [entry, is_new] = tensors_.try_emplace(output.index, output, false);
    outputs_.push_back({&entry->second, is_new ? Route::kCopied : Route::kRepeated});
  }
}

Tensor& Subgraph::Input(int index) {
  const auto found = tensors_.find(index);
  if (found == tensors_.end() || !found->second.is_input()) {
    throw Error(STROP_ERROR_INVALID, "no input has the index " + std::to_string(index));
  }
  return found->second;
}

Tensor& Subgraph::InputOrOutput(int index) {
  const auto found = tensors_.find(index);
  if (found == tensors_.end()) {
    throw Error(STROP_ERROR_INVALID, "no input or output has the index " + std::to_string(index) +
                                         ", and Strop keeps no other tensors");
  }
  if (!found->second.is_input()) InferOutputShapes();
  return found->second;
}

void Subgraph::Resize(Tensor& input, ShapeSpan shape, bool strict) {
  if (strict) {
    const Shape& signature = input.def().shape_signature;
    const ShapeSpan declared = signature.empty() ? input.shape() : signature;
    if (shape.size() != input.shape().size() || !Fits(declared, shape)) {
      throw Error(STROP_ERROR_INVALID, "input '" + input.def().name + "' of shape " +
                                           ShapeText(declared) + " cannot take " +
                                           ShapeText(shape));
    }
  }
  // LiteRT takes an empty tensor for one that is not allocated.
  if (input.bytes > 0 && std::ranges::equal(shape, input.shape())) return;
  input.Resize(shape);
  is_allocated_ = has_open_shapes_ = false;
}

std::vector<Shape> Subgraph::InputShapes() const {
  std::vector<Shape> shapes;
  for (const Port& input : inputs_) shapes.push_back(input.tensor->PortShape());
  return shapes;
}

void Subgraph::Plan() {
  generation_.reset();
  Session& session = session_.SelectWithShapes(def_.signature, InputShapes());
  session.Prepare();
  const SignatureInfo ports = session.signature();
  const auto& variables = session_.file().description().variables;
  // A run may change the shape of a variable, and with it those of the next run's outputs.
  const bool plan_lasts = variables && variables->empty();
  has_open_shapes_ = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Port& output = outputs_[i];
    if (output.route == Route::kRepeated) continue;
    const std::optional<Shape> fixed = FixedShape(ports.output(i));
    const std::optional<Shape> shape = fixed ? fixed : PlannedShape(session, i);
    if (shape) AllocateOutput(*output.tensor, *shape);
    has_open_shapes_ |= !shape;
    output.route = fixed || (shape && plan_lasts) ? Route::kBound : Route::kCopied;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    session.UnbindOutput(i);
    outputs_[i].bound.reset();
  }
  for (Port& input : inputs_) input.bound.reset();
  generation_ = session_.generation();
}

void Subgraph::Allocate() {
  if (is_allocated_) {
    // Custom allocations may have changed.
    for (auto& [index, tensor] : tensors_) {
      if (tensor.allocation_type == kTfLiteCustom) tensor.Allocate();
    }
    return;
  }
  session_.ResetVariableTensors(def_.index);
  Plan();
  for (const Port& input : inputs_) input.tensor->Allocate();
  ResetVariablePorts();
  is_allocated_ = true;
}

void Subgraph::InferOutputShapes() {
  if (!has_open_shapes_) return;
  has_open_shapes_ = false;
  const SignatureInfo declared = session_.file().model().signature(def_.signature);
  PinnedShapes pinned;
  bool is_dynamic = false;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    pinned[declared.input(i).name()] = inputs_[i].tensor->PortShape();
    is_dynamic = is_dynamic || !FixedShape(declared.input(i));
  }
  std::optional<Model> model;
  try {
    if (is_dynamic) model = session_.file().Load(pinned, /*optimize=*/false);
  } catch (const Error&) {
    // Another signature has an input of the same name, which cannot take the shape.
    model.reset();
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Tensor& tensor = *outputs_[i].tensor;
    if (outputs_[i].route != Route::kCopied) continue;
    const std::optional<Shape> shape =
        model ? FixedShape(model->signature(def_.signature).output(i)) : std::nullopt;
    if (shape) AllocateOutput(tensor, *shape);
  }
}

void Subgraph::Bind(Session& session) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    auto& [tensor, route, bound] = inputs_[i];
    tensor->CheckReadable();
    if (bound == tensor->data) continue;
    wrapping::Check(strop_session_bind_input(session.get(), i, tensor->data, tensor->bytes));
    bound = tensor->data;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    auto& [tensor, route, bound] = outputs_[i];
    if (route != Route::kBound) continue;
    tensor->CheckReadable();
    if (bound == tensor->data) continue;
    wrapping::Check(strop_session_bind_output(session.get(), i, tensor->data, tensor->bytes));
    bound = tensor->data;
  }
}

void Subgraph::CopyOutput(const Session& session, size_t output) {
  const View<const int64_t> shape = session.output_shape(output);
  const void* data = nullptr;
  size_t size = 0;
  wrapping::Check(strop_session_output(session.get(), output, &data, &size));
  Tensor& tensor = *outputs_[output].tensor;
  AllocateOutput(tensor, {shape.data(), shape.size()});
  if (size != tensor.bytes) {
    throw Error(STROP_ERROR_INVALID, "output '" + tensor.def().name + "' is not of its own type");
  }
  tensor.Write(data);
}

void Subgraph::Invoke() {
  if (!is_allocated_) {
    throw Error(STROP_ERROR_INVALID, "allocate the tensors before a run, and again after a resize");
  }
  // Resizing another subgraph may have replaced the session.
  if (generation_ != session_.generation()) Plan();
  Session& session = session_.Select(def_.signature);
  Bind(session);
  session.Run();
  has_open_shapes_ = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].route == Route::kCopied) CopyOutput(session, i);
  }
  for (const Port& input : inputs_) input.tensor->NoteRun();
}

void Subgraph::ResetVariablePorts() {
  for (auto& [index, tensor] : tensors_) tensor.ResetIfVariable();
}

}  // namespace strop::litert
