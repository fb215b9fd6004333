#include <cstdlib>
#include <functional>
#include <thread>

#include "gmock/gmock.h"

#include "kernels/core/target.h"
#include "schema/support/log.h"
#include "tests/api/models.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" strop_status RunFromC(const char* path, float x, float* y);
float RunFromCpp17(const std::string& path, float x);

#include "schema/ops/registry.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

#define EXPECT_REFUSED(statement, text) \
  EXPECT_THAT([&] { statement; }, ThrowsMessage<Error>(HasSubstr(text)))

ModelDefinition DynamicDoubler() { return Doubler({Dim::Symbol("batch"), 2}); }

// Returns the sum of all its inputs so far.
ModelDefinition Accumulator(int64_t size = 1) {
  ModelDefinition model;
  model.variables.push_back({"total", Floats({size}, std::vector<float>(size, 100))});
  Signature& signature = model.signatures.emplace_back();
  signature.variables_read = signature.variables_written = {0};
  Graph& graph = signature.graph;
  Value* x = Must(graph.AddInput("x", {DataType::kF32, Shape{1}}));
  Value* total = Must(graph.AddInput("total", {DataType::kF32, Shape{size}}));
  Value* sum = Must(AddNamedNode(graph, {.op = "Add", .inputs = {x, total}}))->output();
  graph.AddOutput("y", sum);
  graph.AddOutput("next", sum);
  return model;
}

std::vector<float> RunOn(Session& session, const std::vector<float>& input) {
  session.BindInput(0, input.data(), input.size());
  session.Run();
  return Copied(session.output<float>(0));
}

TEST(ApiModel, SavedFileRunsFromCAndCpp17) {
  const ScratchFolder folder;
  const std::string path = folder / "saved.strop";
  Loaded(Doubler({1})).Save(path);
  float y = 0;
  ASSERT_EQ(RunFromC(path.c_str(), 21, &y), STROP_OK) << strop_last_error();
  EXPECT_EQ(y, 42);
  EXPECT_EQ(RunFromCpp17(path, 4), 8);
}

TEST(ApiModel, LoadsBorrowedMemoryAtAnyAlignment) {
  const std::string bytes = Serialized(Accumulator());
  for (const size_t offset : {0, 1, 4}) {
    const std::string padded = std::string(offset, ' ') + bytes;
    Session session(Model(padded.data() + offset, bytes.size(), STROP_MEMORY_BORROW));
    EXPECT_THAT(RunOn(session, {1}), ElementsAre(101));
  }
}

TEST(ApiModel, DescribesItself) {
  const auto quantization = std::make_shared<Quantization>(Quantization{{0.5F}, {3}});
  ModelDefinition definition =
      Mirror({DataType::kU8, Shape{Dim::Symbol("batch"), Dim::Unknown(), 3}, quantization},
             {.mean = {1, 2, 3}, .deviation = {4}, .labels = {"cat", "dog"}});
  definition.metadata = {{"name", "mirror"}, {"author", ""}};
  definition.signatures[0].name = "serve";
  const Model model = Loaded(definition);

  EXPECT_EQ(model.metadata(), definition.metadata);
  EXPECT_EQ(model.signature().name(), "serve");
  EXPECT_EQ(model.signature().output(0).name(), "y");
  const PortInfo port = model.signature().input(0);
  EXPECT_EQ(port.name(), "x");
  EXPECT_EQ(port.type(), STROP_TYPE_UINT8);
  EXPECT_THAT(port.shape(), testing::Optional(ElementsAre(-1, -1, 3)));
  EXPECT_EQ(port.size_name(0), "batch");
  EXPECT_EQ(port.size_name(1), "");
  EXPECT_EQ(port.size_name(2), "");
  EXPECT_THAT(Copied(port.quantization().scales), ElementsAre(0.5));
  EXPECT_THAT(Copied(port.quantization().zero_points), ElementsAre(3));
  EXPECT_EQ(port.quantization().axis, -1);
  EXPECT_THAT(Copied(port.normalization().mean), ElementsAre(1, 2, 3));
  EXPECT_THAT(Copied(port.normalization().deviation), ElementsAre(4, 4, 4));
  EXPECT_THAT(port.labels(), ElementsAre("cat", "dog"));
  EXPECT_EQ(Loaded(Mirror({DataType::kF32})).signature().input(0).shape(), std::nullopt);
}

