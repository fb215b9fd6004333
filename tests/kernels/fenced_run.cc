#include "tests/kernels/fenced_run.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/weight_cache.h"
#include "schema/graph/op_def.h"
#include "schema/support/status.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

// Each is a multiple of every page size. Only what is touched takes memory.
constexpr size_t kFenceBytes = 1 << 20;
constexpr size_t kFieldBytes = 32 << 20;

// Mapped once, since mapping takes longer than most kernels.
std::byte* FencedField(size_t index) {
  static std::vector<std::byte*> fields;
  while (fields.size() <= index) {
    void* block = mmap(nullptr, kFieldBytes + 2 * kFenceBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    std::byte* field = fields.emplace_back(static_cast<std::byte*>(block) + kFenceBytes);
    if (mprotect(field, kFieldBytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  return fields[index];
}

// As the memory planner decides. Negative if there is none.
int OverwritableInput(const KernelDef& kernel, const Problem& problem) {
  for (int i = 0; i < std::ssize(problem.inputs); ++i) {
    const Operand& input = problem.input(i);
    if (!input.present || input.constant) continue;
    const bool is_like_output =
        input.type == problem.output().type && input.count() == problem.output().count();
    if (is_like_output && (i == kernel.in_place_input || problem.op->elementwise)) return i;
  }
  return -1;
}

absl::Status RunBackwards(const BoundKernel& bound, const KernelCall& call, int regions,
                          int threads) {
  for (const Phase& phase : bound.phases()) {
    for (int i = regions; i-- > 0;) {
      const Region region = {phase.tasks * i / regions, phase.tasks * (i + 1) / regions,
                             i % threads};
      if (region.begin == region.end) continue;
      STROP_RETURN_IF_ERROR(phase.run(phase.parameters, call, region));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> RunFenced(const KernelDef& def, const Problem& problem,
                                              const std::vector<Tensor>& inputs, Fencing fencing) {
  size_t fields_used = 0;
  const auto place = [&](size_t size) {
    if (size > kFieldBytes) throw std::length_error("the sample is too large for its fence");
    std::byte* buffer = FencedField(fields_used++) + (fencing.at_start ? 0 : kFieldBytes - size);
    std::fill_n(buffer, size, std::byte{0xFF});
    return buffer;
  };
  std::vector<void*> targets;
  for (const Operand& output : problem.outputs) targets.push_back(place(output.byte_size()));

  if (std::ranges::any_of(problem.outputs, &Operand::count)) {
    WeightCache weights;
    const Target target = PresentTarget();
    STROP_ASSIGN_OR_RETURN(const CompiledKernel compiled, def.Compile(problem, target, weights));
    BoundKernel bound;
    STROP_RETURN_IF_ERROR(bound.Bind(def, compiled, problem, target));
    const int shared = fencing.in_place ? OverwritableInput(def, problem) : -1;
    std::vector<const void*> sources(inputs.size());
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (!problem.has_input(i) || compiled.Packs(i)) continue;
      const Tensor input = LaidOut(inputs[i], problem.input(i).layout);
      void* buffer = i == shared ? targets[0] : place(input.bytes().size());
      if (input.count() > 0) std::memcpy(buffer, input.data(), input.bytes().size());
      sources[i] = buffer;
    }
    const KernelCall call{problem, sources, targets, place(AlignUp(bound.scratch_bytes()))};
    STROP_RETURN_IF_ERROR(fencing.regions == 0
                              ? bound.Run(call)
                              : RunBackwards(bound, call, fencing.regions, target.threads));
  }

  std::vector<Tensor> results;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Operand& output = problem.output(i);
    results.emplace_back(output.type, output.layout.PhysicalDims(output.dims),
                         Bytes::CopyOf(targets[i], output.byte_size()));
  }
  return results;
}

}  // namespace strop
