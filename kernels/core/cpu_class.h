// Classes of CPU. Strop's own kernels make the same choices and pack weights alike on all CPUs of a
// class, so a stored plan suits them all.
#pragma once

#include "absl/types/span.h"

#include "kernels/core/cpu.h"

namespace strop {

struct CpuClass {
  // As --target spells it.
  absl::string_view name;
  Isa isa = Isa::kBaseline;
  // The name of the widest microkernel table.
  absl::string_view microkernels;
  // If set, a class that lacks only this one's int8 GEMM, and whose stored plans are accepted too.
  absl::string_view lesser;
};

absl::Span<const CpuClass> CpuClasses();
// The class of this CPU, as limited by --max-isa. One without microkernels gets a class that is not
// in CpuClasses().
const CpuClass& ThisCpuClass();

struct AssumedCpu {
  // If set, kernels are estimated and prepared as that class would, and must never run.
  const CpuClass* foreign = nullptr;
  // What SplitsWidestVectors() returns within the scope.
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
