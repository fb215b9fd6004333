// DynamicQuantizedConv and DynamicQuantizedMatMul. The input is quantized into scratch memory, with
// any padding around it, and DynamicGemm reads each output pixel's window from there.
#include <algorithm>
#include <cstring>

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/convolution_shape.h"
#include "kernels/simd/dynamic_gemm.h"
#include "kernels/simd/dynamic_ranges.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// A problem at its present sizes. A MatMul is a 1x1 convolution for each matrix of its batch.
struct DynamicShape {
  explicit DynamicShape(const Problem& problem, bool nominal_sizes = false) {
    if (!IsConvolution(*problem.op)) matrices = GemmShape::Of(problem);
    ConvolutionParts parts =
        IsConvolution(*problem.op) ? ConvolutionParts(problem) : ConvolutionParts(matrices);
    if (nominal_sizes) parts.AssumeNominalSizes(problem);
    window = parts.At(0);
    weight_groups = window.groups;
    if (matrices.batch.empty()) return;
    window.batch = ElementCount(matrices.batch);
    window.weights.group = matrices.k * matrices.n;
    weight_groups = problem.input(kWeightsInput).count() / window.weights.group;
  }

  DynamicGemm GemmOn(const MicrokernelTable& ukernels) const {
    const auto& [d, h, w] = window.axes;
    const bool joins_taps = window.groups == 1 && w.dilation == 1;
    return {ukernels,
            weight_groups,
            window.group_out,
            window.weights,
            {d.kernel, h.kernel, w.kernel, window.group_in},
            window.group_in * (joins_taps ? w.kernel : 1)};
  }

  double SecondsOn(const MicrokernelTable& ukernels, const Target& target) const {
    const DynamicGemm gemm = GemmOn(ukernels);
    return static_cast<double>(window.output_pixels() * window.groups *
                               gemm.packing().panels.count) *
           gemm.PanelCost() / VectorsPerSecond(ukernels, target);
  }

  // The size of the input along an axis, with its padding.
  int64_t PaddedSize(int axis) const {
    const WindowAxis& along = window.axes[axis];
    return std::max(along.pad_begin + along.input,
                    (along.output - 1) * along.stride + along.span());
  }

  absl::Status CheckPadding(const Problem& problem) const {
    constexpr double kAlwaysAffordable = 1 << 26;
    auto bytes = static_cast<double>(problem.input().count());
    for (int axis = 0; axis < Window::kAxes; ++axis) {
      bytes *= static_cast<double>(PaddedSize(axis)) / static_cast<double>(window.axes[axis].input);
    }
    if (bytes <= kAlwaysAffordable + problem.BytesMoved()) return absl::OkStatus();
    return Unsupported("the window is too wide");
  }

  ConvolutionShape window;
  // It has no batch axes for a convolution.
  GemmShape matrices;
  // The groups of a convolution, or the matrices of a MatMul's weights.
  int64_t weight_groups;
};

// Few columns fill a narrow vector better.
const MicrokernelTable& QuickestForDynamic(const DynamicShape& shape, const Target& target) {
  const absl::Span<const MicrokernelTable> tables = MicrokernelTables(target);
  return *std::ranges::min_element(tables, {}, [&](const MicrokernelTable& ukernels) {
    return shape.SecondsOn(ukernels, target);
  });
}

absl::StatusOr<double> EstimateDynamicConvGemm(const Problem& problem, const Target& target) {
  const DynamicShape shape(problem);
  STROP_RETURN_IF_ERROR(shape.CheckPadding(problem));
  return shape.SecondsOn(QuickestForDynamic(shape, target), target) +
         MemorySeconds(problem.BytesMoved() + static_cast<double>(problem.input().byte_size()),
                       target);
}

struct CompiledDynamicConvGemm {
  const MicrokernelTable* ukernels;
  // Empty if the weights are packed into scratch memory on every run.
  Bytes weights;
};

