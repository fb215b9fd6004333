// Elementwise operators. A fused chain becomes a step for each of its own.
#include <algorithm>
#include <array>

#include "kernels/core/constant_inputs.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/chain.h"
#include "runtime/recording/nodes.h"
#include "schema/ops/ops.h"

namespace strop::replay {
namespace {

using MapFunction = MapStep::Function;

MapInput MapInputOf(const RecordedNode& node, size_t index, simd::ByteFormat format = {}) {
  return {node.input(index), node.problem.input(index).dims, format};
}

MapStep MapOf(const ChainStep& step) {
  using Op = ChainStep::Op;
  if (step.op <= Op::kExp) return {.arithmetic = static_cast<simd::Arithmetic>(step.op)};
  if (step.op == Op::kActivation) {
    return {.function = MapFunction::kActivate, .activation = simd::ArgsOf(step.activation)};
  }
  return {.function = MapFunction::kTranscendental,
          .transcendental = simd::TranscendentalOf(step.op)};
}

Dims BroadcastTogether(Dims a, Dims b) {
  if (a.size() < b.size()) a.swap(b);
  for (size_t i = 1; i <= b.size(); ++i)
    a[a.size() - i] = std::max(a[a.size() - i], b[b.size() - i]);
  return a;
}

// Nothing unless it is one constant, or omitted.
std::optional<int32_t> OnlyZeroPoint(const Problem& problem) {
  if (!problem.has_input(2)) return 0;
  if (IsVariable(problem, 2)) return std::nullopt;
  const std::vector<int64_t> numbers = LoadIfPresent(problem, 2).ToInts();
  if (std::ranges::count(numbers, numbers.front()) != std::ssize(numbers)) return std::nullopt;
  return numbers.front();
}

absl::Status RecordQuantization(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  const std::optional<int32_t> zero_point = OnlyZeroPoint(problem);
  if (!zero_point) return Unsupported("it has no single constant zero point");
  MapStep step;
  MapInput x = MapInputOf(node, 0);
  if (problem.Is(op::kQuantizeLinear)) {
    step.function = MapFunction::kQuantize;
    step.rounding = simd::RoundingOf(Saturation::Of(problem.output().type, *zero_point));
  } else if (problem.input().type == DataType::kI32) {
    step.function = MapFunction::kDequantizeInt32;
  } else {
    step.function = MapFunction::kDequantizeBytes;
    x.format = simd::FormatOf(problem.input().type, *zero_point);
  }
  AddMap(step, problem.output().dims, x, MapInputOf(node, 1), node.output(0), recorder);
  return absl::OkStatus();
}

}  // namespace

void AddMap(MapStep step, DimSpan dims, const MapInput& a, const MapInput& b, const Ref& output,
            Recorder& recorder) {
  const std::array strides = {BroadcastStrides(a.dims, dims), BroadcastStrides(b.dims, dims)};
  step.inputs = {{{a.place, {}, a.format}, {b.place, {}, b.format}}};
  step.output = output;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    const auto continues = [&](size_t i) {
      return step.inputs[i].strides.back() == strides[i][axis] * dims[axis];
    };
    if (step.dims.empty() || !continues(0) || !continues(1)) step.dims.push_back(1);
    step.dims.back() *= dims[axis];
    for (size_t i = 0; i < strides.size(); ++i) {
      step.inputs[i].strides.resize(step.dims.size());
      step.inputs[i].strides.back() = strides[i][axis];
    }
  }
  if (step.dims.empty()) {
    step.dims = {1};
    for (MapStep::Input& input : step.inputs) input.strides = {1};
  }
  recorder.Add(step);
}

