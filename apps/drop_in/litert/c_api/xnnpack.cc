// The XNNPACK delegate, which changes nothing here but the thread count: Strop's own kernels run.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <thread>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/c_api/handles.h"

// Starts with LiteRT's fields, which a delegate from another library has too.
struct TfLiteDelegate {
  const void* data;
};

namespace strop::litert {
namespace {

// The thread count comes first in every release. The zeros stand for the rest of any.
struct XnnpackOptions {
  int32_t threads = 0;
  std::byte rest[124] = {};
};

// The default options are left unwritten, so a count that the app has not set may be any number.
constexpr int32_t kMostPlausibleThreads = 256;

// Its address is the `data` of each delegate that is made here, and serves as every weights cache.
char xnnpack_mark;

struct XnnpackDelegate : TfLiteDelegate {
  // LiteRT's callbacks and flags.
  const void* unused[7] = {};
  XnnpackOptions options;
};

TfLiteDelegate* NewXnnpackDelegate(const int32_t* threads, const char* function) {
  return PointerFrom({}, function, [&]() -> TfLiteDelegate* {
    auto* delegate = new XnnpackDelegate{{&xnnpack_mark}};
    if (threads != nullptr && *threads > 0 && *threads <= kMostPlausibleThreads) {
      const auto cpus = static_cast<int32_t>(std::thread::hardware_concurrency());
      delegate->options.threads = std::min(*threads, cpus);
    }
    return delegate;
  });
}

const XnnpackOptions* OptionsOf(const TfLiteDelegate* delegate) {
  if (delegate == nullptr || delegate->data != &xnnpack_mark) return nullptr;
  return &static_cast<const XnnpackDelegate*>(delegate)->options;
}

}  // namespace

std::optional<int> XnnpackThreads(const TfLiteDelegate* delegate) {
  const XnnpackOptions* options = OptionsOf(delegate);
  return options != nullptr ? std::optional(options->threads) : std::nullopt;
}

// The struct has grown from 4 bytes to over 48. Only the thread count is ever read back.
STROP_TFLITE_API uintptr_t TfLiteXNNPackDelegateOptionsDefault(uintptr_t result_address) {
  return UnwrittenStruct(result_address);
}

STROP_TFLITE_API TfLiteDelegate* TfLiteXNNPackDelegateCreate(const int32_t* options) {
  return NewXnnpackDelegate(options, __func__);
}

STROP_TFLITE_API TfLiteDelegate* TfLiteXNNPackDelegateCreateWithThreadpool(const int32_t* options,
                                                                           void* /*context*/) {
  return NewXnnpackDelegate(options, __func__);
}

STROP_TFLITE_API void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) {
  if (OptionsOf(delegate) != nullptr) delete static_cast<XnnpackDelegate*>(delegate);
}

STROP_TFLITE_API const void* TfLiteXNNPackDelegateGetOptions(TfLiteDelegate* delegate) {
  return OptionsOf(delegate);
}

STROP_TFLITE_API int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate* /*delegate*/) { return 0; }
STROP_TFLITE_API void* TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate* /*delegate*/) {
  return nullptr;
}

// The interpreters of one model share its packed weights anyway.
STROP_TFLITE_API void* TfLiteXNNPackDelegateWeightsCacheCreate() { return &xnnpack_mark; }
STROP_TFLITE_API void* TfLiteXNNPackDelegateWeightsCacheCreateWithSize(size_t /*size*/) {
  return &xnnpack_mark;
}
STROP_TFLITE_API bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(void* /*cache*/) {
  return true;
}
STROP_TFLITE_API bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(void* /*cache*/) {
  return true;
}
STROP_TFLITE_API void TfLiteXNNPackDelegateWeightsCacheDelete(void* /*cache*/) {}
STROP_TFLITE_API bool TfLiteXNNPackDelegateCanUseInMemoryWeightCacheProvider() { return false; }
STROP_TFLITE_API const char* TfLiteXNNPackDelegateInMemoryFilePath() { return ":memory"; }

}  // namespace strop::litert
