#include "kernels/copy/copy_list.h"

#include <utility>

namespace strop {

void CopyList::Add(DimSpan dims, View from, View to) {
  if (ElementCount(dims) == 0) return;
  entries_.push_back({from.operand, to.operand, from.offset * element_size_,
                      to.offset * element_size_,
                      StridedCopy(element_size_, dims, from.strides, to.strides)});
}

void CopyList::AddFill(DimSpan dims, int source, View to) {
  Add(dims, {source, 0, Dims(dims.size(), 0)}, to);
}

void CopyList::Run(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const {
  static constexpr uint64_t kZeroBits = 0;
  for (const Entry& entry : entries_) {
    const void* source = entry.source >= 0       ? inputs[entry.source]
                         : entry.source == kZero ? &kZeroBits
                                                 : outputs[0];
    entry.copy.Run(static_cast<const std::byte*>(source) + entry.source_offset,
                   static_cast<std::byte*>(outputs[entry.target]) + entry.target_offset);
  }
}

Kernel CopyList::ToKernel() && {
  return {.run = [copies = std::move(*this)](const KernelCall& call) {
    copies.Run(call.inputs, call.outputs);
    return absl::OkStatus();
  }};
}

}  // namespace strop
