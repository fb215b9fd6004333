#include "kernels/simd/dynamic_gemm.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/escaping.h"

#include "kernels/core/parallel.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"

namespace strop::simd {
namespace {

// The int32 sums of one block and panel, which stay in the L1 cache until they are dequantized.
constexpr int64_t kMostTileSums = 16 * DynamicGemm::kMostRows;
// Up to this many rows are bound by reading the weights.
constexpr int64_t kMostStreamedRows = 2;
// Relative to float32, for runs of two or three k-groups.
constexpr double kRateInRuns = 2.3;

Panels PanelsInRuns(const MicrokernelTable& ukernels, int64_t columns) {
  Panels panels(columns);
  panels.width = int64_t{kRunPanelVectors} * ukernels.lanes;
  panels.count = CeilDivide(columns, panels.width);
  panels.padded = panels.count * panels.width;
  return panels;
}

// The number nearest to `zero_point` that can be subtracted from all of a column's weights without
// leaving int8. The nearer it is, the smaller they are, and the longer their runs.
template <typename Weight>
int32_t BestToSubtract(const WeightPacking& packing, const Weight* column, int32_t zero_point) {
  if (zero_point == (std::is_signed_v<Weight> ? 0 : 128)) return zero_point;
  const auto& [depth, height, width, channels] = packing.row_sizes;
  const std::array<int64_t, 4>& steps = packing.steps.row;
  auto low = static_cast<Weight>(zero_point);
  Weight high = low;
  for (int64_t tap = 0; tap < depth * height * width; ++tap) {
    const Weight* row = column + tap / (height * width) * steps[0] +
                        tap / width % height * steps[1] + tap % width * steps[2];
    for (int64_t channel = 0; channel < channels; ++channel, row += steps[3]) {
      low = std::min(low, *row);
      high = std::max(high, *row);
    }
  }
  return std::clamp<int32_t>(zero_point, high - INT8_MAX, low - INT8_MIN);
}

// How many of these k-groups of a panel, from the first on, form a run.
int64_t RunLength(const std::byte* k_groups, int64_t count, int64_t k_group_bytes) {
  using Lanes = int16_t __attribute__((vector_size(16)));
  const auto larger = [](Lanes a, Lanes b) { return a > b ? a : b; };
  const int64_t vectors = k_group_bytes / static_cast<int64_t>(sizeof(Lanes));
  // The widest panel has k-groups of 128 bytes.
  std::array<Lanes, 8> positive;
  std::array<Lanes, 8> total;
  for (int64_t length = 0; length < count; ++length) {
    Lanes largest{};
    for (int64_t v = 0; v < vectors; ++v, k_groups += sizeof(Lanes)) {
      Lanes pairs;
      std::memcpy(&pairs, k_groups, sizeof(pairs));
      const Lanes even = pairs << 8 >> 8;
      const Lanes odd = pairs >> 8;
      positive[v] =
          (length > 0 ? positive[v] : Lanes{}) + larger(even, Lanes{}) + larger(odd, Lanes{});
      total[v] = (length > 0 ? total[v] : Lanes{}) + even + odd;
      largest = larger(largest, larger(positive[v], positive[v] - total[v]));
    }
    const auto exceeds = std::bit_cast<std::array<uint64_t, 2>>(largest > kMostWeightInRun);
    if ((exceeds[0] | exceeds[1]) != 0) return length;
  }
  return count;
}

void ListRuns(const WeightPacking& packing, const std::byte* panel, std::byte* runs) {
  // What ending a run and widening a k-group cost, and what doing without runs adds to each
  // k-group. In instructions for a tile.
  constexpr int64_t kRunCost = 22;
  constexpr int64_t kWideningCost = 30;
  constexpr int64_t kCostWithoutRuns = 12;
  std::fill_n(runs, packing.k_groups(), std::byte{0});
  const int64_t k_group_bytes = 4 * packing.panels.width;
  std::byte* next = runs;
  int64_t savings = kCostWithoutRuns * packing.k_groups();
  for (int64_t segment = packing.segment_count(); segment > 0; --segment) {
    for (int64_t left = packing.segment_k_groups(); left > 0 && savings > 0;) {
      const int64_t length = RunLength(panel, std::min<int64_t>(left, kNoRuns - 1), k_group_bytes);
      *next++ = static_cast<std::byte>(length);
      savings -= length > 0 ? kRunCost : kWideningCost;
      left -= std::max<int64_t>(length, 1);
      panel += std::max<int64_t>(length, 1) * k_group_bytes;
    }
  }
  if (savings <= 0) *runs = std::byte{kNoRuns};
}

}  // namespace

DynamicGemm::DynamicGemm(const MicrokernelTable& ukernels, int64_t groups, int64_t columns,
                         const WeightSteps& steps, const std::array<int64_t, 4>& row_sizes,
                         int64_t segment_length)
    : ukernels_(&ukernels),
      packing_{.gemm_type = GemmType::kInt8,
               .panels = uses_runs() ? PanelsInRuns(ukernels, columns)
                                     : Panels(ukernels, GemmType::kInt8, columns),
               .groups = groups,
               .steps = steps,
               .row_sizes = row_sizes,
               .segment_length = segment_length,
               .k_group_bytes = uses_runs() ? 4 : ukernels.gemm_int8.k_group_bytes} {}

uint64_t DynamicGemm::byte_size() const {
  return runs_offset() + (uses_runs() ? packing_.tasks() * packing_.k_groups() : 0);
}

int64_t DynamicGemm::most_rows() const {
  return std::min(kMostRows, kMostTileSums / packing_.panels.width);
}

double DynamicGemm::PanelCost() const {
  constexpr double kDequantizing = 8;
  const double rate = uses_runs() ? kRateInRuns : ukernels_->gemm_int8.rate;
  return static_cast<double>(packing_.panels.width) / ukernels_->lanes *
         (static_cast<double>(packing_.k_groups() * packing_.k_group_bytes) / rate + kDequantizing);
}

void DynamicGemm::Pack(DataType type, const void* weights, const void* zero_points,
                       int64_t zero_point_count, std::byte* packed, Region region) const {
  const Panels& panels = packing_.panels;
  std::byte* subtracted = packed + subtracted_offset();
  for (int64_t task = region.begin; task < region.end; ++task) {
    const int64_t group = task / panels.count;
    const int64_t panel = task % panels.count;
    const int64_t first = panels.First(panel);
    auto* remainders =
        reinterpret_cast<int32_t*>(packed + remainders_offset()) + group * panels.padded + first;
    std::fill_n(remainders, panels.PaddedColumns(panel), 0);
    bool has_remainder = false;
    for (int64_t column = first; column < first + panels.Columns(panel); ++column) {
      const int64_t channel = group * panels.columns + column;
      const int32_t zero =
          ZeroPointAt(type, zero_points, channel % std::max<int64_t>(zero_point_count, 1));
      const int64_t start = group * packing_.steps.group + column * packing_.steps.column;
      const int32_t number =
          type == DataType::kI8
              ? BestToSubtract(packing_, static_cast<const int8_t*>(weights) + start, zero)
              : BestToSubtract(packing_, static_cast<const uint8_t*>(weights) + start, zero);
      subtracted[channel] = static_cast<std::byte>(number);
      remainders[column - first] = zero - number;
      has_remainder |= zero != number;
    }
    packed[flags_offset() + task] = std::byte{has_remainder};
    packing_.PackIntegers(type, weights, subtracted, packing_.groups * panels.columns, packed,
                          {task, task + 1, 0});
    if (!uses_runs()) continue;
    ListRuns(packing_, packed + packing_.PanelOffset(group, panel),
             packed + runs_offset() + task * packing_.k_groups());
  }
}

Bytes DynamicGemm::PackConstant(const Constant& weights, const Tensor& zero_points,
                                WeightCache& cache) const {
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    ParallelFor(packing_.tasks(), packing_.task_cost(), [&](Region region) {
      Pack(source.type(), source.data(), zero_points.data(), zero_points.count(), packed, region);
    });
  };
  const Bytes packed =
      cache.Pack(weights,
                 absl::StrCat(uses_runs() ? "runs " : "dynamic ", packing_.Key(), " ",
                              absl::BytesToHexString(zero_points.bytes().view())),
                 byte_size(), pack);
  Tensor subtracted = Tensor::Allocate(weights.type(), {packing_.groups * packing_.panels.columns});
  std::memcpy(subtracted.mutable_data(), packed.data() + subtracted_offset(), subtracted.count());
  PackedParts whole;
  whole.Add(packing_, packed);
  whole.OfferFor(weights, subtracted, cache);
  return packed;
}

