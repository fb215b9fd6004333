// A client of the C++ wrappers: describing and running models. It runs in the folder of the models.
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <iostream>
#include <iterator>
#include <numeric>
#include <thread>

#include "report.h"

namespace {

using Shape = std::vector<int64_t>;
using Names = std::vector<const char*>;
using std::cout;

// Static, as in many apps, so that it is released as the program exits.
const Ort::Env env(Ort::ThreadingOptions().SetGlobalIntraOpNumThreads(2), ORT_LOGGING_LEVEL_FATAL);
const Ort::MemoryInfo cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
Ort::AllocatorWithDefaultOptions allocator;

template <typename Body>
void Try(const char* label, Body body) {
  try {
    body();
    cout << label << ": ok\n";
  } catch (const Ort::Exception& error) {
    ReportFailure(label, error.GetOrtErrorCode(), error.what());
  }
}

template <typename T>
Ort::Value Wrap(std::vector<T>& data, const Shape& shape) {
  return Ort::Value::CreateTensor(cpu, data.data(), data.size(), shape.data(), shape.size());
}

// Its elements count up from `first`.
Ort::Value Ramp(const Shape& shape, float first = 1) {
  Ort::Value value = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  float* data = value.GetTensorMutableData<float>();
  std::iota(data, data + value.GetTensorTypeAndShapeInfo().GetElementCount(), first);
  return value;
}

void PrintType(const Ort::TypeInfo& type) {
  if (type.GetONNXType() == ONNX_TYPE_SEQUENCE) {
    cout << "sequence of ";
    return PrintType(type.GetSequenceTypeInfo().GetSequenceElementType());
  }
  if (type.GetONNXType() == ONNX_TYPE_MAP) {
    cout << "map from " << type.GetMapTypeInfo().GetMapKeyType() << " to ";
    return PrintType(type.GetMapTypeInfo().GetMapValueType());
  }
  const auto info = type.GetTensorTypeAndShapeInfo();
  const Names names = info.GetSymbolicDimensions();
  cout << "type " << info.GetElementType() << " [";
  for (size_t i = 0; i < names.size(); ++i) cout << ' ' << info.GetShape()[i] << names[i];
  cout << " ]";
}

void Print(const Ort::Value& value) {
  PrintType(value.GetTypeInfo());
  if (!value.IsTensor()) {
    cout << ", " << value.GetCount() << " parts\n";
    for (size_t i = 0; i < value.GetCount(); ++i) Print(value.GetValue(i, allocator));
    return;
  }
  const auto info = value.GetTensorTypeAndShapeInfo();
  const size_t count = info.GetElementCount();
  for (size_t i = 0; i < count; i += 1 + count / 16) {
    switch (info.GetElementType()) {
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING:
        cout << ' ' << value.GetStringTensorElement(i);
        break;
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64:
        cout << ' ' << value.GetTensorData<int64_t>()[i];
        break;
      default:
        cout << ' ' << value.GetTensorData<float>()[i];
    }
  }
  cout << '\n';
}

void Print(const std::vector<Ort::Value>& values) {
  for (const Ort::Value& value : values) Print(value);
}

void PrintPorts(const Ort::Session& session) {
  for (size_t i = 0; i < session.GetInputCount(); ++i) {
    cout << "input " << session.GetInputNameAllocated(i, allocator).get() << ": ";
    PrintType(session.GetInputTypeInfo(i));
    cout << '\n';
  }
  for (size_t i = 0; i < session.GetOutputCount(); ++i) {
    cout << "output " << session.GetOutputNames()[i] << ": ";
    PrintType(session.GetOutputTypeInfo(i));
    cout << '\n';
  }
}

void PrintMetadata(const Ort::ModelMetadata& metadata) {
  cout << metadata.GetProducerNameAllocated(allocator).get() << '|'
       << metadata.GetGraphNameAllocated(allocator).get() << '|'
       << metadata.GetDomainAllocated(allocator).get() << '|'
       << metadata.GetDescriptionAllocated(allocator).get() << '|'
       << metadata.GetGraphDescriptionAllocated(allocator).get() << '|' << metadata.GetVersion()
       << '|' << !metadata.LookupCustomMetadataMapAllocated("producer", allocator) << '\n';
  std::vector<std::string> keys;
  for (const auto& key : metadata.GetCustomMetadataMapKeysAllocated(allocator)) {
    keys.emplace_back(key.get());
  }
  std::sort(keys.begin(), keys.end());
  for (const std::string& key : keys) {
    cout << key << '=' << metadata.LookupCustomMetadataMapAllocated(key.c_str(), allocator).get()
         << '\n';
  }
}

Ort::Session Open(const char* path) { return {env, path, Ort::SessionOptions()}; }

const char* const kArithmeticInputs[] = {"y", "x"};

std::vector<Ort::Value> RunArithmetic(Ort::Session& session, const Shape& shape,
                                      const Names& outputs, float first = 1) {
  const Ort::Value inputs[] = {Ramp({1, shape[1]}), Ramp(shape, first)};
  return session.Run(Ort::RunOptions(nullptr), kArithmeticInputs, inputs, 2, outputs.data(),
                     outputs.size());
}

std::vector<Ort::Value> RunOne(Ort::Session& session, const Ort::Value& input,
                               const Ort::RunOptions& options = {}) {
  const std::string names[] = {session.GetInputNames()[0], session.GetOutputNames()[0]};
  const char* texts[] = {names[0].c_str(), names[1].c_str()};
  return session.Run(options, &texts[0], &input, 1, &texts[1], 1);
}

void Describing() {
  for (const char* path : {"arithmetic.onnx", "vague.onnx", "nonzero.onnx", "defaulted.onnx"}) {
    Ort::Session session = Open(path);
    PrintPorts(session);
    PrintMetadata(session.GetModelMetadata());
    cout << session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().HasShape() << " '"
         << session.EndProfilingAllocated(allocator).get() << "' "
         << session.GetMemoryInfoForOutputs().back().GetAllocatorName() << '\n';
  }
  cout << Ort::GetAvailableProviders().back() << '\n';
}

void Opening() {
  Ort::SessionOptions options;
  options.DisablePerSessionThreads().SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  Ort::PrepackedWeightsContainer weights;
  std::ifstream file("arithmetic.onnx", std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  Ort::Session sessions[] = {{env, bytes.data(), bytes.size(), options},
                             {env, bytes.data(), bytes.size(), options, weights},
                             {env, "arithmetic.onnx", options, weights}};
  std::fill(bytes.begin(), bytes.end(), '?');
  for (Ort::Session& session : sessions) Print(RunArithmetic(session, {2, 2}, {"sum"}));
}

void Overrides() {
  Ort::SessionOptions options;
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverride(options, "data_batch", 2));
  for (int i = 0; i < 2; ++i) {
    Ort::Session session(env, "arithmetic.onnx", options);
    PrintPorts(session);
    for (const Shape& shape : {Shape{2, 3}, {2, 4}, {1, 3}}) {
      Try("run", [&] { Print(RunArithmetic(session, shape, {"sum", "shape"})); });
    }
    Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "width", 3));
  }
}

