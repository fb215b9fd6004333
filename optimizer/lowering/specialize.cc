#include "optimizer/lowering/specialize.h"

#include <algorithm>

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/movement/rearranging.h"
#include "schema/ops/shape_rules.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// Binding also computes results of a fixed size up to this that no shape needs, so that runs at
// unchanged sizes skip them. Others, such as masks, are left to steps, which have faster kernels.
constexpr int64_t kMostTinyElements = 256;

// FNV-1a, a word at a time.
constexpr uint64_t kEmptyHash = 0xcbf29ce484222325;
uint64_t Mixed(uint64_t hash, uint64_t word) { return (hash ^ word) * 0x100000001b3; }

uint64_t WithNode(uint64_t hash, const Node& node) {
  for (const char letter : node.op->name()) hash = Mixed(hash, static_cast<uint8_t>(letter));
  for (const char letter : node.name) hash = Mixed(hash, static_cast<uint8_t>(letter));
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value == nullptr) continue;
      hash = Mixed(hash, static_cast<uint8_t>(value->type.element));
      for (int64_t axis = 0; axis < value->rank(); ++axis) {
        const Dim& size = (*value->type.shape)[axis];
        hash = Mixed(hash, size.is_constant() ? size.value() : -1);
      }
    }
  }
  for (const auto& inner : SubgraphsOf(node)) {
    for (const Node& each : inner->nodes()) hash = WithNode(hash, each);
  }
  return hash;
}

// The axes on which the graph does not promise the example's size.
uint32_t DynamicAxes(const Value& source, const Value& example) {
  uint32_t axes = 0;
  for (int64_t axis = 0; axis < example.rank(); ++axis) {
    if (source.rank() != example.rank() ||
        (*source.type.shape)[axis] != (*example.type.shape)[axis]) {
      axes |= 1U << axis;
    }
  }
  return axes;
}

bool IsKnown(const Value* value) { return value == nullptr || value->constant || value->contents; }

bool IsTiny(const Value* value) {
  return value == nullptr ||
         (value->dynamic_axes == 0 && ElementCount(value->dims().value()) <= kMostTinyElements);
}

Tensor ContentsOf(const Value* value) {
  if (value == nullptr) return {};
  if (value->constant) return value->constant.Load();
  const Dims dims = value->dims().value();
  const DataType type = value->type.element;
  return {type, dims, Bytes(value->contents, ElementCount(dims) * SizeOf(type))};
}

// The input whose sizes an elementwise node's output has, whatever they are. Null if they may be
// broadcast, or fail to match another input's.
const Value* SizesLender(const Node& node) {
  const Value& output = *node.output();
  if (!node.op->elementwise || node.outputs.size() != 1) return nullptr;
  const Value* lender = nullptr;
  for (const Value* input : node.inputs) {
    if (input == nullptr) continue;
    if (input->dynamic_axes != 0) {
      if (lender != nullptr && lender != input) return nullptr;
      lender = input;
      continue;
    }
    for (int64_t axis = 0; axis < input->rank(); ++axis) {
      const int64_t output_axis = axis + output.rank() - input->rank();
      if (output_axis < 0) return nullptr;
      if ((*input->type.shape)[axis] != 1 && ((output.dynamic_axes >> output_axis) & 1) != 0) {
        return nullptr;
      }
    }
  }
  // A shape rule may limit the other inputs further, as Clip's does its bounds.
  if (lender != node.input(0) && node.op->infer != InferBroadcast) return nullptr;
  const bool is_alike = lender != nullptr && !lender->contents &&
                        lender->dynamic_axes == output.dynamic_axes &&
                        lender->dims() == output.dims();
  return is_alike ? lender : nullptr;
}

// All that a shape rule can see of a node in the example, but for the contents of its inputs.
std::string RuleKey(const Node& node) {
  std::string key = absl::StrCat(node.op->name(), " ", node.outputs.size(), node.params.Key());
  for (const Value* input : node.inputs) {
    key += input == nullptr
               ? "|"
               : absl::StrCat("|", NameOf(input->type.element), ToString(input->dims().value()));
  }
  return key;
}

class Specializer {
 public:
  absl::StatusOr<Example> Specialize(const Stage& stage, absl::Span<const SizedInput> inputs) && {
    Copies copies;
    copies.reserve(inputs.size() + 3 * stage.nodes.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& source = *stage.inputs[i];
      TensorType type = source.type;
      type.shape = ToShape(*inputs[i].dims);
      STROP_ASSIGN_OR_RETURN(Value * input, graph().AddInput(source.name, std::move(type)));
      input->dynamic_axes = DynamicAxes(source, *input);
      example_.sizes.is_dynamic |= input->dynamic_axes != 0;
      copies[&source] = input;
      IndexOf(input);
    }
    example_.sizes.deciding_inputs = stage.deciding_inputs;
    for (const int i : stage.deciding_inputs) {
      example_.sizes.is_dynamic = true;
      Value& input = *graph().inputs()[i].value;
      const size_t size = ElementCount(*inputs[i].dims) * SizeOf(input.type.element);
      input.contents = Bytes::CopyOf(inputs[i].contents, size).shared();
    }
    for (size_t i = 0; i < stage.nodes.size(); ++i) {
      STROP_RETURN_IF_ERROR(Add(*stage.nodes[i], Mixed(kEmptyHash, i), copies));
    }
    for (const Value* output : stage.outputs)
      graph().AddOutput(output->name, CopyOf(output, copies));
    return Finish();
  }

