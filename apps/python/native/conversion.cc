#include "apps/python/native/conversion.h"

#include <utility>

#include "runtime/tools/tools.h"

namespace strop::python {
namespace {

std::vector<HeldArray> HoldAll(nb::handle arrays) {
  std::vector<HeldArray> held;
  for (const nb::handle array : arrays) {
    if (!held.emplace_back().Hold(array, array.attr("dtype"))) {
      throw Error(STROP_ERROR_INTERNAL, "an array cannot be read in place after conversion");
    }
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

std::string Conversion::Run(const SharedSession& source, size_t signature, const nb::bytes& path,
                            const nb::list& inputs, const nb::list& samples,
                            const nb::callable& progress) {
  const std::string destination(path.c_str(), path.size());
  const std::vector<HeldArray> held_inputs = HoldAll(inputs);
  std::vector<std::vector<HeldArray>> held_samples;
  for (const nb::handle sample : samples) held_samples.push_back(HoldAll(sample));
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
  Session session(source.model());
  session.SelectSignature(signature);
  BindInputs(session, held_inputs);
  return session.Convert(destination, options_, [&](const Progress& step) {
    const WithoutGil::Pause with_gil(released);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    progress(step.stage, step.done, step.total);
    return true;
  });
}

std::vector<std::string> RuinedOutputs(const std::string& report) {
  return tools::RuinedOutputs(Json::Parse(report));
}

}  // namespace strop::python