absl::StatusOr<CompiledKernel> CompileDynamicConvGemm(const Problem& problem, const Target& target,
                                                      WeightCache& cache) {
  const DynamicShape shape(problem, /*nominal_sizes=*/true);
  const auto compiled = std::make_shared<CompiledDynamicConvGemm>(
      CompiledDynamicConvGemm{&QuickestForDynamic(shape, target)});
  if (IsVariable(problem, kWeightsInput) || IsVariable(problem, kWeightZeroPointInput)) {
    return CompiledKernel{compiled, 0, compiled->ukernels->name};
  }
  compiled->weights = shape.GemmOn(*compiled->ukernels)
                          .PackConstant(problem.input(kWeightsInput).constant,
                                        LoadIfPresent(problem, kWeightZeroPointInput), cache);
  return CompiledKernel{compiled, 1U << kWeightsInput, compiled->ukernels->name};
}

class BoundDynamicConvGemm {
 public:
  BoundDynamicConvGemm(const Problem& problem, const DynamicShape& shape, Binder& binder)
      : shape_(shape),
        widest_(&WidestMicrokernels(binder.target())),
        gemm_(shape.GemmOn(*binder.compiled<CompiledDynamicConvGemm>().ukernels)),
        packed_(binder.compiled<CompiledDynamicConvGemm>().weights.data()),
        floats_(FloatEpilogueOf(problem.params.Get<Activation>())),
        ranges_(&BoundRanges::Add(problem, binder)) {
    steps_[3] = shape.window.channels_in();
    for (int axis = Window::kAxes - 1; axis >= 0; --axis) {
      steps_[axis] = steps_[axis + 1] * shape.PaddedSize(axis);
    }
    rows_per_range_ = IsConvolution(*problem.op) || ranges_->items() == 1
                          ? shape.window.output_pixels() / ranges_->items()
                          : 1;
    ListSegments(binder);
    ChooseBlocks(binder.target());
  }

  void AddPhases(const Problem& problem, Binder& binder) {
    const ConvolutionShape& window = shape_.window;
    const WeightPacking& packing = gemm_.packing();
    const bool is_padded = steps_[0] != window.input_pixels() / window.batch * steps_[3];
    // The last k-group may reach past the end. Its weights there are zero.
    bytes_offset_ = binder.AddScratch(
        (is_padded ? window.batch * steps_[0] : problem.input().count()) + packing.k_group_bytes);
    if (is_padded) {
      line_pieces_ = CeilDivide(steps_[2], BoundRanges::kPieceLength);
      binder.AddPhase<&BoundDynamicConvGemm::QuantizeLines>(
          this, window.batch * steps_[0] / steps_[2] * line_pieces_, steps_[2] / line_pieces_);
    } else {
      binder.AddPhase<&BoundDynamicConvGemm::QuantizePieces>(this, ranges_->tasks(),
                                                             ranges_->task_cost());
    }
    if (packed_ == nullptr) {
      weights_offset_ = binder.AddScratch(gemm_.byte_size());
      binder.AddPhase<&BoundDynamicConvGemm::Pack>(this, packing.tasks(), packing.task_cost());
    }
    // Blocks under 4 rows are bound by loading weights, so they count as 4.
    const auto rows = static_cast<double>(std::max<int64_t>(block_height_ * block_width_, 4));
    const int64_t blocks = window.batch * window.axes[0].output * blocks_down_ * blocks_across_;
    binder.AddPhase<&BoundDynamicConvGemm::Multiply>(
        this, blocks * window.groups * packing.panels.count,
        static_cast<int64_t>(rows * gemm_.PanelCost()));
  }

 private:
  void ListSegments(Binder& binder) {
    const auto& [d, h, w] = shape_.window.axes;
    const int64_t count = gemm_.packing().segment_count();
    const int64_t across = count / (d.kernel * h.kernel);
    const absl::Span<int64_t> segments = binder.NewArray<int64_t>(count);
    for (int64_t i = 0; i < count; ++i) {
      segments[i] = i / (across * h.kernel) * d.dilation * steps_[1] +
                    i / across % h.kernel * h.dilation * steps_[2] +
                    i % across * w.dilation * steps_[3];
    }
    segments_ = segments.data();
  }

