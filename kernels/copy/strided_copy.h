// The inner loop of transposes, slices, concatenations and fills.
#pragma once

#include <cstring>

#include "schema/tensor/dims.h"

namespace strop {

// For every index of `dims`, copies the element at that index from a source to a target. Strides
// are in elements; the source's may be zero or negative. Elements take 1, 2, 4 or 8 bytes.
// Allocates nothing.
class StridedCopy {
 public:
  // Strides are in bytes here.
  struct Axis {
    int64_t size = 1;
    int64_t source = 0;
    int64_t target = 0;
  };
  using TileLoop = void (*)(Axis rows, Axis columns, const std::byte* source, std::byte* target);
  // Twice the usual rank, since the Tile and Expand operators describe each axis as two.
  using Axes = absl::InlinedVector<Axis, size_t{2} * kMaxRank>;

  StridedCopy(size_t element_size, DimSpan dims, DimSpan source_strides, DimSpan target_strides);

  // Multi-threaded.
  void Run(const void* source, void* target) const {
    const auto* from = static_cast<const std::byte*>(source);
    auto* to = static_cast<std::byte*>(target);
    if (tiles_ == 1) return loop_(rows_, columns_, from, to);
    RunTiles(from, to);
  }

 private:
  void RunTiles(const std::byte* source, std::byte* target) const;

  TileLoop loop_ = nullptr;
  int64_t tiles_ = 0;
  // The two axes that tiles are cut from.
  Axis rows_;
  Axis columns_;
  int64_t tile_height_ = 1;
  int64_t tile_width_ = 1;
  int64_t tile_cost_ = 1;
  // The axes that the loop over tiles walks: all but those two, and then the tile's row and column.
  Axes grid_;
};

inline void CopyStrided(size_t element_size, DimSpan dims, const void* source,
                        DimSpan source_strides, void* target, DimSpan target_strides) {
  StridedCopy(element_size, dims, source_strides, target_strides).Run(source, target);
}

// memcpy, without a call for short runs. `size` is not 0.
inline void CopyBytes(std::byte* target, const std::byte* source, size_t size) {
  constexpr size_t kLongestInline = 128;
  // Moves have fixed sizes, so the last one overlaps the one before.
  const auto move = [&](size_t at, size_t piece) { std::memcpy(target + at, source + at, piece); };
  if (size > kLongestInline) {
    move(0, size);
  } else if (size >= 16) {
    for (size_t at = 0; at + 16 < size; at += 16) move(at, 16);
    move(size - 16, 16);
  } else if (size >= 8) {
    move(0, 8);
    move(size - 8, 8);
  } else if (size >= 4) {
    move(0, 4);
    move(size - 4, 4);
  } else {
    move(0, 1);
    move(size / 2, 1);
    move(size - 1, 1);
  }
}

}  // namespace strop
