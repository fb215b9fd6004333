#pragma once

#include "runtime/diagnosis/profiled_model.h"
#include "tests/support/test_graph.h"

namespace strop {

// The graph, saved and loaded as an app would load it, with its samples for inputs. The graph must
// outlive the profiled model.
ProfiledModel ProfiledModelFor(TestGraph& graph, const Settings& settings = {},
                               const Pass* extra_pass = nullptr);

}  // namespace strop
