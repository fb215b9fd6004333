// Attention fusion: the patterns that exporters write, and near misses.
#include "schema/ops/attention.h"

#include <limits>

#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

class FuseAttention : public PassTest {
 protected:
  Value* Swapped(Value* x) { return Transpose(x, {0, 1, 3, 2}); }
  Value* Scores() { return Op("MatMul", {Input({2, 3, 4, 5}), Swapped(Input({2, 3, 4, 5}))}); }
  Value* Attend(Value* scores) {
    return Op("MatMul", {Op("Softmax", {scores}), Input({2, 3, 4, 6})});
  }
  // The second batch attends to nothing.
  Value* Keeps() {
    return InputWith(TensorOf(DataType::kBool, {2, 1, 1, 4}, {1, 0, 1, 1, 0, 0, 0, 0}));
  }
  Value* Triangle(int64_t diagonal) {
    Value* ones = Fixed(TensorOf(DataType::kBool, {4, 4}, std::vector<double>(16, 1)));
    return Op("Trilu", {ones, Fixed(Int64s({}, {diagonal}))}, {{"upper", 0}});
  }
  const AttentionParams& LastParams() {
    return graph().nodes().back().params.Get<AttentionParams>();
  }
};

TEST_F(FuseAttention, WithTheScaleOnTheScoresAndAnAddedMask) {
  Value* scaled = Op("Div", {Scores(), Scalar(4)});
  EXPECT_EQ(Optimized(Attend(Op("Add", {Input({2, 1, 1, 4}), scaled}))), "Attention");
  EXPECT_EQ(LastParams().scale, 0.25);
}

TEST_F(FuseAttention, WithTheScaleOnQueriesAndKeys) {
  Value* q = Op("Mul", {Input({2, 3, 4, 5}), Scalar(0.5)});
  Value* k = Op("Mul", {Swapped(Input({2, 3, 4, 5})), Scalar(0.25)});
  EXPECT_EQ(Optimized(Attend(Op("MatMul", {q, k}))), "Attention");
  EXPECT_EQ(LastParams().query_scale, 0.125);
}

TEST_F(FuseAttention, WithAScaleKnownOnlyAtRunTime) {
  Value* scale = InputWith(Floats({}, {3}));
  EXPECT_EQ(Optimized(Attend(Op("Div", {Scores(), scale}))), "Div Attention");
}

TEST_F(FuseAttention, WithAWhereAfterTheRootOfADynamicHeadSize) {
  Value* q = DynamicInput({2, 3, 4, -5});
  Value* size = Op("Gather", {Op("Shape", {q}), Fixed(Int64s({}, {-1}))});
  size = Op("Cast", {size}, {{"to", static_cast<int64_t>(DataType::kF32)}});
  Value* scaled = Op("Div", {Op("MatMul", {q, Swapped(q)}), Op("Pow", {size, Scalar(0.5)})});
  EXPECT_THAT(Optimized(Attend(Op("Where", {Keeps(), scaled, Scalar(-1e9)}))),
              testing::EndsWith("Attention"));
}

TEST_F(FuseAttention, WithAWhereThatHidesAWholeRow) {
  EXPECT_EQ(Optimized(Attend(Op("Where", {Keeps(), Scores(), Scalar(-1e4)}))), "Where Attention");
}

TEST_F(FuseAttention, WithTwoMasks) {
  Value* causal = Op("Where", {Triangle(0), Scores(), Scalar(-3e38)});
  EXPECT_EQ(Optimized(Attend(Op("Add", {causal, Input({2, 1, 1, 4})}))), "Add Attention");
}

TEST_F(FuseAttention, WithPyTorchsGuardAgainstEmptyRows) {
  Value* mask = Op("Where", {Keeps(), Scalar(0), Scalar(kMinusInfinity)});
  Value* p = Op("Softmax", {Op("Add", {Scores(), mask})});
  p = Op("Where", {Op("IsNaN", {p}), Scalar(0), p});
  EXPECT_EQ(Optimized(Op("MatMul", {p, Input({2, 3, 4, 6})})), "Where Attention");
  EXPECT_TRUE(LastParams().clears_nan);
}

TEST_F(FuseAttention, CausalFromAConstant) {
  EXPECT_EQ(Optimized(Attend(Op("Where", {Triangle(0), Scores(), Scalar(-1e9)}))), "Attention");
  EXPECT_TRUE(LastParams().causal);
}

TEST_F(FuseAttention, NotCausalOneDiagonalFurther) {
  EXPECT_EQ(Optimized(Attend(Op("Where", {Triangle(1), Scores(), Scalar(-1e9)}))), "Attention");
  EXPECT_FALSE(LastParams().causal);
}

