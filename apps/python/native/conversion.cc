#include "apps/python/native/conversion.h"

#include <new>
#include <utility>

#include "absl/strings/str_cat.h"

#include "apps/python/bridge/bridge.h"
#include "apps/python/native/binding.h"
#include "apps/python/native/process.h"

namespace strop::python {
namespace {

std::vector<HeldArray> HoldAll(const std::vector<Object>& arrays) {
  std::vector<HeldArray> held;
  for (const Object& array : arrays) {
    held.push_back(HoldConformed(array.get(), Dtype(array.Attribute("dtype").get())));
  }
  return held;
}

}  // namespace

Conversion::Conversion(std::optional<std::string> quantize,
                       const std::vector<std::string>& keep_float,
                       const std::optional<std::string>& weights,
                       std::optional<double> tune_seconds, const std::vector<std::string>& targets)
    : quantize_(std::move(quantize)) {
  // This checks the type's name. Run sets the real samples.
  if (quantize_)
    options_.SetQuantize(*quantize_, 1, [](size_t /*sample*/, Session& /*session*/) {});
  for (const std::string& node : keep_float) options_.KeepFloat(node);
  if (weights) options_.SetWeights(*weights);
  if (tune_seconds) options_.SetTune(/*cache=*/"", *tune_seconds);
  for (const std::string& target : targets) options_.AddTarget(target);
}

std::string Conversion::Run(PyObject* source, size_t signature, const Bytes& path,
                            const std::vector<Object>& inputs,
                            const std::vector<std::vector<Object>>& samples,
                            const Object& progress) {
  const Model& model = Unwrap<SharedSession>(source).model();
  const std::string destination(path.view());
  const std::vector<HeldArray> held_inputs = HoldAll(inputs);
  std::vector<std::vector<HeldArray>> held_samples;
  for (const std::vector<Object>& sample : samples) held_samples.push_back(HoldAll(sample));
  if (quantize_) {
    options_.SetQuantize(*quantize_, held_samples.size(), [&](size_t sample, Session& session) {
      // The callback's own exception would not say which sample it is about.
      try {
        BindInputs(session, held_samples[sample]);
      } catch (const Error& error) {
        throw Error(error.code(), absl::StrCat("calibration sample ", sample, ": ", error.what()));
      }
    });
  }

  const WithoutGil released;
  Session session(model);
  session.SelectSignature(signature);
  BindInputs(session, held_inputs);
  return session.Convert(destination, options_, [&](const Progress& step) {
    const WithoutGil::Pause with_gil(released);
    Checked(PyErr_CheckSignals());
    CallPython(progress, step.stage, step.done, step.total);
    return true;
  });
}

std::vector<std::string> RuinedOutputs(const std::string& report) {
  std::vector<std::string> names;
  // No exception may cross into the library, which can have a C++ library of its own.
  const auto take = [](const char* name, size_t size, void* list) {
    try {
      static_cast<decltype(names)*>(list)->emplace_back(name, size);
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  };
  if (!strop_private_ruined_outputs(report.c_str(), take, &names)) throw std::bad_alloc();
  return names;
}

}  // namespace strop::python
