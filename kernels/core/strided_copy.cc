#include "kernels/core/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "kernels/core/parallel.h"

namespace strop {
namespace {

struct CopyAxis {
  int64_t size = 1;
  int64_t source = 0;
  int64_t target = 0;
};

// Tile and Expand describe each axis as two.
using CopyAxes = absl::InlinedVector<CopyAxis, size_t{2} * kMaxRank>;

// In the target's order, without trivial axes, and with contiguous neighbours joined.
CopyAxes Simplify(DimSpan dims, DimSpan source_strides, DimSpan target_strides) {
  CopyAxes sorted;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 1) sorted.push_back({dims[i], source_strides[i], target_strides[i]});
  }
  std::sort(sorted.begin(), sorted.end(),
            [](const CopyAxis& a, const CopyAxis& b) { return a.target > b.target; });
  CopyAxes axes;
  for (const CopyAxis& axis : sorted) {
    if (!axes.empty() && axes.back().source == axis.source * axis.size &&
        axes.back().target == axis.target * axis.size) {
      axes.back() = {axes.back().size * axis.size, axis.source, axis.target};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

CopyAxis TakeAxis(CopyAxes& axes, const CopyAxis* axis) {
  const CopyAxis taken = *axis;
  axes.erase(axis);
  return taken;
}

// Writes target[r * target_stride + c] = source[c * source_stride + r] for a 4x4 block.
void Transpose4x4(const uint32_t* source, int64_t source_stride, uint32_t* target,
                  int64_t target_stride) {
  using Quad = uint32_t __attribute__((vector_size(16), aligned(4), may_alias));
  const auto in = [&](int c) { return *reinterpret_cast<const Quad*>(source + c * source_stride); };
  const auto out = [&](int r, Quad row) { std::memcpy(target + r * target_stride, &row, 16); };
  const Quad low01 = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
  out(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  out(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  out(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  out(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

template <typename T>
void CopyRows(CopyAxis rows, CopyAxis columns, const T* source, T* target) {
  if (columns.source == 1 && columns.target == 1 && columns.size * sizeof(T) >= 32) {
    for (int64_t r = 0; r < rows.size; ++r) {
      std::memcpy(target + r * rows.target, source + r * rows.source, columns.size * sizeof(T));
    }
    return;
  }
  if (columns.source == 0 && columns.target == 1) {
    for (int64_t r = 0; r < rows.size; ++r) {
      std::fill_n(target + r * rows.target, columns.size, source[r * rows.source]);
    }
    return;
  }
  // The longer loop goes inside.
  if (columns.size < 4 && rows.size > columns.size) std::swap(rows, columns);
  for (int64_t r = 0; r < rows.size; ++r) {
    for (int64_t c = 0; c < columns.size; ++c) {
      std::memcpy(&target[r * rows.target + c * columns.target],
                  &source[r * rows.source + c * columns.source], sizeof(T));
    }
  }
}

template <typename T>
void CopyTile(CopyAxis rows, CopyAxis columns, const T* source, T* target) {
  if constexpr (sizeof(T) == 4) {
    if (rows.source == 1 && columns.target == 1 && rows.size >= 4 && columns.size >= 4) {
      // The last block of each axis overlaps the one before, in place of a remainder loop.
      for (int64_t r = 0; r < rows.size; r += 4) {
        for (int64_t c = 0; c < columns.size; c += 4) {
          const int64_t row = std::min(r, rows.size - 4);
          const int64_t column = std::min(c, columns.size - 4);
          Transpose4x4(source + row + column * columns.source, columns.source,
                       target + row * rows.target + column, rows.target);
        }
      }
      return;
    }
  }
  CopyRows(rows, columns, source, target);
}

template <typename T>
void CopyInTiles(CopyAxes outer, const T* source, T* target) {
  const CopyAxis columns = outer.empty() ? CopyAxis{} : TakeAxis(outer, &outer.back());
  // For a transpose the rows run along the source, so that a tile uses whole cache lines of both.
  const auto* along_source = std::ranges::find(outer, 1, &CopyAxis::source);
  const bool transposes = along_source != outer.end() && std::abs(columns.source) > 1;
  const CopyAxis rows =
      outer.empty() ? CopyAxis{} : TakeAxis(outer, transposes ? along_source : &outer.back());

  constexpr int64_t kTileElements = 4096;  // Both sides of a tile fit in the first cache.
  constexpr int64_t kTransposeSide = 32;
  const int64_t widest =
      transposes ? kTileElements / std::min(rows.size, kTransposeSide * 4) : kTileElements;
  const int64_t width = std::min(columns.size, widest);
  const int64_t height = std::min(rows.size, kTileElements / width);
  const int64_t across = CeilDivide(columns.size, width);
  const int64_t down = CeilDivide(rows.size, height);
  int64_t tiles = across * down;
  for (const CopyAxis& axis : outer) tiles *= axis.size;

  ParallelFor(tiles, width * height, [&](Share share) {
    for (int64_t tile = share.begin; tile < share.end; ++tile) {
      const int64_t column = tile % across * width;
      const int64_t row = tile / across % down * height;
      const T* from = source + row * rows.source + column * columns.source;
      T* to = target + row * rows.target + column * columns.target;
      int64_t rest = tile / across / down;
      for (size_t i = outer.size(); i-- > 0; rest /= outer[i].size) {
        from += rest % outer[i].size * outer[i].source;
        to += rest % outer[i].size * outer[i].target;
      }
      CopyTile({std::min(height, rows.size - row), rows.source, rows.target},
               {std::min(width, columns.size - column), columns.source, columns.target}, from, to);
    }
  });
}

}  // namespace

void CopyStrided(size_t element_size, DimSpan dims, const void* source, DimSpan source_strides,
                 void* target, DimSpan target_strides) {
  if (ElementCount(dims) == 0) return;
  const auto copy = [&]<typename T>(T) {
    CopyInTiles(Simplify(dims, source_strides, target_strides), static_cast<const T*>(source),
                static_cast<T*>(target));
  };
  switch (element_size) {
    case 1:
      return copy(uint8_t{});
    case 2:
      return copy(uint16_t{});
    case 4:
      return copy(uint32_t{});
    default:
      return copy(uint64_t{});
  }
}

}  // namespace strop
