// Operators that call subgraphs, and resource variables.
//
// A variable's handle is a constant that holds its number. A subgraph of the graph is closed, so it
// gets the variables that it uses as inputs and returns those that it writes. Which they are shows
// only once it is imported, so it is imported again until nothing new turns up.
#include <algorithm>
#include <array>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/inner_graph.h"
#include "schema/formats/tflite/ops/index_entries.h"
#include "schema/formats/tflite/ops/odml.h"
#include "schema/formats/tflite/subgraph.h"
#include "schema/formats/tflite/tensors.h"
#include "schema/ops/control_flow.h"

namespace strop::tflite {
namespace {

using Values = std::vector<Value*>;

Converted VariableHandle(Operator& op) {
  const auto& options = op.Options<wire::VarHandleOptions>();
  const std::string container = Text(options.container());
  const std::string name = Text(options.name());
  const std::string key = absl::StrCat("resource ", container.size(), " ", container, name);
  return op.Scalar(kHandleType, op.scope().import().variables.Find(key, name));
}

absl::StatusOr<int> VariableOf(const Operator& op) {
  const std::optional<Dims> number = FixedContents(*op.input());
  if (op.StoredInput(0).type() != wire::ElementType::RESOURCE || !number || number->size() != 1 ||
      number->front() < 0 || number->front() >= op.scope().import().variables.count()) {
    return Unsupported(Quoted(op.input()->name), " is not the handle of one fixed variable");
  }
  return static_cast<int>(number->front());
}

Converted ReadVariable(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int variable, VariableOf(op));
  if (op.output_count() == 0) return Invalid("it has no outputs");
  Variables& variables = op.scope().import().variables;
  if (!variables.has_type(variable)) {
    STROP_RETURN_IF_ERROR(variables.Admit(variable, *ReadTensorType(op.StoredOutput(0))));
  }
  return op.scope().Read(variable);
}

Converted AssignVariable(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const int variable, VariableOf(op));
  STROP_RETURN_IF_ERROR(op.scope().Write(variable, op.input(1)));
  return Values();
}

// Adds a node whose last outputs are the variables written, and returns the `count` before them.
absl::StatusOr<Values> AddCall(Operator& op, OpId id, Values inputs, Params params, size_t count,
                               const Effects& effects) {
  const auto total = static_cast<int>(count + effects.written.size());
  if (total == 0) return Values();
  Values outputs = op.AddWithOutputs(total, id, std::move(inputs), std::move(params));
  STROP_RETURN_IF_ERROR(op.status());
  size_t next = count;
  for (const int variable : effects.written) {
    STROP_RETURN_IF_ERROR(op.scope().Write(variable, outputs[next++]));
  }
  outputs.resize(count);
  return outputs;
}

// An absent subgraph does nothing.
absl::StatusOr<Values> AddBranches(Operator& op, Value* condition, const Values& arguments,
                                   const std::array<std::optional<int64_t>, 2>& subgraphs) {
  for (Effects effects;;) {
    const Effects assumed = effects;
    IfParams branches;
    Values inputs;
    for (const size_t side : {0, 1}) {
      InnerGraph branch(op.scope());
      Values inner;
      for (Value* argument : arguments) inner.push_back(branch.Capture(argument));
      for (const int variable : assumed.used) branch.PassVariable(variable);
      if (subgraphs[side]) {
        STROP_ASSIGN_OR_RETURN(inner, ImportSubgraph(branch.scope(), *subgraphs[side], inner));
      }
      if (std::ssize(inner) != op.output_count()) {
        return Invalid("it has ", op.output_count(), " outputs, and a subgraph has ", inner.size());
      }
      for (Value* result : inner) branch.Return(result);
      branch.ReturnVariables(assumed);
      effects.Add(branch.scope().effects());
      (side == 0 ? branches.then_branch : branches.else_branch) = branch.graph();
      inputs = branch.arguments();
    }
    if (effects != assumed) continue;
    inputs.insert(inputs.begin(), condition);
    return AddCall(op, op::kIf, std::move(inputs), Params(branches), op.output_count(), effects);
  }
}

