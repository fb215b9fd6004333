#include "runtime/signature_call.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace strop {

SignatureCall::SignatureCall(const Signature& signature, std::vector<CarriedValue>& variables)
    : signature(signature),
      inputs(signature.inputs().size()),
      arguments(inputs.size()),
      outputs(signature.outputs().size()),
      targets(signature.graph.outputs().size()),
      variables_(variables) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = signature.inputs()[i];
    arguments[i].type = port.type.element;
    graph_inputs.push_back(&arguments[i]);
    const std::optional<Dims> dims =
        port.value->dims() ? port.value->dims() : port.metadata.default_dims;
    if (dims && CheckInputDims(port, *dims).ok()) SetDims(i, *dims);
  }
  for (const int read : signature.variables_read) graph_inputs.push_back(&variables[read].value());
  shared_inputs_.reserve(inputs.size());
}

void SignatureCall::SetDims(size_t input, DimSpan dims) {
  TensorRef& argument = arguments[input];
  argument.dims = inputs[input].dims.emplace(dims.begin(), dims.end());
  argument.data = nullptr;
  inputs[input].byte_size = argument.byte_size();
}

const std::optional<Dims>& SignatureCall::dims(size_t input) const {
  return inputs[input].state != nullptr ? inputs[input].state->dims() : inputs[input].dims;
}

absl::Status SignatureCall::CheckHasDims(size_t input) const {
  if (dims(input)) return absl::OkStatus();
  const Port& port = signature.inputs()[input];
  return absl::FailedPreconditionError(absl::StrCat(
      "input ", Quoted(port.name), " is ", ToString(port.type), ", and needs its sizes set"));
}

absl::Status SignatureCall::CheckHasData() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i].data != nullptr || inputs[i].byte_size == 0) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("input ", Quoted(signature.inputs()[i].name), " has no data"));
  }
  return absl::OkStatus();
}

absl::Status SignatureCall::CheckCanKeep(size_t output, size_t input) const {
  const Port& from = signature.outputs()[output];
  const Port& to = signature.inputs()[input];
  const auto refuse = [&](const auto&... reason) {
    return Invalid("output ", Quoted(from.name), " cannot become input ", Quoted(to.name), ": ",
                   reason...);
  };
  if (outputs[output].state != nullptr) return refuse("the output is kept already");
  if (inputs[input].state != nullptr) return refuse("another output becomes that input");
  const auto may_match = [](const Dim& a, const Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  };
  if (from.type.element != to.type.element ||
      (from.type.shape && to.type.shape &&
       !std::ranges::equal(*from.type.shape, *to.type.shape, may_match))) {
    return refuse("it is ", ToString(from.type), ", not ", ToString(to.type));
  }
  const auto& a = from.type.quantization;
  const auto& b = to.type.quantization;
  if (a != nullptr && b != nullptr &&
      (a->scales != b->scales || a->zero_points != b->zero_points)) {
    return refuse("their scales or zero points differ");
  }
  return absl::OkStatus();
}

void SignatureCall::Keep(size_t output, size_t input, KeptState& state) {
  const Value& value = *signature.inputs()[input].value;
  Kept entry{{output, input, FirstAxisFor(signature.graph, output, input)}};
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const bool grows =
        (axis > 0 && axis == entry.ports.first_axis) ||
        (!(*value.type.shape)[axis].is_constant() && IsAppendedTo(signature.graph, value, axis));
    entry.growing_axes |= static_cast<uint32_t>(grows) << axis;
  }
  const auto is_later = [&](const Kept& other) { return other.ports.input > input; };
  kept.insert(std::ranges::find_if(kept, is_later), entry);
  inputs[input] = {.state = &state};
  arguments[input].data = nullptr;
  outputs[output].state = &state;
  graph_inputs[input] = &state.carried().value();
  results.clear();
  runner.reset();
  ChooseDefaultDims();
}

