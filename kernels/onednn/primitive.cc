#include "kernels/onednn/primitive.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>

#include "absl/strings/match.h"

#include "kernels/common/channel_slopes.h"
#include "kernels/common/float_conversion.h"
#include "kernels/common/widened.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/thread_team.h"
#include "kernels/core/weight_cache.h"
#include "kernels/onednn/exact/activation.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/ops/matrix.h"

namespace strop::onednn {
namespace {

// What it costs to start a primitive, and the least work that repays starting a team for it.
constexpr double kLaunchSeconds = 1.5e-6;
constexpr double kLeastSecondsForTeam = 4e-6;
// What it costs to generate code for a new size.
constexpr double kGenerationSeconds = 200e-6;

// A primitive must run with the thread count that it was described under.
int ThreadsFor(const Problem& problem, const Target& target) {
  if (UsualSeconds(problem, Backend::kOneDnn, target) < kLeastSecondsForTeam) return 1;
  return std::min(target.threads, LargestTeamSize());
}

// oneDNN's kernels address a tensor with 32-bit offsets.
bool IsTooLarge(const Operand& operand) {
  return operand.present && operand.byte_size() > std::numeric_limits<int32_t>::max();
}

memory::data_type ElementTypeOf(DataType type) {
  switch (type) {
    case DataType::kBF16:
      return memory::data_type::bf16;
    case DataType::kU8:
      return memory::data_type::u8;
    case DataType::kI8:
      return memory::data_type::s8;
    case DataType::kI32:
      return memory::data_type::s32;
    default:
      return memory::data_type::f32;
  }
}

// How many times faster than AVX-512 AMX multiplies bytes or bf16; 1 where oneDNN does not use it.
// Its peak is 8 times VNNI's and 16 times AVX512-BF16's, but loading the tiles bounds it.
double GainFromAmx(const Problem& problem, const Target& target) {
  constexpr double kGainOnFullTiles = 4;
  // A tile has 16 rows of 64 bytes.
  constexpr int64_t kTileRows = 16;
  const int64_t tile_depth = 64 / static_cast<int64_t>(SizeOf(problem.input().type));
  if (!target.Has(feature::kAmx) || !problem.has_input(kWeightsInput)) return 1;
  int64_t rows = 0;
  int64_t depth = 0;
  if (IsConvolution(*problem.op)) {
    const Operand& input = problem.input();
    if (input.layout != Layout::ChannelsLast(input.rank())) return 1;
    rows = problem.output().count() / problem.output().dims[1];
    depth = input.dims[1] / problem.params.Get<ConvGeometry>().group;
  } else {
    const GemmShape shape = GemmShape::Of(problem);
    rows = shape.m;
    depth = shape.k;
  }
  const auto filled = [](int64_t size, int64_t tile) {
    return static_cast<double>(size) / static_cast<double>(CeilDivide(size, tile) * tile);
  };
  return std::max(1.0, kGainOnFullTiles * filled(rows, kTileRows) * filled(depth, tile_depth));
}

// Speed relative to float32. VNNI multiplies four bytes in one instruction, and AVX512-BF16 a pair
// of bf16 numbers; without it, oneDNN emulates that with several.
double RelativeRate(const Problem& problem, const Target& target) {
  const DataType type = problem.input().type;
  if (type == DataType::kF32) return 1;
  const double by_vectors = type != DataType::kBF16            ? 4
                            : target.Has(feature::kAvx512Bf16) ? 2
                                                               : 0.5;
  return by_vectors * GainFromAmx(problem, target);
}

Activation ActivationOf(const Problem& problem) {
  return problem.op->has_epilogue() ? problem.params.Get<Activation>() : Activation();
}

bool HasDynamicDepth(const Problem& gemm) {
  const auto* params = gemm.params.Find<GemmParams>();
  const Operand& a = gemm.input();
  return !gemm.input(kWeightsInput).constant &&
         a.IsDynamic(params != nullptr && params->trans_a ? 0 : a.rank() - 1);
}

// oneDNN multiplies bf16 numbers in pairs. It fills an odd one up with a copy or a neighbour, and a
// zero weight, through which a NaN or an infinity would spread. So such a GEMM runs in float32,
// as does one whose depth may change.
bool MustWiden(const Problem& problem) {
  if (problem.input().type != DataType::kBF16 || !problem.op->has_epilogue()) return false;
  if (!IsConvolution(*problem.op)) {
    return HasDynamicDepth(problem) || GemmShape::Of(problem).k % 2 != 0;
  }
  const int64_t depth = problem.input().dims[1] / problem.params.Get<ConvGeometry>().group;
  return depth % 2 != 0 && !IsDepthwise(problem);
}

enum Argument : uint8_t { kSource, kWeights, kBias, kResult, kScratch, kArgumentCount };
constexpr std::array<int, kArgumentCount> kArgumentIds = {
    DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};

absl::Status StatusOf(const dnnl::error& error) {
  return {error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("oneDNN ", error.what())};
}

// `describe`, with the checks that all kernels share. Call it under the primitive's ThreadScope.
absl::StatusOr<Description> DescribeUsable(Describer describe, const Problem& problem,
                                           const Target& target,
                                           const memory::desc* packed = nullptr) try {
  if (!target.is_host) return Unsupported("oneDNN generates code only for this machine");
  if (std::ranges::any_of(problem.inputs, IsTooLarge) || IsTooLarge(SumsOf(problem))) {
    return Unsupported("a tensor is larger than 2 GiB");
  }
  STROP_ASSIGN_OR_RETURN(Description description, describe(problem, target, packed));
  if (!description.primitive) return Unsupported("oneDNN has no implementation");
  const absl::string_view implementation = description.primitive.impl_info_str();
  if (absl::StrContains(implementation, "ref")) {
    return Unsupported("oneDNN has only a reference implementation, ", implementation);
  }
  return description;
} catch (const dnnl::error& error) {
  return Unsupported("oneDNN ", error.what());
}

absl::StatusOr<double> RunSeconds(Describer describe, const Problem& problem,
                                  const Target& target) {
  const ThreadScope scope(ThreadsFor(problem, target));
  STROP_ASSIGN_OR_RETURN(const Description description, DescribeUsable(describe, problem, target));
  const double peak = PeakOperationsPerSecond(target) * RelativeRate(problem, target);
  const double activating =
      ActivationOf(problem)
          ? MemorySeconds(static_cast<double>(SumsOf(problem).byte_size()), target)
          : 0;
  return kLaunchSeconds + Seconds(problem, description.efficiency * peak, target) + activating;
}

// The code for one set of sizes and one thread count.
struct SizedPrimitive {
  SizedPrimitive(const dnnl::primitive_desc& pd, const Problem& problem, int threads)
      : code(pd),
        descs{pd.src_desc(), pd.weights_desc(0), pd.weights_desc(1), pd.dst_desc(),
              pd.scratchpad_desc()},
        output_dims(problem.output().dims),
        threads(threads) {
    for (const Operand& input : problem.inputs) input_dims.push_back(input.dims);
  }

