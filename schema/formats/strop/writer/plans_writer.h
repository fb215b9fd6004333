#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "schema/graph/stored_plan.h"

namespace strop {

struct EncodedPlans {
  std::string part;
  // They follow the part, each at the next multiple of kAlignment. No two are equal.
  std::vector<Bytes> packed;
};

// `blob_of` gives a constant's number in the file, if it is there.
EncodedPlans EncodePlans(absl::Span<const StoredPlan> plans,
                         absl::FunctionRef<std::optional<uint32_t>(const Constant&)> blob_of);

}  // namespace strop
