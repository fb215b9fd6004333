#include "optimizer/lowering/candidates.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

#include "kernels/registry.h"
#include "optimizer/lowering/restate.h"
#include "schema/ops/op_def.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

// Transposes could otherwise multiply the layouts on offer along a chain.
constexpr size_t kMostLayoutsPerValue = 6;

using Layouts = absl::InlinedVector<Layout, kMostLayoutsPerValue>;

void AddLayout(Layouts& layouts, const Layout& layout) {
  if (layouts.size() < kMostLayoutsPerValue && std::ranges::count(layouts, layout) == 0) {
    layouts.push_back(layout);
  }
}

// Everything that a kernel's estimate may depend on, but for the contents of weights.
std::string ProblemKey(const Problem& problem) {
  constexpr int64_t kLargestConstantInKey = 16;
  std::string key = problem.attrs.Key();
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      absl::StrAppend(&key, "|", operand.present ? NameOf(operand.type) : "",
                      ToString(operand.dims), operand.layout.Name(operand.rank()),
                      operand.constant ? "=" : "");
      if (operand.constant && operand.count() <= kLargestConstantInKey) {
        absl::StrAppend(&key, operand.constant.Load().bytes().view());
      }
    }
  }
  return key;
}

// The problem with `layout` on its data inputs and outputs.
Choice InLayout(const Problem& plain, const Layout& layout) {
  Choice choice{.problem = plain};
  for (size_t i = 0; i < plain.inputs.size(); ++i) {
    if (plain.has_input(i) && plain.op->IsDataInput(i)) choice.problem.inputs[i].layout = layout;
    choice.input_layouts.push_back(choice.problem.inputs[i].layout);
  }
  for (Operand& output : choice.problem.outputs) output.layout = layout;
  choice.output_layouts.assign(plain.outputs.size(), layout);
  return choice;
}

// The layout that a reshape's output has if nothing moves. Beyond the plain layout that works only
// if it adds and removes axes of size 1.
std::optional<Layout> ReshapedLayout(const Operand& input, const Dims& output,
                                     const Layout& layout) {
  if (layout.is_plain()) return layout;
  const auto long_axes = [](const Dims& dims) {
    Dims axes;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] != 1) axes.push_back(axis);
    }
    return axes;
  };
  const Dims from = long_axes(input.dims);
  const Dims to = long_axes(output);
  if (layout.block() != 0 || Permuted(input.dims, from) != Permuted(output, to))
    return std::nullopt;
  Dims order = AllAxes(std::ssize(output));
  const auto* place = to.begin();
  for (const int64_t axis : layout.Order(input.rank())) {
    if (input.dims[axis] != 1) order[*place++] = to[std::ranges::find(from, axis) - from.begin()];
  }
  const Layout channels_last = Layout::ChannelsLast(std::ssize(output));
  return SameBytes(output, Layout::Ordered(order), channels_last) ? channels_last
                                                                  : Layout::Ordered(order);
}

class CandidateLister {
 public:
  CandidateLister(const Graph& graph, const LoweringOptions& options)
      : options_(options), offered_(graph.value_count()) {}

