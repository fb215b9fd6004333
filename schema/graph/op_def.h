// What an operator tells the graph about itself: types, shape rule, cost and traits. The operators
// themselves are in schema/ops.
#pragma once

#include <optional>
#include <vector>

#include "schema/graph/op_id.h"
#include "schema/graph/params.h"

namespace strop {

class Inference;
struct Activation;
struct Node;
struct Problem;

// Where an operator names the axes that it works along, in a parameter (see AxisParam) or an
// input. It promises to treat all other axes alike and in any order, so that renaming its axes is
// all it takes to move it across a Transpose or run it on another layout. An output of lower rank
// than the input lacks the named axes.
struct AxisNaming {
  // Empty if the parameter is absent.
  Dims (*get)(const Params& params) = nullptr;
  void (*set)(Params& params, const Dims& axes) = nullptr;
  int input = -1;
  // With none named it works along all axes, or along as many as this input has elements.
  int count_input = -1;

  explicit operator bool() const { return get != nullptr || input >= 0; }
};

// For an operator whose one axis is the member `axis` of P.
template <typename P>
constexpr AxisNaming AxisParam() {
  return {[](const Params& params) { return Dims{params.Get<P>().axis}; },
          [](Params& params, const Dims& axes) { params.Edit<P>().axis = axes.front(); }};
}

// The weights, read as [groups, outer, channels, inner], feed output channel
// group * channels + channel, which lies along `output_axis`.
struct WeightChannels {
  int64_t groups = 1;
  int64_t outer = 1;
  int64_t channels = 1;
  int64_t inner = 1;
  int64_t output_axis = 1;
};

inline constexpr uint32_t kEveryInput = ~0U;

// A mask of inputs that is the same for every node.
template <uint32_t kMask>
uint32_t TheseInputs(const Node& /*node*/) {
  return kMask;
}

// An identifier, with the type of parameters that it was declared with.
struct DeclaredOp : OpId {
  // Not constexpr, or GCC would keep an image of each OpDef, with a relocation for every pointer.
  template <typename P>
  DeclaredOp(const Op<P>& op)  // NOLINT(google-explicit-constructor)
      : OpId(op), params_type(&kParamsType<P>) {}

  const ParamsType* params_type;
};

using DeclaredOps = std::initializer_list<DeclaredOp>;

struct OpDef {
  DeclaredOp id;

  // The inputs' and outputs' element types, as in "F F F? -> F". `?` marks an optional one and a
  // last `*` one or more.
  //   Each stands for one type throughout:  T, U any   N, M number   F, G float   Z integer
  //   Chosen anew at each place:            X any      I int32 or int64
  //   Fixed:                                b bool   i int32   l int64   f float32
  //   `_` is an output whose type `output_type` gives. "? -> ..." takes any inputs or none.
  absl::string_view signature;
  // The shape rule, which also refuses whatever a kernel could not survive. It runs again whenever
  // more is known, and last with concrete sizes. Skipped while any input's rank is unknown.
  absl::Status (*infer)(Inference& node) = nullptr;
  absl::StatusOr<DataType> (*output_type)(const Node& node, int output) = nullptr;
  // By default, one per element.
  double (*operations)(const Problem& problem) = nullptr;

  // Set for an integer operator: the one whose shapes, geometry and meaning it shares.
  OpId float_form;
  // Each output element depends only on the inputs' elements at its place, with broadcasting.
  // Kernels must allow the output to be the same memory as an input of its shape and type.
  bool elementwise = false;
  // The output is the bytes of input 0 under another shape.
  bool reshapes = false;
  // Reads only the shapes of its inputs; the shape rule gives the result through SetElements.
  bool reads_only_shapes = false;
  // Kernels never fail, whatever the data, so a result on constants can be derived on demand.
  bool infallible = false;
  // Each output element is a copy of some element of a data input, or the larger or smaller of
  // several. So the operator commutes with any function that keeps order, such as quantizing.
  bool picks_elements = false;
  // It compares numbers for equality, so values that are computed alike must come out alike.
  bool tests_equality = false;
  // Its work is sums of products, in which subnormal numbers count as zero: many processors spend a
  // hundred cycles on each.
  bool flushes_subnormals = false;
  // Bit i: input i is laid out like the output. The others (weights, axes) are plain. Inputs past
  // 31 count as 31, and an elementwise operator has kEveryInput without saying so.
  uint32_t data_inputs = 1;
  AxisNaming axes;
  // Bit i: the shape rule reads the contents of input i, so binding must know them.
  uint32_t shaping_inputs = 0;
  // The output is input 0 with some parts overwritten. Kernels must allow the two to be the same
  // memory, and then touch only those parts, after saving them in KernelCall::undo if that is set.
  bool updates_input = false;

  // Bit i: where float input i should be exactly zero or whole, the least error can change the
  // result by a step or without bound, as in a comparison, a cast to an integer or a divisor.
  uint32_t (*amplified_inputs)(const Node& node) = nullptr;
  // Set if the node's own zero padding equals a Pad before it, once `pads` has grown by as much.
  // Returns the parameters to use then, or nothing if this node's options rule it out.
  std::optional<Params> (*absorbing_zeros)(const Node& node) = nullptr;
  // Set if the operator has the epilogue of ops/activation.h. Returns nothing if this node's bias
  // is not a plain number per output channel, or the weights' shape is unknown.
  std::optional<WeightChannels> (*weight_channels)(const Node& node) = nullptr;
  // Set if a node can be an activation applied to its input 0.
  std::optional<Activation> (*as_activation)(const Node& node) = nullptr;
  // Set if the operator is a fused or integer form: the ONNX name that people know it by.
  std::string (*main_op)(const Problem& problem) = nullptr;

  absl::string_view name() const { return id.name(); }
  // Whether it is this operator, or its integer form.
  bool Computes(OpId op) const { return id == op || float_form == op; }
  bool IsDataInput(size_t index) const {
    return elementwise || ((data_inputs >> std::min<size_t>(index, 31)) & 1) != 0;
  }
  bool IsShapingInput(size_t index) const {
    return index < 32 && ((shaping_inputs >> index) & 1) != 0;
  }
  bool has_epilogue() const { return weight_channels != nullptr; }
};

}  // namespace strop
