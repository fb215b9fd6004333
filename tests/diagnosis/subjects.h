#pragma once

#include "runtime/diagnosis/subject.h"
#include "tests/support/test_graph.h"

namespace strop {

// The graph, saved and loaded as an app would load it, with its samples for inputs. The graph must
// outlive the subject.
Subject SubjectFor(TestGraph& graph, const Settings& settings = {},
                   const Pass* extra_pass = nullptr);

}  // namespace strop