TEST_F(FuseAttention, CausalAtAnyLengthFromPyTorchsNewerExporter) {
  Value* x = DynamicInput({-2, 3, -4, 5});
  Value* length = Op("Shape", {x}, {{"start", 2}, {"end", 3}});
  const auto join = [&](std::vector<Value*> parts) {
    return Op("Concat", std::move(parts), {{"axis", 0}});
  };
  Value* flat = Transpose(Op("Reshape", {x, join({Ints({-1}), length, Ints({5})})}), {0, 2, 1});
  Value* k = Op("Reshape", {flat, join({Op("Shape", {x}, {{"end", 2}}), Ints({5}), length})});
  Value* lower = Op("Trilu", {Op("Expand", {Scalar(1), join({length, length})})}, {{"upper", 0}});
  Value* mask = Op("Where", {Op("Equal", {lower, Scalar(0)}), Scalar(kMinusInfinity), Scalar(0)});
  Value* p = Op("Softmax", {Op("Add", {Op("MatMul", {x, k}), mask})});
  EXPECT_EQ(Optimized(Op("MatMul", {p, x})), "Attention");
  EXPECT_TRUE(LastParams().causal);
}

TEST_F(FuseAttention, WithACacheOfKeysAndValuesSharedByAllHeads) {
  const auto cached = [&] {
    Value* all = Op("Concat", {DynamicInput({2, 1, -6, 5}), Input({2, 1, 1, 5})}, {{"axis", 2}});
    Output(all);
    return all;
  };
  Value* p = Op("Softmax", {Op("MatMul", {Input({2, 3, 1, 5}), Swapped(cached())})});
  EXPECT_EQ(Optimized(Op("MatMul", {p, cached()})), "Concat Concat Attention");
}

TEST_F(FuseAttention, WithAMaskThatAddsBatches) {
  Value* x = DynamicInput({-1, 1, 4, 5});
  Value* scores = Op("Add", {Op("MatMul", {x, Swapped(x)}), DynamicInput({-3, 1, 1, 4})});
  EXPECT_EQ(Optimized(Op("MatMul", {Op("Softmax", {scores}), x})), "Attention");
}

TEST_F(FuseAttention, WithAMaskThatAddsQueries) {
  Value* scores = Op("MatMul", {DynamicInput({2, 3, -1, 5}), Swapped(Input({2, 3, 4, 5}))});
  EXPECT_EQ(Optimized(Attend(Op("Add", {scores, DynamicInput({-4, 4})}))), "Attention");
}

TEST_F(FuseAttention, WithAMaskThatAddsKeys) {
  Value* scores = Op("MatMul", {Input({2, 3, 4, 5}), Swapped(DynamicInput({2, 3, -1, 5}))});
  EXPECT_EQ(Optimized(Attend(Op("Add", {scores, Input({4, 4})}))), "Attention");
}

TEST_F(FuseAttention, WithAFactorThatKeepsTheGemmFinite) {
  Value* huge = InputWith(Floats({2, 1}, {2e19, -2e19}));
  Value* q = Op("Mul", {huge, Scalar(0.25)});
  Value* p = Op("Softmax", {Op("MatMul", {q, Transpose(huge, {1, 0})})});
  EXPECT_EQ(Optimized(Op("MatMul", {p, Input({2, 3})})), "Attention");
}

TEST_F(FuseAttention, TakesTheTransposesThatSplitAndJoinHeads) {
  Value* q = Transpose(DynamicInput({-2, -4, 3, 5}), {0, 2, 1, 3});
  Value* k = Transpose(DynamicInput({-2, -7, 3, 5}), {0, 2, 3, 1});
  Value* v = Transpose(DynamicInput({-2, -7, 1, 6}), {0, 2, 1, 3});
  Value* y = Op("MatMul", {Op("Softmax", {Op("MatMul", {q, k})}), v});
  EXPECT_EQ(Optimized(Transpose(y, {0, 2, 1, 3})), "Attention");
}

TEST_F(FuseAttention, LeavesOtherTransposesAndOneWhoseInputIsAnOutput) {
  Value* q = Transpose(Input({3, 2, 4, 5}), {1, 0, 2, 3});
  Value* y = Attend(Op("MatMul", {q, Swapped(Input({2, 3, 4, 5}))}));
  Output(y);
  EXPECT_EQ(Optimized(Transpose(y, {0, 2, 1, 3})), "Transpose Attention Transpose");
  EXPECT_THAT(Declined("interleave-heads"), HasSubstr("also an output"));
}

TEST_F(FuseAttention, WithAFillingThatCounts) {
  EXPECT_EQ(Optimized(Attend(Op("Where", {Keeps(), Scores(), Scalar(-2)}))), "Where Attention");
}

