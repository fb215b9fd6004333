#include "kernels/evaluate.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/random.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

Tensor Physical(const Operand& operand) {
  return Tensor::Allocate(operand.type, operand.layout.PhysicalDims(operand.dims));
}

bool HasKnownElements(const Value* value) { return value->elements && ToDims(*value->elements); }

Constant FromElements(const Value& value) {
  Tensor tensor = Tensor::Allocate(value.type.element, value.dims().value());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    StoreElement(tensor.type(), tensor.mutable_data(), i, (*value.elements)[i].value());
  }
  return tensor;
}

// Whether the output has the same bytes as the input, as after a Reshape, or a Transpose of the
// weights of a 1x1 convolution.
bool MovesNothing(const Problem& problem) {
  if (!problem.Is(op::kTranspose)) return problem.op->reshapes;
  const Operand& input = problem.input();
  return SameBytes(
      input.dims, {},
      Layout::Ordered(problem.params.Get<TransposeParams>().Permutation(input.rank())));
}

// The `sample_factor` of Constant::Derived: what the operator multiplies each element by, if it
// only moves or scales them. Known only for the operators that weights usually pass through.
std::optional<double> SampleFactor(const Problem& problem) {
  const OpId op = problem.op->id;
  if (op == op::kTranspose || (op == op::kCast && problem.output().type == DataType::kF32))
    return 1;
  if (op != op::kDequantizeLinear || problem.input(1).count() == 0) return std::nullopt;
  return problem.input(1).constant.Sample().front();
}

// A few bytes of file can ask for any size or work, and folding is slow and cannot be cancelled.
// What grows out of all proportion to its inputs runs with the model instead.
bool IsTooMuchToFold(const Problem& problem) {
  constexpr double kLargestGrownConstant = 64 << 20;
  constexpr double kMostGrowthOfBytes = 8;
  constexpr double kMostOperations = 1 << 30;
  constexpr double kMostOperationsPerByte = 16;
  double read = 0;
  for (const Operand& input : problem.inputs) {
    if (input.present) read += static_cast<double>(input.byte_size());
  }
  double written = 0;
  for (const Operand& output : problem.outputs) written += static_cast<double>(output.byte_size());
  return written > std::max(kLargestGrownConstant, kMostGrowthOfBytes * read) ||
         problem.Operations() >
             std::max(kMostOperations, kMostOperationsPerByte * (read + written));
}

// Runs the kernel on memory that is already in the problem's layouts.
absl::Status RunOnce(const KernelDef& def, const Problem& problem, absl::Span<const Tensor> inputs,
                     absl::Span<Tensor> outputs) {
  if (std::ranges::all_of(outputs, [](const Tensor& t) { return t.count() == 0; })) {
    return absl::OkStatus();
  }
  const FloatModeScope mode(DefaultFloatMode());
  // Folding must not fix the host's features, since an app may limit them after loading.
  const Target target =
      (def.backend == Backend::kReference ? Target() : HostTarget()).WithThreads(ThreadCount());
  WeightCache weights;
  STROP_ASSIGN_OR_RETURN(const CompiledKernel compiled, def.Compile(problem, target, weights));
  BoundKernel bound;
  STROP_RETURN_IF_ERROR(bound.Bind(def, compiled, problem, target));
  std::vector<const void*> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    sources.push_back(problem.has_input(i) && !compiled.Packs(i) ? inputs[i].data() : nullptr);
  }
  std::vector<void*> targets;
  for (Tensor& output : outputs) targets.push_back(output.mutable_data());
  const std::shared_ptr<std::byte> scratch = AllocateAligned(bound.scratch_bytes());
  return bound.Run({problem, sources, targets, scratch.get()});
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Evaluate(const KernelDef& def, const Problem& problem,
                                             absl::Span<const Tensor> inputs) {
  std::vector<Tensor> sources;
  for (size_t i = 0; i < inputs.size(); ++i)
    sources.push_back(LaidOut(inputs[i], problem.input(i).layout));
  std::vector<Tensor> results;
  for (const Operand& output : problem.outputs) results.push_back(Physical(output));
  STROP_RETURN_IF_ERROR(RunOnce(def, problem, sources, absl::MakeSpan(results)));
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = MadePlain(results[i], problem.output(i).dims, problem.output(i).layout);
  }
  return results;
}

bool CanFold(const Node& node) {
  if (std::ranges::all_of(node.outputs, HasKnownElements)) return true;
  if (DrawsRandomNumbers(*node.op)) return false;
  return std::ranges::all_of(node.inputs, [](const Value* v) { return !v || v->constant; }) &&
         std::ranges::all_of(node.outputs, [](const Value* v) { return v->dims().has_value(); }) &&
         ReferenceKernel(node.op->id) != nullptr && !IsTooMuchToFold(Problem::Of(node));
}

absl::StatusOr<std::vector<Constant>> Fold(const Node& node) {
  std::vector<Constant> results;
  if (std::ranges::all_of(node.outputs, HasKnownElements)) {
    for (const Value* output : node.outputs) results.push_back(FromElements(*output));
    return results;
  }
  const Problem problem = Problem::Of(node);
  if (MovesNothing(problem))
    return std::vector{problem.input().constant.Reshaped(problem.output().dims)};

  const KernelDef* def = ReferenceKernel(node.op->id);
  std::vector<Constant> sources;
  for (const Operand& input : problem.inputs) {
    sources.push_back(input.present ? input.constant : Tensor());
  }
  if (node.op->infallible && node.outputs.size() == 1) {
    const auto recipe = [def, problem](absl::Span<const Tensor> inputs, Tensor& result) {
      RunOnce(*def, problem, inputs, {&result, 1}).IgnoreError();
    };
    return std::vector{Constant::Derived(problem.output().type, problem.output().dims, sources,
                                         recipe, SampleFactor(problem))};
  }
  std::vector<Tensor> inputs;
  inputs.reserve(sources.size());
  for (const Constant& source : sources) inputs.push_back(source.Load());
  const absl::StatusOr<std::vector<Tensor>> outputs = Evaluate(*def, problem, inputs);
  if (!outputs.ok()) return WithContext(outputs.status(), node.Describe());
  return std::vector<Constant>(outputs->begin(), outputs->end());
}

}  // namespace strop