void Running() {
  std::vector<std::vector<Ort::Value>> results;
  {
    Ort::Session session = Open("arithmetic.onnx");
    // Small and large outputs take different ways, which also depend on the run before.
    for (const Shape& shape : {Shape{2, 3}, {1, 2}, {99, 99}, {99, 99}, {0, 3}, {2, 3}}) {
      results.push_back(RunArithmetic(session, shape, {"shape", "sum", "product"}, results.size()));
    }
    results.push_back(RunArithmetic(session, {99, 99}, {"product"}));
    results.push_back(RunArithmetic(session, {99, 99}, {"sum"}));
  }
  for (const auto& outputs : results) Print(outputs);

  Ort::Session session = Open("nonzero.onnx");
  for (const int64_t length : {5, 3000, 3000, 1}) Print(RunOne(session, Ramp({length}, 0)));

  // A list of one passes for a scalar.
  session = Open("counter.onnx");
  std::vector<int64_t> once = {1};
  Print(RunOne(session, Wrap(once, {1})));
}

// Large outputs that the client has released serve again, and those that it holds do not.
void Recycling() {
  Ort::Session session = Open("arithmetic.onnx");
  const auto run = [&](int64_t rows) {
    return RunArithmetic(session, {rows, 1000}, {"sum"}, rows);
  };
  const std::vector<Ort::Value> held = run(100);
  for (const int64_t rows : {100, 90, 101, 400, 20, 100}) Print(run(rows));
  Print(held);
}