Converted ChooseBranch(Operator& op) {
  const Dims called = CalledSubgraphs(wire::Builtin::IF, op.stored());
  const Values arguments(op.inputs().begin() + 1, op.inputs().end());
  STROP_ASSIGN_OR_RETURN(Values outputs,
                         AddBranches(op, op.input(), arguments, {called[0], called[1]}));
  return outputs;
}

// A named operator, such as attention or a group norm, that brings its own definition.
Converted Composite(Operator& op) {
  STROP_ASSIGN_OR_RETURN(Value * attention, AttentionComposite(op));
  if (attention != nullptr) return attention;
  const int64_t subgraph = CalledSubgraphs(wire::Builtin::STABLEHLO_COMPOSITE, op.stored())[0];
  STROP_ASSIGN_OR_RETURN(Values outputs, ImportSubgraph(op.scope(), subgraph, op.inputs()));
  return outputs;
}

// Nearly always the subgraph only assigns constants, and those become the variables' first values.
// Otherwise one more variable says whether it has run.
Converted CallOnce(Operator& op) {
  const int64_t subgraph = CalledSubgraphs(wire::Builtin::CALL_ONCE, op.stored())[0];
  Variables& variables = op.scope().import().variables;
  InnerGraph trial(op.scope());
  STROP_RETURN_IF_ERROR(ImportSubgraph(trial.scope(), subgraph, {}).status());
  const std::set<int>& written = trial.scope().effects().written;
  if (std::ranges::all_of(written, [&](int v) { return bool{trial.scope().Read(v)->constant}; })) {
    for (const int variable : written) {
      STROP_RETURN_IF_ERROR(variables.SetInitial(variable, trial.scope().Read(variable)->constant));
    }
    return Values();
  }
  const std::string name = absl::StrCat("subgraph ", subgraph, " has run");
  const int has_run = variables.Find(name, name);
  STROP_RETURN_IF_ERROR(variables.Admit(has_run, {DataType::kBool, Shape()}));
  STROP_RETURN_IF_ERROR(
      AddBranches(op, op.scope().Read(has_run), {}, {std::nullopt, subgraph}).status());
  STROP_RETURN_IF_ERROR(op.scope().Write(has_run, op.Scalar(DataType::kBool, 1)));
  return Values();
}

// An index that grows by one is out of range, which ends the run, before it can overflow.
bool CountsUp(Value* before, Value* after) {
  return HoldsIndices(*after, 1) && EntryFormula(after, 0) == EntryFormula(before, 0) + 1;
}

// TFLite's WHILE. Loop computes its condition at the end of the body, so the condition subgraph is
// imported twice: before the node, and in the body.
class WhileLoop {
 public:
  explicit WhileLoop(Operator& op)
      : op_(op), called_(CalledSubgraphs(wire::Builtin::WHILE, op.stored())) {
    // Files also pass unchanged weights and handles round the loop. Those need not be carried.
    const wire::Subgraph& body = *op.scope().import().file.model().subgraphs()->Get(called_[1]);
    const Dims before = Items(body.inputs());
    const Dims after = Items(body.outputs());
    for (size_t i = 0; i < op.inputs().size(); ++i) {
      const bool stays = i < std::min(before.size(), after.size()) && before[i] == after[i];
      if (stays) continue;
      carried_.emplace(i, op.input(i)->type.shape);
      const Dim start = HoldsIndices(*op.input(i), 1) ? EntryFormula(op.input(i), 0) : -1;
      if (start.is_constant() && start.value() >= 0) counters_.insert(i);
    }
  }

