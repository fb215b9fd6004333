#include "optimizer/lowering/memory_order.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"

namespace strop {
namespace {

void ToMemoryOrder(Operand& operand, const Layout& layout) {
  if (operand.constant) {
    operand.constant = InMemoryOrder(operand.constant.Reshaped(operand.dims), layout);
  }
  operand.dims = layout.PhysicalDims(operand.dims);
}

// Puts an input that broadcasts against `output` into memory order. Returns the layout in which it
// must arrive, or nothing if none will do.
std::optional<Layout> BroadcastInputToMemoryOrder(Operand& input, const Operand& output,
                                                  const Layout& layout) {
  const int64_t missing = output.rank() - input.rank();
  input.dims.insert(input.dims.begin(), missing, 1);
  if (layout.block() == 0) {
    ToMemoryOrder(input, layout);
    return Layout::Ordered(WithoutAxes(layout.Order(output.rank()), AllAxes(missing)));
  }
  if (input.dims[1] == 1) {
    input.dims.push_back(1);
    ToMemoryOrder(input, {});
    return Layout();
  }
  if (missing > 0 && !input.constant) return std::nullopt;
  ToMemoryOrder(input, layout);
  return layout;
}

bool ElementwiseToMemoryOrder(Choice& choice, const Layout& layout) {
  Operand& output = choice.problem.outputs.front();
  if (layout.block() != 0 && output.dims[1] == 1) return false;
  for (size_t i = 0; i < choice.problem.inputs.size(); ++i) {
    if (!choice.problem.has_input(i)) continue;
    const auto needed = BroadcastInputToMemoryOrder(choice.problem.inputs[i], output, layout);
    if (!needed) return false;
    choice.input_layouts[i] = *needed;
  }
  ToMemoryOrder(output, layout);
  choice.output_layouts = {layout};
  return true;
}

bool AxisOpToMemoryOrder(const Node& node, Choice& choice, const Layout& layout) {
  const std::optional<Dims> named = NamedAxes(node);
  if (!named) return false;
  Problem& problem = choice.problem;
  const int64_t rank = problem.input().rank();
  const bool drops_axes = problem.output().rank() < rank;
  if (layout.block() != 0 && (drops_axes || std::ranges::count(*named, 1) > 0)) return false;

  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!problem.has_input(i) || !node.op->IsDataInput(i)) continue;
    ToMemoryOrder(problem.inputs[i], layout);
    choice.input_layouts[i] = layout;
  }
  const Dims order = layout.Order(rank);
  const Layout output_layout = drops_axes ? Layout::Ordered(WithoutAxes(order, *named)) : layout;
  for (Operand& output : problem.outputs) ToMemoryOrder(output, output_layout);
  choice.output_layouts.assign(problem.outputs.size(), output_layout);

  RenamedAxes renamed = RenameAxes(node, *named, Inverse(order));
  problem.params = std::move(renamed.params);
  if (const Constant& axes = renamed.axes_input) {
    const size_t index = node.op->axes.input;
    problem.inputs.resize(std::max(problem.inputs.size(), index + 1));
    problem.inputs[index] = {true, axes.type(), axes.dims(), {}, axes};
  }
  return true;
}

}  // namespace

std::optional<Choice> ProblemInMemoryOrder(const Node& node, const Problem& plain,
                                           const Layout& layout) {
  if (!node.op->elementwise && !node.op->axes) return std::nullopt;
  // A blocked layout pads its last block with zeros, which an integer operator could divide by.
  const auto is_float = [](const Operand& x) { return !x.present || IsFloat(x.type); };
  if (layout.block() != 0 && node.op->elementwise && !std::ranges::all_of(plain.inputs, is_float)) {
    return std::nullopt;
  }
  Choice choice{.problem = plain, .input_layouts = std::vector<Layout>(plain.inputs.size())};
  if (node.op->elementwise ? !ElementwiseToMemoryOrder(choice, layout)
                           : !AxisOpToMemoryOrder(node, choice, layout)) {
    return std::nullopt;
  }
  choice.dirties_spare_channels =
      layout.block() != 0 && plain.output().dims[1] % layout.block() != 0;
  return choice;
}

Constant InMemoryOrder(const Constant& constant, const Layout& layout) {
  const Dims physical = layout.PhysicalDims(constant.dims());
  if (SameBytes(constant.dims(), {}, layout)) return constant.Reshaped(physical);
  return Constant::Derived(constant.type(), physical, {constant},
                           [layout](absl::Span<const Tensor> sources, Tensor& result) {
                             ConvertLayout(result.type(), sources[0].dims(), sources[0].data(), {},
                                           result.mutable_data(), layout);
                           });
}

}  // namespace strop
