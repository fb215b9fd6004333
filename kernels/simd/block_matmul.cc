// BlockMatMul and BlockDequantize, on weights that stay packed. One row streams through them. Many
// rows first expand a panel in the cache: to bytes if the input is rounded to int8, and else to
// floats for the float32 GEMM.
#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "kernels/common/block_weights.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/block_packing.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/simd.h"

namespace strop::simd {
namespace {

// A panel is dequantized in slabs of this many chunks, which stay in the L2 cache.
constexpr int64_t kSlabChunks = 64;
// Fewer int8 rows do not repay unpacking, and stream one by one.
constexpr int64_t kFewestRowsToUnpack = 3;
// However long the rows, a task has this many, or expanding a panel would cost more than using it.
constexpr int64_t kFewestTaskRows = 96;

bool HasFloatZeroPoints(const Problem& problem) {
  return problem.has_input(kBlockZeroPointsInput) &&
         IsFloat(problem.input(kBlockZeroPointsInput).type);
}

struct CompiledBlocks {
  BlockPanels panels;
  // As in BlockResults, for all panels.
  std::unique_ptr<float[]> column_sums;
};

// Multiplies a row of ones by the weights.
std::unique_ptr<float[]> SumBlockColumns(const BlockPanels& panels,
                                         const BlockMicrokernels& blocks) {
  const BlockLayout& layout = panels.layout();
  std::vector<float> ones(layout.depth, 1);
  ones.resize(layout.blocks * layout.block_chunks * kBlockChunk);
  auto sums = std::make_unique<float[]>(panels.count() * panels.width());
  for (int64_t i = 0; i < panels.count(); ++i) {
    blocks.multiply_floats(layout, panels.Panel(i), ones.data(), &sums[i * panels.width()]);
  }
  return sums;
}

// A task is one panel times a slice of the rows. Scratch memory holds the staged input, its sums,
// and for each worker an expanded panel and its products.
struct BlockProduct {
  BlockProduct(const Problem& problem, Binder& binder);

  // Its tasks are tiles.
  void Stage(const KernelCall& call, Region tiles) const {
    const BlockLayout& layout = panels->layout();
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const int64_t row = tile * tile_rows;
      const float* x = call.In<float>() + row * layout.depth;
      if (quantization == InputQuantization::kNone) return StageFloats(x, call);
      ukernels->blocks.quantize(layout, {x, std::min(tile_rows, rows - row), tile_rows,
                                         quantization == InputQuantization::kBlocks,
                                         quantization == InputQuantization::kRowsAsymmetric,
                                         Staged(call, row), Sums(call, row)});
    }
  }

  void StreamFloats(const KernelCall& call, Region tasks) const {
    float* products = Products(call, tasks.worker);
    for (int64_t panel = tasks.begin; panel < tasks.end; ++panel) {
      ukernels->blocks.multiply_floats(panels->layout(), panels->Panel(panel),
                                       reinterpret_cast<const float*>(Staged(call, 0)), products);
      Finish(call, panel, 0, 1, products);
    }
  }

  int64_t stream_length() const { return CeilDivide(panels->count(), int64_t{kBlockStreams}); }

  // A task is one panel of each stream. A stream that has ended reads the last panel again.
  void StreamBytes(const KernelCall& call, Region tasks) const {
    const int64_t width = panels->width();
    float* products = Products(call, tasks.worker);
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      for (int64_t row = 0; row < rows; ++row) {
        std::array<BlockStream, kBlockStreams> streams;
        for (int i = 0; i < kBlockStreams; ++i) {
          streams[i] = {panels->Panel(std::min(task + i * stream_length(), panels->count() - 1)),
                        products + (i * rows + row) * width};
        }
        ukernels->blocks.multiply_row(panels->layout(), streams.data(), Staged(call, row));
      }
      for (int64_t i = 0, panel = task; panel < panels->count(); ++i, panel += stream_length()) {
        Finish(call, panel, 0, rows, products + i * rows * width);
      }
    }
  }

