#pragma once

#include <string>

#include "gmock/gmock.h"

#include "optimizer/passes/optimizer.h"
#include "tests/support/test_graph.h"

namespace strop {

class PassTest : public testing::Test, public TestGraph {
 protected:
  // Chains are off by default, because they would hide what the other passes leave.
  // Makes `value` the last output, optimizes, checks that the numbers stay, and lists the
  // operators.
  std::string Optimized(Value* value, const OptimizerOptions& options = {
                                          .disabled_passes = {"fuse-elementwise"}}) {
    Output(value);
    const std::vector<Tensor> before = Must(Interpret(graph(), samples()));
    report_ = Must(Optimize(graph(), options));
    EXPECT_TRUE(AllNear(Must(Interpret(graph(), samples())), before));
    return OpsOf(graph());
  }

  // All of the pass's reasons for declining.
  std::string Declined(const std::string& pass) const {
    std::string reasons;
    for (const PassReport& report : report_.passes) {
      if (report.name != pass) continue;
      for (const DeclinedRewrite& declined : report.declined) reasons += declined.reason + "\n";
    }
    return reasons;
  }

  OptimizerReport report_;
};

}  // namespace strop
