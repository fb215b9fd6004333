#include "runtime/executor.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "kernels/core/float_mode.h"
#include "kernels/core/thread_team.h"
#include "runtime/signature_call.h"
#include "schema/graph/op_def.h"
#include "schema/os/process.h"
#include "schema/support/page_pool.h"

namespace strop {
namespace {

absl::Status CheckIndex(size_t index, size_t count, absl::string_view what) {
  if (index < count) return absl::OkStatus();
  return Invalid("there is no ", what, " ", index, ": the model has ", count);
}

absl::Status CheckAligned(const void* data, const Port& port) {
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(port.type.element) == 0) return absl::OkStatus();
  return Invalid("the buffer for ", Quoted(port.name), " is not aligned for ",
                 NameOf(port.type.element));
}

// What the signatures of a model call the same tensor.
const std::string& SharedName(const Signature& signature, size_t input) {
  const bool has_alias =
      input < signature.input_aliases.size() && !signature.input_aliases[input].empty();
  return has_alias ? signature.input_aliases[input] : signature.inputs()[input].name;
}

}  // namespace

StepInfo DescribeStep(const Step& step) {
  const OpDef& op = *step.problem.op;
  return {.name = step.name,
          .op = op.main_op != nullptr ? op.main_op(step.problem) : std::string(op.name()),
          .kernel = step.def->Name(),
          .detail = step.kernel.detail,
          .sources = step.sources,
          .type = step.result.type,
          .dims = step.result.dims,
          .layout = step.result.layout.Name(step.result.rank()),
          .input_layout = step.argument.layout.Name(step.argument.rank()),
          .tuned = step.tuned,
          .group = step.group};
}

Executor::Executor(std::shared_ptr<const CompiledModel> model, int threads)
    : model_(std::move(model)),
      threads_(threads > 0 ? threads : DefaultThreadCount()),
      seconds_per_run_(model_->definition().allowance.seconds_per_run),
      variables_(model_->definition().variables.size()) {
  for (const Signature& signature : model_->definition().signatures) {
    calls_.push_back(std::make_unique<SignatureCall>(signature, variables_));
  }
  ResetVariables();
}

Executor::~Executor() = default;

absl::Status Executor::SelectSignature(size_t index) {
  STROP_RETURN_IF_ERROR(CheckIndex(index, calls_.size(), "signature"));
  signature_ = index;
  return absl::OkStatus();
}

const Signature& Executor::signature() const { return call().signature; }

absl::Status Executor::SetInputDims(size_t input, DimSpan dims) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(input, c.inputs.size(), "input"));
  if (c.inputs[input].dims && *c.inputs[input].dims == dims) return absl::OkStatus();
  STROP_RETURN_IF_ERROR(CheckInputDims(c.signature.inputs()[input], dims));
  if (KeptState* state = c.inputs[input].state) {
    state->SetDims({dims.begin(), dims.end()});
  } else {
    c.SetDims(input, dims);
  }
  return absl::OkStatus();
}

const std::optional<Dims>& Executor::input_dims(size_t input) const {
  static const std::optional<Dims>& none = *new std::optional<Dims>;
  return input < call().inputs.size() ? call().dims(input) : none;
}

const void* Executor::input_data(size_t input) const {
  if (!input_dims(input)) return nullptr;
  const BudgetScope budget = OnBudget();
  const KeptState* state = call().inputs[input].state;
  return state != nullptr ? state->Read() : call().arguments[input].data;
}

absl::Status Executor::EvictingIfNeeded(bool frees_runner,
                                        absl::FunctionRef<absl::Status()> attempt) {
  const BudgetScope budget = OnBudget();
  const absl::Cleanup teams = [] { LimitIdleTeams(); };
  try {
    return attempt();
  } catch (const PastMemoryLimit&) {
    // No retry under an observer, which would see the steps twice.
    if (observer_ != nullptr) throw;
  }
  if (frees_runner) {
    call().results.clear();
    call().runner.reset();
  }
  model_->ReleasePlans();
  return attempt();
}

absl::StatusOr<void*> Executor::InputBuffer(size_t input) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(input, c.inputs.size(), "input"));
  STROP_RETURN_IF_ERROR(c.CheckHasDims(input));
  TensorRef& argument = c.arguments[input];
  SignatureCall::Input& own = c.inputs[input];
  void* data = own.buffer.data();
  if (argument.data != nullptr && argument.data == data) return data;
  argument.data = nullptr;  // In case the allocation fails.
  STROP_RETURN_IF_ERROR(EvictingIfNeeded(/*frees_runner=*/false, [&] {
    if (own.state != nullptr) {
      data = own.state->Edit();
    } else {
      argument.data = data = std::memset(own.buffer.Grow(own.byte_size), 0, own.byte_size);
    }
    return absl::OkStatus();
  }));
  return data;
}

