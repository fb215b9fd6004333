// The inference session: binds inputs and outputs, and runs a compiled model.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/compiled_model.h"
#include "runtime/tensor_ref.h"
#include "schema/support/memory_budget.h"

namespace strop {

class CarriedValue;
class KeptState;
class SignatureCall;
class StepObserver;
struct Plan;
struct RunContext;
struct Step;

// One node as it will run.
struct StepInfo {
  std::string name;
  // The ONNX name, or "ConvertLayout".
  std::string op;
  // Starts with the back end's name.
  std::string kernel;
  // The implementation that a library picked, or empty.
  std::string detail;
  // The nodes of the source model that it stands for.
  std::vector<std::string> sources;
  // `type`, `dims` and `layout` describe the first output, and `input_layout` the first input.
  DataType type = DataType::kF32;
  Dims dims;
  std::string layout;
  std::string input_layout;
  // Autotuning picked the kernel.
  bool tuned = false;
  // The tile group that it runs in, counted within its stage; or -1.
  int group = -1;
};

StepInfo DescribeStep(const Step& step);

struct StoredPlanInfo {
  std::string cpu;
  // The thread count that it was tuned for, or 0 if it was not tuned.
  int tuned_threads = 0;
  std::string stage;
  // Why the stored plan is not used; empty if it is.
  std::string why_not;
};

struct PlanInfo {
  std::vector<StepInfo> steps;
  std::vector<StoredPlanInfo> stored_plans;
  uint64_t arena_bytes = 0;
  // The peak of live bytes over all steps: a lower bound on the arena's size.
  uint64_t least_arena_bytes = 0;
  // 1 if the model is too small to gain from more.
  int threads = 1;
  // False if later steps depend on the inputs' values, and so are known only after a run.
  bool complete = true;
};

// One session: inputs, outputs, an arena and the model's variables. Use it from one thread at a
// time, Cancel() excepted. Inputs and outputs are numbered as in signature(), and an index out of
// range is an error. Running again at the same shapes allocates nothing, and at new ones next to
// nothing.
class Executor {
 public:
  // 0 threads means DefaultThreadCount().
  explicit Executor(std::shared_ptr<const CompiledModel> model, int threads = 0);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const CompiledModel& model() const { return *model_; }
  int threads() const { return threads_; }

  // Each signature keeps its own inputs and outputs; all share the variables.
  absl::Status SelectSignature(size_t index);
  const Signature& signature() const;

  // Refuses a shape that contradicts the model's static dimensions. A change drops the input's data
  // or binding.
  absl::Status SetInputDims(size_t input, DimSpan dims);
  // The shape from SetInputDims(); else the model's static or default shape; else nothing.
  const std::optional<Dims>& input_dims(size_t input) const;
  // Its buffer or binding; null if it has neither.
  const void* input_data(size_t input) const;
  // The session's own memory for the input, zeroed at first, and valid until its sizes change.
  // Ends any binding. Runs never change it.
  absl::StatusOr<void*> InputBuffer(size_t input);
  // Runs read `data` in place. `size` must be the input's size in bytes.
  absl::Status BindInput(size_t input, const void* data, size_t size);
  // Runs write the output to `data`, and fail if it is too small or overlaps another output, or an
  // input that starts elsewhere. Null ends the binding.
  absl::Status BindOutput(size_t output, void* data, size_t capacity);
  // From now on each run hands the output to the input, which the calls above then read and set.
  // The contract is that of strop_session_keep_state.
  absl::Status KeepState(size_t output, size_t input);
  // The output and the input of each.
  std::vector<std::pair<size_t, size_t>> kept_ports() const;

  // Compiles and binds for the current input shapes ahead of time. Otherwise Run() does so.
  absl::Status Prepare();
  // Fails if an input has no data. A run that fails leaves the variables, the kept state and
  // the inputs as they were.
  absl::Status Run();
  // The inputs that Run() would read. Fails if one has no shape or no data.
  absl::StatusOr<std::vector<TensorRef>> inputs() const;
  // Valid from Run() until the next call that is not const. After Prepare() alone the data is null,
  // and data-dependent shapes are an error.
  absl::StatusOr<TensorRef> output(size_t index) const;
  // The same sizes, without rearranging kept state.
  absl::StatusOr<const Dims*> output_dims(size_t index) const;

  // From any thread: makes the run in progress, if any, fail with kCancelled after its current
  // node.
  void Cancel() { cancelled_ = true; }
  // Overrides the model's time limit for this session.
  void LimitTime(double seconds_per_run) { seconds_per_run_ = seconds_per_run; }
  // Later runs go through the observer; null ends that.
  void Observe(StepObserver* observer) { observer_ = observer; }
  // Makes the next run bind as it would for new sizes, so that a profile can time that.
  void ForgetSizes();
  // Kept state too.
  void ResetVariables();
  // Gives one variable the value that it has in `from`, or for null its first value.
  absl::Status CopyVariable(size_t variable, const Executor* from);
  // Frees the arena, the outputs and the model's cached plans. The next run makes what it needs.
  // Pointers from InputBuffer() become invalid, though the inputs keep their data.
  void ReleaseMemory();

  // The steps of the latest run or, if there is none, those that Prepare() finds.
  absl::StatusOr<PlanInfo> DescribePlan();
  // The same, as plans with the present sizes.
  absl::StatusOr<std::vector<std::shared_ptr<const Plan>>> ListPlans();

 private:
  KeptState* StateLike(size_t input) const;
  const KeptState* StateBehind(size_t output) const;
  // Always copies: the memory of `value` is never taken over.
  void AssignVariable(size_t variable, const TensorRef& value);
  absl::Status Start();
  absl::Status PrepareOnce();
  absl::Status RunOnce(const RunContext& context);
  // Calls `attempt`. If that exceeds the memory limit, frees the model's caches and calls it once
  // more, so it must be safe to repeat. `frees_runner` also frees the session's own arenas and
  // plans.
  absl::Status EvictingIfNeeded(bool frees_runner, absl::FunctionRef<absl::Status()> attempt);
  BudgetScope OnBudget() const { return BudgetScope(model_->definition().allowance.memory); }
  bool has_run() const;
  SignatureCall& call() const { return *calls_[signature_]; }

  std::shared_ptr<const CompiledModel> model_;
  int threads_;
  double seconds_per_run_;
  size_t signature_ = 0;
  std::vector<std::unique_ptr<SignatureCall>> calls_;
  std::vector<CarriedValue> variables_;
  std::vector<std::unique_ptr<KeptState>> states_;
  std::atomic<bool> cancelled_ = false;
  StepObserver* observer_ = nullptr;
};

}  // namespace strop