int64_t SignatureCall::DefaultSize(const Kept& entry, size_t axis) const {
  const Port& port = signature.inputs()[entry.ports.input];
  const Dim& size = (*port.type.shape)[axis];
  if (size.is_constant()) return size.value();
  if (((entry.growing_axes >> axis) & 1) != 0) return 0;
  // Shape inference may know the size from the rows that are appended.
  const Value& next = *signature.outputs()[entry.ports.output].value;
  const Dim inferred =
      next.rank() == port.value->rank() ? (*next.type.shape)[axis] : Dim::Unknown();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& other = signature.inputs()[i];
    for (int64_t each = 0; inputs[i].dims && each < other.value->rank(); ++each) {
      const Dim& own = (*other.value->type.shape)[each];
      if ((*other.type.shape)[each] == size || own == inferred) return (*inputs[i].dims)[each];
    }
  }
  if (inferred.is_constant()) return inferred.value();
  for (const auto* dims :
       {&inputs[entry.ports.input].state->given_dims(), &port.metadata.default_dims}) {
    if (*dims && (*dims)->size() == port.type.shape->size()) return (**dims)[axis];
  }
  return 1;
}

void SignatureCall::ChooseDefaultDims() {
  for (const Kept& entry : kept) {
    KeptState& state = *inputs[entry.ports.input].state;
    if (!state.is_default()) continue;
    const Port& port = signature.inputs()[entry.ports.input];
    std::optional<Dims> dims = state.given_dims();
    if (port.type.shape) {
      dims.emplace();
      for (size_t axis = 0; axis < port.type.shape->size(); ++axis) {
        dims->push_back(DefaultSize(entry, axis));
      }
    }
    state.SetDefaultDims(dims && CheckInputDims(port, *dims).ok() ? dims : std::nullopt);
  }
}

absl::Status SignatureCall::CheckFits(Kept& entry, const Dims& dims) const {
  bool is_like = entry.fitting && entry.fitting->size() == dims.size();
  for (size_t axis = 0; is_like && axis < dims.size(); ++axis) {
    is_like = dims[axis] == (*entry.fitting)[axis] || ((entry.growing_axes >> axis) & 1) != 0;
  }
  if (is_like) return absl::OkStatus();
  STROP_RETURN_IF_ERROR(CheckInputDims(signature.inputs()[entry.ports.input], dims));
  entry.fitting = dims;
  return absl::OkStatus();
}

absl::Status SignatureCall::ArrangeState() {
  for (Kept& entry : kept) {
    const size_t input = entry.ports.input;
    // Another signature may have given it its sizes.
    STROP_RETURN_IF_ERROR(CheckFits(entry, *dims(input)));
    inputs[input].state->Arrange(entry.ports.first_axis);
  }
  return absl::OkStatus();
}

std::vector<Feedback> SignatureCall::TransposedPorts() const {
  std::vector<Feedback> ports;
  for (const Kept& entry : kept) {
    if (entry.ports.first_axis != 0) ports.push_back(entry.ports);
  }
  return ports;
}

absl::Status SignatureCall::Offer() {
  for (const size_t input : shared_inputs_) arguments[input].donor = nullptr;
  shared_inputs_.clear();
  STROP_RETURN_IF_ERROR(CheckHasData());
  for (size_t i = 0; i < outputs.size(); ++i) {
    targets[i] = {outputs[i].data, outputs[i].capacity};
    if (outputs[i].data != nullptr) STROP_RETURN_IF_ERROR(OfferBuffer(i));
    if (outputs[i].state != nullptr)
      targets[i] = outputs[i].state->carried().Offer(/*can_undo=*/true);
  }
  for (const int read : signature.variables_read) variables_[read].Withhold();
  OutputTarget* target = targets.data() + outputs.size();
  for (const int written : signature.variables_written)
    *target++ = variables_[written].Offer(/*can_undo=*/true);
  return absl::OkStatus();
}

