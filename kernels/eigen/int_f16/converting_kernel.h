// Elementwise operators on integers, bool and 16-bit floats, as plain loops that the compiler
// vectorizes. To keep the code small, loops exist only for a few types, and the others are
// converted to those in short runs.
#pragma once

#include "kernels/core/binder.h"

namespace strop {

void AddEigenIntF16Kernels(KernelList& kernels);
void AddEigenQuantizedKernels(KernelList& kernels);
void AddEigenInt8ArgMaxKernels(KernelList& kernels);

// Every input is dense, and `y` may be one of them.
struct ConvertingLoop {
  void (*run)(const void* parameters, const void* const* inputs, void* y, int64_t count) = nullptr;
  const void* parameters = nullptr;

  // Calls loop->Run with the arguments after `parameters`. `loop` must last as long as the binding.
  template <typename Loop>
  static ConvertingLoop Of(const Loop* loop) {
    return {[](const void* untyped, const void* const* inputs, void* y, int64_t count) {
              static_cast<const Loop*>(untyped)->Run(inputs, y, count);
            },
            loop};
  }
};

// Binds an elementwise kernel that broadcasts. The loop sees the inputs that are present, which are
// at most three, as the first of `input_types`, and writes `output_type`. Any other type must be
// convertible.
absl::Status BindConverting(const Problem& problem, absl::Span<const DataType> input_types,
                            DataType output_type, ConvertingLoop loop, Binder& binder);

}  // namespace strop
