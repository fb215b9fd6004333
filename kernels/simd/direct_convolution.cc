#include "kernels/simd/direct_convolution.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/common/float_conversion.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// If all the weights stay in the L2 cache, rereading them is cheap, and blocks can be small enough
// for L1.
constexpr int64_t kSmallBlockBytes = 24 << 10;
constexpr int64_t kTasksPerThread = 8;

WeightPacking PackingFor(const ConvolutionShape& shape, const DirectOptions& options) {
  const auto& [d, h, w] = shape.axes;
  const bool joins_taps = shape.groups == 1 && w.dilation == 1 && w.kernel > 0;
  const int64_t segment_length = shape.group_in * (joins_taps ? w.kernel : 1);
  const int64_t lanes =
      options.small_n ? SmallNLanes(*options.ukernels, shape.group_out, options.is_arm) : 1;
  const bool small_n = lanes > 1 && segment_length >= lanes;
  const int k_group_bytes = GemmMicrokernelOf(*options.ukernels, options.gemm_type).k_group_bytes;
  return {.gemm_type = options.widens_weights ? GemmType::kInt8 : options.gemm_type,
          .panels = small_n ? Panels(shape.group_out)
                            : Panels(*options.ukernels, options.gemm_type, shape.group_out,
                                     options.max_nr_vectors),
          .groups = shape.groups,
          .steps = shape.weights,
          .row_sizes = {d.kernel, h.kernel, w.kernel, shape.group_in},
          .segment_length = segment_length,
          .k_groups_at_once = small_n ? lanes : 1,
          .k_group_bytes = options.widens_weights ? k_group_bytes / 2 : k_group_bytes,
          .keeps_zero_points = options.keeps_zero_points};
}

// How many input pixels along the axis this many adjacent outputs read.
int64_t SpanOf(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.span();
}

// Cuts `size` into nearly equal parts of at most `most`, whose number is rounded up to a multiple
// of `multiple`. Returns the size of a part.
int64_t EvenPart(int64_t size, int64_t most, int64_t multiple) {
  const int64_t parts =
      CeilDivide(CeilDivide(size, std::max<int64_t>(most, 1)), multiple) * multiple;
  return CeilDivide(size, parts);
}

}  // namespace

DirectConvolution::DirectConvolution(const ConvolutionShape& shape, const DirectOptions& options,
                                     int threads)
    : shape_(shape),
      options_(options),
      packing_(PackingFor(shape, options)),
      input_size_(static_cast<int64_t>(SizeOf(options.input_type))),
      output_size_(static_cast<int64_t>(SizeOf(options.output_type))),
      k_groups_(packing_.k_groups()),
      segment_k_groups_(packing_.segment_k_groups()),
      spare_bytes_(segment_k_groups_ * input_k_group_bytes() -
                   packing_.segment_length * SizeOf(options.gemm_type)) {
  const bool is_signed = options.input_type == DataType::kI8;
  if (options.gemm_type == GemmType::kInt8 &&
      is_signed != options.ukernels->gemm_int8.has_signed_input) {
    byte_shift_ = is_signed ? 128 : -128;
  }
  stages_ = shape.taps() > 0 && (shape.reads_padding() || shape.plain_input || byte_shift_ != 0 ||
                                 options.gemm_type == GemmType::kInt16 || spare_bytes_ > 0);
  ChooseBlocks(threads);
  const auto& [d, h, w] = shape_.axes;
  if (stages_) {
    staged_bytes_ =
        static_cast<double>(shape_.channels_in() * SizeOf(options.gemm_type) * d.kernel) *
        static_cast<double>(SpanOf(h, block_height_)) *
        static_cast<double>(SpanOf(w, block_width_));
  }
}

