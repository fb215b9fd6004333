// Memory planning: arena offsets and in-place reuse.
#include "runtime/memory_plan.h"

#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

bool KeepsApart(const std::vector<Lifetime>& blocks, const ArenaOffsets& arena) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (arena.offsets[i] % kAlignment != 0 || arena.offsets[i] + blocks[i].size > arena.total) {
      return false;
    }
    for (size_t j = 0; j < i; ++j) {
      const bool together = blocks[i].first <= blocks[j].last && blocks[j].first <= blocks[i].last;
      const bool apart = arena.offsets[i] + blocks[i].size <= arena.offsets[j] ||
                         arena.offsets[j] + blocks[j].size <= arena.offsets[i];
      if (together && !apart && blocks[i].size * blocks[j].size != 0) return false;
    }
  }
  return true;
}

TEST(AssignArenaOffsets, NeverOverlapsBlocksThatAreAliveTogether) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    // The first has so many live blocks that it takes the step-by-step allocator.
    const bool is_crowded = seed == 0;
    std::vector<Lifetime> blocks(is_crowded ? 1200 : random.Int(1, 80));
    for (Lifetime& block : blocks) {
      block.size = random.Chance(0.1) ? 0 : random.Int(0, 2000);
      block.first = static_cast<int>(random.Int(0, 200));
      block.last = block.first +
                   static_cast<int>(random.Int(0, is_crowded || random.Chance(0.1) ? 200 : 10));
    }
    const ArenaOffsets arena = AssignArenaOffsets(blocks);
    EXPECT_LT(arena.total, 1.3 * MostBytesAlive(blocks));
    ASSERT_TRUE(KeepsApart(blocks, arena)) << "seed " << seed;

    const Stacking stacking(blocks, arena);
    ArenaOffsets again = arena;
    std::vector<uint64_t> sizes;
    sizes.reserve(blocks.size());
    for (const Lifetime& block : blocks) sizes.push_back(block.size);
    stacking.Place(sizes, again);
    EXPECT_LE(again.total, arena.total);
    for (size_t i = 0; i < blocks.size(); ++i) sizes[i] = blocks[i].size = random.Int(0, 3) * 700;
    stacking.Place(sizes, again);
    ASSERT_TRUE(KeepsApart(blocks, again)) << "seed " << seed << ", at other sizes";
  }
}

TEST(AssignArenaOffsets, AChainNeedsRoomForTwo) {
  std::vector<Lifetime> chain;
  chain.reserve(300);
  for (int step = 0; step < 300; ++step) chain.push_back({640, step, step + 1});
  EXPECT_EQ(AssignArenaOffsets(chain).total, 2 * 640);
}

TEST(AssignArenaOffsets, ReachesTheBoundWhereLargestFirstDoesNot) {
  // The two large ones would both start at 0, and leave the small ones no room beside each other.
  const std::vector<Lifetime> chain = {{192, 0, 1}, {128, 1, 2}, {128, 2, 3}, {192, 3, 4}};
  EXPECT_EQ(MostBytesAlive(chain), 320);
  EXPECT_EQ(AssignArenaOffsets(chain).total, 320);
}

class Arena : public testing::Test, public TestGraph {
 protected:
  size_t BytesFor(Value* output) {
    Output(output);
    Executor executor(Compile(graph(), {.backend = Backend::kEigen}));
    EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), Must(Interpret(graph(), samples()))));
    return Must(executor.DescribePlan()).arena_bytes;
  }
};

TEST_F(Arena, ElementwiseStepsAndViewsWorkInPlace) {
  Value* y = Op("Reshape", {Op("Exp", {Input({16, 16})}), Ints({256})});
  EXPECT_EQ(BytesFor(Op("Neg", {Op("Sqrt", {y})})), 1024);
}

TEST_F(Arena, AValueThatIsStillReadIsNotOverwritten) {
  Value* y = Op("Exp", {Input({16, 16})});
  Value* view = Op("Reshape", {y, Ints({1, 16, 16})});
  EXPECT_EQ(BytesFor(Op("Sub", {Op("Sqrt", {y}), view})), 2048);
}

TEST_F(Arena, AGemmAccumulatesIntoItsResidual) {
  Value* x = Input({16, 16});
  EXPECT_EQ(BytesFor(Op("MatMul", {x, Weights({16, 16}), nullptr, Op("Exp", {x})})), 1024);
}

TEST_F(Arena, ButNotIntoOneThatItAlsoMultiplies) {
  Value* y = Op("Exp", {Input({16, 16})});
  EXPECT_EQ(BytesFor(Op("MatMul", {y, Weights({16, 16}), nullptr, y})), 2048);
}

}  // namespace
}  // namespace strop
