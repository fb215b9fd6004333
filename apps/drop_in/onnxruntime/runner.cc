#include "apps/drop_in/onnxruntime/runner.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <string>
#include <utility>

#include "apps/drop_in/onnxruntime/containers.h"
#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

// Copying outputs of up to this many bytes costs less than asking for their shapes before the run.
constexpr size_t kSmallOutputBytes = 16384;

void CheckBinding(strop_status status) {
  if (status == STROP_ERROR_INVALID) Reject(strop_last_error());
  if (status != STROP_OK) throw Error(status, strop_last_error());
}

// ONNX Runtime takes any address. Strop reads and writes in place only at aligned ones.
bool IsAligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data.get()) % (Bits(tensor.type) / CHAR_BIT) == 0;
}

void CheckAgainstPort(const OrtValue& value, const PortDescription& port, const char* kind) {
  const auto reject = [&](const std::string& reason) {
    Reject(std::string(kind) + " " + Quoted(port.name) + " " + reason);
  };
  if (port.keys != nullptr) reject("is a sequence of maps, and cannot be preallocated");
  if (value.tensor == nullptr) reject("is a tensor, not a sequence or a map");
  const Tensor& tensor = *value.tensor;
  const OrtTensorTypeAndShapeInfo& info = port.type.tensor;
  if (tensor.type != info.type) reject("is " + NameOf(info.type) + ", not " + NameOf(tensor.type));
  if (tensor.data == nullptr && tensor.bytes > 0) reject("has no data");
}

// Strop knows nothing of overrides that leave a dimension of the input dynamic.
void CheckInputShape(const Tensor& tensor, const PortDescription& port) {
  const std::vector<int64_t>& shape = port.type.tensor.shape;
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  if (shape.empty() || std::ranges::equal(tensor.shape, shape, fits)) return;
  Reject("input " + Quoted(port.name) + " has the shape " + ShapeText(shape) + ", not " +
         ShapeText(tensor.shape));
}

// ONNX Runtime does not check the shape of a scalar input, and sherpa-onnx gives one as [1].
bool StandsForScalar(const Tensor& tensor, const PortDescription& port) {
  return port.type.tensor.has_shape && port.type.tensor.shape.empty() && tensor.count == 1;
}

}  // namespace

class Runner::Worker {
 public:
  Worker(const Model& model, const ModelDescription& description, BufferPool& output_memory)
      : session_(model),
        output_memory_(output_memory),
        inputs_(description.inputs.ports),
        outputs_(description.outputs.ports),
        given_(inputs_.size()),
        targets_(outputs_.size()) {}

  void Run(std::span<const Feed> feeds, std::span<Fetch> fetches, Termination* termination) {
    BindInputs(feeds);
    BindOutputs(fetches);
    RunUnlessTerminated(session_, termination);
    fetched_bytes_ = 0;
    for (Fetch& fetch : fetches) Collect(fetch);
  }

 private:
  void BindInputs(std::span<const Feed> feeds) {
    std::ranges::fill(given_, nullptr);
    for (const Feed& feed : feeds) {
      CheckAgainstPort(feed.value, inputs_[feed.input], "input");
      CheckInputShape(*feed.value.tensor, inputs_[feed.input]);
      given_[feed.input] = feed.value.tensor.get();
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (given_[i] == nullptr) {
        Fail(OrtErrorCode::kFail, "input " + Quoted(inputs_[i].name) + " is missing");
      }
      const Tensor& tensor = *given_[i];
      const size_t rank = StandsForScalar(tensor, inputs_[i]) ? 0 : tensor.shape.size();
      CheckBinding(strop_session_set_input_shape(session_.get(), i, tensor.shape.data(), rank));
      if (IsAligned(tensor)) {
        CheckBinding(strop_session_bind_input(session_.get(), i, tensor.data.get(), tensor.bytes));
      } else {
        std::memcpy(session_.InputBuffer<std::byte>(i).data(), tensor.data.get(), tensor.bytes);
      }
    }
  }