void DirectConvolution::ChooseBlocks(int threads) {
  const auto& [d, h, w] = shape_.axes;
  const int64_t row_multiple =
      GemmMicrokernelOf(*options_.ukernels, options_.gemm_type).row_multiple;
  const int64_t weight_bytes = packing_.sums_offset();
  const int64_t input_bytes = shape_.channels_in() * SizeOf(options_.gemm_type);
  const int64_t output_bytes = shape_.groups * shape_.group_out * SizeOf(options_.output_type);
  const int64_t panels = shape_.groups * packing_.panels.count;

  // Splitting by pixels makes every thread read all the weights, and splitting by panels all the
  // input. So split by panels if the weights are much the larger, or there are too few pixels.
  const bool panels_divide = panels % threads == 0 || panels >= 8 * threads;
  const bool splits_panels =
      shape_.output_pixels() < 6 * threads ||
      (panels_divide && weight_bytes > 2 * shape_.input_pixels() * input_bytes);
  if (splits_panels != options_.splits_other_way) splits_ = std::min<int64_t>(threads, panels);
  const int64_t planes = shape_.batch * d.output;
  const int64_t multiple = splits_ > 1 || planes % threads == 0 ? 1 : threads;

  const int64_t read_bytes = input_bytes * std::min(w.stride, w.kernel + 1);
  const int64_t pixels =
      weight_bytes <= options_.working_bytes / 2
          ? std::max(kSmallBlockBytes / (read_bytes + output_bytes), 2 * row_multiple)
          : std::max(block_bytes() / std::min(read_bytes, chunk_bytes() / 64), 2 * row_multiple);
  // Adjacent blocks each stage the halo that they share, so a block should be at least three times
  // as large as its halo.
  const auto at_least = [&](const WindowAxis& axis) {
    return stages_ ? 3 * (axis.span() - 1) / axis.stride : 0;
  };
  if (h.output == 1 || (w.output > 8 * pixels && h.kernel == 1)) {
    block_width_ = EvenPart(w.output, std::max(pixels, at_least(w)), multiple);
    // Whole tiles are quicker, but a few unequal blocks would keep a thread waiting.
    if ((threads == 1 && !options_.is_arm) || block_width_ > 4 * row_multiple ||
        w.output > 16 * row_multiple) {
      block_width_ = std::min(w.output, CeilDivide(block_width_, row_multiple) * row_multiple);
    }
    // A very short last block would round otherwise than the rest.
    while (!options_.is_arm && block_width_ >= 2 * kFewestAlikeRows &&
           w.output % block_width_ != 0 && w.output % block_width_ < kFewestAlikeRows) {
      block_width_ = std::min(w.output, block_width_ + row_multiple);
    }
  } else {
    block_width_ = EvenPart(w.output, std::max(16 * pixels, at_least(w)), 1);
    block_height_ = EvenPart(h.output, std::max(pixels / block_width_, at_least(h)), multiple);
  }
  block_count_ = planes * CeilDivide(h.output, block_height_) * CeilDivide(w.output, block_width_);
  shares_panels_ = splits_ > 1;
  // More tasks than threads balance the load. Staged blocks are not split further, since each task
  // would stage its block again.
  if (threads > 1 && !stages_) {
    splits_ = std::clamp(CeilDivide(kTasksPerThread * threads, block_count_), splits_, panels);
  }
  // Smaller weights are likely to be in a cache, where one panel at a time is as fast.
  constexpr int64_t kLeastGemvBytes = 128 << 10;
  is_gemv_ = options_.ukernels->gemv_f32 != nullptr && options_.gemm_type == GemmType::kF32 &&
             shape_.output_pixels() == 1 && shape_.groups == 1 && panels >= kGemvPanels &&
             packing_.panels.width >= 2 * options_.ukernels->lanes &&
             weight_bytes >= kLeastGemvBytes;
  if (is_gemv_) splits_ = std::min(splits_, panels / kGemvPanels);
}

absl::Status DirectConvolution::Check() const {
  constexpr double kMostStagedBytes = 1 << 26;
  if (staged_bytes_ > kMostStagedBytes) return Unsupported("the window is too wide");
  return absl::OkStatus();
}