  void MultiplyBytes(const KernelCall& call, Region tasks) const {
    const BlockMicrokernels& blocks = ukernels->blocks;
    char* unpacked = Expanded(call, tasks.worker);
    float* products = Products(call, tasks.worker);
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t panel = task % panels->count();
      const int64_t row = task / panels->count() * task_rows;
      const int64_t count = std::min(task_rows, rows - row);
      blocks.unpack(panels->layout(), panels->Panel(panel), unpacked);
      blocks.multiply_tiles(panels->layout(), unpacked, Staged(call, row),
                            CeilDivide(count, tile_rows), WeightsAfter(panel), products);
      Finish(call, panel, row, count, products);
    }
  }

  void MultiplyFloats(const KernelCall& call, Region tasks) const {
    const BlockLayout& layout = panels->layout();
    const int64_t slab = kSlabChunks * kBlockChunk;
    auto* weights = reinterpret_cast<float*>(Expanded(call, tasks.worker));
    float* products = Products(call, tasks.worker);
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t panel = task % panels->count();
      const int64_t row = task / panels->count() * task_rows;
      const int64_t count = std::min(task_rows, rows - row);
      for (int64_t k = 0; k < layout.depth; k += slab) {
        const int64_t depth = std::min(slab, layout.depth - k);
        ukernels->blocks.dequantize(layout, panels->Panel(panel), k / kBlockChunk,
                                    CeilDivide(depth, kBlockChunk), weights);
        GemmBlock block = DenseGemmBlock(call.In<float>() + row * layout.depth + k, layout.depth,
                                         count, depth, panels->width());
        block.weights = reinterpret_cast<const char*>(weights);
        block.columns = panels->width();
        block.next_weights = WeightsAfter(panel);
        block.next_bytes = k == 0 ? panels->panel_bytes() : 0;
        block.epilogue.output = reinterpret_cast<char*>(products);
        if (k > 0) block.epilogue.residual = block.epilogue.output;
        ukernels->gemm_f32.run(block);
      }
      Finish(call, panel, row, count, products);
    }
  }

  const MicrokernelTable* ukernels;
  const BlockPanels* panels;
  const float* column_sums;
  InputQuantization quantization;
  FloatEpilogue floats;
  int64_t rows;
  int64_t tile_rows = 1;
  int64_t task_rows = 0;
  int64_t staged_row_bytes = 0;
  uint64_t sums_offset = 0;
  uint64_t workers_offset = 0;
  uint64_t expanded_bytes = 0;
  uint64_t worker_step = 0;

 private:
  char* Staged(const KernelCall& call, int64_t row) const {
    return reinterpret_cast<char*>(call.scratch) + row * staged_row_bytes;
  }
  float* Sums(const KernelCall& call, int64_t row) const {
    return reinterpret_cast<float*>(call.scratch + sums_offset) +
           row * (panels->layout().blocks + 1);
  }
  char* Expanded(const KernelCall& call, int worker) const {
    return reinterpret_cast<char*>(call.scratch + workers_offset + worker * worker_step);
  }
  float* Products(const KernelCall& call, int worker) const {
    return reinterpret_cast<float*>(Expanded(call, worker) + expanded_bytes);
  }
  const char* WeightsAfter(int64_t panel) const {
    return panels->Panel(panel + 1 < panels->count() ? panel + 1 : 0).weights;
  }

  void StageFloats(const float* x, const KernelCall& call) const {
    const BlockLayout& layout = panels->layout();
    const int64_t block_size = layout.block_chunks * kBlockChunk;
    auto* padded = reinterpret_cast<float*>(Staged(call, 0));
    std::fill(std::copy_n(x, layout.depth, padded), padded + layout.blocks * block_size, 0.0F);
  }

  void Finish(const KernelCall& call, int64_t panel, int64_t row, int64_t count,
              float* products) const {
    const int64_t column = panel * panels->width();
    const int64_t start = 4 * (row * panels->columns() + column);
    const auto* bias = call.In<float>(kBiasInput);
    const auto* residual = call.In<char>(kResidualInput);
    ukernels->blocks.finish(
        panels->layout(), panels->Panel(panel),
        {.products = products,
         .rows = count,
         .sums = quantization != InputQuantization::kNone ? Sums(call, row) : nullptr,
         .column_sums = column_sums != nullptr ? column_sums + column : nullptr,
         .columns = std::min(panels->width(), panels->columns() - column),
         .output_step = 4 * panels->columns(),
         .epilogue = {.bias = bias != nullptr ? bias + column : nullptr,
                      .residual = residual != nullptr ? residual + start : nullptr,
                      .output = call.Out<char>() + start,
                      .floats = floats}});
  }
};

BlockProduct::BlockProduct(const Problem& problem, Binder& binder)
    : ukernels(&WidestMicrokernels(binder.target())),
      panels(&binder.compiled<CompiledBlocks>().panels),
      column_sums(binder.compiled<CompiledBlocks>().column_sums.get()),
      quantization(problem.params.Get<BlockMatMulParams>().input_quantization),
      floats(FloatEpilogueOf(problem.params.Get<Activation>())),
      rows(problem.input().count() / panels->layout().depth) {
  const BlockLayout& layout = panels->layout();
  const int64_t chunks = layout.blocks * layout.block_chunks;
  const int64_t runs = chunks / layout.run_chunks;
  int64_t row_bytes = 4 * chunks * kBlockChunk;
  int64_t row_multiple = 1;
  if (quantization != InputQuantization::kNone) {
    row_bytes = staged_row_bytes = 8 * runs + chunks * kBlockChunk;
    if (rows >= kFewestRowsToUnpack) {
      row_multiple = tile_rows = ukernels->blocks.tile_rows;
      expanded_bytes = panels->width() * (4 * runs + chunks * kBlockChunk);
    }
  } else if (rows == 1 && !HasFloatZeroPoints(problem)) {
    staged_row_bytes = row_bytes;
  } else {
    row_multiple = ukernels->gemm_f32.row_multiple;
    expanded_bytes = 4 * panels->width() * std::min(chunks, kSlabChunks) * kBlockChunk;
  }
  const int64_t most_rows =
      std::max(kFewestTaskRows, RatesOf(binder.target()).working_bytes / 2 / row_bytes);
  task_rows =
      CeilDivide(CeilDivide(rows, CeilDivide(rows, most_rows)), row_multiple) * row_multiple;

  const int64_t padded_rows = CeilDivide(rows, tile_rows) * tile_rows;
  binder.AddScratch(padded_rows * staged_row_bytes);
  sums_offset = binder.AddScratch(4 * padded_rows * (layout.blocks + 1));
  expanded_bytes = AlignUp(expanded_bytes);
  worker_step =
      expanded_bytes +
      AlignUp(4 * std::max(task_rows, kBlockStreams * kFewestRowsToUnpack) * panels->width());
  workers_offset = binder.AddScratch(binder.threads() * worker_step);
}

