#include "kernels/onednn/primitive.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "absl/strings/match.h"

#include "kernels/common/float_conversion.h"
#include "kernels/common/widened_bf16.h"
#include "kernels/copy/strided_copy.h"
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

// A primitive must run with the thread count that it was described under.
int ThreadsFor(const Problem& problem) {
  if (UsualSeconds(problem, Backend::kOneDnn) < kLeastSecondsForTeam) return 1;
  return std::min(ThreadCount(), LargestTeamSize());
}

// oneDNN's kernels address a tensor with 32-bit offsets.
bool IsTooLarge(const Operand& operand) {
  return operand.present && operand.byte_size() > std::numeric_limits<int32_t>::max();
}

memory::data_type ElementTypeOf(DataType type) {
  return type == DataType::kBF16 ? memory::data_type::bf16 : memory::data_type::f32;
}

// Speed relative to float32. AVX512-BF16 multiplies pairs of bf16 numbers in one instruction;
// without it, oneDNN emulates that with several.
double RelativeRate(DataType type) {
  if (type != DataType::kBF16) return 1;
  return ActiveIsa() >= Isa::kAvx512Bf16 ? 2 : 0.5;
}

Activation ActivationOf(const Problem& problem) {
  return problem.op->has_epilogue() ? problem.params.Get<Activation>() : Activation();
}

// oneDNN multiplies bf16 numbers in pairs. It fills an odd one up with a copy or a neighbour, and a
// zero weight, through which a NaN or an infinity would spread. So such a GEMM runs in float32.
bool MustWiden(const Problem& problem) {
  if (problem.input().type != DataType::kBF16 || !problem.op->has_epilogue()) return false;
  if (!IsConvolution(*problem.op)) return GemmShape::Of(problem).k % 2 != 0;
  const int64_t depth = problem.input().dims[1] / problem.params.Get<ConvGeometry>().group;
  return depth % 2 != 0 && !IsDepthwise(problem);
}

enum Argument : uint8_t { kSource, kWeights, kBias, kResult, kScratch, kArgumentCount };
constexpr std::array<int, kArgumentCount> kArgumentIds = {
    DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};

// oneDNN's memory objects hold pointers, so each session needs its own.
struct PrimitiveState final : KernelState {
  explicit PrimitiveState(const std::array<memory::desc, kArgumentCount>& descs) {
    for (int i = 0; i < kArgumentCount; ++i) {
      if (descs[i].get_size() == 0) continue;
      memories[i] = memory(descs[i], Engine(), nullptr);
      arguments.push_back({kArgumentIds[i], memories[i].get()});
    }
  }

  dnnl::stream stream{Engine()};
  std::array<memory, kArgumentCount> memories;
  std::vector<dnnl_exec_arg_t> arguments;
};

// The sum post-op adds to what `sums` already holds.
void StartFromResidual(const KernelCall& call, std::byte* sums) {
  const std::byte* residual = call.In(kResidualInput);
  if (residual == nullptr || residual == sums) return;
  const DataType type = call.output().type;
  const auto count = static_cast<int64_t>(call.output().byte_size() / SizeOf(type));
  if (sums == call.Out()) {
    CopyStrided(SizeOf(type), {count}, residual, {1}, sums, {1});
  } else {
    ConvertFloats(type, residual, DataType::kF32, sums, count);
  }
}

absl::Status Execute(const dnnl::primitive& primitive, const Bytes& packed, const KernelCall& call,
                     std::byte* sums) {
  auto& state = static_cast<PrimitiveState&>(*call.state);
  const std::array<const void*, kArgumentCount> pointers = {
      call.In(), packed.data() != nullptr ? packed.data() : call.In(kWeightsInput),
      call.In(kBiasInput), sums, call.scratch};
  for (int i = 0; i < kArgumentCount; ++i) {
    if (state.memories[i])
      dnnl_memory_set_data_handle(state.memories[i].get(), const_cast<void*>(pointers[i]));
  }
  // The C call, because the C++ one allocates and throws.
  const dnnl_status_t status =
      dnnl_primitive_execute(primitive.get(), state.stream.get(),
                             static_cast<int>(state.arguments.size()), state.arguments.data());
  if (status == dnnl_success) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("oneDNN failed with status ", static_cast<int>(status)));
}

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