double DirectConvolution::Seconds(const Target& target) const {
  const MicrokernelTable& ukernels = *options_.ukernels;
  const Panels& panels = packing_.panels;
  const int64_t columns =
      panels.padded + (packing_.keeps_zero_points ? WeightPacking::kOnesColumns : 0);
  const double vectors = static_cast<double>(shape_.groups * columns) / ukernels.lanes;
  const double per_k_group = static_cast<double>(input_k_group_bytes()) /
                             static_cast<double>(SizeOf(options_.gemm_type)) /
                             GemmMicrokernelOf(ukernels, options_.gemm_type).rate;
  // With NR of one vector, every FMA needs a load of its own.
  double efficiency = panels.width == ukernels.lanes ? 0.75 : 0.95;
  double finishing = IsInteger(options_.gemm_type) ? 6 : 2;
  if (is_small_n() && IsArm(target)) {
    efficiency = 0.75;
    finishing = 2 * ukernels.lanes;
  } else if (is_small_n()) {
    // A tile stays within a line, whose last rows wait for each FMA.
    const int64_t waits = 2 * (block_width_ % 4) + block_width_ % 8 / 4;
    const bool is_one_vector = panels.columns * packing_.k_groups_at_once == ukernels.lanes;
    efficiency = (is_one_vector ? 0.75 : 0.95) * static_cast<double>(block_width_) /
                 static_cast<double>(block_width_ + waits);
    finishing = 2 * static_cast<double>(packing_.k_groups_at_once);
  }
  // Each row is summed, and each accumulator corrected.
  if (packing_.keeps_zero_points && !IsArm(target)) {
    finishing += 2 + 10 * ukernels.lanes / static_cast<double>(columns);
  }
  const double steps =
      static_cast<double>(shape_.output_pixels()) * vectors *
      (static_cast<double>(packing_.k_groups()) * per_k_group / efficiency + finishing);
  // The overheads of one row of a tile, and of one call of the microkernel.
  // Arm's tiles also step each row's pointer for each segment.
  const double row_instructions =
      4.8 + (IsArm(target) ? 3 * static_cast<double>(packing_.segment_count()) : 0);
  constexpr double kCallInstructions = 360;
  return steps / VectorsPerSecond(ukernels, target) +
         static_cast<double>(shape_.groups * panels.count) *
             ScalarSeconds(row_instructions * static_cast<double>(shape_.output_pixels()) +
                               kCallInstructions * static_cast<double>(block_count_),
                           target) +
         MemorySeconds(staged_bytes_ * static_cast<double>(block_count_) / 2, target);
}

void DirectConvolution::Prepare() {
  microkernel_ = is_small_n() ? options_.ukernels->gemm_small_n
                              : GemmMicrokernelOf(*options_.ukernels, options_.gemm_type).run;
  if (options_.widens_weights) microkernel_ = options_.ukernels->gemm_widening;
  // A segment's last k-group may read past the end. The weights there are zero.
  if (stages_) stage_size_ = AlignUp(static_cast<uint64_t>(staged_bytes_) + input_k_group_bytes());
  row_sums_offset_ = stage_size_;
  if (packing_.keeps_zero_points) {
    stage_size_ += AlignUp(4 * WeightPacking::kOnesColumns * block_height_ * block_width_);
  }
  const auto& [d, h, w] = shape_.axes;
  const int64_t pixel = shape_.channels_in() * SizeOf(options_.gemm_type);
  const int64_t line = pixel * (stages_ ? SpanOf(w, block_width_) : w.input);
  source_steps_ = {line * (stages_ ? SpanOf(h, block_height_) : h.input), line, pixel};
  stages_whole_input_ =
      stages_ && block_count_ == 1 && std::ranges::all_of(shape_.axes, [](const WindowAxis& axis) {
        return axis.pad_begin == 0 && axis.dilation == 1 && SpanOf(axis, axis.output) == axis.input;
      });
  segments_ = {nullptr, static_cast<size_t>(d.kernel * h.kernel * segments_across())};
  if (const Chunk most = LargestChunk(); most.segment_count > 0) {
    chunks_ = {nullptr, static_cast<size_t>(CeilDivide(std::ssize(segments_), most.segment_count) *
                                            CeilDivide(segment_k_groups_, most.k_groups))};
  }
  joins_panels_ = options_.is_arm && chunks_.empty() &&
                  packing_.panels.width ==
                      GemmMicrokernelOf(*options_.ukernels, options_.gemm_type).max_nr_vectors *
                          LanesOf(*options_.ukernels, options_.gemm_type);
}