TEST(ApiModel, TypeNumbersAreTheInternalOnes) {
  const std::map<strop_type, std::string> names = {
      {STROP_TYPE_FLOAT32, "float32"},  {STROP_TYPE_UINT8, "uint8"},
      {STROP_TYPE_INT8, "int8"},        {STROP_TYPE_UINT16, "uint16"},
      {STROP_TYPE_INT16, "int16"},      {STROP_TYPE_INT32, "int32"},
      {STROP_TYPE_INT64, "int64"},      {STROP_TYPE_BOOL, "bool"},
      {STROP_TYPE_FLOAT16, "float16"},  {STROP_TYPE_FLOAT64, "float64"},
      {STROP_TYPE_UINT32, "uint32"},    {STROP_TYPE_UINT64, "uint64"},
      {STROP_TYPE_BFLOAT16, "bfloat16"}};
  for (const auto& [type, name] : names) EXPECT_EQ(strop_type_name(type), name);
  EXPECT_EQ(strop_type_name(8), nullptr);
  EXPECT_EQ(strop_type_size(-1), 0);
}

TEST(ApiModel, PinsAShape) {
  const std::string bytes = Serialized(DynamicDoubler());
  const auto load = [&](const Options& options) {
    return Model(bytes.data(), bytes.size(), STROP_MEMORY_COPY, options);
  };
  const Model model = load(Options().PinShape("x", {5, 2}));
  EXPECT_THAT(model.signature().output(0).shape(), testing::Optional(ElementsAre(5, 2)));
  EXPECT_REFUSED(load(Options().PinShape("z", {5, 2})), "'z'");
}

TEST(ApiErrors, HaveCodes) {
  const ScratchFolder folder;
  strop_model* model = nullptr;
  EXPECT_EQ(strop_model_load_file((folder / "absent").c_str(), nullptr, &model),
            STROP_ERROR_NOT_FOUND);
  EXPECT_THAT(strop_last_error(), HasSubstr("absent"));
  EXPECT_EQ(strop_model_load_file((folder / "").c_str(), nullptr, &model), STROP_ERROR_IO);
  EXPECT_EQ(strop_model_load_memory("text", 4, STROP_MEMORY_COPY, nullptr, &model),
            STROP_ERROR_INVALID);
  EXPECT_EQ(model, nullptr);
}

TEST(ApiErrors, NullHandlesAreRefused) {
  strop_model* model = nullptr;
  strop_session* session = nullptr;
  const uint8_t pixel = 0;
  for (const strop_status status : {
           strop_limit_instruction_set(nullptr),
           strop_options_create(nullptr),
           strop_options_set_threads(nullptr, 1),
           strop_options_set_backend(nullptr, "auto"),
           strop_options_set_precision(nullptr, "auto"),
           strop_options_set_tuning_cache(nullptr, ""),
           strop_options_set_memory_limit(nullptr, 1),
           strop_options_set_time_limit(nullptr, 1),
           strop_options_set_copy_file(nullptr, true),
           strop_options_set_verify_weights(nullptr, true),
           strop_options_set_optimize(nullptr, true),
           strop_options_disable_pass(nullptr, ""),
           strop_options_pin_shape(nullptr, "x", nullptr, 0),
           strop_model_load_file(nullptr, nullptr, &model),
           strop_model_load_memory(nullptr, 1, STROP_MEMORY_COPY, nullptr, &model),
           strop_model_save(nullptr, ""),
           strop_session_create(nullptr, nullptr, &session),
           strop_session_select_signature(nullptr, 0),
           strop_session_set_input_shape(nullptr, 0, nullptr, 0),
           strop_session_input_shape(nullptr, 0, nullptr, nullptr),
           strop_session_input_buffer(nullptr, 0, nullptr, nullptr),
           strop_session_bind_input(nullptr, 0, nullptr, 0),
           strop_session_bind_output(nullptr, 0, nullptr, 0),
           strop_session_prepare(nullptr),
           strop_session_run(nullptr),
           strop_session_output(nullptr, 0, nullptr, nullptr),
           strop_session_output_shape(nullptr, 0, nullptr, nullptr),
           strop_session_cancel(nullptr),
           strop_session_reset_state(nullptr),
           strop_session_release_memory(nullptr),
           strop_session_profile(nullptr, 0, nullptr),
           strop_session_set_frame(nullptr, 0, &pixel, 1, 1, 0, 0, nullptr, nullptr),
           strop_frame_options_create(nullptr),
           strop_frame_options_set_fit(nullptr, 0),
           strop_frame_options_set_bgr(nullptr, true),
           strop_frame_options_set_normalization(nullptr, nullptr, nullptr, 0),
       }) {
    EXPECT_EQ(status, STROP_ERROR_INVALID);
  }
  for (const void* pointer : std::initializer_list<const void*>{
           strop_model_metadata_key(nullptr, 0), strop_model_metadata_value(nullptr, 0),
           strop_model_signature(nullptr, 0), strop_signature_name(nullptr),
           strop_signature_input(nullptr, 0), strop_signature_output(nullptr, 0),
           strop_port_name(nullptr), strop_port_size_name(nullptr, 0), strop_port_label(nullptr, 0),
           strop_session_signature(nullptr)}) {
    EXPECT_EQ(pointer, nullptr);
  }
  for (const size_t count :
       {strop_model_metadata_count(nullptr), strop_model_signature_count(nullptr),
        strop_signature_input_count(nullptr), strop_signature_output_count(nullptr),
        strop_port_quantization(nullptr, nullptr, nullptr, nullptr),
        strop_port_normalization(nullptr, nullptr, nullptr), strop_port_label_count(nullptr)}) {
    EXPECT_EQ(count, 0);
  }
  EXPECT_FALSE(strop_port_shape(nullptr, nullptr, nullptr));
  EXPECT_STREQ(strop_last_error(), "the port is null");
}

