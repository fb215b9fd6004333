#include "kernels/core/target.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"

namespace strop {
namespace {

constexpr Features kUpToAvx2 = feature::kSse4 | feature::kAvx2;
constexpr Features kUpToAvx512 = kUpToAvx2 | feature::kAvx512;
constexpr Features kUpToVnni = kUpToAvx512 | feature::kAvx512Vnni;
constexpr Features kUpToFp16 = feature::kNeon | feature::kNeonFp16;
constexpr Features kUpToDot = kUpToFp16 | feature::kNeonDot;
constexpr Features kUpToI8mm = kUpToDot | feature::kNeonI8mm;

constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {"neon", feature::kNeon, "aarch64"},
    {"neon_fp16", kUpToFp16, "aarch64-fp16", true},
    {"neon_dot", kUpToDot, "aarch64-dot", true},
    {"neon_i8mm", kUpToI8mm, "aarch64-i8mm", true},
    {"neon_bf16", kUpToI8mm | feature::kNeonBf16, "aarch64-bf16", true},
    {"neon", feature::kNeon32, "armhf"},
    {"simd128", feature::kSimd128, "wasm"},
    {"baseline", feature::kSse4, "x86-64"},
    {"avx2", kUpToAvx2, "x86-64-avx2"},
    {"avx_vnni", kUpToAvx2 | feature::kAvxVnni, "x86-64-avx-vnni", true},
    {"avx512", kUpToAvx512, "x86-64-avx512"},
    {"avx512_vnni", kUpToVnni, "x86-64-avx512-vnni", true},
    {"avx512_bf16", kUpToVnni | feature::kAvx512Bf16},
    {"avx512_amx", kUpToVnni | feature::kAvx512Bf16 | feature::kAmx},
});
constexpr InstructionSet kScalar = {"scalar", 0, "scalar"};

// The least vectors of every architecture.
constexpr Features kBaseline =
    feature::kSse4 | feature::kNeon32 | feature::kNeon | feature::kSimd128;

const InstructionSet& BestOf(Features features, bool needs_class) {
  const InstructionSet* best = &kScalar;
  for (const InstructionSet& set : kInstructionSets) {
    if ((features & set.features) == set.features && !(needs_class && set.cpu_class.empty())) {
      best = &set;
    }
  }
  return *best;
}

Features ArchitectureOf(Features features) {
  if ((features & feature::kOfX86) != 0) return feature::kOfX86;
  if ((features & feature::kOfWasm) != 0) return feature::kOfWasm;
  return (features & feature::kOfArm32) != 0 ? feature::kOfArm32 : feature::kOfArm64;
}

}  // namespace

absl::Span<const InstructionSet> InstructionSets() { return kInstructionSets; }

const InstructionSet& InstructionSetOf(Features features) { return BestOf(features, false); }

const InstructionSet& CpuClassOf(Features features) { return BestOf(features, true); }

std::vector<std::string> IsaNames() {
  std::vector<std::string> names = {"baseline"};
  for (const Features architecture : {feature::kOfX86, feature::kOfArm64}) {
    for (const InstructionSet& set : kInstructionSets) {
      if ((set.features & architecture) != 0 && set.name != "baseline")
        names.emplace_back(set.name);
    }
  }
  names.emplace_back("all");
  return names;
}

std::vector<std::string> CpuClassNames() {
  std::vector<std::string> names;
  for (const InstructionSet& set : kInstructionSets) {
    if (!set.cpu_class.empty()) names.emplace_back(set.cpu_class);
  }
  return names;
}

absl::StatusOr<Features> FeaturesUpTo(absl::string_view isa_name) {
  if (isa_name == "all") return feature::kAll;
  if (isa_name == "baseline") return kBaseline;
  const auto* set = std::ranges::find(kInstructionSets, isa_name, &InstructionSet::name);
  if (set == kInstructionSets.end()) {
    return Invalid("the instruction set ", Quoted(isa_name), " is not one of ",
                   absl::StrJoin(IsaNames(), ", "));
  }
  return set->features | ~ArchitectureOf(set->features);
}

absl::StatusOr<Target> TargetOfClass(absl::string_view cpu_class) {
  const auto* set = std::ranges::find(kInstructionSets, cpu_class, &InstructionSet::cpu_class);
  if (cpu_class.empty() || set == kInstructionSets.end()) {
    return Invalid("the class of CPU ", Quoted(cpu_class), " is not one of ",
                   absl::StrJoin(CpuClassNames(), ", "));
  }
  return Target{.features = set->features};
}

}  // namespace strop
