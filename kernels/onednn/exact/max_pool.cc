#include "kernels/onednn/exact/max_pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/microkernels/dispatch.h"
#include "kernels/onednn/exact/bfloat16.h"

namespace strop::onednn {
namespace {

// Conditions are joined without branches, so that the compiler vectorizes the loops over them.
struct FloatMaximum {
  using Element = float;
  // As wide as an element.
  using Flag = int32_t;
  static constexpr float kLeast = -std::numeric_limits<float>::infinity();

  static Flag IsSpecial(float x) { return x > kLeast ? 0 : -1; }
  static float Of(float held, float next) {
    const float larger = next > held ? next : held;
    return std::isnan(next) ? next : larger;
  }
};

struct BFloat16Maximum {
  using Element = uint16_t;
  using Flag = uint16_t;
  static constexpr uint16_t kLeast = kBFloat16Sign | kBFloat16Infinity;

  static Flag IsSpecial(uint16_t x) {
    const bool is_subnormal = static_cast<uint16_t>(Magnitude(x) - 1) < kBFloat16LeastNormal - 1;
    // Adding the sign bit lifts minus infinity above plus infinity, among the NaNs.
    const bool is_beyond = static_cast<uint16_t>(Magnitude(x) + (x >> 15)) > kBFloat16Infinity;
    return static_cast<Flag>(static_cast<Flag>(is_subnormal) | static_cast<Flag>(is_beyond));
  }
  static uint16_t Of(uint16_t held, uint16_t next) {
    const uint16_t larger = SortKey(next) > SortKey(held) ? next : held;
    const uint16_t kept = IsNan(held) ? held : larger;
    return IsNan(next) ? next : kept;
  }
};

bool& FlagAt(uint64_t offset, const KernelCall& call) {
  return *reinterpret_cast<bool*>(call.scratch + offset);
}

void ClearFlag(const uint64_t& offset, const KernelCall& call, Region /*whole*/) {
  FlagAt(offset, call) = false;
}

template <typename Maximum>
void FlagSpecialNumbers(const uint64_t& offset, const KernelCall& call, Region elements) {
  const auto* input = call.In<typename Maximum::Element>();
  typename Maximum::Flag any = 0;
#pragma GCC unroll 4
  for (int64_t i = elements.begin; i < elements.end; ++i) any |= Maximum::IsSpecial(input[i]);
  if (any != 0) __atomic_store_n(&FlagAt(offset, call), true, __ATOMIC_RELAXED);
}

template <typename Maximum>
void MaxOfLine(const simd::WindowLine& line, char* output) {
  using Element = typename Maximum::Element;
  const int64_t channels = line.channels;
  for (int64_t x = line.begin; x < line.end; ++x) {
    Element* __restrict best = reinterpret_cast<Element*>(output) + x * channels;
    std::fill_n(best, channels, Maximum::kLeast);
    for (int64_t row = 0; row < line.row_count; ++row) {
      for (int64_t tap = 0; tap < line.kernel; ++tap) {
        const int64_t column = x * line.stride - line.pad + tap * line.dilation;
        if (column < 0 || column >= line.input_width) continue;
        const Element* next = reinterpret_cast<const Element*>(line.rows[row]) + column * channels;
        for (int64_t c = 0; c < channels; ++c) best[c] = Maximum::Of(best[c], next[c]);
      }
    }
  }
}

}  // namespace

absl::StatusOr<ExactMaxPool> ExactMaxPool::For(const Problem& problem, const Target& target) {
  const Operand& input = problem.input();
  // Each plane or block of channels is an image of its own, with its channels last.
  const int64_t channels = input.layout.is_plain()     ? 1
                           : input.layout.block() != 0 ? input.layout.block()
                                                       : input.dims[1];
  ExactMaxPool pool;
  pool.lines_ = {.batch = input.dims[0] * CeilDivide(input.dims[1], channels),
                 .axes = simd::LongestAxisLast(problem),
                 .channels = channels,
                 .element_bytes = static_cast<int64_t>(SizeOf(input.type))};
  if (pool.lines_.axes[0].kernel * pool.lines_.axes[1].kernel > simd::kMostWindowRows) {
    return Unsupported("the window is too large");
  }
  pool.lines_.SplitAmong(target.threads);
  if (input.type == DataType::kBF16) {
    pool.pool_line_ = MaxOfLine<BFloat16Maximum>;
    return pool;
  }
  pool.pool_line_ = MaxOfLine<FloatMaximum>;
  if (!simd::HasMicrokernels()) return pool;
  // Models that pad with minus infinity take this path in every run, so it is worth a microkernel.
  // A build from a kernel list may lack that.
  for (const simd::MicrokernelTable& ukernels : simd::MicrokernelTables(target)) {
    if (ukernels.lanes > channels || ukernels.max_floats == nullptr) continue;
    pool.pool_line_ = ukernels.max_floats;
    break;
  }
  return pool;
}

uint64_t ExactMaxPool::AddScan(const Problem& problem, Binder& binder) {
  const Operand& input = problem.input();
  const auto count = static_cast<int64_t>(input.byte_size() / SizeOf(input.type));
  const uint64_t* offset = binder.Keep(binder.AddScratch(sizeof(bool)));
  binder.AddPhase<ClearFlag>(offset);
  if (input.type == DataType::kBF16) {
    binder.AddPhase<FlagSpecialNumbers<BFloat16Maximum>>(offset, count, 1);
  } else {
    binder.AddPhase<FlagSpecialNumbers<FloatMaximum>>(offset, count, 1);
  }
  return *offset;
}

void ExactMaxPool::AddPhase(uint64_t flag_offset, Binder& binder) const {
  ExactMaxPool* pool = binder.Keep(*this);
  pool->flag_offset_ = flag_offset;
  const auto& [d, h, w] = lines_.axes;
  const int64_t pixel_cost = d.kernel * h.kernel * w.kernel * lines_.channels;
  binder.AddPhase<&ExactMaxPool::Run>(pool, lines_.tasks(), lines_.TaskCost(pixel_cost));
}

void ExactMaxPool::Run(const KernelCall& call, Region region) const {
  if (!FlagAt(flag_offset_, call)) return;
  lines_.ForEach(call.In<char>(), region, [&](const simd::WindowIndirection::Line& line) {
    pool_line_(line.window, call.Out<char>() + line.output_index * lines_.element_bytes);
  });
}

}  // namespace strop::onednn
