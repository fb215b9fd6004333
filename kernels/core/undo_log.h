#pragma once

#include <cstddef>
#include <vector>

namespace strop {

// The bytes that a run has overwritten in one tensor, to be put back if it fails.
class UndoLog {
 public:
  // Says where the tensor is, at first and whenever it moves.
  void SetStart(std::byte* start) { start_ = start; }
  // Call it before writing to `place`. It allocates only when more is saved than in the run before.
  void Save(const std::byte* place, size_t size);
  // Restores all that was saved, and empties the log.
  void Undo();
  void Clear();

 private:
  struct Place {
    size_t offset;
    size_t size;
    // Then the bytes are not stored, so that filling an empty cache does not copy it.
    bool is_zero;
  };

  std::byte* start_ = nullptr;
  // For each Save, the old bytes and then their Place.
  std::vector<std::byte> entries_;
  // What the entries would take if none were zero. That much is reserved, whatever the data.
  size_t most_bytes_ = 0;
};

}  // namespace strop