Kernel BuildKernel(const Description& description, const Problem& problem, WeightCache& cache) {
  const dnnl::primitive_desc& pd = description.primitive;
  const std::array descs = {pd.src_desc(), pd.weights_desc(0), pd.weights_desc(1), pd.dst_desc(),
                            pd.scratchpad_desc()};
  Kernel kernel{.scratch_bytes = descs[kScratch].get_size(),
                .in_place_input = kResidualInput,
                .new_state = [descs] { return std::make_unique<PrimitiveState>(descs); },
                .detail = pd.impl_info_str()};
  Bytes packed;
  if (problem.has_input(kWeightsInput) && problem.input(kWeightsInput).constant &&
      descs[kWeights] != description.plain_weights) {
    packed = PackWeights(problem.input(kWeightsInput).constant, description.plain_weights,
                         descs[kWeights], cache);
    kernel.packed_inputs = 1 << kWeightsInput;
  }
  // If a bf16 result is accumulated in float32, the accumulators follow oneDNN's own scratch
  // memory.
  std::optional<uint64_t> sums_offset;
  if (SumsOf(problem).type != problem.output().type) {
    sums_offset = AlignUp(kernel.scratch_bytes);
    kernel.scratch_bytes = *sums_offset + descs[kResult].get_size();
  }
  kernel.run = [primitive = dnnl::primitive(pd), packed, sums_offset,
                activation = ActivationOf(problem),
                threads = ThreadCount()](const KernelCall& call) {
    const ThreadScope scope(threads);
    std::byte* sums = sums_offset ? call.scratch + *sums_offset : call.Out();
    StartFromResidual(call, sums);
    absl::Status status;
    const auto execute = [&] { status = Execute(primitive, packed, call, sums); };
    if (threads == 1) {
      execute();
    } else {
      WithWholeTeams(threads, execute);
    }
    if (status.ok()) ActivateSums(activation, call.output(), sums, call.Out());
    return status;
  };
  return kernel;
}

}  // namespace

absl::StatusOr<double> EstimateWith(Describer describe, const Problem& problem) try {
  if (MustWiden(problem)) {
    STROP_ASSIGN_OR_RETURN(const double seconds, EstimateWith(describe, InFloat32(problem)));
    return seconds + WideningSeconds(problem);
  }
  if (std::ranges::any_of(problem.inputs, IsTooLarge) || IsTooLarge(SumsOf(problem))) {
    return Unsupported("a tensor is larger than 2 GiB");
  }
  const ThreadScope scope(ThreadsFor(problem));
  STROP_ASSIGN_OR_RETURN(const Description description, describe(problem));
  if (!description.primitive) return Unsupported("oneDNN has no implementation");
  const absl::string_view implementation = description.primitive.impl_info_str();
  if (absl::StrContains(implementation, "ref")) {
    return Unsupported("oneDNN has only a reference implementation, ", implementation);
  }
  const double peak = PeakOperationsPerSecond() * RelativeRate(problem.input().type);
  const double activating =
      ActivationOf(problem) ? MemorySeconds(static_cast<double>(SumsOf(problem).byte_size())) : 0;
  return kLaunchSeconds + Seconds(problem, description.efficiency * peak) + activating;
} catch (const dnnl::error& error) {
  return Unsupported("oneDNN ", error.what());
}

absl::StatusOr<Kernel> PrepareWith(Describer describe, const Problem& problem,
                                   WeightCache& cache) try {
  if (MustWiden(problem)) {
    Problem wide = InFloat32(problem);
    STROP_ASSIGN_OR_RETURN(Kernel inner, PrepareWith(describe, wide, cache));
    std::string detail = absl::StrCat(inner.detail, " in float32");
    Kernel kernel = WidenedKernel(problem, std::move(wide), std::move(inner), cache);
    kernel.detail = std::move(detail);
    return kernel;
  }
  const ThreadScope scope(ThreadsFor(problem));
  STROP_ASSIGN_OR_RETURN(const Description description, describe(problem));
  return BuildKernel(description, problem, cache);
} catch (const dnnl::error& error) {
  return absl::Status(error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                                         : absl::StatusCode::kInternal,
                      absl::StrCat("oneDNN ", error.what()));
}

void AddInBothPrecisions(KernelDef kernel, KernelList& kernels) {
  kernels.push_back(kernel);
  kernel.variant = "bf16";
  kernel.types = {DataType::kBF16};
  kernel.isa = Isa::kAvx512;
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
