// Attention. A few queries have a row of scores each, and more are taken in the panels of
// microkernels/attention.h. Both go through the keys in blocks, with an online softmax.
#include "schema/ops/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "kernels/common/attention_rows.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// The panels of a task take each block in turn, so that it comes from the outer caches only once.
constexpr int64_t kMostPanels = 16;
// For the widest vectors.
constexpr int64_t kMostPanelWidth = kMostPanelVectors * 16;
// exp(-128) is 0 in float32.
constexpr float kVanishingGap = 128;

template <typename T>
using PerLane = std::array<T, kMostPanelWidth>;

float LargestMagnitude(const AttentionMicrokernels& ukernels, MatrixView x, int64_t rows,
                       int64_t columns) {
  return x.column_stride == 1 ? ukernels.largest(x.data, rows, columns, x.row_stride, true)
                              : ukernels.largest(x.data, columns, rows, x.column_stride, true);
}

// The matrix without gaps, for which `buffer` has room. Rows that lie far apart would compete for a
// few sets of the cache.
MatrixView WithoutGaps(MatrixView x, int64_t rows, int64_t columns, float* buffer) {
  const bool is_row_major = x.column_stride == 1;
  const int64_t step = is_row_major ? x.row_stride : x.column_stride;
  const int64_t length = is_row_major ? columns : rows;
  if (step <= length) return x;
  for (int64_t i = 0; i < (is_row_major ? rows : columns); ++i) {
    std::copy_n(x.data + i * step, length, buffer + i * length);
  }
  return is_row_major ? MatrixView{buffer, length, 1} : MatrixView{buffer, 1, length};
}

// One block of keys, which the panels of a task share.
struct KeyBlock {
  MatrixView k(int64_t key) const { return first_k.From(key - keys.begin, 0); }
  MatrixView v(int64_t key) const { return first_v.From(key - keys.begin, 0); }

  KeyRange keys;
  MatrixView first_k;
  MatrixView first_v;
  // The largest magnitude in its keys, or infinity unless its values are finite. Few blocks need
  // it.
  std::optional<float> largest;
};

// Adjacent rows of a head. Spare lanes repeat the last row.
class QueryPanel {
 public:
  static int64_t ScratchFloats(const AttentionShape& shape, int64_t width) {
    return width * (shape.depth + shape.value_depth + 2);
  }

  QueryPanel(const MicrokernelTable& ukernels, const AttentionHead& head, int64_t first_row,
             int64_t rows, float* scratch)
      : table_(ukernels),
        ukernels_(ukernels.attention),
        head_(head),
        shape_(head.shape()),
        first_(head.QueryOf(first_row)),
        last_(head.QueryOf(first_row + rows - 1)),
        rows_(rows),
        vectors_(CeilDivide(rows, ukernels.lanes)),
        width_(vectors_ * ukernels.lanes),
        queries_(scratch),
        sums_(queries_ + shape_.depth * width_),
        largest_(sums_ + shape_.value_depth * width_),
        totals_(largest_ + width_) {
    ukernels_.rows_to_panel(RowsOf(0, 0).data(), vectors_, shape_.depth, shape_.query_scale,
                            /*adds=*/false, queries_);
    std::fill_n(largest_, width_, RunningSoftmax().largest);
    std::fill_n(totals_, width_, 0.0F);
  }

  // Those that any of its queries sees.
  KeyRange keys() const { return {head_.KeysOf(first_).begin, head_.KeysOf(last_).end}; }

  // `scores` has room for a block.
  void Attend(KeyBlock& block, float* scores) {
    const int64_t begin = std::max(block.keys.begin, keys().begin);
    const int64_t end = std::min(block.keys.end, keys().end);
    if (begin >= end) return;
    // Keys that are later for all of the queries are the likeliest to vanish.
    const int64_t later = std::clamp(head_.FirstLaterKey(last_), begin, end);
    for (const KeyRange part : {KeyRange{begin, later}, KeyRange{later, end}}) {
      if (!part.empty() && !Vanishes(part, block)) Add(part, block, scores);
    }
  }

