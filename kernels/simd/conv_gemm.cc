// Conv, ConvTranspose, Gemm and MatMul, in floats and 8 bits. DirectConvolution runs them all on
// the GEMM microkernels; this file picks the instruction set, packs the weights and walks the
// batch.
#include "kernels/simd/conv_gemm.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/common/channel_slopes.h"
#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

constexpr int64_t kMostPhases = 256;
// Up to this k, AVX2's tile of three vectors wins: it has fewer rows to set up and store, and its
// panel stays in the L1 cache.
constexpr int64_t kMostShallowK = 128;
// Widening weights in the microkernel adds an instruction to twelve, and halves their bytes. That
// pays in the layers with few rows, which hold most of a model's weights.
constexpr int64_t kMostRowsToWidenWeights = 64;

// The variants exist for the tuner to try; the cost model never prefers them.
enum class Variant : uint8_t { kUsual, kOtherWidth, kOtherPanels, kOtherSplit };

// Picks the microkernel and the panels, whatever the dynamic sizes and the thread count.
DirectOptions ChooseOptions(const Problem& problem, const ConvGemmWork& work, Variant variant,
                            const Target& target) {
  ConvolutionParts parts = work.parts;
  parts.AssumeNominalSizes(problem);
  const DataType type = problem.input().type;
  // Packing for gemm_small_n is slow. Weights that are packed on every run need many rows to repay
  // it.
  constexpr int64_t kRowsThatRepayPacking = 1024;
  const bool may_use_small_n =
      type == DataType::kF32 &&
      (parts.whole().groups == 1 || parts.whole().group_out < kFewestColumnsToActivate) &&
      (work.PacksOnce(problem) || parts.At(0).output_pixels() >= kRowsThatRepayPacking);
  const bool is_centred = !IsFloat(type) && HasCentredWeights(problem);
  struct Candidate {
    DirectOptions options;
    double seconds;
  };
  std::vector<Candidate> candidates;
  const auto add = [&](const DirectOptions& options) {
    double seconds = 0;
    for (int64_t i = 0; i < parts.count(); ++i) {
      seconds += DirectConvolution(parts.At(i), options, 1).Seconds(target);
    }
    candidates.push_back({options, seconds});
  };
  for (const MicrokernelTable& ukernels : MicrokernelTables(target)) {
    DirectOptions options{.ukernels = &ukernels,
                          .input_type = problem.input().type,
                          .output_type = problem.output().type,
                          .splits_other_way = variant == Variant::kOtherSplit,
                          .is_arm = IsArm(target),
                          .working_bytes = RatesOf(target).working_bytes};
    if (type == DataType::kF16) options.gemm_type = GemmType::kF16;
    if (type == DataType::kBF16) options.gemm_type = GemmType::kBF16;
    if (!IsFloat(type)) {
      const bool has_int8 = ukernels.gemm_int8.max_nr_vectors > 0;
      const bool takes_bytes = has_int8 && is_centred;
      options.keeps_zero_points = !takes_bytes && ukernels.gemm_int16.max_nr_vectors == 0;
      options.gemm_type =
          takes_bytes || options.keeps_zero_points ? GemmType::kInt8 : GemmType::kInt16;
      options.widens_weights =
          !has_int8 && is_centred && parts.whole().output_pixels() <= kMostRowsToWidenWeights;
    }
    const bool is_other = variant == Variant::kOtherPanels;
    if (GemmMicrokernelOf(ukernels, options.gemm_type).max_nr_vectors == 3) {
      const bool is_shallow = parts.whole().taps() * parts.whole().group_in <= kMostShallowK;
      if (is_shallow != is_other) options.max_nr_vectors = 3;
    } else if (is_other) {
      options.max_nr_vectors = 2;
    }
    add(options);
    if (may_use_small_n && SmallNLanes(ukernels, parts.whole().group_out, options.is_arm) > 1) {
      options.small_n = true;
      add(options);
    }
    // Weights with zero points can stay bytes, at the price of summing each row.
    if (options.gemm_type == GemmType::kInt16 && ukernels.gemm_int8.max_nr_vectors > 0) {
      options.gemm_type = GemmType::kInt8;
      options.keeps_zero_points = true;
      add(options);
    }
  }
  const auto fastest = [&] {
    return std::ranges::min_element(candidates, {}, &Candidate::seconds);
  };
  if (variant == Variant::kOtherWidth) candidates.erase(fastest());
  return fastest()->options;
}

