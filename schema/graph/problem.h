#pragma once

#include <string>
#include <vector>

#include "schema/graph/graph.h"
#include "schema/tensor/layout.h"

namespace strop {

struct Operand {
  // False for an omitted input.
  bool present = false;
  DataType type = DataType::kF32;
  // Logical sizes, whatever the layout.
  Dims dims;
  Layout layout;
  // Set if the contents are the same for the model's life. Always in the plain layout.
  Constant constant;
  std::shared_ptr<const Quantization> quantization;
  // Bit i is set if a later binding may give axis i another size.
  uint32_t dynamic_axes = 0;
  // The contents, to read while binding. Set for each of OpDef::shaping_inputs, though they may
  // change from one binding to the next, and for a constant of up to kMostTrackedElements.
  std::shared_ptr<const std::byte> known;
  // If not 0, it lies in a larger tensor, whose runs are this many elements apart. Only a Concat or
  // Split of that tensor sees one, and a kernel with KernelDef::takes_output_pitch, whose runs are
  // pixels.
  int64_t pitch = 0;

  int64_t rank() const { return std::ssize(dims); }
  int64_t count() const { return ElementCount(dims); }
  bool is_empty() const { return present && count() == 0; }
  bool IsDynamic(int64_t axis) const { return ((dynamic_axes >> axis) & 1) != 0; }
  // Includes the padding channels of a blocked layout.
  size_t byte_size() const;

  // These require `known`, unless the operand is empty.
  template <typename Wide>
  ElementReader<Wide> ReadKnown() const {
    return {type, known.get()};
  }
  Dims KnownInts() const;
  // Points `known` at memory that someone else owns.
  void Know(const std::byte* contents) { known = {std::shared_ptr<void>(), contents}; }
};

// A node with every size and layout fixed, and no graph around it: what a kernel is asked to solve.
struct Problem {
  const OpDef* op = nullptr;
  Params params;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  Strictness strictness;

  // With plain layouts. Every size of the node must be known.
  static Problem Of(const Node& node);

  bool Is(OpId id) const { return op->id == id; }
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index].present; }
  const Operand& input(size_t index = 0) const { return inputs[index]; }
  const Operand& output(size_t index = 0) const { return outputs[index]; }

  bool has_empty_operand() const;
  // Whether any size, or the contents of a shaping input, may differ in a later binding.
  bool is_dynamic() const;

  // Arithmetic operations, a multiply-add being two.
  double Operations() const;
  // Bytes read and written, each once.
  double BytesMoved() const;
};

}  // namespace strop
