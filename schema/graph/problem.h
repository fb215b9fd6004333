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
  // Set if the contents are known before the run. Always in the plain layout.
  Constant constant;
  std::shared_ptr<const Quantization> quantization;

  int64_t rank() const { return std::ssize(dims); }
  int64_t count() const { return ElementCount(dims); }
  // Includes the padding channels of a blocked layout.
  size_t byte_size() const { return ElementCount(layout.PhysicalDims(dims)) * SizeOf(type); }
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

  // Arithmetic operations, a multiply-add being two.
  double Operations() const;
  // Bytes read and written, each once.
  double BytesMoved() const;
};

}  // namespace strop