absl::StatusOr<double> EstimateConvGemm(const Problem& problem, Variant variant,
                                        const Target& target) {
  const bool is_float = IsFloat(problem.input().type);
  if (!is_float) STROP_RETURN_IF_ERROR(CheckInt8Gemm(problem));
  const ConvGemmWork work(problem);
  STROP_RETURN_IF_ERROR(work.Check(problem));
  if (problem.op->Computes(op::kConvTranspose)) {
    double phases = 1;
    for (const WindowAxis& axis : work.parts.whole().axes) {
      phases *= static_cast<double>(axis.stride);
    }
    if (phases > kMostPhases) return Unsupported("the strides are too large");
  }
  if (variant == Variant::kOtherSplit && target.threads == 1) {
    return Unsupported("it needs threads");
  }
  const DirectOptions options = ChooseOptions(problem, work, variant, target);
  const int threads = work.SplitsBatch(target.threads) ? 1 : target.threads;
  double seconds = 0;
  for (int64_t i = 0; i < work.parts.count(); ++i) {
    const ConvolutionShape shape = work.parts.At(i);
    if (shape.output_pixels() == 0) continue;
    const DirectConvolution part(shape, options, threads);
    STROP_RETURN_IF_ERROR(part.Check());
    seconds += part.Seconds(target);
    if (work.PacksOnce(problem)) continue;
    const double slowness = is_float ? 1 : 16;
    seconds += slowness * ReorderSeconds(static_cast<double>(part.packing().byte_size()), target);
  }
  return (seconds * static_cast<double>(work.batch) + MemorySeconds(problem.BytesMoved(), target)) *
         (variant == Variant::kUsual ? 1 : 1.05);
}

std::vector<uint32_t> FixedBias(const Problem& problem, const DirectConvolution& part,
                                const Bytes& packed) {
  if (IsVariable(problem, kBiasInput) || IsVariable(problem, kInputZeroPointInput)) return {};
  const Tensor zero_point = LoadIfPresent(problem, kInputZeroPointInput);
  std::vector<uint32_t> bias(part.padded_bias_count());
  part.PadBias(LoadIfPresent(problem, kBiasInput).data(),
               {.packed_weights = packed.data(),
                .input_zero_point = ZeroPointAt(zero_point.type(), zero_point.data())},
               bias.data());
  return bias;
}

CompiledKernel CompileConvGemm(const Problem& problem, Variant variant, const Target& target,
                               WeightCache& cache) {
  ConvGemmWork work(problem);
  const DirectOptions options = ChooseOptions(problem, work, variant, target);
  const int64_t groups = work.parts.whole().groups;
  const Panels panels(*options.ukernels, options.gemm_type, work.parts.whole().group_out);
  auto compiled = std::make_shared<CompiledConvGemm>(CompiledConvGemm{
      options, panels.columns, PreparedEpilogue(problem, groups, panels.columns, panels.padded)});
  if (IsInteger(options.gemm_type)) {
    const auto& steps = problem.params.Get<Requantization>();
    if (steps.multipliers.size() == 1) compiled->only_multiplier = steps.Scale(1, 0);
  }
  const bool packs_once = work.PacksOnce(problem);
  if (packs_once) {
    const Constant& weights = problem.input(kWeightsInput).constant;
    const Tensor zeros = LoadIfPresent(problem, kWeightZeroPointInput);
    work.parts.AssumeNominalSizes(problem);
    PackedParts all;
    for (int64_t i = 0; i < work.parts.count(); ++i) {
      const DirectConvolution part(work.parts.At(i), options, 1);
      const Bytes packed = part.packing().PackConstant(weights, zeros, cache);
      compiled->parts.push_back({part.packing(), packed, FixedBias(problem, part, packed)});
      all.Add(part.packing(), packed);
    }
    all.OfferFor(weights, zeros, cache);
  }
  return {.data = std::move(compiled),
          .packed_inputs = packs_once ? 1U << kWeightsInput : 0,
          .detail = options.ukernels->name};
}