TEST(ApiErrors, BadArgumentsAreNamed) {
  const Model model = Loaded(DynamicDoubler());
  Session session(model);
  EXPECT_REFUSED(model.signature(1), "no signature 1");
  EXPECT_REFUSED(model.signature().input(1), "no input 1");
  EXPECT_REFUSED(model.signature().input(0).size_name(2), "no axis 2");
  EXPECT_REFUSED(session.SelectSignature(1), "no signature 1");
  EXPECT_REFUSED(session.input_shape(1), "no input 1");
  EXPECT_REFUSED(session.output_shape(1), "no output 1");
  EXPECT_REFUSED(session.InputBuffer<float>(0), "must be set first");
  EXPECT_REFUSED(session.SetInputShape(0, {1, 3}), "1x3");
  EXPECT_REFUSED(session.SetInputShape(0, std::vector<int64_t>(11, 1)), "11 axes");
  session.SetInputShape(0, {1, 2});
  EXPECT_REFUSED(session.InputBuffer<int32_t>(0), "holds float32");
  EXPECT_REFUSED(session.Run(), "no data");
  EXPECT_REFUSED(RunOn(session, {1, 2, 3}), "not 12");
  EXPECT_REFUSED(Options().SetThreads(-1), "thread count");
  EXPECT_REFUSED(Options().SetBackend("gpu"), "auto, onednn, eigen, simd, reference");
  EXPECT_REFUSED(Options().SetPrecision("f8"), "auto, f32, bf16, f16");
  EXPECT_REFUSED(Options().DisablePass("all"), "the pass 'all'");
  EXPECT_REFUSED(LimitInstructionSet("mmx"), "avx2");
}

TEST(ApiProcess, InstructionSetIsFixedOnceUsed) {
  HostTarget();
  EXPECT_REFUSED(LimitInstructionSet("avx2"), "before its first model");
}

TEST(ApiProcess, WarningsReachTheCallback) {
  std::string seen;
  SetLogCallback(
      [](void* text, const char* message) { *static_cast<std::string*>(text) = message; }, &seen);
  Warn("careful");
  SetLogCallback(nullptr);
  EXPECT_EQ(seen, "careful");
}

TEST(ApiProcess, FallingBackFromF16WarnsOnce) {
  const auto count_warnings = [] {
    int count = 0;
    SetLogCallback([](void* total, const char*) { ++*static_cast<int*>(total); }, &count);
    const std::string bytes = Serialized(PictureModel());
    for (int load = 0; load < 2; ++load) {
      const Model model(bytes.data(), bytes.size(), STROP_MEMORY_COPY,
                        Options().SetBackend("eigen").SetPrecision("f16"));
    }
    std::_Exit(count);
  };
  // It needs a process that has not warned yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(count_warnings(), testing::ExitedWithCode(1), "");
}

TEST(ApiSession, FollowsChangingShapes) {
  Session session(Loaded(DynamicDoubler()));
  session.SetInputShape(0, {2, 2});
  session.Prepare();
  EXPECT_THAT(Copied(session.output_shape(0)), ElementsAre(2, 2));
  EXPECT_TRUE(session.output<float>(0).empty());
  EXPECT_THAT(RunOn(session, {1, 2, 3, 4}), ElementsAre(2, 4, 6, 8));
  session.ReleaseMemory();
  session.SetInputShape(0, {1, 2});
  EXPECT_THAT(RunOn(session, {5, 6}), ElementsAre(10, 12));
  EXPECT_THAT(Copied(session.output_shape(0)), ElementsAre(1, 2));
}

