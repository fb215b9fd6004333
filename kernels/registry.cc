#include "kernels/registry.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/families.h"
#include "kernels/kernel_search.h"
#include "kernels/onednn/onednn.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

KernelList& ListedKernels() {
  static KernelList& kernels = *new KernelList;
  return kernels;
}

// Where the operator's name lies, which is quicker to compare than the name.
uintptr_t SortKey(OpId op) { return reinterpret_cast<uintptr_t>(op.name().data()); }

}  // namespace

void AddExtraKernel(const KernelDef& kernel) { ListedKernels().push_back(kernel); }

absl::Span<const KernelDef> AllKernels() {
  static const KernelList& kernels = *[] {
    KernelList* list = &ListedKernels();
    // Reserved at once, since regrowing would touch fresh pages at every process start.
    list->reserve(640);
    for (const Family<KernelList>& family : KernelFamilies()) {
      if (family.add != nullptr) family.add(*list);
    }
    // Keeps an operator's kernels in the order of listing, in far less code than std::stable_sort.
    const KernelList listed = *list;
    std::vector<const KernelDef*> order(listed.size());
    std::iota(order.begin(), order.end(), listed.data());
    std::sort(order.begin(), order.end(), [](const KernelDef* a, const KernelDef* b) {
      return std::pair(SortKey(a->op), a) < std::pair(SortKey(b->op), b);
    });
    for (size_t i = 0; i < order.size(); ++i) (*list)[i] = *order[i];
    return list;
  }();
  return kernels;
}

absl::Span<const KernelDef> KernelsFor(OpId op) {
  const absl::Span<const KernelDef> all = AllKernels();
  const auto key = SortKey(op);
  const auto* first = std::partition_point(all.begin(), all.end(),
                                           [&](const KernelDef& k) { return SortKey(k.op) < key; });
  const auto* last = std::find_if(first, all.end(), [&](const KernelDef& k) { return k.op != op; });
  return absl::MakeConstSpan(first, last);
}

const KernelDef* ReferenceKernel(OpId op) {
  const absl::Span<const KernelDef> kernels = KernelsFor(op);
  const auto* found = std::ranges::find(kernels, Backend::kReference, &KernelDef::backend);
  return found == kernels.end() ? nullptr : found;
}

absl::StatusOr<EstimatedKernel> QuickestKernel(const Problem& problem, Backend backend,
                                               const Target& target) {
  const EstimatedKernel best = QuickestAmong(
      problem, target, [&](const KernelDef& kernel) { return kernel.backend == backend; });
  if (best.def == nullptr)
    return Unsupported("no ", NameOf(backend), " kernel can do the work for it");
  return best;
}

bool HasBackend(Backend backend) {
  return std::ranges::count(AllKernels(), backend, &KernelDef::backend) > 0;
}

std::string LibraryVersion(Backend backend) {
  return backend == Backend::kOneDnn ? OneDnnVersion() : "";
}

absl::Status LimitIsa(absl::string_view isa_name) {
  STROP_ASSIGN_OR_RETURN(const Features allowed, FeaturesUpTo(isa_name));
  return LimitHostFeatures(allowed, LimitOneDnnIsa);
}

}  // namespace strop
