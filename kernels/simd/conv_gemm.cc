// Conv, ConvTranspose, Gemm and MatMul, in float32 and 8 bits. DirectConvolution runs them all on
// the GEMM microkernels; this file picks the instruction set, packs the weights and walks the
// batch.
#include <algorithm>

#include "absl/strings/escaping.h"

#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/direct_convolution.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"
#include "schema/ops/window.h"

namespace strop::simd {
namespace {

// A planar (NCHW) input is interleaved while it is staged, which pays only for the colour channels
// of a network's first layer.
constexpr int64_t kMostPlainChannels = 4;
constexpr int64_t kFewestColumnsToActivate = 8;
static_assert(kFewestColumnsToActivate > kMaxSmallN);
constexpr int64_t kMostPhases = 256;
constexpr double kMostStagedBytes = 1 << 26;

// The variants exist for the tuner to try; the cost model never prefers them.
enum class Variant : uint8_t { kUsual, kOtherWidth, kNarrowPanels, kOtherSplit };

bool IsGemmOrMatMul(const Problem& problem) { return !IsConvolution(*problem.op); }

bool IsVariable(const Problem& problem, size_t input) {
  return problem.has_input(input) && !problem.input(input).constant;
}

bool HasFixedWeights(const Problem& problem) {
  return !IsVariable(problem, kWeightsInput) && !IsVariable(problem, kWeightZeroPointInput);
}

absl::StatusOr<std::vector<ConvolutionShape>> ShapesOf(const Problem& problem) {
  if (IsGemmOrMatMul(problem)) {
    const GemmShape gemm = GemmShape::Of(problem);
    if (gemm.alpha != 1) return Unsupported("alpha is not 1");
    if (gemm.a.column != 1 && gemm.m > 1 && gemm.k > 1) {
      return Unsupported("the first matrix is transposed");
    }
    if (problem.has_input(kBiasInput) &&
        (gemm.beta != 1 || gemm.bias.row != 0 || problem.input(kBiasInput).count() != gemm.n)) {
      return Unsupported("the bias is not one unscaled number per column");
    }
    return std::vector{ConvolutionShape::OfGemm(gemm)};
  }
  if (problem.input().layout != problem.output().layout &&
      problem.input().dims[1] > kMostPlainChannels) {
    return Unsupported("a plain input may have at most ", kMostPlainChannels, " channels");
  }
  if (!problem.op->Computes(op::kConvTranspose)) {
    return std::vector{ConvolutionShape::OfConvolution(problem)};
  }
  double phases = 1;
  for (const WindowAxis& axis : Window::Of(problem).axes)
    phases *= static_cast<double>(axis.stride);
  if (phases > kMostPhases) return Unsupported("the strides are too large");
  return ConvolutionShape::OfTransposed(problem);
}

// How to run one index of a problem's batch: a single convolution, or one for each phase of a
// transposed one.
struct ConvGemmPlan {
  std::vector<DirectConvolution> parts;
  const MicrokernelTable* ukernels = nullptr;
  double seconds = 0;
};

// Whether threads take whole matrices of the batch. If there are too few to balance, threads split
// each matrix instead.
bool SplitsBatch(int64_t count) { return count > 1 && (count % ThreadCount() == 0 || count > 8); }

int64_t BatchCount(const Problem& problem) {
  return IsGemmOrMatMul(problem) ? ElementCount(GemmShape::Of(problem).batch) : 1;
}

absl::StatusOr<ConvGemmPlan> PlanConvGemm(const Problem& problem, Variant variant) {
  const bool is_float = IsFloat(problem.input().type);
  if (!is_float) STROP_RETURN_IF_ERROR(CheckInt8Gemm(problem));
  STROP_ASSIGN_OR_RETURN(const std::vector<ConvolutionShape> shapes, ShapesOf(problem));
  if (variant == Variant::kOtherSplit && ThreadCount() == 1) return Unsupported("it needs threads");
  const ThreadScope scope(SplitsBatch(BatchCount(problem)) ? 1 : ThreadCount());
  // Packing for gemm_small_n is slow. Weights that are packed on every run need many rows to repay
  // it.
  constexpr int64_t kRowsThatRepayPacking = 1024;
  const bool may_use_small_n = is_float && shapes.front().group_out <= kMaxSmallN &&
                               ((HasFixedWeights(problem) && BatchCount(problem) == 1) ||
                                shapes.front().output_pixels() >= kRowsThatRepayPacking);
  std::vector<ConvGemmPlan> plans;
  for (const MicrokernelTable& ukernels : MicrokernelTables()) {
    DirectOptions options{.ukernels = &ukernels,
                          .input_type = problem.input().type,
                          .output_type = problem.output().type,
                          .splits_other_way = variant == Variant::kOtherSplit};
    if (!is_float) {
      const bool takes_bytes = ukernels.gemm_int8.run != nullptr && HasCentredWeights(problem);
      options.gemm_type = takes_bytes ? GemmType::kInt8 : GemmType::kInt16;
    }
    if (variant == Variant::kNarrowPanels) {
      options.max_nr_vectors =
          GemmMicrokernelOf(ukernels, options.gemm_type).max_nr_vectors == 3 ? 3 : 2;
    }
    for (const bool small_n : {false, true}) {
      if (small_n && !may_use_small_n) break;
      options.small_n = small_n;
      ConvGemmPlan& plan = plans.emplace_back(ConvGemmPlan{.ukernels = &ukernels});
      for (const ConvolutionShape& shape : shapes) {
        const DirectConvolution& part = plan.parts.emplace_back(shape, options);
        if (part.staged_bytes() > kMostStagedBytes) return Unsupported("the window is too wide");
        plan.seconds += part.Seconds();
      }
    }
  }
  const auto fastest = [&] { return std::ranges::min_element(plans, {}, &ConvGemmPlan::seconds); };
  if (variant == Variant::kOtherWidth) plans.erase(fastest());
  return std::move(*fastest());
}

template <Variant kVariant>
absl::StatusOr<double> EstimateConvGemm(const Problem& problem) {
  STROP_ASSIGN_OR_RETURN(const ConvGemmPlan plan, PlanConvGemm(problem, kVariant));
  const int64_t batch = BatchCount(problem);
  double seconds = plan.seconds;
  for (const DirectConvolution& part : plan.parts) {
    if (batch == 1 && HasFixedWeights(problem)) break;
    const double slowness = IsFloat(problem.input().type) ? 1 : 16;
    seconds += slowness * ReorderSeconds(static_cast<double>(part.packing().byte_size()));
  }
  return (seconds * static_cast<double>(batch) + MemorySeconds(problem.BytesMoved())) *
         (kVariant == Variant::kUsual ? 1 : 1.05);
}

class ConvGemmKernel {
 public:
  ConvGemmKernel(const Problem& problem, ConvGemmPlan plan, WeightCache& cache)
      : parts_(std::move(plan.parts)),
        epilogue_(problem, packing().groups, packing().panels.columns, packing().panels.padded),
        matrices_(IsGemmOrMatMul(problem) ? GemmShape::Of(problem) : GemmShape()),
        batch_(ElementCount(matrices_.batch)),
        splits_batch_(SplitsBatch(batch_)) {
    const bool packs_once = batch_ == 1 && HasFixedWeights(problem);
    const Tensor zeros = packs_once && problem.has_input(kWeightZeroPointInput)
                             ? problem.input(kWeightZeroPointInput).constant.Load()
                             : Tensor();
    PackedParts all;
    for (DirectConvolution& part : parts_) {
      part.Prepare();
      work_bytes_ = std::max(work_bytes_, part.scratch_bytes());
      if (packs_once) {
        packed_.push_back(PackOnce(problem, part.packing(), zeros, cache));
        all.Add(part.packing(), packed_.back());
        FixBias(problem, part);
      } else {
        weight_bytes_ = std::max(weight_bytes_, AlignUp(part.packing().byte_size()));
      }
    }
    if (packs_once) all.OfferFor(problem.input(kWeightsInput).constant, zeros, cache);
  }

