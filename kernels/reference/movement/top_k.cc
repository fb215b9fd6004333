#include <algorithm>
#include <cmath>

#include "kernels/core/parallel.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/movement/indexing.h"

namespace strop {
namespace {

template <typename Wide>
struct TopKEntry {
  Wide value;
  int64_t index;
};

// A strict order even with NaN, which sorting needs to stay within its range.
template <typename Wide>
bool RanksAbove(Wide a, Wide b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <typename Wide>
void SelectTopK(const KernelCall& call) {
  const AroundAxis from(call.input().dims, call.params<TopKParams>().axis);
  const int64_t k = AroundAxis(call.output().dims, call.params<TopKParams>().axis).size;
  const bool largest = call.params<TopKParams>().largest;
  const auto comes_first = [largest](const TopKEntry<Wide>& a, const TopKEntry<Wide>& b) {
    if (RanksAbove(a.value, b.value)) return largest;
    if (RanksAbove(b.value, a.value)) return !largest;
    return a.index < b.index;
  };
  const ElementReader<Wide> input = call.Read<Wide>();
  ParallelFor(from.outer * from.inner, from.size, [&](Share share) {
    auto* entries = reinterpret_cast<TopKEntry<Wide>*>(call.scratch) + share.worker * from.size;
    for (int64_t line = share.begin; line < share.end; ++line) {
      const auto at = [&](int64_t size, int64_t i) {
        return (line / from.inner * size + i) * from.inner + line % from.inner;
      };
      for (int64_t i = 0; i < from.size; ++i) entries[i] = {input[at(from.size, i)], i};
      std::partial_sort(entries, entries + k, entries + from.size, comes_first);
      for (int64_t i = 0; i < k; ++i) {
        call.Write<Wide>().Set(at(k, i), entries[i].value);
        if (call.outputs.size() > 1) call.Out<int64_t>(1)[at(k, i)] = entries[i].index;
      }
    }
  });
}

absl::Status RunTopK(const KernelCall& call) {
  WithWideType(call.input().type, [&]<typename Wide>(Wide) { SelectTopK<Wide>(call); });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareTopK(const Problem& problem, WeightCache& /*weights*/) {
  const AroundAxis from(problem.input().dims, problem.params.Get<TopKParams>().axis);
  const int64_t entries = problem.output().count() == 0 ? 0 : from.size * ThreadCount();
  return Kernel{.run = RunTopK,
                .scratch_bytes = static_cast<uint64_t>(entries) * sizeof(TopKEntry<double>)};
}

}  // namespace

void AddReferenceTopKKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kTopK, .prepare = PrepareTopK});
}

}  // namespace strop
