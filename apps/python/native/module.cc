// The extension strop._native. It is private: the package around it is the API.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "apps/drop_in/common/announce.h"
#include "apps/python/native/caller.h"
#include "apps/python/native/conversion.h"
#include "apps/python/native/litert_interpreter.h"
#include "runtime/tools/tools.h"

namespace strop::python {
namespace {

// The caller of strop.load or strop.convert, which reach the extension through one more function.
constexpr int kLoaderStackLevel = 3;

std::unique_ptr<SharedSession> LoadSession(const nb::bytes& source, bool is_content, int threads,
                                           const std::string& backend, const std::string& precision,
                                           bool optimize,
                                           const std::map<std::string, Sizes>& shapes,
                                           const nb::bytes& tuning_cache, uint64_t memory_limit,
                                           double time_limit, std::optional<bool> copy_file,
                                           std::optional<bool> verify_weights, bool keep_file) {
  Options options;
  if (keep_file) tools::KeepFile(*options.get());
  options.SetMemoryLimit(memory_limit).SetTimeLimit(time_limit);
  if (copy_file) options.SetCopyFile(*copy_file);
  if (verify_weights) options.SetVerifyWeights(*verify_weights);
  options.SetTuningCache({tuning_cache.c_str(), tuning_cache.size()});
  options.SetThreads(threads).SetBackend(backend).SetPrecision(precision).SetOptimize(optimize);
  for (const auto& [name, shape] : shapes) options.PinShape(name, shape);
  return OpenSession(source, is_content, options, kLoaderStackLevel);
}

template <typename T>
std::vector<T> ToVector(View<const T> items) {
  return {items.begin(), items.end()};
}

nb::dict DescribePort(const PortInfo& port) {
  nb::dict fields;
  fields["name"] = ToText(port.name());
  fields["alias"] = ToText(port.alias());
  fields["type"] = strop_type_name(port.type());
  const std::optional<Sizes> shape = port.shape();
  fields["shape"] = shape;
  nb::list size_names;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    size_names.append(ToText(port.size_name(axis)));
  }
  fields["size_names"] = size_names;
  const PortInfo::Scaling scaling = port.quantization();
  fields["scales"] = ToVector(scaling.scales);
  fields["zero_points"] = ToVector(scaling.zero_points);
  fields["axis"] = scaling.axis;
  fields["mean"] = ToVector(port.normalization().mean);
  fields["deviation"] = ToVector(port.normalization().deviation);
  nb::list labels;
  for (const std::string& label : port.labels()) labels.append(ToText(label));
  fields["labels"] = labels;
  return fields;
}

template <typename Describe>
nb::list ListSignatures(const SharedSession& session, const Describe& describe) {
  nb::list signatures;
  for (size_t index = 0; index < session.model().signature_count(); ++index) {
    const SignatureInfo signature = session.model().signature(index);
    nb::list inputs;
    for (size_t i = 0; i < signature.input_count(); ++i) {
      inputs.append(describe(signature.input(i)));
    }
    nb::list outputs;
    for (size_t i = 0; i < signature.output_count(); ++i) {
      outputs.append(describe(signature.output(i)));
    }
    signatures.append(nb::make_tuple(ToText(signature.name()), inputs, outputs));
  }
  return signatures;
}

nb::list DescribeSignatures(const SharedSession& session) {
  return ListSignatures(session, DescribePort);
}

// What a call needs to know of the ports, without the rest, such as thousands of labels.
nb::list OutlineSignatures(const SharedSession& session) {
  const auto outline = [](const PortInfo& port) {
    return nb::make_tuple(ToText(port.name()), ToText(port.alias()), strop_type_name(port.type()));
  };
  return ListSignatures(session, outline);
}

nb::dict DescribeMetadata(const SharedSession& session) {
  nb::dict metadata;
  for (const auto& [key, value] : session.model().metadata()) metadata[ToText(key)] = ToText(value);
  return metadata;
}

nb::object ReadState(SharedSession& session, size_t signature, size_t input, nb::handle dtype) {
  return session.ReadState(signature, input).ToNumpy(dtype);
}

void SetState(SharedSession& session, size_t signature, size_t input, nb::handle array,
              nb::handle dtype) {
  session.SetState(signature, input, HoldConformed(array, dtype));
}

void DefineModule(nb::module_& module) {
  JoinProcess();
  ImportNumpy();
  module.def("version", Version);
  module.def("announce_model", [](const std::string& peer, const nb::bytes& path, size_t bytes) {
    drop_in::AnnounceModel(peer, {path.c_str(), path.size()}, bytes);
  });
  module.def("load", LoadSession, nb::arg("source"), nb::arg("is_content"), nb::arg("threads"),
             nb::arg("backend"), nb::arg("precision"), nb::arg("optimize"), nb::arg("shapes"),
             nb::arg("tuning_cache"), nb::arg("memory_limit"), nb::arg("time_limit"),
             nb::arg("copy_file").none(), nb::arg("verify_weights").none(), nb::arg("keep_file"));
  nb::class_<SharedSession>(module, "Session")
      .def("clone", &SharedSession::Clone)
      .def("signatures", DescribeSignatures)
      .def("outlines", OutlineSignatures)
      .def("metadata", DescribeMetadata)
      .def("source_json", [](const SharedSession& session) { return session.model().source(); })
      .def("cancel", &SharedSession::Cancel)
      .def("keep_state", &SharedSession::KeepState)
      .def("kept", &SharedSession::kept)
      .def("read_state", ReadState)
      .def("set_state", SetState)
      .def("reset_state", &SharedSession::ResetState)
      .def("release_memory", &SharedSession::ReleaseMemory);
  static const PyType_Slot kCallerSlots[] = {
      {Py_tp_call, reinterpret_cast<void*>(Caller::CallSlot)}, {}};
  nb::class_<Caller>(module, "Caller", nb::type_slots(kCallerSlots))
      .def(nb::init<SharedSession&, size_t, nb::tuple, nb::tuple, nb::dict, nb::callable>(),
           nb::keep_alive<1, 2>())
      .def("_run_into", &Caller::RunInto)
      .def("_profile", &Caller::Profile)
      .def("_inspect", &Caller::Inspect);
  nb::class_<Conversion>(module, "Conversion")
      .def(nb::init<std::optional<std::string>, const std::vector<std::string>&,
                    const std::optional<std::string>&, std::optional<double>,
                    const std::vector<std::string>&>(),
           nb::arg("quantize").none(), nb::arg("keep_float"), nb::arg("weights").none(),
           nb::arg("tune_seconds").none(), nb::arg("targets"))
      .def("run", &Conversion::Run);
  DefineLitertInterpreter(module);
  module.def("ruined_outputs", RuinedOutputs);
  module.def("issue_warnings", IssueWarnings);
}

}  // namespace
}  // namespace strop::python

// NOLINTNEXTLINE: the macro is nanobind's.
NB_MODULE(_native, module) { strop::python::DefineModule(module); }
