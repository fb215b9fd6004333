#pragma once

#include <vector>

#include "optimizer/advisor/evidence.h"
#include "runtime/diagnosis/recorder.h"

namespace strop {

// The steps of the plans as one graph, without times. The first plan is where a run begins.
std::vector<PlannedNode> WireNodes(const PlanList& plans);

}  // namespace strop
