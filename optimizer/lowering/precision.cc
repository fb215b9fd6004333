#include "optimizer/lowering/precision.h"

#include <algorithm>
#include <mutex>

#include "kernels/common/float_conversion.h"
#include "kernels/registry.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/lowering/half_nodes.h"
#include "schema/graph/copier.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/builder.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/resize.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/support/family.h"
#include "schema/support/hash_table.h"
#include "schema/support/log.h"

namespace strop {
namespace {

// A kernel list without these leaves out the analysis for f16 too.
constexpr bool kHasHalfKernels = IsLinked("simd/half_products");

bool IsConvertible(const Value* value) {
  return value != nullptr && kSinglePrecisionOrLess.Contains(value->type.element);
}

bool IsSixteenBitFloat(const Value* value) {
  return IsConvertible(value) && value->type.element != DataType::kF32;
}

// Kernels that are made for f16 do not count: they run only where that precision puts them. Nor do
// Arm's for bf16 on another CPU, where a kernel list may have left nothing else.
bool HasFastKernel(const OpDef& op, DataType type) {
  return std::ranges::any_of(KernelsFor(op.id), [&](const KernelDef& kernel) {
    return kernel.backend != Backend::kReference && kernel.types.Contains(type) &&
           HostTarget().Has(kernel.features & feature::kNeonBf16) &&
           (type != DataType::kF16 || kernel.types.Contains(DataType::kF32));
  });
}

// The reason, or empty if they can be used.
absl::string_view WhyNoHalves(const Target& target, std::optional<Backend> backend) {
  if (!target.Has(feature::kNeonFp16)) return "without the CPU feature FP16 of Armv8.2";
  if (backend == Backend::kEigen) return "on the back end eigen";
  return kHasHalfKernels ? "" : "without the kernel family simd/half_products";
}

// The reason, or empty if bf16 runs on the CPU's own bf16 instructions.
std::string WhyBFloat16IsSlow(std::optional<Backend> backend) {
  const Target& host = HostTarget();
  if (host.Has(feature::kNeonBf16)) {
    return backend == Backend::kEigen ? "bf16 is only emulated on the back end eigen" : "";
  }
  if (host.Has(feature::kSimd128)) return "bf16 is only emulated on WebAssembly";
  if ((host.features & feature::kOfX86) == 0 && host.features != 0) {
    return "bf16 falls back to Eigen without the CPU feature BF16 of Armv8.6";
  }
  if (!host.Has(feature::kAvx512))
    return "bf16 falls back to Eigen without the CPU feature AVX-512";
  if (!HasBackend(Backend::kOneDnn) || backend == Backend::kEigen) {
    return "bf16 is only emulated without oneDNN";
  }
  if (!host.Has(feature::kAvx512Bf16)) {
    return "bf16 is only emulated without the CPU feature AVX512_BF16";
  }
  return "";
}

void WarnOnceIfBFloat16IsSlow(std::optional<Backend> backend) {
  static std::once_flag warned;
  const std::string reason = WhyBFloat16IsSlow(backend);
  if (reason.empty() || backend == Backend::kReference) return;
  std::call_once(warned, [&] { Warn(absl::StrCat(reason, "; the precision f32 will be faster")); });
}

class PrecisionRewriter {
 public:
  PrecisionRewriter(const Graph& source, Precision precision, std::optional<Backend> backend)
      : source_(source),
        precision_(precision),
        backend_(backend),
        constants_(source, target_),
        forms_(source.value_count()) {}

  absl::StatusOr<Graph> Rewrite() && {
    if constexpr (kHasHalfKernels) {
      if (precision_ == Precision::kF16) fit_for_halves_ = NodesFitForHalves(source_);
    }
    for (const Port& port : source_.inputs()) {
      STROP_ASSIGN_OR_RETURN(Value * input, target_.AddInput(port.name, port.type));
      forms_[port.value->id] = {input};
    }
    for (const Node& node : source_.nodes()) {
      if (std::ranges::all_of(node.inputs, [&](const Value* x) { return IsFixed(x); })) {
        fixed_nodes_.insert(&node);
      }
      if (IsWideningCast(node) || (node.Is(op::kCast) && RunsInHalves(node))) {
        forms_[node.output()->id] = {
            As(node.input(0), RunsInHalves(node) ? DataType::kF16 : DataType::kF32)};
      } else {
        Copy(node);
      }
      STROP_RETURN_IF_ERROR(builder_.status());
    }
    for (const Port& port : source_.outputs()) {
      target_.AddOutput(port.name, As(port.value, port.value->type.element));
    }
    STROP_RETURN_IF_ERROR(builder_.status());
    return std::move(target_);
  }

