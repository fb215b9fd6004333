#include "optimizer/lowering/start_memory.h"

#include <utility>

#include "kernels/core/parallel.h"
#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"

namespace strop {
namespace {

uint64_t ConstantBytes(const Graph& graph) {
  uint64_t bytes = 0;
  for (const Node& node : graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input != nullptr && input->constant)
        bytes += input->constant.count() * SizeOf(input->type.element);
    }
  }
  return bytes;
}

// Faulting pages in takes longer than packing weights into them, and threads do not hinder each
// other.
void PrepareOnAllThreads(void* start, size_t size) {
  constexpr size_t kPieceBytes = 64 << 10;
  const size_t pieces = size / kPieceBytes;
  if (pieces < 2) return PrepareToWrite(start, size);
  ParallelFor(static_cast<int64_t>(pieces), kPieceBytes, [&](Region region) {
    const size_t first = region.begin * kPieceBytes;
    const size_t end = std::cmp_equal(region.end, pieces) ? size : region.end * kPieceBytes;
    PrepareToWrite(static_cast<std::byte*>(start) + first, end - first);
  });
}

}  // namespace

void OpenPagePoolFor(const Graph& graph) {
  BudgetScope::Current()->pool().Open(ConstantBytes(graph), PrepareOnAllThreads);
}

}  // namespace strop
