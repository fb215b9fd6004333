#include "kernels/common/attention_rows.h"

#include <cmath>
#include <utility>

#include "kernels/common/float4.h"

namespace strop {
namespace {

// Long blocks read memory faster, as long as the scores of this many rows stay in the cache.
int64_t KeyBlockFor(const AttentionShape& shape, int64_t rows) {
  constexpr int64_t kScoresInCache = 16384;
  return std::min(std::clamp<int64_t>(kScoresInCache / rows & -64, 128, 1024), shape.keys);
}

void ScaleFloats(const float* x, float factor, int64_t count, float* y) {
  const auto scaled = [=](Float4 value) { return value * factor; };
  MapFloat4(y, count, scaled, x);
}

// Adds `products.a` times the keys, transposed, or times the values.
void MultiplyByKeyRows(const AttentionLoops& loops, HeadProducts products, MatrixView rows,
                       bool transposes) {
  const bool is_row_major = rows.column_stride == 1;
  products.b = rows.data;
  products.b_step = is_row_major ? rows.row_stride : rows.column_stride;
  (is_row_major == transposes ? loops.multiply_transposed : loops.multiply)(products);
}

// The same rows of one or more adjacent heads, with scratch memory for their queries and scores.
class RowTile {
 public:
  static int64_t ScratchFloats(const AttentionShape& shape, int64_t all_rows) {
    return all_rows * (shape.depth + KeyBlockFor(shape, all_rows));
  }

  RowTile(const AttentionHead& head, const AttentionLoops& loops, Query first, int64_t heads,
          int64_t rows, int64_t block, float* scratch)
      : head_(head),
        shape_(head.shape()),
        loops_(loops),
        first_(first),
        heads_(heads),
        rows_(rows),
        block_(block),
        scores_(scratch),
        queries_(scratch + heads * rows * block) {}

  // Calls body(query, row of the tile).
  template <typename Body>
  void ForEachQuery(const Body& body) const {
    for (int64_t head = 0, row = 0; head < heads_; ++head) {
      Query query = {first_.index, first_.member, first_.head + head};
      for (int64_t i = 0; i < rows_; ++i, query = head_.After(query)) body(query, row++);
    }
  }

  // Leaves each query's softmax over these keys, and its sum of values times exp(score - largest).
  void Attend(KeyRange keys, RunningSoftmax* softmaxes, float* sums) const {
    const int64_t width = shape_.value_depth;
    std::fill_n(softmaxes, heads_ * rows_, RunningSoftmax());
    std::fill_n(sums, heads_ * rows_ * width, 0.0F);
    ForEachBlock(keys, sums, [&](Query query, int64_t row, KeyRange block, float* scores) {
      RunningSoftmax& softmax = softmaxes[row];
      if (const float largest = Mask(query, block, scores); largest > softmax.largest) {
        if (block.begin != keys.begin) {
          const float shrink = std::exp(softmax.largest - largest);
          softmax.total *= shrink;
          ScaleFloats(sums + row * width, shrink, width, sums + row * width);
        }
        softmax.largest = largest;
      }
      softmax.total += loops_.exponentiate(scores, block.size(), softmax.largest);
    });
  }

  // For a tile of one query, whose weights are factor * exp(score - largest).
  void AttendExactly(float largest, float factor) const {
    float* y = head_.y(first_);
    std::fill_n(y, shape_.value_depth, 0.0F);
    ForEachBlock(head_.KeysOf(first_), y, [&](Query query, int64_t, KeyRange block, float* scores) {
      if (factor == 0) return std::fill(scores, scores + block.size(), 0.0F);
      Mask(query, block, scores);
      loops_.exponentiate(scores, block.size(), largest);
      ScaleFloats(scores, factor, block.size(), scores);
    });
  }

