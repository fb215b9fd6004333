#include "schema/graph/params.h"

#include <set>

#include "schema/ops/convolution.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/registry.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

struct Corner {
  int32_t x = 3;

  void Describe(Fields& fields) { fields.Add("x", x); }
};

struct Example {
  enum class Mode : uint8_t { kNear, kFar };

  int64_t size = 0;
  float gain = 1;
  std::optional<int64_t> limit;
  Mode mode = Mode::kNear;
  std::vector<std::string> names;
  Tensor table = FloatList({});
  bool has_range = false;
  int64_t low = 0;
  int64_t high = 0;
  Corner corner;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kModes[] = {"near", "far"};
    fields.Require("size", size);
    fields.Add("gain", gain);
    fields.Add("limit", limit);
    fields.OneOf("mode", mode, kModes);
    fields.Add("names", names);
    fields.Add("table", table);
    fields.AddIf(has_range, "low", low);
    fields.AddIf(has_range, "high", high);
    fields.Include(corner);
  }
};

absl::StatusOr<Params> Parsed(const Attributes& attrs) {
  return Params::FromAttributes(kParamsType<Example>, attrs);
}

TEST(Params, AttributesFillTheirMembersAndTheRestKeepTheirDefaults) {
  const Params params = Must(Parsed({{"size", 7}, {"mode", "far"}, {"x", -2}}));
  const auto& example = params.Get<Example>();
  EXPECT_EQ(example.size, 7);
  EXPECT_EQ(example.gain, 1);
  EXPECT_EQ(example.limit, std::nullopt);
  EXPECT_EQ(example.mode, Example::Mode::kFar);
  EXPECT_FALSE(example.has_range);
  EXPECT_EQ(example.corner.x, -2);
}

TEST(Params, OnlyAttributesThatArePresentAreStored) {
  const Attributes bare = AttributesOf(Example{.size = 2});
  EXPECT_FALSE(bare.Has("limit") || bare.Has("low") || bare.Has("high"));
  EXPECT_EQ(AttributeOf<std::string>(bare, "mode"), "near");

  const Example full{.limit = 0, .has_range = true, .low = -1, .high = 5};
  const Params again = Must(Parsed(AttributesOf(full)));
  EXPECT_EQ(again.Get<Example>().limit, 0);
  EXPECT_TRUE(again.Get<Example>().has_range);
  EXPECT_EQ(again.Get<Example>().high, 5);
}

TEST(Params, BadAttributesAreRefusedByName) {
  EXPECT_TRUE(FailsWith(Parsed({}), "'size' is missing"));
  EXPECT_TRUE(FailsWith(Parsed({{"size", 1}, {"sise", 1}}), "'sise' is not supported"));
  EXPECT_TRUE(FailsWith(Parsed({{"size", 1.0F}}), "'size' must be an integer"));
  EXPECT_TRUE(FailsWith(Parsed({{"size", 1}, {"mode", "mid"}}), "not one of near, far"));
  EXPECT_TRUE(FailsWith(Parsed({{"size", 1}, {"low", 1}}), "'high' is missing"));
  EXPECT_TRUE(FailsWith(Parsed({{"size", 1}, {"x", int64_t{1} << 31}}), "outside int32"));
}

TEST(Params, APartIsFoundByItsType) {
  const Params params(QuantizedConvParams{.geometry = {.window = {.strides = {2}}, .group = 4}});
  EXPECT_EQ(params.Get<ConvGeometry>().group, 4);
  EXPECT_EQ(params.Get<WindowParams>().strides, Dims{2});
  EXPECT_EQ(params.Find<Activation>(), nullptr);
}

TEST(Params, AnEditLeavesCopiesAlone) {
  const Params original{Example()};
  Params edited = original;
  edited.Edit<Corner>().x = 9;
  EXPECT_EQ(edited.Get<Corner>().x, 9);
  EXPECT_EQ(original.Get<Corner>().x, 3);
}

TEST(Params, KeysAreEqualExactlyWhenTheParametersAre) {
  const auto key = [](const Example& example) { return Params(example).Key(); };
  EXPECT_EQ(key({.size = 1, .table = FloatList({2})}), key({.size = 1, .table = FloatList({2})}));
  EXPECT_NE(key({.gain = 0.0F}), key({.gain = -0.0F}));
  EXPECT_NE(key({.gain = 1.0F}), key({.gain = 1.0000001F}));
  EXPECT_NE(key({.limit = 0}), key({}));
  EXPECT_NE(key({.names = {"x", "y"}}), key({.names = {"xy", ""}}));
  EXPECT_NE(key({.table = Floats({1, 2}, {1, 2})}), key({.table = Floats({2, 1}, {1, 2})}));
}

TEST(Params, EveryOperatorNamesEachAttributeOnce) {
  for (const OpDef& op : AllOps()) {
    SCOPED_TRACE(std::string(op.name()));
    const Params defaults = Params::Defaults(*op.id.params_type);
    const Fields fields = defaults.fields();
    std::set<absl::string_view> names;
    for (const Field& field : fields) EXPECT_TRUE(names.insert(field.name).second) << field.name;
  }
}

}  // namespace
}  // namespace strop