absl::Status Executor::BindInput(size_t input, const void* data, size_t size) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(input, c.inputs.size(), "input"));
  STROP_RETURN_IF_ERROR(c.CheckHasDims(input));
  const Port& port = c.signature.inputs()[input];
  const Dims& dims = *c.dims(input);
  if (const size_t needed = ElementCount(dims) * SizeOf(port.type.element); size != needed) {
    return Invalid("input ", Quoted(port.name), " is ", NameOf(port.type.element), " ",
                   ToString(dims), ", which takes ", needed, " bytes, not ", size);
  }
  STROP_RETURN_IF_ERROR(CheckAligned(data, port));
  if (KeptState* state = c.inputs[input].state) {
    return EvictingIfNeeded(/*frees_runner=*/false, [&] {
      state->Assign(data);
      return absl::OkStatus();
    });
  }
  for (size_t i = 0; i < c.outputs.size(); ++i) {
    const KeptState* state = c.outputs[i].state;
    if (state != nullptr ? state->Overlaps(data, size)
                         : !c.results.empty() && c.results[i].data != c.outputs[i].data &&
                               Overlap(data, size, c.results[i].data, c.results[i].byte_size())) {
      return Invalid("input ", Quoted(port.name),
                     " cannot be bound to the session's own memory for ", "output ",
                     Quoted(c.signature.outputs()[i].name),
                     ", which the next run overwrites; copy it");
    }
  }
  c.arguments[input].data = data;
  return absl::OkStatus();
}

absl::Status Executor::BindOutput(size_t output, void* data, size_t capacity) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(output, c.outputs.size(), "output"));
  STROP_RETURN_IF_ERROR(CheckAligned(data, c.signature.outputs()[output]));
  if (data == nullptr) capacity = 0;
  for (const auto& state : states_) {
    if (!state->Overlaps(data, capacity)) continue;
    return Invalid("output ", Quoted(c.signature.outputs()[output].name),
                   " cannot be bound to the session's own memory for its state");
  }
  SignatureCall::Output& own = c.outputs[output];
  // The old buffer returns to the caller, so the latest output must no longer point into it.
  if (!c.results.empty() && c.results[output].data == own.data) c.results[output].data = nullptr;
  own.data = data;
  own.capacity = capacity;
  return absl::OkStatus();
}

// The state that another signature keeps for an input of the same name, if any.
KeptState* Executor::StateLike(size_t input) const {
  const std::string& name = SharedName(signature(), input);
  for (const auto& other : calls_) {
    for (const SignatureCall::Kept& kept : other->kept) {
      if (other.get() != &call() && SharedName(other->signature, kept.ports.input) == name) {
        return other->inputs[kept.ports.input].state;
      }
    }
  }
  return nullptr;
}

absl::Status Executor::KeepState(size_t output, size_t input) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(output, c.outputs.size(), "output"));
  STROP_RETURN_IF_ERROR(CheckIndex(input, c.inputs.size(), "input"));
  KeptState* state = c.inputs[input].state;
  if (state != nullptr && state == c.outputs[output].state) return absl::OkStatus();
  STROP_RETURN_IF_ERROR(c.CheckCanKeep(output, input));
  const BudgetScope budget = OnBudget();
  const TensorRef& argument = c.arguments[input];
  const Port& port = c.signature.inputs()[input];
  state = StateLike(input);
  if (state == nullptr) {
    state = states_.emplace_back(std::make_unique<KeptState>(argument.type)).get();
  } else if (state->type() != argument.type ||
             std::ranges::count(c.inputs, state, &SignatureCall::Input::state) > 0) {
    return Invalid("input ", Quoted(port.name),
                   " cannot share the state that another signature keeps under its name");
  }
  // Sizes that the model only fixes or suggests are no choice of the app's.
  const std::optional<Dims>& dims = c.inputs[input].dims;
  if (argument.data != nullptr ||
      (dims && dims != port.value->dims() && dims != port.metadata.default_dims)) {
    state->SetDims(*dims);
  }
  if (argument.data != nullptr) state->Assign(argument.data);
  c.Keep(output, input, *state);
  return absl::OkStatus();
}

std::vector<std::pair<size_t, size_t>> Executor::kept_ports() const {
  std::vector<std::pair<size_t, size_t>> all;
  for (const SignatureCall::Kept& kept : call().kept)
    all.emplace_back(kept.ports.output, kept.ports.input);
  return all;
}