  Converted Import() {
    STROP_ASSIGN_OR_RETURN(Value * starts, Condition(op_.scope(), op_.inputs()));
    while (true) {
      InnerGraph body(op_.scope());
      STROP_ASSIGN_OR_RETURN(const bool settled, ImportBody(body));
      if (!settled) continue;
      Values inputs = body.arguments();
      inputs.insert(inputs.begin(), {nullptr, starts});
      const int64_t carried = std::ssize(carried_) + std::ssize(effects_.written);
      STROP_ASSIGN_OR_RETURN(const Values last, AddCall(op_, op::kLoop, std::move(inputs),
                                                        Params(LoopParams{body.graph(), carried}),
                                                        carried_.size(), effects_));
      Values outputs = op_.inputs();
      auto next = last.begin();
      for (const auto& [i, shape] : carried_) outputs[i] = *next++;
      return outputs;
    }
  }

 private:
  absl::StatusOr<Value*> Condition(Scope& scope, const Values& values) const {
    STROP_ASSIGN_OR_RETURN(const Values results, ImportSubgraph(scope, called_[0], values));
    if (results.size() != 1) return Invalid("its condition has ", results.size(), " outputs");
    return results.front();
  }

  // Returns whether the shapes, counters and effects that it assumed hold after an iteration too.
  absl::StatusOr<bool> ImportBody(InnerGraph& body) {
    body.BeginLoopBody();
    Values values(op_.inputs().size());
    for (const auto& [i, shape] : carried_) values[i] = body.Pass(op_.input(i), shape);
    for (const int variable : effects_.written) body.PassVariable(variable);
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] == nullptr) values[i] = body.Capture(op_.input(i));
    }
    for (const int variable : effects_.used) {
      if (!effects_.written.contains(variable)) body.PassVariable(variable);
    }
    for (const size_t i : counters_) body.scope().AssumeCounter(values[i]);

    const Values before = values;
    STROP_ASSIGN_OR_RETURN(values, ImportSubgraph(body.scope(), called_[1], values));
    STROP_ASSIGN_OR_RETURN(Value * goes_on, Condition(body.scope(), values));
    body.Return(goes_on);
    bool settled = true;
    for (auto& [i, shape] : carried_) {
      body.Return(values[i]);
      if (Widen(shape, values[i]->type.shape)) settled = false;
      if (body.scope().ReliesOnCounter(before[i]) && !CountsUp(before[i], values[i])) {
        counters_.erase(i);
        settled = false;
      }
    }
    body.ReturnVariables(effects_);
    const Effects assumed = effects_;
    effects_.Add(body.scope().effects());
    return settled && effects_ == assumed;
  }

  Operator& op_;
  // The condition, and the body.
  Dims called_;
  // The inputs that change, with shapes that fit in every iteration.
  std::map<size_t, std::optional<Shape>> carried_;
  // Those that start at 0 or above, unless they were found not to count up.
  std::set<size_t> counters_;
  Effects effects_;
};

Converted RepeatWhile(Operator& op) { return WhileLoop(op).Import(); }

}  // namespace

Dims CalledSubgraphs(wire::Builtin code, const wire::Operator& op) {
  if (code == wire::Builtin::CALL_ONCE) return {OptionsOf<wire::CallOnceOptions>(op).subgraph()};
  if (code == wire::Builtin::IF) {
    const auto& options = OptionsOf<wire::IfOptions>(op);
    return {options.then_subgraph(), options.else_subgraph()};
  }
  if (code == wire::Builtin::STABLEHLO_COMPOSITE) {
    const auto* options = op.later_options_as<wire::CompositeOptions>();
    return {options != nullptr ? options->subgraph() : 0};
  }
  if (code != wire::Builtin::WHILE) return {};
  const auto& options = OptionsOf<wire::WhileOptions>(op);
  return {options.condition_subgraph(), options.body_subgraph()};
}

Converters ControlConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {ASSIGN_VARIABLE, 2, AssignVariable, kAnything},
      {CALL_ONCE, 0, CallOnce, kAnything},
      {IF, InputCount::Many(), ChooseBranch, kAnything},
      {READ_VARIABLE, 1, ReadVariable, kAnything},
      {STABLEHLO_COMPOSITE, InputCount::Many(), Composite, kAnything},
      {VAR_HANDLE, 0, VariableHandle, kAnything},
      {WHILE, {0, InputCount::kUnlimited}, RepeatWhile, kAnything},
  };
}

}  // namespace strop::tflite
