// What a kernel is: a definition in the registry, and the code that it prepares for one problem.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/core/cpu.h"
#include "schema/graph/problem.h"

namespace strop {

class WeightCache;

// Mutable state that a kernel keeps for each session, such as a library's memory objects.
struct KernelState {
  virtual ~KernelState() = default;
};

// The arguments of one run.
struct KernelCall {
  const Problem& problem;
  // Null for omitted and packed inputs. Aligned to their element size, maybe no more.
  absl::Span<const void* const> inputs;
  absl::Span<void* const> outputs;
  // Kernel::scratch_bytes at kAlignment, with no particular contents.
  std::byte* scratch = nullptr;
  KernelState* state = nullptr;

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

struct Kernel {
  // Called from many sessions at once, and never when all outputs are empty. Must not allocate,
  // unless it fails. It fails only for data that the shape rule cannot see, such as a bad index.
  std::function<absl::Status(const KernelCall&)> run;
  uint64_t scratch_bytes = 0;
  // Bit i is set if the kernel has packed constant input i, so that the original can be freed.
  uint32_t packed_inputs = 0;
  // An input that output 0 may share its memory with, besides those of OpDef::elementwise.
  int in_place_input = -1;
  std::function<std::unique_ptr<KernelState>()> new_state;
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

// One entry of the registry. `estimate` and `prepare` are called under the ThreadScope that the
// kernel will run under.
struct KernelDef {
  OpId op;
  Backend backend = Backend::kReference;
  // Tells apart the kernels that one back end has for an operator.
  absl::string_view variant;
  // The types that input 0 may have.
  TypeSet types = kAllTypes;
  Isa isa = Isa::kBaseline;
  LayoutKinds layouts;
  // Seconds on one core, or an Unsupported status that says why the kernel declines. If null it
  // takes every problem, at its back end's usual rate. Only the reference sees empty inputs.
  absl::StatusOr<double> (*estimate)(const Problem& problem) = nullptr;

  // One of the two: `run` if there is nothing to prepare.
  absl::Status (*run)(const KernelCall& call) = nullptr;
  absl::StatusOr<Kernel> (*prepare)(const Problem& problem, WeightCache& weights) = nullptr;

  // "onednn.Conv", "eigen.Conv.depthwise".
  std::string Name() const;
  // `estimate`, after the checks that the fields above imply.
  absl::StatusOr<double> Estimate(const Problem& problem) const;
  // Requires that Estimate succeeds.
  absl::StatusOr<Kernel> Prepare(const Problem& problem, WeightCache& weights) const;
};

using KernelList = std::vector<KernelDef>;

}  // namespace strop