// Prints the page faults of each run, which makes two new outputs of over 32 MiB. malloc never
// keeps such a block.
void Faults() {
  Ort::Session session = Open("arithmetic.onnx");
  const Ort::Value inputs[] = {Ramp({1, 3000}), Ramp({3000, 3000})};
  const char* names[] = {"sum", "product"};
  for (int i = 0; i < 3; ++i) {
    rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    session.Run({}, kArithmeticInputs, inputs, 2, names, 2);
    getrusage(RUSAGE_SELF, &after);
    cout << after.ru_minflt - before.ru_minflt << '\n';
  }
}

void Preallocating() {
  Ort::Session session = Open("arithmetic.onnx");
  const char* names[] = {"sum", "product"};
  std::vector<float> sum(6);
  for (const float first : {1, 10}) {
    const Ort::Value inputs[] = {Ramp({1, 3}), Ramp({2, 3}, first)};
    Ort::Value outputs[] = {Wrap(sum, {2, 3}), Ort::Value(nullptr)};
    session.Run({}, kArithmeticInputs, inputs, 2, names, outputs, 2);
    Print(outputs[1]);
  }
  // This run must leave that memory alone.
  Print(RunArithmetic(session, {2, 3}, {"sum"}, 100));
  Print(Wrap(sum, {6}));

  alignas(float) char bytes[32] = {};
  const float numbers[] = {1, 2, 3};
  std::memcpy(bytes + 1, numbers, sizeof numbers);
  const auto misaligned = [&](int offset) {
    const int64_t shape[] = {1, 3};
    return Ort::Value::CreateTensor(cpu, bytes + offset, sizeof numbers, shape, 2,
                                    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  };
  const Ort::Value inputs[] = {Ramp({1, 3}), misaligned(1)};
  Ort::Value output = misaligned(17);
  session.Run({}, kArithmeticInputs, inputs, 2, names, &output, 1);
  std::memcpy(sum.data(), bytes + 17, sizeof numbers);
  Print(Wrap(sum, {3}));
}

void Binding() {
  Ort::Session session = Open("recurrent.onnx");
  Ort::IoBinding binding(session);
  Try("nothing bound", [&] { session.Run({}, binding); });
  std::vector<float> state = {10, 20, 30}, next(3);
  binding.BindInput("state", Wrap(state, {3}));
  binding.BindInput("step", Ramp({3}));
  binding.BindOutput("change", cpu);
  binding.BindOutput("next", Wrap(next, {3}));
  session.Run({}, binding);
  binding.SynchronizeOutputs();
  const std::vector<Ort::Value> first = binding.GetOutputValues();
  for (const std::string& name : binding.GetOutputNames()) cout << name << '\n';
  Print(first);
  binding.BindInput("step", Ramp({3}, 5));
  session.Run({}, binding);
  Print(first);

  binding.ClearBoundOutputs();
  cout << binding.GetOutputNames().size() << binding.GetOutputValues().size() << '\n';
  binding.BindOutput("next", Wrap(state, {3}));
  for (int i = 0; i < 3; ++i) session.Run({}, binding);
  Print(Wrap(state, {3}));

  // An output that is large enough to be written in place, there.
  Ort::Session adder = Open("arithmetic.onnx");
  Ort::IoBinding large(adder);
  const Ort::Value total = Ramp({99, 99});
  large.BindInput("x", total);
  large.BindInput("y", Ramp({1, 99}));
  large.BindOutput("sum", total);
  for (int i = 0; i < 3; ++i) adder.Run({}, large);
  Print(total);
}

void Maps() {
  for (const char* path : {"numbered.onnx", "named.onnx"}) {
    Ort::Session session = Open(path);
    PrintPorts(session);
    for (const int64_t rows : {2, 0}) Print(RunOne(session, Ramp({rows, 3})));
  }
}

void Threads() {
  Ort::Session session = Open("arithmetic.onnx");
  std::vector<std::future<double>> totals;
  for (int64_t rows = 1; rows <= 4; ++rows) {
    totals.push_back(std::async(std::launch::async, [&, rows] {
      double total = 0;
      for (int i = 0; i < 200; ++i) {
        const auto outputs = RunArithmetic(session, {rows, 1 + 10 * i}, {"sum"}, i);
        const float* sum = outputs[0].GetTensorData<float>();
        total = std::accumulate(sum, sum + rows * (1 + 10 * i), total);
      }
      return total;
    }));
  }
  for (auto& total : totals) cout << static_cast<int64_t>(total.get()) << '\n';
}

void Asynchronous() {
  Ort::SessionOptions two_threads;
  two_threads.SetIntraOpNumThreads(2);
  Ort::Session session(env, "arithmetic.onnx", two_threads);
  const Ort::Value inputs[] = {Ramp({1, 3}), Ramp({2, 3})};
  const Ort::RunOptions options;
  const auto callback = [](void* done, OrtValue**, size_t count, OrtStatus* status) {
    const Ort::Status owned(status);
    cout << count << " outputs, code " << (owned.IsOK() ? ORT_OK : owned.GetErrorCode()) << '\n';
    static_cast<std::promise<void>*>(done)->set_value();
  };
  for (const char* name : {"product", "unknown"}) {
    Ort::Value output(nullptr);
    std::promise<void> done;
    session.RunAsync(options, kArithmeticInputs, inputs, 2, &name, &output, 1, callback, &done);
    done.get_future().wait();
    if (output != nullptr) Print(output);
  }
}

void Terminating() {
  Ort::Session session = Open("counter.onnx");
  std::vector<int64_t> once = {1}, endless = {INT64_MAX};
  Ort::RunOptions options;
  options.SetTerminate();
  Try("before", [&] { RunOne(session, Wrap(once, {}), options); });
  // The flag comes at ever later moments, and must stop both runs.
  std::atomic<int> stopped = 0;
  for (int delay = 0; delay < 20; ++delay) {
    options.UnsetTerminate();
    std::atomic<int> started = 0;
    const auto run = [&] {
      try {
        ++started;
        RunOne(session, Wrap(endless, {}), options);
      } catch (const Ort::Exception& error) {
        stopped += error.GetOrtErrorCode() == ORT_FAIL;
      }
    };
    std::thread runs[] = {std::thread(run), std::thread(run)};
    while (started < 2) std::this_thread::yield();
    for (std::atomic<int> spins = 0; spins < 2000 * delay;) ++spins;
    options.SetTerminate();
    for (std::thread& each : runs) each.join();
  }
  cout << stopped << " stopped\n";
  options.UnsetTerminate();
  Print(RunOne(session, Wrap(once, {}), options));
}

Ort::RunOptions* to_terminate = nullptr;

// Only for Strop.
void TerminatingAtTheStart() {
  Ort::Session session = Open("counter.onnx");
  std::vector<int64_t> endless = {INT64_MAX};
  Ort::RunOptions options;
  to_terminate = &options;
  Try("at the start", [&] { RunOne(session, Wrap(endless, {}), options); });
}

}  // namespace

// Interposes on libstrop, to set the flag at the worst moment: after the stand-in has checked it,
// and before there is a run to cancel.
extern "C" int32_t strop_session_run(void* session) {
  if (to_terminate != nullptr) to_terminate->SetTerminate();
  return reinterpret_cast<int32_t (*)(void*)>(dlsym(RTLD_NEXT, "strop_session_run"))(session);
}

int main(int count, char** words) {
  const Scenario scenarios[] = {
      {"describing", Describing},
      {"opening", Opening},
      {"overrides", Overrides},
      {"running", Running},
      {"preallocating", Preallocating},
      {"binding", Binding},
      {"maps", Maps},
      {"threads", Threads},
      {"recycling", Recycling},
      {"faults", Faults},
      {"asynchronous", Asynchronous},
      {"terminating", Terminating},
      {"terminating_at_the_start", TerminatingAtTheStart},
  };
  return RunScenario(scenarios, std::size(scenarios), words[count - 1]);
}