// One call of Multiply.
class DynamicGemm::Product {
 public:
  Product(const DynamicGemm& gemm, const std::byte* packed, int64_t group, const Rows& rows,
          const Results& results)
      : gemm_(gemm),
        ukernels_(*gemm.ukernels_),
        panels_(gemm.packing_.panels),
        packed_(packed),
        rows_(rows),
        results_(results),
        first_task_(group * panels_.count),
        first_channel_(group * panels_.padded),
        k_groups_(gemm.packing_.k_groups()),
        column_bytes_(k_groups_ * gemm.packing_.k_group_bytes),
        block_{.input = rows.input,
               .input_steps = rows.steps,
               .rows = rows.count,
               .line_length = rows.line_length,
               .segments = rows.segments,
               .segment_count = gemm.packing_.segment_count(),
               .segment_k_groups = gemm.packing_.segment_k_groups()} {}

  void Run(int64_t first, int64_t end) {
    const std::byte* flags = packed_ + gemm_.flags_offset() + first_task_;
    needs_row_sums_ = std::memchr(flags + first, 1, end - first) != nullptr;
    if (needs_row_sums_) SumRows();
    if (rows_.count > kMostStreamedRows) {
      for (int64_t panel = first; panel < end; ++panel) MultiplyPanels(panel, 1);
      return;
    }
    // A panel's few results would leave an activation waiting for its own latency.
    const ActivationArgs activation = std::exchange(results_.floats.activation, {});
    if (gemm_.uses_runs() && block_.segment_count == 1) {
      StreamPanels(first, end);
    } else {
      JoinPanels(first, end);
    }
    for (int64_t row = 0; activation.kind != ActivationKind::kNone && row < rows_.count; ++row) {
      float* y = results_.output + row * results_.step + panels_.First(first);
      ukernels_.activate(activation, y, y,
                         std::min(panels_.First(end), panels_.columns) - panels_.First(first));
    }
  }

