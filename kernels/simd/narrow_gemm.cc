// Gemm and MatMul whose float32 weights all fit f16 or bf16 exactly, as those of a model that was
// trained or published in 16 bits do. A decoder's time goes into reading its weights, so keeping
// them in 16 bits halves both that time and the memory, and changes no weight.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "kernels/common/float_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/constant_inputs.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/packed_weights.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"
#include "schema/ops/matrix.h"

namespace strop::simd {
namespace {

// Smaller weights are likely to stay in a cache.
constexpr int64_t kLeastNarrowWeights = 1 << 14;
// With more rows than this at every size, the time goes into arithmetic.
constexpr int64_t kMostFixedRows = 16;
// A widened part of a panel stays in the inner caches, and serves up to this many rows.
constexpr int64_t kNarrowDepth = 512;
constexpr int64_t kNarrowRows = 240;

constexpr std::array kNarrowTypes = {DataType::kBF16, DataType::kF16};

// Writes the numbers in `type`, and returns whether that keeps them all, and all are finite.
bool NarrowExactly(const float* numbers, int64_t count, DataType type, uint16_t* narrow) {
  constexpr int64_t kAtOnce = 1024;
  const uint16_t exponent = type == DataType::kF16 ? 0x7C00 : 0x7F80;
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const int64_t length = std::min(kAtOnce, count - first);
    std::array<float, kAtOnce> widened;
    ConvertFloats(DataType::kF32, numbers + first, type, narrow + first, length);
    ConvertFloats(type, narrow + first, DataType::kF32, widened.data(), length);
    if (std::memcmp(widened.data(), numbers + first, 4 * length) != 0) return false;
    uint16_t largest = 0;
    for (int64_t i = 0; i < length; ++i) {
      largest = std::max<uint16_t>(largest, narrow[first + i] & exponent);
    }
    if (largest == exponent) return false;
  }
  return true;
}

const NarrowMicrokernels& NarrowMicrokernelsFor(DataType type, const MicrokernelTable& ukernels) {
  return type == DataType::kF16 ? ukernels.f16_weights : ukernels.bf16_weights;
}

// Whether the CPU can widen the type, and a sample of the weights fits it.
bool IsWorthTrying(DataType type, const Constant& weights, const MicrokernelTable& ukernels) {
  if (NarrowMicrokernelsFor(type, ukernels).gemv == nullptr) return false;
  const std::vector<double> sample = weights.Sample();
  const std::vector<float> numbers(sample.begin(), sample.end());
  std::vector<uint16_t> narrow(numbers.size());
  return NarrowExactly(numbers.data(), std::ssize(numbers), type, narrow.data());
}

int64_t FixedRows(const Problem& problem, const GemmShape& gemm) {
  const Operand& input = problem.input();
  int64_t count = 1;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (((input.dynamic_axes >> axis) & 1) == 0) count *= input.dims[axis];
  }
  return count / gemm.k;
}

absl::Status CheckNarrowGemm(const Problem& problem, const GemmShape& gemm) {
  if (gemm.alpha != 1) return Unsupported("alpha is not 1");
  if (gemm.a.column != 1 && gemm.m > 1) return Unsupported("the first matrix is transposed");
  if (ElementCount(gemm.batch) != 1) return Unsupported("the weights are a batch");
  if (problem.has_input(kBiasInput) &&
      (gemm.beta != 1 || gemm.bias.row != 0 || problem.input(kBiasInput).count() != gemm.n)) {
    return Unsupported("the bias is not one unscaled number per column");
  }
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateNarrowGemm(const Problem& problem, const Target& target) {
  const MicrokernelTable& ukernels = WidestMicrokernels(target);
  if (IsVariable(problem, kWeightsInput) || IsVariable(problem, kBiasInput)) {
    return Unsupported("the weights or the bias are not constant");
  }
  const GemmShape gemm = GemmShape::Of(problem);
  STROP_RETURN_IF_ERROR(CheckNarrowGemm(problem, gemm));
  if (gemm.k * gemm.n < kLeastNarrowWeights ||
      gemm.n < kNarrowPanels * ukernels.bf16_weights.nr_vectors * ukernels.lanes) {
    return Unsupported("the weights are few");
  }
  // Not the present rows: a prompt's plan and a token's must share their packed weights.
  if (FixedRows(problem, gemm) > kMostFixedRows) return Unsupported("it always has many rows");
  const Constant& weights = problem.input(kWeightsInput).constant;
  if (std::ranges::none_of(kNarrowTypes,
                           [&](DataType type) { return IsWorthTrying(type, weights, ukernels); })) {
    return Unsupported("the weights need more than 16 bits");
  }
  const auto weight_count = static_cast<double>(weights.count());
  return static_cast<double>(gemm.m) * weight_count / ukernels.lanes / 0.95 /
             VectorsPerSecond(ukernels, target) +
         MemorySeconds(problem.BytesMoved() - 2 * weight_count, target);
}

struct CompiledNarrowGemm {
  const MicrokernelTable* ukernels;
  // Null if the sample misled, and the weights are packed as float32 after all.
  const NarrowMicrokernels* narrow;
  WeightPacking packing;
  Bytes weights;
  std::vector<float> bias;
  PreparedEpilogue epilogue;
};

// Returns nothing unless the type holds every weight. A byte after the panels records that, so that
// weights which are packed already, perhaps in a file, are not read again.
std::optional<Bytes> PackNarrow(const Constant& weights, const WeightPacking& packing,
                                DataType type, WeightCache& cache) {
  const uint64_t size = packing.byte_size();
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    Tensor narrow = Tensor::Allocate(type, source.dims());
    const bool fits =
        NarrowExactly(source.data<float>(), source.count(), type, narrow.mutable_data<uint16_t>());
    packed[size] = std::byte{fits};
    if (!fits) return;
    ParallelFor(packing.tasks(), packing.task_cost(),
                [&](Region region) { packing.PackFloats(narrow.data(), packed, region); });
  };
  Bytes packed =
      cache.Pack(weights, absl::StrCat(packing.Key(), " exactly ", NameOf(type)), size + 1, pack);
  if (packed.data()[size] == std::byte{0}) return std::nullopt;
  cache.OfferUnpacker(weights, [=](absl::Span<const Tensor> /*none*/, Tensor& result) {
    Tensor narrow = Tensor::Allocate(type, result.dims());
    packing.Unpack(packed.data(), Tensor(), narrow);
    ConvertFloatsOnThreads(narrow, DataType::kF32, result.mutable_data<float>());
  });
  return packed;
}

