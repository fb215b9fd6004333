// If.
#include <array>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/subgraph_writer.h"
#include "schema/ops/control_flow.h"

namespace strop::onnx {
namespace {

struct ImportedBranch {
  std::unique_ptr<SubgraphWriter> writer;
  Bindings results;
  // The results as tensors.
  std::vector<Value*> outputs;
};

absl::StatusOr<ImportedBranch> ImportBranch(const NodeImport& node, const Captures& captures,
                                            absl::string_view name) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, name));
  return WriteForAnyShapes([&](InputShapes shapes) -> absl::StatusOr<ImportedBranch> {
    ImportedBranch branch{std::make_unique<SubgraphWriter>(node, captures, shapes)};
    STROP_ASSIGN_OR_RETURN(branch.results, branch.writer->Import(*proto, {}));
    if (std::ssize(branch.results) < node.output_count()) {
      return Invalid(name, " has no output ", branch.results.size());
    }
    return branch;
  });
}

// The part of an outer sequence with which both branches' sequences start. It need not pass through
// the If, so an If that may append costs only what it appends.
Sequence SharedStart(const Sequence& a, const Sequence& b) {
  Sequence::Segments shared;
  for (size_t i = 0; i < std::min(a.segments().size(), b.segments().size()); ++i) {
    const auto& outer = a.segments()[i]->outer;
    if (outer == nullptr || outer != b.segments()[i]->outer) break;
    shared.push_back(outer);
  }
  return Sequence(a.element(), std::move(shared));
}

}  // namespace

absl::Status ImportIf(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const Captures captures, Captures::Of(node, /*repeats=*/false));
  std::array<ImportedBranch, 2> branches;
  STROP_ASSIGN_OR_RETURN(branches[0], ImportBranch(node, captures, "then_branch"));
  STROP_ASSIGN_OR_RETURN(branches[1], ImportBranch(node, captures, "else_branch"));

  std::vector<NodeResult> results;
  for (int i = 0; i < node.output_count(); ++i) {
    const std::optional<Sequence>& if_true = branches[0].results[i].sequence;
    const std::optional<Sequence>& if_false = branches[1].results[i].sequence;
    if (if_true.has_value() != if_false.has_value()) {
      return Invalid("output ", i, " is a sequence in only one branch");
    }
    NodeResult& result = results.emplace_back(NodeResult{branches[0].outputs.size()});
    if (if_true) result.start = SharedStart(*if_true, *if_false);
    for (auto& [writer, given, outputs] : branches) {
      if (!result.start) {
        outputs.push_back(given[i].value);
        continue;
      }
      const PackedTensors rest =
          given[i].sequence->From(result.start->segments().size()).Pack(writer->builder());
      outputs.insert(outputs.end(), {rest.data, rest.shapes});
      result.common.Include(rest.common);
    }
  }

  IfParams params;
  STROP_ASSIGN_OR_RETURN(params.then_branch, branches[0].writer->Finish(branches[0].outputs));
  STROP_ASSIGN_OR_RETURN(params.else_branch, branches[1].writer->Finish(branches[1].outputs));
  node.inputs.insert(node.inputs.end(), captures.passed.begin(), captures.passed.end());
  const int count = static_cast<int>(branches[0].outputs.size());
  return YieldResults(node, results,
                      node.builder.AddWithOutputs(count, op::kIf, node.inputs, params));
}

}  // namespace strop::onnx
