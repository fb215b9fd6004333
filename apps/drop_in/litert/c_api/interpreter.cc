// Interpreters, which run a model's first subgraph.
#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/c_api/handles.h"

TfLiteInterpreter::TfLiteInterpreter(std::shared_ptr<const strop::litert::ModelFile> file,
                                     const TfLiteInterpreterOptions& options)
    // LiteRT's default, -1, is one thread too.
    : impl(std::move(file), std::max({options.threads, options.delegate_threads, 1})),
      main(impl.subgraph(0)),
      reporter(options.reporter),
      allows_cancelling(options.allows_cancelling) {}

TfLiteTensor* TfLiteInterpreter::Lend(strop::litert::Subgraph& subgraph, int index) const {
  strop::litert::Tensor& tensor = subgraph.InputOrOutput(index);
  if (!tensor.is_input()) has_lent_output = true;
  return &tensor;
}

void TfLiteInterpreter::Allocate(strop::litert::Subgraph& subgraph) const {
  subgraph.Allocate();
  if (has_lent_output) subgraph.InferOutputShapes();
}

void TfLiteInterpreter::Cancel() const {
  if (!allows_cancelling) {
    throw strop::Error(STROP_ERROR_INVALID, "the options did not enable cancellation");
  }
  impl.Cancel();
}

namespace strop::litert {

Shape ShapeFromApp(const int* sizes, int32_t rank) {
  if (rank < 0) throw Error(STROP_ERROR_INVALID, "the rank is negative");
  return rank == 0 ? Shape() : Shape(&Require(sizes, "shape"), sizes + rank);
}

namespace {

// What TfLiteInterpreterSetCustomAllocationForTensor takes.
struct CustomAllocation {
  void* data;
  size_t bytes;
};
constexpr int64_t kSkipAlignmentCheck = 1;

template <typename Work>
TfLiteStatus Act(const TfLiteInterpreter* interpreter, const char* function, const Work& work) {
  return StatusOf(ReporterOf(interpreter), function,
                  [&] { work(Require(interpreter, "interpreter")); });
}

template <typename Result, typename Work>
Result Ask(const TfLiteInterpreter* interpreter, const char* function, Result failure,
           const Work& work) {
  Result result = failure;
  Act(interpreter, function, [&](const TfLiteInterpreter& own) { result = work(own); });
  return result;
}

int TensorIndexAt(const std::vector<int>& indices, int32_t position, const char* kind) {
  if (position >= 0 && position < std::ssize(indices)) return indices[position];
  throw Error(STROP_ERROR_INVALID, std::string("there is no ") + kind + " " +
                                       std::to_string(position) + ": the count is " +
                                       std::to_string(indices.size()));
}

int InputIndex(const TfLiteInterpreter& interpreter, int32_t input) {
  return TensorIndexAt(interpreter.main.inputs(), input, "input");
}

int OutputIndex(const TfLiteInterpreter& interpreter, int32_t output) {
  return TensorIndexAt(interpreter.main.outputs(), output, "output");
}

TfLiteInterpreter* NewInterpreter(const TfLiteModel* model, const TfLiteInterpreterOptions* given,
                                  const char* function) {
  const TfLiteInterpreterOptions options = given != nullptr ? *given : TfLiteInterpreterOptions();
  return PointerFrom(options.reporter, function, [&] {
    const char* own_operators = "Strop runs only its own operators, and leaves these out";
    if (Require(model, "model").file == nullptr) {
      std::string message = model->refusal;
      if (options.operators_from != nullptr) {
        message += std::string("\n") + options.operators_from + ": " + own_operators;
      }
      throw Error(STROP_ERROR_UNSUPPORTED, message);
    }
    if (options.operators_from != nullptr) Reporter::Warn(options.operators_from, own_operators);
    return new TfLiteInterpreter(model->file, options);
  });
}

}  // namespace

STROP_TFLITE_API TfLiteInterpreter* TfLiteInterpreterCreate(
    const TfLiteModel* model, const TfLiteInterpreterOptions* options) {
  return NewInterpreter(model, options, __func__);
}

STROP_TFLITE_API TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(
    const TfLiteModel* model, const TfLiteInterpreterOptions* options) {
  return NewInterpreter(model, options, __func__);
}

STROP_TFLITE_API void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) {
  delete interpreter;
}

// ---- Tensors -----------------------------------------------------------------------------------

STROP_TFLITE_API int32_t
TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return Ask(interpreter, __func__, 0, [](auto& own) { return own.main.inputs().size(); });
}

STROP_TFLITE_API int32_t
TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return Ask(interpreter, __func__, 0, [](auto& own) { return own.main.outputs().size(); });
}