TEST_F(FuseAttention, WithASoftcap) {
  Value* capped = Op("Tanh", {Op("Div", {Op("Mul", {Scores(), Scalar(0.5)}), Scalar(4)})});
  EXPECT_EQ(Optimized(Attend(Op("Add", {Op("Mul", {capped, Scalar(4)}), Input({4, 4})}))),
            "Attention");
  EXPECT_EQ(LastParams().scale, 0.5);
  EXPECT_EQ(LastParams().softcap, 4);
}

TEST_F(FuseAttention, NotWithASoftcapAfterTheMask) {
  Value* capped = Op("Tanh", {Op("Add", {Scores(), Input({4, 4})})});
  EXPECT_THAT(Optimized(Attend(capped)), Not(HasSubstr("Attention")));
}

TEST_F(FuseAttention, WithHeadsInTheBatchExceptForTheMask) {
  Value* x = DynamicInput({-2, 3, -4, 5});
  Value* cache = DynamicInput({-2, 3, -7, 5});
  const auto size = [&](Value* of, int64_t axis) {
    return Op("Shape", {of}, {{"start", axis}, {"end", axis + 1}});
  };
  const auto reshaped = [&](Value* value, std::vector<Value*> sizes) {
    return Op("Reshape", {value, Op("Concat", std::move(sizes), {{"axis", 0}})});
  };
  Value* all = Op("Mul", {size(x, 0), Ints({3})});
  Value* q = reshaped(x, {all, size(x, 2), Ints({5})});
  Value* kv = reshaped(cache, {all, size(cache, 2), Ints({5})});
  Value* scores = Op("MatMul", {q, Transpose(kv, {0, 2, 1})});
  scores = reshaped(scores, {size(x, 0), Ints({3}), size(x, 2), size(cache, 2)});
  scores = Op("Add", {scores, DynamicInput({-2, 1, -4, -7})});
  scores = reshaped(scores, {all, size(x, 2), size(cache, 2)});
  const std::string ops = Optimized(Op("MatMul", {Op("Softmax", {scores}), kv}));
  EXPECT_THAT(ops, testing::EndsWith("Attention Reshape"));
  EXPECT_THAT(ops, Not(HasSubstr("Transpose")));
}

class FuseStackedAttention : public FuseAttention {
 protected:
  // Two heads of keys, each with six rows of queries.
  Value* MaskedAs(const Dims& shape, const Dims& mask) {
    Value* scores = Op("MatMul", {Input({1, 2, 6, 5}), Swapped(Input({1, 2, 4, 5}))});
    scores = Op("Add", {Op("Reshape", {scores, Ints(shape)}), Input(mask)});
    scores = Op("Reshape", {scores, Ints({1, 2, 6, 4})});
    return Op("MatMul", {Op("Softmax", {scores}), Swapped(Input({1, 2, 7, 4}))});
  }
};

TEST_F(FuseStackedAttention, WithAGroupAlongTheQueries) {
  EXPECT_EQ(Optimized(MaskedAs({2, 3, 2, 4}, {2, 4})), "Reshape Reshape Reshape Attention Reshape");
}

TEST_F(FuseStackedAttention, NotIfTheMaskRunsAcrossHeads) {
  EXPECT_THAT(Optimized(MaskedAs({3, 4, 4}, {4, 4})), Not(HasSubstr("Attention")));
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("regroup"));
}

class ReadCacheInPlace : public FuseAttention {
 protected:
  // Two heads become six. `axis` is 2 for repeat_kv, and 1 if all heads follow one another.
  Value* Repeated(Value* x, int64_t axis = 2) {
    x = Op("Unsqueeze", {x, Ints({axis})});
    x = Op("Expand", {x, Ints({1, axis == 1 ? 3 : 1, axis == 2 ? 3 : 1, 1, 1})});
    return Op("Reshape", {x, Ints({1, 6, -1, 5})});
  }
  Value* Cache() {
    Value* all = Op("Concat", {DynamicInput({1, 2, -6, 5}), Input({1, 2, 1, 5})}, {{"axis", 2}});
    Output(all);
    return all;
  }
  Value* AttendTo(Value* transposed_keys, Value* v) {
    Value* scores = Op("MatMul", {Input({1, 6, 1, 5}), Op("Mul", {transposed_keys, Scalar(0.5)})});
    return Op("MatMul", {Op("Softmax", {scores}), v});
  }
};

TEST_F(ReadCacheInPlace, GroupsRepeatedHeads) {
  EXPECT_EQ(Optimized(AttendTo(Swapped(Repeated(Cache())), Repeated(Cache()))),
            "Concat Concat Attention");
  EXPECT_TRUE(LastParams().grouped);
}