  absl::StatusOr<std::vector<Choice>> List(const Node& node) {
    // oneDNN is slow to answer, and seldom beats a simd kernel.
    asks_onednn_ = options_.backend == Backend::kOneDnn ||
                   options_.layout == LayoutPreference::kBlocked ||
                   options_.layout == LayoutPreference::kPlain;
    const bool has_native_layouts = FindChoices(node);
    if (!asks_onednn_ && NeedsOneDnn(node)) {
      asks_onednn_ = true;
      FindChoices(node);
    }
    if (choices_.empty()) {
      declined_.Update(Unsupported("this build has no kernel for it"));
      return WithContext(declined_, node.Describe());
    }

    if (options_.backend) {
      KeepIfAny(
          [&](const Choice& c) { return c.is_view || c.kernel->backend == options_.backend; });
    }
    if (has_native_layouts && options_.layout != LayoutPreference::kAuto)
      KeepIfAny([&](const Choice& c) { return HasPreferredLayout(c); });
    for (const Choice& choice : choices_) {
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        AddLayout(offered_[node.outputs[i]->id], choice.output_layouts[i]);
      }
    }
    return std::move(choices_);
  }

 private:
  // Returns whether the operator has kernels for other layouts than the plain one.
  bool FindChoices(const Node& node) {
    choices_.clear();
    simd_accepted_ = false;
    declined_ = absl::OkStatus();
    const Problem plain = Problem::Of(node);
    const Layouts arriving = ArrivingLayouts(node);
    if (!node.op->reshapes) AddWithBestKernel(InLayout(plain, {}));
    AddViews(plain, arriving);
    for (const Layout& layout : arriving) {
      if (layout.is_plain()) continue;
      if (auto restated = RestateInMemoryOrder(node, plain, layout)) {
        AddWithBestKernel(*std::move(restated));
      }
    }
    return AddNativeLayouts(plain);
  }

  bool NeedsOneDnn(const Node& node) const {
    return std::ranges::count(KernelsFor(node.op->name), Backend::kOneDnn, &KernelDef::backend) >
               0 &&
           !simd_accepted_;
  }

  // Plain, and whatever the producers of the node's data can give.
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

  void AddView(const Problem& plain, const Layout& from, const Layout& to) {
    Choice& view = choices_.emplace_back(InLayout(plain, {}));
    view.kernel = ReferenceKernel(plain.op->name);
    view.input_layouts[0] = from;
    view.output_layouts[0] = to;
    view.is_view = true;
  }

  void AddViews(const Problem& plain, const Layouts& arriving) {
    if (plain.op->reshapes) {
      for (const Layout& layout : arriving) {
        const auto reshaped = ReshapedLayout(plain.input(), plain.output().dims, layout);
        if (reshaped) AddView(plain, layout, *reshaped);
      }
    } else if (plain.op->name == "Transpose") {
      const int64_t rank = plain.input().rank();
      const Dims permutation = TransposePermutation(plain.attrs, rank);
      Layouts sources = arriving;
      AddLayout(sources, Layout::Ordered(permutation));  // Which gives a plain output.
      for (const Layout& layout : sources) {
        if (layout.block() != 0) continue;
        AddView(plain, layout, Layout::Ordered(Permuted(Inverse(permutation), layout.Order(rank))));
      }
    }
  }

  bool AddNativeLayouts(const Problem& plain) {
    LayoutKinds kinds;
    for (const KernelDef& kernel : KernelsFor(plain.op->name)) {
      kinds.channels_last |= kernel.layouts.channels_last;
      kinds.blocked |= kernel.layouts.blocked;
      kinds.reads_plain |= kernel.layouts.reads_plain;
    }
    const int64_t rank = plain.output().rank();
    if (rank < 3 || rank > 5 || (!kinds.channels_last && !kinds.blocked)) return false;
    Layouts layouts;
    if (kinds.channels_last) layouts.push_back(Layout::ChannelsLast(rank));
    // A block is one vector of floats.
    if (kinds.blocked) layouts.push_back(Layout::Blocked(ActiveIsa() >= Isa::kAvx512 ? 16 : 8));
    for (const Layout& layout : layouts) {
      Choice choice = InLayout(plain, layout);
      AddWithBestKernel(choice);
      if (!kinds.reads_plain) continue;
      choice.input_layouts[0] = choice.problem.inputs[0].layout = Layout();
      AddWithBestKernel(std::move(choice));
    }
    return true;
  }

  void AddWithBestKernel(Choice choice) {
    const Problem& problem = choice.problem;
    const auto rank_of = [&](const KernelDef& kernel, double seconds) {
      return std::pair(kernel.backend != options_.backend, seconds);
    };
    for (const KernelDef& kernel : KernelsFor(problem.op->name)) {
      if (!MayFallBackTo(kernel.backend)) continue;
      if (problem.has_input(0) && problem.input().layout != problem.output().layout &&
          !kernel.layouts.reads_plain) {
        continue;
      }
      const absl::StatusOr<double> seconds = Estimate(kernel, problem);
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

  // Asking for the reference is asking for nothing else, and asking for Eigen to do without oneDNN.
  bool MayFallBackTo(Backend backend) const {
    if (options_.backend == Backend::kReference) return backend == Backend::kReference;
    return backend != Backend::kOneDnn || (asks_onednn_ && options_.backend != Backend::kEigen);
  }

  // Networks repeat their layers, and oneDNN is slow to answer.
  absl::StatusOr<double> Estimate(const KernelDef& kernel, const Problem& problem) {
    if (kernel.backend != Backend::kOneDnn) return kernel.Estimate(problem);
    const auto [entry, is_new] = estimates_.try_emplace({&kernel, ProblemKey(problem)});
    if (is_new) entry->second = kernel.Estimate(problem);
    return entry->second;
  }

  bool HasPreferredLayout(const Choice& choice) const {
    // No layout is worth falling back to the reference for.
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
  // By value: the layouts in which some choice for its producer gives it.
  std::vector<Layouts> offered_;
  absl::flat_hash_map<std::pair<const KernelDef*, std::string>, absl::StatusOr<double>> estimates_;
  // For the current node.
  std::vector<Choice> choices_;
  absl::Status declined_;
  bool asks_onednn_ = false;
  bool simd_accepted_ = false;
};

}  // namespace

absl::StatusOr<std::vector<std::vector<Choice>>> ListCandidates(const Graph& graph,
                                                                const LoweringOptions& options) {
  CandidateLister lister(graph, options);
  std::vector<std::vector<Choice>> candidates;
  for (const Node& node : graph.nodes()) {
    STROP_ASSIGN_OR_RETURN(candidates.emplace_back(), lister.List(node));
  }
  return candidates;
}

}  // namespace strop
