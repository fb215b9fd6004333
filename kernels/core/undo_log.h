#pragma once

#include <cstddef>
#include <vector>

namespace strop {

// The bytes that a run has overwritten in the model's variables, to be put back if it fails.
class UndoLog {
 public:
  // Call it before writing to `place`. It allocates only when the log is longer than ever.
  void Save(std::byte* place, size_t size);
  // Restores all that was saved, and empties the log.
  void Undo();
  void Clear() { entries_.clear(); }

 private:
  struct Place {
    std::byte* start;
    size_t size;
  };

  // For each Save, the old bytes and then their Place.
  std::vector<std::byte> entries_;
};

}  // namespace strop
