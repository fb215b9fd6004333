#include "kernels/core/weight_cache.h"

#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"

namespace strop {

WeightCache::Entry& WeightCache::EntryFor(const Constant& source, const std::string& descriptor,
                                          size_t size) {
  std::vector<Entry>& forms = entries_[source.identity()];
  for (Entry& entry : forms) {
    if (entry.size == size && entry.descriptor == descriptor) return entry;
  }
  return forms.emplace_back(Entry{source.ReserveIdentity(), descriptor, size});
}

Bytes WeightCache::Pack(const Constant& source, const std::string& format, uint64_t size,
                        Packer pack) {
  if (size > uint64_t{PTRDIFF_MAX}) throw std::bad_alloc();
  const Constant* origin = &source;
  for (const auto& [converted, from] : conversions_) {
    if (converted.identity() == source.identity()) origin = &from;
  }
  const char* separator = origin == &source ? " " : " converted ";
  Entry& entry = EntryFor(*origin, absl::StrCat(ToString(source.dims()), separator, format), size);
  Bytes bytes(entry.packed.lock(), size);
  if (bytes.data() == nullptr) {
    std::shared_ptr<std::byte> packed = AllocateAligned(size);
    BudgetScope::Current()->pool().Prepare(packed.get(), size);
    pack(source.Load(), packed.get());
    ++pack_count_;
    bytes = Bytes(std::move(packed), size);
  } else if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
    // A model that is borrowed from memory may start anywhere.
    bytes = Bytes::CopyOf(bytes.data(), size);
  } else {
    if (entry.is_adopted) PrepareToRead(bytes.data(), size);
    return bytes;
  }
  entry.packed = bytes.shared();
  entry.is_adopted = false;
  return bytes;
}

Tensor WeightCache::Unpacked(const Constant& constant) const {
  if (frees_sources_) constant.Materialize();
  return constant.Load();
}

std::vector<std::pair<std::string, Bytes>> WeightCache::FormsOf(const Constant& source) const {
  std::vector<std::pair<std::string, Bytes>> forms;
  const auto found = entries_.find(source.identity());
  if (found == entries_.end()) return forms;
  for (const Entry& entry : found->second) {
    if (auto packed = entry.packed.lock())
      forms.emplace_back(entry.descriptor, Bytes(packed, entry.size));
  }
  return forms;
}

Bytes WeightCache::Adopt(const Constant& source, const std::string& descriptor, Bytes packed) {
  Entry& entry = EntryFor(source, descriptor, packed.size());
  if (auto held = entry.packed.lock()) return {std::move(held), entry.size};
  // Gives the bytes a reference count of their own. With the whole file's, the entry would never
  // expire.
  const auto owner = std::make_shared<const Bytes>(std::move(packed));
  Bytes bytes({owner, owner->data()}, entry.size);
  entry.packed = bytes.shared();
  entry.is_adopted = true;
  return bytes;
}

void WeightCache::Prune() {
  for (auto& [identity, forms] : entries_) {
    std::erase_if(forms, [](const Entry& entry) { return entry.packed.expired(); });
  }
  std::erase_if(entries_, [](const auto& item) { return item.second.empty(); });
}

size_t WeightCache::byte_size() const {
  size_t size = 0;
  for (const auto& [identity, forms] : entries_) {
    for (const Entry& entry : forms)
      size += entry.is_adopted || entry.packed.expired() ? 0 : entry.size;
  }
  return size;
}

}  // namespace strop
