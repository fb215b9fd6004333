// The structure of a file, and sparse tensors. Operators are compared with LiteRT in conformance/.
#include "schema/formats/tflite/reader.h"

#include <functional>

#include "gmock/gmock.h"

#include "schema/ops/math/elementwise.h"
#include "tests/formats/tflite/model_writer.h"
#include "tests/support/testing.h"

namespace strop::tflite {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using wire::Builtin;
using wire::ElementType;

Tensor SumWithOneAndTwo(const ModelDefinition& model) {
  return Must(Interpret(model.signatures[0].graph, {Floats({1, 2}, {1, 2})}))[0];
}

TEST(TfliteReader, KeepsNamesAndLeavesWeightsInTheFile) {
  const std::string text = ModelWriter().Finish();
  const Bytes file = Bytes::CopyOf(text.data(), text.size());
  const ModelDefinition model = Must(ReadTflite(file));
  const Graph& graph = model.signatures[0].graph;
  EXPECT_THAT(graph.inputs(), ElementsAre(Field(&Port::name, "x")));
  EXPECT_THAT(graph.outputs(), ElementsAre(Field(&Port::name, "y")));
  EXPECT_THAT(graph.nodes(), ElementsAre(Field(&Node::name, "y")));
  EXPECT_EQ(SumWithOneAndTwo(model), Floats({1, 2}, {11, 22}));
  const std::byte* weights = graph.nodes().front().input(1)->constant.Load().bytes().data();
  EXPECT_TRUE(weights > file.data() && weights < file.data() + file.size());
}

TEST(TfliteReader, ReadsFromAnOddAddress) {
  const std::string text = " " + ModelWriter().Finish();
  const Bytes file = Bytes::CopyOf(text.data(), text.size()).Slice(1, text.size() - 1);
  EXPECT_EQ(SumWithOneAndTwo(Must(ReadTflite(file))), Floats({1, 2}, {11, 22}));
}

TEST(TfliteReader, ReadsWeightsPastTheFlatBuffer) {
  constexpr size_t kOffset = 1001;
  ModelWriter writer;
  writer.tensor(1).buffer = writer.AddBufferAt(kOffset, 2 * sizeof(float));
  std::string file = writer.Finish();
  file.resize(kOffset);
  file += std::string(Floats({2}, {3, 4}).bytes().view());
  EXPECT_EQ(SumWithOneAndTwo(Must(ReadFrom(file))), Floats({1, 2}, {4, 6}));
  file.pop_back();
  EXPECT_TRUE(FailsWith(ReadFrom(file), "truncated or damaged"));
}

TEST(TfliteReader, DynamicDimensionsHaveDefaults) {
  ModelWriter writer;
  writer.tensor(0).free_shape = {-1, 2};
  const ModelDefinition model = Must(ReadFrom(writer.Finish()));
  const Port& input = model.signatures[0].inputs()[0];
  EXPECT_EQ(ToString(*input.type.shape), ToString(Shape{Dim::Unknown(), 2}));
  EXPECT_EQ(input.metadata.default_dims, (Dims{1, 2}));
}

TEST(TfliteReader, AnEmptyShapeIsAScalarUnlessTheFileSaysOtherwise) {
  const auto rank = [](bool input_has_rank, bool others_have_rank) {
    ModelWriter writer;
    writer.tensor(0) = {.name = "x", .has_rank = input_has_rank};
    writer.tensor(1).has_rank = others_have_rank;
    return Must(ReadFrom(writer.Finish())).signatures[0].inputs()[0].value->rank();
  };
  EXPECT_EQ(rank(false, false), 0);
  EXPECT_EQ(rank(true, true), 0);
  EXPECT_EQ(rank(false, true), -1);
}

TEST(TfliteReader, TheFirstSignatureIsOnTheFirstSubgraph) {
  ModelWriter writer;
  writer.subgraphs.push_back(writer.subgraphs[0]);
  writer.subgraphs[1].operators[0].code = Builtin::MUL;
  writer.AddSignature("multiply", 1);
  writer.AddSignature("add", 0);
  const ModelDefinition model = Must(ReadFrom(writer.Finish()));
  ASSERT_THAT(model.signatures,
              ElementsAre(Field(&Signature::name, "add"), Field(&Signature::name, "multiply")));
  EXPECT_TRUE(model.signatures[0].graph.nodes().front().Is(op::kAdd));
  EXPECT_TRUE(model.signatures[1].graph.nodes().front().Is(op::kMul));
}

TEST(TfliteReader, ListsAllUnsupportedOperatorsBeforeOtherFaults) {
  ModelWriter writer;
  writer.tensor(0).type = ElementType::STRING;
  writer.subgraphs.push_back(writer.subgraphs[0]);
  writer.subgraphs[0].operators = {{Builtin::HASHTABLE, {}, {2}},
                                   {Builtin::CUSTOM, {}, {1}, "Mine"},
                                   {static_cast<Builtin>(999), {}, {}}};
  writer.subgraphs[1].operators[0].code = Builtin::SKIP_GRAM;
  const absl::Status status = ReadFrom(writer.Finish()).status();
  for (const char* line :
       {"HASHTABLE (node 'y')", "Mine (node 'w')", "operator 999", "SKIP_GRAM"}) {
    EXPECT_TRUE(FailsWith(status, line));
  }
}

TEST(TfliteReader, IgnoresASubgraphThatNothingRuns) {
  ModelWriter writer;
  writer.subgraphs.push_back({.operators = {{Builtin::SKIP_GRAM}}});
  EXPECT_TRUE(Succeeds(ReadFrom(writer.Finish()).status()));
}

TEST(TfliteReader, NamesTheOperatorsThatItSupports) {
  const TfliteOperators names = SupportedTfliteOperators();
  EXPECT_THAT(names.builtin, Contains("CONV_2D"));
  EXPECT_THAT(names.custom, Contains("MaxUnpooling2D"));
  EXPECT_TRUE(std::ranges::is_sorted(names.builtin));
}

TEST(TfliteReader, NamesTheCauseOfARefusal) {
  using W = ModelWriter;
  const std::vector<std::pair<const char*, std::function<void(W&)>>> faults = {
      {"version 4", [](W& w) { w.version = 4; }},
      {"no subgraph 0", [](W& w) { w.subgraphs.clear(); }},
      {"no subgraph 5", [](W& w) { w.AddSignature("other", 5); }},
      {"no tensor 3", [](W& w) { w.op().inputs[0] = 3; }},
      {"no tensor -1", [](W& w) { w.op().outputs[0] = -1; }},
      {"no tensor -2", [](W& w) { w.subgraphs[0].inputs[0] = -2; }},
      {"no tensor 9", [](W& w) { w.subgraphs[0].outputs[0] = 9; }},
      {"no buffer 7", [](W& w) { w.tensor(1).buffer = 7; }},
      {"truncated", [](W& w) { w.tensor(1).buffer = w.AddBufferAt(8, UINT64_MAX); }},
      {"needs 12 bytes", [](W& w) { w.tensor(1).shape = {3}; }},
      {"tensor 'x'",
       [](W& w) {
         w.tensor(0).shape = {-1, 2};
       }},
      {"shape signature", [](W& w) { w.tensor(0).free_shape = {-1}; }},
      {"listed twice",
       [](W& w) {
         w.subgraphs[0].inputs = {0, 0};
       }},
      {"'y': it is read before", [](W& w) { w.op().inputs[0] = 2; }},
      {"'y' (ADD): input 1 is missing", [](W& w) { w.op().inputs[1] = -1; }},
      {"takes at most 2", [](W& w) { w.op().inputs.push_back(0); }},
      {"should have 1", [](W& w) { w.op().outputs.push_back(2); }},
      {"declared as int32", [](W& w) { w.tensor(2).type = ElementType::INT32; }},
      {"ADD: node 'y'",
       [](W& w) {
         w.tensor(0).shape = {1, 3};
       }},
      {"element type string", [](W& w) { w.tensor(0).type = ElementType::STRING; }},
      {"'w': it is a variable, and has constant", [](W& w) { w.tensor(1).is_variable = true; }},
      {"'x': it has a scale of -1",
       [](W& w) { w.tensor(0) = {.name = "x", .type = ElementType::UINT8, .scales = {-1}}; }},
      {"'x': it has 3 scales for axis 0 of 1x2",
       [](W& w) {
         w.tensor(0) = {"x", {1, 2}, ElementType::INT8, 0, {}, {1, 2, 3}};
       }},
      {"cannot be resource", [](W& w) { w.tensor(0).type = ElementType::RESOURCE; }},
      {"does not support complex64", [](W& w) { w.tensor(0).type = ElementType::COMPLEX64; }},
      {"not the handle of one fixed variable",
       [](W& w) {
         w.op() = {Builtin::READ_VARIABLE, {1}, {2}};
       }},
      {"more than 16 deep",
       [](W& w) {
         w.op() = {Builtin::WHILE, {0}, {2}};
       }},
      {"weights are int8 with no scale",
       [](W& w) {
         w.op().code = Builtin::FULLY_CONNECTED;
         w.tensor(1) = {"w", {1, 2}, ElementType::INT8, w.AddBuffer("ab")};
       }},
  };
  for (const auto& [cause, damage] : faults) {
    ModelWriter writer;
    damage(writer);
    EXPECT_TRUE(FailsWith(ReadFrom(writer.Finish()), cause));
  }
}

TEST(TfliteReader, SaysThatAShortenedFileIsTruncated) {
  const std::string file = ModelWriter().Finish();
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(FailsWith(ReadFrom(file.substr(0, size)), "truncated or damaged")) << size;
  }
}

