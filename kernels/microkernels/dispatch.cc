#include "kernels/microkernels/dispatch.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/core/cost.h"
#include "kernels/core/cpu_class.h"
#include "kernels/core/processor.h"
#include "schema/support/family.h"

namespace strop::simd {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define STROP_DECLARE_ISA(name)                     \
  namespace name {                                  \
  void AddMicrokernels(MicrokernelTable& ukernels); \
  void AddGemmInt8(MicrokernelTable& ukernels);     \
  }
// NOLINTEND(bugprone-macro-parentheses)
STROP_DECLARE_ISA(sse4)
STROP_DECLARE_ISA(avx2)
STROP_DECLARE_ISA(avx512)
STROP_DECLARE_ISA(avx512_vnni)
STROP_DECLARE_ISA(neon)
STROP_DECLARE_ISA(neon_dot)

namespace {

std::vector<MicrokernelTable> FindTables([[maybe_unused]] Isa isa) {
  [[maybe_unused]] constexpr bool kHasIntegers = IsLinked("simd/quantized_products");
  std::vector<MicrokernelTable> tables;
  [[maybe_unused]] const auto add = [&](const char* name) -> MicrokernelTable& {
    return tables.emplace_back(MicrokernelTable{.name = name});
  };
#if defined(__x86_64__)
  if (isa >= Isa::kAvx512)
    avx512::AddMicrokernels(add(isa > Isa::kAvx512 ? "avx512_vnni" : "avx512"));
  if (kHasIntegers && isa >= Isa::kAvx512Vnni) avx512_vnni::AddGemmInt8(tables.back());
  if (isa >= Isa::kAvx2) avx2::AddMicrokernels(add("avx2"));
  sse4::AddMicrokernels(add("sse4"));
#elif defined(__aarch64__)
  neon::AddMicrokernels(add(HasArmDotProduct() ? "neon_dot" : "neon"));
  if (kHasIntegers && HasArmDotProduct()) neon_dot::AddGemmInt8(tables.back());
#elif defined(__arm__)
  neon::AddMicrokernels(add("neon"));
#endif
  return tables;
}

// The part of a table that decides which kernel is chosen and how weights are packed. It repeats
// what per_isa/ sets, so that plans can be made for a CPU whose code this build lacks.
struct TableNumbers {
  const char* name;
  // The name of the next narrower table on such a CPU, if any.
  absl::string_view narrower;
  int lanes;
  int float_vectors;
  int integer_vectors;
  float int16_rate;
  // 0 if there is no int8 GEMM.
  float byte_rate = 0;
};

constexpr auto kTableNumbers = std::to_array<TableNumbers>({
    {"sse4", "", 4, 2, 2, 1.5F},
    {"avx2", "sse4", 8, 3, 2, 1.5F},
    {"avx512", "avx2", 16, 4, 4, 1.5F},
    {"avx512_vnni", "avx2", 16, 4, 4, 2, 4},
    {"neon", "", 4, 4, 4, 1},
    {"neon_dot", "", 4, 4, 4, 1, 4},
    {"neon32", "", 4, 2, 2, 1},
});

// Tables for planning for another CPU. Their functions are this CPU's narrowest, and are called
// only to pack weights, which comes out the same at any vector width.
std::vector<MicrokernelTable> DescribeTables(const CpuClass& cpu) {
  std::vector<MicrokernelTable> tables;
  for (absl::string_view name = cpu.microkernels; !name.empty();) {
    const TableNumbers& numbers = *std::ranges::find(kTableNumbers, name, &TableNumbers::name);
    MicrokernelTable& ukernels = tables.emplace_back(FindTables(Isa::kBaseline).back());
    ukernels.name = numbers.name;
    ukernels.lanes = numbers.lanes;
    ukernels.gemm_f32.max_nr_vectors = numbers.float_vectors;
    ukernels.gemm_int16 = {ukernels.gemm_int16.run, numbers.integer_vectors, numbers.int16_rate};
    ukernels.gemm_int8 = {};
    if (numbers.byte_rate > 0) {
      ukernels.gemm_int8 = {ukernels.gemm_int16.run, numbers.integer_vectors, numbers.byte_rate};
    }
    ukernels.gemm_int8_is_signed = name == "neon_dot";
    name = numbers.narrower;
  }
  return tables;
}

absl::Span<const MicrokernelTable> TablesOf(const CpuClass& cpu) {
  static const auto& by_class = *[] {
    auto* lists = new std::vector<std::vector<MicrokernelTable>>;
    for (const CpuClass& each : CpuClasses()) lists->push_back(DescribeTables(each));
    return lists;
  }();
  return by_class[&cpu - CpuClasses().data()];
}

}  // namespace

bool HasMicrokernels() { return HasBaselineVectors(); }

absl::Span<const MicrokernelTable> MicrokernelTables() {
  if (const CpuClass* foreign = CpuScope::Foreign()) return TablesOf(*foreign);
  static const auto& tables = *new std::vector(FindTables(ActiveIsa()));
  return tables;
}

double VectorsPerSecond(const MicrokernelTable& ukernels) {
  const double widest = PeakOperationsPerSecond() / (2 * WidestMicrokernels().lanes);
  if (ukernels.lanes == WidestMicrokernels().lanes) return widest;
  // SSE4, the only narrower table with four lanes, has no FMA.
  return widest * (SplitsWidestVectors() ? 2 : 1) * (ukernels.lanes == 4 ? 0.6 : 0.98);
}

}  // namespace strop::simd
