#include "tests/support/testing.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

#include "kernels/core/parallel.h"
#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/graph/copier.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/registry.h"

namespace strop {

testing::AssertionResult Succeeds(const absl::Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

testing::AssertionResult FailsWith(const absl::Status& status, absl::string_view text) {
  if (!status.ok() && absl::StrContains(status.message(), text)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected an error with \"" << text << "\", got " << status;
}

Tensor TensorOf(DataType type, DimSpan dims, const std::vector<double>& values) {
  Tensor tensor = Tensor::Allocate(type, dims);
  if (tensor.count() != std::ssize(values)) throw std::logic_error("wrong number of values");
  for (int64_t i = 0; i < tensor.count(); ++i)
    StoreElement(type, tensor.mutable_data(), i, values[i]);
  return tensor;
}

Tensor Floats(DimSpan dims, const std::vector<float>& values) {
  return TensorOf(DataType::kF32, dims, {values.begin(), values.end()});
}

Tensor Int64s(DimSpan dims, const std::vector<int64_t>& values) {
  if (ElementCount(dims) != std::ssize(values)) throw std::logic_error("wrong number of values");
  return Tensor::Of(dims, values);
}

void PrintTo(const Tensor& tensor, std::ostream* out) {
  std::vector<double> values = tensor.ToDoubles();
  values.resize(std::min<size_t>(values.size(), 48));
  *out << NameOf(tensor.type()) << " " << ToString(tensor.dims()) << " ["
       << absl::StrJoin(values, ", ") << "]";
}

testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance) {
  const auto failure = [&] {
    return testing::AssertionFailure() << "\n  actual: " << testing::PrintToString(actual)
                                       << "\nexpected: " << testing::PrintToString(expected);
  };
  if (actual.type() != expected.type() || actual.dims() != expected.dims()) return failure();
  if (!IsFloat(actual.type())) return actual == expected ? testing::AssertionSuccess() : failure();
  const ElementReader<double> got = actual.Read<double>();
  const ElementReader<double> want = expected.Read<double>();
  for (int64_t i = 0, count = actual.count(); i < count; ++i) {
    const double a = got[i];
    const double e = want[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e))) continue;
    return failure() << "\nelement " << i << " is " << a << ", not " << e;
  }
  return testing::AssertionSuccess();
}

namespace {

// The node's inputs must all be constants.
absl::StatusOr<std::vector<Tensor>> RunOnConstants(const Node& node) {
  if (node.op->reads_only_shapes) {
    STROP_ASSIGN_OR_RETURN(const std::vector<Constant> folded, Fold(node));
    return std::vector{folded.front().Load()};
  }
  const KernelDef* kernel = ReferenceKernel(node.op->id);
  if (kernel == nullptr) return Unsupported(node.Describe(), " has no reference kernel");
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs)
    inputs.push_back(input ? input->constant.Load() : Tensor());
  for (const Value* output : node.outputs) {
    if (!output->dims()) return Invalid(node.Describe(), " left a shape unknown");
  }
  return Evaluate(*kernel, Problem::Of(node), inputs);
}

absl::StatusOr<Node*> AddNodeOnConstants(Graph& graph, absl::string_view op, const OpInputs& inputs,
                                         const Attributes& attrs, int output_count) {
  NamedNodeSpec spec{.op = op, .attrs = attrs, .output_count = output_count, .name = "test"};
  for (const auto& input : inputs)
    spec.inputs.push_back(input ? graph.AddConstant(*input) : nullptr);
  return AddNamedNode(graph, std::move(spec));
}

}  // namespace

Target PresentTarget() { return HostTarget().WithThreads(ThreadCount()); }

Problem ProblemOn(absl::string_view op, const OpInputs& inputs, const Attributes& attrs,
                  int output_count) {
  Graph graph;
  return Problem::Of(*Must(AddNodeOnConstants(graph, op, inputs, attrs, output_count)));
}

absl::StatusOr<std::vector<Tensor>> RunOpWithOutputs(int output_count, absl::string_view op,
                                                     const OpInputs& inputs,
                                                     const Attributes& attrs) {
  Graph graph;
  STROP_ASSIGN_OR_RETURN(const Node* node,
                         AddNodeOnConstants(graph, op, inputs, attrs, output_count));
  return RunOnConstants(*node);
}

absl::StatusOr<Tensor> RunOp(absl::string_view op, const OpInputs& inputs,
                             const Attributes& attrs) {
  STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, RunOpWithOutputs(1, op, inputs, attrs));
  return outputs.front();
}

absl::StatusOr<std::vector<Tensor>> Interpret(const Graph& graph,
                                              const std::vector<Tensor>& inputs) {
  Graph known;
  GraphCopier copier(graph, known);
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    copier.Map(graph.inputs()[i].value, known.AddConstant(inputs.at(i)));
  }
  for (const Node& node : graph.nodes()) {
    STROP_ASSIGN_OR_RETURN(const Node* copy, copier.CopyNode(node));
    const Graph* branch = TakenBranch(*copy);
    std::vector<Tensor> captures;
    for (size_t i = 1; branch != nullptr && i < copy->inputs.size(); ++i) {
      captures.push_back(copy->inputs[i]->constant.Load());
    }
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                           branch ? Interpret(*branch, captures) : RunOnConstants(*copy));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copier.Map(node.outputs[i], known.AddConstant(results[i]));
    }
  }
  std::vector<Tensor> outputs;
  for (const Port& port : graph.outputs()) {
    outputs.push_back(copier.CopyOf(port.value)->constant.Load());
  }
  return outputs;
}

int64_t Random::Int(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
}

double Random::Real(double low, double high) {
  return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
}

Dims Random::Sizes(int64_t rank, int64_t low, int64_t high) {
  Dims dims(rank);
  for (int64_t& size : dims) size = Int(low, high);
  return dims;
}

Dims Random::Permutation(int64_t rank) {
  Dims axes = AllAxes(rank);
  for (int64_t i = rank - 1; i > 0; --i) std::swap(axes[i], axes[Int(0, i)]);
  return axes;
}

Tensor Random::Uniform(DimSpan dims, double low, double high, DataType type) {
  Tensor tensor = Tensor::Allocate(type, dims);
  const ElementWriter<double> writer(type, tensor.mutable_data());
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    writer.Set(i, IsFloat(type) ? Real(low, high) : std::floor(Real(low, high + 1)));
  }
  return tensor;
}

}  // namespace strop