// Splits k if a panel is too large for the cache, and else gives an empty chunk. Partial sums wait
// in the output, so only float GEMMs can: an 8-bit output has no room for int32 sums, and 8-bit
// weights are small anyway.
DirectConvolution::Chunk DirectConvolution::LargestChunk() const {
  const int64_t segments = std::ssize(segments_);
  const int64_t most_k_groups = chunk_bytes() / (4 * packing_.panels.width);
  if (options_.gemm_type != GemmType::kF32 || is_small_n() ||
      segments * segment_k_groups_ <= most_k_groups * 3 / 2) {
    return {};
  }
  // A chunk is some whole segments, or a part of one.
  return {.segment_count = EvenPart(segments, most_k_groups / segment_k_groups_, 1),
          .k_groups = EvenPart(segment_k_groups_, most_k_groups, 1)};
}

void DirectConvolution::WriteLists(void* memory) {
  // A filter that is empty along one axis may be huge along the others.
  if (segments_.empty()) return;
  const auto& [d, h, w] = shape_.axes;
  const int64_t across = segments_across();
  // A staged block holds only the planes that the taps read, so it has no dilation in depth.
  const int64_t plane = (stages_ ? 1 : d.dilation) * source_steps_[0];
  auto* next = static_cast<int64_t*>(memory);
  segments_ = {next, segments_.size()};
  for (int64_t z = 0; z < d.kernel; ++z) {
    for (int64_t y = 0; y < h.kernel; ++y) {
      for (int64_t x = 0; x < across; ++x) {
        *next++ = z * plane + y * h.dilation * source_steps_[1] + x * w.dilation * source_steps_[2];
      }
    }
  }
  if (chunks_.empty()) return;
  const Chunk most = LargestChunk();
  const int64_t segments = std::ssize(segments_);
  auto* chunk = reinterpret_cast<Chunk*>(next);
  chunks_ = {chunk, chunks_.size()};
  for (int64_t segment = 0; segment < segments; segment += most.segment_count) {
    for (int64_t first = 0; first < segment_k_groups_; first += most.k_groups) {
      *chunk++ = {segment, std::min(most.segment_count, segments - segment), first,
                  std::min(most.k_groups, segment_k_groups_ - first)};
    }
  }
}

// The int8 GEMM does not subtract the input's zero point, so zero_point * (the sum of each column's
// weights) is subtracted from the bias instead.
void DirectConvolution::PadBias(const void* bias, const Operands& operands,
                                uint32_t* padded) const {
  const Panels& panels = packing_.panels;
  const int64_t count = padded_bias_count();
  std::fill_n(padded, count, 0);
  for (int64_t group = 0; group < shape_.groups && bias != nullptr; ++group) {
    const int64_t size = IsInteger(options_.gemm_type) ? 4 : input_size_;
    const char* own = static_cast<const char*>(bias) + size * group * panels.columns;
    if (size == 4) {
      std::memcpy(padded + group * panels.padded, own, 4 * panels.columns);
    } else {
      ConvertFloats(options_.input_type, own, DataType::kF32, padded + group * panels.padded,
                    panels.columns);
    }
  }
  if (options_.gemm_type != GemmType::kInt8) return;
  const auto* sums =
      reinterpret_cast<const uint32_t*>(operands.packed_weights + packing_.sums_offset());
  const auto zero_point = static_cast<uint32_t>(operands.input_zero_point + byte_shift_);
  for (int64_t i = 0; i < count; ++i) padded[i] -= zero_point * sums[i];
}

