#include "schema/ops/registry.h"

#include <algorithm>

#include "schema/ops/families.h"

namespace strop {

const OpList& AllOps() {
  static const OpList& ops = *[] {
    auto* list = new OpList;
    // Reserved at once, since regrowing would touch fresh pages at every process start.
    list->reserve(256);
    DefineAllOps(*list);
    std::sort(list->begin(), list->end(),
              [](const OpDef& a, const OpDef& b) { return a.name() < b.name(); });
    return list;
  }();
  return ops;
}

const OpDef* FindOp(absl::string_view name) {
  const OpList& ops = AllOps();
  const auto found = std::ranges::lower_bound(ops, name, {}, &OpDef::name);
  return found != ops.end() && found->name() == name ? &*found : nullptr;
}

absl::StatusOr<Node*> AddNamedNode(Graph& graph, NamedNodeSpec spec, Node* before) {
  const OpDef* op = FindOp(spec.op);
  if (op == nullptr) return NoSuchOperator(spec.name, spec.op);
  absl::StatusOr<Params> params = Params::FromAttributes(*op->id.params_type, spec.attrs);
  if (!params.ok()) return WithContext(params.status(), DescribeNode(spec.name, spec.op));
  return graph.AddNode({op, std::move(spec.inputs), *std::move(params), spec.output_count,
                        std::move(spec.name), std::move(spec.sources)},
                       before);
}

absl::Status NoSuchOperator(absl::string_view node, absl::string_view op) {
  return Unsupported(DescribeNode(node, op), ": Strop has no such operator");
}

}  // namespace strop