 private:
  const char* RowAt(int64_t row) const {
    return rows_.input + row / rows_.line_length * rows_.steps.line_step +
           row % rows_.line_length * rows_.steps.step;
  }
  const char* PanelAt(int64_t panel) const {
    return reinterpret_cast<const char*>(packed_) +
           (first_channel_ + panels_.First(panel)) * column_bytes_;
  }
  const int32_t* IntsAt(int64_t offset) const {
    return reinterpret_cast<const int32_t*>(packed_ + offset);
  }

  void SumRows() const {
    const uint8_t flip = gemm_.has_signed_input() ? 128 : 0;
    const int64_t length = gemm_.packing_.segment_length;
    for (int64_t row = 0; row < rows_.count; ++row) {
      const auto* input = reinterpret_cast<const uint8_t*>(RowAt(row));
      RowQuantization& quantization = rows_.quantization[row];
      int64_t sum = -(quantization.zero_point + flip) * length * block_.segment_count;
      for (int64_t i = 0; i < block_.segment_count; ++i) {
        sum += ukernels_.dynamic.sum_bytes(input + rows_.segments[i], flip, length);
      }
      quantization.sum = static_cast<int32_t>(sum);
    }
  }

  // Once the weights stream in, a load that misses the cache would wait behind them.
  void PrefetchForDequantizing(int64_t panel) const {
    const int64_t column = panels_.First(panel);
    __builtin_prefetch(IntsAt(gemm_.packing_.sums_offset()) + first_channel_ + column);
    __builtin_prefetch(results_.scales.data + column * results_.scales.step);
    __builtin_prefetch(results_.output + column);
    if (results_.bias != nullptr) __builtin_prefetch(results_.bias + column);
  }

  // Cuts the panels into ranges, and reads those side by side.
  void StreamPanels(int64_t first, int64_t end) {
    const int64_t stride = CeilDivide(end - first, int64_t{kMostWeightStreams});
    const int64_t row_step = kMostWeightStreams * panels_.width;
    for (int64_t panel = first; panel < first + stride; ++panel) {
      std::array<const char*, kMostWeightStreams> streams;
      int64_t count = 0;
      for (int64_t next = panel; next < end; next += stride) {
        streams[count++] = PanelAt(next);
        PrefetchForDequantizing(next);
      }
      for (int64_t row = 0; row < rows_.count; ++row) {
        ukernels_.dynamic.gemv(RowAt(row) + rows_.segments[0], k_groups_, streams.data(), count,
                               &sums_[row * row_step]);
      }
      for (int64_t i = 0; i < count; ++i) {
        Dequantize(&sums_[i * panels_.width], row_step, panel + i * stride, 1);
      }
    }
  }