DirectConvolution::Block DirectConvolution::BlockAt(int64_t index) const {
  const auto& [d, h, w] = shape_.axes;
  if (block_count_ == 1) return {0, 0, 0, 0, h.output, w.output};
  const int64_t across = CeilDivide(w.output, block_width_);
  const int64_t down = CeilDivide(h.output, block_height_);
  const int64_t plane = index / (across * down);
  const int64_t y = index / across % down * block_height_;
  const int64_t x = index % across * block_width_;
  return {plane / d.output,
          plane % d.output,
          y,
          x,
          std::min(block_height_, h.output - y),
          std::min(block_width_, w.output - x)};
}

void DirectConvolution::StageRun(const char* input, int64_t pixels, int32_t zero_point,
                                 char* stage) const {
  const MicrokernelTable& ukernels = *options_.ukernels;
  const int64_t count = pixels * shape_.channels_in();
  const auto* bytes = reinterpret_cast<const uint8_t*>(input);
  if (shape_.plain_input && input_size_ == 2) {
    const int64_t channels = shape_.channels_in();
    CopyStrided(2, {pixels, channels}, input, {1, shape_.input_pixels() / shape_.batch}, stage,
                {channels, 1});
  } else if (shape_.plain_input) {
    ukernels.interleave_floats(reinterpret_cast<const float*>(input), shape_.channels_in(),
                               shape_.input_pixels() / shape_.batch,
                               reinterpret_cast<float*>(stage), pixels);
  } else if (options_.gemm_type == GemmType::kInt16) {
    ukernels.centre_bytes(bytes, FormatOf(options_.input_type, zero_point),
                          reinterpret_cast<int16_t*>(stage), count);
  } else if (byte_shift_ != 0) {
    ukernels.flip_bytes(bytes, reinterpret_cast<uint8_t*>(stage), count);
  } else {
    std::memcpy(stage, input, count * SizeOf(options_.gemm_type));
  }
}

void DirectConvolution::Stage(const Block& block, const Operands& operands, char* stage) const {
  const auto& [d, h, w] = shape_.axes;
  const int padding =
      options_.gemm_type == GemmType::kInt8 ? (operands.input_zero_point + byte_shift_) & 0xFF : 0;
  const int64_t element = input_size_;
  const int64_t input_pixel = element * (shape_.plain_input ? 1 : shape_.channels_in());
  const char* image =
      operands.input + block.image * d.input * h.input * w.input * shape_.channels_in() * element;
  const int64_t pixel = source_steps_[2];
  const int64_t width = SpanOf(w, block.width);
  const int64_t left = w.Tap(block.x, 0);
  const int64_t first = std::clamp<int64_t>(-left, 0, width);
  const int64_t end = std::clamp<int64_t>(w.input - left, first, width);
  for (int64_t plane = 0; plane < d.kernel; ++plane) {
    const int64_t z = d.Tap(block.z, plane);
    for (int64_t row = 0; row < SpanOf(h, block.height); row += h.kernel == 1 ? h.stride : 1) {
      const int64_t y = h.Tap(block.y, 0) + row;
      char* line = stage + plane * source_steps_[0] + row * source_steps_[1];
      if (z < 0 || z >= d.input || y < 0 || y >= h.input || first == end) {
        std::memset(line, padding, width * pixel);
        continue;
      }
      if (first > 0) std::memset(line, padding, first * pixel);
      StageRun(image + ((z * h.input + y) * w.input + left + first) * input_pixel, end - first,
               operands.input_zero_point, line + first * pixel);
      if (end < width) std::memset(line + end * pixel, padding, (width - end) * pixel);
    }
  }
}

