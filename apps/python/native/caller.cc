#include "apps/python/native/caller.h"

#include <iterator>
#include <utility>

#include "apps/python/native/binding.h"
#include "apps/python/native/process.h"

namespace strop::python {
namespace {

size_t CountArguments(PyObject* args, PyObject* kwargs) {
  return Checked(PyTuple_Size(args)) + (kwargs != nullptr ? Checked(PyDict_Size(kwargs)) : 0);
}

}  // namespace

Caller::Caller(Object session, size_t signature, std::vector<Dtype> input_dtypes,
               std::vector<Dtype> output_dtypes, Object positions, Object arrange)
    : session_object_(std::move(session)),
      session_(Unwrap<SharedSession>(session_object_.get())),
      signature_(signature),
      input_dtypes_(std::move(input_dtypes)),
      output_dtypes_(std::move(output_dtypes)),
      positions_(std::move(positions)),
      arrange_(std::move(arrange)) {}

bool Caller::HoldInputs(PyObject* args, PyObject* kwargs, std::span<HeldArray> inputs) const {
  if (CountArguments(args, kwargs) != inputs.size()) return false;
  for (Py_ssize_t i = 0; i < Py_SIZE(args); ++i) {
    if (!inputs[i].Hold(PyTuple_GetItem(args, i), input_dtypes_[i])) return false;
  }
  Py_ssize_t cursor = 0;
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  // The count is right, so each name must fill an input that is still empty.
  for (size_t held = Py_SIZE(args); held < inputs.size(); ++held) {
    if (PyDict_Next(kwargs, &cursor, &name, &value) == 0) return false;
    PyObject* position = PyDict_GetItem(positions_.get(), name);
    if (position == nullptr) return false;
    const auto i = FromPython<size_t>(position);
    const Dtype& dtype = input_dtypes_.at(i);
    if (inputs[i].array() || !inputs[i].Hold(value, dtype)) return false;
  }
  return true;
}

void Caller::HoldOrArrange(PyObject* args, PyObject* kwargs, std::span<HeldArray> inputs) const {
  if (HoldInputs(args, kwargs, inputs)) return;
  const Object arrays =
      CallPython(arrange_, args, kwargs != nullptr ? ToPython(kwargs) : MakeDict({}));
  if (!HoldInputs(Object::Steal(PySequence_Tuple(arrays.get())).get(), nullptr, inputs)) {
    throw Error(STROP_ERROR_INTERNAL, "the inputs cannot be read in place after conversion");
  }
}

std::string Caller::Profile(PyObject* args, PyObject* kwargs) const {
  Few<HeldArray> inputs(input_dtypes_.size());
  HoldOrArrange(args, kwargs, inputs);
  std::string json = session_.Profile(signature_, inputs);
  IssueWarnings(/*stack_level=*/2);
  return json;
}

std::string Caller::Inspect(PyObject* args, PyObject* kwargs) const {
  Few<HeldArray> inputs;
  if (CountArguments(args, kwargs) > 0) {
    inputs.resize(input_dtypes_.size());
    HoldOrArrange(args, kwargs, inputs);
  }
  std::string json = session_.Inspect(signature_, inputs);
  IssueWarnings(/*stack_level=*/2);
  return json;
}

Object Caller::RunInto(PyObject* targets, PyObject* args, PyObject* kwargs) const {
  Few<HeldArray> held(output_dtypes_.size());
  for (Py_ssize_t i = 0; i < std::ssize(held); ++i) {
    PyObject* target = Checked(PyList_GetItem(targets, i));
    if (target != Py_None) held[i] = HoldConformed(target, output_dtypes_[i]);
  }
  return Call(args, kwargs, held);
}

Object Caller::Call(PyObject* args, PyObject* kwargs, std::span<const HeldArray> targets) const {
  Few<HeldArray> inputs(input_dtypes_.size());
  HoldOrArrange(args, kwargs, inputs);
  Few<std::optional<FreshArray>> outputs = session_.Run(signature_, inputs, targets);
  IssueWarnings(/*stack_level=*/targets.empty() ? 1 : 2);
  Object arrays = Object::Steal(PyTuple_New(std::ssize(outputs)));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Dtype& dtype = output_dtypes_.at(i);
    Object array = i < targets.size() && targets[i].array() ? outputs[i]->ViewOf(targets[i], dtype)
                                                            : std::move(*outputs[i]).ToNumpy(dtype);
    Checked(PyTuple_SetItem(arrays.get(), i, array.release()));
  }
  return arrays;
}

PyObject* Caller::CallSlot(PyObject* self, PyObject* args, PyObject* kwargs) noexcept {
  return ResultOf([&] { return Unwrap<Caller>(self).Call(args, kwargs); });
}

}  // namespace strop::python