  // Arm's microkernels, whose inputs are signed, take several panels for one row.
  void JoinPanels(int64_t first, int64_t end) {
    const bool joins =
        gemm_.has_signed_input() && rows_.count == 1 &&
        panels_.width == int64_t{ukernels_.gemm_int8.max_nr_vectors} * ukernels_.lanes;
    const int64_t most = joins ? std::ssize(kNoBias) / panels_.width : 1;
    const int64_t whole_end = std::min(end, panels_.padded / panels_.width);
    for (int64_t panel = first; panel < end;) {
      const int64_t count = std::clamp<int64_t>(whole_end - panel, 1, most);
      MultiplyPanels(panel, count);
      panel += count;
    }
  }

  void MultiplyPanels(int64_t panel, int64_t count) {
    static constexpr IntegerEpilogue kPlainSums{.kind = IntegerEpilogue::Kind::kAccumulator};
    const int64_t columns = count * panels_.PaddedColumns(panel);
    block_.weights = PanelAt(panel);
    block_.columns = columns;
    block_.next_weights = block_.weights + columns * column_bytes_;
    block_.next_bytes =
        panel + count < panels_.count ? panels_.PaddedColumns(panel + count) * column_bytes_ : 0;
    if (gemm_.uses_runs()) {
      const std::byte* runs = packed_ + gemm_.runs_offset() + (first_task_ + panel) * k_groups_;
      ukernels_.dynamic.gemm_in_runs(block_, reinterpret_cast<const uint8_t*>(runs), sums_.data());
    } else {
      const int32_t* overflows = IntsAt(gemm_.packing_.overflows_offset()) + first_task_ + panel;
      block_.pairs_overflow = std::count(overflows, overflows + count, 0) < count;
      block_.output_steps = {4 * columns, 4 * columns * rows_.line_length};
      block_.epilogue = {.bias = kNoBias.data(),
                         .output = reinterpret_cast<char*>(sums_.data()),
                         .integers = &kPlainSums};
      ukernels_.gemm_int8.run(block_);
    }
    Dequantize(sums_.data(), columns, panel, count);
  }

  void Dequantize(const int32_t* sums, int64_t sums_step, int64_t panel, int64_t count) const {
    const int64_t column = panels_.First(panel);
    const int64_t channel = first_channel_ + column;
    const FloatRun& scales = results_.scales;
    ukernels_.dynamic.dequantize_sums(
        {.sums = sums,
         .column_sums = IntsAt(gemm_.packing_.sums_offset()) + channel,
         .column_zero_points =
             needs_row_sums_ ? IntsAt(gemm_.remainders_offset()) + channel : nullptr,
         .sums_step = sums_step,
         .output_step = results_.step,
         .rows = rows_.count,
         .columns = std::min(count * panels_.width, panels_.columns - column),
         .row_quantization = rows_.quantization,
         .column_scales = {scales.data + column * scales.step, scales.step},
         .bias = results_.bias != nullptr ? results_.bias + column : kNoBias.data(),
         .residual = results_.residual != nullptr ? results_.residual + column : nullptr,
         .output = results_.output + column,
         .floats = results_.floats});
  }

  const DynamicGemm& gemm_;
  const MicrokernelTable& ukernels_;
  const Panels& panels_;
  const std::byte* packed_;
  const Rows& rows_;
  Results results_;
  // Of the group.
  int64_t first_task_;
  int64_t first_channel_;
  int64_t k_groups_;
  int64_t column_bytes_;
  bool needs_row_sums_ = false;
  GemmBlock block_;
  alignas(kAlignment) std::array<int32_t, kMostTileSums> sums_;
};

void DynamicGemm::Multiply(const std::byte* packed, int64_t group, const Rows& rows,
                           const Results& results, int64_t first, int64_t end) const {
  Product(*this, packed, group, rows, results).Run(first, end);
}

}  // namespace strop::simd