  // Each output is bound anew, since the last run's memory is the client's by now.
  void BindOutputs(std::span<Fetch> fetches) {
    for (const Fetch& fetch : fetches) {
      if (fetch.is_preallocated) CheckAgainstPort(fetch.value, outputs_[fetch.output], "output");
    }
    std::ranges::fill(targets_, nullptr);
    if (fetched_bytes_ > kSmallOutputBytes) ChooseTargets(fetches);
    for (size_t i = 0; i < targets_.size(); ++i) {
      const Tensor* target = targets_[i];
      CheckBinding(strop_session_bind_output(session_.get(), i,
                                             target != nullptr ? target->data.get() : nullptr,
                                             target != nullptr ? target->bytes : 0));
    }
  }

  // The outputs to write in place: all, unless their shapes depend on the data.
  void ChooseTargets(std::span<Fetch> fetches) {
    session_.Prepare();
    const bool knows_shapes =
        strop_session_output_shape(session_.get(), 0, nullptr, nullptr) == STROP_OK;
    for (Fetch& fetch : fetches) {
      if (outputs_[fetch.output].keys != nullptr) continue;
      if (knows_shapes) FitToResult(fetch);
      if ((knows_shapes || fetch.is_preallocated) && IsAligned(*fetch.value.tensor)) {
        targets_[fetch.output] = fetch.value.tensor.get();
      }
    }
  }

  // Leaves a tensor of the result's shape in the fetch.
  void FitToResult(Fetch& fetch) const {
    const PortDescription& port = outputs_[fetch.output];
    const View<const int64_t> view = session_.output_shape(fetch.output);
    const std::span shape(view.data(), view.size());
    const Tensor* tensor = fetch.value.tensor.get();
    if (tensor != nullptr && std::ranges::equal(tensor->shape, shape)) return;
    if (tensor != nullptr && fetch.is_preallocated) {
      Reject("output " + Quoted(port.name) + " has the shape " + ShapeText(shape) +
             ", and its tensor " + ShapeText(tensor->shape));
    }
    fetch.value = NewTensor(output_memory_, port.type.tensor.type, shape);
  }

  void Collect(Fetch& fetch) {
    FitToResult(fetch);
    const Tensor& tensor = *fetch.value.tensor;
    const View<const std::byte> result = session_.output<std::byte>(fetch.output);
    if (!result.empty() && result.data() != tensor.data.get()) {
      std::memmove(tensor.data.get(), result.data(), result.size());
    }
    fetched_bytes_ += result.size();
    if (const Tensor* keys = outputs_[fetch.output].keys.get()) fetch.value = ZipMap(*keys, tensor);
  }

  Session session_;
  BufferPool& output_memory_;
  const std::vector<PortDescription>& inputs_;
  const std::vector<PortDescription>& outputs_;
  // By port, for the run in progress.
  std::vector<const Tensor*> given_;
  std::vector<const Tensor*> targets_;
  // In the last run, as a guess for the next.
  size_t fetched_bytes_ = SIZE_MAX;
};

Runner::Runner(Model model, ModelDescription description)
    : model_(std::move(model)), description_(std::move(description)) {}

Runner::~Runner() = default;

void Runner::Run(std::span<const Feed> feeds, std::span<Fetch> fetches, Termination* termination) {
  if (fetches.empty()) Reject("no output is asked for");
  std::unique_ptr<Worker> worker;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    worker = std::move(idle_.back());
    idle_.pop_back();
  }
  if (worker == nullptr) worker = std::make_unique<Worker>(model_, description_, output_memory_);
  const auto give_back = [&] {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(worker));
  };
  try {
    worker->Run(feeds, fetches, termination);
  } catch (...) {
    give_back();
    throw;
  }
  give_back();
}

}  // namespace strop::ort
