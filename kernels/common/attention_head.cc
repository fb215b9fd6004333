#include "kernels/common/attention_head.h"

#include <cstring>
#include <limits>
#include <utility>

#include "kernels/common/float4.h"

namespace strop {
namespace {

double SumOfSquares(const float* x, int64_t count) {
  // Runs are summed in float, and are short enough for their rounding errors to stay small.
  constexpr int64_t kRun = 512;
  constexpr int64_t kStep = 2 * Float4::kLanes;
  double sum = 0;
  int64_t i = 0;
  while (i + kStep <= count) {
    Float4 even = 0;
    Float4 odd = 0;
    for (const int64_t end = std::min(count, i + kRun); i + kStep <= end; i += kStep) {
      const Float4 a = Float4::Load(x + i);
      const Float4 b = Float4::Load(x + i + Float4::kLanes);
      even = even + a * a;
      odd = odd + b * b;
    }
    const Float4::Vector run = (even + odd).lanes;
    sum += (run[0] + run[1]) + (run[2] + run[3]);
  }
  // A sum that overflowed float is done again in double.
  if (!std::isfinite(sum)) {
    sum = 0;
    i = 0;
  }
  for (; i < count; ++i) sum += static_cast<double>(x[i]) * x[i];
  return sum;
}

// An upper bound on the Euclidean norm of each row; infinite if any element is NaN or infinite.
double LargestRowNorm(const float* x, int64_t rows, int64_t columns, int64_t row_stride) {
  double largest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const double squares = SumOfSquares(x + row * row_stride, columns);
    if (std::isnan(squares)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, squares);
  }
  // Each square may have underflowed.
  return std::sqrt(largest + static_cast<double>(columns) * std::numeric_limits<float>::min());
}

// Masks come in long runs, so eight flags are tested at once.
void ZeroUnlessKept(const uint8_t* keeps, int64_t count, float* scores) {
  constexpr int64_t kGroup = sizeof(uint64_t);
  constexpr uint64_t kAllKept = 0x0101010101010101;
  const auto one_by_one = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) scores[i] = keeps[i] != 0 ? scores[i] : 0;
  };
  int64_t start = 0;
  for (; start + kGroup <= count; start += kGroup) {
    uint64_t flags = 0;
    std::memcpy(&flags, keeps + start, kGroup);
    if (flags == 0) {
      std::fill_n(scores + start, kGroup, 0.0F);
    } else if (flags != kAllKept) {
      one_by_one(start, start + kGroup);
    }
  }
  one_by_one(start, count);
}

void AddToScores(float addend, float* scores, int64_t count) {
  for (int64_t i = 0; i < count; ++i) scores[i] += addend;
}

}  // namespace

absl::Status CheckKeysAreMatrix(const AttentionShape& shape) {
  return shape.k.row == 0 ? Unsupported("one key is broadcast over a mask") : absl::OkStatus();
}

void PendingScaling::Apply(float* scores, int64_t count) const {
  const Float4 factor = scale;
  if (mask != nullptr) {
    const auto masked = [=](Float4 score, Float4 addend) { return score * factor + addend; };
    MapFloat4(scores, count, masked, scores, mask);
  } else if (scale != 1) {
    const auto scaled = [=](Float4 score) { return score * factor; };
    MapFloat4(scores, count, scaled, scores);
  }
}

AttentionHead::AttentionHead(const KernelCall& call, const AttentionShape& shape, int64_t matrix)
    : call_(call),
      shape_(shape),
      matrix_(matrix),
      index_(IndexAt(matrix, shape.batch)),
      query_norm_limit_(QueryNormLimit()) {}

// Skipping the later keys halves the work. It changes nothing if their weights are exactly 0 and
// their values finite. No score exceeds b = |scale| |q| |k| in size, so a later key's lies at least
// -later_score - 2b below the largest.
double AttentionHead::QueryNormLimit() const {
  // exp(-128) is 0 in float32.
  constexpr double kVanishingGap = 128;
  // Leaves room for the rounding of the scores and norms.
  constexpr double kMargin = 1.1;
  if (shape_.later_keys != LaterKeys::kFilled && shape_.later_keys != LaterKeys::kBiased) return 0;
  // Another mask could hide the earlier keys even more.
  if (call_.has_input(kAttentionMaskInput) || call_.has_input(kAttentionSecondMaskInput)) return 0;
  const double gap = -static_cast<double>(shape_.later_score) - kVanishingGap;
  if (!(gap > 0) ||
      std::isinf(LargestRowNorm(v(), shape_.keys, shape_.value_depth, shape_.v.row))) {
    return 0;
  }
  const double scale = std::abs(shape_.scale);
  const double finite_product = std::numeric_limits<float>::max() / std::max(scale, 1.0);
  return std::min(gap / (2 * scale), finite_product) /
         (kMargin * LargestRowNorm(k(), shape_.keys, shape_.depth, shape_.k.row));
}

QueryBlock AttentionHead::Block(int64_t first, int64_t rows, float* buffer) const {
  MatrixView q{call_.In<float>() + shape_.q.RowAt(index_, first), shape_.q.row};
  if (const float factor = shape_.query_scale; factor != 1 || q.row_stride == 0) {
    const auto scaled = [=](Float4 x) { return x * factor; };
    for (int64_t row = 0; row < rows; ++row) {
      MapFloat4(buffer + row * shape_.depth, shape_.depth, scaled, q.From(row, 0).data);
    }
    q = {buffer, shape_.depth};
  }
  const bool skips = shape_.later_keys == LaterKeys::kLeftOut ||
                     (query_norm_limit_ > 0 &&
                      LargestRowNorm(q.data, rows, shape_.depth, q.row_stride) < query_norm_limit_);
  return {.first = first,
          .rows = rows,
          .q = q,
          .keys = skips ? shape_.VisibleKeys(first + rows - 1) : shape_.keys,
          .skips_later_keys = skips};
}

bool AttentionHead::Attends(int64_t query) const {
  const auto* attends = call_.In<uint8_t>(kAttentionAttendsInput);
  return attends == nullptr || attends[shape_.attends.RowAt(index_, query)] != 0;
}

PendingScaling AttentionHead::MaskScores(int64_t query, int64_t count, float* scores) const {
  if (const auto* keeps = call_.In<uint8_t>(kAttentionKeepsInput)) {
    keeps += shape_.keeps.RowAt(index_, query);
    if (shape_.keeps.column != 0) {
      ZeroUnlessKept(keeps, count, scores);
    } else if (*keeps == 0) {
      std::fill_n(scores, count, 0.0F);
    }
  }
  PendingScaling pending{.scale = shape_.scale};
  const auto apply_pending = [&] { std::exchange(pending, {}).Apply(scores, count); };
  const auto add = [&](int input, const AttentionShape::Strides& strides) {
    const auto* mask = call_.In<float>(input);
    if (mask == nullptr) return;
    mask += strides.RowAt(index_, query);
    if (pending.mask != nullptr || strides.column == 0) apply_pending();
    if (strides.column == 0) return AddToScores(*mask, scores, count);
    pending.mask = mask;
  };
  add(kAttentionMaskInput, shape_.mask);
  add(kAttentionSecondMaskInput, shape_.second_mask);
  if (const int64_t visible = shape_.VisibleKeys(query); visible < count) {
    apply_pending();
    if (shape_.later_keys == LaterKeys::kFilled) {
      std::fill(scores + visible, scores + count, shape_.later_score);
    } else {
      AddToScores(shape_.later_score, scores + visible, count - visible);
    }
  }
  return pending;
}

}  // namespace strop
