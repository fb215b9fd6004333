#include "optimizer/lowering/memory_order.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "schema/graph/op_def.h"
#include "schema/ops/axes.h"

namespace strop {
namespace {

void Restate(Operand& operand, const MemoryOrder& order) {
  const int64_t rank = operand.rank() + order.missing_axes;
  const uint32_t dynamic_axes = std::exchange(operand.dynamic_axes, 0) << order.missing_axes;
  const Dims axes = order.layout.Order(rank);
  for (int64_t i = 0; i < rank; ++i) operand.dynamic_axes |= ((dynamic_axes >> axes[i]) & 1) << i;
  if (operand.constant) {
    Dims padded;
    MemoryOrder{order.missing_axes, order.adds_axis}.Apply(operand.dims, padded);
    operand.constant = InMemoryOrder(operand.constant.Reshaped(padded), order.layout);
    if (operand.known) operand.known = operand.constant.Load().bytes().shared();
  }
  order.Apply(Dims(operand.dims), operand.dims);
}

// For an input of an elementwise operator whose output has this rank and layout.
MemoryOrder BroadcastOrder(DimSpan dims, int64_t rank, const Layout& layout) {
  const int64_t missing = rank - std::ssize(dims);
  const bool spans_channels = layout.block() != 0 && (missing > 1 || dims[1 - missing] == 1);
  return {static_cast<uint8_t>(missing), spans_channels, spans_channels ? Layout() : layout};
}

bool ElementwiseToMemoryOrder(Choice& choice, const Layout& layout) {
  Operand& output = choice.problem.outputs.front();
  const bool is_blocked = layout.block() != 0;
  if (is_blocked && (output.dims[1] == 1 || output.IsDynamic(1))) return false;
  for (size_t i = 0; i < choice.problem.inputs.size(); ++i) {
    Operand& input = choice.problem.inputs[i];
    if (!input.present) continue;
    const MemoryOrder order = BroadcastOrder(input.dims, output.rank(), layout);
    const int64_t missing = order.missing_axes;
    if (!is_blocked) {
      choice.input_layouts[i] =
          Layout::Ordered(WithoutAxes(layout.Order(output.rank()), AllAxes(missing)));
    } else if ((missing <= 1 && input.IsDynamic(1 - missing)) ||
               (missing > 0 && !order.adds_axis && !input.constant)) {
      return false;
    } else {
      choice.input_layouts[i] = order.layout;
    }
    Restate(input, order);
  }
  Restate(output, {.layout = layout});
  choice.output_layouts = {layout};
  return true;
}

bool AxisOpToMemoryOrder(const Node& node, Choice& choice, const Layout& layout) {
  const std::optional<Dims> named = NamedAxes(node);
  if (!named) return false;
  Problem& problem = choice.problem;
  const int64_t rank = problem.input().rank();
  const bool drops_axes = problem.output().rank() < rank;
  if (layout.block() != 0 &&
      (drops_axes || std::ranges::count(*named, 1) > 0 || problem.output().IsDynamic(1))) {
    return false;
  }

  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!problem.has_input(i) || !node.op->IsDataInput(i)) continue;
    Restate(problem.inputs[i], {.layout = layout});
    choice.input_layouts[i] = layout;
  }
  const Dims order = layout.Order(rank);
  const Layout output_layout = drops_axes ? Layout::Ordered(WithoutAxes(order, *named)) : layout;
  for (Operand& output : problem.outputs) Restate(output, {.layout = output_layout});
  choice.output_layouts.assign(problem.outputs.size(), output_layout);

  RenamedAxes renamed = RenameAxes(node, *named, Inverse(order));
  problem.params = std::move(renamed.params);
  if (const Constant& axes = renamed.axes_input) {
    const size_t index = node.op->axes.input;
    problem.inputs.resize(std::max(problem.inputs.size(), index + 1));
    problem.inputs[index] = {true, axes.type(), axes.dims(), {}, axes};
    problem.inputs[index].known = axes.Load().bytes().shared();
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

void MemoryOrder::Apply(const Dims& dims, Dims& restated) const {
  restated = dims;
  if (missing_axes > 0) restated.insert(restated.begin(), missing_axes, 1);
  if (adds_axis) restated.push_back(1);
  if (!layout.is_plain()) restated = layout.PhysicalDims(restated);
}

MemoryOrder MemoryOrderOfInput(const Node& node, const Choice& choice, size_t input) {
  const auto& [kind, layout] = choice.placement;
  if (kind != Placement::Kind::kMemoryOrder || !node.op->IsDataInput(input)) return {};
  if (!node.op->elementwise) return {.layout = layout};
  return BroadcastOrder(node.inputs[input]->dims().value(), node.output()->rank(), layout);
}

MemoryOrder MemoryOrderOfOutput(const Choice& choice, size_t output) {
  if (choice.placement.kind != Placement::Kind::kMemoryOrder) return {};
  return {.layout = choice.output_layouts[output]};
}

Constant InMemoryOrder(const Constant& constant, const Layout& layout) {
  const Dims physical = layout.PhysicalDims(constant.dims());
  if (SameBytes(constant.dims(), {}, layout)) return constant.Reshaped(physical);
  return Constant::Derived(constant.type(), physical, {constant},
                           [layout](absl::Span<const Tensor> sources, Tensor& result) {
                             ConvertLayoutOnThreads(result.type(), sources[0].dims(),
                                                    sources[0].data(), {}, result.mutable_data(),
                                                    layout);
                           });
}

}  // namespace strop
