#include "kernels/core/cpu_class.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/core/processor.h"

namespace strop {
namespace {

constexpr auto kCpuClasses = std::to_array<CpuClass>({
    {"aarch64", Isa::kBaseline, "neon"},
    {"aarch64-dot", Isa::kBaseline, "neon_dot", "aarch64"},
    {"armhf", Isa::kBaseline, "neon32"},
    {"x86-64", Isa::kBaseline, "sse4"},
    {"x86-64-avx2", Isa::kAvx2, "avx2"},
    {"x86-64-avx512", Isa::kAvx512, "avx512"},
    {"x86-64-avx512-vnni", Isa::kAvx512Vnni, "avx512_vnni", "x86-64-avx512"},
});
constexpr CpuClass kWithoutVectors = {"scalar"};

thread_local const AssumedCpu* assumed_cpu = nullptr;

absl::string_view ThisCpuClassName() {
#if defined(__x86_64__)
  const Isa isa = ActiveIsa();
  if (isa >= Isa::kAvx512) return isa > Isa::kAvx512 ? "x86-64-avx512-vnni" : "x86-64-avx512";
  return isa == Isa::kAvx2 ? "x86-64-avx2" : "x86-64";
#elif defined(__aarch64__)
  return HasArmDotProduct() ? "aarch64-dot" : "aarch64";
#else
  return "armhf";
#endif
}

}  // namespace

absl::Span<const CpuClass> CpuClasses() { return kCpuClasses; }

const CpuClass& ThisCpuClass() {
  if (!HasBaselineVectors()) return kWithoutVectors;
  return *std::ranges::find(kCpuClasses, ThisCpuClassName(), &CpuClass::name);
}

CpuScope::CpuScope(const AssumedCpu& cpu) : cpu_(cpu), outer_(std::exchange(assumed_cpu, &cpu_)) {}

CpuScope::~CpuScope() { assumed_cpu = outer_; }

const AssumedCpu* CpuScope::Assumed() { return assumed_cpu; }

const CpuClass* CpuScope::Foreign() {
  return assumed_cpu != nullptr ? assumed_cpu->foreign : nullptr;
}

}  // namespace strop
