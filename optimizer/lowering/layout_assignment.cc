// Dynamic programming over the nodes in order. What later nodes pay depends only on the layouts of
// the values that are still alive, so partial solutions that agree on those merge into the cheaper
// one, and those that no conversions could make up for are dropped. Networks keep few values alive
// at once, and for them the result is the optimum; where there are too many partial solutions, only
// the cheapest go on.
#include "optimizer/lowering/layout_assignment.h"

#include <algorithm>
#include <numeric>

#include "kernels/core/cost.h"
#include "schema/support/sort.h"

namespace strop {
namespace {

constexpr size_t kMostPartialSolutions = 32;
// Once the best partial solution tracks more live values than this, the search commits to it and
// drops the others. That keeps its time linear in very wide graphs.
constexpr size_t kMostUndecidedValues = 48;
// The fixed cost of a ConvertLayout step, which also breaks ties in favour of fewer conversions.
constexpr double kStepInstructions = 2400;

// The layouts in which copies of a value exist. The one that its producer writes comes first.
using Forms = absl::InlinedVector<Layout, 2>;

// A choice of candidates for the nodes so far.
struct PartialSolution {
  // Sorted by value id. Lists only the live values whose layouts differ from `settled_`.
  std::vector<std::pair<int, Forms>> forms;
  double seconds = 0;
  int parent = 0;
  int choice = 0;
};

class LayoutSearch {
 public:
  LayoutSearch(const Graph& graph, const Target& target)
      : target_(target),
        settled_(graph.value_count(), Forms{Layout()}),
        values_(graph.value_count()),
        readers_done_(graph.value_count()) {}

  void Extend(const Node& node, const std::vector<Choice>& candidates) {
    for (const Value* input : node.inputs) {
      if (input != nullptr) ++readers_done_[input->id];
    }
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value* value : *values) {
        if (value != nullptr && !value->constant) values_[value->id] = value;
      }
    }
    std::vector<PartialSolution> extended;
    extended.reserve(solutions_.size() * candidates.size());
    for (int parent = 0; parent < std::ssize(solutions_); ++parent) {
      for (int choice = 0; choice < std::ssize(candidates); ++choice) {
        PartialSolution& next = extended.emplace_back(solutions_[parent]);
        next.parent = parent;
        next.choice = choice;
        Apply(node, candidates[choice], next);
      }
    }
    KeepCheapest(std::move(extended));
    std::vector<std::pair<int, int>>& links = history_.emplace_back();
    links.reserve(solutions_.size());
    for (const PartialSolution& solution : solutions_) {
      links.emplace_back(solution.parent, solution.choice);
    }
  }

  // The index of the chosen candidate, by node.
  std::vector<int> Best() const {
    std::vector<int> chosen(history_.size());
    int solution = 0;
    for (size_t node = history_.size(); node-- > 0;) {
      std::tie(solution, chosen[node]) = history_[node][solution];
    }
    return chosen;
  }

 private:
  Forms& FormsOf(const Value& value, PartialSolution& solution) const {
    auto entry =
        std::ranges::lower_bound(solution.forms, value.id, {}, &std::pair<int, Forms>::first);
    if (entry == solution.forms.end() || entry->first != value.id) {
      entry = solution.forms.emplace(entry, value.id, settled_[value.id]);
    }
    return entry->second;
  }

  double ConversionSeconds(const Value& value, const Dims& dims, const Layout& layout) const {
    const int64_t read = ElementCount(dims);
    const int64_t written = layout.block() == 0 ? read : ElementCount(layout.PhysicalDims(dims));
    const auto element_size = static_cast<double>(SizeOf(value.type.element));
    return ScalarSeconds(kStepInstructions, target_) +
           ReorderSeconds(static_cast<double>(read + written) * element_size, target_);
  }

  const Forms& CurrentForms(int id, const PartialSolution& solution) const {
    const auto entry = std::ranges::find(solution.forms, id, &std::pair<int, Forms>::first);
    return entry != solution.forms.end() ? entry->second : settled_[id];
  }