  void Finish(float* repair_scratch) {
    if (!has_sums_) std::fill_n(sums_, shape_.value_depth * width_, 0.0F);
    PerLane<float> factors;
    PerLane<float*> outputs;
    ForEachLane([&](Query query, int64_t lane) {
      factors[lane] = head_.WeightFactor(query, {largest_[lane], totals_[lane]});
      outputs[lane] = head_.y(query);
    });
    if (ukernels_.panel_to_rows(sums_, vectors_, shape_.value_depth, factors.data(),
                                outputs.data())) {
      return;
    }
    ForEachLane([&](Query query, int64_t lane) {
      if (lane >= rows_) return;
      RepairQuery(head_, ukernels_.rows, query, {largest_[lane], totals_[lane]}, repair_scratch);
    });
  }

 private:
  template <typename Body>
  void ForEachLane(const Body& body) const {
    Query query = first_;
    for (int64_t lane = 0; lane < width_; ++lane) {
      body(query, lane);
      if (lane + 1 < rows_) query = head_.After(query);
    }
  }

  PerLane<const float*> RowsOf(int input, int64_t column) const {
    PerLane<const float*> rows;
    ForEachLane([&](Query query, int64_t lane) { rows[lane] = head_.In(input, query, column); });
    return rows;
  }

  // The largest that a mask adds to the scores of these keys.
  float LargestOfMask(int input, KeyRange keys) const {
    const AttentionShape::Strides& strides = shape_.inputs[input];
    float largest = -std::numeric_limits<float>::infinity();
    for (int64_t member = 0; member < (strides.member != 0 ? shape_.group : 1); ++member) {
      largest = std::max(
          largest, ukernels_.largest(head_.In(input, {first_.index, member}, keys.begin),
                                     strides.row != 0 ? last_.index - first_.index + 1 : 1,
                                     strides.column != 0 ? keys.size() : 1, strides.row, false));
    }
    return largest;
  }

  // Whether these keys would get weights of exactly 0, and have finite values, so that skipping
  // them changes nothing. It takes a bound on their scores through the same roundings as a score.
  bool Vanishes(KeyRange keys, KeyBlock& block) {
    const bool are_later = keys.begin >= head_.FirstLaterKey(last_);
    const bool are_filled = are_later && shape_.later_keys == LaterKeys::kFilled;
    std::array<float, 3> addends = {0, 0, are_later ? shape_.later_score : 0};
    constexpr std::array kMasks = {kAttentionMaskInput, kAttentionSecondMaskInput};
    // Where a mask hides whole blocks, this corner is the last to be hidden.
    float corner = addends.back();
    for (const int input : kMasks) {
      if (const float* mask = head_.In(input, last_, keys.begin)) corner += *mask;
    }
    if (!(corner < -kVanishingGap)) return false;

    if (!block.largest) {
      const int64_t count = block.keys.size();
      block.largest = LargestMagnitude(ukernels_, block.first_v, count, shape_.value_depth);
      if (std::isfinite(*block.largest)) {
        block.largest = LargestMagnitude(ukernels_, block.first_k, count, shape_.depth);
      }
    }
    if (!largest_query_) {
      largest_query_ = ukernels_.largest(queries_, shape_.depth, width_, width_, true);
    }
    // Twice as much leaves room for the rounding of the products.
    const float product = *largest_query_ * *block.largest * static_cast<float>(2 * shape_.depth);
    float bound = product * std::abs(shape_.scale);
    if (!std::isfinite(bound)) return false;
    if (are_filled) {
      bound = 0;
    } else {
      for (size_t i = 0; i < kMasks.size(); ++i) {
        if (head_.In(kMasks[i], first_) != nullptr) addends[i] = LargestOfMask(kMasks[i], keys);
      }
    }
    for (const float addend : addends) bound += addend;
    // Keys that are later for only some of the queries may also have those queries' scores.
    if (!are_later && keys.end > head_.FirstLaterKey(first_)) {
      const float later =
          shape_.later_score + (shape_.later_keys == LaterKeys::kBiased ? bound : 0);
      if (!(later <= bound)) bound = later;
    }
    return std::all_of(largest_, largest_ + rows_,
                       [&](float largest) { return bound - largest < -kVanishingGap; });
  }