 private:
  // weigh(query, row, block, scores) turns products into the weights by which `sums` grow.
  void ForEachBlock(KeyRange keys, float* sums,
                    absl::FunctionRef<void(Query, int64_t, KeyRange, float*)> weigh) const {
    const int64_t depth = shape_.depth;
    ForEachQuery([&](Query query, int64_t row) {
      ScaleFloats(head_.In(0, query), shape_.query_scale, depth, queries_ + row * depth);
    });
    for (int64_t begin = keys.begin; begin < keys.end; begin += block_) {
      const KeyRange block = {begin, std::min(begin + block_, keys.end)};
      const int64_t count = block.size();
      std::fill_n(scores_, heads_ * rows_ * count, 0.0F);
      MultiplyByKeyRows(loops_, Products(queries_, depth, shape_.k(), scores_, count),
                        head_.k(begin, first_.head), /*transposes=*/true);
      ForEachQuery(
          [&](Query query, int64_t row) { weigh(query, row, block, scores_ + row * count); });
      MultiplyByKeyRows(loops_, Products(scores_, count, shape_.v(), sums, shape_.value_depth),
                        head_.v(begin, first_.head), /*transposes=*/false);
    }
  }

  HeadProducts Products(const float* a, int64_t depth, const AttentionShape::Strides& b, float* c,
                        int64_t columns) const {
    return {.heads = heads_,
            .rows = rows_,
            .columns = columns,
            .depth = depth,
            .a = a,
            .b_head_step = b.batch.back(),
            .c = c};
  }

  // Turns a query's products with these keys into scores, and returns the largest.
  float Mask(Query query, KeyRange keys, float* scores) const {
    const int64_t count = keys.size();
    head_.ZeroUnlessKept(query, keys, scores, 1);
    // The last step is put off, to be done while looking for the largest.
    float scale = shape_.scale;
    const float* mask = nullptr;
    const auto catch_up = [&] {
      return loops_.scale_and_mask(scores, count, std::exchange(scale, 1),
                                   std::exchange(mask, nullptr));
    };
    const auto add = [&](float addend, int64_t begin) {
      for (int64_t i = begin; i < count; ++i) scores[i] += addend;
    };
    if (shape_.softcap != 0) {
      loops_.soft_cap(scores, count, std::exchange(scale, 1), shape_.softcap);
    }
    for (const int input : {kAttentionMaskInput, kAttentionSecondMaskInput}) {
      const float* next = head_.In(input, query, keys.begin);
      if (next == nullptr) continue;
      const bool is_one_number = shape_.inputs[input].column == 0;
      if (mask != nullptr || is_one_number) catch_up();
      if (is_one_number) {
        add(*next, 0);
      } else {
        mask = next;
      }
    }
    const auto place = [&](int64_t key) { return std::clamp<int64_t>(key - keys.begin, 0, count); };
    const int64_t begin = place(head_.KeysOf(query).begin);
    const int64_t later = place(head_.FirstLaterKey(query));
    if (begin > 0 || later < count) {
      catch_up();
      if (shape_.later_keys == LaterKeys::kBiased) {
        add(shape_.later_score, later);
      } else {
        std::fill(scores + later, scores + count, shape_.later_score);
      }
      std::fill_n(scores, begin, -std::numeric_limits<float>::infinity());
    }
    return catch_up();
  }

  const AttentionHead& head_;
  const AttentionShape& shape_;
  const AttentionLoops& loops_;
  Query first_;
  int64_t heads_;
  int64_t rows_;
  int64_t block_;
  float* scores_;
  float* queries_;
};

class AttentionByRows {
 public:
  AttentionByRows(const AttentionShape& shape, const AttentionLoops& loops, int64_t most_rows)
      : shape_(shape),
        loops_(&loops),
        rows_(std::min(most_rows, shape.queries * shape.group)),
        row_tiles_(CeilDivide(shape.queries * shape.group, rows_)),
        // Where a key's heads lie side by side, taking them together reads memory in order.
        heads_(row_tiles_ == 1 && shape.k().batch.back() < shape.k().row ? shape.batch.back() : 1),
        tiles_(ElementCount(shape.batch) / heads_ * row_tiles_),
        most_parts_(CeilDivide(kWantedTasks, tiles_)) {
    most_parts_ = PartsOf(std::min(shape.most_keys, shape.window + shape.queries));
  }

