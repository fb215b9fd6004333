// An interpreter's options.
#include <algorithm>
#include <cstdint>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/c_api/handles.h"

namespace strop::litert {
namespace {

template <typename Change>
TfLiteStatus ChangeOptions(TfLiteInterpreterOptions* options, const char* function,
                           const Change& change) {
  return StatusOf({}, function, [&] { change(Require(options, "options handle")); });
}

}  // namespace

STROP_TFLITE_API TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() {
  return PointerFrom({}, __func__, [] { return new TfLiteInterpreterOptions(); });
}

STROP_TFLITE_API TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(
    const TfLiteInterpreterOptions* options) {
  return PointerFrom({}, __func__, [&] {
    return new TfLiteInterpreterOptions(Require(options, "options handle"));
  });
}

STROP_TFLITE_API void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) {
  delete options;
}

STROP_TFLITE_API void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options,
                                                            int32_t threads) {
  ChangeOptions(options, __func__, [&](auto& own) { own.threads = threads; });
}

STROP_TFLITE_API void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                                               Reporter::Callback callback,
                                                               void* context) {
  ChangeOptions(options, __func__, [&](auto& own) { own.reporter = {callback, context}; });
}

STROP_TFLITE_API TfLiteStatus
TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable) {
  return ChangeOptions(options, __func__, [&](auto& own) { own.allows_cancelling = enable; });
}

STROP_TFLITE_API void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                                          TfLiteDelegate* delegate) {
  const std::optional<int> threads = XnnpackThreads(delegate);
  if (!threads) return Reporter::Warn(__func__, "Strop runs on the CPU, without this delegate");
  ChangeOptions(options, __func__, [&](auto& own) {
    own.delegate_threads = std::max(own.delegate_threads, *threads);
  });
}

// LiteRT ignores it too, wherever Android's NNAPI is missing.
STROP_TFLITE_API void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* /*options*/,
                                                          bool /*enable*/) {}

// There is nothing to fall back from.
STROP_TFLITE_API void TfLiteInterpreterOptionsSetEnableDelegateFallback(
    TfLiteInterpreterOptions* /*options*/, bool /*enable*/) {}

// These return nothing, and many apps register operators that their model does not use or that
// Strop has too. So they are only noted here, and named when the interpreter is made. In the C
// calling conventions a function may leave out the parameters that it does not read.
#define STROP_NOTE_OPERATORS(name)                                                \
  STROP_TFLITE_API void name(TfLiteInterpreterOptions* options) {                 \
    ChangeOptions(options, #name, [](auto& own) { own.operators_from = #name; }); \
  }

STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsAddBuiltinOp)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsAddCustomOp)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsAddOperator)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsAddRegistrationExternal)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolver)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolverExternal)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolverExternalWithFallback)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolverV1)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolverV2)
STROP_NOTE_OPERATORS(TfLiteInterpreterOptionsSetOpResolverV3)

#undef STROP_NOTE_OPERATORS

}  // namespace strop::litert