  // Whether `best` stays cheaper even if it converts to every form that only `other` has. Then no
  // later node can make `other` win.
  bool Dominates(const PartialSolution& best, const PartialSolution& other) const {
    double lead = other.seconds - best.seconds;
    const auto catch_up = [&](int id, const Forms& own, const Forms& wanted) {
      for (const Layout& layout : wanted) {
        if (std::ranges::count(own, layout) > 0) continue;
        lead -= ConversionSeconds(*values_[id], values_[id]->dims().value(), layout);
      }
    };
    for (const auto& [id, forms] : other.forms) {
      if (lead > 0) catch_up(id, CurrentForms(id, best), forms);
    }
    for (const auto& [id, forms] : best.forms) {
      if (lead > 0 && &CurrentForms(id, other) == &settled_[id]) catch_up(id, forms, settled_[id]);
    }
    return lead > 0;
  }

  // Charges for a conversion, unless the value already exists in this layout or in one with the
  // same bytes.
  void Require(const Value& value, const Layout& layout, PartialSolution& solution) const {
    Forms& forms = FormsOf(value, solution);
    if (std::ranges::count(forms, layout) > 0) return;
    const Dims dims = value.dims().value();
    if (std::ranges::any_of(forms, [&](const Layout& f) { return SameBytes(dims, f, layout); })) {
      return;
    }
    solution.seconds += ConversionSeconds(value, dims, layout);
    forms.insert(std::upper_bound(forms.begin() + 1, forms.end(), layout), layout);
  }

  // Stops tracking a value that is dead or in its settled layouts, so that more solutions merge.
  void ForgetIfDone(const Value* value, PartialSolution& solution) const {
    if (value == nullptr) return;
    const bool done = readers_done_[value->id] == std::ssize(value->readers);
    std::erase_if(solution.forms, [&](const auto& entry) {
      return entry.first == value->id && (done || entry.second == settled_[value->id]);
    });
  }

  void Apply(const Node& node, const Choice& choice, PartialSolution& solution) const {
    solution.seconds += choice.seconds;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      if (input != nullptr && !input->constant) Require(*input, choice.input_layouts[i], solution);
    }
    for (const Value* input : node.inputs) ForgetIfDone(input, solution);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value& output = *node.outputs[i];
      FormsOf(output, solution) = {choice.output_layouts[i]};
      if (output.output_uses > 0) Require(output, Layout(), solution);
      ForgetIfDone(&output, solution);
    }
  }

  void KeepCheapest(std::vector<PartialSolution> extended) {
    std::vector<size_t> order(extended.size());
    std::iota(order.begin(), order.end(), 0);
    SortIndices(absl::MakeSpan(order), [&](size_t i) { return extended[i].seconds; });
    solutions_.clear();
    for (const size_t i : order) {
      PartialSolution& solution = extended[i];
      if (solutions_.size() == kMostPartialSolutions) break;
      if (std::ranges::count(solutions_, solution.forms, &PartialSolution::forms) == 0 &&
          (solutions_.empty() || !Dominates(solutions_.front(), solution))) {
        solutions_.push_back(std::move(solution));
      }
    }
    if (solutions_.front().forms.size() > kMostUndecidedValues) {
      solutions_.resize(1);
      for (auto& [id, forms] : std::exchange(solutions_.front().forms, {})) settled_[id] = forms;
    }
  }

  Target target_;
  // By value id: the layouts that all partial solutions assume unless they list others.
  std::vector<Forms> settled_;
  std::vector<const Value*> values_;
  std::vector<int> readers_done_;
  // The cheapest first.
  std::vector<PartialSolution> solutions_{1};
  // Back pointers, by node and solution: the solution that it extended, and the candidate that it
  // took.
  std::vector<std::vector<std::pair<int, int>>> history_;
};

}  // namespace

std::vector<Choice> AssignLayouts(const Graph& graph, std::vector<std::vector<Choice>> candidates,
                                  const Target& target) {
  LayoutSearch search(graph, target);
  auto next = candidates.begin();
  for (const Node& node : graph.nodes()) search.Extend(node, *next++);
  std::vector<Choice> choices;
  choices.reserve(candidates.size());
  for (const int chosen : search.Best()) {
    choices.push_back(std::move(candidates[choices.size()][chosen]));
  }
  return choices;
}

}  // namespace strop
