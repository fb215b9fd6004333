#include "kernels/core/undo_log.h"

#include <cstring>

namespace strop {

void UndoLog::Save(const std::byte* place, size_t size) {
  if (size == 0) return;
  const bool is_zero = place[0] == std::byte{0} && std::memcmp(place, place + 1, size - 1) == 0;
  const Place where{static_cast<size_t>(place - start_), size, is_zero};
  most_bytes_ += size + sizeof(where);
  if (most_bytes_ > entries_.capacity()) entries_.reserve(2 * most_bytes_);
  const size_t used = entries_.size();
  const size_t stored = is_zero ? 0 : size;
  entries_.resize(used + stored + sizeof(where));
  std::memcpy(&entries_[used], place, stored);
  std::memcpy(&entries_[used + stored], &where, sizeof(where));
}

// The latest first, since a place may have been written twice.
void UndoLog::Undo() {
  for (size_t used = entries_.size(); used > 0;) {
    Place where{};
    used -= sizeof(where);
    std::memcpy(&where, &entries_[used], sizeof(where));
    if (where.is_zero) {
      std::memset(start_ + where.offset, 0, where.size);
    } else {
      used -= where.size;
      std::memcpy(start_ + where.offset, &entries_[used], where.size);
    }
  }
  Clear();
}

void UndoLog::Clear() {
  // A prompt overwrites far more than the single tokens after it.
  constexpr size_t kSmallLog = 16 << 10;
  if (most_bytes_ > 0 && entries_.capacity() > kSmallLog + 8 * most_bytes_) {
    entries_.resize(most_bytes_);
    entries_.shrink_to_fit();
  }
  entries_.clear();
  most_bytes_ = 0;
}

}  // namespace strop
