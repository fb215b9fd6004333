#include "kernels/copy/copy_list.h"

namespace strop {

struct CopyList::Ends {
  int source;
  int target;
  // In bytes.
  int64_t source_offset;
  int64_t target_offset;

  const std::byte* Source(const KernelCall& call) const {
    static constexpr uint64_t kZeroBits = 0;
    const void* start = source >= 0       ? call.inputs[source]
                        : source == kZero ? &kZeroBits
                                          : call.outputs[0];
    return static_cast<const std::byte*>(start) + source_offset;
  }
  std::byte* Target(const KernelCall& call) const { return call.Out(target) + target_offset; }
};

// A copy of one tile, and those that follow it in the same phase.
struct CopyList::SmallCopy {
  Ends ends;
  StridedCopy::Plane plane;
  // The length in bytes, if it is one contiguous run, and else 0.
  size_t run_bytes = 0;
  const SmallCopy* next = nullptr;

  void Run(const KernelCall& call, Region /*whole*/) const {
    for (const SmallCopy* copy = this; copy != nullptr; copy = copy->next) {
      const std::byte* source = copy->ends.Source(call);
      std::byte* target = copy->ends.Target(call);
      if (copy->run_bytes != 0) {
        CopyBytes(target, source, copy->run_bytes);
      } else {
        copy->plane.Run(source, target);
      }
    }
  }
};

struct CopyList::TiledCopy {
  Ends ends;
  StridedCopy copy;

  void Run(const KernelCall& call, Region tiles) const {
    copy.Run(ends.Source(call), ends.Target(call), tiles);
  }
};

void CopyList::Add(DimSpan dims, View from, View to) {
  if (CopyObserver* observer = binder_.copy_observer()) {
    return observer->Observe(element_size_, dims, from, to);
  }
  const StridedCopy copy(element_size_, dims, from.strides, to.strides);
  if (copy.tiles() == 0) return;
  const Ends ends = {from.operand, to.operand, from.offset * element_size_,
                     to.offset * element_size_};
  if (copy.tiles() > 1) {
    binder_.AddPhase<&TiledCopy::Run>(binder_.Keep(TiledCopy{ends, copy}), copy.tiles(),
                                      copy.tile_cost());
    last_ = nullptr;
    return;
  }
  SmallCopy* small = binder_.Keep(SmallCopy{ends, copy.plane()});
  const auto& [loop, rows, columns] = copy.plane();
  if (rows.size == 1 && columns.source == element_size_ && columns.target == element_size_) {
    small->run_bytes = columns.size * element_size_;
  }
  if (last_ == nullptr) {
    binder_.AddPhase<&SmallCopy::Run>(small);
  } else {
    last_->next = small;
  }
  last_ = small;
}

void CopyList::AddFill(DimSpan dims, int source, View to) {
  Add(dims, {source, 0, Dims(dims.size(), 0)}, to);
}

}  // namespace strop
