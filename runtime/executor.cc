#include "runtime/executor.h"

#include <algorithm>
#include <functional>

#include "absl/cleanup/cleanup.h"

#include "kernels/core/thread_team.h"
#include "runtime/graph_runner.h"
#include "schema/graph/op_def.h"
#include "schema/os/process.h"

namespace strop {
namespace {

bool Overlap(const void* a, size_t a_size, const void* b, size_t b_size) {
  const auto a_start = reinterpret_cast<uintptr_t>(a);
  const auto b_start = reinterpret_cast<uintptr_t>(b);
  return a_size > 0 && b_size > 0 && a_start < b_start + b_size && b_start < a_start + a_size;
}

absl::Status CheckIndex(size_t index, size_t count, absl::string_view what) {
  if (index < count) return absl::OkStatus();
  return Invalid("there is no ", what, " ", index, ": the model has ", count);
}

absl::Status CheckAligned(const void* data, const Port& port) {
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(port.type.element) == 0) return absl::OkStatus();
  return Invalid("the buffer for ", Quoted(port.name), " is not aligned for ",
                 NameOf(port.type.element));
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
          .tuned = step.tuned};
}

// One variable of the model, double-buffered so that a failed run leaves it unchanged.
struct Executor::VariableState {
  TensorRef value;
  Buffer current;
  Buffer next;
};

// The inputs and outputs of one signature.
struct Executor::Call {
  struct Input {
    std::optional<Dims> dims;
    Buffer buffer;
  };

  Call(const Signature& signature, const Planner& planner)
      : signature(signature),
        planner(planner),
        runner(std::in_place, planner),
        inputs(signature.inputs().size()),
        targets(signature.outputs().size()),
        copies(signature.outputs().size()) {
    for (const Port& port : signature.graph.inputs()) arguments.push_back({port.type.element});
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = signature.inputs()[i];
      inputs[i].dims = port.value->dims() ? port.value->dims() : port.metadata.default_dims;
      if (inputs[i].dims && !CheckInputDims(port, *inputs[i].dims).ok()) inputs[i].dims.reset();
      arguments[i].dims = inputs[i].dims.value_or(Dims());
    }
  }

  absl::Status CheckHasDims(size_t input) const {
    STROP_RETURN_IF_ERROR(CheckIndex(input, inputs.size(), "input"));
    if (inputs[input].dims) return absl::OkStatus();
    const Port& port = signature.inputs()[input];
    return absl::FailedPreconditionError(absl::StrCat(
        "input ", Quoted(port.name), " is ", ToString(port.type), ", and needs its sizes set"));
  }

  absl::Status CheckHasData() const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (arguments[i].data != nullptr || arguments[i].byte_size() == 0) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("input ", Quoted(signature.inputs()[i].name), " has no data"));
    }
    return absl::OkStatus();
  }

  absl::Status CheckReadyToRun() const {
    STROP_RETURN_IF_ERROR(CheckHasData());
    for (size_t i = 0; i < targets.size(); ++i) {
      const OutputTarget& target = targets[i];
      const auto overlaps_input = [&](const TensorRef& input) {
        return Overlap(target.data, target.capacity, input.data, input.byte_size());
      };
      const auto overlaps_output = [&](const OutputTarget& other) {
        return Overlap(target.data, target.capacity, other.data, other.capacity);
      };
      if (target.data != nullptr && (std::ranges::any_of(arguments, overlaps_input) ||
                                     std::any_of(targets.data(), &target, overlaps_output))) {
        return Invalid("the buffer of output ", Quoted(signature.outputs()[i].name),
                       " overlaps an input or another output");
      }
    }
    return absl::OkStatus();
  }

  // Fills `outputs`, copying each result into its bound buffer unless it was written there.
  absl::Status Deliver(absl::Span<const TensorRef> results) {
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i].data == nullptr || results[i].byte_size() <= targets[i].capacity) continue;
      return Invalid("output ", Quoted(signature.outputs()[i].name), " takes ",
                     results[i].byte_size(), " bytes, and its buffer has ", targets[i].capacity);
    }
    outputs.assign(results.begin(), results.begin() + targets.size());
    for (size_t i = 0; i < targets.size(); ++i) {
      TensorRef& output = outputs[i];
      if (void* target = targets[i].data) {
        if (output.data != target && output.byte_size() > 0) {
          std::memcpy(target, output.data, output.byte_size());
        }
        output.data = target;
      } else if (std::ranges::count(arguments, output.data, &TensorRef::data) > 0 ||
                 std::ranges::count(targets, output.data, &OutputTarget::data) > 0) {
        // The result aliases an input or another output's buffer, which the caller may overwrite.
        output = copies[i].Keep(output);
      }
    }
    return absl::OkStatus();
  }

  const Signature& signature;
  const Planner& planner;
  std::optional<GraphRunner> runner;
  std::vector<Input> inputs;
  // The inputs, then the variables.
  std::vector<TensorRef> arguments;
  std::vector<OutputTarget> targets;
  std::vector<Buffer> copies;
  // Empty until a run or Prepare() has determined their shapes.
  std::vector<TensorRef> outputs;
};

