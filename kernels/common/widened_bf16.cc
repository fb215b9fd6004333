#include "kernels/common/widened_bf16.h"

#include <array>

#include "kernels/common/float_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

constexpr size_t kMostWidenedInputs = kResidualInput + 1;

struct WidenedCall {
  Problem wide;
  Kernel inner;
  // Weights, widened ahead of time. Other inputs are widened into scratch memory.
  std::array<Bytes, kMostWidenedInputs> constants;
  std::array<std::optional<uint64_t>, kMostWidenedInputs> input_offsets;
  uint64_t output_offset = 0;

  absl::Status operator()(const KernelCall& call) const {
    const auto count_of = [](const Operand& operand) {
      return static_cast<int64_t>(operand.byte_size() / sizeof(float));
    };
    std::array<const void*, kMostWidenedInputs> inputs{};
    for (size_t i = 0; i < wide.inputs.size(); ++i) {
      inputs[i] = constants[i].data();
      if (const std::optional<uint64_t> offset = input_offsets[i]) {
        ConvertFloats(DataType::kBF16, call.In(i), DataType::kF32, call.scratch + *offset,
                      count_of(wide.input(i)));
        inputs[i] = call.scratch + *offset;
      }
    }
    void* const output = call.scratch + output_offset;
    STROP_RETURN_IF_ERROR(inner.run(
        {wide, {inputs.data(), wide.inputs.size()}, {&output, 1}, call.scratch, call.state}));
    ConvertFloats(DataType::kF32, output, DataType::kBF16, call.Out(), count_of(wide.output()));
    return absl::OkStatus();
  }
};

}  // namespace

Problem InFloat32(Problem problem) {
  for (Operand& input : problem.inputs) {
    input.type = DataType::kF32;
    if (input.constant) input.constant = ConvertedFloats(input.constant, DataType::kF32);
  }
  problem.outputs[0].type = DataType::kF32;
  return problem;
}

double WideningSeconds(const Problem& problem) {
  // Each element is moved once more as bf16, and once as float32.
  return MemorySeconds(3 * problem.BytesMoved());
}

Kernel WidenedKernel(const Problem& problem, Problem wide, Kernel inner, WeightCache& weights) {
  WidenedCall widened{std::move(wide), std::move(inner)};
  Kernel kernel{.scratch_bytes = AlignUp(widened.inner.scratch_bytes),
                .packed_inputs = widened.inner.packed_inputs,
                .in_place_input = kResidualInput,
                .new_state = widened.inner.new_state};
  const auto reserve = [&](const Operand& operand) {
    return std::exchange(kernel.scratch_bytes, kernel.scratch_bytes + AlignUp(operand.byte_size()));
  };
  const auto widen = [](const Tensor& tensor, std::byte* packed) {
    ConvertFloats(DataType::kBF16, tensor.data(), DataType::kF32, packed, tensor.count());
  };
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    const Operand& input = problem.input(i);
    if (!input.present || kernel.Packs(i)) continue;
    if (input.constant && input.layout.is_plain()) {
      widened.constants[i] =
          weights.Pack(input.constant, "float32", widened.wide.input(i).byte_size(), widen);
      kernel.packed_inputs |= 1U << i;
    } else {
      widened.input_offsets[i] = reserve(widened.wide.input(i));
    }
  }
  widened.output_offset = reserve(widened.wide.output());
  kernel.run = std::move(widened);
  return kernel;
}

}  // namespace strop
