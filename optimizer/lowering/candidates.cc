#include "optimizer/lowering/candidates.h"

#include <algorithm>

#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "schema/graph/op_def.h"
#include "schema/ops/transpose.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// Limits the candidate layouts of a value, which a chain of transposes would otherwise multiply.
constexpr size_t kMostLayoutsPerValue = 6;

using Layouts = absl::InlinedVector<Layout, kMostLayoutsPerValue>;

void AddLayout(Layouts& layouts, const Layout& layout) {
  if (layouts.size() < kMostLayoutsPerValue && std::ranges::count(layouts, layout) == 0) {
    layouts.push_back(layout);
  }
}

class CandidateLister {
 public:
  CandidateLister(const Graph& graph, const LoweringOptions& options, const Target& target)
      : options_(options), target_(target), offered_(graph.value_count()) {}

  absl::StatusOr<std::vector<Choice>> List(const Node& node) {
    const Problem plain = Problem::Of(node);
    choices_.clear();
    if (options_.measured != nullptr && !options_.has_preference() && IsConvOrGemm(plain)) {
      choices_ = options_.measured->For(plain, target_);
    }
    if (choices_.empty()) STROP_RETURN_IF_ERROR(ListByEstimates(node, plain));
    for (const Choice& choice : choices_) {
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        AddLayout(offered_[node.outputs[i]->id], choice.output_layouts[i]);
      }
    }
    return std::move(choices_);
  }

 private:
  absl::Status ListByEstimates(const Node& node, const Problem& plain) {
    // Querying oneDNN is slow, and it seldom beats simd. So it is asked only if the options call
    // for it, if it has AMX for the node, or if no simd kernel takes the node.
    const bool has_amx =
        target_.Has(feature::kAmx) && IsConvOrGemm(plain) && plain.input().type != DataType::kF32;
    asks_onednn_ = has_amx || options_.backend == Backend::kOneDnn ||
                   options_.layout == LayoutPreference::kBlocked ||
                   options_.layout == LayoutPreference::kPlain;
    asks_fallback_ = options_.backend == Backend::kEigen;
    const bool has_native_layouts = FindChoices(node, plain);
    if (!simd_accepted_ && HasUnaskedKernels(node)) {
      asks_onednn_ = asks_fallback_ = true;
      FindChoices(node, plain);
    }
    if (choices_.empty()) {
      declined_.Update(Unsupported("this build has no kernel for it"));
      return WithContext(declined_, node.Describe());
    }

    if (options_.backend) {
      KeepIfAny(
          [&](const Choice& c) { return c.is_view() || c.kernel->backend == options_.backend; });
    }
    // The reference can win on a tiny example, but the plan also serves far larger sizes.
    if (IsConvOrGemm(plain) && plain.input().dynamic_axes != 0) {
      KeepIfAny([](const Choice& c) { return c.kernel->backend != Backend::kReference; });
    }
    if (has_native_layouts && options_.layout != LayoutPreference::kAuto)
      KeepIfAny([&](const Choice& c) { return HasPreferredLayout(c); });
    const bool tunable = fast_kernels_ > 1 && IsConvOrGemm(plain);
    for (Choice& choice : choices_) choice.tunable = tunable;
    return absl::OkStatus();
  }

  // Fills `choices_`. Returns whether the operator has kernels for layouts other than the plain
  // one.
  bool FindChoices(const Node& node, const Problem& plain) {
    choices_.clear();
    simd_accepted_ = false;
    fast_kernels_ = 0;
    declined_ = absl::OkStatus();
    const Layouts arriving = ArrivingLayouts(node);
    if (!node.op->reshapes) AddWithBestKernel(InLayout(plain, {}));
    AddViews(node, plain, arriving);
    for (const Layout& layout : arriving) {
      if (layout.is_plain()) continue;
      if (auto reordered = Place(node, plain, {Placement::Kind::kMemoryOrder, layout}, target_)) {
        AddWithBestKernel(*std::move(reordered));
      }
    }
    AddKeysFirst(node, plain);
    const std::vector<Placement> native = NativePlacements(plain, target_);
    for (size_t i = 1; i < native.size(); ++i) {
      const auto may_run = [&](const KernelDef& kernel) {
        return MayRun(kernel, plain, native[i].layout);
      };
      if (std::ranges::any_of(KernelsFor(node.op->id), may_run)) {
        AddWithBestKernel(InLayout(plain, native[i]));
      }
    }
    return native.size() > 1;
  }

  bool HasUnaskedKernels(const Node& node) const {
    return std::ranges::any_of(KernelsFor(node.op->id), [&](const KernelDef& kernel) {
      return (!asks_onednn_ && kernel.backend == Backend::kOneDnn) ||
             (!asks_fallback_ && IsQuantizedFallback(kernel));
    });
  }

  // The layouts in which the node's data inputs may arrive: plain, and any that a candidate of
  // their producers writes.
  Layouts ArrivingLayouts(const Node& node) const {
    Layouts layouts = {Layout()};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      if (input == nullptr || !node.op->IsDataInput(i)) continue;
      if (node.op->elementwise && input->rank() != node.output()->rank()) continue;
      for (const Layout& layout : offered_[input->id]) AddLayout(layouts, layout);
    }
    return layouts;
  }

  // Adds the candidates in which a Transpose or a reshape moves no data, one for each input layout
  // that allows it.
  void AddViews(const Node& node, const Problem& plain, Layouts sources) {
    if (plain.Is(op::kTranspose)) {
      // An input in this layout makes the Transpose a view whose output is plain.
      AddLayout(
          sources,
          Layout::Ordered(plain.params.Get<TransposeParams>().Permutation(plain.input().rank())));
    } else if (plain.op->reshapes && sources.size() > 1 && plain.output().rank() == 4) {
      // Also try the input layout that makes the output channels-last. A channel shuffle then needs
      // only one conversion.
      const std::optional<Layout> source =
          ReshapedLayout(plain.output().dims, plain.input().dims, Layout::ChannelsLast(4));
      if (source) AddLayout(sources, *source);
    }
    for (const Layout& layout : sources) {
      if (auto view = Place(node, plain, {Placement::Kind::kView, layout}, target_)) {
        choices_.push_back(*std::move(view));
      }
    }
  }

  // Only where the keys may arrive so, since rows that lie apart are a little slower to read.
  void AddKeysFirst(const Node& node, const Problem& plain) {
    std::optional<Choice> choice = Place(node, plain, {Placement::Kind::kKeysFirst}, target_);
    if (!choice) return;
    const Operand& keys = choice->problem.input(1);
    const auto is_alike = [&](const Layout& layout) {
      return !layout.is_plain() && SameBytes(keys.dims, layout, keys.layout);
    };
    if (std::ranges::any_of(offered_[node.input(1)->id], is_alike)) {
      AddWithBestKernel(*std::move(choice));
    }
  }

  void AddWithBestKernel(Choice choice) {
    const Problem& problem = choice.problem;
    const auto rank_of = [&](const KernelDef& kernel, double seconds) {
      return std::pair(kernel.backend != options_.backend, seconds);
    };
    for (const KernelDef& kernel : KernelsFor(problem.op->id)) {
      if (!MayRun(kernel, problem, problem.output().layout) || !ReadsInputLayout(kernel, problem))
        continue;
      const absl::StatusOr<double> seconds = Estimate(kernel, problem);
      fast_kernels_ += seconds.ok() && kernel.backend != Backend::kReference;
      simd_accepted_ |= seconds.ok() && kernel.backend == Backend::kSimd;
      if (!seconds.ok()) {
        if (kernel.backend == Backend::kReference) declined_.Update(seconds.status());
      } else if (choice.kernel == nullptr ||
                 rank_of(kernel, *seconds) < rank_of(*choice.kernel, choice.seconds)) {
        choice.kernel = &kernel;
        choice.seconds = *seconds;
      }
    }
    if (choice.kernel != nullptr) choices_.push_back(std::move(choice));
  }

  // Sorts out most kernels that would decline, without the cost of their reasons. Only the
  // reference's are ever shown, and the plain layout gives the first of them.
  bool MayRun(const KernelDef& kernel, const Problem& problem, const Layout& layout) const {
    if (!MayFallBackTo(kernel.backend)) return false;
    if (!asks_fallback_ && IsQuantizedFallback(kernel)) return false;
    if (kernel.backend == Backend::kReference && layout.is_plain()) return true;
    const bool takes_layout = layout.is_plain()     ? kernel.layouts.plain
                              : layout.block() != 0 ? kernel.layouts.blocked
                                                    : kernel.layouts.channels_last;
    return takes_layout && target_.Has(kernel.features) &&
           (!problem.has_input(0) || kernel.types.Contains(problem.input().type));
  }

  // Whether kernels of `backend` may be candidates. A preference for the reference excludes all
  // others, and one for Eigen excludes oneDNN.
  bool MayFallBackTo(Backend backend) const {
    if (options_.backend == Backend::kReference) return backend == Backend::kReference;
    // oneDNN is also out when planning for another CPU, since it knows only the one that it runs
    // on.
    return backend != Backend::kOneDnn ||
           (target_.is_host && asks_onednn_ && options_.backend != Backend::kEigen);
  }

  // The kernel's estimated seconds. oneDNN's are cached: they are slow to get, and networks repeat
  // their layers.
  absl::StatusOr<double> Estimate(const KernelDef& kernel, const Problem& problem) {
    if (kernel.backend != Backend::kOneDnn) return kernel.Estimate(problem, target_);
    const auto [entry, is_new] = estimates_.try_emplace({&kernel, ProblemKey(problem)});
    if (is_new) entry->second = kernel.Estimate(problem, target_);
    return entry->second;
  }

  bool HasPreferredLayout(const Choice& choice) const {
    // A layout preference must not force the node onto the slow reference kernel.
    if (choice.kernel->backend == Backend::kReference) return false;
    const Operand& output = choice.problem.output();
    switch (options_.layout) {
      case LayoutPreference::kPlain:
        return output.layout.is_plain();
      case LayoutPreference::kChannelsLast:
        return output.layout == Layout::ChannelsLast(output.rank());
      case LayoutPreference::kBlocked:
        return output.layout.block() != 0;
      default:
        return true;
    }
  }

  void KeepIfAny(absl::FunctionRef<bool(const Choice&)> wanted) {
    if (std::ranges::any_of(choices_, wanted)) std::erase_if(choices_, std::not_fn(wanted));
  }

  const LoweringOptions& options_;
  const Target& target_;
  // By value id: the layouts in which its producer's candidates write it.
  std::vector<Layouts> offered_;
  HashMap<std::pair<const KernelDef*, std::string>, absl::StatusOr<double>> estimates_;
  // The rest is state for the node that is being listed.
  std::vector<Choice> choices_;
  absl::Status declined_;
  bool asks_onednn_ = false;
  bool asks_fallback_ = false;
  bool simd_accepted_ = false;
  // How often a kernel other than the reference has accepted the node, over all layouts.
  int fast_kernels_ = 0;
};

}  // namespace

std::string ProblemKey(const Problem& problem) {
  std::string key = problem.params.Key();
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      absl::StrAppend(&key, "|", operand.present ? NameOf(operand.type) : "",
                      ToString(operand.dims), operand.layout.Name(operand.rank()),
                      operand.constant ? "=" : "", operand.dynamic_axes);
      if (operand.constant && operand.count() <= kLargestConstantInKey) {
        absl::StrAppend(&key, operand.constant.Load().bytes().view());
      }
    }
  }
  return key;
}

absl::StatusOr<std::vector<std::vector<Choice>>> ListCandidates(const Graph& graph,
                                                                const LoweringOptions& options,
                                                                const Target& target) {
  CandidateLister lister(graph, options, target);
  std::vector<std::vector<Choice>> candidates;
  candidates.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    STROP_ASSIGN_OR_RETURN(candidates.emplace_back(), lister.List(node));
  }
  return candidates;
}

}  // namespace strop