  bool has_packed_weights() const { return !packed_.empty(); }
  uint64_t scratch_bytes() const {
    return (work_bytes_ + weight_bytes_) * (splits_batch_ ? ThreadCount() : 1);
  }

  void Run(const KernelCall& call) const {
    RunBatch(call);
    if (!activates_last()) return;
    const ActivationArgs activation = epilogue_.For(call).floats.activation;
    if (activation.kind == ActivationKind::kNone) return;
    ParallelFor(call.output().count(), 1, [&](Share share) {
      float* results = call.Out<float>() + share.begin;
      WidestMicrokernels().activate(activation, results, results, share.end - share.begin);
    });
  }

 private:
  // Whether the activation is a pass of its own over the whole output. Applied to each row of so
  // few columns, it would leave most lanes idle.
  bool activates_last() const { return packing().panels.columns < kFewestColumnsToActivate; }

  void RunBatch(const KernelCall& call) const {
    if (!splits_batch_) {
      for (int64_t i = 0; i < batch_; ++i) RunOne(call, i, call.scratch);
      return;
    }
    const int64_t cost = (matrices_.m + 8) * matrices_.k * CeilDivide(matrices_.n, 16);
    ParallelFor(batch_, cost, [&](Share share) {
      std::byte* scratch = call.scratch + share.worker * (work_bytes_ + weight_bytes_);
      for (int64_t i = share.begin; i < share.end; ++i) RunOne(call, i, scratch);
    });
  }

