// Where every size is known, a node needs the simd kernels that take it: all of them, because the
// board's cost model may prefer another than this machine's. If none does it needs Eigen's and the
// reference. With dynamic dimensions, an operator needs all of its kernels but Eigen's quantized
// ones: the reference is there for the rare size that simd declines.
#include "runtime/conversion/needed_families.h"

#include <algorithm>

#include "absl/strings/match.h"

#include "kernels/families.h"
#include "kernels/registry.h"
#include "optimizer/lowering/candidates.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/lowering/specialize.h"
#include "optimizer/lowering/strictness.h"
#include "schema/graph/stored_plan.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/families.h"

namespace strop {
namespace {

bool HasFixedSizes(const Graph& graph) {
  const auto is_fixed = [](const Value* value) { return value->dims().has_value(); };
  return std::ranges::all_of(graph.inputs(), is_fixed, &Port::value) &&
         std::ranges::all_of(graph.nodes(), [&](const Node& node) {
           return !HasSubgraphs(node) && std::ranges::all_of(node.outputs, is_fixed);
         });
}

class NeedsFinder {
 public:
  explicit NeedsFinder(const ModelDefinition& model) : model_(model) {}

  // What a CPU like `target` needs, for a graph that is in the precision that it would use.
  absl::Status Add(const std::shared_ptr<const Graph>& graph, const Target& target) {
    target_ = target;
    AddOperators(*graph);
    return AddKernels(graph);
  }

  // Reading the file takes the definition of every stored operator, even one that is folded away.
  void AddOperators(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      operators_.insert(node.op->name());
      // ARMv7's vector instructions flush subnormals, so there only the reference takes this node.
      if (node.strictness.meets_subnormals) AddReference(node);
      // An integer form is defined by its float form.
      if (node.op->float_form) operators_.insert(node.op->float_form.name());
      for (const auto& inner : SubgraphsOf(node)) AddOperators(*inner);
    }
  }

  absl::Status AddKernels(const std::shared_ptr<const Graph>& graph) {
    if (!HasFixedSizes(*graph)) {
      AddEveryKernel(*graph);
      return absl::OkStatus();
    }
    STROP_ASSIGN_OR_RETURN(const auto folded, WithConstantsFolded(graph));
    const std::vector<Stage> stages = CutIntoStages(*folded);
    if (stages.size() > 1) {
      AddEveryKernel(*graph);
      return absl::OkStatus();
    }
    std::vector<Dims> dims;
    for (const Port& port : graph->inputs()) dims.push_back(port.value->dims().value());
    STROP_ASSIGN_OR_RETURN(const Example example, SpecializeFirst(stages.front(), dims));
    const Graph& special = example.graph;
    AddFolders(*graph, special);
    AddPlanned(special);

    STROP_ASSIGN_OR_RETURN(const auto simd,
                           ListCandidates(special, {.backend = Backend::kSimd}, target_));
    STROP_ASSIGN_OR_RETURN(const auto eigen,
                           ListCandidates(special, {.backend = Backend::kEigen}, target_));
    size_t index = 0;
    for (const Node& node : special.nodes()) {
      if (!AddTakers(simd[index], Backend::kSimd)) {
        AddWidening(node);
        AddTakers(eigen[index], Backend::kEigen);
        AddReference(node);
      }
      ++index;
    }
    return absl::OkStatus();
  }

  FamilyNeeds Families() const {
    FamilyNeeds needs;
    OpList ops;
    for (const Family<OpList>& family : OpFamilies()) {
      const size_t first = ops.size();
      family.add(ops);
      for (size_t i = first; i < ops.size(); ++i) {
        if (operators_.contains(ops[i].name())) needs[family.name].emplace(ops[i].name());
      }
    }
    for (const Family<KernelList>& family : KernelFamilies()) {
      KernelList kernels;
      family.add(kernels);
      for (const KernelDef& kernel : kernels) {
        if (kernels_.contains(kernel.Name())) needs[family.name].emplace(kernel.op.name());
      }
    }
    return needs;
  }

 private:
  void AddKernel(const KernelDef& kernel) {
    // Eigen's bf16 kernels only wrap others, and the reference takes bf16 too.
    if (kernel.backend == Backend::kOneDnn || kernel.variant == "bf16") return;
    const bool is_for_halves =
        kernel.types.Contains(DataType::kF16) && !kernel.types.Contains(DataType::kF32);
    const bool is_for_arm_bf16 = (kernel.features & feature::kNeonBf16) != 0;
    // They are listed only for the precision that asks for them.
    if ((is_for_halves || is_for_arm_bf16) && (target_.is_host || !target_.Has(kernel.features)))
      return;
    if (kernels_.insert(kernel.Name()).second && Widens(kernel)) AddKernelsOf(kernel.op);
  }