  void AddPhases(Binder& binder) {
    const int64_t partials = most_parts_ > 1 ? tiles_ * most_parts_ : binder.threads();
    binder.AddScratch(binder.threads() * worker_bytes());
    partials_offset_ = binder.AddScratch(partials * partial_bytes());
    const int64_t cost = heads_ * (rows_ + 1) * (shape_.depth + shape_.value_depth) / 8;
    binder.AddPhase<&AttentionByRows::Attend>(this, tiles_ * most_parts_,
                                              cost * shape_.most_keys / most_parts_);
    if (most_parts_ > 1) binder.AddPhase<&AttentionByRows::Join>(this, tiles_);
  }

 private:
  // Enough to keep a few threads evenly busy. It must not depend on their number, as the last bits
  // of the result depend on it.
  static constexpr int64_t kWantedTasks = 12;
  // A part reads at least this many floats of keys and values: a few microseconds' worth.
  static constexpr int64_t kLeastPartFloats = 12288;
  // Shorter parts spend much of their time starting and ending, which only a second thread repays.
  static constexpr int64_t kLongPartKeys = 128;

  // One part's result for each row of a tile.
  struct Partial {
    RunningSoftmax* softmaxes;
    float* sums;
  };

  // A tile, with its keys.
  struct Work {
    Work(const AttentionByRows& job, const KernelCall& call, int64_t index, int worker)
        : head(call, job.shape_, index / job.row_tiles_ * job.heads_),
          first_row(index % job.row_tiles_ * job.rows_),
          rows(std::min(job.rows_, job.shape_.queries * job.shape_.group - first_row)),
          scratch(reinterpret_cast<float*>(call.scratch + worker * job.worker_bytes())),
          tile(head, *job.loops_, head.QueryOf(first_row), job.heads_, rows,
               KeyBlockFor(job.shape_, job.heads_ * job.rows_), scratch) {}

    KeyRange keys() const {
      const int64_t begin = head.KeysOf(head.QueryOf(first_row)).begin;
      return {begin, std::max(begin, head.KeysOf(head.QueryOf(first_row + rows - 1)).end)};
    }

    AttentionHead head;
    int64_t first_row;
    int64_t rows;
    float* scratch;
    RowTile tile;
  };

  uint64_t worker_bytes() const {
    return AlignUp(sizeof(float) * std::max(RowTile::ScratchFloats(shape_, heads_ * rows_),
                                            RepairScratchFloats(shape_)));
  }
  uint64_t softmax_bytes() const { return AlignUp(heads_ * rows_ * sizeof(RunningSoftmax)); }
  uint64_t partial_bytes() const {
    return softmax_bytes() + AlignUp(heads_ * rows_ * shape_.value_depth * sizeof(float));
  }
  Partial PartialAt(const KernelCall& call, int64_t index) const {
    std::byte* start = call.scratch + partials_offset_ + index * partial_bytes();
    return {reinterpret_cast<RunningSoftmax*>(start),
            reinterpret_cast<float*>(start + softmax_bytes())};
  }

  // An even number, or 1.
  int64_t PartsOf(int64_t keys) const {
    const int64_t floats = keys * heads_ * (shape_.depth + shape_.value_depth);
    const int64_t parts = std::min(
        {floats / kLeastPartFloats, std::max<int64_t>(keys / kLongPartKeys, 2), keys, most_parts_});
    return std::max<int64_t>(parts & ~1, 1);
  }