TEST(TfliteReader, ReadsOrRefusesAFileWithAnyByteChanged) {
  const std::string file = ModelWriter().Finish();
  int refused = 0;
  for (size_t i = 0; i < file.size(); ++i) {
    for (const int bits : {0x01, 0x04, 0x80, 0xFF}) {
      std::string changed = file;
      changed[i] = static_cast<char>(changed[i] ^ bits);
      refused += ReadFrom(changed).ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, std::ssize(file));
}

// Converters go on with placeholders after an error, and must survive that as well.
TEST(TfliteReader, EveryBuiltinReadsOrRefusesArbitraryInputs) {
  Random random(1);
  const auto narrowed = [](const auto& list) {
    return std::vector<int32_t>(list.begin(), list.end());
  };
  int accepted = 0;
  for (const Builtin code : wire::EnumValuesBuiltin()) {
    for (int trial = 0; trial < 150; ++trial) {
      ModelWriter writer;
      ModelWriter::SubgraphSpec& graph = writer.subgraphs[0] = {.operators = {{code}}};
      const auto count = static_cast<int32_t>(random.Int(1, 4));
      for (int32_t i = 0; i < count; ++i) {
        const Dims dims = random.Sizes(random.Pick<int64_t>({0, 1, 1, 2, 4}), 0, 4);
        const bool whole = random.Chance(i == 0 ? 0.3 : 0.7);
        auto& tensor = graph.tensors.emplace_back(ModelWriter::TensorSpec{
            "", narrowed(dims), whole ? ElementType::INT32 : ElementType::FLOAT32});
        if (random.Chance()) {
          const double reach = random.Chance(0.8) ? 3 : INT32_MAX;
          const Tensor contents = random.Uniform(dims, -reach, reach, DataType::kI32);
          tensor.buffer = writer.AddBuffer(contents.bytes().view());
        } else {
          if (random.Chance()) tensor.free_shape.assign(dims.size(), -1);
          graph.inputs.push_back(i);
        }
        graph.operators[0].inputs.push_back(i);
      }
      graph.tensors.push_back({.has_rank = random.Chance()});
      graph.outputs = graph.operators[0].outputs = {count};
      accepted += ReadFrom(writer.Finish()).ok() ? 1 : 0;
    }
  }
  EXPECT_GT(accepted, 0);
}

// A level is dense if it has no segments.
struct LevelSpec {
  int32_t size = 0;
  std::vector<int32_t> segments;
  std::vector<uint8_t> indices;
};

// By default {{0, 1, 0, 2}, {3, 0, 0, 0}}.
struct SparseSpec {
  std::vector<int32_t> shape = {2, 4};
  std::vector<int32_t> order = {0, 1};
  std::vector<int32_t> blocked;
  std::vector<LevelSpec> levels = {{2}, {0, {0, 2, 3}, {1, 3, 0}}};
  Tensor values = Floats({3}, {1, 2, 3});
};

absl::StatusOr<Tensor> Densified(const SparseSpec& spec) {
  ModelWriter writer;
  flatbuffers::FlatBufferBuilder& builder = writer.builder();
  std::vector<flatbuffers::Offset<wire::SparseLevel>> levels;
  for (const LevelSpec& level : spec.levels) {
    const auto segments = wire::CreateInt32ListDirect(builder, &level.segments).Union();
    const auto indices = wire::CreateUint8ListDirect(builder, &level.indices).Union();
    levels.push_back(wire::CreateSparseLevel(
        builder, level.segments.empty() ? wire::LevelFormat::Dense : wire::LevelFormat::Compressed,
        level.size, wire::IndexList::Int32List, segments, wire::IndexList::Uint8List, indices));
  }
  const auto type =
      spec.values.type() == DataType::kF16 ? ElementType::FLOAT16 : ElementType::FLOAT32;
  writer.tensor(1) = {
      .shape = spec.shape,
      .type = type,
      .buffer = writer.AddBuffer(spec.values.bytes().view()),
      .sparsity = wire::CreateSparsityDirect(builder, &spec.order, &spec.blocked, &levels)};
  writer.tensor(2).type = type;
  writer.op() = {Builtin::DENSIFY, {1}, {2}};
  STROP_ASSIGN_OR_RETURN(const ModelDefinition model, ReadFrom(writer.Finish()));
  return model.signatures[0].outputs()[0].value->constant.Load();
}

TEST(TfliteSparse, DecodesRowsColumnsAndBlocks) {
  EXPECT_EQ(Must(Densified({})), Floats({2, 4}, {0, 1, 0, 2, 3, 0, 0, 0}));
  EXPECT_EQ(Must(Densified({.order = {1, 0}, .levels = {{4}, {0, {0, 0, 2, 2, 3}, {0, 1, 1}}}})),
            Floats({2, 4}, {0, 1, 0, 0, 0, 2, 0, 3}));
  EXPECT_EQ(Must(Densified({.order = {0, 1, 2},
                            .blocked = {1},
                            .levels = {{2}, {0, {0, 1, 2}, {1, 0}}, {2}},
                            .values = TensorOf(DataType::kF16, {4}, {1, 2, 3, 4})})),
            TensorOf(DataType::kF16, {2, 4}, {0, 0, 1, 2, 3, 4, 0, 0}));
  EXPECT_EQ(Must(Densified({.levels = {{2}, {0, {0, 0, 0}}}, .values = Floats({0}, {})})),
            Tensor::Zeros(DataType::kF32, {2, 4}));
}

TEST(TfliteSparse, ChecksEveryIndex) {
  const auto with_columns = [](std::vector<int32_t> segments, std::vector<uint8_t> indices) {
    return Densified({.levels = {{2}, {0, std::move(segments), std::move(indices)}}});
  };
  EXPECT_TRUE(FailsWith(with_columns({0, 2, 3}, {1, 4, 0}), "index 4 is outside"));
  EXPECT_TRUE(FailsWith(with_columns({0, 2}, {1, 3, 0}), "segments"));
  EXPECT_TRUE(FailsWith(with_columns({0, 3, 2}, {1, 3, 0}), "segments"));
  EXPECT_TRUE(FailsWith(with_columns({-1, 2, 3}, {1, 3, 0}), "segments"));
  EXPECT_TRUE(FailsWith(with_columns({0, 2, 4}, {1, 3, 0}), "segments"));
  EXPECT_TRUE(FailsWith(Densified({.values = Floats({2}, {1, 2})}), "need 12 bytes"));
  EXPECT_TRUE(FailsWith(Densified({.shape = {3, 4}}), "level 0"));
  EXPECT_TRUE(FailsWith(Densified({.shape = {2, INT32_MAX}}), "would take more"));
  EXPECT_TRUE(FailsWith(Densified({.order = {0, 0}}), "levels do not match"));
  EXPECT_TRUE(FailsWith(Densified({.order = {0, 2}}), "levels do not match"));
  for (const auto& [axis, block] : {std::pair{1, 0}, {1, 3}, {2, 2}, {-1, 2}}) {
    EXPECT_TRUE(
        FailsWith(Densified({.order = {0, 1, 2}, .blocked = {axis}, .levels = {{2}, {2}, {block}}}),
                  "sparse blocks"));
  }
}

}  // namespace
}  // namespace strop::tflite