absl::Status BindBlockMatMul(const Problem& problem, Binder& binder) {
  const auto* product = binder.New<BlockProduct>(problem, binder);
  const BlockPanels& panels = *product->panels;
  const int64_t depth = panels.layout().depth;
  if (product->staged_row_bytes > 0) {
    binder.AddPhase<&BlockProduct::Stage>(product, CeilDivide(product->rows, product->tile_rows),
                                          product->tile_rows * depth);
  }
  const int64_t tasks = CeilDivide(product->rows, product->task_rows) * panels.count();
  const int64_t cost = depth * panels.width() * (8 + product->task_rows) / 32;
  const bool is_rounded = product->quantization != InputQuantization::kNone;
  if (product->expanded_bytes == 0 && is_rounded) {
    binder.AddPhase<&BlockProduct::StreamBytes>(product, product->stream_length(), cost);
  } else if (product->expanded_bytes == 0) {
    binder.AddPhase<&BlockProduct::StreamFloats>(product, tasks, cost);
  } else if (!is_rounded) {
    binder.AddPhase<&BlockProduct::MultiplyFloats>(product, tasks, cost);
  } else {
    binder.AddPhase<&BlockProduct::MultiplyBytes>(product, tasks, cost);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateBlockMatMul(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(BlockPanels::Check(problem));
  const auto& params = problem.params.Get<BlockMatMulParams>();
  if (params.input_quantization == InputQuantization::kRowsAsymmetric &&
      (params.format.bits == 8 || HasFloatZeroPoints(problem))) {
    return Unsupported("an asymmetric input needs weights of under 8 bits, with whole zero points");
  }
  const double rate = params.input_quantization == InputQuantization::kNone
                          ? 0.85
                          : WidestMicrokernels(target).blocks.rate;
  return problem.Operations() / (rate * PeakOperationsPerSecond(target)) +
         problem.BytesMoved() / RatesOf(target).streamed_bytes_per_second;
}

absl::Status DequantizePackedRows(const BlockPanels& panels, const KernelCall& call,
                                  Region places) {
  const int64_t depth = panels.layout().depth;
  for (int64_t place = places.begin; place < places.end; ++place) {
    STROP_ASSIGN_OR_RETURN(const int64_t row, SelectedBlockRow(call, place));
    panels.Dequantize(row, call.Out<float>() + place * depth);
  }
  return absl::OkStatus();
}

absl::Status BindBlockDequantize(const Problem& problem, Binder& binder) {
  const auto& panels = binder.compiled<CompiledBlocks>().panels;
  const int64_t depth = panels.layout().depth;
  binder.AddPhase<DequantizePackedRows>(&panels, problem.output().count() / depth, 2 * depth);
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateBlockDequantize(const Problem& problem, const Target& target) {
  STROP_RETURN_IF_ERROR(BlockPanels::Check(problem));
  return ScalarSeconds(8 * static_cast<double>(problem.output().count()), target);
}

absl::StatusOr<CompiledKernel> CompileBlocks(const Problem& problem, const Target& target,
                                             WeightCache& cache) {
  const MicrokernelTable& ukernels = WidestMicrokernels(target);
  auto compiled =
      std::make_shared<CompiledBlocks>(CompiledBlocks{BlockPanels(problem, ukernels, cache)});
  if (target.is_host && problem.Is(op::kBlockMatMul) &&
      problem.params.Get<BlockMatMulParams>().input_quantization ==
          InputQuantization::kRowsAsymmetric) {
    compiled->column_sums = SumBlockColumns(compiled->panels, ukernels.blocks);
  }
  return CompiledKernel{.data = std::move(compiled),
                        .packed_inputs = BlockPanels::kInputs,
                        .detail = ukernels.blocks.name};
}

}  // namespace

void AddBlockKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kBlockMatMul,
                     .types = {DataType::kF32},
                     .estimate = EstimateBlockMatMul,
                     .compile = CompileBlocks,
                     .bind = BindBlockMatMul,
                     .in_place_input = kResidualInput});
  kernels.push_back({.op = op::kBlockDequantize,
                     .estimate = EstimateBlockDequantize,
                     .compile = CompileBlocks,
                     .bind = BindBlockDequantize});
}

}  // namespace strop::simd