  absl::Status Attend(const KernelCall& call, Region region) const {
    for (int64_t task = region.begin; task < region.end; ++task) {
      const Work work(*this, call, task / most_parts_, region.worker);
      STROP_RETURN_IF_ERROR(work.head.Check());
      const KeyRange keys = work.keys();
      // If few of a cache's keys are in use, the tasks that have work are spread among the others.
      const int64_t parts = PartsOf(keys.size());
      const int64_t slot = task % most_parts_;
      const int64_t part = slot * parts / most_parts_;
      if (slot > 0 && (slot - 1) * parts / most_parts_ == part) continue;
      const Partial partial = PartialAt(call, most_parts_ > 1 ? task - slot + part : region.worker);
      const auto bound = [&](int64_t index) { return keys.begin + keys.size() * index / parts; };
      work.tile.Attend({bound(part), bound(part + 1)}, partial.softmaxes, partial.sums);
      if (most_parts_ == 1) Finish(work, partial);
    }
    return absl::OkStatus();
  }

  void Join(const KernelCall& call, Region region) const {
    const int64_t width = shape_.value_depth;
    for (int64_t index = region.begin; index < region.end; ++index) {
      const Work work(*this, call, index, region.worker);
      const Partial all = PartialAt(call, index * most_parts_);
      for (int64_t part = 1, parts = PartsOf(work.keys().size()); part < parts; ++part) {
        const Partial next = PartialAt(call, index * most_parts_ + part);
        for (int64_t row = 0; row < heads_ * work.rows; ++row) {
          const RunningSoftmax a = all.softmaxes[row];
          const RunningSoftmax b = next.softmaxes[row];
          const float shrink = std::exp(-std::abs(a.largest - b.largest));
          const float a_factor = a.largest < b.largest ? shrink : 1;
          const float b_factor = a.largest < b.largest ? 1 : shrink;
          const auto join = [=](auto x, auto y) { return x * a_factor + y * b_factor; };
          all.softmaxes[row] = {std::max(a.largest, b.largest), join(a.total, b.total)};
          float* sums = all.sums + row * width;
          MapFloat4(sums, width, join, sums, next.sums + row * width);
        }
      }
      Finish(work, all);
    }
  }

  void Finish(const Work& work, Partial partial) const {
    const int64_t width = shape_.value_depth;
    work.tile.ForEachQuery([&](Query query, int64_t row) {
      const RunningSoftmax softmax = partial.softmaxes[row];
      ScaleFloats(partial.sums + row * width, work.head.WeightFactor(query, softmax), width,
                  work.head.y(query));
      RepairQuery(work.head, *loops_, query, softmax, work.scratch);
    });
  }

  AttentionShape shape_;
  const AttentionLoops* loops_;
  // Of a tile.
  int64_t rows_;
  int64_t row_tiles_;
  int64_t heads_;
  int64_t tiles_;
  int64_t most_parts_;
  uint64_t partials_offset_ = 0;
};

bool AreFinite(const float* x, int64_t count) {
  Float4 zeros = 0;
  int64_t i = 0;
  for (; i + Float4::kLanes <= count; i += Float4::kLanes) zeros = zeros + Float4::Load(x + i) * 0;
  if (i < count) zeros = zeros + Float4::LoadFirst(x + i, count - i) * 0;
  return zeros.lanes[0] + zeros.lanes[1] + zeros.lanes[2] + zeros.lanes[3] == 0;
}

}  // namespace

void BindAttentionByRows(const AttentionShape& shape, const AttentionLoops& loops,
                         int64_t most_rows, Binder& binder) {
  binder.New<AttentionByRows>(shape, loops, most_rows)->AddPhases(binder);
}

int64_t RepairScratchFloats(const AttentionShape& shape) {
  return RowTile::ScratchFloats(shape, 1);
}

void RepairQuery(const AttentionHead& head, const AttentionLoops& loops, Query query,
                 RunningSoftmax softmax, float* scratch) {
  if (AreFinite(head.y(query), head.shape().value_depth)) return;
  const float factor = head.WeightFactor(query, softmax);
  if (std::isnan(factor)) return;
  RowTile(head, loops, query, 1, 1, KeyBlockFor(head.shape(), 1), scratch)
      .AttendExactly(softmax.largest, factor);
}

}  // namespace strop
