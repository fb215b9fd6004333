#include "kernels/eigen/int_f16/converting_kernel.h"

#include <array>
#include <utility>

#include "kernels/common/type_conversion.h"
#include "kernels/eigen/math/broadcaster.h"

namespace strop {

Kernel ConvertingKernel(const Problem& problem, std::vector<DataType> input_types,
                        DataType output_type, ConvertingLoop loop) {
  constexpr size_t kMostInputs = Broadcaster::kMostDenseInputs;
  static_assert(Broadcaster::kTileElements <= kLongestConversion);
  std::vector<size_t> present;
  std::vector<Dims> shapes;
  std::vector<size_t> sizes;
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!problem.has_input(i)) continue;
    present.push_back(i);
    shapes.push_back(problem.input(i).dims);
    sizes.push_back(SizeOf(problem.input(i).type));
  }
  const Broadcaster broadcaster(shapes, problem.output().dims, nullptr);
  return {.run = [=, input_types = std::move(input_types),
                  loop = std::move(loop)](const KernelCall& call) {
    std::array<const void*, kMostInputs> data;
    for (size_t i = 0; i < present.size(); ++i) data[i] = call.inputs[present[i]];
    broadcaster.RunDense(data.data(), sizes, [&](const void** inputs, int64_t at, int64_t count) {
      std::array<ConversionBuffer, kMostInputs + 1> buffers;
      for (size_t i = 0; i < present.size(); ++i) {
        const DataType type = call.input(present[i]).type;
        if (type == input_types[i]) continue;
        ConvertRun(type, inputs[i], input_types[i], buffers[i].data(), count);
        inputs[i] = buffers[i].data();
      }
      const DataType type = call.output().type;
      void* y = call.Out() + at * SizeOf(type);
      if (type == output_type) return loop(inputs, y, count);
      loop(inputs, buffers.back().data(), count);
      ConvertRun(output_type, buffers.back().data(), type, y, count);
    });
    return absl::OkStatus();
  }};
}

}  // namespace strop
