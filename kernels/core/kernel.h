// What a kernel is. Its work is divided among three moments:
//
//   compile  Once for all sizes: packs the weights. Most kernels have nothing to compile.
//   bind     Once per set of sizes: writes down phases, as plain data (see binder.h).
//   run      On every call: the executor calls each phase's function on regions of its output.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/core/region.h"
#include "kernels/core/target.h"
#include "schema/graph/problem.h"

namespace strop {

class Binder;
class UndoLog;
class WeightCache;

// The arguments of one run.
struct KernelCall {
  const Problem& problem;
  // Null for omitted and packed inputs. Aligned to their element size, maybe no more.
  absl::Span<const void* const> inputs;
  absl::Span<void* const> outputs;
  // What the kernel asked the Binder for, at kAlignment, with no particular contents.
  std::byte* scratch = nullptr;
  // Set if output 0 is a variable that is updated in place. See OpDef::updates_input.
  UndoLog* undo = nullptr;

  template <typename Part>
  const Part& params() const {
    return problem.params.Get<Part>();
  }
  bool has_input(size_t index) const { return problem.has_input(index); }
  const Operand& input(size_t index = 0) const { return problem.inputs[index]; }
  const Operand& output(size_t index = 0) const { return problem.outputs[index]; }

  // Null for an omitted input.
  template <typename T = std::byte>
  const T* In(size_t index = 0) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  template <typename T = std::byte>
  T* Out(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
  template <typename Wide>
  ElementReader<Wide> Read(size_t index = 0) const {
    return {input(index).type, inputs[index]};
  }
  template <typename Wide>
  ElementWriter<Wide> Write(size_t index = 0) const {
    return {output(index).type, outputs[index]};
  }
  // A list of axes or sizes; empty if omitted.
  Dims Ints(size_t index) const;
};

// What a kernel has made of a node, for every size that its dynamic axes may take. It is immutable,
// and shared among sessions.
struct CompiledKernel {
  // Of the kernel's own type: packed weights, and whatever else no size changes.
  std::shared_ptr<const void> data;
  // Bit i is set if the kernel has packed constant input i, so that the original can be freed.
  uint32_t packed_inputs = 0;
  // Shown in reports: the instruction set, or the implementation that a library picked.
  std::string detail;

  bool Packs(size_t input) const { return input < 32 && ((packed_inputs >> input) & 1) != 0; }
};

enum class Backend : uint8_t { kReference, kEigen, kOneDnn, kSimd };

absl::string_view NameOf(Backend backend);

// Kinds of layout that a kernel takes for the operator's data inputs and its outputs, which all
// have the same one. Operators that are elementwise or name their axes need only plain kernels:
// lowering restates their problem in the order of memory.
struct LayoutKinds {
  bool plain = true;
  bool channels_last = false;
  bool blocked = false;
  // Input 0 may also stay plain while the rest is not, as suits a network's first layer.
  bool reads_plain = false;
};

// One entry of the registry.
struct KernelDef {
  OpId op;
  Backend backend = Backend::kReference;
  // Tells apart the kernels that one back end has for an operator.
  absl::string_view variant;
  // The types that input 0 may have.
  TypeSet types = kAllTypes;
  // What the target must have.
  Features features = 0;
  LayoutKinds layouts;
  // Seconds on one core, or an Unsupported status that says why the kernel declines. If null it
  // takes every problem, at its back end's usual rate. Only the reference sees empty inputs. Unless
  // the kernel has `compile`, this is asked again at each new size, so accepting must be quick and
  // allocate nothing.
  absl::StatusOr<double> (*estimate)(const Problem& problem, const Target& target) = nullptr;
  // The result must not depend on the sizes of Operand::dynamic_axes, nor on the thread count. With
  // it, `bind` itself declines, as Unsupported, the sizes that the kernel cannot take.
  absl::StatusOr<CompiledKernel> (*compile)(const Problem& problem, const Target& target,
                                            WeightCache& weights) = nullptr;

  // One of the two: `run` is short for one phase of one task, with no parameters. Neither is called
  // when all outputs are empty.
  absl::Status (*bind)(const Problem& problem, Binder& binder) = nullptr;
  absl::Status (*run)(const KernelCall& call) = nullptr;

  // An input that output 0 may share its memory with, besides those of OpDef::elementwise.
  int in_place_input = -1;
  // If not 0, what `compile` made also serves any band of the output's rows that starts at a
  // multiple of this. A kernel without `compile` takes every band.
  int band_multiple = 0;
  // Whether it would follow an Operand::pitch in the problem's output. Null stands for never.
  bool (*takes_output_pitch)(const Problem& problem) = nullptr;

  // "onednn.Conv", "eigen.Conv.depthwise".
  std::string Name() const;
  // `estimate`, after the checks that the fields above imply.
  absl::StatusOr<double> Estimate(const Problem& problem, const Target& target) const;
  // Requires that Estimate succeeds.
  absl::StatusOr<CompiledKernel> Compile(const Problem& problem, const Target& target,
                                         WeightCache& weights) const;
};

using KernelList = std::vector<KernelDef>;

}  // namespace strop