  bool HasSizesOf(const Problem& problem) const {
    return output_dims == problem.output().dims &&
           std::ranges::equal(input_dims, problem.inputs, {}, {}, &Operand::dims);
  }

  dnnl::primitive code;
  std::array<memory::desc, kArgumentCount> descs;
  std::vector<Dims> input_dims;
  Dims output_dims;
  int threads;
};

using SharedPrimitive = std::shared_ptr<const SizedPrimitive>;

struct CompiledPrimitive {
  Describer describe = nullptr;
  // For the problem that was compiled.
  SharedPrimitive example;
  // In the example's format. Empty if it reads the weights as they lie in the model.
  Bytes packed;
};

// Unsupported unless it can read the weights as they were compiled.
absl::StatusOr<SharedPrimitive> NewPrimitive(const CompiledPrimitive& compiled,
                                             const Problem& problem, const Target& target) {
  const int threads = ThreadsFor(problem, target);
  const ThreadScope scope(threads);
  const memory::desc& format = compiled.example->descs[kWeights];
  const auto fits = [&](const Description& description) {
    return !problem.has_input(kWeightsInput) || !problem.input(kWeightsInput).constant ||
           description.primitive.weights_desc(0) ==
               (compiled.packed.data() != nullptr ? format : description.plain_weights);
  };
  // A free choice comes first, since some implementations take no other.
  absl::StatusOr<Description> description = DescribeUsable(compiled.describe, problem, target);
  if (description.ok() && !fits(*description)) {
    description = DescribeUsable(compiled.describe, problem, target, &format);
  }
  STROP_RETURN_IF_ERROR(description.status());
  if (!fits(*description)) return Unsupported("oneDNN wants the weights in another format");
  return std::make_shared<const SizedPrimitive>(description->primitive, problem, threads);
}

// oneDNN's memory objects hold pointers, so each session needs its own.
class PrimitiveState {
 public:
  const SizedPrimitive& primitive() const { return *primitive_; }