absl::Status RecordChain(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  std::vector<ChainStep> steps;
  if (problem.Is(op::kElementwiseChain)) {
    steps = problem.params.Get<Chain>().steps;
  } else {
    STROP_ASSIGN_OR_RETURN(steps.emplace_back(), simd::OnlyStepOf(problem));
  }
  const int input_count = problem.Is(op::kClip) ? 1 : static_cast<int>(problem.inputs.size());
  std::vector<MapInput> values;
  for (int i = 0; i < input_count; ++i) values.push_back(MapInputOf(node, i));
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const MapInput a = values[step->a];
    const MapInput b = step->is_binary() ? values[step->b] : a;
    MapInput result{node.output(0), BroadcastTogether(a.dims, b.dims)};
    if (step + 1 != steps.end() || ElementCount(result.dims) != problem.output().count()) {
      const auto can_overwrite = [&](int value) {
        const auto reads = [&](const ChainStep& later) {
          return later.a == value || later.b == value;
        };
        return value >= input_count && values[value].dims == result.dims &&
               std::none_of(step + 1, steps.end(), reads);
      };
      result.place = can_overwrite(step->a) ? a.place
                     : step->is_binary() && can_overwrite(step->b)
                         ? b.place
                         : recorder.Temporary(4 * ElementCount(result.dims));
    }
    AddMap(MapOf(*step), result.dims, a, step->op == ChainStep::Op::kActivation ? MapInput() : b,
           result.place, recorder);
    values.push_back(std::move(result));
  }
  // An input that the last step does not depend on may still widen the output.
  if (const MapInput& last = values.back(); last.place != node.output(0)) {
    using List = CopyStep::List;
    const Dims& dims = problem.output().dims;
    recorder.Add(CopyStep{last.place, node.output(0), sizeof(float), List(dims),
                          List(BroadcastStrides(last.dims, dims)), List(DenseStrides(dims))});
  }
  return absl::OkStatus();
}

absl::Status RecordTranscendental(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  AddMap({.function = MapFunction::kTranscendental,
          .transcendental = simd::TranscendentalOf(problem.op->id)},
         problem.output().dims, MapInputOf(node, 0), MapInputOf(node, problem.inputs.size() - 1),
         node.output(0), recorder);
  return absl::OkStatus();
}

absl::Status RecordQuantizedElementwise(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  const Dims& dims = problem.output().dims;
  if (problem.Is(op::kLookup)) {
    const Tensor& table = problem.params.Get<LookupParams>().table;
    AddMap({.function = MapFunction::kLookUp}, dims, MapInputOf(node, 0),
           {recorder.Original(table)}, node.output(0), recorder);
    return absl::OkStatus();
  }
  const auto* pair = problem.params.Find<QuantizedPair>();
  if (pair == nullptr) return RecordQuantization(node, recorder);
  const auto input = [&](size_t i) {
    return MapInputOf(node, i, simd::FormatOf(problem.input(i).type, pair->zero_points[i]));
  };
  AddMap({.function =
              problem.Is(op::kQuantizedAdd) ? MapFunction::kAddBytes : MapFunction::kMultiplyBytes,
          .multipliers = pair->multipliers,
          .rounding = simd::RoundingOf(pair->output)},
         dims, input(0), input(1), node.output(0), recorder);
  return absl::OkStatus();
}

// (x - mean) * (scale / sqrt(variance + epsilon)) + bias
absl::Status RecordBatchNorm(const RecordedNode& node, Recorder& recorder) {
  enum : uint8_t { kScale = 1, kBias, kMean, kVariance };
  using enum simd::Arithmetic;
  const Operand& x = node.problem.input();
  const int64_t channels = x.rank() > 1 ? x.dims[1] : 1;
  const int64_t inner = x.rank() > 1 ? x.layout.Strides(x.dims)[1] : 1;
  const Dims dims = {x.count() / (channels * inner), channels, inner};
  const Dims list = {channels, 1};
  const auto add = [&](simd::Arithmetic op, const MapInput& a, const MapInput& b, const Ref& y) {
    AddMap({.arithmetic = op}, a.dims, a, b, y, recorder);
  };
  const float epsilon = node.problem.params.Get<ChannelNormParams>().epsilon;
  const MapInput factors{recorder.Temporary(sizeof(float) * channels), list};
  add(kAdd, {node.input(kVariance), list}, {recorder.List<float>({epsilon})}, factors.place);
  add(kSqrt, factors, factors, factors.place);
  add(kDiv, {node.input(kScale), list}, factors, factors.place);
  const MapInput y{node.output(0), dims};
  add(kSub, {node.input(0), dims}, {node.input(kMean), list}, y.place);
  add(kMul, y, factors, y.place);
  add(kAdd, y, {node.input(kBias), list}, y.place);
  return absl::OkStatus();
}

absl::Status RecordCast(const RecordedNode& node, Recorder& recorder) {
  AddMap({.function = MapFunction::kBytesToFloats}, node.problem.output().dims,
         MapInputOf(node, 0, simd::FormatOf(node.problem.input().type, 0)), {}, node.output(0),
         recorder);
  return absl::OkStatus();
}

}  // namespace strop::replay