TEST(ApiSession, WritesToABoundOutputUntilItIsUnbound) {
  Session session(Loaded(Doubler({2})));
  std::vector<float> target(2);
  session.BindOutput(0, target.data(), target.size());
  RunOn(session, {1, 2});
  session.UnbindOutput(0);
  EXPECT_THAT(RunOn(session, {3, 4}), ElementsAre(6, 8));
  EXPECT_THAT(target, ElementsAre(2, 4));
}

TEST(ApiSession, KeepsItsOwnStateUntilReset) {
  const Model model = Loaded(Accumulator());
  EXPECT_EQ(model.signature().input_count(), 1);
  Session session(model);
  Session other(model);
  RunOn(session, {1});
  EXPECT_THAT(RunOn(session, {2}), ElementsAre(103));
  EXPECT_THAT(RunOn(other, {5}), ElementsAre(105));
  session.ResetState();
  EXPECT_THAT(RunOn(session, {2}), ElementsAre(102));
}

TEST(ApiSession, CopiesOrResetsOneVariable) {
  Session first(Loaded(Accumulator()));
  Session second(Loaded(Accumulator()));
  RunOn(first, {1});
  second.CopyVariable(0, first);
  first.CopyVariable(0, first);
  EXPECT_THAT(RunOn(first, {10}), ElementsAre(111));
  first.ResetVariable(0);
  EXPECT_THAT(RunOn(first, {5}), ElementsAre(105));

  EXPECT_REFUSED(second.ResetVariable(1), "no variable 1");
  EXPECT_REFUSED(second.CopyVariable(0, Session(Loaded(Doubler({2})))), "other variables");
  EXPECT_REFUSED(second.CopyVariable(0, Session(Loaded(Accumulator(3)))), "'total'");
  EXPECT_THAT(RunOn(second, {2}), ElementsAre(103));
}

TEST(ApiSession, ProfilesWithoutTouchingItsState) {
  Session session(Loaded(Accumulator()));
  EXPECT_REFUSED(session.Profile(), "has no data");
  const std::vector<float> one = {1};
  RunOn(session, one);
  EXPECT_REFUSED(session.Profile(-1), "number of runs");
  const std::string json = session.Profile(2);
  EXPECT_THAT(json, HasSubstr(R"("runs": 2,)"));
  EXPECT_THAT(json, HasSubstr(R"("op": "Add")"));
  EXPECT_THAT(RunOn(session, {2}), ElementsAre(103));
}

TEST(ApiSession, SwitchesSignatures) {
  ModelDefinition definition = Doubler({2});
  definition.signatures.push_back(std::move(Mirror({DataType::kF32, Shape{1}}).signatures[0]));
  definition.signatures[1].name = "mirror";
  Session session(Loaded(definition));
  RunOn(session, {1, 2});
  session.SelectSignature(1);
  EXPECT_EQ(session.signature().name(), "mirror");
  EXPECT_THAT(RunOn(session, {7}), ElementsAre(7));
  session.SelectSignature(0);
  EXPECT_THAT(Copied(session.output_shape(0)), ElementsAre(2));
}

TEST(ApiSession, CancelStopsARunFromAnotherThread) {
  constexpr int64_t kSide = 128;
  ModelDefinition definition;
  Graph& graph = definition.signatures.emplace_back().graph;
  Value* value = Must(graph.AddInput("x", {DataType::kF32, Shape{kSide, kSide}}));
  for (int i = 0; i < 50; ++i) {
    value = Must(AddNamedNode(graph, {.op = "MatMul", .inputs = {value, value}}))->output();
  }
  graph.AddOutput("y", value);
  Session session(Loaded(definition), Options().SetThreads(1));
  session.InputBuffer<float>(0);

  strop_status status = STROP_OK;
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) session.Cancel();
    });
    for (int run = 0; run < 10000 && status == STROP_OK; ++run) {
      status = strop_session_run(session.get());
    }
  }
  EXPECT_EQ(status, STROP_ERROR_CANCELLED);
  EXPECT_EQ(strop_session_run(session.get()), STROP_OK);
}

}  // namespace
}  // namespace strop