  // A block is whole lines of one plane, or part of one line, so its outputs are adjacent rows. Its
  // input stays in the L2 cache while the panels pass by.
  void ChooseBlocks(const Target& target) {
    // Leaves no short tile on x86, nor for Arm's matrix instructions.
    constexpr int64_t kRowMultiple = 12;
    const auto& [d, h, w] = shape_.window.axes;
    const int64_t cached = RatesOf(target).working_bytes / 2 / (steps_[3] * kRowMultiple);
    const int64_t most = std::min(std::max<int64_t>(cached, 4) * kRowMultiple, gemm_.most_rows());
    const int64_t even = CeilDivide(w.output, CeilDivide(w.output, most));
    block_width_ = std::min({w.output, most, CeilDivide(even, kRowMultiple) * kRowMultiple});
    blocks_across_ = CeilDivide(w.output, block_width_);
    blocks_down_ = CeilDivide(h.output, std::max<int64_t>(most / w.output, 1));
    block_height_ = CeilDivide(h.output, blocks_down_);
    blocks_down_ = CeilDivide(h.output, block_height_);
  }

  char* QuantizedInput(const KernelCall& call) const {
    return reinterpret_cast<char*>(call.scratch + bytes_offset_);
  }

  void QuantizePieces(const KernelCall& call, Region tasks) const {
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const BoundRanges::Piece piece = ranges_->PieceAt(task);
      QuantizeByRange(*widest_, ranges_->Of(call, piece.item), gemm_.has_signed_input(),
                      call.In<float>() + piece.start, QuantizedInput(call) + piece.start,
                      piece.length);
    }
  }

  // A task is a piece of a padded line.
  void QuantizeLines(const KernelCall& call, Region tasks) const {
    const auto& [d, h, w] = shape_.window.axes;
    const int64_t height = shape_.PaddedSize(1);
    const int64_t depth = shape_.PaddedSize(0);
    const int64_t left = w.pad_begin * steps_[3];
    const int64_t length = w.input * steps_[3];
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t line = task / line_pieces_;
      const int64_t image = line / height / depth;
      const int64_t z = line / height % depth - d.pad_begin;
      const int64_t y = line % height - h.pad_begin;
      const int64_t begin = task % line_pieces_ * BoundRanges::kPieceLength;
      const int64_t end = std::min(begin + BoundRanges::kPieceLength, steps_[2]);
      const bool is_inside = z >= 0 && z < d.input && y >= 0 && y < h.input;
      const int64_t first = is_inside ? std::clamp(left, begin, end) : end;
      const int64_t last = std::clamp(left + length, first, end);
      const RangeQuantization& range = ranges_->Of(call, image);
      char* bytes = QuantizedInput(call) + line * steps_[2];
      const int32_t padding = gemm_.RowQuantizedBy(range).zero_point;
      std::memset(bytes + begin, padding, first - begin);
      std::memset(bytes + last, padding, end - last);
      if (first == last) continue;
      const int64_t source = ((image * d.input + z) * h.input + y) * length + first - left;
      QuantizeByRange(*widest_, range, gemm_.has_signed_input(), call.In<float>() + source,
                      bytes + first, last - first);
    }
  }

  void Pack(const KernelCall& call, Region panels) const {
    const std::byte* zeros = call.In(kWeightZeroPointInput);
    gemm_.Pack(call.input(kWeightsInput).type, call.In(kWeightsInput), zeros,
               zeros != nullptr ? call.input(kWeightZeroPointInput).count() : 0,
               call.scratch + weights_offset_, panels);
  }

  // A task is one panel of one group of one block.
  void Multiply(const KernelCall& call, Region tasks) const {
    const int64_t groups = shape_.window.groups;
    const int64_t panels = gemm_.packing().panels.count;
    for (int64_t task = tasks.begin; task < tasks.end;) {
      const int64_t first = task % panels;
      const int64_t end = std::min(panels, first + tasks.end - task);
      MultiplyBlock(call, task / panels / groups, task / panels % groups, first, end);
      task += end - first;
    }
  }

  void MultiplyBlock(const KernelCall& call, int64_t block, int64_t group, int64_t first_panel,
                     int64_t end_panel) const {
    const ConvolutionShape& window = shape_.window;
    const auto& [d, h, w] = window.axes;
    const int64_t plane = block / blocks_across_ / blocks_down_;
    const int64_t y = block / blocks_across_ % blocks_down_ * block_height_;
    const int64_t x = block % blocks_across_ * block_width_;
    const int64_t width = std::min(block_width_, w.output - x);
    const int64_t count = std::min(block_height_, h.output - y) * width;
    const int64_t output_row = (plane * h.output + y) * w.output + x;

    int64_t image_start = plane / d.output * steps_[0];
    int64_t input_row = output_row;
    int64_t weight_group = group;
    if (const GemmShape& matrices = shape_.matrices; !matrices.batch.empty()) {
      const Dims at = IndexAt(plane, matrices.batch);
      image_start = OffsetOf(at, matrices.a.batch);
      input_row = image_start / matrices.k + x;
      weight_group = OffsetOf(at, matrices.b.batch) / window.weights.group;
    }

    std::array<RowQuantization, DynamicGemm::kMostRows> quantization;
    for (int64_t row = 0, item = input_row / rows_per_range_; row < count; ++item) {
      const RangeQuantization& range = ranges_->Of(call, item);
      const int64_t end = std::min(count, (item + 1) * rows_per_range_ - input_row);
      while (row < end) quantization[row++] = gemm_.RowQuantizedBy(range);
    }
    const DynamicGemm::Rows rows{
        .input = QuantizedInput(call) + image_start + plane % d.output * d.stride * steps_[1] +
                 y * h.stride * steps_[2] + x * w.stride * steps_[3] + group * window.group_in,
        .steps = {w.stride * steps_[3], h.stride * steps_[2]},
        .count = count,
        .line_length = width,
        .segments = segments_,
        .quantization = quantization.data()};

    const int64_t channels = window.groups * window.group_out;
    const int64_t channel = group * window.group_out;
    const int64_t start = output_row * channels + channel;
    const int64_t scale_step = call.input(kWeightScaleInput).count() > 1 ? 1 : 0;
    const auto floats_at = [&](int input, int64_t offset) {
      return call.has_input(input) ? call.In<float>(input) + offset : nullptr;
    };
    gemm_.Multiply(packed_ != nullptr ? packed_ : call.scratch + weights_offset_, weight_group,
                   rows,
                   {.scales = {floats_at(kWeightScaleInput, channel * scale_step), scale_step},
                    .bias = floats_at(kBiasInput, channel),
                    .residual = floats_at(kResidualInput, start),
                    .output = call.Out<float>() + start,
                    .step = channels,
                    .floats = floats_},
                   first_panel, end_panel);
  }

  DynamicShape shape_;
  const MicrokernelTable* widest_;
  DynamicGemm gemm_;
  // Null if the weights are packed on every run.
  const std::byte* packed_;
  FloatEpilogue floats_;
  const BoundRanges* ranges_;
  // Of the quantized input, in bytes: from image to image, and along depth, height and width.
  std::array<int64_t, Window::kAxes + 1> steps_{};
  const int64_t* segments_ = nullptr;
  int64_t rows_per_range_ = 1;
  int64_t line_pieces_ = 1;
  int64_t block_height_ = 1;
  int64_t block_width_ = 1;
  int64_t blocks_down_ = 1;
  int64_t blocks_across_ = 1;
  uint64_t bytes_offset_ = 0;
  uint64_t weights_offset_ = 0;
};

absl::Status BindDynamicConvGemm(const Problem& problem, Binder& binder) {
  const DynamicShape shape(problem);
  STROP_RETURN_IF_ERROR(shape.CheckPadding(problem));
  binder.New<BoundDynamicConvGemm>(problem, shape, binder)->AddPhases(problem, binder);
  return absl::OkStatus();
}

}  // namespace

void AddDynamicProductKernels(KernelList& kernels) {
  KernelDef kernel{.op = op::kDynamicQuantizedMatMul,
                   .variant = "direct",
                   .types = {DataType::kF32},
                   .estimate = EstimateDynamicConvGemm,
                   .compile = CompileDynamicConvGemm,
                   .bind = BindDynamicConvGemm,
                   .in_place_input = kResidualInput};
  kernels.push_back(kernel);
  kernel.op = op::kDynamicQuantizedConv;
  kernel.layouts = {.plain = false, .channels_last = true};
  kernels.push_back(kernel);
  AddDynamicQuantizeKernel(kernels);
}

}  // namespace strop::simd