// An output that is bound to an input's memory is made there only as an update in place. Otherwise
// it is copied there once nothing can fail.
absl::Status SignatureCall::OfferBuffer(size_t output) {
  const Output& own = outputs[output];
  bool overlaps = std::any_of(std::as_const(outputs).data(), &own, [&](const Output& other) {
    return Overlap(own.data, own.capacity, other.data, other.capacity);
  });
  Donor* donor = nullptr;
  for (size_t i = 0; i < inputs.size() && !overlaps; ++i) {
    if (!Overlap(own.data, own.capacity, arguments[i].data, inputs[i].byte_size)) continue;
    overlaps = arguments[i].data != own.data;
    if (donor == nullptr) {
      donor = &inputs[i].donor;
      donor->Offer(static_cast<std::byte*>(own.data), own.capacity, /*can_undo=*/true);
    }
    arguments[i].donor = donor;
    shared_inputs_.push_back(i);
    targets[output] = {};
  }
  if (!overlaps) return absl::OkStatus();
  return Invalid("the buffer of output ", Quoted(signature.outputs()[output].name),
                 " overlaps another output, or an input that starts elsewhere");
}

// By the copy to another output's buffer, by the app, or by another signature.
bool SignatureCall::MayBeOverwritten(const TensorRef& result, const Output& output) const {
  if (output.data != nullptr) {
    return result.data != output.data && std::ranges::any_of(shared_inputs_, [&](size_t input) {
             return arguments[input].data == result.data;
           });
  }
  if (output.state != nullptr) return false;
  return std::ranges::count(arguments, result.data, &TensorRef::data) > 0 ||
         std::ranges::count(outputs, result.data, &Output::data) > 0 ||
         std::ranges::any_of(variables_,
                             [&](auto& each) { return each.Overlaps(result.data, 1); }) ||
         std::ranges::any_of(kept, [&](const Kept& each) {
           return inputs[each.ports.input].state->Overlaps(result.data, 1);
         });
}

absl::Status SignatureCall::Deliver(TensorRefs made) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    Output& output = outputs[i];
    TensorRef& result = results.emplace_back(*made[i]);
    if (output.data != nullptr && result.byte_size() > output.capacity) {
      return Invalid("output ", Quoted(signature.outputs()[i].name), " takes ", result.byte_size(),
                     " bytes, and its buffer has ", output.capacity);
    }
    if (MayBeOverwritten(result, output)) result.data = output.copy.Keep(result);
  }
  for (Kept& entry : kept) {
    const Feedback& ports = entry.ports;
    Dims& dims = results[ports.output].dims;
    dims = KeptState::PlainDims(dims, ports.first_axis);
    const absl::Status fits = CheckFits(entry, dims);
    if (!fits.ok()) {
      return WithContext(fits,
                         absl::StrCat("output ", Quoted(signature.outputs()[ports.output].name),
                                      " cannot be kept"));
    }
    Output& output = outputs[ports.output];
    output.state->carried().Receive(*made[ports.output]);
    if (output.data == nullptr || ports.first_axis == 0) continue;
    TensorRef& result = results[ports.output];
    std::byte* plain = output.copy.Grow(result.byte_size());
    MoveAxes({result.type, dims, made[ports.output]->data}, ports.first_axis, plain, 0);
    result.data = plain;
  }
  const TensorRef* const* next = made.data() + outputs.size();
  for (const int written : signature.variables_written) variables_[written].Receive(**next++);
  return absl::OkStatus();
}

void SignatureCall::Commit() {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    TensorRef& result = results[i];
    if (output.data == nullptr) continue;
    if (result.data != output.data && result.byte_size() > 0) {
      std::memcpy(output.data, result.data, result.byte_size());
    }
    result.data = output.data;
  }
  for (const size_t input : shared_inputs_) inputs[input].donor.Commit();
  for (const Kept& entry : kept) outputs[entry.ports.output].state->Commit();
  for (const int written : signature.variables_written) variables_[written].Commit();
}

void SignatureCall::RollBack() {
  for (const size_t input : shared_inputs_) inputs[input].donor.RollBack();
  for (const Kept& entry : kept) outputs[entry.ports.output].state->carried().RollBack();
  for (const int written : signature.variables_written) variables_[written].RollBack();
  results.clear();
}

}  // namespace strop
