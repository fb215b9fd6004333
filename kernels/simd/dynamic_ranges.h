// The first half of every dynamically quantized kernel: finding the ranges of input 0, and
// quantizing by them.
#pragma once

#include "kernels/core/binder.h"
#include "kernels/microkernels/table.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop::simd {

// Quantizes to uint8, or with 128 subtracted to int8.
void QuantizeByRange(const MicrokernelTable& ukernels, const RangeQuantization& range,
                     bool is_signed, const float* x, void* y, int64_t count);

// Input 0 as items that each have a range, cut into pieces for the threads. A piece is a task.
class BoundRanges {
 public:
  static constexpr int64_t kPieceLength = 8192;

  struct Piece {
    int64_t item;
    int64_t start;
    int64_t length;
  };

  // Reserves scratch memory, and adds the phases that find the ranges.
  static const BoundRanges& Add(const Problem& problem, Binder& binder);

  // For the phases after those.
  const RangeQuantization& Of(const KernelCall& call, int64_t item) const {
    return Results(call)[items_ > 1 ? item : 0];
  }

  int64_t items() const { return items_; }
  int64_t tasks() const { return items_ * pieces_; }
  int64_t task_cost() const { return std::min(item_length_, kPieceLength); }
  Piece PieceAt(int64_t task) const;

 private:
  void MeasurePieces(const KernelCall& call, Region tasks) const;
  void JoinPieces(const KernelCall& call, Region items) const;
  RangeQuantization* Results(const KernelCall& call) const {
    return reinterpret_cast<RangeQuantization*>(call.scratch + results_offset_);
  }

  const MicrokernelTable* ukernels_ = nullptr;
  bool symmetric_ = false;
  int64_t items_ = 1;
  int64_t item_length_ = 0;
  // Of each item.
  int64_t pieces_ = 1;
  uint64_t pieces_offset_ = 0;
  uint64_t results_offset_ = 0;
};

}  // namespace strop::simd
