#include "kernels/core/kernel.h"

#include <algorithm>
#include <array>

#include "kernels/core/cost.h"
#include "kernels/core/float_mode.h"

namespace strop {
namespace {

bool TakesLayout(const LayoutKinds& kinds, const Operand& operand) {
  if (operand.layout.is_plain()) return kinds.plain;
  if (operand.layout.block() != 0) return kinds.blocked;
  return kinds.channels_last && operand.layout == Layout::ChannelsLast(operand.rank());
}

}  // namespace

Dims KernelCall::Ints(size_t index) const {
  if (!has_input(index)) return {};
  Dims values(input(index).count());
  const ElementReader<int64_t> reader = Read<int64_t>(index);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = reader[i];
  return values;
}

absl::string_view NameOf(Backend backend) {
  constexpr std::array<absl::string_view, 4> kNames = {"reference", "eigen", "onednn", "simd"};
  return kNames[static_cast<int>(backend)];
}

std::string KernelDef::Name() const {
  return absl::StrCat(NameOf(backend), ".", op.name(), variant.empty() ? "" : ".", variant);
}

absl::StatusOr<double> KernelDef::Estimate(const Problem& problem, const Target& target) const {
  if (problem.has_input(0) && !types.Contains(problem.input().type)) {
    return Unsupported("it has no ", NameOf(problem.input().type), " form");
  }
  if (!target.Has(features)) {
    const absl::Span<const InstructionSet> sets = InstructionSets();
    const auto* needed = std::ranges::find_if(
        sets, [&](const InstructionSet& set) { return (set.features & features) == features; });
    return Unsupported("it needs ", needed->name);
  }
  if (kVectorsAlwaysFlush && problem.strictness.meets_subnormals &&
      backend != Backend::kReference) {
    return Unsupported("this CPU's vectors lose subnormal numbers");
  }
  const Operand& output = problem.output();
  if (!TakesLayout(layouts, output)) {
    return Unsupported("it does not take the layout ", output.layout.Name(output.rank()));
  }
  if (backend != Backend::kReference && problem.has_empty_operand()) {
    return Unsupported("a tensor is empty");
  }
  return estimate != nullptr ? estimate(problem, target) : UsualSeconds(problem, backend, target);
}

absl::StatusOr<CompiledKernel> KernelDef::Compile(const Problem& problem, const Target& target,
                                                  WeightCache& weights) const {
  return compile != nullptr ? compile(problem, target, weights) : CompiledKernel();
}

}  // namespace strop