// On Arm, multiplying by ones gives the sums.
void DirectConvolution::SumRows(GemmBlock gemm, const char* ones, char* row_sums) const {
  if (!options_.is_arm)
    return options_.ukernels->sum_rows(gemm, reinterpret_cast<int32_t*>(row_sums));
  static constexpr IntegerEpilogue kUnscaled{.kind = IntegerEpilogue::Kind::kAccumulator};
  constexpr int64_t kStep = 4 * WeightPacking::kOnesColumns;
  gemm.output_steps = {kStep, kStep * gemm.line_length};
  gemm.weights = ones;
  gemm.columns = WeightPacking::kOnesColumns;
  gemm.next_bytes = 0;
  gemm.epilogue = {.bias = kNoBias.data(), .output = row_sums, .integers = &kUnscaled};
  gemm.row_sums = nullptr;
  gemm.pairs_overflow = false;
  microkernel_(gemm);
}

// Multiplies the block by one panel, a chunk of k at a time. Later chunks accumulate onto the
// output, and only the last one activates.
void DirectConvolution::MultiplyInChunks(GemmBlock gemm, int64_t k_group_bytes,
                                         const char* weights_end) const {
  const char* input = gemm.input;
  const FloatEpilogue last = gemm.epilogue.floats;
  for (const Chunk& chunk : chunks_) {
    gemm.input = input + 4 * chunk.first_k_group;
    gemm.segments = segments_.data() + chunk.first_segment;
    gemm.segment_count = chunk.segment_count;
    gemm.segment_k_groups = chunk.k_groups;
    gemm.epilogue.floats = &chunk == &chunks_.back() ? last : FloatEpilogueOf({});
    const int64_t bytes = chunk.segment_count * chunk.k_groups * k_group_bytes;
    gemm.next_weights = gemm.weights + bytes;
    gemm.next_bytes = std::min<int64_t>(bytes, weights_end - gemm.next_weights);
    microkernel_(gemm);
    gemm.weights += bytes;
    gemm.epilogue.bias = kNoBias.data();
    gemm.epilogue.residual = gemm.epilogue.output;
  }
}

