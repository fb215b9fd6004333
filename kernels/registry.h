// Every kernel, listed once. Dispatch, constant folding and the kernel tests all read this list.
#pragma once

#include <string>

#include "kernels/core/kernel.h"

namespace strop {

// Sorted by operator.
absl::Span<const KernelDef> AllKernels();
absl::Span<const KernelDef> KernelsFor(OpId op);
// Null if the operator has none.
const KernelDef* ReferenceKernel(OpId op);

struct EstimatedKernel {
  const KernelDef* def = nullptr;
  double seconds = 0;
};
// For a kernel that hands its work to another. Unsupported if none of the back end's takes it.
absl::StatusOr<EstimatedKernel> QuickestKernel(const Problem& problem, Backend backend,
                                               const Target& target);

// For tests, which plant faulty kernels. It must come before the first look-up.
void AddExtraKernel(const KernelDef& kernel);

// Whether this build has any kernel of the back end.
bool HasBackend(Backend backend);

// The version of the shared library behind a back end, such as "2.6.3" for oneDNN. Empty if the
// back end has no such library, or this build lacks it.
std::string LibraryVersion(Backend backend);

// Caps the instruction set of every back end, for the whole process. oneDNN allows that only before
// its first use, so a different limit after the first model is refused.
absl::Status LimitIsa(absl::string_view isa_name);

}  // namespace strop
