// The CPU that kernels are chosen and compiled for. It is a value, so compiling for another CPU is
// passing another value.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"

#include "kernels/core/features.h"
#include "schema/os/cores.h"
#include "schema/os/processor.h"
#include "schema/support/status.h"

namespace strop {

struct Target {
  Features features = 0;
  CoreKind core = CoreKind::kUsual;
  CacheSizes caches;
  int threads = 1;
  // False for a CPU that is only described. Its kernels can be compiled, but must never run.
  bool is_host = false;

  bool Has(Features wanted) const { return (features & wanted) == wanted; }
  Target WithThreads(int count) const {
    Target target = *this;
    target.threads = count;
    return target;
  }
};

// One row of the list from which --max-isa, --target and stored plans take their names.
struct InstructionSet {
  // As --max-isa spells it.
  absl::string_view name;
  // With all that it builds on.
  Features features = 0;
  // As --target spells it. All CPUs of a class get the same kernels and packed weights, so a stored
  // plan suits them all. Empty if the row before has the class.
  absl::string_view cpu_class;
  // It has the vectors of the class before, and accepts all the stored plans that that one does.
  bool accepts_lesser_plans = false;
};

// Within an architecture, each includes those before it, except that AVX-512 lacks AVX-VNNI.
absl::Span<const InstructionSet> InstructionSets();
// The best one that these features complete. Its name and its class are "scalar" if there is none.
const InstructionSet& InstructionSetOf(Features features);
// The best one that has a class.
const InstructionSet& CpuClassOf(Features features);

std::vector<std::string> IsaNames();
std::vector<std::string> CpuClassNames();

// The features that --max-isa leaves. A name says nothing about other architectures.
absl::StatusOr<Features> FeaturesUpTo(absl::string_view isa_name);

// Any CPU of the class, on one thread.
absl::StatusOr<Target> TargetOfClass(absl::string_view cpu_class);

// This machine as --max-isa limits it, on one thread.
const Target& HostTarget();
// What its CPU has, whatever the limit.
Features DetectedFeatures();
// Whether the CPU reports AVX2 but lacks a feature that usually comes with it, such as FMA.
bool HasIncompleteAvx2();

// The part of LimitIsa (kernels/registry.h) that knows no back end. `limit_libraries` caps the
// libraries that detect the CPU for themselves, and returns false if it is too late for that.
absl::Status LimitHostFeatures(Features allowed, bool (*limit_libraries)(Features allowed));

}  // namespace strop
