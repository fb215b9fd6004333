#include "kernels/core/weight_cache.h"

namespace strop {

Bytes WeightCache::Pack(const Constant& source, const std::string& format, size_t size,
                        Packer pack) {
  Entry& entry = entries_[{source.identity(), absl::StrCat(ToString(source.dims()), " ", format)}];
  if (std::shared_ptr<const std::byte> packed = entry.packed.lock()) {
    return {std::move(packed), size};
  }
  std::shared_ptr<std::byte> packed = AllocateAligned(size);
  pack(source.Load(), packed.get());
  entry = {source, packed, size};
  return {std::move(packed), size};
}

void WeightCache::Prune() {
  absl::erase_if(entries_, [](const auto& item) { return item.second.packed.expired(); });
}

size_t WeightCache::byte_size() const {
  size_t size = 0;
  for (const auto& [key, entry] : entries_) size += entry.packed.expired() ? 0 : entry.size;
  return size;
}

}  // namespace strop
