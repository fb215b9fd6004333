#include "runtime/replay/session.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "schema/os/process.h"
#include "schema/support/stopwatch.h"

namespace strop::replay {
namespace {

bool Overlap(const void* a, uint64_t a_size, const void* b, uint64_t b_size) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return a_size > 0 && b_size > 0 && first < second + b_size && second < first + a_size;
}

void CopyTensor(void* target, const void* source, const Port& port) {
  if (port.byte_size() > 0) std::memmove(target, source, port.byte_size());
}

}  // namespace

absl::Status Session::Carve(const Model& model, int threads, Carver& block, Session*& session) {
  auto* place = block.Take<Session>();
  Session measured;
  Session& made = place != nullptr ? *(session = new (place) Session) : measured;
  made.inputs_ = block.Take<Input>(model.inputs.size());
  made.outputs_ = block.Take<BoundOutput>(model.outputs.size());
  made.spaces_ = block.Take<const std::byte*>(model.program.spaces.size());
  STROP_ASSIGN_OR_RETURN(const LoadedSteps steps,
                         LoadSteps(model.program, model.target.WithThreads(threads), block));
  made.first_step_ = steps.first;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const ModelPort& port = model.inputs[i];
    const Input input = {block.TakeBytes(port.byte_size(), kAlignment),
                         std::cmp_less(i, model.header.visible_inputs) ? -1 : port.next_value};
    if (place != nullptr) made.inputs_[i] = input;
  }
  std::byte* arena = block.TakeBytes(model.header.arena_bytes, kAlignment);
  made.frame_ = {made.spaces_, block.TakeBytes(steps.scratch_bytes, kAlignment)};
  if (place == nullptr) return absl::OkStatus();
  std::ranges::transform(model.program.spaces, made.spaces_, &Space::data);
  made.spaces_[Ref::kArena] = arena;
  return absl::OkStatus();
}

absl::StatusOr<Session::Pointer> Session::Create(const Model& model, const Limits& limits) {
  const int threads = !model.header.gains_from_threads ? 1
                      : limits.threads > 0             ? limits.threads
                                                       : DefaultThreadCount();
  Session* made = nullptr;
  Carver measure;
  STROP_RETURN_IF_ERROR(Carve(model, threads, measure, made));
  STROP_RETURN_IF_ERROR(model.Charge(measure.used()));
  absl::Cleanup refund = [&] { model.Refund(measure.used()); };
  Carver block(AllocateBlock(measure.used()));
  const absl::Status carved = Carve(model, threads, block, made);
  std::move(refund).Cancel();
  made->model_ = model.Share();
  made->block_size_ = measure.used();
  Pointer session(made);
  STROP_RETURN_IF_ERROR(carved);
  session->threads_ = threads;
  session->seconds_per_run_ = limits.seconds_per_run;
  session->ResetState();
  if (threads > 1) {
    // Starting the workers now leaves a run nothing to allocate.
    session->workers_.emplace(threads);
    ThreadScope(threads).lease().Run(threads, [](int64_t /*piece*/, int /*worker*/) {});
  }
  return session;
}

void Session::Destroyer::operator()(Session* session) const {
  session->model_->Refund(session->block_size_);
  session->~Session();
  FreeBlock(session);
}

std::byte* Session::InputBuffer(size_t input) {
  spaces_[1 + input] = inputs_[input].buffer;
  return inputs_[input].buffer;
}

absl::Status Session::CheckMemory(const ModelPort& port, const void* data, size_t size) const {
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(port.type) != 0) {
    return Invalid("the buffer for ", Quoted(port.name()), " is not aligned for ",
                   NameOf(port.type));
  }
  if (Overlap(data, size, spaces_[Ref::kArena], model_->header.arena_bytes)) {
    return Invalid(Quoted(port.name()),
                   " cannot be bound to the session's own memory for an output");
  }
  return absl::OkStatus();
}

absl::Status Session::BindInput(size_t input, const void* data, size_t size) {
  const ModelPort& port = model_->inputs[input];
  if (std::cmp_not_equal(size, port.byte_size())) {
    return Invalid("input ", Quoted(port.name()), " takes ", port.byte_size(), " bytes, not ",
                   size);
  }
  if (inputs_[input].next_value >= 0 || size == 0) {
    CopyTensor(InputBuffer(input), data, port);
    return absl::OkStatus();
  }
  STROP_RETURN_IF_ERROR(CheckMemory(port, data, size));
  spaces_[1 + input] = static_cast<const std::byte*>(data);
  return absl::OkStatus();
}

absl::Status Session::BindOutput(size_t output, void* data, size_t capacity) {
  if (data != nullptr) STROP_RETURN_IF_ERROR(CheckMemory(model_->outputs[output], data, capacity));
  outputs_[output] = {static_cast<std::byte*>(data), capacity};
  ForgetOutputs();
  return absl::OkStatus();
}