  // Such a kernel calls one of the operator's f32 kernels.
  static bool Widens(const KernelDef& kernel) { return absl::EndsWith(kernel.variant, "_widened"); }

  void AddWidening(const Node& node) {
    for (const KernelDef& kernel : KernelsFor(node.op->id)) {
      if (Widens(kernel) && kernel.types.Contains(node.input(0)->type.element)) AddKernel(kernel);
    }
  }

  void AddKernelsOf(OpId op) {
    for (const KernelDef& kernel : KernelsFor(op)) {
      if (!IsQuantizedFallback(kernel)) AddKernel(kernel);
    }
  }

  void AddReference(const Node& node) {
    if (const KernelDef* kernel = ReferenceKernel(node.op->id)) AddKernel(*kernel);
  }

  void AddEveryKernel(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      AddKernelsOf(node.op->id);
      for (const auto& inner : SubgraphsOf(node)) AddEveryKernel(*inner);
    }
  }

  // The reference computes the nodes that become constants, such as those that widen weights.
  void AddFolders(const Graph& graph, const Graph& special) {
    std::map<const OpDef*, int> folded;
    for (const Node& node : special.nodes()) --folded[node.op];
    for (const Node& node : graph.nodes()) {
      if (++folded[node.op] > 0) AddReference(node);
    }
  }

  // A stored plan applies only if all its kernels are there.
  void AddPlanned(const Graph& special) {
    if (model_.plans == nullptr) return;
    for (const StoredPlan& plan : *model_.plans) {
      if (!plan.onednn.empty() || std::ssize(plan.steps) != std::ranges::distance(special.nodes()))
        continue;
      auto step = plan.steps.begin();
      for (const Node& node : special.nodes()) {
        for (const KernelDef& kernel : KernelsFor(node.op->id)) {
          if (static_cast<uint8_t>(kernel.backend) == step->backend &&
              kernel.variant == step->variant)
            AddKernel(kernel);
        }
        ++step;
      }
    }
  }

  // Adds the back end's kernels that take the node in any of `choices`. False if there are none.
  bool AddTakers(const std::vector<Choice>& choices, Backend backend) {
    bool found = false;
    for (const Choice& choice : choices) {
      if (choice.is_view()) continue;
      for (const KernelDef& kernel : KernelsFor(choice.problem.op->id)) {
        if (kernel.backend != backend || Widens(kernel) ||
            !kernel.Estimate(choice.problem, target_).ok())
          continue;
        AddKernel(kernel);
        // This variant splits 16-bit numbers into bytes, and calls the operator's other kernels.
        if (kernel.variant == "wide") AddKernelsOf(kernel.op);
        // The list must also serve Arm.
        found |= (kernel.features & feature::kOfX86) == 0;
      }
    }
    return found;
  }

  const ModelDefinition& model_;
  Target target_ = HostTarget();
  std::set<absl::string_view> operators_;
  std::set<std::string> kernels_;
};

}  // namespace

absl::StatusOr<FamilyNeeds> NeededFamilies(const ModelDefinition& model, Precision precision) {
  MarkSensitiveGemms(model);
  MarkReadersOfSubnormals(model);
  // It has both f16 and bf16. The library must also run on a CPU with neither.
  STROP_ASSIGN_OR_RETURN(const Target newest_arm, TargetOfClass("aarch64-bf16"));
  const Precision fallback = PrecisionOn(Target(), precision, std::nullopt);
  Target host = HostTarget();
  host.features &= ~feature::kNeonBf16;
  NeedsFinder finder(model);
  for (const Signature& signature : model.signatures) {
    const std::shared_ptr<const Graph> stored(std::shared_ptr<void>(), &signature.graph);
    finder.AddOperators(*stored);
    STROP_RETURN_IF_ERROR(finder.Add(InPrecision(stored, fallback, Backend::kEigen), host));
    if (precision != Precision::kF16 && precision != Precision::kBF16) continue;
    STROP_RETURN_IF_ERROR(finder.Add(InPrecision(stored, precision, Backend::kEigen), newest_arm));
  }
  return finder.Families();
}

}  // namespace strop
