#include <algorithm>
#include <cmath>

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
void SelectTopK(const KernelCall& call, Region region) {
  const AroundAxis from(call.input().dims, call.params<TopKParams>().axis);
  const int64_t k = AroundAxis(call.output().dims, call.params<TopKParams>().axis).size;
  const bool largest = call.params<TopKParams>().largest;
  const auto comes_first = [largest](const TopKEntry<Wide>& a, const TopKEntry<Wide>& b) {
    if (RanksAbove(a.value, b.value)) return largest;
    if (RanksAbove(b.value, a.value)) return !largest;
    return a.index < b.index;
  };
  const ElementReader<Wide> input = call.Read<Wide>();
  auto* entries = reinterpret_cast<TopKEntry<Wide>*>(call.scratch) + region.worker * from.size;
  for (int64_t line = region.begin; line < region.end; ++line) {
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
}

absl::Status RunTopK(const KernelCall& call, Region region) {
  WithWideType(call.input().type, [&]<typename Wide>(Wide) { SelectTopK<Wide>(call, region); });
  return absl::OkStatus();
}

absl::Status BindTopK(const Problem& problem, Binder& binder) {
  const AroundAxis from(problem.input().dims, problem.params.Get<TopKParams>().axis);
  binder.AddScratch(static_cast<uint64_t>(from.size * binder.threads()) *
                    sizeof(TopKEntry<double>));
  return BindWork(binder, RunTopK, from.outer * from.inner, from.size);
}

}  // namespace

void AddReferenceTopKKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kTopK, .bind = BindTopK});
}

}  // namespace strop
