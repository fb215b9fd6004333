// Classes of CPU, within which Strop's own kernels choose and pack alike.
#pragma once

#include "absl/types/span.h"

#include "kernels/core/cpu.h"

namespace strop {

struct CpuClass {
  // As --target spells it.
  absl::string_view name;
  Isa isa = Isa::kBaseline;
  // The widest vector unit of the simd back end.
  absl::string_view microkernels;
  // A class that differs only in integer products, so that its plans will do here too.
  absl::string_view lesser;
};

absl::Span<const CpuClass> CpuClasses();
// Under the limit. A CPU without a vector unit has a class that is not in the list.
const CpuClass& ThisCpuClass();

struct AssumedCpu {
  // If set, kernels are estimated and prepared as that class would, and must never run.
  const CpuClass* foreign = nullptr;
  // What SplitsWidestVectors() is to say.
  bool splits_vectors = false;
};

// Makes this thread plan for another CPU than the one that it runs on.
class CpuScope {
 public:
  explicit CpuScope(const AssumedCpu& cpu);
  ~CpuScope();
  CpuScope(const CpuScope&) = delete;
  CpuScope& operator=(const CpuScope&) = delete;

  // Both are null outside any scope.
  static const AssumedCpu* Assumed();
  static const CpuClass* Foreign();

 private:
  AssumedCpu cpu_;
  const AssumedCpu* outer_;
};

}  // namespace strop
