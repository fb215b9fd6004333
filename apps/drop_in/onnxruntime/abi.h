// The numbers and layouts that ONNX Runtime's clients are compiled with. Types and entries have the
// names of its C header, against which a test compares every signature. All other Ort* types are
// opaque to clients.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strop::ort {

inline constexpr uint32_t kApiVersion = 32;
inline constexpr const char* kVersion = "1.32.0";

// NOLINTBEGIN(performance-enum-size): C's enumerations are ints.

enum class OrtErrorCode {
  kOk = 0,
  kFail = 1,
  kInvalidArgument = 2,
  kNoSuchFile = 3,
  kRuntimeException = 6,
  kInvalidProtobuf = 7,
  kNotImplemented = 9,
  kInvalidGraph = 10,
  kModelLoadCanceled = 12,
};

// ONNX's numbers, as strop_type's are. Only those that need code of their own are named.
enum class ONNXTensorElementDataType {
  kUndefined = 0,
  kFloat = 1,
  kInt64 = 7,
  kString = 8,
  kDouble = 11,
};
using ElementType = ONNXTensorElementDataType;

enum class ONNXType { kUnknown = 0, kTensor = 1, kSequence = 2, kMap = 3 };
enum class OrtLoggingLevel { kVerbose = 0, kWarning = 2, kFatal = 4 };
enum class GraphOptimizationLevel { kNone = 0, kBasic = 1, kExtended = 2, kLayout = 3, kAll = 99 };
enum class ExecutionMode { kSequential = 0, kParallel = 1 };
enum class OrtAllocatorType { kDevice = 0, kArena = 1 };
enum class OrtMemType { kDefault = 0 };
enum class OrtDeviceMemoryType { kDefault = 0, kHostAccessible = 5 };
enum class OrtMemoryInfoDeviceType { kCpu = 0, kGpu = 1 };

// NOLINTEND(performance-enum-size)

struct OrtEnv;
struct OrtKeyValuePairs;
struct OrtMemoryInfo;
struct OrtSession;
struct OrtStatus;
struct OrtThreadingOptions;
struct OrtValue;

// Clients call these functions directly, and may pass allocators of their own. One from an old
// client ends after `info`.
struct OrtAllocator {
  uint32_t version;
  void* (*alloc)(OrtAllocator* self, size_t size);
  void (*free)(OrtAllocator* self, void* data);
  const OrtMemoryInfo* (*info)(const OrtAllocator* self);
  void* (*reserve)(OrtAllocator* self, size_t size);
  // These are optional.
  OrtStatus* (*get_stats)(const OrtAllocator* self, OrtKeyValuePairs** stats);
  void* (*alloc_on_stream)(OrtAllocator* self, size_t size, void* stream);
  OrtStatus* (*shrink)(OrtAllocator* self);
};

using OrtLoggingFunction = void (*)(void* context, OrtLoggingLevel level, const char* category,
                                    const char* log_id, const char* location, const char* message);
using RunAsyncCallbackFn = void (*)(void* context, OrtValue** outputs, size_t count,
                                    OrtStatus* status);

struct OrtEnvCreationOptions {
  uint32_t version;
  OrtLoggingLevel level;
  const char* log_id;
  OrtLoggingFunction log;
  void* log_context;
  const OrtThreadingOptions* threading;
  const OrtKeyValuePairs* config_entries;
};

}  // namespace strop::ort