Executor::Executor(std::shared_ptr<const CompiledModel> model, int threads)
    : model_(std::move(model)),
      threads_(threads > 0 ? threads : UsableCpuCount()),
      seconds_per_run_(model_->definition().allowance.seconds_per_run),
      variables_(model_->definition().variables.size()) {
  for (const Signature& signature : model_->definition().signatures) {
    calls_.push_back(std::make_unique<Call>(signature, model_->planner(calls_.size())));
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
  Call& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(input, c.inputs.size(), "input"));
  if (c.inputs[input].dims && *c.inputs[input].dims == dims) return absl::OkStatus();
  STROP_RETURN_IF_ERROR(CheckInputDims(c.signature.inputs()[input], dims));
  c.arguments[input].dims = c.inputs[input].dims.emplace(dims.begin(), dims.end());
  c.arguments[input].data = nullptr;
  return absl::OkStatus();
}

const std::optional<Dims>& Executor::input_dims(size_t input) const {
  static const std::optional<Dims>& none = *new std::optional<Dims>;
  return input < call().inputs.size() ? call().inputs[input].dims : none;
}

const void* Executor::input_data(size_t input) const {
  return input < call().inputs.size() ? call().arguments[input].data : nullptr;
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
    call().outputs.clear();
    call().runner.emplace(call().planner);
  }
  model_->ReleasePlans();
  return attempt();
}

absl::StatusOr<void*> Executor::InputBuffer(size_t input) {
  Call& c = call();
  STROP_RETURN_IF_ERROR(c.CheckHasDims(input));
  TensorRef& argument = c.arguments[input];
  Buffer& buffer = c.inputs[input].buffer;
  if (argument.data == nullptr || argument.data != buffer.data()) {
    argument.data = nullptr;  // In case the allocation fails.
    STROP_RETURN_IF_ERROR(EvictingIfNeeded(/*frees_runner=*/false, [&] {
      argument.data = std::memset(buffer.Reserve(argument.byte_size()), 0, argument.byte_size());
      return absl::OkStatus();
    }));
  }
  return buffer.data();
}

absl::Status Executor::BindInput(size_t input, const void* data, size_t size) {
  Call& c = call();
  STROP_RETURN_IF_ERROR(c.CheckHasDims(input));
  const Port& port = c.signature.inputs()[input];
  TensorRef& argument = c.arguments[input];
  if (size != argument.byte_size()) {
    return Invalid("input ", Quoted(port.name), " is ", NameOf(argument.type), " ",
                   ToString(argument.dims), ", which takes ", argument.byte_size(), " bytes, not ",
                   size);
  }
  STROP_RETURN_IF_ERROR(CheckAligned(data, port));
  for (size_t i = 0; i < c.outputs.size(); ++i) {
    if (c.outputs[i].data != c.targets[i].data &&
        Overlap(data, size, c.outputs[i].data, c.outputs[i].byte_size())) {
      return Invalid("input ", Quoted(port.name),
                     " cannot be bound to the session's own memory for ", "output ",
                     Quoted(c.signature.outputs()[i].name),
                     ", which the next run overwrites; copy it");
    }
  }
  argument.data = data;
  return absl::OkStatus();
}

absl::Status Executor::BindOutput(size_t output, void* data, size_t capacity) {
  Call& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(output, c.targets.size(), "output"));
  STROP_RETURN_IF_ERROR(CheckAligned(data, c.signature.outputs()[output]));
  // The old buffer returns to the caller, so the latest output must no longer point into it.
  if (!c.outputs.empty() && c.outputs[output].data == c.targets[output].data) {
    c.outputs[output].data = nullptr;
  }
  c.targets[output] = {data, data != nullptr ? capacity : 0};
  return absl::OkStatus();
}

absl::Status Executor::GatherArguments() {
  Call& c = call();
  c.outputs.clear();
  for (size_t i = 0; i < c.inputs.size(); ++i) STROP_RETURN_IF_ERROR(c.CheckHasDims(i));
  auto argument = c.arguments.begin() + std::ssize(c.inputs);
  for (const int variable : c.signature.variables_read) *argument++ = variables_[variable].value;
  return absl::OkStatus();
}

absl::Status Executor::Prepare() {
  return EvictingIfNeeded(/*frees_runner=*/true, [this] { return PrepareOnce(); });
}