absl::Status Executor::Start() {
  SignatureCall& c = call();
  c.results.clear();
  c.ChooseDefaultDims();
  for (size_t i = 0; i < c.inputs.size(); ++i) STROP_RETURN_IF_ERROR(c.CheckHasDims(i));
  STROP_RETURN_IF_ERROR(c.ArrangeState());
  if (c.runner) return absl::OkStatus();
  STROP_ASSIGN_OR_RETURN(auto graph, model_->planner().StagesOf(signature_, c.TransposedPorts()));
  c.runner.emplace(model_->planner(), std::move(graph));
  return absl::OkStatus();
}

absl::Status Executor::Prepare() {
  return EvictingIfNeeded(/*frees_runner=*/true, [this] { return PrepareOnce(); });
}

absl::Status Executor::PrepareOnce() {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(Start());
  c.results.resize(c.outputs.size());
  absl::Cleanup unless_known = [&] { c.results.clear(); };
  STROP_ASSIGN_OR_RETURN(const bool are_known,
                         c.runner->Prepare(c.graph_inputs, threads_, absl::MakeSpan(c.results)));
  if (!are_known) return absl::OkStatus();
  std::move(unless_known).Cancel();
  for (const SignatureCall::Kept& kept : c.kept) {
    Dims& dims = c.results[kept.ports.output].dims;
    dims = KeptState::PlainDims(dims, kept.ports.first_axis);
  }
  return absl::OkStatus();
}

absl::Status Executor::Run() {
  cancelled_ = false;
  const FloatModeScope mode(DefaultFloatMode());
  RunContext context{threads_, &cancelled_, observer_, seconds_per_run_};
  if (seconds_per_run_ > 0) context.clock.emplace();
  return EvictingIfNeeded(/*frees_runner=*/true, [&] {
    // Compiling opens the pool, and the arena takes over the pages that are left in it.
    const absl::Cleanup ends_start = [&] { model_->definition().allowance.memory->pool().Close(); };
    return RunOnce(context);
  });
}

absl::Status Executor::RunOnce(const RunContext& context) {
  SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(Start());
  STROP_RETURN_IF_ERROR(c.Offer());
  absl::Cleanup on_failure = [&] { c.RollBack(); };
  STROP_ASSIGN_OR_RETURN(const TensorRefs made, c.runner->Run(c.graph_inputs, context, c.targets));
  STROP_RETURN_IF_ERROR(c.Deliver(made));
  std::move(on_failure).Cancel();
  c.Commit();
  return absl::OkStatus();
}

void Executor::ForgetSizes() {
  if (call().runner) call().runner->ForgetSizes();
}

absl::StatusOr<std::vector<TensorRef>> Executor::inputs() const {
  const SignatureCall& c = call();
  std::vector<TensorRef> inputs;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    STROP_RETURN_IF_ERROR(c.CheckHasDims(i));
    inputs.push_back({c.arguments[i].type, *c.dims(i), input_data(i)});
  }
  STROP_RETURN_IF_ERROR(c.CheckHasData());
  return inputs;
}

// After a run, an output that is kept and not bound is the state as it is now.
const KeptState* Executor::StateBehind(size_t output) const {
  const SignatureCall::Output& own = call().outputs[output];
  const void* data = call().results[output].data;
  return own.state != nullptr && own.state->dims() && data != nullptr && data != own.data
             ? own.state
             : nullptr;
}

absl::StatusOr<const Dims*> Executor::output_dims(size_t index) const {
  const SignatureCall& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(index, c.outputs.size(), "output"));
  if (c.results.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "output ", Quoted(c.signature.outputs()[index].name), " is known only after a run"));
  }
  const KeptState* state = StateBehind(index);
  return state != nullptr ? &*state->dims() : &c.results[index].dims;
}

absl::StatusOr<TensorRef> Executor::output(size_t index) const {
  STROP_ASSIGN_OR_RETURN(const Dims* dims, output_dims(index));
  const TensorRef& result = call().results[index];
  const KeptState* state = StateBehind(index);
  if (state == nullptr) return TensorRef{result.type, *dims, result.data};
  const BudgetScope budget = OnBudget();
  return TensorRef{result.type, *dims, state->Read()};
}

void Executor::AssignVariable(size_t variable, const TensorRef& value) {
  variables_[variable].Receive({value.type, value.dims, value.data});
  variables_[variable].Commit();
  variables_[variable].Reserve();
}

