// One session's inputs and outputs for one signature: where each lies, and how results get there.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph_runner.h"
#include "runtime/kept_state.h"
#include "schema/graph/model_definition.h"

namespace strop {

class SignatureCall {
 public:
  struct Input {
    std::optional<Dims> dims;
    size_t byte_size = 0;
    Buffer buffer;
    // Set if the input is kept state, which then has its sizes and data.
    KeptState* state = nullptr;
    // For a run in which an output is bound to the input's memory.
    Donor donor;
  };

  struct Output {
    // Where the app wants it; null if it is not bound.
    void* data = nullptr;
    size_t capacity = 0;
    // For a result that lies in memory which may be overwritten.
    Buffer copy;
    KeptState* state = nullptr;
  };

  struct Kept {
    Feedback ports;
    // Bit i: the model appends along axis i of the input.
    uint32_t growing_axes = 0;
    // Sizes that the input is known to take, which spares checking each new length against its
    // port.
    std::optional<Dims> fitting;
  };

  // The variables must outlive it.
  SignatureCall(const Signature& signature, std::vector<CarriedValue>& variables);

  void SetDims(size_t input, DimSpan dims);
  const std::optional<Dims>& dims(size_t input) const;
  absl::Status CheckHasDims(size_t input) const;
  absl::Status CheckHasData() const;

  absl::Status CheckCanKeep(size_t output, size_t input) const;
  void Keep(size_t output, size_t input, KeptState& state);
  // Gives state that has no value yet the sizes that suit the other inputs.
  void ChooseDefaultDims();
  // Brings the state into the form in which the graph takes it.
  absl::Status ArrangeState();
  // Those of `kept` that the graph takes and gives transposed.
  std::vector<Feedback> TransposedPorts() const;

  // A run is Offer, the graph, Deliver and Commit. If any but the last fails, RollBack follows.
  absl::Status Offer();
  absl::Status Deliver(TensorRefs made);
  void Commit();
  void RollBack();

  const Signature& signature;
  // Made at the first run.
  std::optional<GraphRunner> runner;
  std::vector<Input> inputs;
  // By input. Those of kept state are not used.
  std::vector<TensorRef> arguments;
  // The arguments or their state, then the variables that are read.
  std::vector<const TensorRef*> graph_inputs;
  std::vector<Output> outputs;
  // For the outputs, then the variables that are written.
  std::vector<OutputTarget> targets;
  // By output. Empty until a run or Prepare() has determined their shapes.
  std::vector<TensorRef> results;
  // In the order of the inputs.
  std::vector<Kept> kept;

 private:
  absl::Status OfferBuffer(size_t output);
  bool MayBeOverwritten(const TensorRef& result, const Output& output) const;
  absl::Status CheckFits(Kept& entry, const Dims& dims) const;
  int64_t DefaultSize(const Kept& entry, size_t axis) const;

  std::vector<CarriedValue>& variables_;
  // The inputs whose memory is also an output's, in this run.
  std::vector<size_t> shared_inputs_;
};

}  // namespace strop