 private:
  static bool IsWideningCast(const Node& node) {
    return node.Is(op::kCast) && IsConvertible(node.input(0)) &&
           node.output()->type.element == DataType::kF32;
  }

  void Copy(const Node& node) {
    const std::optional<DataType> type = ComputeType(node);
    if (type == DataType::kBF16 && node.op->has_epilogue()) WarnOnceIfBFloat16IsSlow(backend_);
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs) {
      if (input == nullptr) {
        inputs.push_back(nullptr);
      } else if (node.Is(op::kResize) && !inputs.empty() && IsConvertible(input)) {
        // These are coordinates.
        inputs.push_back(As(input, DataType::kF32));
      } else if (HoldsBlockParameters(node, inputs.size())) {
        inputs.push_back(As(input, input->type.element));
      } else {
        inputs.push_back(As(input, type && IsConvertible(input) ? *type : input->type.element));
      }
    }
    Subgraphs subgraphs = SubgraphsOf(node);
    for (auto& subgraph : subgraphs) subgraph = InPrecision(subgraph, precision_, backend_);
    builder_.SetOrigin(node.name, node.sources);
    const std::vector<Value*> outputs = builder_.AddWithOutputs(
        static_cast<int>(node.outputs.size()), node.op->id, std::move(inputs),
        WithSubgraphs(node.params, std::move(subgraphs)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->name = node.outputs[i]->name;
      if (outputs[i]->producer != nullptr) outputs[i]->producer->strictness = node.strictness;
      forms_[node.outputs[i]->id] = {outputs[i]};
    }
  }

  // The type for the node's float inputs, or nothing if each keeps the one that the model gives it.
  std::optional<DataType> ComputeType(const Node& node) {
    const OpDef& op = *node.op;
    // A Cast, or an operator that sets its own output type, would mean something else on other
    // types. The latter is converted only if it has a fast f32 kernel.
    if (node.Is(op::kCast) || (op.output_type != nullptr && !HasFastKernel(op, DataType::kF32))) {
      return std::nullopt;
    }
    if (RunsInBFloat16(node)) return DataType::kBF16;
    if (RunsInHalves(node)) return DataType::kF16;

    std::optional<DataType> held;
    bool is_mixed = false;
    bool is_changed = false;
    for (const Value* input : node.inputs) {
      if (!IsConvertible(input)) continue;
      const DataType type = FormsOf(input).front()->type.element;
      is_mixed |= held && held != type;
      is_changed |= type != input->type.element;
      held = type;
    }
    if (!held) return std::nullopt;
    const bool gains_from_f32 = HasFastKernel(op, DataType::kF32);
    // Operators that only move data keep their input's type, so that a Gather does not widen a
    // whole embedding table to read one row.
    const bool only_moves = op.picks_elements || op.reads_only_shapes || node.Is(op::kPad);
    if (only_moves && !is_mixed && (!gains_from_f32 || HasFastKernel(op, *held))) {
      return held;
    }
    return gains_from_f32 || is_changed ? std::optional(DataType::kF32) : std::nullopt;
  }

  // A run of f16 nodes starts only at a layer, so what prepares a model's input stays in f32.
  bool RunsInHalves(const Node& node) {
    if (!fit_for_halves_.contains(&node)) return false;
    return node.op->has_epilogue() || std::ranges::any_of(node.inputs, [&](const Value* input) {
             return input != nullptr && !input->constant &&
                    FormsOf(input).front()->type.element == DataType::kF16;
           });
  }