void Executor::ResetVariables() {
  const auto reset = [this] {
    const FloatModeScope mode(DefaultFloatMode());
    for (size_t i = 0; i < variables_.size(); ++i) {
      const Tensor initial = model_->definition().variables[i].initial.Load();
      AssignVariable(i, TensorRef::To(initial));
    }
    return absl::OkStatus();
  };
  EvictingIfNeeded(/*frees_runner=*/false, reset).IgnoreError();
  for (const auto& state : states_) state->Reset();
  for (const auto& each : calls_) {
    if (each.get() != &call()) each->ChooseDefaultDims();
  }
  call().ChooseDefaultDims();
}

absl::Status Executor::CopyVariable(size_t variable, const Executor* from) {
  STROP_RETURN_IF_ERROR(CheckIndex(variable, variables_.size(), "variable"));
  const ModelDefinition& model = model_->definition();
  const Variable& own = model.variables[variable];
  const auto assign = [&](const TensorRef& value) {
    AssignVariable(variable, value);
    return absl::OkStatus();
  };
  if (from == nullptr) {
    const FloatModeScope mode(DefaultFloatMode());
    return EvictingIfNeeded(/*frees_runner=*/false,
                            [&] { return assign(TensorRef::To(own.initial.Load())); });
  }
  if (from->variables_.size() != variables_.size() ||
      from->variables_[variable].value().type != own.initial.type()) {
    return Invalid("the other session's model has other variables");
  }
  const TensorRef& value = from->variables_[variable].value();
  for (const Signature& signature : model.signatures) {
    const Port* port = signature.graph.inputs().data() + signature.inputs().size();
    for (const int read : signature.variables_read) {
      if (std::cmp_equal(read, variable)) STROP_RETURN_IF_ERROR(CheckInputDims(*port, value.dims));
      ++port;
    }
  }
  return EvictingIfNeeded(/*frees_runner=*/false, [&] { return assign(value); });
}

void Executor::ReleaseMemory() {
  const BudgetScope budget = OnBudget();
  model_->ReleasePlans();
  for (const std::unique_ptr<SignatureCall>& c : calls_) {
    c->results.clear();
    c->runner.reset();
    for (SignatureCall::Output& output : c->outputs) output.copy = {};
    for (size_t i = 0; i < c->inputs.size(); ++i) {
      Buffer& buffer = c->inputs[i].buffer;
      TensorRef& argument = c->arguments[i];
      Buffer fitting;
      if (argument.data != nullptr && argument.data == buffer.data()) {
        // A buffer that a larger input left behind shrinks, and so moves.
        if (buffer.capacity() == argument.byte_size()) continue;
        argument.data = fitting.Keep(argument);
      }
      buffer = std::move(fitting);
    }
  }
  for (const auto& state : states_) state->Shrink();
}

bool Executor::has_run() const {
  return !call().results.empty() && call().results.front().data != nullptr;
}

absl::StatusOr<PlanList> Executor::ListPlans() {
  if (!has_run()) STROP_RETURN_IF_ERROR(Prepare());
  PlanList plans;
  call().runner->ListPlans(plans);
  return plans;
}

absl::StatusOr<PlanInfo> Executor::DescribePlan() {
  STROP_ASSIGN_OR_RETURN(const PlanList plans, ListPlans());
  PlanInfo info;
  for (const auto& plan : plans) {
    for (const Step& step : plan->program.steps) info.steps.push_back(DescribeStep(step));
    for (const ControlStep& control : plan->graph->stages[plan->stage].controls) {
      const Node& node = *control.node;
      const std::string op(node.op->name());
      info.steps.push_back({.name = node.name,
                            .op = op,
                            .kernel = absl::StrCat(NameOf(Backend::kReference), ".", op),
                            .sources = node.sources,
                            .type = node.output()->type.element});
    }
    info.arena_bytes += plan->memory.arena.total;
    info.least_arena_bytes += MostBytesAlive(plan->memory.blocks);
    info.threads = std::max(info.threads, plan->program.target.threads);
  }
  for (size_t i = 0; i < plans.front()->verdicts.size(); ++i) {
    PlanVerdict verdict{};
    for (const auto& plan : plans) verdict = std::max(verdict, plan->verdicts[i]);
    const StoredPlan& stored = (*model_->definition().plans)[i];
    info.stored_plans.push_back({stored.cpu, static_cast<int>(stored.threads), stored.stage,
                                 std::string(ReasonFor(verdict))});
  }
  info.complete = has_run() || plans.front()->graph->is_one_program();
  return info;
}

}  // namespace strop