  void Score(KeyRange keys, MatrixView k, float* scores) const {
    if (k.column_stride != 1) {
      return ukernels_.multiply_panel({vectors_, keys.size(), shape_.depth, k.data, k.row_stride,
                                       k.column_stride, queries_, nullptr, scores});
    }
    GemmBlock gemm = DenseGemmBlock(k.data, k.row_stride, keys.size(), shape_.depth, width_);
    gemm.weights = reinterpret_cast<const char*>(queries_);
    gemm.columns = width_;
    gemm.epilogue.output = reinterpret_cast<char*>(scores);
    table_.gemm_f32.run(gemm);
  }

  // Returns the factor that the scores still lack.
  float Mask(KeyRange keys, float* scores) const {
    if (head_.In<uint8_t>(kAttentionKeepsInput, first_) != nullptr) {
      ForEachLane([&](Query query, int64_t lane) {
        head_.ZeroUnlessKept(query, keys, scores + lane, width_);
      });
    }
    float scale = shape_.scale;
    if (shape_.softcap != 0) {
      ukernels_.rows.soft_cap(scores, keys.size() * width_, std::exchange(scale, 1),
                              shape_.softcap);
    }
    for (const int input : {kAttentionMaskInput, kAttentionSecondMaskInput}) {
      if (head_.In(input, first_) == nullptr) continue;
      const PerLane<const float*> rows = RowsOf(input, keys.begin);
      // A mask of one column is added to each key's scores in turn.
      const int64_t run = shape_.inputs[input].column != 0 ? keys.size() : 1;
      for (int64_t key = 0; key < keys.size(); key += run) {
        ukernels_.rows_to_panel(rows.data(), vectors_, run, scale, /*adds=*/true,
                                scores + key * width_);
      }
      scale = 1;
    }
    return scale;
  }

  void Add(KeyRange keys, const KeyBlock& block, float* scores) {
    Score(keys, block.k(keys.begin), scores);
    PerLane<float> shrinks;
    PanelSoftmax softmax = {.vectors = vectors_,
                            .keys = keys.size(),
                            .scores = scores,
                            .scale = Mask(keys, scores),
                            .later_score = shape_.later_score,
                            .adds_later_score = shape_.later_keys == LaterKeys::kBiased,
                            .largest = largest_,
                            .totals = totals_,
                            .shrinks = shrinks.data()};
    PerLane<int32_t> begins;
    PerLane<int32_t> laters;
    if (head_.KeysOf(last_).begin > keys.begin || head_.FirstLaterKey(first_) < keys.end) {
      const auto place = [&](int64_t key) {
        return static_cast<int32_t>(std::clamp(key, keys.begin, keys.end) - keys.begin);
      };
      ForEachLane([&](Query query, int64_t lane) {
        begins[lane] = place(head_.KeysOf(query).begin);
        laters[lane] = place(head_.FirstLaterKey(query));
      });
      softmax.begins = begins.data();
      softmax.laters = laters.data();
    }
    ukernels_.softmax_panel(softmax);
    const MatrixView v = block.v(keys.begin);
    ukernels_.multiply_panel({vectors_, shape_.value_depth, keys.size(), v.data, v.column_stride,
                              v.row_stride, scores,
                              std::exchange(has_sums_, true) ? shrinks.data() : nullptr, sums_});
  }

  const MicrokernelTable& table_;
  const AttentionMicrokernels& ukernels_;
  const AttentionHead& head_;
  const AttentionShape& shape_;
  Query first_;
  Query last_;
  int64_t rows_;
  int64_t vectors_;
  int64_t width_;
  float* queries_;
  float* sums_;
  float* largest_;
  float* totals_;
  bool has_sums_ = false;
  std::optional<float> largest_query_;
};

// Its tasks are the panels of each head. A region's panels of one head run side by side.
class AttentionByPanels {
 public:
  AttentionByPanels(const AttentionShape& shape, const MicrokernelTable& ukernels)
      : shape_(shape),
        ukernels_(&ukernels),
        rows_(shape.queries * shape.group),
        width_(std::min(kMostPanelVectors, ukernels.gemm_f32.max_nr_vectors) * ukernels.lanes),
        panels_(CeilDivide(rows_, width_)),
        // Longer blocks are a little faster, but fewer of them are wholly hidden.
        block_(shape.inputs[kAttentionMaskInput].column != 0 ? 64 : 128) {}

