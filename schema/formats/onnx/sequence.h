// A sequence while a model is imported. The graph has only tensors, so a sequence is a description
// of where its tensors are, and adds nodes only when they are read. `split` followed by indexing
// thus becomes slices, and a list of tensors that is joined becomes one Concat.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"

#include "schema/formats/onnx/packed_tensors.h"

namespace strop::onnx {

// Consecutive tensors of a sequence. Sequences that derive from each other share their segments.
struct Segment {
  std::variant<Value*, Pieces, PackedTensors> tensors;
  // In a subgraph that captured it: the segment outside.
  std::shared_ptr<const Segment> outer;
};

class Sequence {
 public:
  using Segments = std::vector<std::shared_ptr<const Segment>>;

  explicit Sequence(DataType element, Segments segments = {})
      : element_(element), segments_(std::move(segments)) {}
  static Sequence Of(Value* tensor);
  static Sequence Of(const Pieces& pieces);
  static Sequence Of(const PackedTensors& packed);

  DataType element() const { return element_; }
  const Segments& segments() const { return segments_; }
  CommonShape common_shape() const;
  // The segments from `first` up to `end`.
  Sequence Part(size_t first, size_t end) const;
  Sequence From(size_t first) const { return Part(first, segments_.size()); }
  // The same sequence in a subgraph, given the subgraph's counterpart of each value.
  Sequence Captured(absl::FunctionRef<Value*(Value*)> capture) const;

  // `rest` has the same element type.
  Sequence Plus(Decomposer& builder, const Sequence& rest) const;
  PackedTensors Pack(Decomposer& builder) const;
  // A form in which reading a tensor costs only that tensor, wherever it is.
  Sequence ForRandomAccess(Decomposer& builder) const;

  // The length and positions are int64 vectors of one element. A negative position counts from the
  // end, and one out of range fails the run.
  Value* Length(Decomposer& builder) const;
  Value* At(Decomposer& builder, Value* position) const;
  Sequence Insert(Decomposer& builder, Value* position, Value* tensor) const;
  Sequence Erase(Decomposer& builder, Value* position) const;
  absl::StatusOr<Value*> Concat(Decomposer& builder, int64_t axis, bool new_axis) const;

 private:
  // The segment that holds just the tensor at this position, if that is known before the run.
  std::optional<size_t> SegmentAt(const Value& position) const;

  DataType element_;
  Segments segments_;
};

}  // namespace strop::onnx
