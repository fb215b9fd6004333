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

absl::StatusOr<double> KernelDef::Estimate(const Problem& problem) const {
  if (problem.has_input(0) && !types.Contains(problem.input().type)) {
    return Unsupported("it has no ", NameOf(problem.input().type), " form");
  }
  if (isa != Isa::kBaseline && isa > ActiveIsa()) return Unsupported("it needs ", NameOf(isa));
  if (kVectorsAlwaysFlush && problem.strictness.meets_subnormals &&
      backend != Backend::kReference) {
    return Unsupported("this CPU's vectors lose subnormal numbers");
  }
  const Operand& output = problem.output();
  if (!TakesLayout(layouts, output)) {
    return Unsupported("it does not take the layout ", output.layout.Name(output.rank()));
  }
  const auto is_empty = [](const Operand& input) { return input.present && input.count() == 0; };
  if (backend != Backend::kReference &&
      (is_empty(output) || std::ranges::any_of(problem.inputs, is_empty))) {
    return Unsupported("a tensor is empty");
  }
  return estimate != nullptr ? estimate(problem) : UsualSeconds(problem, backend);
}

absl::StatusOr<Kernel> KernelDef::Prepare(const Problem& problem, WeightCache& weights) const {
  return prepare != nullptr ? prepare(problem, weights) : Kernel{.run = run};
}

}  // namespace strop