  void AddPhase(Binder& binder) const {
    const int64_t cost = std::min(width_, rows_) * shape_.most_keys *
                         CeilDivide(shape_.depth + shape_.value_depth, ukernels_->lanes);
    binder.AddScratch(binder.threads() * worker_bytes());
    binder.AddPhase<&AttentionByPanels::Run>(this, ElementCount(shape_.batch) * panels_, cost);
  }

 private:
  int64_t panel_floats() const { return QueryPanel::ScratchFloats(shape_, width_); }
  int64_t score_floats() const { return std::max(block_ * width_, RepairScratchFloats(shape_)); }
  uint64_t worker_bytes() const {
    return AlignUp(sizeof(float) * (std::min(panels_, kMostPanels) * panel_floats() +
                                    block_ * (shape_.depth + shape_.value_depth) + score_floats()));
  }

  absl::Status Run(const KernelCall& call, Region region) const {
    auto* scratch = reinterpret_cast<float*>(call.scratch + region.worker * worker_bytes());
    for (int64_t task = region.begin, count = 0; task < region.end; task += count) {
      const AttentionHead head(call, shape_, task / panels_);
      STROP_RETURN_IF_ERROR(head.Check());
      count = std::min({kMostPanels, panels_ - task % panels_, region.end - task});
      AttendPanels(head, task % panels_, count, scratch);
    }
    return absl::OkStatus();
  }

  void AttendPanels(const AttentionHead& head, int64_t first, int64_t count, float* scratch) const {
    std::array<std::optional<QueryPanel>, kMostPanels> panels;
    for (int64_t i = 0; i < count; ++i, scratch += panel_floats()) {
      const int64_t row = (first + i) * width_;
      panels[i].emplace(*ukernels_, head, row, std::min(width_, rows_ - row), scratch);
    }
    float* const k_buffer = scratch;
    float* const v_buffer = k_buffer + block_ * shape_.depth;
    float* const scores = v_buffer + block_ * shape_.value_depth;
    const KeyRange all = {panels[0]->keys().begin, panels[count - 1]->keys().end};
    // Blocks start at the same keys whichever panels run together, or the last bits would differ.
    for (int64_t start = all.begin / block_ * block_; start < all.end; start += block_) {
      const KeyRange keys = {std::max(start, all.begin), std::min(start + block_, all.end)};
      KeyBlock block = {keys, head.k(keys.begin), head.v(keys.begin)};
      if (count > 1) {
        block.first_k = WithoutGaps(block.first_k, keys.size(), shape_.depth, k_buffer);
        block.first_v = WithoutGaps(block.first_v, keys.size(), shape_.value_depth, v_buffer);
      }
      for (int64_t i = 0; i < count; ++i) panels[i]->Attend(block, scores);
    }
    for (int64_t i = 0; i < count; ++i) panels[i]->Finish(scores);
  }

  AttentionShape shape_;
  const MicrokernelTable* ukernels_;
  int64_t rows_;
  // Of a whole panel.
  int64_t width_;
  int64_t panels_;
  // In keys.
  int64_t block_;
};

absl::Status BindAttention(const Problem& problem, Binder& binder) {
  const AttentionShape shape = AttentionShape::Of(problem);
  const MicrokernelTable& ukernels = WidestMicrokernels(binder.target());
  // Fewer would leave lanes idle, and be too few tasks for the threads.
  const int64_t most_rows = std::max(8, ukernels.lanes * 3 / 4);
  if (shape.queries * shape.group <= most_rows) {
    BindAttentionByRows(shape, ukernels.attention.rows, most_rows, binder);
  } else {
    binder.New<AttentionByPanels>(shape, ukernels)->AddPhase(binder);
  }
  return absl::OkStatus();
}

}  // namespace

void AddAttentionKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kAttention, .types = {DataType::kF32}, .bind = BindAttention});
}

}  // namespace strop::simd