absl::Status Executor::PrepareOnce() {
  Call& c = call();
  STROP_RETURN_IF_ERROR(GatherArguments());
  STROP_ASSIGN_OR_RETURN(const Plan* plan, c.runner->Prepare(c.arguments, threads_));
  for (size_t i = 0; i < c.targets.size(); ++i) {
    if (plan->tail == nullptr) {
      c.outputs.push_back({plan->program.outputs[i].type, plan->program.outputs[i].dims});
    } else if (const Value& value = *plan->tail->graph().outputs()[i].value; value.dims()) {
      c.outputs.push_back({value.type.element, *value.dims()});
    } else {
      c.outputs.clear();
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status Executor::Run() {
  cancelled_ = false;
  RunContext context{threads_, &cancelled_, observer_, seconds_per_run_};
  if (seconds_per_run_ > 0) context.clock.emplace();
  return EvictingIfNeeded(/*frees_runner=*/true, [&] { return RunOnce(context); });
}

absl::Status Executor::RunOnce(const RunContext& context) {
  Call& c = call();
  STROP_RETURN_IF_ERROR(GatherArguments());
  STROP_RETURN_IF_ERROR(c.CheckReadyToRun());
  STROP_ASSIGN_OR_RETURN(const absl::Span<const TensorRef> results,
                         c.runner->Run(c.arguments, context, c.targets));
  STROP_RETURN_IF_ERROR(c.Deliver(results));

  const std::vector<int>& written = c.signature.variables_written;
  const absl::Span<const TensorRef> values = results.subspan(c.targets.size());
  for (size_t i = 0; i < written.size(); ++i) variables_[written[i]].next.Keep(values[i]);
  for (size_t i = 0; i < written.size(); ++i) {
    VariableState& variable = variables_[written[i]];
    std::swap(variable.current, variable.next);
    variable.value = {values[i].type, values[i].dims, variable.current.data()};
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TensorRef>> Executor::inputs() const {
  const Call& c = call();
  for (size_t i = 0; i < c.inputs.size(); ++i) STROP_RETURN_IF_ERROR(c.CheckHasDims(i));
  STROP_RETURN_IF_ERROR(c.CheckHasData());
  return std::vector(c.arguments.begin(), c.arguments.begin() + std::ssize(c.inputs));
}

absl::StatusOr<TensorRef> Executor::output(size_t index) const {
  const Call& c = call();
  STROP_RETURN_IF_ERROR(CheckIndex(index, c.targets.size(), "output"));
  if (c.outputs.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "output ", Quoted(c.signature.outputs()[index].name), " is known only after a run"));
  }
  return c.outputs[index];
}

void Executor::ResetVariables() {
  const auto reset = [this] {
    for (size_t i = 0; i < variables_.size(); ++i) {
      const Tensor initial = model_->definition().variables[i].initial.Load();
      // Copy into `next` and swap, so that the old value survives if memory runs out.
      VariableState& variable = variables_[i];
      variable.value = variable.next.Keep(TensorRef::To(initial));
      std::swap(variable.current, variable.next);
      // Allocate the second buffer now, so that no run has to.
      variable.next.Reserve(initial.bytes().size());
    }
    return absl::OkStatus();
  };
  EvictingIfNeeded(/*frees_runner=*/false, reset).IgnoreError();
}

void Executor::ReleaseMemory() {
  const BudgetScope budget = OnBudget();
  model_->ReleasePlans();
  for (const std::unique_ptr<Call>& c : calls_) {
    c->outputs.clear();
    c->runner.emplace(c->planner);
    std::ranges::fill(c->copies, Buffer());
    for (size_t i = 0; i < c->inputs.size(); ++i) {
      Buffer& buffer = c->inputs[i].buffer;
      TensorRef& argument = c->arguments[i];
      Buffer fitting;
      if (argument.data != nullptr && argument.data == buffer.data()) {
        // A buffer that a larger input left behind shrinks, and so moves.
        if (buffer.capacity() == argument.byte_size()) continue;
        argument = fitting.Keep(argument);
      }
      buffer = std::move(fitting);
    }
  }
}

absl::StatusOr<PlanInfo> Executor::DescribePlan() {
  const bool has_run = !call().outputs.empty() && call().outputs.front().data != nullptr;
  if (!has_run) STROP_RETURN_IF_ERROR(Prepare());
  std::vector<const Plan*> plans;
  call().runner->ListPlans(plans);
  PlanInfo info;
  for (const Plan* plan : plans) {
    for (const Step& step : plan->program.steps) info.steps.push_back(DescribeStep(step));
    for (const ControlStep& control : plan->controls) {
      const std::string op(control.node.op->name());
      info.steps.push_back({.name = control.node.name,
                            .op = op,
                            .kernel = absl::StrCat(NameOf(Backend::kReference), ".", op),
                            .sources = control.node.sources,
                            .type = control.node.output_types.front()});
    }
    info.arena_bytes += plan->memory.arena_bytes;
    info.least_arena_bytes += plan->memory.least_bytes;
    info.threads = std::max(info.threads, plan->program.threads);
  }
  for (size_t i = 0; i < plans.front()->verdicts.size(); ++i) {
    PlanVerdict verdict{};
    for (const Plan* plan : plans) verdict = std::max(verdict, plan->verdicts[i]);
    const StoredPlan& stored = (*model_->definition().plans)[i];
    info.stored_plans.push_back({stored.cpu, static_cast<int>(stored.threads), stored.stage,
                                 std::string(ReasonFor(verdict))});
  }
  info.complete = has_run || plans.front()->tail == nullptr;
  return info;
}

}  // namespace strop