struct BoundPart {
  DirectConvolution convolution;
  // Null unless they were made when compiling.
  const std::byte* packed_weights = nullptr;
  const uint32_t* fixed_bias = nullptr;
  bool packs_weights = true;
  bool pads_bias = false;
};

// Scratch memory holds packed weights, then a padded bias, then staged blocks. If threads split the
// batch, each has all three of its own.
struct BoundConvGemm {
  void RunMatrices(const KernelCall& call, Region matrices) const;
  void RunPartsTogether(const KernelCall& call, Region tasks) const;

  const PreparedEpilogue* epilogue;
  // Null unless the epilogue's own are for another number of columns.
  const float* multipliers = nullptr;
  // Null for a batch of one.
  const GemmShape* gemm = nullptr;
  absl::Span<const BoundPart> parts;
  bool activates_last = false;
  uint64_t bias_offset = 0;
  uint64_t stages_offset = 0;
  // From one worker's scratch memory to the next one's, if they split the batch or run the parts
  // together.
  uint64_t worker_step = 0;
};

// The steps of one part, for one matrix of the batch.
class PartSteps {
 public:
  PartSteps(const BoundConvGemm& whole, const BoundPart& part, int64_t matrix,
            uint64_t scratch_offset = 0)
      : whole_(&whole), part_(&part), scratch_offset_(scratch_offset) {
    if (matrix == 0) return;
    const GemmShape& gemm = *whole.gemm;
    const Dims at = IndexAt(matrix, gemm.batch);
    input_start_ = OffsetOf(at, gemm.a.batch);
    weights_start_ = OffsetOf(at, gemm.b.batch);
    output_start_ = matrix * gemm.m * gemm.n;
  }

  void Pack(const KernelCall& call, Region panels) const {
    const WeightPacking& packing = part_->convolution.packing();
    std::byte* packed = call.scratch + scratch_offset_;
    if (!IsInteger(packing.gemm_type)) {
      return packing.PackFloats(call.In(kWeightsInput) + weights_start_ * SizeOf(packing.gemm_type),
                                packed, panels);
    }
    const std::byte* zeros = call.In(kWeightZeroPointInput);
    packing.PackIntegers(call.input(kWeightsInput).type, call.In(kWeightsInput) + weights_start_,
                         zeros, zeros != nullptr ? call.input(kWeightZeroPointInput).count() : 0,
                         packed, panels);
  }

  void PadBias(const KernelCall& call, Region /*whole*/) const {
    part_->convolution.PadBias(call.In(kBiasInput), OperandsOf(call), PaddedBias(call));
  }

  void Multiply(const KernelCall& call, Region blocks) const {
    part_->convolution.Run(OperandsOf(call), blocks);
  }

 private:
  uint32_t* PaddedBias(const KernelCall& call) const {
    return reinterpret_cast<uint32_t*>(call.scratch + scratch_offset_ + whole_->bias_offset);
  }

  DirectConvolution::Operands OperandsOf(const KernelCall& call) const {
    std::byte* scratch = call.scratch + scratch_offset_;
    DirectConvolution::Operands operands{
        .input = call.In<char>(),
        .packed_weights = part_->packs_weights ? scratch : part_->packed_weights,
        .input_zero_point = ZeroPointAt(call.input().type, call.In(kInputZeroPointInput)),
        .epilogue = whole_->epilogue->For(call),
        .stages = scratch + whole_->stages_offset};
    Epilogue& epilogue = operands.epilogue;
    epilogue.bias = part_->pads_bias ? PaddedBias(call) : part_->fixed_bias;
    if (epilogue.bias == nullptr) epilogue.bias = call.In(kBiasInput);
    if (whole_->multipliers != nullptr) epilogue.multipliers = whole_->multipliers;
    if (whole_->activates_last) epilogue.floats.activation = {};
    if (output_start_ > 0) {
      operands.input += input_start_ * SizeOf(call.input().type);
      epilogue = Shifted(epilogue, output_start_ * SizeOf(call.output().type));
    }
    return operands;
  }

