// What the eigen and simd kernels of Attention share: where one head's operands lie, which keys a
// query sees, and how an online softmax ends.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/common/matrix_view.h"
#include "kernels/core/kernel.h"
#include "schema/ops/attention.h"

namespace strop {

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

// One query of one member of a group of heads.
struct Query {
  int64_t index = 0;
  int64_t member = 0;
  // Counted from the AttentionHead's own. Heads of one batch entry differ only in their addresses.
  int64_t head = 0;
};

// The online softmax of one query: its largest score so far, and the sum of exp(score - largest).
// Starting from a finite number, scores of -inf add 0 and not NaN.
struct RunningSoftmax {
  float largest = std::numeric_limits<float>::lowest();
  float total = 0;
};

// One head of keys and values, and the queries of all the heads that share it, in float32. Its rows
// take each query for all members of the group in turn, so that neighbours see nearly the same
// keys. The call and the shape must outlive it.
class AttentionHead {
 public:
  AttentionHead(const KernelCall& call, const AttentionShape& shape, int64_t head);

  // Nothing else may be called unless this succeeds.
  absl::Status Check() const { return shape_.CheckPlaces(key_count_, first_place_); }

  const AttentionShape& shape() const { return shape_; }
  Query QueryOf(int64_t row) const { return {row / shape_.group, row % shape_.group}; }
  // That of the next row.
  Query After(Query query) const {
    return query.member + 1 < shape_.group ? Query{query.index, query.member + 1, query.head}
                                           : Query{query.index + 1, 0, query.head};
  }

  // A row for each key, from this one on.
  MatrixView k(int64_t key, int64_t head = 0) const { return KeyRows(1, key, head); }
  MatrixView v(int64_t key, int64_t head = 0) const { return KeyRows(2, key, head); }
  // A query's row of q or of a mask, from this column on. Null for an omitted input.
  template <typename T = float>
  const T* In(int input, Query query, int64_t column = 0) const {
    if (starts_[input] == nullptr) return nullptr;
    return static_cast<const T*>(starts_[input]) + Offset(shape_.inputs[input], query, column);
  }
  float* y(Query query) const { return y_ + Offset(shape_.y, query, 0); }

  // The keys that are not left out. Neither bound falls from one query to the next.
  KeyRange KeysOf(Query query) const {
    const int64_t begin = first_place_ + query.index + 1 - shape_.window;
    return {std::clamp<int64_t>(begin, 0, key_count_),
            shape_.later_keys == LaterKeys::kLeftOut ? FirstLaterKey(query) : key_count_};
  }
  int64_t FirstLaterKey(Query query) const {
    if (shape_.later_keys == LaterKeys::kSeen) return key_count_;
    return std::clamp<int64_t>(first_place_ + query.index + 1, 0, key_count_);
  }

  // Applies `keeps` to a query's products with these keys, which lie `step` apart.
  void ZeroUnlessKept(Query query, KeyRange keys, float* scores, int64_t step) const;

  // What turns exp(score - softmax.largest) into a weight, once all keys are in the softmax. It is
  // 0 for a query whose weights are cleared, and NaN if they are all NaN.
  float WeightFactor(Query query, RunningSoftmax softmax) const {
    return is_plain_ && softmax.total > 0 ? 1 / softmax.total : UnusualFactor(query, softmax);
  }

 private:
  static int64_t Offset(const AttentionShape::Strides& strides, Query query, int64_t column) {
    return query.head * strides.batch.back() + query.member * strides.member +
           query.index * strides.row + column * strides.column;
  }
  MatrixView KeyRows(int input, int64_t key, int64_t head) const {
    const AttentionShape::Strides& strides = shape_.inputs[input];
    return {In(input, {.index = key, .head = head}), strides.row,
            std::max<int64_t>(strides.column, 1)};
  }
  float UnusualFactor(Query query, RunningSoftmax softmax) const;
  bool MaskHidesAllKeys(Query query) const;

  const AttentionShape& shape_;
  std::array<const void*, kAttentionInputs> starts_{};
  float* y_;
  int64_t key_count_;
  int64_t first_place_ = 0;
  // Whether a positive total is all that a query's weights depend on.
  bool is_plain_;
};

}  // namespace strop
