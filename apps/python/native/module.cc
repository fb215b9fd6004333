// The extension strop._native. It is private: the package around it is the API.
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/drop_in/common/announce.h"
#include "apps/python/bridge/bridge.h"
#include "apps/python/native/binding.h"
#include "apps/python/native/caller.h"
#include "apps/python/native/conversion.h"
#include "apps/python/native/litert_interpreter.h"
#include "apps/python/native/numpy_abi.h"
#include "apps/python/native/process.h"

namespace strop::python {
namespace {

// The caller of strop.load or strop.convert, which reach the extension through one more function.
constexpr int kLoaderStackLevel = 3;

std::unique_ptr<SharedSession> LoadSession(const Bytes& source, bool is_content, int threads,
                                           const std::string& backend, const std::string& precision,
                                           bool optimize,
                                           const std::vector<std::pair<std::string, Sizes>>& shapes,
                                           const Bytes& tuning_cache, uint64_t memory_limit,
                                           double time_limit, std::optional<bool> copy_file,
                                           std::optional<bool> verify_weights, bool keep_file) {
  Options options;
  if (keep_file) strop_private_keep_file(options.get());
  options.SetMemoryLimit(memory_limit).SetTimeLimit(time_limit);
  if (copy_file) options.SetCopyFile(*copy_file);
  if (verify_weights) options.SetVerifyWeights(*verify_weights);
  options.SetTuningCache(std::string(tuning_cache.view()));
  options.SetThreads(threads).SetBackend(backend).SetPrecision(precision).SetOptimize(optimize);
  for (const auto& [name, shape] : shapes) options.PinShape(name, shape);
  return OpenSession(source, is_content, options, kLoaderStackLevel);
}

Object DescribePort(const PortInfo& port) {
  const std::optional<Sizes> shape = port.shape();
  std::vector<Object> size_names;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    size_names.push_back(ToPython(port.size_name(axis)));
  }
  const PortInfo::Scaling scaling = port.quantization();
  return MakeDict({{"name", ToPython(port.name())},
                   {"alias", ToPython(port.alias())},
                   {"type", ToPython(strop_type_name(port.type()))},
                   {"shape", ToPython(shape)},
                   {"size_names", ToPython(size_names)},
                   {"scales", ToPython(scaling.scales)},
                   {"zero_points", ToPython(scaling.zero_points)},
                   {"axis", ToPython(scaling.axis)},
                   {"mean", ToPython(port.normalization().mean)},
                   {"deviation", ToPython(port.normalization().deviation)},
                   {"labels", ToPython(port.labels())}});
}

template <typename Describe>
std::vector<Object> ListSignatures(const SharedSession& session, const Describe& describe) {
  std::vector<Object> signatures;
  for (size_t index = 0; index < session.model().signature_count(); ++index) {
    const SignatureInfo signature = session.model().signature(index);
    std::vector<Object> inputs;
    for (size_t i = 0; i < signature.input_count(); ++i) {
      inputs.push_back(describe(signature.input(i)));
    }
    std::vector<Object> outputs;
    for (size_t i = 0; i < signature.output_count(); ++i) {
      outputs.push_back(describe(signature.output(i)));
    }
    signatures.push_back(MakeTuple(signature.name(), inputs, outputs));
  }
  return signatures;
}

std::vector<Object> DescribeSignatures(const SharedSession& session) {
  return ListSignatures(session, DescribePort);
}

// What a call needs to know of the ports, without the rest, such as thousands of labels.
std::vector<Object> OutlineSignatures(const SharedSession& session) {
  const auto outline = [](const PortInfo& port) {
    return MakeTuple(port.name(), port.alias(), strop_type_name(port.type()));
  };
  return ListSignatures(session, outline);
}

auto Metadata(const SharedSession& session) { return session.model().metadata(); }

std::string SourceJson(const SharedSession& session) { return session.model().source(); }

Object ReadState(SharedSession& session, size_t signature, size_t input, const Dtype& dtype) {
  return session.ReadState(signature, input).ToNumpy(dtype);
}

void SetState(SharedSession& session, size_t signature, size_t input, PyObject* array,
              const Dtype& dtype) {
  session.SetState(signature, input, HoldConformed(array, dtype));
}

void AnnounceModel(const std::string& peer, const Bytes& path, size_t size) {
  drop_in::AnnounceModel(peer, path.view(), size);
}

void DefineSession(const Object& module) {
  static PyMethodDef methods[] = {Method<&SharedSession::Clone>("clone"),
                                  Method<DescribeSignatures>("signatures"),
                                  Method<OutlineSignatures>("outlines"),
                                  Method<Metadata>("metadata"),
                                  Method<SourceJson>("source_json"),
                                  Method<&SharedSession::Cancel>("cancel"),
                                  Method<&SharedSession::KeepState>("keep_state"),
                                  Method<&SharedSession::kept>("kept"),
                                  Method<ReadState>("read_state"),
                                  Method<SetState>("set_state"),
                                  Method<&SharedSession::ResetState>("reset_state"),
                                  Method<&SharedSession::ReleaseMemory>("release_memory"),
                                  {}};
  AddClass<SharedSession>(module, "strop._native.Session", methods);
}

void DefineCaller(const Object& module) {
  static PyMethodDef methods[] = {Method<&Caller::RunInto>("_run_into"),
                                  Method<&Caller::Profile>("_profile"),
                                  Method<&Caller::Inspect>("_inspect"),
                                  {}};
  using Dtypes = std::vector<Dtype>;
  AddClass<Caller>(module, "strop._native.Caller", methods,
                   {Constructor<Caller, Object, size_t, Dtypes, Dtypes, Object, Object>(),
                    {Py_tp_call, reinterpret_cast<void*>(Caller::CallSlot)}});
}

void DefineConversion(const Object& module) {
  static PyMethodDef methods[] = {Method<&Conversion::Run>("run"), {}};
  using Name = std::optional<std::string>;
  using Names = std::vector<std::string>;
  AddClass<Conversion>(
      module, "strop._native.Conversion", methods,
      {Constructor<Conversion, Name, Names, Name, std::optional<double>, Names>()});
}

Object MakeModule() {
  static PyMethodDef functions[] = {Function<Version>("version"),
                                    Function<AnnounceModel>("announce_model"),
                                    Function<LoadSession>("load"),
                                    Function<RuinedOutputs>("ruined_outputs"),
                                    Function<IssueWarnings>("issue_warnings"),
                                    {}};
  // The size says that its state is the process's, so Python calls this only once.
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                   .m_name = "strop._native",
                                   .m_size = -1,
                                   .m_methods = functions};
  numpy::LoadApi();
  Object module = Object::Steal(PyModule_Create(&definition));
  DefineSession(module);
  DefineCaller(module);
  DefineConversion(module);
  DefineLitertInterpreter(module);
  // Last, since an import that fails may be tried again, and a fork must close the gate only once.
  JoinProcess();
  return module;
}

}  // namespace
}  // namespace strop::python

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python's name for it.
PyMODINIT_FUNC PyInit__native() { return strop::python::ResultOf(strop::python::MakeModule); }
