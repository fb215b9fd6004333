#pragma once

#include <span>
#include <string>

#include "apps/python/native/shared_session.h"

namespace strop::python {

// Calls one signature from Python. Arguments that can be read in place run no Python code.
class Caller {
 public:
  // `positions` maps each name of an input to its number. `arrange(args, kwargs)` returns, in
  // order, arrays that can be read in place, or raises the error that says why there are none.
  Caller(SharedSession& session, size_t signature, nb::tuple input_dtypes, nb::tuple output_dtypes,
         nb::dict positions, nb::callable arrange);

  // The type's call slot. A bound method would cost as much as a small model's run.
  static PyObject* CallSlot(PyObject* self, PyObject* args, PyObject* kwargs);
  // `targets` has, for each output, None or an array that may be written in place.
  nb::object RunInto(const nb::list& targets, const nb::args& args, const nb::kwargs& kwargs) const;
  // Both return JSON.
  std::string Profile(const nb::args& args, const nb::kwargs& kwargs) const;
  std::string Inspect(const nb::args& args, const nb::kwargs& kwargs) const;

 private:
  // `kwargs` may be null.
  nb::object Call(const nb::tuple& args, nb::handle kwargs,
                  std::span<const HeldArray> targets = {}) const;
  void HoldOrArrange(const nb::tuple& args, nb::handle kwargs, std::span<HeldArray> inputs) const;
  bool HoldInputs(const nb::tuple& args, nb::handle kwargs, std::span<HeldArray> inputs) const;

  SharedSession& session_;
  size_t signature_;
  nb::tuple input_dtypes_;
  nb::tuple output_dtypes_;
  nb::dict positions_;
  nb::callable arrange_;
};

// For an array that the Python side has made fit to be read in place.
HeldArray HoldConformed(nb::handle array, nb::handle dtype);

}  // namespace strop::python
