#include "kernels/simd/pool_loop.h"

#include <algorithm>

#include "kernels/core/window_taps.h"
#include "kernels/microkernels/dispatch.h"

namespace strop::simd {

bool PoolLoop::MayHaveEmptyWindows() const {
  return std::ranges::any_of(lines.axes, [](const WindowAxis& axis) {
    return axis.Tap(0, axis.kernel - 1) < 0 || axis.Tap(axis.output - 1, 0) >= axis.input ||
           axis.dilation > axis.input;
  });
}

// The widest table whose vectors the channels fill, since partial vectors are slow to load.
void PoolLoop::ChooseMicrokernels(const Target& target) {
  const int64_t per_lane = takes_maximum ? 4 / lines.element_bytes : 1;
  const absl::Span<const MicrokernelTable> tables = MicrokernelTables(target);
  ukernels = std::ranges::find_if(tables, [&](const MicrokernelTable& table) {
    return table.lanes * per_lane <= lines.channels;
  });
  if (ukernels == tables.end()) ukernels = &tables.front();
  if (takes_maximum) {
    maximum_of = type == DataType::kF16  ? ukernels->half.max_pool
                 : IsFloat(type)         ? ukernels->max_floats
                 : type == DataType::kI8 ? ukernels->max_signed
                                         : ukernels->max_unsigned;
  } else {
    average_of = type == DataType::kF16 ? ukernels->half.average_pool
                 : IsFloat(type)        ? ukernels->average_floats
                                        : ukernels->average_bytes;
  }
}

void PoolLoop::Run(const char* input, char* output, Region region) const {
  if (takes_maximum) {
    return lines.ForEach(input, region, [&](const WindowIndirection::Line& line) {
      maximum_of(line.window, output + line.output_index * lines.element_bytes);
    });
  }
  const auto padded_taps = [&](int index, int64_t position) {
    const WindowAxis& axis = lines.axes[index];
    const auto [first, end] =
        TapsWithin(axis, position, -axis.pad_begin, axis.input + axis.pad_end);
    return end - first;
  };
  AverageArgs args = average;
  if (counts_padding) {
    args.pad_begin = lines.axes[2].pad_begin;
    args.pad_end = lines.axes[2].pad_end;
  }
  lines.ForEach(input, region, [&](const WindowIndirection::Line& line) {
    // A ReduceSum must not divide. It passes 0 rows, as the microkernel raises a divisor of 0 to 1.
    args.rows = !divides         ? 0
                : counts_padding ? padded_taps(0, line.z) * padded_taps(1, line.y)
                                 : line.window.row_count;
    average_of(line.window, args, output + line.output_index * lines.element_bytes);
  });
}

}  // namespace strop::simd
