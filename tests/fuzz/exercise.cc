#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <array>
#include <limits>
#include <random>

#include "runtime/bound_plan.h"
#include "runtime/executor.h"
#include "runtime/replay/session.h"
#include "schema/ops/ops.h"

namespace strop::fuzz {
namespace {

constexpr uint64_t kMemoryLimit = 4 << 20;
constexpr double kSecondsPerRun = 0.02;
constexpr double kMostOperationsPerStep = 4e6;

// AddressSanitizer sees no borders inside an arena, so each operand gets an allocation of its own.
class OperandIsolator final : public StepObserver {
 public:
  void EnterPlan(const BoundPlan& plan) override {
    bound_ = &plan;
    plan_ = plan.Snapshot();
  }

  absl::Status RunStep(size_t index, const KernelCall& call) override {
    const Program& program = plan_->program;
    const Step& step = program.steps[index];
    if (!step.has_work) return absl::OkStatus();
    // The count of operations leaves out a cubic Resize's taps, of which three axes have this many.
    const double taps = call.problem.Is(op::kResize) ? 64 : 1;
    if (taps * call.problem.Operations() > kMostOperationsPerStep) {
      return absl::CancelledError("too slow");
    }
    // A tile group finds its own operands, and those inside it are never whole.
    if (step.group >= 0) return bound_->RunStep(index, call);
    std::vector<Bytes> copies;
    std::vector<const void*> inputs(call.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i] < 0) continue;
      const size_t size = call.input(i).byte_size();
      inputs[i] = copies.emplace_back(Bytes::CopyOf(call.inputs[i], size)).data();
    }
    std::vector<std::shared_ptr<std::byte>> results;
    std::vector<void*> outputs;
    outputs.reserve(step.outputs.size());
    for (const int slot : step.outputs)
      outputs.push_back(results.emplace_back(AllocateAligned(program.slots[slot].byte_size)).get());
    const std::shared_ptr<std::byte> scratch = AllocateAligned(step.scratch_bytes);
    STROP_RETURN_IF_ERROR(bound_->RunStep(index, {call.problem, inputs, outputs, scratch.get()}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::copy_n(results[i].get(), program.slots[step.outputs[i]].byte_size, call.Out(i));
    }
    return absl::OkStatus();
  }

 private:
  const BoundPlan* bound_ = nullptr;
  std::shared_ptr<const Plan> plan_;
};

// Small numbers serve as indices, sizes and axes. The others are where checks go wrong.
void FillInput(DataType type, void* data, int64_t count, std::minstd_rand& random) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kExtremes = {0.0,
                                    -1.0,
                                    127.0,
                                    -128.0,
                                    0x1p31 - 1,
                                    -0x1p31,
                                    0x1p32,
                                    0x1p62,
                                    0x1p63,
                                    -0x1p63,
                                    Limits::infinity(),
                                    3e38,
                                    -Limits::infinity(),
                                    Limits::quiet_NaN()};
  const uint32_t style = random() % 4;
  for (int64_t i = 0; i < count; ++i) {
    double value = static_cast<double>(random() % 12) / 4;
    if (style == 1) value = 3 * value - 3;
    if (style == 2 && random() % 3 == 0) value = kExtremes[random() % kExtremes.size()];
    if (style == 3) value = 1;
    StoreElement(type, data, i, value);
  }
}

Dims MadeUpDims(const Port& port, int64_t dynamic_size) {
  Dims dims;
  for (const Dim& size : port.type.shape.value_or(Shape{Dim::Unknown()}))
    dims.push_back(size.is_constant() ? size.value() : dynamic_size);
  return dims;
}

absl::Status RunSignature(Executor& executor, std::minstd_rand& random) {
  const absl::Span<const Port> ports = executor.signature().inputs();
  const auto dynamic_size = static_cast<int64_t>(random() % 6);
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!executor.input_dims(i)) {
      STROP_RETURN_IF_ERROR(executor.SetInputDims(i, MadeUpDims(ports[i], dynamic_size)));
    }
    STROP_ASSIGN_OR_RETURN(void* data, executor.InputBuffer(i));
    FillInput(ports[i].type.element, data, ElementCount(executor.input_dims(i).value()), random);
  }
  STROP_RETURN_IF_ERROR(executor.Run());
  for (size_t i = 0; i < executor.signature().outputs().size(); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorRef output, executor.output(i));
    const Bytes all_read = Bytes::CopyOf(output.data, output.byte_size());
  }
  return executor.DescribePlan().status();
}

}  // namespace

absl::Status RunEachSignature(ModelDefinition model, const LoweringOptions& options,
                              uint32_t seed) try {
  std::minstd_rand random(seed);
  const auto draw = random() % 16;
  const Precision precision = draw == 0   ? Precision::kBF16
                              : draw == 1 ? Precision::kF16
                                          : Precision::kAuto;
  LoweringOptions lowering = options;
  lowering.emulates_f16 = true;
  const auto compiled = std::make_shared<CompiledModel>(std::move(model), lowering, precision);
  Executor executor(compiled, 1);
  OperandIsolator isolator;
  executor.Observe(&isolator);
  for (size_t i = 0; i < compiled->definition().signatures.size(); ++i) {
    STROP_RETURN_IF_ERROR(executor.SelectSignature(i));
    STROP_RETURN_IF_ERROR(RunSignature(executor, random));
  }
  return absl::OkStatus();
} catch (const PastMemoryLimit& error) {
  return absl::ResourceExhaustedError(error.what());
}

absl::Status Exercise(const Bytes& file, uint32_t seed) {
  std::minstd_rand random(seed);
  STROP_ASSIGN_OR_RETURN(LoadedModel model, LoadBytes(file, {.optimize = random() % 4 != 0,
                                                             .memory_limit = kMemoryLimit,
                                                             .seconds_per_run = kSecondsPerRun}));
  constexpr std::array kBackends = {Backend::kReference, Backend::kEigen, Backend::kOneDnn};
  LoweringOptions options;
  if (const size_t pick = random() % 8; pick < kBackends.size()) options.backend = kBackends[pick];
  return RunEachSignature(std::move(model.definition), options, random());
}

absl::Status ExerciseReplay(const Bytes& file, uint32_t seed) {
  // It also bounds the time of a step, which nothing interrupts.
  constexpr uint64_t kSessionLimit = 256 << 10;
  std::minstd_rand random(seed);
  const replay::Limits limits = {static_cast<int>(1 + random() % 3), kSessionLimit, kSecondsPerRun};
  STROP_ASSIGN_OR_RETURN(const auto model, replay::Model::Load({file, random() % 8 == 0}, limits));
  STROP_ASSIGN_OR_RETURN(const auto session, replay::Session::Create(*model, limits));
  for (int64_t i = 0; i < model->header.visible_inputs; ++i) {
    const replay::Port& port = model->inputs[i];
    FillInput(port.type, session->InputBuffer(i),
              port.byte_size() / static_cast<int64_t>(SizeOf(port.type)), random);
  }
  STROP_RETURN_IF_ERROR(session->Run());
  for (int64_t i = 0; i < model->header.visible_outputs; ++i) {
    const Bytes all_read = Bytes::CopyOf(session->Output(i), model->outputs[i].byte_size());
  }
  return absl::OkStatus();
}

}  // namespace strop::fuzz