// Panels are numbered consecutively across the groups.
void DirectConvolution::RunBlock(const Block& block, const Operands& operands, char* stage,
                                 int64_t first_panel, int64_t end_panel) const {
  const auto& [d, h, w] = shape_.axes;
  const char* input = stage;
  if (stages_whole_input_) {
    StageRun(operands.input, shape_.input_pixels(), operands.input_zero_point, stage);
  } else if (stages_) {
    Stage(block, operands, stage);
  } else if (!segments_.empty()) {
    input = operands.input + (block.image * d.input + d.Tap(block.z, 0)) * source_steps_[0] +
            h.Tap(block.y, 0) * source_steps_[1] + w.Tap(block.x, 0) * source_steps_[2];
  }
  const std::array<int64_t, Window::kAxes>& steps = shape_.output_steps;
  const int64_t first_output = shape_.output_start + block.image * shape_.output_image_step +
                               block.z * steps[0] + block.y * steps[1] + block.x * steps[2];
  const Panels& panels = packing_.panels;
  int64_t group = first_panel == 0 ? 0 : first_panel / panels.count;
  int64_t panel = first_panel - group * panels.count;
  const auto* packed = reinterpret_cast<const char*>(operands.packed_weights);
  GemmBlock gemm{.input_steps = {w.stride * source_steps_[2], h.stride * source_steps_[1]},
                 .output_steps = {output_size_ * steps[2], output_size_ * steps[1]},
                 .rows = block.height * block.width,
                 .line_length = block.width,
                 .segments = segments_.data(),
                 .segment_count = std::ssize(segments_),
                 .segment_k_groups = segment_k_groups_,
                 .spare_bytes = spare_bytes_};
  const int64_t column_bytes = k_groups_ * packing_.k_group_bytes;
  const char* const weights_end = packed + shape_.groups * panels.padded * column_bytes;
  const auto* overflows = options_.gemm_type == GemmType::kInt8
                              ? reinterpret_cast<const int32_t*>(weights_end) + padded_bias_count()
                              : nullptr;
  for (int64_t i = first_panel; i < end_panel; ++group, panel = 0) {
    const int64_t first = panel * panels.width;
    const int64_t channel = group * panels.padded + first;
    gemm.input = input + group * shape_.group_in * SizeOf(options_.gemm_type);
    gemm.next_weights = packed + channel * column_bytes;
    gemm.epilogue = Shifted(
        operands.epilogue, output_size_ * (first_output + group * panels.columns + first), channel);
    if (packing_.keeps_zero_points) {
      SumRows(gemm, packed + packing_.ones_offset(), stage + row_sums_offset_);
      gemm.row_sums = reinterpret_cast<const int32_t*>(stage + row_sums_offset_);
      gemm.weight_zero_points =
          reinterpret_cast<const int32_t*>(packed + packing_.zero_points_offset()) + channel;
    }
    // A panel may be little work, so this loop only steps pointers on.
    for (int64_t column = first; column < panels.columns && i < end_panel;) {
      int64_t count = 1;
      const bool is_whole = column + panels.width <= panels.columns;
      if ((is_gemv_ || (joins_panels_ && gemm.rows == 1)) && is_whole) {
        count = std::min((panels.columns - column) / panels.width, end_panel - i);
      }
      const int64_t width = count * panels.width;
      const int64_t padded = column + width <= panels.padded ? width : panels.padded - column;
      gemm.columns = column + width <= panels.columns ? width : panels.columns - column;
      gemm.weights = gemm.next_weights;
      gemm.next_weights += padded * column_bytes;
      gemm.next_bytes = std::min<int64_t>(padded * column_bytes, weights_end - gemm.next_weights);
      gemm.pairs_overflow = false;
      for (int64_t j = i; overflows != nullptr && j < i + count; ++j)
        gemm.pairs_overflow |= overflows[j] != 0;
      if (is_gemv_ && is_whole) {
        options_.ukernels->gemv_f32(gemm, panels.width / options_.ukernels->lanes);
      } else if (chunks_.empty()) {
        microkernel_(gemm);
      } else {
        MultiplyInChunks(gemm, 4 * padded, weights_end);
      }
      Shift(gemm.epilogue, output_size_ * width, width);
      if (gemm.weight_zero_points != nullptr) gemm.weight_zero_points += width;
      column += width;
      i += count;
    }
  }
}

// In vector FMAs. Blocks under 4 rows are bound by loading weights, so they count as 4.
int64_t DirectConvolution::task_cost() const {
  return std::max<int64_t>(block_height_ * block_width_, 4) * (k_groups_ + 4) * shape_.groups *
         packing_.panels.padded / LanesOf(*options_.ukernels, options_.gemm_type) / splits_;
}

void DirectConvolution::Run(const Operands& operands, Region region) const {
  const int64_t panels = shape_.groups * packing_.panels.count;
  char* stage = reinterpret_cast<char*>(operands.stages) + region.worker * stage_size_;
  if (is_gemv_) {
    // A panel's result does not depend on those that it is taken with.
    const auto bound = [&](int64_t task) {
      return task == splits_ ? panels : panels / kGemvPanels * task / splits_ * kGemvPanels;
    };
    return RunBlock(BlockAt(0), operands, stage, bound(region.begin), bound(region.end));
  }
  for (int64_t task = region.begin; task < region.end; ++task) {
    if (splits_ == 1) {
      RunBlock(BlockAt(task), operands, stage, 0, panels);
      continue;
    }
    const int64_t split = shares_panels_ ? task / block_count_ : task % splits_;
    RunBlock(BlockAt(shares_panels_ ? task % block_count_ : task / splits_), operands, stage,
             panels * split / splits_, panels * (split + 1) / splits_);
  }
}

}  // namespace strop::simd