absl::StatusOr<CompiledKernel> CompileNarrowGemm(const Problem& problem, const Target& target,
                                                 WeightCache& cache) {
  const MicrokernelTable& ukernels = WidestMicrokernels(target);
  const GemmShape gemm = GemmShape::Of(problem);
  Panels panels(ukernels, GemmType::kF32, gemm.n);
  panels.width = ukernels.bf16_weights.nr_vectors * ukernels.lanes;
  panels.count = CeilDivide(panels.padded, panels.width);
  const WeightPacking wide{.gemm_type = GemmType::kF32,
                           .panels = panels,
                           .groups = 1,
                           .steps = {.column = gemm.b.column, .row = {0, 0, 0, gemm.b.row}},
                           .row_sizes = {1, 1, 1, gemm.k},
                           .segment_length = gemm.k};
  auto compiled = std::make_shared<CompiledNarrowGemm>(
      CompiledNarrowGemm{.ukernels = &ukernels,
                         .packing = wide,
                         .epilogue = PreparedEpilogue(problem, 1, panels.columns, panels.padded)});
  if (problem.has_input(kBiasInput)) {
    compiled->bias.resize(panels.padded);
    std::memcpy(compiled->bias.data(), LoadIfPresent(problem, kBiasInput).data(), 4 * gemm.n);
  }

  // The layout of f16's panels, a weight after a weight, serves bf16 too.
  WeightPacking narrow = wide;
  narrow.gemm_type = GemmType::kF16;
  narrow.k_group_bytes = 2;
  const Constant& weights = problem.input(kWeightsInput).constant;
  DataType stored = DataType::kF32;
  for (const DataType type : kNarrowTypes) {
    if (!IsWorthTrying(type, weights, ukernels)) continue;
    const std::optional<Bytes> packed = PackNarrow(weights, narrow, type, cache);
    if (!packed) continue;
    compiled->narrow = &NarrowMicrokernelsFor(type, ukernels);
    compiled->packing = narrow;
    compiled->weights = *packed;
    stored = type;
    break;
  }
  if (stored == DataType::kF32) {
    compiled->weights = wide.PackConstant(weights, Tensor(), cache);
    PackedParts parts;
    parts.Add(wide, compiled->weights);
    parts.OfferFor(weights, Tensor(), cache);
  }
  return CompiledKernel{.data = std::move(compiled),
                        .packed_inputs = 1U << kWeightsInput,
                        .detail = absl::StrCat(ukernels.name, ", ", NameOf(stored), " weights")};
}

