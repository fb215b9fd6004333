#include "apps/python/native/caller.h"

#include <exception>
#include <utility>

namespace strop::python {

HeldArray HoldConformed(nb::handle array, nb::handle dtype) {
  HeldArray held;
  if (held.Hold(array, dtype)) return held;
  throw Error(STROP_ERROR_INTERNAL, "an array cannot be used in place after conversion");
}

Caller::Caller(SharedSession& session, size_t signature, nb::tuple input_dtypes,
               nb::tuple output_dtypes, nb::dict positions, nb::callable arrange)
    : session_(session),
      signature_(signature),
      input_dtypes_(std::move(input_dtypes)),
      output_dtypes_(std::move(output_dtypes)),
      positions_(std::move(positions)),
      arrange_(std::move(arrange)) {}

bool Caller::HoldInputs(const nb::tuple& args, nb::handle kwargs,
                        std::span<HeldArray> inputs) const {
  if (args.size() + (kwargs ? nb::len(kwargs) : 0) != inputs.size()) return false;
  Few<nb::handle> values(inputs.size());
  for (size_t i = 0; i < args.size(); ++i) values[i] = args[i];
  if (kwargs) {
    for (const auto [name, value] : nb::borrow<nb::dict>(kwargs)) {
      const nb::handle position = PyDict_GetItem(positions_.ptr(), name.ptr());
      if (position) values[nb::cast<size_t>(position)] = value;
    }
  }
  // The count is right, so an unknown or repeated name leaves a gap.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!values[i] || !inputs[i].Hold(values[i], input_dtypes_[i])) return false;
  }
  return true;
}

void Caller::HoldOrArrange(const nb::tuple& args, nb::handle kwargs,
                           std::span<HeldArray> inputs) const {
  if (!HoldInputs(args, kwargs, inputs) &&
      !HoldInputs(nb::tuple(arrange_(args, kwargs ? nb::borrow<nb::dict>(kwargs) : nb::dict())), {},
                  inputs)) {
    throw Error(STROP_ERROR_INTERNAL, "the inputs cannot be read in place after conversion");
  }
}

std::string Caller::Profile(const nb::args& args, const nb::kwargs& kwargs) const {
  Few<HeldArray> inputs(input_dtypes_.size());
  HoldOrArrange(args, kwargs, inputs);
  std::string json = session_.Profile(signature_, inputs);
  IssueWarnings(/*stack_level=*/2);
  return json;
}

std::string Caller::Inspect(const nb::args& args, const nb::kwargs& kwargs) const {
  Few<HeldArray> inputs;
  if (args.size() + kwargs.size() > 0) {
    inputs.resize(input_dtypes_.size());
    HoldOrArrange(args, kwargs, inputs);
  }
  std::string json = session_.Inspect(signature_, inputs);
  IssueWarnings(/*stack_level=*/2);
  return json;
}

nb::object Caller::RunInto(const nb::list& targets, const nb::args& args,
                           const nb::kwargs& kwargs) const {
  Few<HeldArray> held(output_dtypes_.size());
  for (size_t i = 0; i < held.size(); ++i) {
    if (!targets[i].is_none()) held[i] = HoldConformed(targets[i], output_dtypes_[i]);
  }
  return Call(args, kwargs, held);
}

nb::object Caller::Call(const nb::tuple& args, nb::handle kwargs,
                        std::span<const HeldArray> targets) const {
  Few<HeldArray> inputs(input_dtypes_.size());
  HoldOrArrange(args, kwargs, inputs);
  Few<std::optional<FreshArray>> outputs = session_.Run(signature_, inputs, targets);
  IssueWarnings(/*stack_level=*/targets.empty() ? 1 : 2);
  nb::object arrays = nb::steal(PyTuple_New(std::ssize(outputs)));
  if (!arrays) throw nb::python_error();
  for (size_t i = 0; i < outputs.size(); ++i) {
    nb::object array = i < targets.size() && targets[i].array()
                           ? outputs[i]->ViewOf(targets[i], output_dtypes_[i])
                           : std::move(*outputs[i]).ToNumpy(output_dtypes_[i]);
    PyTuple_SET_ITEM(arrays.ptr(), i, array.release().ptr());
  }
  return arrays;
}

PyObject* Caller::CallSlot(PyObject* self, PyObject* args, PyObject* kwargs) {
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("the model is not initialised");
    return nb::inst_ptr<Caller>(self)->Call(nb::borrow<nb::tuple>(args), kwargs).release().ptr();
  } catch (...) {
    // nanobind translates only the exceptions of its own functions, so rethrow inside one.
    const auto rethrow = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
    return PyObject_CallNoArgs(nb::cpp_function(rethrow).ptr());
  }
}

}  // namespace strop::python
