#include "kernels/microkernels/dispatch.h"

#include <array>
#include <numeric>
#include <vector>

#include "kernels/core/cost.h"
#include "kernels/microkernels/list.h"
#include "schema/support/family.h"

namespace strop::simd {
namespace {

// The features for which per_isa/ is compiled.
#if defined(__x86_64__)
constexpr Features kBuiltFeatures = feature::kOfX86;
#elif defined(__aarch64__)
constexpr Features kBuiltFeatures = feature::kOfArm64;
#elif defined(__arm__)
constexpr Features kBuiltFeatures = feature::kOfArm32;
#elif defined(__wasm__)
constexpr Features kBuiltFeatures = feature::kOfWasm;
#else
constexpr Features kBuiltFeatures = 0;
#endif

constexpr bool Includes(Features all, Features some) { return (all & some) == some; }

template <typename Row, typename Argument>
struct ListEntry {
  Row row;
  // Null if this build lacks the code. The program then never mentions it, so the linker drops it.
  void (*function)(Argument argument);
};

consteval ListEntry<TableRow, MicrokernelTable&> EntryOf(TableRow row,
                                                         void (*add)(MicrokernelTable&)) {
  return {row, Includes(kBuiltFeatures, row.features) ? add : nullptr};
}

consteval ListEntry<GemmRow, const GemmBlock&> EntryOf(GemmRow row, void (*run)(const GemmBlock&)) {
  const bool is_called = row.type == GemmType::kF32
                             ? IsLinked("simd/products") || IsLinked("simd/winograd") ||
                                   IsLinked("simd/winograd_1d") || IsLinked("simd/blocks") ||
                                   IsLinked("simd/attention") || IsLinked("simd/recurrent") ||
                                   IsLinked("simd/narrow_weights") ||
                                   IsLinked("simd/squeeze_excite")
                         : row.type == GemmType::kF16
                             ? IsLinked("simd/half_products") || IsLinked("simd/half_winograd")
                         : row.type == GemmType::kBF16 ? IsLinked("simd/half_products")
                                                       : IsLinked("simd/quantized_products");
  const bool is_dynamic = row.type == GemmType::kInt8 &&
                          (IsLinked("simd/dynamic_products") || IsLinked("simd/dynamic_lstm"));
  return {row, (is_called || is_dynamic) && Includes(kBuiltFeatures, row.features) ? run : nullptr};
}

consteval ListEntry<DepthwiseRow, const DepthwiseLine&> EntryOf(DepthwiseRow row,
                                                                void (*run)(const DepthwiseLine&)) {
  const bool is_called = IsLinked(row.type == DepthwiseType::kF32   ? "simd/depthwise"
                                  : row.type == DepthwiseType::kF16 ? "simd/half_products"
                                                                    : "simd/quantized_depthwise");
  const bool is_dynamic = row.type == DepthwiseType::kF32 && IsLinked("simd/dynamic_depthwise");
  return {row, (is_called || is_dynamic) && Includes(kBuiltFeatures, row.features) ? run : nullptr};
}

consteval ListEntry<BlockRow, BlockMicrokernels&> EntryOf(BlockRow row,
                                                          void (*add)(BlockMicrokernels&)) {
  return {row, IsLinked("simd/blocks") && Includes(kBuiltFeatures, row.features) ? add : nullptr};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define STROP_TABLE_ENTRY(isa, ...) EntryOf(isa::kTableRow, isa::AddMicrokernels),
#define STROP_GEMM_ENTRY(isa, features, type, ...) EntryOf(isa::k##type##Row, isa::Gemm##type),
#define STROP_DEPTHWISE_ENTRY(isa, features, type, ...) \
  EntryOf(isa::kDepthwise##type##Row, isa::Depthwise##type),
#define STROP_BLOCK_ENTRY(isa, ...) EntryOf(isa::kBlockRow, isa::AddBlockInt8),
// NOLINTEND(bugprone-macro-parentheses)
constexpr std::array kTableEntries = {STROP_TABLE_ROWS(STROP_TABLE_ENTRY)};
constexpr std::array kGemmEntries = {STROP_GEMM_ROWS(STROP_GEMM_ENTRY)};
constexpr std::array kA55GemmEntries = {STROP_A55_GEMM_ROWS(STROP_GEMM_ENTRY)};
constexpr std::array kDepthwiseEntries = {STROP_DEPTHWISE_ROWS(STROP_DEPTHWISE_ENTRY)};
constexpr std::array kBlockEntries = {STROP_BLOCK_ROWS(STROP_BLOCK_ENTRY)};

// By GemmType.
constexpr std::array kGemmPlaces = {&MicrokernelTable::gemm_f32, &MicrokernelTable::gemm_int16,
                                    &MicrokernelTable::gemm_int8, &MicrokernelTable::gemm_f16,
                                    &MicrokernelTable::gemm_bf16};

bool CanRun(const auto& entry) {
  return entry.function != nullptr && Includes(DetectedFeatures(), entry.row.features);
}

// The features of this CPU's narrowest table, or 0 if it has none.
Features NarrowestFeatures() {
  Features narrowest = 0;
  for (const auto& entry : kTableEntries) {
    if (CanRun(entry)) narrowest = entry.row.features;
  }
  return narrowest;
}

// Wider vectors come with FMA, which rounds otherwise. Plans for a class of CPU must not depend on
// the machine that makes them.
void BorrowWeightTransforms(MicrokernelTable& ukernels) {
  MicrokernelTable narrowest{};
  for (const auto& entry : kTableEntries) {
    if (CanRun(entry)) entry.function(narrowest);
  }
  ukernels.winograd2.weights = narrowest.winograd2.weights;
  ukernels.winograd4.weights = narrowest.winograd4.weights;
}

void AddGemms(absl::Span<const ListEntry<GemmRow, const GemmBlock&>> gemms, Features features,
              Features tables_own, bool is_host, MicrokernelTable& ukernels) {
  for (const auto& gemm : gemms) {
    const GemmRow& row = gemm.row;
    if (row.lanes != ukernels.lanes || !Includes(features, row.features)) continue;
    if (row.features != tables_own) ukernels.name = row.name;
    ukernels.*kGemmPlaces[static_cast<size_t>(row.type)] = {
        is_host && CanRun(gemm) ? gemm.function : nullptr,
        row.max_nr_vectors,
        row.rate,
        row.has_signed_input,
        row.k_group_bytes,
        row.row_multiple};
  }
}

void AddBlocks(Features features, bool is_host, MicrokernelTable& ukernels) {
  for (const auto& entry : kBlockEntries) {
    const BlockRow& row = entry.row;
    if (row.lanes != ukernels.lanes || !Includes(features, row.features)) continue;
    BlockMicrokernels& blocks = ukernels.blocks;
    blocks.name = row.name;
    blocks.panel_vectors = row.panel_vectors;
    blocks.tile_rows = row.tile_rows;
    blocks.most_run_chunks = row.most_run_chunks;
    blocks.rate = row.rate;
    if (is_host && CanRun(entry)) entry.function(blocks);
  }
}

std::vector<MicrokernelTable> TablesWith(Features features, bool is_host) {
  std::vector<MicrokernelTable> tables;
  for (const auto& table : kTableEntries) {
    if (!Includes(features, table.row.features)) continue;
    MicrokernelTable& ukernels =
        tables.emplace_back(MicrokernelTable{table.row.name, table.row.lanes, table.row.speed});
    (is_host && CanRun(table) ? table.function : BorrowWeightTransforms)(ukernels);
    if constexpr (Includes(kBuiltFeatures, feature::kNeonFp16) && IsLinked("simd/halves")) {
      if (is_host && Includes(features & DetectedFeatures(), feature::kNeonFp16)) {
        neon_fp16::AddHalfMicrokernels(ukernels.half);
      }
    }
    if constexpr (Includes(kBuiltFeatures, feature::kNeonFp16) && IsLinked("simd/half_winograd")) {
      if (is_host && Includes(features & DetectedFeatures(), feature::kNeonFp16)) {
        neon_fp16::AddHalfWinograd(ukernels);
      }
    }
    AddGemms(kGemmEntries, features, table.row.features, is_host, ukernels);
    if constexpr (IsLinked("simd/blocks")) AddBlocks(features, is_host, ukernels);
    for (const auto& depthwise : kDepthwiseEntries) {
      const DepthwiseRow& row = depthwise.row;
      if (row.lanes != ukernels.lanes || !Includes(features, row.features)) continue;
      ukernels.depthwise[static_cast<size_t>(row.type)] = {
          is_host && CanRun(depthwise) ? depthwise.function : nullptr, row.channels, row.tap_cost};
    }
  }
  return tables;
}

}  // namespace

const GemmMicrokernel& GemmMicrokernelOf(const MicrokernelTable& ukernels, GemmType gemm_type) {
  return ukernels.*kGemmPlaces[static_cast<size_t>(gemm_type)];
}

int64_t SmallNLanes(const MicrokernelTable& ukernels, int64_t columns, bool is_arm) {
  if (is_arm) return columns < ukernels.lanes ? ukernels.lanes : 1;
  const int64_t common = std::gcd<int64_t>(columns, ukernels.lanes);
  const int64_t vectors = columns / common;
  // Five take the registers of AVX-512.
  const bool fits = vectors == 1 || vectors == 3 || (vectors == 5 && common == 8);
  return fits ? ukernels.lanes / common : 1;
}

bool HasMicrokernels() { return NarrowestFeatures() != 0; }

absl::Span<const MicrokernelTable> MicrokernelTables(const Target& target) {
  struct Choice {
    Features features;
    // For a CPU that is only described, and for the host.
    std::array<std::vector<MicrokernelTable>, 2> tables;
    // Empty unless these are a Cortex-A55's features, which no other in-order core has.
    std::vector<MicrokernelTable> in_order_host;
  };
  // The first serves a target without vectors, so that asking about one is harmless.
  static const auto& choices = *[] {
    auto* all = new std::vector<Choice>(1 + InstructionSets().size());
    for (size_t i = 0; i < all->size(); ++i) {
      Choice& choice = (*all)[i];
      if (i > 0) choice.features = InstructionSets()[i - 1].features;
      for (const bool is_host : {false, true}) {
        choice.tables[is_host ? 1 : 0] =
            TablesWith(i > 0 ? choice.features : NarrowestFeatures(), is_host);
      }
      if ((choice.features & (feature::kNeonDot | feature::kNeonI8mm)) == feature::kNeonDot) {
        choice.in_order_host = choice.tables[1];
        AddGemms(kA55GemmEntries, choice.features, 0, true, choice.in_order_host.front());
      }
    }
    return all;
  }();
  const Choice* best = &choices.back();
  while (!target.Has(best->features)) --best;
  if (target.is_host && target.core == CoreKind::kInOrder && !best->in_order_host.empty()) {
    return best->in_order_host;
  }
  return best->tables[target.is_host ? 1 : 0];
}

double VectorsPerSecond(const MicrokernelTable& ukernels, const Target& target) {
  const int widest_lanes = WidestMicrokernels(target).lanes;
  const double widest = PeakOperationsPerSecond(target) / (2 * widest_lanes);
  if (ukernels.lanes == widest_lanes) return widest;
  return widest * (target.core == CoreKind::kSplitsVectors ? 2 : 1) * ukernels.speed;
}

}  // namespace strop::simd