  absl::Status Update(const CompiledPrimitive& compiled, const Problem& problem,
                      const Target& target) {
    const int threads = ThreadsFor(problem, target);
    const auto suits = [&](const SharedPrimitive& primitive) {
      return primitive->threads == threads && primitive->HasSizesOf(problem);
    };
    if (example_ == compiled.example && suits(primitive_)) return absl::OkStatus();
    absl::StatusOr<SharedPrimitive> next = compiled.example;
    if (!suits(compiled.example)) next = NewPrimitive(compiled, problem, target);
    // The compiled sizes always work, if need be with the thread count that they were compiled for.
    if (!next.ok() && !compiled.example->HasSizesOf(problem)) return next.status();
    example_ = nullptr;  // In case what follows throws.
    primitive_ = next.value_or(compiled.example);
    arguments_.clear();
    for (int i = 0; i < kArgumentCount; ++i) {
      const memory::desc& desc = primitive_->descs[i];
      memories_[i] = desc.get_size() == 0 ? memory() : memory(desc, Engine(), nullptr);
      if (memories_[i]) arguments_.push_back({kArgumentIds[i], memories_[i].get()});
    }
    example_ = compiled.example;
    return absl::OkStatus();
  }

  absl::Status Execute(const std::array<const void*, kArgumentCount>& pointers) {
    for (int i = 0; i < kArgumentCount; ++i) {
      if (memories_[i])
        dnnl_memory_set_data_handle(memories_[i].get(), const_cast<void*>(pointers[i]));
    }
    // The C call, because the C++ one allocates and throws.
    const dnnl_status_t status =
        dnnl_primitive_execute(primitive_->code.get(), stream_.get(),
                               static_cast<int>(arguments_.size()), arguments_.data());
    if (status == dnnl_success) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("oneDNN failed with status ", static_cast<int>(status)));
  }

 private:
  // Tells which compilation `primitive_` belongs to.
  SharedPrimitive example_;
  SharedPrimitive primitive_;
  dnnl::stream stream_{Engine()};
  std::array<memory, kArgumentCount> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

struct PrimitiveCall {
  PrimitiveState* state;
  const void* packed;
  // Offsets into scratch memory. The sums are there only if a bf16 result is summed in float32.
  uint64_t scratchpad_offset;
  std::optional<uint64_t> sums_offset;
  std::optional<uint64_t> skip_flag_offset;

  // The sum post-op adds to what the sums already hold.
  void StartFromResidual(const KernelCall& call, Region elements) const {
    const DataType type = call.output().type;
    const int64_t count = elements.end - elements.begin;
    const uint64_t start = elements.begin * SizeOf(type);
    const std::byte* residual = call.In(kResidualInput) + start;
    if (sums_offset) {
      auto* sums = reinterpret_cast<float*>(call.scratch + *sums_offset);
      ConvertFloats(type, residual, DataType::kF32, sums + elements.begin, count);
    } else if (residual != call.Out() + start) {
      std::memcpy(call.Out() + start, residual, count * SizeOf(type));
    }
  }

