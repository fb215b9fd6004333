#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schema/formats/tflite/scaling.h"
#include "schema/formats/tflite/scope.h"
#include "schema/ops/builder.h"
#include "schema/ops/math/chain.h"

namespace strop::tflite {

// A table of any kind with no fields.
const void* EmptyTable();

// All defaults if the file has no such table.
template <typename Table>
const Table& OptionsOf(const wire::Operator& op) {
  const Table* table = op.options_as<Table>();
  return table != nullptr ? *table : *static_cast<const Table*>(EmptyTable());
}

// One operator of the file, while it is decomposed into nodes of the graph.
//
// A "list" is a one-dimensional int64 value: sizes, axes or pads. The members that make lists give
// a constant where they can, and add nodes where the contents are known only at run time, so one
// decomposition serves both fixed and dynamic models.
class Operator : public Builder {
 public:
  // All tensors that `stored` names exist, and have passed ReadTensorType.
  Operator(Scope& scope, const wire::Subgraph& subgraph, const wire::Operator& stored,
           std::string name, std::vector<Value*> inputs);
  // The same operator in another graph.
  Operator Within(Scope& scope, std::vector<Value*> inputs) const {
    return {scope, subgraph_, stored_, name_, std::move(inputs)};
  }

  Scope& scope() const { return scope_; }
  bool anticipates_passes() const { return scope_.import().options.anticipates_passes; }
  const std::string& name() const { return name_; }
  const wire::Subgraph& subgraph() const { return subgraph_; }
  const wire::Operator& stored() const { return stored_; }
  const wire::Tensor& StoredInput(size_t index) const;
  const wire::Tensor& StoredOutput(size_t index) const;

  const std::vector<Value*>& inputs() const { return inputs_; }
  // Null only for an optional input.
  Value* input(size_t index = 0) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  void SetInput(size_t index, Value* value) { inputs_[index] = value; }
  DataType type(size_t index = 0) const { return inputs_[index]->type.element; }
  int output_count() const { return static_cast<int>(Count(stored_.outputs())); }
  // As the file declares it.
  DataType output_type(size_t index = 0) const;

  // Nothing for a tensor of plain numbers, or one that is not there.
  std::optional<Scaling> scaling(size_t index) const { return ScalingOf(stored_.inputs(), index); }
  std::optional<Scaling> output_scaling(size_t index = 0) const {
    return ScalingOf(stored_.outputs(), index);
  }
  std::optional<Scaling> intermediate_scaling(size_t index) const {
    return ScalingOf(stored_.intermediates(), index);
  }
  // The input, dequantized if it is quantized to 8 or 16 bits.
  Value* RealInput(size_t index = 0);
  // The same, but as if it were quantized as the first output is.
  Value* InputAtOutputScale(size_t index);

  // For an output whose type the options repeat. LiteRT goes by them, so they must not disagree.
  absl::StatusOr<Value*> AsIndexOutput(Value* indices, wire::ElementType in_options,
                                       size_t index = 0);

  bool IsComplexInput(size_t index = 0) const;
  // 0 is the real part, and 1 the imaginary one.
  Value* ComplexPart(Value* complex, int64_t part);
  Value* Complex(Value* real, Value* imaginary);

  // For an input that the operator changes in place.
  void SetState(size_t index, Value* value) { new_states_[index] = value; }
  const std::map<size_t, Value*>& new_states() const { return new_states_; }

  template <typename Table>
  const Table& Options() const {
    return OptionsOf<Table>(stored_);
  }
  absl::StatusOr<Bytes> CustomOptions() const {
    return scope_.import().file.CustomOptions(stored_);
  }

  // The shape that the file suggests for an input.
  Dims StoredDims(size_t index) const { return Items(StoredInput(index).shape()); }
  // These refuse a model where the result is not known until it runs. `what` is, say, "the axis".
  absl::StatusOr<int64_t> Rank(size_t index = 0) const;
  absl::StatusOr<int64_t> ElementCountOf(size_t index, absl::string_view what) const;
  absl::StatusOr<Dims> FixedInts(size_t index, absl::string_view what) const;
  absl::StatusOr<int64_t> FixedAxis(size_t index) const;

  // For operators that take quantized numbers, but no plain integers.
  absl::Status CheckFloatInput() const;

  // Add() with constant folding, for arithmetic on lists: a known result is a constant, and no
  // node.
  Value* Calculate(OpId op, std::vector<Value*> inputs, Params params = Params());
  // The elements of any integer tensor.
  Value* AsList(Value* value);
  // The sizes of the axes from `begin` up to `end`.
  Value* Sizes(Value* value, int64_t begin = 0, int64_t end = kMaxRank);
  Value* Size(Value* value, int64_t axis);
  Value* Join(std::vector<Value*> lists);
  Value* Pick(Value* list, DimSpan places);
  // 0, 1, ... below the one number in `count`.
  Value* Iota(Value* count);

  // These add nothing if nothing would change.
  Value* Cast(Value* value, DataType type);
  Value* AsScalar(Value* value);
  Value* AsVector(Value* value);
  Value* Unsqueeze(Value* value, DimSpan axes);
  // A 0 in `sizes` is an empty axis.
  Value* Reshape(Value* value, Value* sizes);
  Value* Clip(Value* value, double low, double high);
  // Tensors have their channels last in the file, and first in the graph's windowed operators.
  Value* ChannelsFirst(Value* value, int64_t rank = 4);
  Value* ChannelsLast(Value* value, int64_t rank = 4);

  // Transpose, which makes no node where constant weights keep the order of their bytes.
  Value* ReorderWeights(Value* weights, DimSpan order);

  absl::StatusOr<Value*> Activate(Value* value, wire::Activation activation);

 private:
  std::optional<Scaling> ScalingOf(const flatbuffers::Vector<int32_t>* tensors, size_t index) const;

  Scope& scope_;
  const wire::Subgraph& subgraph_;
  const wire::Operator& stored_;
  std::string name_;
  std::vector<Value*> inputs_;
  std::map<size_t, Value*> new_states_;
};

// Nothing if the rank or the size is not known, or there is no such axis. Negative axes count from
// the end.
std::optional<int64_t> FixedSize(const Value& value, int64_t axis);

// The contents of an integer tensor, if they are known.
std::optional<Dims> FixedContents(const Value& value);

// `begin`, `begin` + `step`, ... below `end`.
Dims Steps(int64_t begin, int64_t end, int64_t step = 1);

// The lists one after the other.
Dims Chain(std::initializer_list<DimSpan> lists);

}  // namespace strop::tflite
