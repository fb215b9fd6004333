#include "apps/python/native/caller.h"

#include <utility>

namespace strop::python {

Caller::Caller(SharedSession& session, size_t signature, nb::tuple input_dtypes,
               nb::tuple output_dtypes, nb::dict positions, nb::callable arrange)
    : session_(session),
      signature_(signature),
      input_dtypes_(std::move(input_dtypes)),
      output_dtypes_(std::move(output_dtypes)),
      positions_(std::move(positions)),
      arrange_(std::move(arrange)) {}

bool Caller::HoldInputs(const nb::tuple& args, const nb::dict& kwargs,
                        std::span<HeldArray> inputs) const {
  if (args.size() + kwargs.size() != inputs.size()) return false;
  std::vector<nb::handle> values(inputs.size());
  for (size_t i = 0; i < args.size(); ++i) values[i] = args[i];
  for (const auto [name, value] : kwargs) {
    const nb::handle position = PyDict_GetItem(positions_.ptr(), name.ptr());
    if (position) values[nb::cast<size_t>(position)] = value;
  }
  // The count is right, so an unknown or repeated name leaves a gap.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!values[i] || !inputs[i].Hold(values[i], input_dtypes_[i])) return false;
  }
  return true;
}

nb::tuple Caller::Call(const nb::args& args, const nb::kwargs& kwargs) const {
  std::vector<HeldArray> inputs(input_dtypes_.size());
  if (!HoldInputs(args, kwargs, inputs) &&
      !HoldInputs(nb::tuple(arrange_(args, kwargs)), nb::dict(), inputs)) {
    throw Error(STROP_ERROR_INTERNAL, "the inputs cannot be read in place after conversion");
  }
  std::vector<FreshArray> outputs = session_.Run(signature_, inputs);
  IssueWarnings(/*stack_level=*/1);
  nb::list arrays;
  for (size_t i = 0; i < outputs.size(); ++i) {
    arrays.append(std::move(outputs[i]).ToNumpy(output_dtypes_[i]));
  }
  return nb::tuple(arrays);
}

}  // namespace strop::python