  // Under kBF16 only layers with constant weights are converted. A GEMM of two activations, such as
  // attention's scores, loses too much accuracy.
  bool RunsInBFloat16(const Node& node) {
    if (precision_ == Precision::kF32 || precision_ == Precision::kF16 ||
        !node.op->has_epilogue() || !HasFastKernel(*node.op, DataType::kBF16) ||
        !IsConvertible(node.input(0))) {
      return false;
    }
    return node.input(0)->type.element == DataType::kBF16 ||
           (precision_ == Precision::kBF16 && IsFixed(node.input(kWeightsInput)));
  }

  // Whether the value is a constant or is computed from constants alone, as widened or transposed
  // weights are.
  bool IsFixed(const Value* value) const {
    return value == nullptr || value->constant || fixed_nodes_.contains(value->producer);
  }

  std::vector<Value*>& FormsOf(const Value* value) {
    std::vector<Value*>& forms = forms_[value->id];
    if (forms.empty()) forms.push_back(constants_.CopyOf(value));
    return forms;
  }

  // The value in `type`. Each conversion is made once, and shared among readers.
  Value* As(const Value* value, DataType type) {
    std::vector<Value*>& forms = FormsOf(value);
    for (Value* form : forms) {
      if (form->type.element == type) return form;
    }
    Value* first = forms.front();
    if (first->constant) {
      return forms.emplace_back(
          target_.AddConstant(ConvertedFloats(first->constant, type), value->name));
    }
    builder_.SetOrigin(absl::StrCat(value->name, " as ", NameOf(type)));
    forms.push_back(builder_.Add(op::kCast, {first}, {.to = type}));
    forms.back()->name = value->name;
    return forms.back();
  }

  const Graph& source_;
  Precision precision_;
  std::optional<Backend> backend_;
  Graph target_;
  Builder builder_{target_};
  GraphCopier constants_;
  HashSet<const Node*> fixed_nodes_;
  HashSet<const Node*> fit_for_halves_;
  // By source value id: its copies in the new graph, one per type. The producer's comes first.
  std::vector<std::vector<Value*>> forms_;
};

bool MayChangePrecision(const Node& node, Precision precision) {
  if (precision == Precision::kBF16 || precision == Precision::kF16 ||
      std::ranges::any_of(node.inputs, IsSixteenBitFloat)) {
    return true;
  }
  return std::ranges::any_of(SubgraphsOf(node), [&](const std::shared_ptr<const Graph>& graph) {
    return std::ranges::any_of(
        graph->nodes(), [&](const Node& inner) { return MayChangePrecision(inner, precision); });
  });
}

}  // namespace

Precision PrecisionOn(const Target& target, Precision wanted, std::optional<Backend> backend) {
  return wanted == Precision::kF16 && !WhyNoHalves(target, backend).empty() ? Precision::kF32
                                                                            : wanted;
}

Precision PrecisionOnHost(Precision wanted, std::optional<Backend> backend) {
  static std::once_flag warned;
  const Precision precision = PrecisionOn(HostTarget(), wanted, backend);
  if (precision == wanted) return precision;
  std::call_once(warned, [&] {
    Warn(absl::StrCat("f16 falls back to f32 on this machine, ",
                      WhyNoHalves(HostTarget(), backend)));
  });
  return precision;
}

std::shared_ptr<const Graph> InPrecision(const std::shared_ptr<const Graph>& graph,
                                         Precision precision, std::optional<Backend> backend) {
  if (std::ranges::none_of(graph->nodes(),
                           [&](const Node& node) { return MayChangePrecision(node, precision); })) {
    return graph;
  }
  // The choice of f16 reads the weights. If folding fails, compiling will say why.
  const std::shared_ptr<const Graph> source =
      precision == Precision::kF16 ? WithConstantsFolded(graph).value_or(graph) : graph;
  absl::StatusOr<Graph> rewritten = PrecisionRewriter(*source, precision, backend).Rewrite();
  if (rewritten.ok()) return std::make_shared<const Graph>(*std::move(rewritten));
  // The rewrite fails only if widening takes a tensor past the size limit.
  Warn(absl::StrCat("the model runs in its own types: ", rewritten.status().message()));
  return graph;
}

}  // namespace strop
