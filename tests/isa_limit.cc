// Runs a test program as a lesser CPU would, if STROP_TEST_MAX_ISA names one.
#include <cstdlib>

#include "kernels/core/target.h"
#include "kernels/registry.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

class IsaLimit : public testing::Environment {
 public:
  void SetUp() override {
    const char* name = std::getenv("STROP_TEST_MAX_ISA");  // NOLINT(concurrency-mt-unsafe)
    if (name == nullptr) return;
    ASSERT_TRUE(Succeeds(LimitIsa(name)));
    for (const InstructionSet& set : InstructionSets()) {
      if (set.name == name && HostTarget().Has(set.features)) return;
    }
    if (absl::string_view(name) != "baseline") GTEST_SKIP() << "this CPU lacks " << name;
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as GoogleTest registers its tests.
const testing::Environment* const kIsaLimit = testing::AddGlobalTestEnvironment(new IsaLimit);

}  // namespace
}  // namespace strop
