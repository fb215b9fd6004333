// Signature runners, which reach a subgraph's tensors by name.
#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/c_api/handles.h"

// The interpreter owns all three, so a runner may be deleted before or after it.
struct TfLiteSignatureRunner {
  const TfLiteInterpreter& interpreter;
  const strop::litert::SignatureDef& signature;
  strop::litert::Subgraph& subgraph;
};

namespace strop::litert {
namespace {

Reporter ReporterOf(const TfLiteSignatureRunner* runner) {
  return runner != nullptr ? runner->interpreter.reporter : Reporter();
}

template <typename Work>
TfLiteStatus RunnerStatus(const TfLiteSignatureRunner* runner, const char* function,
                          const Work& work) {
  return StatusOf(ReporterOf(runner), function, [&] { work(Require(runner, "signature runner")); });
}

template <typename Work>
auto RunnerPointer(const TfLiteSignatureRunner* runner, const char* function, const Work& work) {
  return PointerFrom(ReporterOf(runner), function,
                     [&] { return work(Require(runner, "signature runner")); });
}

int IndexNamed(const SignatureDef::Tensors& tensors, const char* name, const char* kind) {
  const auto found = tensors.find(std::string_view(&Require(name, "name")));
  if (found != tensors.end()) return found->second;
  throw Error(STROP_ERROR_INVALID, std::string("the signature has no ") + kind + " '" + name + "'");
}

const char* NameAt(const SignatureDef::Tensors& tensors, int32_t position) {
  if (position < 0 || position >= std::ssize(tensors)) return nullptr;
  return std::next(tensors.begin(), position)->first.c_str();
}

}  // namespace

// Without a key it gives the first signature, as LiteRT's later releases do.
STROP_TFLITE_API TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(
    const TfLiteInterpreter* interpreter, const char* key) {
  return PointerFrom(ReporterOf(interpreter), __func__, [&]() -> TfLiteSignatureRunner* {
    Interpreter& impl = Require(interpreter, "interpreter").impl;
    for (const SignatureDef& signature : impl.description().signatures) {
      if (key != nullptr && signature.key != key) continue;
      return new TfLiteSignatureRunner{*interpreter, signature, impl.subgraph(signature.subgraph)};
    }
    if (key == nullptr) throw Error(STROP_ERROR_INVALID, "the model has no signatures");
    // Apps ask in order to find out, so this is no error.
    return nullptr;
  });
}

STROP_TFLITE_API void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

STROP_TFLITE_API size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) {
  size_t count = 0;
  RunnerStatus(runner, __func__, [&](auto& own) { count = own.signature.inputs.size(); });
  return count;
}

STROP_TFLITE_API size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) {
  size_t count = 0;
  RunnerStatus(runner, __func__, [&](auto& own) { count = own.signature.outputs.size(); });
  return count;
}

STROP_TFLITE_API const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner,
                                                               int32_t input) {
  return RunnerPointer(runner, __func__,
                       [&](auto& own) { return NameAt(own.signature.inputs, input); });
}

STROP_TFLITE_API const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner,
                                                                int32_t output) {
  return RunnerPointer(runner, __func__,
                       [&](auto& own) { return NameAt(own.signature.outputs, output); });
}

STROP_TFLITE_API TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner,
                                                                   const char* name) {
  return RunnerPointer(runner, __func__, [&](auto& own) -> TfLiteTensor* {
    return &own.subgraph.Input(IndexNamed(own.signature.inputs, name, "input"));
  });
}

STROP_TFLITE_API const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(
    const TfLiteSignatureRunner* runner, const char* name) {
  return RunnerPointer(runner, __func__, [&](auto& own) {
    return own.interpreter.Lend(own.subgraph, IndexNamed(own.signature.outputs, name, "output"));
  });
}

STROP_TFLITE_API TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner,
                                                                     const char* name,
                                                                     const int* sizes,
                                                                     int32_t rank) {
  return RunnerStatus(runner, __func__, [&](auto& own) {
    Tensor& input = own.subgraph.Input(IndexNamed(own.signature.inputs, name, "input"));
    own.subgraph.Resize(input, ShapeFromApp(sizes, rank), /*strict=*/true);
  });
}

STROP_TFLITE_API TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner) {
  return RunnerStatus(runner, __func__, [](auto& own) { own.interpreter.Allocate(own.subgraph); });
}

STROP_TFLITE_API TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner) {
  return RunnerStatus(runner, __func__, [](auto& own) { own.subgraph.Invoke(); });
}

STROP_TFLITE_API TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner) {
  return RunnerStatus(runner, __func__, [](auto& own) { own.interpreter.Cancel(); });
}

}  // namespace strop::litert
