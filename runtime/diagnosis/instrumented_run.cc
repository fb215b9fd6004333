#include "runtime/diagnosis/instrumented_run.h"

#include <cmath>

#include "kernels/copy/layout_conversion.h"
#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "optimizer/quantizer/drift.h"
#include "runtime/bound_plan.h"
#include "schema/graph/op_def.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

Tensor PlainCopy(const Operand& operand, const void* data) {
  Tensor plain = Tensor::Allocate(operand.type, operand.dims);
  if (plain.count() == 0) return plain;
  ConvertLayout(operand.type, operand.dims, data, operand.layout, plain.mutable_data(), {});
  return plain;
}

// Unless the shapes differ.
void Overwrite(const Operand& operand, void* data, const Tensor& plain) {
  if (plain.dims() != operand.dims || plain.count() == 0) return;
  Tensor converted = plain;
  if (plain.type() != operand.type) {
    converted = Tensor::Allocate(operand.type, operand.dims);
    const ElementWriter<double> writer(operand.type, converted.mutable_data());
    for (int64_t i = 0; i < operand.count(); ++i) writer.Set(i, plain.Read<double>()[i]);
  }
  ConvertLayout(operand.type, operand.dims, converted.data(), {}, data, operand.layout);
}

bool HasNan(const Tensor& tensor) {
  if (!IsFloat(tensor.type())) return false;
  const ElementReader<double> elements = tensor.Read<double>();
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (std::isnan(elements[i])) return true;
  }
  return false;
}

absl::Status RunOnReference(const Step& step, const KernelCall& call) {
  Problem plain = step.problem;
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < plain.inputs.size(); ++i) {
    Operand& input = plain.inputs[i];
    inputs.push_back(!input.present   ? Tensor()
                     : input.constant ? input.constant.Load()
                                      : PlainCopy(input, call.inputs[i]));
    input.layout = {};
  }
  for (Operand& output : plain.outputs) output.layout = {};
  STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                         Evaluate(*ReferenceKernel(plain.op->id), plain, inputs));
  for (size_t i = 0; i < results.size(); ++i) {
    const Operand& output = call.output(i);
    ConvertLayout(output.type, output.dims, results[i].data(), {}, call.outputs[i], output.layout);
    // A restated problem takes spare channels for data.
    const Operand& value = step.makes[i].operand;
    if (value.layout.block() != 0) {
      ZeroSpareChannels(value.type, value.dims, value.layout, call.outputs[i]);
    }
  }
  return absl::OkStatus();
}

bool IsExact(const Port& output, DataType type, const RunRecord& run) {
  if (IsFloat(type) || output.type.quantization != nullptr) return false;
  // An ONNX file does not say which of its narrow integers are quantized.
  const Node* producer = output.value->producer;
  return !run.is_quantized || !IsInteger(type) || SizeOf(type) > 2 ||
         (producer != nullptr && producer->Is(op::kCast));
}

class ValueWatcher final : public StepObserver {
 public:
  ValueWatcher(const Lineage& lineage, const Experiment& experiment, const ValueWatch& watch,
               RunRecord& record)
      : lineage_(lineage),
        experiment_(experiment),
        watch_(watch),
        record_(record),
        seen_(lineage.sources().size()) {}

  bool stopped() const { return stopped_; }

 private:
  void EnterPlan(const BoundPlan& plan) override {
    bound_ = &plan;
    plan_ = plan.Snapshot();
    slots_ = plan.slots();
    keys_.clear();
  }

  absl::Status RunStep(size_t index, const KernelCall& call) override {
    const Step& step = plan_->program.steps[index];
    if (step.has_work) STROP_RETURN_IF_ERROR(Compute(index, call));
    const OpId op = step.problem.op->id;
    record_.is_quantized |=
        op == op::kQuantizeLinear || (IsConvOrGemm(step) && !IsFloat(step.argument.type));
    if (op == op::kDetectionPostProcess || op == op::kPaddedNonMaxSuppression) {
      for (const int id : step.reads) {
        if (keys_.contains(id)) record_.detection_candidates.insert(keys_[id]);
      }
    }
    for (const StepValue& value : step.makes) {
      record_.has_short_floats |= IsFloat(value.operand.type) && SizeOf(value.operand.type) == 2;
      Show(step, value);
      if (stopped_) return absl::CancelledError();
    }
    return absl::OkStatus();
  }

  absl::Status Compute(size_t index, const KernelCall& call) {
    const Step& step = plan_->program.steps[index];
    if (step.def->backend == Backend::kReference) return bound_->RunStep(index, call);
    if (experiment_.kernel_calls && record_.kernel_calls >= *experiment_.kernel_calls) {
      return RunOnReference(step, call);
    }
    ++record_.kernel_calls;
    record_.last_own_kernel = DescribeStep(step);
    return bound_->RunStep(index, call);
  }

