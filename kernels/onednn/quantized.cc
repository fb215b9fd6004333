// int8 convolutions and GEMMs, for the sake of AMX. oneDNN only multiplies. Its rounding and its
// zero points differ from Strop's and between its versions, so the padding comes before it, and the
// bias, the residual and the requantization after it.
#include "schema/ops/quantized/quantized.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/match.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/onednn/primitive.h"
#include "schema/ops/matrix.h"

namespace strop::onednn {
namespace {

// A layer must gain this much on each run to be worth generating its code, and its place in a plan
// that is otherwise simd's.
constexpr double kLeastGainSeconds = 20e-6;
// The bias and the multipliers are read in whole vectors.
constexpr int64_t kMostLanes = 16;

int64_t ColumnsOf(const Problem& problem) {
  return problem.Is(op::kQuantizedConv) ? problem.output().dims[1] : problem.output().dims.back();
}

// The sums of each column's positive weights, and of its negative ones.
std::vector<std::array<int64_t, 2>> WeightTotals(const Problem& problem) {
  const Tensor weights = problem.input(kWeightsInput).constant.Load();
  const int64_t columns = ColumnsOf(problem);
  const int64_t depth = weights.count() / columns;
  std::vector<std::array<int64_t, 2>> totals(columns);
  const auto* next = weights.data<int8_t>();
  const auto add = [](std::array<int64_t, 2>& total, int8_t weight) {
    total[0] += std::max<int8_t>(weight, 0);
    total[1] += std::min<int8_t>(weight, 0);
  };
  if (problem.Is(op::kQuantizedConv)) {
    for (auto& total : totals) {
      for (int64_t k = 0; k < depth; ++k) add(total, *next++);
    }
  } else {
    for (int64_t k = 0; k < depth; ++k) {
      for (auto& total : totals) add(total, *next++);
    }
  }
  return totals;
}

// Some of oneDNN's kernels pass even int32 results through float32, which is exact up to 2^24.
bool SumsFitFloats(const Problem& problem) {
  constexpr int64_t kLargestTotal = (1 << 24) / 256;
  if (problem.input(kWeightsInput).count() / ColumnsOf(problem) * 128 <= kLargestTotal) return true;
  return std::ranges::all_of(WeightTotals(problem), [](const std::array<int64_t, 2>& total) {
    return std::max(total[0], -total[1]) <= kLargestTotal;
  });
}

absl::Status CheckProducts(const Problem& problem) {
  STROP_RETURN_IF_ERROR(simd::CheckInt8Gemm(problem));
  if (problem.is_dynamic()) return Unsupported("oneDNN would generate code for each new size");
  const Operand& weights = problem.input(kWeightsInput);
  if (!weights.constant || IsVariable(problem, kBiasInput) ||
      IsVariable(problem, kInputZeroPointInput)) {
    return Unsupported("the weights, the bias or a zero point is not a constant");
  }
  if (weights.type != DataType::kI8 || !HasCentredWeights(problem)) {
    return Unsupported("the weights are not int8 without a zero point");
  }
  if (problem.Is(op::kQuantizedConv) ? problem.params.Get<ConvGeometry>().group != 1
                                     : weights.rank() != 2) {
    return Unsupported("the weights are not one matrix");
  }
  return absl::OkStatus();
}

// What oneDNN gets: a padded input, the weights, and int32 results.
Problem ProductsOf(Problem problem) {
  if (problem.Is(op::kQuantizedConv)) {
    const Window window = Window::Of(problem);
    for (int i = 0; i < window.rank; ++i) {
      const WindowAxis& axis = window.axes[Window::kAxes - window.rank + i];
      problem.inputs[0].dims[2 + i] += axis.pad_begin + axis.pad_end;
    }
    WindowParams& params = problem.params.Edit<ConvGeometry>().window;
    params.auto_pad = WindowParams::AutoPad::kExplicit;
    params.pads.clear();
  }
  problem.inputs.resize(kWeightsInput + 1);
  problem.outputs[0].type = DataType::kI32;
  return problem;
}

absl::StatusOr<Description> DescribeExactProducts(const Problem& problem, const Target& target,
                                                  const memory::desc* packed) {
  const Describer describe = problem.Is(op::kQuantizedConv) ? DescribeConv : DescribeGemm;
  STROP_ASSIGN_OR_RETURN(Description description, describe(problem, target, packed));
  if (!description.primitive) return description;
  // The environment may hold oneDNN to an instruction set whose sums saturate at 16 bits.
  const absl::string_view implementation = description.primitive.impl_info_str();
  if (!absl::StrContains(implementation, "vnni") && !absl::StrContains(implementation, "amx")) {
    return Unsupported("oneDNN's ", implementation, " may not be exact");
  }
  return description;
}

KernelDef ProductsKernel(const Problem& problem) {
  return DefineKernel<DescribeExactProducts>(problem.op->id, {});
}

absl::StatusOr<double> EstimateQuantized(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(CheckProducts(problem));
  const Problem products = ProductsOf(problem);
  STROP_ASSIGN_OR_RETURN(const double seconds,
                         EstimateWith(DescribeExactProducts, products, target));
  if (!SumsFitFloats(problem)) return Unsupported("oneDNN could round sums this large");
  const bool pads = products.input().dims != problem.input().dims;
  const size_t bytes = (pads ? 2 * products.input().byte_size() : 0) +
                       products.output().byte_size() + problem.output().byte_size();
  return kLeastGainSeconds + seconds + MemorySeconds(static_cast<double>(bytes), target);
}

struct CompiledQuantized {
  Problem products;
  KernelDef inner_def;
  CompiledKernel inner;
  int32_t input_zero_point;
  // Less the input's zero point times the sum of each column's weights.
  std::vector<uint32_t> bias;
  simd::PreparedEpilogue epilogue;
  // What the problem's own input had.
  Dims input_dims;
};

absl::StatusOr<CompiledKernel> CompileQuantized(const Problem& problem, const Target& target,
                                                WeightCache& cache) {
  // Loaded once for the sums and the packing.
  const Tensor weights = problem.input(kWeightsInput).constant.Load();
  const int64_t columns = ColumnsOf(problem);
  const Tensor zero_point = LoadIfPresent(problem, kInputZeroPointInput);
  const auto compiled = std::make_shared<CompiledQuantized>(CompiledQuantized{
      .products = ProductsOf(problem),
      .inner_def = ProductsKernel(problem),
      .input_zero_point = simd::ZeroPointAt(problem.input().type, zero_point.data()),
      .bias = std::vector<uint32_t>(columns + kMostLanes),
      .epilogue = {problem, 1, columns, columns + kMostLanes},
      .input_dims = problem.input().dims});
  const Tensor bias = LoadIfPresent(problem, kBiasInput);
  const auto totals = WeightTotals(problem);
  for (int64_t i = 0; i < columns; ++i) {
    const int64_t given = problem.has_input(kBiasInput) ? bias.data<int32_t>()[i] : 0;
    compiled->bias[i] =
        static_cast<uint32_t>(given - compiled->input_zero_point * (totals[i][0] + totals[i][1]));
  }
  STROP_ASSIGN_OR_RETURN(compiled->inner,
                         compiled->inner_def.Compile(compiled->products, target, cache));
  return CompiledKernel{compiled, compiled->inner.packed_inputs, compiled->inner.detail};
}

struct QuantizedCall {
  void Fill(const KernelCall& call, Region bytes) const {
    std::memset(call.scratch + *padded_offset + bytes.begin, compiled->input_zero_point,
                bytes.end - bytes.begin);
  }