// A task is a block of rows times kNarrowPanels panels.
struct BoundNarrowGemm {
  void Run(const KernelCall& call, Region tasks) const {
    const Panels& panels = compiled->packing.panels;
    const Epilogue whole = compiled->epilogue.For(call);
    auto* widened = reinterpret_cast<float*>(call.scratch) + tasks.worker * depth * panels.width;
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t row = task / groups * block_rows;
      const int64_t panel = task % groups * kNarrowPanels;
      for (int64_t first = 0; first < k; first += depth) {
        GemmBlock block = DenseGemmBlock(call.In<float>() + row * row_step + first, row_step,
                                         std::min(block_rows, m - row), std::min(depth, k - first),
                                         panels.columns);
        // Later parts of k add to the output, and only the last activates.
        Epilogue& epilogue = block.epilogue;
        const int64_t place = 4 * (row * panels.columns + panels.First(panel));
        epilogue.output = whole.output + place;
        if (first > 0) epilogue.residual = epilogue.output;
        if (first == 0 && whole.residual != nullptr) epilogue.residual = whole.residual + place;
        if (first + depth >= k) epilogue.floats = whole.floats;
        const bool adds_bias = first == 0 && !compiled->bias.empty();
        Multiply(block, adds_bias ? compiled->bias.data() + panels.First(panel) : nullptr, panel,
                 first, widened);
      }
    }
  }

  void Multiply(GemmBlock block, const float* bias, int64_t first_panel, int64_t first_k,
                float* widened) const {
    const WeightPacking& packing = compiled->packing;
    const Panels& panels = packing.panels;
    const auto weights_of = [&](int64_t panel) {
      return reinterpret_cast<const char*>(compiled->weights.data()) +
             packing.PanelOffset(0, panel) +
             first_k * panels.PaddedColumns(panel) * packing.k_group_bytes;
    };
    const NarrowMicrokernels* narrow = compiled->narrow;
    if (m == 1 && narrow != nullptr &&
        panels.First(first_panel + kNarrowPanels) <= panels.columns) {
      block.epilogue.bias = bias;
      return narrow->gemv({reinterpret_cast<const float*>(block.input), block.segment_k_groups,
                           reinterpret_cast<const uint16_t*>(weights_of(first_panel)),
                           k * panels.width, block.epilogue});
    }
    const int64_t end = std::min(first_panel + kNarrowPanels, panels.count);
    for (int64_t panel = first_panel; panel < end; ++panel) {
      const int64_t count = block.segment_k_groups * panels.PaddedColumns(panel);
      block.weights = weights_of(panel);
      if (narrow != nullptr) {
        narrow->widen(reinterpret_cast<const uint16_t*>(block.weights), widened, count);
        block.weights = reinterpret_cast<const char*>(widened);
      }
      block.columns = panels.Columns(panel);
      block.next_bytes = panel + 2 < panels.count ? count * packing.k_group_bytes : 0;
      if (block.next_bytes > 0) block.next_weights = weights_of(panel + 1);
      GemmBlock own = block;
      const int64_t column = panels.First(panel - first_panel);
      own.epilogue.output += 4 * column;
      if (own.epilogue.residual != nullptr) own.epilogue.residual += 4 * column;
      if (bias != nullptr) own.epilogue.bias = bias + column;
      compiled->ukernels->gemm_f32.run(own);
    }
  }

  const CompiledNarrowGemm* compiled;
  int64_t m;
  int64_t k;
  // Of the input, in floats.
  int64_t row_step;
  int64_t block_rows;
  // Of one part of k.
  int64_t depth;
  // Of kNarrowPanels panels.
  int64_t groups;
};

absl::Status BindNarrowGemm(const Problem& problem, Binder& binder) {
  const auto& compiled = binder.compiled<CompiledNarrowGemm>();
  const GemmShape gemm = GemmShape::Of(problem);
  STROP_RETURN_IF_ERROR(CheckNarrowGemm(problem, gemm));
  const Panels& panels = compiled.packing.panels;
  const int64_t blocks = CeilDivide(gemm.m, kNarrowRows);
  const int64_t row_multiple = compiled.ukernels->gemm_f32.row_multiple;
  const BoundNarrowGemm* bound = binder.Keep(BoundNarrowGemm{
      .compiled = &compiled,
      .m = gemm.m,
      .k = gemm.k,
      .row_step = gemm.a.row,
      .block_rows = CeilDivide(CeilDivide(gemm.m, blocks), row_multiple) * row_multiple,
      .depth = CeilDivide(gemm.k, CeilDivide(gemm.k, kNarrowDepth)),
      .groups = CeilDivide(panels.count, kNarrowPanels)});
  binder.AddScratch(4 * bound->depth * panels.width * binder.threads());
  // In vector FMAs. Under 4 rows the time goes into loading weights, so they count as 4.
  const int64_t cost = std::clamp<int64_t>(gemm.m, 4, kNarrowRows) * gemm.k * kNarrowPanels *
                       panels.width / compiled.ukernels->lanes;
  binder.AddPhase<&BoundNarrowGemm::Run>(
      bound, CeilDivide(gemm.m, bound->block_rows) * bound->groups, cost);
  return absl::OkStatus();
}

}  // namespace

void AddNarrowGemmKernels(KernelList& kernels) {
  for (const OpId op : {OpId(op::kGemm), OpId(op::kMatMul)}) {
    kernels.push_back({.op = op,
                       .variant = "narrow_weights",
                       .types = {DataType::kF32},
                       .estimate = EstimateNarrowGemm,
                       .compile = CompileNarrowGemm,
                       .bind = BindNarrowGemm,
                       .in_place_input = kResidualInput});
  }
}

}  // namespace strop::simd
