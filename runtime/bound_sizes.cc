#include "runtime/bound_sizes.h"

#include <algorithm>

#include "kernels/registry.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// Reference kernels are the same for every CPU, and have nothing to compile.
const Target kAnyTarget;
const CompiledKernel& NothingCompiled() {
  static const CompiledKernel& nothing = *new CompiledKernel;
  return nothing;
}

}  // namespace

// Runs a node's reference kernel.
struct BoundSizes::Evaluator {
  Problem problem;
  const KernelDef* def;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  BoundKernel kernel;
};

BoundSizes::BoundSizes(const SizeRules& rules)
    : rules_(rules),
      contents_(rules.values.size()),
      changes_(rules.values.size(), 1),
      evaluators_(rules.rules.size()) {
  for (const SizeRule& rule : rules.rules) {
    for (const int input : rule.inputs) watches_.Watch(input);
    watches_.End();
  }
  values_.reserve(rules.values.size());
  for (const SizedValue& value : rules.values)
    values_.push_back({value.dims, value.constant.get()});
}

BoundSizes::~BoundSizes() = default;

bool BoundSizes::Saw(TensorRefs inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->dims != values_[i].dims) return false;
  }
  return std::ranges::all_of(rules_.deciding_inputs, [&](int i) {
    const absl::string_view bytes = inputs[i]->bytes();
    return bytes.empty() || std::memcmp(bytes.data(), values_[i].contents, bytes.size()) == 0;
  });
}

bool BoundSizes::Bind(TensorRefs inputs) {
  ++epoch_;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const bool is_resized = inputs[i]->dims != values_[i].dims;
    if (is_resized && !SetDims(i, inputs[i]->dims)) return false;
    // Its contents must not be compared at another size.
    if (is_resized) values_[i].contents = nullptr;
  }
  for (const int i : rules_.deciding_inputs) {
    const absl::string_view bytes = inputs[i]->bytes();
    const auto* seen = reinterpret_cast<const char*>(values_[i].contents);
    if (seen != nullptr && bytes == absl::string_view(seen, bytes.size())) continue;
    bytes.copy(reinterpret_cast<char*>(NewContents(i)), bytes.size());
  }
  for (size_t i = 0; i < evaluators_.size(); ++i) {
    if (!watches_.IsStale(i, changes_)) continue;
    if (!Apply(i)) return false;
    watches_.SetDone(i, epoch_);
  }
  return true;
}

void BoundSizes::Forget() {
  ++epoch_;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (rules_.values[i].dynamic_axes != 0 || contents_[i].data() != nullptr) {
      changes_[i] = epoch_;
    }
  }
}

bool BoundSizes::SetDims(int value, const Dims& dims) {
  Known& known = values_[value];
  if (dims.size() != known.dims.size()) return false;
  uint32_t changed_axes = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    changed_axes |= static_cast<uint32_t>(dims[axis] != known.dims[axis]) << axis;
  }
  if ((changed_axes & ~rules_.values[value].dynamic_axes) != 0) return false;
  if (changed_axes != 0) {
    std::ranges::copy(dims, known.dims.begin());
    changes_[value] = epoch_;
  }
  return true;
}

std::byte* BoundSizes::NewContents(int value) {
  Known& known = values_[value];
  changes_[value] = epoch_;
  known.contents = nullptr;  // In case the allocation fails.
  std::byte* contents =
      contents_[value].Grow(ElementCount(known.dims) * SizeOf(rules_.values[value].type));
  known.contents = contents;
  return contents;
}

bool BoundSizes::AreSame(int a, int b) const {
  const Known& first = values_[a];
  const Known& second = values_[b];
  if (a == b) return true;
  if (first.dims != second.dims) return false;
  if (first.contents == nullptr || second.contents == nullptr) {
    return first.contents == second.contents;
  }
  return std::memcmp(first.contents, second.contents,
                     ElementCount(first.dims) * SizeOf(rules_.values[a].type)) == 0;
}

bool BoundSizes::ReadTheSame(const SizeRule& rule, const SizeRule& twin) const {
  for (size_t i = 0; i < rule.inputs.size(); ++i) {
    if (rule.inputs[i] == twin.inputs[i]) continue;
    const Known& own = values_[rule.inputs[i]];
    const Known& other = values_[twin.inputs[i]];
    if (own.dims != other.dims) return false;
    if (own.contents == nullptr || !rule.node->op->IsShapingInput(i)) continue;
    const size_t size = ElementCount(own.dims) * SizeOf(rules_.values[rule.inputs[i]].type);
    if (std::memcmp(own.contents, other.contents, size) != 0) return false;
  }
  return true;
}

bool BoundSizes::Apply(size_t index) {
  const SizeRule& rule = rules_.rules[index];
  using Kind = SizeRule::Kind;
  if (rule.kind == Kind::kExpectTrue || rule.kind == Kind::kExpectFalse) {
    const int condition = rule.inputs.front();
    const Known& known = values_[condition];
    return ElementCount(known.dims) == 1 &&
           (LoadElement<int64_t>(rules_.values[condition].type, known.contents, 0) != 0) ==
               (rule.kind == Kind::kExpectTrue);
  }
  if (rule.twin >= 0 && ReadTheSame(rule, rules_.rules[rule.twin])) {
    return std::ranges::equal(
        rule.outputs, rules_.rules[rule.twin].outputs,
        [&](int own, int other) { return SetDims(own, values_[other].dims); });
  }
  inputs_.clear();
  for (const int input : rule.inputs) {
    inputs_.push_back(input < 0 ? SizedInput()
                                : SizedInput{&values_[input].dims, values_[input].contents});
  }
  outputs_.resize(rule.outputs.size());
  if (!InferSizes(*rule.node, inputs_, absl::MakeSpan(outputs_), elements_).ok()) return false;
  if (rule.kind == Kind::kExpectSameSizes) return outputs_.front() == *inputs_.front().dims;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!SetDims(rule.outputs[i], outputs_[i])) return false;
  }
  return rule.kind == Kind::kInfer || Evaluate(rule, evaluators_[index]);
}

bool BoundSizes::Evaluate(const SizeRule& rule, std::unique_ptr<Evaluator>& evaluator) {
  const OpDef& op = *rule.node->op;
  const int result = rule.outputs.front();
  if (op.reads_only_shapes) {
    std::ranges::copy(elements_, reinterpret_cast<int64_t*>(NewContents(result)));
    return true;
  }
  if (op.reshapes) {
    values_[result].contents = values_[rule.inputs.front()].contents;
    changes_[result] = epoch_;
    return true;
  }
  if (evaluator == nullptr) {
    evaluator = std::make_unique<Evaluator>(Evaluator{*rule.problem, ReferenceKernel(op.id),
                                                      std::vector<const void*>(rule.inputs.size()),
                                                      std::vector<void*>(rule.outputs.size())});
  }
  auto& [problem, def, inputs, outputs, kernel] = *evaluator;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (rule.inputs[i] < 0) continue;
    const Known& known = values_[rule.inputs[i]];
    problem.inputs[i].dims = known.dims;
    if (!problem.inputs[i].constant) problem.inputs[i].Know(known.contents);
    inputs[i] = known.contents;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    problem.outputs[i].dims = outputs_[i];
    outputs[i] = NewContents(rule.outputs[i]);
  }
  return kernel.Bind(*def, NothingCompiled(), problem, kAnyTarget).ok() &&
         kernel.Run({problem, inputs, outputs, scratch_.Grow(kernel.scratch_bytes())}).ok();
}

}  // namespace strop