  void CopyInput(const KernelCall& call, Region tiles) const {
    copy.Run(call.In(), call.scratch + *padded_offset + corner, tiles);
  }

  absl::Status Multiply(const KernelCall& call, Region whole) const {
    const std::array<const void*, 2> inputs = {
        padded_offset ? call.scratch + *padded_offset : call.In(), call.In(kWeightsInput)};
    void* const sums = call.scratch + sums_offset;
    return primitive->run(primitive->parameters,
                          {compiled->products, inputs, {&sums, 1}, call.scratch}, whole);
  }

  void Requantize(const KernelCall& call, Region rows) const {
    simd::Epilogue epilogue = compiled->epilogue.For(call);
    epilogue.bias = compiled->bias.data();
    const int64_t start = rows.begin * columns;
    ukernels->requantize_sums(
        reinterpret_cast<const int32_t*>(call.scratch + sums_offset) + start, rows.end - rows.begin,
        columns, simd::Shifted(epilogue, start * static_cast<int64_t>(SizeOf(call.output().type))));
  }

  const CompiledQuantized* compiled;
  const simd::MicrokernelTable* ukernels;
  const Phase* primitive;
  int64_t columns;
  // Into scratch memory.
  uint64_t sums_offset;
  std::optional<uint64_t> padded_offset;
  // Where the input starts within the padded one.
  int64_t corner = 0;
  StridedCopy copy;
};

void AddPaddingPhases(const Problem& problem, QuantizedCall& call, Binder& binder) {
  const Operand& input = problem.input();
  const Operand& padded = call.compiled->products.input();
  const Dims strides = padded.layout.Strides(padded.dims);
  const Dims pads = Window::Of(problem).Get(&WindowAxis::pad_begin);
  for (size_t i = 0; i < pads.size(); ++i) call.corner += pads[i] * strides[2 + i];
  call.padded_offset = binder.AddScratch(padded.byte_size());
  call.copy = StridedCopy(1, input.dims, input.layout.Strides(input.dims), strides);
  binder.AddPhase<&QuantizedCall::Fill>(&call, padded.count(), 1);
  binder.AddPhase<&QuantizedCall::CopyInput>(&call, call.copy.tiles(), call.copy.tile_cost());
}

absl::Status BindQuantized(const Problem& problem, Binder& binder) {
  const auto& compiled = binder.compiled<CompiledQuantized>();
  if (problem.input().dims != compiled.input_dims)
    return Unsupported("it was compiled for other sizes");
  const Problem& products = compiled.products;
  STROP_ASSIGN_OR_RETURN(const absl::Span<const Phase> phases,
                         binder.BindInner(compiled.inner_def, compiled.inner, products));
  QuantizedCall* call =
      binder.Keep(QuantizedCall{.compiled = &compiled,
                                .ukernels = &simd::WidestMicrokernels(binder.target()),
                                // Without a residual or an activation, it is the only one.
                                .primitive = &phases.front(),
                                .columns = ColumnsOf(problem),
                                .sums_offset = binder.AddScratch(products.output().byte_size())});
  if (products.input().dims != problem.input().dims) AddPaddingPhases(problem, *call, binder);
  binder.AddPhase<&QuantizedCall::Multiply>(call);
  binder.AddPhase<&QuantizedCall::Requantize>(call, problem.output().count() / call->columns,
                                              call->columns);
  return absl::OkStatus();
}

}  // namespace

void AddQuantizedKernels(KernelList& kernels) {
  const auto add = [&](OpId op, LayoutKinds layouts) {
    kernels.push_back({.op = op,
                       .backend = Backend::kOneDnn,
                       .types = kByteTypes,
                       .features = feature::kAvx512Vnni,
                       .layouts = layouts,
                       .estimate = EstimateQuantized,
                       .compile = CompileQuantized,
                       .bind = BindQuantized,
                       .in_place_input = kResidualInput});
  };
  add(op::kQuantizedConv, {.plain = false, .channels_last = true});
  add(op::kQuantizedMatMul, {});
}

}  // namespace strop::onednn
