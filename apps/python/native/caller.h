#pragma once

#include <span>
#include <string>
#include <vector>

#include "apps/python/native/shared_session.h"

namespace strop::python {

// Calls one signature from Python. Arguments that can be read in place run no Python code.
class Caller {
 public:
  // `positions` maps each name of an input to its number. `arrange(args, kwargs)` returns, in
  // order, arrays that can be read in place, or raises the error that says why there are none.
  Caller(Object session, size_t signature, std::vector<Dtype> input_dtypes,
         std::vector<Dtype> output_dtypes, Object positions, Object arrange);

  // Below, `args` is a tuple, and `kwargs` a dict or null.

  // The type's call slot. A bound method would cost as much as a small model's run.
  static PyObject* CallSlot(PyObject* self, PyObject* args, PyObject* kwargs) noexcept;
  // `targets` is a list with, for each output, None or an array that may be written in place.
  Object RunInto(PyObject* targets, PyObject* args, PyObject* kwargs) const;
  // Both return JSON.
  std::string Profile(PyObject* args, PyObject* kwargs) const;
  std::string Inspect(PyObject* args, PyObject* kwargs) const;

 private:
  Object Call(PyObject* args, PyObject* kwargs, std::span<const HeldArray> targets = {}) const;
  void HoldOrArrange(PyObject* args, PyObject* kwargs, std::span<HeldArray> inputs) const;
  bool HoldInputs(PyObject* args, PyObject* kwargs, std::span<HeldArray> inputs) const;

  Object session_object_;
  SharedSession& session_;
  size_t signature_;
  std::vector<Dtype> input_dtypes_;
  std::vector<Dtype> output_dtypes_;
  Object positions_;
  Object arrange_;
};

}  // namespace strop::python