  const BoundConvGemm* whole_;
  const BoundPart* part_;
  uint64_t scratch_offset_;
  // In elements.
  int64_t input_start_ = 0;
  int64_t weights_start_ = 0;
  int64_t output_start_ = 0;
};

void BoundConvGemm::RunMatrices(const KernelCall& call, Region matrices) const {
  for (int64_t matrix = matrices.begin; matrix < matrices.end; ++matrix) {
    for (const BoundPart& part : parts) {
      const PartSteps steps(*this, part, matrix, matrices.worker * worker_step);
      steps.Pack(call, {0, part.convolution.packing().tasks(), 0});
      if (part.pads_bias) steps.PadBias(call, {});
      steps.Multiply(call, {0, part.convolution.tasks(), 0});
    }
  }
}

// A task is one of the first part's, and as large a share of each other part's. The phases of a
// transposed convolution then find their input, and the output's cache lines, still in the cache.
void BoundConvGemm::RunPartsTogether(const KernelCall& call, Region tasks) const {
  const int64_t count = parts.front().convolution.tasks();
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    for (const BoundPart& part : parts) {
      const int64_t own = part.convolution.tasks();
      const Region share = {task * own / count, (task + 1) * own / count, 0};
      if (share.begin == share.end) continue;
      PartSteps(*this, part, 0, tasks.worker * worker_step).Multiply(call, share);
    }
  }
}

// Whether the parts need no preparing, and their weights all fit the cache at once.
bool RunTogether(absl::Span<const BoundPart> parts, const DirectOptions& options) {
  uint64_t weight_bytes = 0;
  for (const BoundPart& part : parts) {
    if (part.packs_weights || part.pads_bias) return false;
    weight_bytes += part.convolution.packing().byte_size();
  }
  return parts.size() > 1 && std::cmp_less_equal(weight_bytes, options.working_bytes / 2);
}

void AddPartPhases(const BoundConvGemm& whole, const BoundPart& part, int64_t matrix,
                   Binder& binder) {
  const auto* steps = binder.New<PartSteps>(whole, part, matrix);
  const DirectConvolution& convolution = part.convolution;
  if (part.packs_weights) {
    const WeightPacking& packing = convolution.packing();
    binder.AddPhase<&PartSteps::Pack>(steps, packing.tasks(), packing.task_cost());
  }
  if (part.pads_bias) binder.AddPhase<&PartSteps::PadBias>(steps);
  binder.AddPhase<&PartSteps::Multiply>(steps, convolution.tasks(), convolution.task_cost());
}

struct OutputActivation {
  void Run(const KernelCall& call, Region region) const {
    float* results = call.Out<float>() + region.begin;
    ukernels->activate(activation, results, results, region.end - region.begin);
  }

  const MicrokernelTable* ukernels;
  ActivationArgs activation;
};

// Leaves out the parts that have no output.
absl::StatusOr<absl::Span<const BoundPart>> BindParts(const Problem& problem,
                                                      const ConvolutionParts& shapes, int threads,
                                                      Binder& binder) {
  const auto& compiled = binder.compiled<CompiledConvGemm>();
  const absl::Span<BoundPart> parts = binder.NewArray<BoundPart>(shapes.count());
  size_t count = 0;
  for (int64_t i = 0; i < shapes.count(); ++i) {
    const ConvolutionShape shape = shapes.At(i);
    if (shape.output_pixels() == 0) continue;
    BoundPart& part =
        *new (&parts[count++]) BoundPart{DirectConvolution(shape, compiled.options, threads)};
    STROP_RETURN_IF_ERROR(part.convolution.Check());
    part.convolution.Bind(binder);
    if (!compiled.parts.empty()) {
      const CompiledConvGemm::Part& packed = compiled.parts[i];
      // The padding of a transposed convolution may follow from its sizes, and decides the taps.
      const WeightPacking& needed = part.convolution.packing();
      if (needed.steps.start != packed.packing.steps.start ||
          needed.count() != packed.packing.count()) {
        return Unsupported("the weights were packed for other padding");
      }
      part.packs_weights = false;
      part.packed_weights = packed.weights.data();
      if (!packed.bias.empty()) part.fixed_bias = packed.bias.data();
    }
    part.pads_bias = part.fixed_bias == nullptr &&
                     !(problem.has_input(kBiasInput) && part.convolution.TakesBiasAsItIs());
  }
  return absl::Span<const BoundPart>(parts.data(), count);
}

