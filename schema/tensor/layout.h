#pragma once

#include <array>
#include <string>

#include "schema/tensor/dims.h"

namespace strop {

// Where the elements of a tensor lie in memory: an order of its logical axes, outermost first, or
// the plain order with axis 1 cut into blocks that go innermost (nChw8c). The spare channels of
// the last block always hold zeros.
class Layout {
 public:
  // Plain: row-major, at any rank.
  Layout() = default;
  static Layout Ordered(DimSpan order);
  static Layout ChannelsLast(int64_t rank);
  static Layout Blocked(int block);

  bool is_plain() const { return *this == Layout(); }
  // Channels per block, or 0.
  int block() const { return block_; }
  Dims Order(int64_t rank) const;

  // The sizes of the dense array in memory: {N, C/8, H, W, 8} for nChw8c.
  Dims PhysicalDims(DimSpan dims) const;
  // The stride of each logical axis, in elements. Not for blocked layouts.
  Dims Strides(DimSpan dims) const;

  // "nchw", "nhwc", "nChw8c"; letters from a for other ranks.
  std::string Name(int64_t rank) const;

  friend auto operator<=>(const Layout&, const Layout&) = default;

 private:
  // All zeros for the plain order.
  std::array<uint8_t, kMaxRank> order_{};
  uint8_t block_ = 0;
};

// True if converting between the layouts would move nothing, as when H and W are 1.
bool SameBytes(DimSpan dims, const Layout& a, const Layout& b);

}  // namespace strop
