#include <string>

#include "gtest/gtest.h"

#include "kernels/microkernels/dispatch.h"
#include "kernels/microkernels/list.h"

namespace strop::simd {
namespace {

// Each table's name and lanes, and the largest NR of its float32, int16, int8, f16 and bf16
// GEMMs.
std::string Tiles(absl::string_view cpu_class) {
  std::string text;
  for (const MicrokernelTable& ukernels : MicrokernelTables(*TargetOfClass(cpu_class))) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", ukernels.name, " ", ukernels.lanes, " ",
                    ukernels.gemm_f32.max_nr_vectors, ukernels.gemm_int16.max_nr_vectors,
                    ukernels.gemm_int8.max_nr_vectors, ukernels.gemm_f16.max_nr_vectors,
                    ukernels.gemm_bf16.max_nr_vectors);
  }
  return text;
}

// Stored plans hold weights that were packed for these.
TEST(MicrokernelList, GivesEveryClassOfCpuItsTiles) {
  EXPECT_EQ(Tiles("x86-64"), "sse4 4 22000");
  EXPECT_EQ(Tiles("x86-64-avx2"), "avx2 8 32000, sse4 4 22000");
  EXPECT_EQ(Tiles("x86-64-avx-vnni"), "avx_vnni 8 32200, sse4 4 22000");
  EXPECT_EQ(Tiles("x86-64-avx512"), "avx512 16 44000, avx2 8 32000, sse4 4 22000");
  EXPECT_EQ(Tiles("x86-64-avx512-vnni"), "avx512_vnni 16 44400, avx2 8 32000, sse4 4 22000");
  EXPECT_EQ(Tiles("aarch64"), "neon 4 40400");
  EXPECT_EQ(Tiles("aarch64-fp16"), "neon_fp16 4 40440");
  EXPECT_EQ(Tiles("aarch64-dot"), "neon_dot 4 40440");
  EXPECT_EQ(Tiles("aarch64-i8mm"), "neon_i8mm 4 40440");
  EXPECT_EQ(Tiles("aarch64-bf16"), "neon_bf16 4 40444");
  EXPECT_EQ(Tiles("armhf"), "neon 4 20200");
  EXPECT_EQ(Tiles("wasm"), "simd128 4 22000");
}

TEST(MicrokernelList, HasNoRowThatDispatchCannotReach) {
#define STROP_GEMM_ROW(isa, features, type, ...) isa::k##type##Row,
  for (const GemmRow& row : {STROP_GEMM_ROWS(STROP_GEMM_ROW)}) {
    bool is_reached = false;
    for (const InstructionSet& set : InstructionSets()) {
      const Target target{.features = set.features};
      is_reached |= target.Has(row.features) && WidestMicrokernels(target).lanes == row.lanes;
    }
    EXPECT_TRUE(is_reached) << row.name;
  }
#undef STROP_GEMM_ROW
}

TEST(MicrokernelList, HasCodeOnlyForWhatThisCpuCanRun) {
  if (!HasMicrokernels()) GTEST_SKIP();
  const Target detected{.features = DetectedFeatures()};
  for (const InstructionSet& set : InstructionSets()) {
    const MicrokernelTable& ukernels =
        WidestMicrokernels({.features = set.features, .is_host = true});
    EXPECT_NE(ukernels.winograd4.weights, nullptr) << set.name;
    if (ukernels.lanes > WidestMicrokernels(detected).lanes ||
        (set.features & detected.features) == 0) {
      EXPECT_EQ(ukernels.activate, nullptr) << set.name;
      EXPECT_EQ(ukernels.gemm_f32.run, nullptr) << set.name;
    }
    if (WidestMicrokernels(detected).gemm_int8.max_nr_vectors == 0) {
      EXPECT_EQ(ukernels.gemm_int8.run, nullptr) << set.name;
    }
  }
}

// Its name has it run under every limit on the instruction set.
TEST(MicrokernelList, PacksAlikeForEveryCpuThatIsOnlyDescribed) {
  if (!HasMicrokernels()) GTEST_SKIP();
  const auto narrowest = WidestMicrokernels({.is_host = true}).winograd4.weights;
  for (const InstructionSet& set : InstructionSets()) {
    EXPECT_EQ(WidestMicrokernels({.features = set.features}).winograd4.weights, narrowest)
        << set.name;
  }
}

TEST(MicrokernelList, HasCodeForEveryRowOfTheHost_simd) {
  if (!HasMicrokernels()) GTEST_SKIP();
  for (const MicrokernelTable& ukernels : MicrokernelTables(HostTarget())) {
    EXPECT_NE(ukernels.activate, nullptr) << ukernels.name;
    for (const auto& gemm : {ukernels.gemm_f32, ukernels.gemm_int16, ukernels.gemm_int8,
                             ukernels.gemm_f16, ukernels.gemm_bf16}) {
      EXPECT_EQ(gemm.run != nullptr, gemm.max_nr_vectors > 0) << ukernels.name;
    }
    for (const DepthwiseMicrokernel& depthwise : ukernels.depthwise) {
      EXPECT_EQ(depthwise.run != nullptr, depthwise.channels > 0) << ukernels.name;
    }
  }
}

}  // namespace
}  // namespace strop::simd