void ReserveScratch(BoundConvGemm& whole, bool splits_batch, Binder& binder) {
  uint64_t weights = 0;
  uint64_t bias = 0;
  uint64_t stage = 0;
  for (const BoundPart& part : whole.parts) {
    const DirectConvolution& convolution = part.convolution;
    if (part.packs_weights) {
      weights = std::max(weights, AlignUp(convolution.packing().byte_size()));
    }
    if (part.pads_bias) bias = std::max(bias, AlignUp(4 * convolution.padded_bias_count()));
    stage = std::max(stage, convolution.stage_bytes());
  }
  whole.bias_offset = weights;
  whole.stages_offset = weights + bias;
  whole.worker_step = weights + bias + stage;
  binder.AddScratch(splits_batch ? binder.threads() * whole.worker_step
                                 : whole.stages_offset + binder.threads() * stage);
}

absl::Status BindConvGemm(const Problem& problem, Binder& binder) {
  const auto& compiled = binder.compiled<CompiledConvGemm>();
  const ConvGemmWork work(problem);
  STROP_RETURN_IF_ERROR(work.Check(problem));
  const bool splits_batch = work.SplitsBatch(binder.threads());
  BoundConvGemm& whole = *binder.Keep(BoundConvGemm{&compiled.epilogue});
  STROP_ASSIGN_OR_RETURN(
      whole.parts, BindParts(problem, work.parts, splits_batch ? 1 : binder.threads(), binder));
  ReserveScratch(whole, splits_batch, binder);

  const int64_t columns = work.parts.whole().group_out;
  if (columns != compiled.columns && compiled.epilogue.has_multipliers()) {
    if (!compiled.only_multiplier) return Unsupported("the multipliers are for other channels");
    const absl::Span<float> multipliers =
        binder.NewArray<float>(whole.parts.front().convolution.padded_bias_count());
    std::ranges::fill(multipliers, *compiled.only_multiplier);
    whole.multipliers = multipliers.data();
  }

  if (work.batch > 1) whole.gemm = binder.Keep(*work.matrices);
  if (splits_batch) {
    const GemmShape& gemm = *whole.gemm;
    binder.AddPhase<&BoundConvGemm::RunMatrices>(&whole, work.batch,
                                                 (gemm.m + 8) * gemm.k * CeilDivide(gemm.n, 16));
  } else if (RunTogether(whole.parts, compiled.options)) {
    const DirectConvolution& first = whole.parts.front().convolution;
    binder.AddPhase<&BoundConvGemm::RunPartsTogether>(&whole, first.tasks(),
                                                      first.task_cost() * std::ssize(whole.parts));
  } else {
    for (int64_t matrix = 0; matrix < work.batch; ++matrix) {
      for (const BoundPart& part : whole.parts) AddPartPhases(whole, part, matrix, binder);
    }
  }

  const ActivationArgs& activation = compiled.epilogue.activation();
  if (columns < kFewestColumnsToActivate && activation.kind != ActivationKind::kNone &&
      problem.output().type == DataType::kF32) {
    whole.activates_last = true;
    if (AddSlopesPhase(problem, binder)) return absl::OkStatus();
    binder.AddPhase<&OutputActivation::Run>(
        binder.Keep(OutputActivation{&WidestMicrokernels(binder.target()), activation}),
        problem.output().count(), 1);
  }
  return absl::OkStatus();
}

// A residual is read at the output's offsets, and a separate activation takes a dense output.
bool TakesOutputPitch(const Problem& problem) {
  return IsConvolution(*problem.op) && !problem.has_input(kResidualInput) &&
         problem.output().dims[1] >=
             kFewestColumnsToActivate * problem.params.Get<ConvGeometry>().group;
}

