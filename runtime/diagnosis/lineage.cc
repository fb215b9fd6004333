#include "runtime/diagnosis/lineage.h"

#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/transpose.h"

namespace strop {

absl::Status Lineage::Mark(Graph& graph) {
  for (Node& node : graph.nodes()) {
    Subgraphs subgraphs = SubgraphsOf(node);
    for (auto& subgraph : subgraphs) {
      STROP_ASSIGN_OR_RETURN(Graph copy, CopyGraph(*subgraph));
      STROP_RETURN_IF_ERROR(Mark(copy));
      subgraph = std::make_shared<const Graph>(std::move(copy));
    }
    node.params = WithSubgraphs(node.params, std::move(subgraphs));
    for (Value* output : node.outputs) {
      sources_.push_back({output->name, output->type});
      Tag(*output, {static_cast<int>(sources_.size()) - 1});
    }
  }
  return absl::OkStatus();
}

void Lineage::Follow(const Rewrite& rewrite) {
  for (const auto& [old_value, new_value] : rewrite.replacements) {
    const Origin* known = Find(old_value->name);
    if (known == nullptr || new_value->producer == nullptr) continue;
    if (Find(new_value->name) == nullptr) Tag(*new_value, *known);
    // Sinking a Transpose leaves the same numbers before it, in another order.
    for (const Value* value = new_value;
         value->producer->Is(op::kTranspose) && value->rank() >= 0;) {
      Value* input = value->producer->input(0);
      if (input->producer == nullptr || Find(input->name) != nullptr) break;
      const Origin origin = *Find(value->name);
      const Dims first = value->producer->params.Get<TransposeParams>().Permutation(value->rank());
      Tag(*input, {origin.source,
                   origin.permutation.empty() ? first : Permuted(first, origin.permutation)});
      value = input;
    }
  }
}

const Lineage::Origin* Lineage::Find(const std::string& value_name) const {
  const auto found = origins_.find(value_name);
  return found != origins_.end() ? &found->second : nullptr;
}

void Lineage::Tag(Value& value, Origin origin) {
  value.name = absl::StrCat(sources_[origin.source].name, " #", origins_.size());
  origins_[value.name] = std::move(origin);
}

}  // namespace strop