STROP_TFLITE_API const int* TfLiteInterpreterInputTensorIndices(
    const TfLiteInterpreter* interpreter) {
  return Ask<const int*>(interpreter, __func__, nullptr,
                         [](auto& own) { return own.main.inputs().data(); });
}

STROP_TFLITE_API const int* TfLiteInterpreterOutputTensorIndices(
    const TfLiteInterpreter* interpreter) {
  return Ask<const int*>(interpreter, __func__, nullptr,
                         [](auto& own) { return own.main.outputs().data(); });
}

STROP_TFLITE_API int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                                              int32_t input) {
  return Ask(interpreter, __func__, -1, [&](auto& own) { return InputIndex(own, input); });
}

STROP_TFLITE_API int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                                               int32_t output) {
  return Ask(interpreter, __func__, -1, [&](auto& own) { return OutputIndex(own, output); });
}

STROP_TFLITE_API TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                                               int32_t input) {
  return Ask<TfLiteTensor*>(interpreter, __func__, nullptr,
                            [&](auto& own) { return own.Lend(own.main, InputIndex(own, input)); });
}

STROP_TFLITE_API const TfLiteTensor* TfLiteInterpreterGetOutputTensor(
    const TfLiteInterpreter* interpreter, int32_t output) {
  return Ask<TfLiteTensor*>(interpreter, __func__, nullptr, [&](auto& own) {
    return own.Lend(own.main, OutputIndex(own, output));
  });
}

STROP_TFLITE_API TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter,
                                                          int index) {
  return Ask<TfLiteTensor*>(interpreter, __func__, nullptr,
                            [&](auto& own) { return own.Lend(own.main, index); });
}

// The tensors themselves are out of reach: see refusals.cc.
STROP_TFLITE_API int32_t
TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return Ask(interpreter, __func__, 0, [](auto& own) {
    const auto& variables = own.impl.description().variables;
    return variables ? std::ranges::count(*variables, std::optional(0)) : 0;
  });
}

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(
    TfLiteInterpreter* interpreter, int index, const CustomAllocation* allocation, int64_t flags) {
  return Act(interpreter, __func__, [&](auto& own) {
    auto* data = static_cast<std::byte*>(Require(allocation, "allocation").data);
    Require(data, "allocation's data");
    if ((flags & kSkipAlignmentCheck) == 0 &&
        reinterpret_cast<uintptr_t>(data) % Tensor::kAlignment != 0) {
      throw Error(STROP_ERROR_INVALID, "the allocation's data is not aligned to 64 bytes");
    }
    own.main.InputOrOutput(index).UseMemory(data, allocation->bytes);
  });
}

// Data is always in the CPU's memory.
STROP_TFLITE_API TfLiteStatus
TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter* interpreter, int index) {
  return Act(interpreter, __func__, [&](auto& own) { own.main.InputOrOutput(index); });
}

STROP_TFLITE_API void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* /*interpreter*/,
                                                       bool /*allow*/) {}

// ---- Running -----------------------------------------------------------------------------------

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter,
                                                                 int32_t input, const int* sizes,
                                                                 int32_t rank) {
  return Act(interpreter, __func__, [&](auto& own) {
    own.main.Resize(own.main.Input(InputIndex(own, input)), ShapeFromApp(sizes, rank));
  });
}

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return Act(interpreter, __func__, [](auto& own) { own.Allocate(own.main); });
}

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return Act(interpreter, __func__, [](auto& own) { own.main.Invoke(); });
}

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return Act(interpreter, __func__, [](auto& own) { own.Cancel(); });
}

STROP_TFLITE_API TfLiteStatus
TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return Act(interpreter, __func__, [](auto& own) { own.impl.ResetVariableTensors(); });
}

STROP_TFLITE_API TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(
    const TfLiteInterpreter* interpreter, TfLiteDelegate* delegate) {
  if (XnnpackThreads(delegate)) return kTfLiteOk;
  ReporterOf(interpreter).Error(__func__, "Strop runs on the CPU, without this delegate");
  return kTfLiteDelegateError;
}

// ---- Signatures --------------------------------------------------------------------------------

STROP_TFLITE_API int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  return Ask(interpreter, __func__, 0,
             [](auto& own) { return own.impl.description().signatures.size(); });
}

STROP_TFLITE_API const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter,
                                                              int32_t position) {
  return Ask<const char*>(interpreter, __func__, nullptr, [&](auto& own) {
    const std::vector<SignatureDef>& signatures = own.impl.description().signatures;
    const bool exists = position >= 0 && position < std::ssize(signatures);
    return exists ? signatures[position].key.c_str() : nullptr;
  });
}

}  // namespace strop::litert
