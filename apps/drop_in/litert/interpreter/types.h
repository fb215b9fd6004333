// The plain data of LiteRT's C API. Bindings read these fields directly, so the numbers and the
// layouts are LiteRT's.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): the C API fixes both.

enum TfLiteStatus : int {
  kTfLiteOk = 0,
  kTfLiteError = 1,
  // The delegate was left out, and the interpreter still works.
  kTfLiteDelegateError = 2,
  kTfLiteCancelled = 8,
};

// Those that an input or output can have here.
enum TfLiteType : int {
  kTfLiteNoType = 0,
  kTfLiteFloat32 = 1,
  kTfLiteInt32 = 2,
  kTfLiteUInt8 = 3,
  kTfLiteInt64 = 4,
  kTfLiteBool = 6,
  kTfLiteInt16 = 7,
  kTfLiteComplex64 = 8,
  kTfLiteInt8 = 9,
  kTfLiteFloat16 = 10,
  kTfLiteFloat64 = 11,
  kTfLiteComplex128 = 12,
  kTfLiteUInt64 = 13,
  kTfLiteUInt32 = 16,
  kTfLiteUInt16 = 17,
  kTfLiteBFloat16 = 19,
};

enum TfLiteAllocationType : int {
  kTfLiteMemNone = 0,
  kTfLiteArenaRw = 2,
  kTfLiteArenaRwPersistent = 3,
  kTfLiteCustom = 6,
};

enum TfLiteQuantizationType : int { kTfLiteNoQuantization = 0, kTfLiteAffineQuantization = 1 };

// In both, the elements follow the size without a gap.
struct TfLiteIntArray {
  int size;
};
struct TfLiteFloatArray {
  int size;
};

// Zeros, unless one pair serves the whole tensor.
struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
};

struct TfLiteAffineQuantization {
  TfLiteFloatArray* scale;
  TfLiteIntArray* zero_point;
  int32_t quantized_dimension;
};

struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void* params;
};

struct TfLiteTensor {
  TfLiteType type;
  // For clients, a union of pointers to each type.
  void* data;
  TfLiteIntArray* dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  TfLiteQuantization quantization;
  void* sparsity;
  const TfLiteIntArray* dims_signature;
};

// NOLINTEND(readability-identifier-naming, performance-enum-size)

namespace strop::litert {

// The buffer handle of a tensor that no delegate holds.
inline constexpr int kNoBufferHandle = -1;

// LiteRT's spelling, such as "FLOAT32", for any number that it defines.
const char* NameOf(TfLiteType type);

}  // namespace strop::litert