 private:
  // By the value in the stage's graph, or in a branch.
  using Copies = HashMap<const Value*, Value*>;

  struct Entry {
    const Node* source;
    // Null for an If.
    Node* copy;
    uint64_t key = 0;
    // Nothing if binding has nothing to do for it.
    std::optional<SizeRule::Kind> rule;
    const Value* condition = nullptr;
  };

  Graph& graph() { return example_.graph; }

  Value* CopyOf(const Value* source, Copies& copies) {
    if (source == nullptr) return nullptr;
    Value*& copy = copies[source];
    if (copy == nullptr) {
      copy = graph().AddConstant(source->constant, source->name);
      copy->type.quantization = source->type.quantization;
    }
    return copy;
  }

  absl::Status Add(const Node& node, uint64_t key, Copies& copies) {
    if (node.Is(op::kIf)) return AddTakenBranch(node, key, copies);
    NodeSpec spec{node.op,   {},          node.params, static_cast<int>(node.outputs.size()),
                  node.name, node.sources};
    spec.inputs.reserve(node.inputs.size());
    bool sizes_vary = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* input = spec.inputs.emplace_back(CopyOf(node.inputs[i], copies));
      if (input == nullptr) continue;
      if (node.op->IsShapingInput(i)) STROP_RETURN_IF_ERROR(Know(input));
      sizes_vary |= input->dynamic_axes != 0 || (node.op->IsShapingInput(i) && input->contents);
    }
    STROP_ASSIGN_OR_RETURN(Node * copy, graph().AddNode(std::move(spec)));
    copy->strictness = node.strictness;
    entry_of_.resize(graph().value_count(), -1);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Value& output = *copy->outputs[i];
      if (!output.dims()) {
        return Unsupported(node.Describe(), ": the size of its output is too large to work out");
      }
      output.name = node.outputs[i]->name;
      if (sizes_vary) output.dynamic_axes = DynamicAxes(*node.outputs[i], output);
      entry_of_[output.id] = static_cast<int>(entries_.size());
      copies[node.outputs[i]] = &output;
    }
    Entry& entry = entries_.emplace_back(Entry{&node, copy, key});
    if (sizes_vary) entry.rule = SizeRule::Kind::kInfer;

    if (copy->Is(op::kExpand) && copy->output()->dims() == copy->input(0)->dims()) {
      if (sizes_vary) entry.rule = SizeRule::Kind::kExpectSameSizes;
      copies[node.output()] = copy->input(0);
    } else if (CanEvaluate(*copy) &&
               (copy->op->reads_only_shapes || (std::ranges::all_of(copy->inputs, IsKnown) &&
                                                std::ranges::all_of(copy->inputs, IsTiny) &&
                                                std::ranges::all_of(copy->outputs, IsTiny)))) {
      return Evaluate(entry);
    }
    return absl::OkStatus();
  }

  absl::Status AddTakenBranch(const Node& node, uint64_t key, Copies& copies) {
    Value* condition = CopyOf(node.input(0), copies);
    STROP_RETURN_IF_ERROR(Know(condition));
    const Tensor truth = ContentsOf(condition);
    if (truth.count() != 1) {
      return Invalid(node.Describe(), ": the condition has the shape ", ToString(truth.dims()),
                     ", and must be one number");
    }
    const bool holds = truth.Read<int64_t>()[0] != 0;
    entries_.push_back({&node, nullptr, 0,
                        holds ? SizeRule::Kind::kExpectTrue : SizeRule::Kind::kExpectFalse,
                        condition});
    const auto& [then_branch, else_branch] = node.params.Get<IfParams>();
    const Graph& branch = holds ? *then_branch : *else_branch;
    Copies inner;
    for (size_t i = 0; i < branch.inputs().size(); ++i) {
      const Value* input = branch.inputs()[i].value;
      if (input->is_used()) inner[input] = CopyOf(node.inputs[1 + i], copies);
    }
    key = Mixed(key, holds ? 1 : 2);
    for (const Node& each : branch.nodes()) {
      key = Mixed(key, 3);
      STROP_RETURN_IF_ERROR(Add(each, Mixed(key, 4), inner));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copies[node.outputs[i]] = CopyOf(branch.outputs()[i].value, inner);
    }
    return absl::OkStatus();
  }

  static bool CanEvaluate(const Node& node) {
    const KernelDef* kernel = ReferenceKernel(node.op->id);
    return node.op->reads_only_shapes ||
           (IsPureFunction(node) && kernel != nullptr && kernel->compile == nullptr);
  }

  // Makes binding compute the value, however large, and so all that it is computed from.
  absl::Status Know(Value* wanted) {
    if (IsKnown(wanted)) return absl::OkStatus();
    for (std::vector<const Value*> stack = {wanted}; !stack.empty();) {
      const Value& value = *stack.back();
      if (value.producer == nullptr) {
        return absl::InternalError(
            absl::StrCat(Quoted(value.name), " is not known before the run"));
      }
      if (!CanEvaluate(*value.producer)) {
        return Unsupported(value.producer->Describe(), ": this build has no kernel for it");
      }
      const std::vector<Value*>& inputs = value.producer->inputs;
      if (const auto unknown = std::ranges::find_if_not(inputs, IsKnown); unknown != inputs.end()) {
        stack.push_back(*unknown);
        continue;
      }
      STROP_RETURN_IF_ERROR(Evaluate(entries_[entry_of_[value.id]]));
      stack.pop_back();
    }
    return absl::OkStatus();
  }

  static absl::Status Evaluate(Entry& entry) {
    const Node& node = *entry.copy;
    entry.rule = SizeRule::Kind::kEvaluate;
    if (node.op->reads_only_shapes) {
      node.output()->contents = Tensor::OfInts(*ToDims(*node.output()->elements)).bytes().shared();
      return absl::OkStatus();
    }
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value* input : node.inputs) inputs.push_back(ContentsOf(input));
    const absl::StatusOr<std::vector<Tensor>> outputs =
        strop::Evaluate(*ReferenceKernel(node.op->id), Problem::Of(node), inputs);
    if (!outputs.ok()) return WithContext(outputs.status(), node.Describe());
    for (size_t i = 0; i < outputs->size(); ++i) {
      node.outputs[i]->contents = (*outputs)[i].bytes().shared();
    }
    return absl::OkStatus();
  }

  int IndexOf(const Value* value, bool is_read = false) {
    if (value == nullptr) return -1;
    SizeRules& sizes = example_.sizes;
    sizes.index_of.resize(graph().value_count(), -1);
    int& index = sizes.index_of[value->id];
    if (index < 0) {
      index = static_cast<int>(sizes.values.size());
      sizes.values.push_back({value->type.element, value->dims().value(), value->dynamic_axes});
    }
    if (is_read && value->constant) {
      sizes.values[index].constant = value->constant.Load().bytes().shared();
    }
    return index;
  }

  void AddRule(const Entry& entry, SizeRule::Kind kind) {
    if (const Value* lender = kind == SizeRule::Kind::kInfer ? SizesLender(*entry.copy) : nullptr) {
      const int index = IndexOf(lender);
      example_.sizes.index_of[entry.copy->output()->id] = index;
      return;
    }
    SizeRule& rule =
        example_.sizes.rules.emplace_back(SizeRule{.kind = kind, .node = entry.source});
    if (entry.copy == nullptr) return rule.inputs.push_back(IndexOf(entry.condition, true));
    const Node& node = *entry.copy;
    const bool evaluates = kind == SizeRule::Kind::kEvaluate && !node.op->reads_only_shapes;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      rule.inputs.push_back(IndexOf(node.inputs[i], evaluates || node.op->IsShapingInput(i)));
    }
    for (const Value* output : node.outputs) rule.outputs.push_back(IndexOf(output));
    if (evaluates && !node.op->reshapes)
      rule.problem = std::make_shared<Problem>(Problem::Of(node));
    if (kind == SizeRule::Kind::kInfer) {
      const auto count = static_cast<int>(example_.sizes.rules.size());
      rule.twin = std::exchange(latest_rules_[RuleKey(node)], count) - 1;
    }
  }

  Example Finish() {
    for (const Entry& entry : entries_) {
      if (!entry.rule) continue;
      AddRule(entry, *entry.rule);
      if (entry.rule == SizeRule::Kind::kEvaluate) graph().RemoveNode(entry.copy);
    }
    graph().RemoveDeadNodes();
    example_.sizes.index_of.resize(graph().value_count(), -1);
    for (const Node& node : graph().nodes()) {
      example_.node_keys.push_back(entries_[entry_of_[node.output()->id]].key);
    }
    return std::move(example_);
  }

  Example example_;
  // In the order of the nodes.
  std::vector<Entry> entries_;
  // By value id: the index of its producer's entry.
  std::vector<int> entry_of_;
  // By RuleKey: the latest such rule, counting from 1.
  HashMap<std::string, int> latest_rules_;
};

}  // namespace

absl::StatusOr<Example> Specialize(const Stage& stage, absl::Span<const SizedInput> inputs) {
  return Specializer().Specialize(stage, inputs);
}

absl::StatusOr<Example> SpecializeFirst(const Stage& stage, absl::Span<const Dims> input_dims) {
  std::vector<SizedInput> inputs;
  for (const Dims& dims : input_dims) inputs.push_back({&dims});
  return Specialize(stage, inputs);
}

uint64_t FingerprintOf(const Stage& stage) {
  uint64_t hash = kEmptyHash;
  for (const Node* node : stage.nodes) hash = WithNode(hash, *node);
  return hash;
}

}  // namespace strop