absl::Status Session::KeepState(size_t output, size_t input) {
  const ModelPort& from = model_->outputs[output];
  const ModelPort& to = model_->inputs[input];
  const auto refuse = [&](absl::string_view reason) {
    return Invalid("output ", Quoted(from.name()), " cannot become input ", Quoted(to.name()), ": ",
                   reason);
  };
  if (from.type != to.type || !std::ranges::equal(from.dims, to.dims) || from.scales != to.scales ||
      from.zero_points != to.zero_points) {
    return refuse("their types, shapes or quantization differ");
  }
  const auto kept = static_cast<int64_t>(output);
  if (inputs_[input].next_value == kept) return absl::OkStatus();
  if (inputs_[input].next_value >= 0 ||
      std::ranges::count(inputs_, inputs_ + model_->inputs.size(), kept, &Input::next_value) > 0) {
    return refuse("one of them is in another pair");
  }
  inputs_[input].next_value = kept;
  // An input that has never had data is still zeros.
  const std::byte* given = spaces_[1 + input];
  std::byte* state = InputBuffer(input);
  if (given != nullptr) CopyTensor(state, given, to);
  return absl::OkStatus();
}

void Session::ResetState() {
  for (size_t i = 0; i < model_->inputs.size(); ++i) {
    const ModelPort& port = model_->inputs[i];
    if (std::cmp_greater_equal(i, model_->header.visible_inputs)) {
      CopyTensor(InputBuffer(i), frame_.At(port.place), port);
    } else if (inputs_[i].next_value >= 0) {
      std::memset(InputBuffer(i), 0, port.byte_size());
    }
  }
}

absl::Status Session::CheckCanRun() const {
  for (size_t i = 0; i < model_->inputs.size(); ++i) {
    const ModelPort& port = model_->inputs[i];
    if (spaces_[1 + i] == nullptr && port.byte_size() > 0) {
      return Invalid("input ", Quoted(port.name()), " has no data");
    }
  }
  for (size_t i = 0; i < model_->outputs.size(); ++i) {
    const auto [data, capacity] = outputs_[i];
    if (data == nullptr) continue;
    const ModelPort& port = model_->outputs[i];
    if (std::cmp_less(capacity, port.byte_size())) {
      return Invalid("output ", Quoted(port.name()), " takes ", port.byte_size(),
                     " bytes, and its buffer has ", capacity);
    }
    for (size_t k = 0; k < i; ++k) {
      if (outputs_[k].data != nullptr &&
          Overlap(data, port.byte_size(), outputs_[k].data, model_->outputs[k].byte_size())) {
        return Invalid("the buffer of output ", Quoted(port.name()), " overlaps another output");
      }
    }
    for (size_t k = 0; k < model_->inputs.size(); ++k) {
      const std::byte* input = spaces_[1 + k];
      if (input != data && Overlap(data, port.byte_size(), input, model_->inputs[k].byte_size())) {
        return Invalid("the buffer of output ", Quoted(port.name()),
                       " overlaps an input that starts elsewhere");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Session::RunSteps() {
  const Stopwatch clock;
  const ThreadScope threads(threads_);
  const FloatModeScope mode(DefaultFloatMode());
  bool flushes = false;
  for (const LoadedStep* step = first_step_; step != nullptr; step = step->next) {
    if (std::exchange(flushes, step->flushes_subnormals) != step->flushes_subnormals) {
      ExchangeFloatMode(flushes ? FlushingFloatMode() : DefaultFloatMode());
    }
    if (!step->run(*step, frame_))
      return Invalid(Printable(step->name), ": an index is out of range");
    if (is_cancelled_.load(std::memory_order_relaxed)) {
      return absl::CancelledError("the run was cancelled");
    }
    if (seconds_per_run_ > 0 && clock.Seconds() > seconds_per_run_) {
      return absl::DeadlineExceededError("the run passed its time limit");
    }
  }
  return absl::OkStatus();
}

// Outputs are handed on only at the end, so a failure leaves the state and the caller's memory.
absl::Status Session::Run() {
  is_cancelled_ = false;
  ForgetOutputs();
  STROP_RETURN_IF_ERROR(CheckCanRun());
  STROP_RETURN_IF_ERROR(RunSteps());
  for (size_t i = 0; i < model_->outputs.size(); ++i) {
    const ModelPort& port = model_->outputs[i];
    if (outputs_[i].data != nullptr) CopyTensor(outputs_[i].data, frame_.At(port.place), port);
  }
  for (const auto [buffer, next_value] : absl::MakeSpan(inputs_, model_->inputs.size())) {
    if (next_value < 0) continue;
    const ModelPort& port = model_->outputs[next_value];
    CopyTensor(buffer, frame_.At(port.place), port);
  }
  stage_ = Stage::kHasRun;
  return absl::OkStatus();
}

absl::Status Session::CheckHasOutputs(const ModelPort& port) const {
  if (stage_ != Stage::kNew) return absl::OkStatus();
  return Invalid("output ", Quoted(port.name()), " is known only after a run");
}

const std::byte* Session::Output(size_t output) const {
  if (stage_ != Stage::kHasRun) return nullptr;
  return outputs_[output].data != nullptr ? outputs_[output].data
                                          : frame_.At(model_->outputs[output].place);
}

}  // namespace strop::replay
