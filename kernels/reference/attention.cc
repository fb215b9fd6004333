#include "schema/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"

namespace strop {
namespace {

// One query of one head.
class ReferenceQuery {
 public:
  // `row` counts the queries of all heads.
  ReferenceQuery(const KernelCall& call, const AttentionShape& shape, int64_t row)
      : call_(call),
        shape_(shape),
        query_(row % shape.queries),
        member_(row / shape.queries % shape.group),
        batch_(IndexAt(row / shape.queries / shape.group, shape.batch)) {}

  // `weights` has room for one number per key.
  absl::Status Attend(double* weights) const {
    const int64_t count = IntegerOr(kAttentionKeyCountsInput, shape_.keys);
    const int64_t first_place = IntegerOr(kAttentionFirstPlacesInput, 0);
    STROP_RETURN_IF_ERROR(shape_.CheckPlaces(count, first_place));
    const int64_t place = first_place + query_;
    const int64_t begin = std::max<int64_t>(place + 1 - shape_.window, 0);
    const int64_t later = shape_.later_keys == LaterKeys::kSeen ? count : place + 1;
    const int64_t end = shape_.later_keys == LaterKeys::kLeftOut ? std::min(later, count) : count;

    const bool has_sink = call_.has_input(kAttentionSinksInput);
    const double sink = has_sink ? Element(kAttentionSinksInput, 0) : kHidden;
    double largest = sink;
    bool is_hidden = call_.has_input(kAttentionMaskInput);
    for (int64_t key = begin; key < end; ++key) {
      weights[key] = Score(key, key >= later);
      largest = std::max(largest, weights[key]);
      is_hidden = is_hidden && (key >= later || Element(kAttentionMaskInput, key) == kHidden);
    }
    double total = std::exp(sink - largest);
    for (int64_t key = begin; key < end; ++key) {
      weights[key] = std::exp(weights[key] - largest);
      total += weights[key];
    }
    const bool cleared =
        (call_.has_input(kAttentionAttendsInput) && Element(kAttentionAttendsInput, 0) == 0) ||
        (shape_.clears_nan && std::isnan(total)) || (shape_.clears_hidden && is_hidden);
    for (int64_t key = begin; key < end; ++key) {
      weights[key] = cleared ? 0 : Rounded(weights[key] / total);
    }
    for (int64_t i = 0; i < shape_.value_depth; ++i) {
      double sum = 0;
      for (int64_t key = begin; key < end; ++key) sum += weights[key] * OfKey(2, key, i);
      call_.Write<double>().Set(Offset(shape_.y, i), sum);
    }
    return absl::OkStatus();
  }

 private:
  static constexpr double kHidden = -std::numeric_limits<double>::infinity();

  int64_t Offset(const AttentionShape::Strides& strides, int64_t column) const {
    return OffsetOf(batch_, strides.batch) + member_ * strides.member + query_ * strides.row +
           column * strides.column;
  }
  double Element(int input, int64_t column) const {
    return call_.Read<double>(input)[Offset(shape_.inputs[input], column)];
  }
  int64_t IntegerOr(int input, int64_t usual) const {
    return call_.has_input(input) ? call_.Read<int64_t>(input)[Offset(shape_.inputs[input], 0)]
                                  : usual;
  }
  double OfKey(int input, int64_t key, int64_t column) const {
    const AttentionShape::Strides& strides = shape_.inputs[input];
    return call_.Read<double>(input)[strides.start + OffsetOf(batch_, strides.batch) +
                                     key * strides.row + column * strides.column];
  }

  // Rounds an intermediate result as the unfused operator would. That shows where a huge mask
  // absorbs the score, a product overflows, or a weight underflows to 0 and meets an infinite
  // value.
  double Rounded(double x) const {
    return call_.input().type == DataType::kF64 ? x : static_cast<float>(x);
  }

  double Score(int64_t key, bool is_later) const {
    if (is_later && shape_.later_keys == LaterKeys::kFilled) return shape_.later_score;
    double score = 0;
    if (!call_.has_input(kAttentionKeepsInput) || Element(kAttentionKeepsInput, key) != 0) {
      for (int64_t i = 0; i < shape_.depth; ++i) {
        score += Rounded(Element(0, i) * shape_.query_scale) * OfKey(1, key, i);
      }
    }
    score = Rounded(Rounded(score) * shape_.scale);
    if (shape_.softcap != 0) score = Rounded(shape_.softcap * std::tanh(score / shape_.softcap));
    for (const int mask : {kAttentionMaskInput, kAttentionSecondMaskInput}) {
      if (call_.has_input(mask)) score = Rounded(score + Element(mask, key));
    }
    return is_later ? Rounded(score + shape_.later_score) : score;
  }

  const KernelCall& call_;
  const AttentionShape& shape_;
  int64_t query_;
  int64_t member_;
  Dims batch_;
};

absl::Status AttendQueries(const AttentionShape& shape, const KernelCall& call, Region rows) {
  double* weights = reinterpret_cast<double*>(call.scratch) + rows.worker * shape.keys;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    STROP_RETURN_IF_ERROR(ReferenceQuery(call, shape, row).Attend(weights));
  }
  return absl::OkStatus();
}

absl::Status BindReferenceAttention(const Problem& problem, Binder& binder) {
  const AttentionShape* shape = binder.Keep(AttentionShape::Of(problem));
  binder.AddScratch(static_cast<uint64_t>(binder.threads() * shape->keys) * sizeof(double));
  binder.AddPhase<AttendQueries>(shape, ElementCount(shape->batch) * shape->group * shape->queries,
                                 shape->keys * (shape->depth + shape->value_depth));
  return absl::OkStatus();
}

}  // namespace

void AddReferenceAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kAttention, .bind = BindReferenceAttention});
}

}  // namespace strop