  void Show(const Step& step, const StepValue& value) {
    const Lineage::Origin* origin = lineage_.Find(value.name);
    const std::set<ValueKey>* only = experiment_.only;
    if (only != nullptr && (origin == nullptr || !only->contains({false, origin->source}))) return;
    const Tensor tensor = PlainCopy(value.operand, slots_[value.slot]);
    if (!record_.first_nan && HasNan(tensor)) record_.first_nan = DescribeStep(step);
    if (origin == nullptr || seen_[origin->source]) return;
    seen_[origin->source] = true;
    const ValueKey key(false, origin->source);
    keys_[value.id] = key;
    stopped_ = !watch_({key, lineage_.sources()[origin->source].name,
                        Transposed(tensor, origin->permutation), &step});
    // A view may be of the caller's memory.
    const bool is_writable = plan_->memory.slot_blocks[value.slot] >= 0;
    if (experiment_.corrections == nullptr || !is_writable) return;
    const auto correction = experiment_.corrections->find(key);
    if (correction == experiment_.corrections->end()) return;
    const Dims& permutation = origin->permutation;
    if (permutation.empty() || permutation.size() == correction->second.dims().size()) {
      Overwrite(value.operand, slots_[value.slot],
                Transposed(correction->second, Inverse(permutation)));
    }
  }

  const Lineage& lineage_;
  const Experiment& experiment_;
  const ValueWatch& watch_;
  RunRecord& record_;
  // By source value. A loop shows only its first iteration.
  std::vector<bool> seen_;
  // By the id of a value in the current plan.
  std::map<int, ValueKey> keys_;
  bool stopped_ = false;
  const BoundPlan* bound_ = nullptr;
  std::shared_ptr<const Plan> plan_;
  absl::Span<void* const> slots_;
};

}  // namespace

absl::StatusOr<InstrumentedModel> InstrumentedModel::Load(const ProfiledModel& profiled,
                                                          const Experiment& experiment) {
  const Settings& settings = experiment.settings;
  InstrumentedModel result;
  result.profiled_ = &profiled;
  result.threads_ = settings.threads;
  LoadOptions options = profiled.LoadOptionsFor(settings);
  options.optimize = false;
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, LoadBytes(profiled.record.bytes, options));
  Graph& graph = loaded.definition.signatures[profiled.signature].graph;
  if (experiment.seeds_noise) {
    STROP_ASSIGN_OR_RETURN(graph, WithSeededNoise(graph));
    loaded.definition.plans = nullptr;
  }
  STROP_RETURN_IF_ERROR(result.lineage_.Mark(graph));
  if (settings.optimize && !loaded.definition.optimized) {
    loaded.definition.plans = nullptr;
    options.optimizer.most_rewrites = experiment.rewrites;
    options.optimizer.rewrite_observer = [&](const Rewrite& rewrite) {
      result.lineage_.Follow(rewrite);
      result.rewrites_.push_back({std::string(rewrite.pass), rewrite.node});
    };
    STROP_RETURN_IF_ERROR(Optimize(graph, options.optimizer).status());
  }
  LoweringOptions lowering = settings.lowering;
  lowering.merges_steps = experiment.merges_steps;
  result.model_ = std::make_shared<const CompiledModel>(std::move(loaded.definition),
                                                        std::move(lowering), settings.precision);
  return result;
}

absl::StatusOr<RunRecord> InstrumentedModel::Run(const Experiment& experiment,
                                                 const ValueWatch& watch) const {
  RunRecord record{rewrites_};
  STROP_ASSIGN_OR_RETURN(const auto executor, profiled_->Start(model_, threads_));
  ValueWatcher watcher(lineage_, experiment, watch, record);
  if (!experiment.merges_steps) executor->Observe(&watcher);
  const absl::Status status = executor->Run();
  if (watcher.stopped()) return record;
  STROP_RETURN_IF_ERROR(status);
  const absl::Span<const Port> ports = executor->signature().outputs();
  for (int i = 0; i < std::ssize(ports); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorRef output, executor->output(i));
    const Tensor tensor(output.type, output.dims, Bytes::CopyOf(output.data, output.byte_size()));
    if (!watch({{true, i}, ports[i].name, tensor, nullptr, IsExact(ports[i], output.type, record)}))
      break;
  }
  return record;
}

absl::StatusOr<RunRecord> RunInstrumented(const ProfiledModel& profiled,
                                          const Experiment& experiment, const ValueWatch& watch) {
  STROP_ASSIGN_OR_RETURN(const auto model, InstrumentedModel::Load(profiled, experiment));
  return model.Run(experiment, watch);
}

Tensor Transposed(const Tensor& tensor, const Dims& permutation) {
  if (permutation.empty()) return tensor;
  Tensor result = Tensor::Allocate(tensor.type(), Permuted(tensor.dims(), permutation));
  if (result.count() == 0) return result;
  ConvertLayout(tensor.type(), tensor.dims(), tensor.data(), {}, result.mutable_data(),
                Layout::Ordered(permutation));
  return result;
}

}  // namespace strop
