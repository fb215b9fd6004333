#include "schema/tensor/layout.h"

#include <algorithm>

namespace strop {
namespace {

// The memory order of the axes that matter, or nothing if channel blocks make the layout more than
// a permutation.
std::optional<Dims> EffectiveOrder(DimSpan dims, const Layout& layout) {
  const int64_t rank = std::ssize(dims);
  Dims order = layout.Order(rank);
  if (layout.block() != 0) {
    const bool one_block = dims[1] == layout.block();
    const bool one_pixel = ElementCount(dims.subspan(2)) == 1 && dims[1] % layout.block() == 0;
    if (!one_block && !one_pixel) return std::nullopt;
    order = Layout::ChannelsLast(rank).Order(rank);
  }
  order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t a) { return dims[a] == 1; }),
              order.end());
  return order;
}

}  // namespace

Layout Layout::Ordered(DimSpan order) {
  Layout layout;
  if (!IsIdentity(order)) std::copy(order.begin(), order.end(), layout.order_.begin());
  return layout;
}

Layout Layout::ChannelsLast(int64_t rank) {
  Dims order = AllAxes(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Ordered(order);
}

Layout Layout::Blocked(int block) {
  Layout layout;
  layout.block_ = block;
  return layout;
}

Dims Layout::Order(int64_t rank) const {
  if (order_ == Layout().order_) return AllAxes(rank);
  return {order_.begin(), order_.begin() + rank};
}

Dims Layout::PhysicalDims(DimSpan dims) const {
  Dims physical = Permuted(Dims(dims.begin(), dims.end()), Order(std::ssize(dims)));
  if (block_ != 0) {
    physical[1] = CeilDivide(dims[1], block_);
    physical.push_back(block_);
  }
  return physical;
}

Dims Layout::Strides(DimSpan dims) const {
  return Permuted(DenseStrides(PhysicalDims(dims)), Inverse(Order(std::ssize(dims))));
}

std::string Layout::Name(int64_t rank) const {
  const char* letters = rank == 3 ? "ncw" : rank == 4 ? "nchw" : rank == 5 ? "ncdhw" : "abcdefghij";
  std::string name;
  for (const int64_t axis : Order(rank)) name += letters[axis];
  if (block_ != 0) {
    name[1] = 'C';
    absl::StrAppend(&name, block(), "c");
  }
  return name;
}

bool SameBytes(DimSpan dims, const Layout& a, const Layout& b) {
  if (a == b || ElementCount(dims) == 0) return true;
  const std::optional<Dims> order = EffectiveOrder(dims, a);
  return order.has_value() && order == EffectiveOrder(dims, b);
}

}  // namespace strop
