#pragma once

#include <vector>

#include "schema/graph/stored_plan.h"

namespace strop {

// `rest` begins with the plans part, and goes on with the packed weights, which are touched only to
// verify them. Checks the part's structure and every range; whether a plan fits its graph is for
// lowering to say.
absl::StatusOr<std::vector<StoredPlan>> ReadPlans(const Bytes& rest, uint64_t size,
                                                  uint32_t checksum,
                                                  absl::Span<const Constant> blobs,
                                                  bool verifies_weights);

}  // namespace strop