TEST_F(ReadCacheInPlace, GroupsHeadsWhoseLengthComesFromTheMask) {
  Value* length = Op("Shape", {DynamicInput({-7})});
  const auto repeated = [&] {
    const auto sizes = [&](const Dims& leading) {
      return Op("Concat", {Ints(leading), length, Ints({5})}, {{"axis", 0}});
    };
    Value* x = Op("Expand", {Op("Unsqueeze", {Cache(), Ints({2})}), sizes({1, 2, 3})});
    return Op("Reshape", {x, sizes({1, 6})});
  };
  EXPECT_EQ(Optimized(AttendTo(Swapped(repeated()), repeated())), "Concat Concat Attention");
}

TEST_F(ReadCacheInPlace, RegroupsAnAttentionThatIsGroupedAlready) {
  Value* q = DynamicInput({1, -6, 1, 5});
  EXPECT_EQ(
      Optimized(Op("Attention", {q, Repeated(Cache()), Repeated(Cache())}, {{"grouped", true}})),
      "Concat Concat Attention");
}

TEST_F(ReadCacheInPlace, GroupsGatheredHeads) {
  const auto gathered = [&] {
    return Op("Gather", {Cache(), Ints({0, 0, 0, 1, 1, 1})}, {{"axis", 1}});
  };
  EXPECT_EQ(Optimized(AttendTo(Swapped(gathered()), gathered())), "Concat Concat Attention");
}

TEST_F(ReadCacheInPlace, NotHeadsThatAlternate) {
  Value* k = Op("Gather", {Cache(), Ints({0, 1, 0, 1, 0, 1})}, {{"axis", 1}});
  Output(AttendTo(Swapped(k), Repeated(Cache())));
  const std::string ops = Optimized(AttendTo(Swapped(Repeated(Cache())), Repeated(Cache(), 1)));
  EXPECT_THAT(ops, HasSubstr("Gather"));
  for (const Node& node : graph().nodes()) {
    EXPECT_FALSE(node.Is(op::kAttention) && node.params.Get<AttentionParams>().grouped);
  }
}

TEST_F(ReadCacheInPlace, TakesATransposedCache) {
  Value* k = Op("Concat", {Input({1, 6, 5, 8}), Input({1, 6, 5, 1})}, {{"axis", 3}});
  EXPECT_EQ(Optimized(AttendTo(k, Swapped(Input({1, 6, 7, 9})))), "Concat Attention");
  EXPECT_EQ(LastParams().transposed, 6);
}

TEST_F(ReadCacheInPlace, TransposesKeysThatWereJustComputed) {
  EXPECT_EQ(Optimized(AttendTo(Op("Exp", {Input({1, 6, 5, 9})}), Input({1, 6, 9, 7}))),
            "Exp Transpose Attention");
}

TEST_F(FuseAttention, NotWithThreeAddedMasks) {
  Value* scores = Scores();
  for (int i = 0; i < 3; ++i) scores = Op("Add", {scores, Input({4, 4})});
  EXPECT_THAT(Optimized(Attend(scores)), Not(HasSubstr("Attention")));
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("more than two masks"));
}

TEST_F(FuseAttention, NotWithAWhereAfterAScaleKnownOnlyAtRunTime) {
  Value* scaled = Op("Div", {Scores(), InputWith(Floats({}, {0}))});
  EXPECT_THAT(Optimized(Attend(Op("Where", {Keeps(), scaled, Scalar(-1e9)}))),
              Not(HasSubstr("Attention")));
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("only at run time"));
}

TEST_F(FuseAttention, NotWithANegativeScale) {
  EXPECT_THAT(Optimized(Attend(Op("Mul", {Scores(), Scalar(-2)}))), Not(HasSubstr("Attention")));
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("not a positive number"));
}

TEST_F(FuseAttention, NotAlongTheQueries) {
  Value* p = Op("Softmax", {Scores()}, {{"axis", 2}});
  EXPECT_EQ(Optimized(Op("MatMul", {p, Input({2, 3, 4, 6})})), "Transpose MatMul Softmax MatMul");
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("along the keys"));
}

TEST_F(FuseAttention, NotIfTheWeightsAreAnOutput) {
  Value* p = Op("Softmax", {Scores()});
  Output(p);
  EXPECT_EQ(Optimized(Op("MatMul", {p, Input({2, 3, 4, 6})})), "Transpose MatMul Softmax MatMul");
  EXPECT_THAT(Declined("fuse-attention"), HasSubstr("also an output"));
}

}  // namespace
}  // namespace strop
