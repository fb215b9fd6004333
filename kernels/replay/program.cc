#include "kernels/replay/program.h"

#include <array>

#include "kernels/replay/loader.h"
#include "schema/support/family.h"

namespace strop::replay {
namespace {

using LoadFunction = void (*)(Loader& loader);

// Null unless a kernel list has one of the families whose nodes become such steps.
consteval LoadFunction IfUsedBy(LoadFunction load, auto... families) {
  return (IsLinked(families) || ...) ? load : nullptr;
}

// By StepKind.
constexpr std::array kLoadFunctions = {
    IfUsedBy(LoadConvolution, "simd/products", "simd/quantized_products", "simd/squeeze_excite"),
    IfUsedBy(LoadDepthwise, "simd/depthwise", "simd/quantized_depthwise"),
    IfUsedBy(LoadWinograd, "simd/winograd"),
    IfUsedBy(LoadPool, "simd/pooling"),
    LoadFunction{LoadCopy},
    LoadFunction{LoadGather},
    IfUsedBy(LoadBlend, "simd/resize", "eigen/resize"),
    LoadFunction{LoadMap},
    IfUsedBy(LoadRows, "simd/rows"),
    IfUsedBy(LoadSlices, "simd/fibers", "simd/squeeze_excite"),
};

}  // namespace

absl::StatusOr<LoadedSteps> LoadSteps(const Program& program, const Target& target,
                                      Carver& memory) {
  Loader loader(program, target, memory);
  for (int64_t i = 0; i < program.step_count && loader.ok(); ++i) {
    const LoadFunction load = kLoadFunctions[static_cast<size_t>(loader.StartStep())];
    if (loader.Needs(load != nullptr)) load(loader);
  }
  if (loader.Require(loader.rest().empty())) return loader.loaded();
  if (loader.lacks_kernel()) {
    return Unsupported(Printable(loader.name()),
                       " needs a kernel that this library's kernel list leaves out");
  }
  return Invalid("the stored plan is damaged at ", Printable(loader.name()));
}

}  // namespace strop::replay