  const WeightPacking& packing() const { return parts_.front().packing(); }

  static void Pack(const Problem& problem, const WeightPacking& packing, const void* weights,
                   const void* zero_points, std::byte* packed) {
    if (packing.gemm_type == GemmType::kF32) {
      return packing.PackFloats(static_cast<const float*>(weights), packed);
    }
    packing.PackIntegers(problem.input(kWeightsInput).type, weights, zero_points,
                         zero_points != nullptr ? problem.input(kWeightZeroPointInput).count() : 0,
                         packed);
  }

  static Bytes PackOnce(const Problem& problem, const WeightPacking& packing, const Tensor& zeros,
                        WeightCache& cache) {
    return cache.Pack(
        problem.input(kWeightsInput).constant,
        absl::StrCat(packing.Key(), " ", absl::BytesToHexString(zeros.bytes().view())),
        packing.byte_size(), [&](const Tensor& weights, std::byte* packed) {
          Pack(problem, packing, weights.data(), zeros.data(), packed);
        });
  }

  void FixBias(const Problem& problem, const DirectConvolution& part) {
    if (IsVariable(problem, kBiasInput) || IsVariable(problem, kInputZeroPointInput)) return;
    const auto load = [&](size_t input) {
      return problem.has_input(input) ? std::optional(problem.input(input).constant.Load())
                                      : std::nullopt;
    };
    const std::optional<Tensor> bias = load(kBiasInput);
    const std::optional<Tensor> zero_point = load(kInputZeroPointInput);
    biases_.push_back(
        part.FixedBias({.packed_weights = packed_.back().data(),
                        .bias = bias ? bias->data() : nullptr,
                        .input_zero_point =
                            zero_point ? ZeroPointAt(zero_point->type(), zero_point->data()) : 0}));
  }

