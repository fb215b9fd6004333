// The steps that work on windows, rows or slices of a tensor.
#include "kernels/replay/loader.h"
#include "kernels/simd/byte_softmax.h"

namespace strop::replay {
namespace {

struct BoundPool {
  void Run(const Frame& frame) const {
    ParallelFor(step.loop.lines.tasks(), step.loop.task_cost(), [&](Region region) {
      step.loop.Run(frame.At<char>(step.input), frame.At<char>(step.output), region);
    });
  }

  PoolStep step;
};

struct BoundRows {
  simd::ByteSoftmax SoftmaxWith(const int32_t* table) const {
    return {ukernels, table, step.number, step.rounding, step.length, step.is_signed};
  }

  void Run(const Frame& frame) const {
    ParallelFor(step.rows, 4 * step.length, [&](Region rows) { RunRows(frame, rows); });
  }

  void RunRows(const Frame& frame, Region rows) const {
    if (step.function == RowsStep::Function::kByteSoftmax) {
      return SoftmaxWith(frame.At<int32_t>(step.lists[0]))
          .Run(frame.At<uint8_t>(step.input), frame.At<uint8_t>(step.output), frame.scratch, rows);
    }
    for (int64_t at = rows.begin * step.length; at < rows.end * step.length; at += step.length) {
      const float* x = frame.At<float>(step.input) + at;
      float* y = frame.At<float>(step.output) + at;
      if (step.function == RowsStep::Function::kSoftmax) {
        ukernels->softmax(x, y, step.length);
        continue;
      }
      ukernels->normalize(x, step.function == RowsStep::Function::kLayerNorm, step.number,
                          {frame.At<float>(step.lists[0]), step.list_steps[0]},
                          {frame.At<float>(step.lists[1]), step.list_steps[1]}, y, step.length);
    }
  }

  RowsStep step;
  const simd::MicrokernelTable* ukernels;
};

struct BoundSlices {
  void Run(const Frame& frame) const {
    const int64_t cost =
        step.function == SlicesStep::Function::kRescale ? simd::kRescalingCost : simd::kReduceCost;
    ParallelFor(blocks.count(), blocks.BlockCost(cost, ukernels->lanes),
                [&](Region region) { RunBlocks(frame, region); });
  }

  void RunBlocks(const Frame& frame, Region region) const {
    const float* x = frame.At<float>(step.input);
    switch (step.function) {
      case SlicesStep::Function::kReduce:
        return simd::ReductionStage{blocks, step.reduce, step.ending, step.terms}.Run(
            *ukernels, x, frame.At<float>(step.output), region);
      case SlicesStep::Function::kFindExtreme:
        return simd::FindExtremes(*ukernels, blocks, step.largest, step.last, x,
                                  frame.At<int64_t>(step.output), region);
      case SlicesStep::Function::kRescale:
        return blocks.ForEach(x, frame.At<float>(step.output), region,
                              [&](const simd::AxisSlices& slices, float* y, int64_t) {
                                ukernels->reductions.rescale(step.rescaling, slices, y);
                              });
    }
  }

  SlicesStep step;
  simd::SliceBlocks blocks;
  const simd::MicrokernelTable* ukernels;
};

}  // namespace

void LoadPool(Loader& loader) {
  PoolStep step;
  step.Describe(loader);
  simd::PoolLoop& loop = step.loop;
  simd::WindowIndirection& lines = loop.lines;
  lines.element_bytes = static_cast<int64_t>(SizeOf(loop.type));
  loader.Writes(step.output,
                WindowVolume(lines.batch, lines.axes, &WindowAxis::output, lines.channels),
                lines.element_bytes);
  if (!CheckLines(loader, lines, step.input)) return;
  loader.Require(!loop.MayHaveEmptyWindows() &&
                 (loop.takes_maximum || loop.taps() <= simd::kMostByteTerms));
  loop.ChooseMicrokernels(loader.target());
  lines.SplitAmong(loader.target().threads);
  if (loader.Needs(loop.maximum_of != nullptr || loop.average_of != nullptr)) {
    loader.Keep(BoundPool{step});
  }
}

void LoadRows(Loader& loader) {
  constexpr int64_t kTableEntries = 256;
  BoundRows bound{.ukernels = &simd::WidestMicrokernels(loader.target())};
  RowsStep& step = bound.step;
  step.Describe(loader);
  const bool has_bytes = step.function == RowsStep::Function::kByteSoftmax;
  const int64_t count = Product({step.rows, step.length});
  loader.Writes(step.output, count, has_bytes ? 1 : 4);
  loader.Reads(step.input, count, has_bytes ? 1 : 4, /*may_be_output=*/!has_bytes);
  if (has_bytes) {
    loader.ReadsData(step.lists[0], kTableEntries, sizeof(int32_t));
    loader.NeedsScratch(loader.target().threads * bound.SoftmaxWith(nullptr).bytes_per_thread());
  } else if (step.function != RowsStep::Function::kSoftmax) {
    loader.Reads(step.lists[0], Extent({step.length}, {step.list_steps[0]}), 4);
    if (step.lists[1]) loader.Reads(step.lists[1], Extent({step.length}, {step.list_steps[1]}), 4);
  }
  if (loader.Needs(bound.ukernels->softmax != nullptr)) loader.Keep(bound);
}

void LoadSlices(Loader& loader) {
  using enum SlicesStep::Function;
  SlicesStep step;
  step.Describe(loader);
  const auto& [outer, size, inner] = step.shape;
  const int64_t count = Product({outer, size, inner});
  if (!loader.Require(count <= kLargestWord)) return;
  const simd::SliceBlocks blocks = step.function == kReduce
                                       ? simd::SliceBlocks::InPieces(step.shape)
                                       : simd::SliceBlocks::Whole(step.shape);
  loader.Writes(step.output, step.function == kRescale ? count : blocks.slice_count(),
                step.function == kFindExtreme ? sizeof(int64_t) : sizeof(float));
  loader.Reads(step.input, count, sizeof(float));
  const simd::MicrokernelTable& ukernels = simd::WidestMicrokernels(loader.target());
  const simd::ReductionMicrokernels& reductions = ukernels.reductions;
  if (loader.Needs(step.function == kRescale ? reductions.rescale != nullptr
                                             : reductions.reduce != nullptr)) {
    loader.Keep(BoundSlices{step, blocks, &ukernels});
  }
}

}  // namespace strop::replay
