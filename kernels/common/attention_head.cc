#include "kernels/common/attention_head.h"

#include <cmath>
#include <cstring>

namespace strop {
namespace {

// Whether a query that `clears_hidden` clears may have a total all the same, from its later keys.
bool HiddenQueriesHaveWeights(const AttentionShape& shape) {
  return shape.clears_hidden && shape.later_score != -std::numeric_limits<float>::infinity();
}

}  // namespace

AttentionHead::AttentionHead(const KernelCall& call, const AttentionShape& shape, int64_t head)
    : shape_(shape),
      key_count_(shape.keys),
      is_plain_(!call.has_input(kAttentionAttendsInput) && !call.has_input(kAttentionSinksInput) &&
                !HiddenQueriesHaveWeights(shape)) {
  const Dims index = IndexAt(head, shape.batch);
  y_ = call.Out<float>() + OffsetOf(index, shape.y.batch);
  for (int i = 0; i < kAttentionInputs; ++i) {
    if (!call.has_input(i)) continue;
    const int64_t offset = shape.inputs[i].start + OffsetOf(index, shape.inputs[i].batch);
    starts_[i] = call.In(i) + offset * SizeOf(call.input(i).type);
    if (i == kAttentionKeyCountsInput) key_count_ = call.Read<int64_t>(i)[offset];
    if (i == kAttentionFirstPlacesInput) first_place_ = call.Read<int64_t>(i)[offset];
  }
}

void AttentionHead::ZeroUnlessKept(Query query, KeyRange keys, float* scores, int64_t step) const {
  const auto* keeps = In<uint8_t>(kAttentionKeepsInput, query, keys.begin);
  if (keeps == nullptr) return;
  const int64_t column = shape_.inputs[kAttentionKeepsInput].column;
  // Masks come in long runs, so most blocks keep everything.
  if (std::memchr(keeps, 0, column != 0 ? keys.size() : 1) == nullptr) return;
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (keeps[i * column] == 0) scores[i * step] = 0;
  }
}

float AttentionHead::UnusualFactor(Query query, RunningSoftmax softmax) const {
  const auto* attends = In<uint8_t>(kAttentionAttendsInput, query);
  if (KeysOf(query).empty() || (attends != nullptr && *attends == 0)) return 0;
  const bool may_be_hidden = !(softmax.total > 0) || HiddenQueriesHaveWeights(shape_);
  if (shape_.clears_hidden && may_be_hidden && MaskHidesAllKeys(query)) return 0;
  float shrink = 1;
  float total = softmax.total;
  if (const float* sink = In(kAttentionSinksInput, query)) {
    const float largest = std::max(softmax.largest, *sink);
    shrink = std::exp(softmax.largest - largest);
    total = total * shrink + std::exp(*sink - largest);
  }
  if (total > 0) return shrink / total;
  return shape_.clears_nan ? 0 : std::numeric_limits<float>::quiet_NaN();
}

bool AttentionHead::MaskHidesAllKeys(Query query) const {
  if (starts_[kAttentionMaskInput] == nullptr) return false;
  for (int64_t key = KeysOf(query).begin; key < FirstLaterKey(query); ++key) {
    if (*In(kAttentionMaskInput, query, key) != -std::numeric_limits<float>::infinity()) {
      return false;
    }
  }
  return true;
}

}  // namespace strop