// `floats` is the type of Conv, ConvTranspose, Gemm and MatMul. float32 brings the quantized forms.
template <Variant kVariant>
void AddConvGemmVariant(KernelList& kernels, absl::string_view variant,
                        DataType floats = DataType::kF32, Features features = 0) {
  const auto estimate = [](const Problem& problem, const Target& target) {
    return EstimateConvGemm(problem, kVariant, target);
  };
  const auto compile = [](const Problem& problem, const Target& target, WeightCache& cache) {
    return absl::StatusOr<CompiledKernel>(CompileConvGemm(problem, kVariant, target, cache));
  };
  const auto add = [&](OpId op, TypeSet types, LayoutKinds layouts) {
    kernels.push_back({.op = op,
                       .variant = variant,
                       .types = types,
                       .features = features,
                       .layouts = layouts,
                       .estimate = estimate,
                       .compile = compile,
                       .bind = BindConvGemm,
                       .in_place_input = kResidualInput,
                       .band_multiple = 1,
                       .takes_output_pitch = TakesOutputPitch});
  };
  constexpr LayoutKinds kChannelsLast = {.plain = false, .channels_last = true};
  add(op::kConv, {floats}, {.plain = false, .channels_last = true, .reads_plain = true});
  add(op::kConvTranspose, {floats}, kChannelsLast);
  add(op::kGemm, {floats}, {});
  add(op::kMatMul, {floats}, {});
  if (floats != DataType::kF32) return;
  add(op::kQuantizedConv, kByteTypes, kChannelsLast);
  add(op::kQuantizedConvTranspose, kByteTypes, kChannelsLast);
  add(op::kQuantizedMatMul, kByteTypes, {});
}

}  // namespace

ConvGemmWork::ConvGemmWork(const Problem& problem)
    : matrices(IsConvolution(*problem.op) ? std::nullopt : std::optional(GemmShape::Of(problem))),
      parts(matrices ? ConvolutionParts(*matrices) : ConvolutionParts(problem)),
      batch(matrices ? ElementCount(matrices->batch) : 1) {}

absl::Status ConvGemmWork::Check(const Problem& problem) const {
  if (matrices) {
    const GemmShape& gemm = *matrices;
    if (gemm.alpha != 1) return Unsupported("alpha is not 1");
    if (gemm.a.column != 1 && gemm.m > 1 && gemm.k > 1) {
      return Unsupported("the first matrix is transposed");
    }
    if (problem.has_input(kBiasInput) &&
        (gemm.beta != 1 || gemm.bias.row != 0 || problem.input(kBiasInput).count() != gemm.n)) {
      return Unsupported("the bias is not one unscaled number per column");
    }
  } else if (problem.input().dims[1] > kMostPlainChannels &&
             problem.input().layout != problem.output().layout) {
    return Unsupported("a plain input may have at most ", kMostPlainChannels, " channels");
  }
  return absl::OkStatus();
}

bool ConvGemmWork::PacksOnce(const Problem& problem) const {
  return batch == 1 && !IsVariable(problem, kWeightsInput) &&
         !IsVariable(problem, kWeightZeroPointInput);
}

void AddConvGemmKernels(KernelList& kernels) {
  AddConvGemmVariant<Variant::kUsual>(kernels, "direct");
  // Only from AVX2 on does a CPU have a second vector width.
  AddConvGemmVariant<Variant::kOtherWidth>(kernels, "direct_other_width", DataType::kF32,
                                           feature::kAvx2);
  AddConvGemmVariant<Variant::kOtherPanels>(kernels, "direct_other_panels");
  AddConvGemmVariant<Variant::kOtherSplit>(kernels, "direct_other_split");
}

void AddHalfProductKernels(KernelList& kernels) {
  AddConvGemmVariant<Variant::kUsual>(kernels, "direct_f16", DataType::kF16, feature::kNeonFp16);
  AddConvGemmVariant<Variant::kUsual>(kernels, "direct_bf16", DataType::kBF16, feature::kNeonBf16);
  AddHalfDepthwiseKernel(kernels);
}

}  // namespace strop::simd
