#include "kernels/core/undo_log.h"

#include <cstring>

namespace strop {

void UndoLog::Save(std::byte* place, size_t size) {
  const Place where{place, size};
  const size_t used = entries_.size();
  entries_.resize(used + size + sizeof(where));
  std::memcpy(&entries_[used], place, size);
  std::memcpy(&entries_[used + size], &where, sizeof(where));
}

// The latest first, since a place may have been written twice.
void UndoLog::Undo() {
  for (size_t used = entries_.size(); used > 0;) {
    Place where{};
    std::memcpy(&where, &entries_[used - sizeof(where)], sizeof(where));
    used -= sizeof(where) + where.size;
    std::memcpy(where.start, &entries_[used], where.size);
  }
  Clear();
}

}  // namespace strop