  void RunOne(const KernelCall& call, int64_t index, std::byte* scratch) const {
    DirectConvolution::Operands operands{
        .input = call.In<char>(),
        .packed_weights = scratch,
        .bias = call.In(kBiasInput),
        .input_zero_point = ZeroPointAt(call.input().type, call.In(kInputZeroPointInput)),
        .epilogue = epilogue_.For(call),
        .scratch = scratch + weight_bytes_};
    if (activates_last()) operands.epilogue.floats.activation = {};
    const std::byte* weights = call.In(kWeightsInput);
    if (index > 0) {
      const Dims at = IndexAt(index, matrices_.batch);
      operands.input += OffsetOf(at, matrices_.a.batch) * SizeOf(call.input().type);
      weights += OffsetOf(at, matrices_.b.batch) * SizeOf(call.input(kWeightsInput).type);
      operands.epilogue = Shifted(operands.epilogue,
                                  index * matrices_.m * matrices_.n * SizeOf(call.output().type));
    }
    for (size_t part = 0; part < parts_.size(); ++part) {
      if (has_packed_weights()) {
        operands.packed_weights = packed_[part].data();
      } else {
        Pack(call.problem, parts_[part].packing(), weights, call.In(kWeightZeroPointInput),
             scratch);
      }
      operands.bias_is_fixed = !biases_.empty();
      if (operands.bias_is_fixed) operands.bias = biases_[part].data();
      parts_[part].Run(operands);
    }
  }

  std::vector<DirectConvolution> parts_;
  PreparedEpilogue epilogue_;
  GemmShape matrices_;
  int64_t batch_;
  bool splits_batch_;
  // Packed weights for each of `parts_`. If empty, the weights are packed into scratch memory on
  // every run.
  std::vector<Bytes> packed_;
  // The FixedBias of each of `parts_`. Empty unless it is the same on every run.
  std::vector<std::vector<uint32_t>> biases_;
  uint64_t weight_bytes_ = 0;
  uint64_t work_bytes_ = 0;
};

template <Variant kVariant>
absl::StatusOr<Kernel> PrepareConvGemm(const Problem& problem, WeightCache& cache) {
  STROP_ASSIGN_OR_RETURN(ConvGemmPlan plan, PlanConvGemm(problem, kVariant));
  const char* isa_name = plan.ukernels->name;
  const auto kernel = std::make_shared<const ConvGemmKernel>(problem, std::move(plan), cache);
  const bool sums_in_place = problem.has_input(kResidualInput);
  return Kernel{.run =
                    [kernel](const KernelCall& call) {
                      kernel->Run(call);
                      return absl::OkStatus();
                    },
                .scratch_bytes = kernel->scratch_bytes(),
                .packed_inputs = kernel->has_packed_weights() ? 1U << kWeightsInput : 0,
                .in_place_input = sums_in_place ? kResidualInput : -1,
                .detail = isa_name};
}

template <Variant kVariant>
void AddConvGemmVariant(KernelList& kernels, absl::string_view variant) {
  const auto add = [&](OpId op, TypeSet types, LayoutKinds layouts) {
    kernels.push_back({.op = op,
                       .variant = variant,
                       .types = types,
                       // Only from AVX2 on does a CPU have a second vector width.
                       .isa = kVariant == Variant::kOtherWidth ? Isa::kAvx2 : Isa::kBaseline,
                       .layouts = layouts,
                       .estimate = EstimateConvGemm<kVariant>,
                       .prepare = PrepareConvGemm<kVariant>});
  };
  constexpr LayoutKinds kChannelsLast = {.plain = false, .channels_last = true};
  add(op::kConv, {DataType::kF32}, {.plain = false, .channels_last = true, .reads_plain = true});
  add(op::kConvTranspose, {DataType::kF32}, kChannelsLast);
  add(op::kGemm, {DataType::kF32}, {});
  add(op::kMatMul, {DataType::kF32}, {});
  add(op::kQuantizedConv, kByteTypes, kChannelsLast);
  add(op::kQuantizedConvTranspose, kByteTypes, kChannelsLast);
  add(op::kQuantizedMatMul, kByteTypes, {});
}

}  // namespace

void AddConvGemmKernels(KernelList& kernels) {
  AddConvGemmVariant<Variant::kUsual>(kernels, "direct");
  AddConvGemmVariant<Variant::kOtherWidth>(kernels, "direct_other_width");
  AddConvGemmVariant<Variant::kNarrowPanels>(kernels, "direct_other_panels");
  AddConvGemmVariant<Variant::kOtherSplit>(kernels, "direct_other_split");
}

}  // namespace strop::simd