  absl::Status Run(const KernelCall& call, Region /*whole*/) const {
    absl::Status status;
    if (skip_flag_offset && call.scratch[*skip_flag_offset] != std::byte{0}) return status;
    const auto execute = [&] {
      status = state->Execute({call.In(), packed != nullptr ? packed : call.In(kWeightsInput),
                               call.In(kBiasInput),
                               sums_offset ? call.scratch + *sums_offset : call.Out(),
                               call.scratch + scratchpad_offset});
    };
    const int threads = state->primitive().threads;
    const ThreadScope scope(threads);
    if (threads == 1) {
      execute();
    } else {
      WithWholeTeams(threads, execute);
    }
    return status;
  }
};

void Reorder(const memory::desc& from_format, const void* source, const memory::desc& to_format,
             void* target) {
  memory from(from_format, Engine(), const_cast<void*>(source));
  memory to(to_format, Engine(), target);
  dnnl::stream stream(Engine());
  WithWholeTeams(ThreadCount(), [&] { dnnl::reorder(from, to).execute(stream, from, to); });
  stream.wait();
}

Bytes PackWeights(const Constant& weights, const memory::desc& plain, const memory::desc& wanted,
                  WeightCache& cache) {
  const std::string format = absl::StrCat(FormatKey(plain), " to ", FormatKey(wanted));
  Bytes packed = cache.Pack(
      weights, format, wanted.get_size(),
      [&](const Tensor& tensor, std::byte* out) { Reorder(plain, tensor.data(), wanted, out); });
  cache.OfferUnpacker(weights, [=](absl::Span<const Tensor> /*none*/, Tensor& result) {
    const ThreadScope alone(1);
    Reorder(wanted, packed.data(), plain, result.mutable_data());
  });
  return packed;
}

}  // namespace

absl::StatusOr<double> EstimateWith(Describer describe, const Problem& problem,
                                    const Target& target) {
  if (MustWiden(problem)) {
    STROP_ASSIGN_OR_RETURN(const double seconds, RunSeconds(describe, InFloat32(problem), target));
    return seconds + WideningSeconds(problem, target);
  }
  STROP_ASSIGN_OR_RETURN(const double seconds, RunSeconds(describe, problem, target));
  // For float32 there are other kernels as quick, which take a new size at no cost.
  const bool regenerates = problem.input().type == DataType::kF32 && problem.is_dynamic();
  return seconds + (regenerates ? kGenerationSeconds : 0);
}

absl::StatusOr<CompiledKernel> CompileWith(Describer describe, const KernelDef& float32,
                                           const Problem& problem, const Target& target,
                                           WeightCache& cache) try {
  if (MustWiden(problem)) {
    STROP_ASSIGN_OR_RETURN(CompiledKernel widened, CompileWidened(problem, float32, target, cache));
    widened.detail += " in float32";
    return widened;
  }
  const int threads = ThreadsFor(problem, target);
  const ThreadScope scope(threads);
  STROP_ASSIGN_OR_RETURN(const Description description, DescribeUsable(describe, problem, target));
  const auto data = std::make_shared<CompiledPrimitive>();
  data->describe = describe;
  data->example = std::make_shared<const SizedPrimitive>(description.primitive, problem, threads);
  CompiledKernel compiled{.data = data, .detail = description.primitive.impl_info_str()};
  const memory::desc& format = data->example->descs[kWeights];
  if (problem.has_input(kWeightsInput) && problem.input(kWeightsInput).constant &&
      format != description.plain_weights) {
    data->packed = PackWeights(problem.input(kWeightsInput).constant, description.plain_weights,
                               format, cache);
    compiled.packed_inputs = 1 << kWeightsInput;
  }
  return compiled;
} catch (const dnnl::error& error) {
  return StatusOf(error);
}

absl::Status BindPrimitive(const Problem& problem, Binder& binder) {
  if (MustWiden(problem)) return BindWidened(problem, binder);
  return BindPrimitiveUnless(std::nullopt, problem, binder);
}

absl::Status BindPrimitiveUnless(std::optional<uint64_t> flag_offset, const Problem& problem,
                                 Binder& binder) try {
  const auto& compiled = binder.compiled<CompiledPrimitive>();
  auto& state = binder.State<PrimitiveState>();
  STROP_RETURN_IF_ERROR(state.Update(compiled, problem, binder.target()));
  const auto& descs = state.primitive().descs;
  PrimitiveCall* call =
      binder.Keep(PrimitiveCall{.state = &state,
                                .packed = compiled.packed.data(),
                                .scratchpad_offset = binder.AddScratch(descs[kScratch].get_size()),
                                .skip_flag_offset = flag_offset});
  const Operand& result = problem.output();
  const Activation activation = ActivationOf(problem);
  if (TypeOfSums(activation, result.type) != result.type) {
    call->sums_offset = binder.AddScratch(descs[kResult].get_size());
  }
  if (problem.has_input(kResidualInput)) {
    const auto count = static_cast<int64_t>(result.byte_size() / SizeOf(result.type));
    binder.AddPhase<&PrimitiveCall::StartFromResidual>(call, count, 1);
  }
  binder.AddPhase<&PrimitiveCall::Run>(call);
  AddSlopesPhase(problem, binder, call->sums_offset);
  AddActivationPhases(activation, result, call->sums_offset.value_or(0), binder);
  return absl::OkStatus();
} catch (const dnnl::error& error) {
  return StatusOf(error);
}

void AddInBothPrecisions(KernelDef kernel, KernelList& kernels) {
  kernels.push_back(kernel);
  kernel.variant = "bf16";
  kernel.types = {DataType::kBF16};
  kernel.features = feature::kAvx512;
  kernels.push_back(kernel);
}

memory::desc StridedDesc(DataType type, DimSpan dims, DimSpan strides) {
  return {memory::dims(dims.begin(), dims.end()), ElementTypeOf(type),
          memory::dims(strides.begin(), strides.end())};
}

memory::desc AnyDesc(DataType type, DimSpan dims) {
  return {memory::dims(dims.begin(), dims.end()), ElementTypeOf(type), memory::format_tag::any};
}

memory::desc DescOf(const Operand& operand) {
  using Tag = memory::format_tag;
  const int block = operand.layout.block();
  if (block == 0) {
    return StridedDesc(operand.type, operand.dims, operand.layout.Strides(operand.dims));
  }
  const auto tags = block == 8 ? std::array{Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c}
                               : std::array{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c};
  return {memory::dims(operand.dims.begin(), operand.dims.end()), ElementTypeOf(operand.type),
          tags.at(operand.rank() - 3)};
}

WindowDims DimsOf(const Window& window) {
  const auto get = [&](int64_t WindowAxis::*field) {
    const Dims values = window.Get(field);
    return memory::dims(values.begin(), values.end());
  };
  WindowDims dims{get(&WindowAxis::kernel), get(&WindowAxis::stride), get(&WindowAxis::dilation),
                  get(&WindowAxis::pad_begin), get(&WindowAxis::pad_end)};
  for (int i = 0; i < window.rank; ++i) {
    dims.dilations[i] = dims.kernel[i] == 1 ? 0 : dims.dilations[i] - 1;
  }
  return dims;
}

bool IsDepthwise(const Problem& problem) {
  const int64_t channels = problem.input().dims[1];
  return problem.Is(op::kConv) && channels > 1 && problem.output().dims[1] == channels &&
         problem.params.Get<ConvGeometry>().group == channels;
}

Operand SumsOf(const Problem& problem) {
  Operand sums = problem.output();
  sums.type = TypeOfSums(ActivationOf(problem), sums.type);
  return sums;
}

dnnl::primitive_attr AttributesFor(const Problem& problem) {
  dnnl::primitive_attr attr;
  // Otherwise a primitive may run only on the thread that made it.
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // Otherwise ONEDNN_DEFAULT_FPMATH_MODE could make float32 GEMMs round their operands.
  attr.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (problem.has_input(kResidualInput)) {
    dnnl::post_ops ops;
    ops.append_sum();
    attr.set_post_ops(ops);
  }
  return attr;
}

}  // namespace strop::onednn
