// Inspecting, tuning and converting, through the C API and its C++ wrapper.
#include <cfenv>
#include <cmath>
#include <filesystem>
#include <limits>

#include "gmock/gmock.h"

#include "runtime/json/json.h"
#include "schema/os/file.h"
#include "schema/support/log.h"
#include "tests/api/models.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" strop_status QuantizeFromC(const char* source, const char* destination, size_t* steps);

namespace strop {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr size_t kSampleCount = 3;
constexpr double kTuningSeconds = 600;

auto FailsWith(strop_status code, const std::string& text) {
  return testing::Throws<Error>(AllOf(testing::Property(&Error::code, code),
                                      testing::Property(&Error::what, HasSubstr(text))));
}

void FillSample(size_t sample, Session& session) {
  session.SetInputShape(0, {1, 16, 8, 8});
  for (float& value : session.InputBuffer<float>(0)) value = static_cast<float>(sample++ % 7) / 4;
}

ConvertOptions Quantizing(SampleFunction samples = FillSample) {
  ConvertOptions options;
  options.SetQuantize("int8", kSampleCount, std::move(samples));
  return options;
}

std::string ContentOf(const std::string& path) { return std::string(Must(MapFile(path)).view()); }

std::vector<std::string> StoredPlanCpus(const std::string& path) {
  Session session{Model(path)};
  session.SetInputShape(0, {1, 16, 8, 8});
  std::vector<std::string> cpus;
  for (const Json& plan : Json::Parse(session.Inspect())["stored_plans"]["plans"].Items()) {
    cpus.push_back(plan["cpu"].AsText());
  }
  return cpus;
}

class Converting : public testing::Test {
 protected:
  Converting() {
    SetLogSink([this](const std::string& message) { warnings_.push_back(message); });
    session_.SetInputShape(0, {1, 16, 8, 8});
  }
  ~Converting() override { SetLogSink(nullptr); }

  int64_t FileCount() const {
    return std::distance(std::filesystem::directory_iterator(folder_.path()), {});
  }

  const ScratchFolder folder_;
  const std::string source_ = folder_.Write("source.strop", Serialized(PictureModel()));
  const std::string out_ = folder_ / "out.strop";
  const Model model_{source_, Options().SetThreads(1)};
  Session session_{model_};
  std::vector<std::string> warnings_;
};

TEST_F(Converting, WithoutOptionsWritesWhatSavingDoes) {
  const char* text = nullptr;
  ASSERT_EQ(strop_session_convert(session_.get(), out_.c_str(), nullptr, nullptr, nullptr, &text),
            STROP_OK);
  model_.Save(folder_ / "saved.strop");
  EXPECT_TRUE(ContentOf(out_) == ContentOf(folder_ / "saved.strop"));
  const Json report = Json::Parse(text);
  EXPECT_EQ(report["file"].AsText(), out_);
  EXPECT_EQ(report["bytes"].AsInteger(), std::ssize(ContentOf(out_)));
  EXPECT_TRUE(report["quantizer"].is_null());
  EXPECT_EQ(report["plan_count"].AsInteger(), 0);
}

TEST_F(Converting, QuantizesAndKeepsTheOutputs) {
  const Json quantizer = Json::Parse(session_.Convert(out_, Quantizing()))["quantizer"];
  EXPECT_EQ(quantizer["samples"].AsInteger(), kSampleCount);
  EXPECT_EQ(quantizer["quantized_products"].AsInteger(), 1);
  Session quantized{Model(out_)};
  EXPECT_THAT(RunOnPicture(quantized, 8, 8),
              testing::Pointwise(testing::FloatNear(0.05F), RunOnPicture(session_, 8, 8)));
  EXPECT_THAT(quantized.Inspect(), HasSubstr("QuantizedConv"));
}

TEST_F(Converting, CGivesTheSameFileAsCpp) {
  size_t steps = 0;
  ASSERT_EQ(QuantizeFromC(source_.c_str(), out_.c_str(), &steps), STROP_OK) << strop_last_error();
  EXPECT_GT(steps, kSampleCount);
  session_.Convert(folder_ / "cpp.strop", Quantizing());
  EXPECT_TRUE(ContentOf(out_) == ContentOf(folder_ / "cpp.strop"));
}

TEST_F(Converting, KeepsNodesInFloatAndShrinksTheirWeights) {
  const Json report =
      Json::Parse(session_.Convert(out_, Quantizing().KeepFloat("Conv0").SetWeights("f16")));
  EXPECT_EQ(report["quantizer"]["quantized_products"].AsInteger(), 0);
  EXPECT_EQ(report["shrunk_weights"].AsInteger(), 1);
}

TEST_F(Converting, PlansForOtherCpusAndLeavesThisOneAlone) {
  const std::string borrowed = ContentOf(source_);
  const Model unused(borrowed.data(), borrowed.size(), STROP_MEMORY_BORROW);
  const std::vector<float> expected = RunOnPicture(session_, 8, 8);
  const std::string plan = session_.Inspect();
  ConvertOptions options;
  options.AddTarget("armhf").AddTarget("x86-64");
  session_.Convert(out_, options);
  EXPECT_THAT(StoredPlanCpus(out_), ElementsAre("armhf", "x86-64"));

  EXPECT_EQ(Copied(session_.output<float>(0)), expected);
  EXPECT_EQ(session_.Inspect(), plan);
  Session later{Model(source_, Options().SetThreads(1))};
  EXPECT_EQ(RunOnPicture(later, 8, 8), expected);
  EXPECT_EQ(later.Inspect(), plan);

  // The session's model has run, so its weights were unpacked again to be packed for the targets.
  Session fresh(unused);
  fresh.SetInputShape(0, {1, 16, 8, 8});
  fresh.Convert(folder_ / "fresh.strop", options);
  EXPECT_TRUE(ContentOf(out_) == ContentOf(folder_ / "fresh.strop"));
}

TEST_F(Converting, KeepsEarlierPlansForOtherCpusOnlyIfTheFileIsMapped) {
  session_.Convert(out_, ConvertOptions().AddTarget("armhf"));
  const std::string again = folder_ / "again.strop";
  const auto add_target = [&](bool copies) {
    Session session{Model(out_, Options().SetCopyFile(copies))};
    session.SetInputShape(0, {1, 16, 8, 8});
    session.Convert(again, ConvertOptions().AddTarget("x86-64"));
    return StoredPlanCpus(again);
  };
  EXPECT_THAT(add_target(false), ElementsAre("armhf", "x86-64"));
  EXPECT_THAT(warnings_, IsEmpty());
  EXPECT_THAT(add_target(true), ElementsAre("x86-64"));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("leaving out 1 stored plan")));
}

TEST_F(Converting, ReportsEachStageAndCanBeCancelledAtEveryStep) {
  ConvertOptions options = Quantizing();
  options.AddTarget("aarch64");
  std::vector<std::string> stages;
  session_.Convert(out_, options, [&](const Progress& progress) {
    EXPECT_LE(progress.done, progress.total);
    stages.emplace_back(progress.stage);
    return true;
  });
  const size_t steps = stages.size();
  stages.erase(std::unique(stages.begin(), stages.end()), stages.end());
  EXPECT_THAT(stages, ElementsAre("measuring ranges", "checking tensors", "comparing outputs",
                                  "planning", "writing"));

  folder_.Write("out.strop", "an earlier file");
  for (size_t last = 1; last <= steps; ++last) {
    size_t calls = 0;
    const auto cancel = [&](const Progress& /*progress*/) { return ++calls < last; };
    EXPECT_THAT([&] { session_.Convert(out_, options, cancel); },
                FailsWith(STROP_ERROR_CANCELLED, "cancelled"));
    EXPECT_EQ(calls, last);
    EXPECT_EQ(ContentOf(out_), "an earlier file");
    EXPECT_EQ(FileCount(), 2);
  }
}

TEST_F(Converting, ThrowsWhatItsCallbacksThrow) {
  const auto no_sample = [](size_t /*sample*/, Session& /*session*/) {
    throw std::domain_error("no sample");
  };
  EXPECT_THAT([&] { session_.Convert(out_, Quantizing(no_sample)); },
              ThrowsMessage<std::domain_error>("no sample"));
  const auto no_progress = [](const Progress& /*progress*/) -> bool {
    throw std::range_error("no progress");
  };
  EXPECT_THAT([&] { session_.Convert(out_, {}, no_progress); },
              ThrowsMessage<std::range_error>("no progress"));
  EXPECT_EQ(FileCount(), 1);
  EXPECT_NO_THROW(session_.Convert(out_));
}

TEST_F(Converting, NamesTheSampleAndTheInputThatAreWrong) {
  const auto with_second = [&](const std::function<void(Session&)>& fill) {
    return [this, fill] {
      session_.Convert(out_, Quantizing([&](size_t sample, Session& session) {
                         sample == 1 ? fill(session) : FillSample(sample, session);
                       }));
    };
  };
  const std::string place =
      "calibration sample 1: input " + Quoted(model_.signature().input(0).name());
  EXPECT_THAT(with_second([](Session& session) {
                session.SetInputShape(0, {1, 16, 8, 8});
              }),
              FailsWith(STROP_ERROR_INVALID, place + " has no data"));
  EXPECT_THAT(with_second([](Session& session) {
                FillSample(0, session);
                session.InputBuffer<float>(0)[5] = std::numeric_limits<float>::quiet_NaN();
              }),
              FailsWith(STROP_ERROR_INVALID, place + " must not hold NaN"));
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Converting, EndsWithTheStatusOfACCallback) {
  const auto convert_with = [&](strop_sample_callback samples) {
    ConvertOptions options;
    EXPECT_EQ(strop_convert_options_set_quantize(options.get(), "int8", 1, samples, nullptr),
              STROP_OK);
    return [this, options = std::make_shared<ConvertOptions>(std::move(options))] {
      session_.Convert(out_, *options);
    };
  };
  EXPECT_THAT(
      convert_with([](void*, size_t, strop_session*) -> strop_status { return STROP_ERROR_IO; }),
      FailsWith(STROP_ERROR_IO, "calibration sample 0: the callback failed"));
  EXPECT_THAT(convert_with([](void*, size_t, strop_session* session) {
                return strop_session_set_input_shape(session, 7, nullptr, 0);
              }),
              FailsWith(STROP_ERROR_INVALID, "calibration sample 0: there is no input 7"));
}

TEST_F(Converting, IgnoresTheAppsRoundingModeButCallsBackInIt) {
  session_.Convert(folder_ / "nearest.strop", Quantizing());
  std::fesetround(FE_UPWARD);
  session_.Convert(out_, Quantizing(), [](const Progress& /*progress*/) {
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    return true;
  });
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(ContentOf(out_) == ContentOf(folder_ / "nearest.strop"));
}

TEST_F(Converting, RefusesWrongOptions) {
  const auto invalid = [](const char* text) { return FailsWith(STROP_ERROR_INVALID, text); };
  ConvertOptions options;
  EXPECT_THAT([&] { options.SetQuantize("int4", 1, FillSample); }, invalid("not one of int8"));
  EXPECT_THAT([&] { options.SetQuantize("int8", 0, FillSample); }, invalid("at least one sample"));
  EXPECT_THAT([&] { options.SetQuantize("int8", 1, nullptr); }, invalid("callback is null"));
  EXPECT_THAT([&] { options.SetWeights("f8"); }, invalid("not one of f16, int8"));
  EXPECT_THAT([&] { options.AddTarget("z80"); }, invalid("not one of aarch64"));
  EXPECT_THAT([&] { options.SetTune("", std::nan("")); }, invalid("positive number of seconds"));
  EXPECT_THAT([&] { session_.Convert(out_, options.KeepFloat("Conv0")); },
              invalid("only when quantizing"));
  EXPECT_THAT([&] { session_.Convert(out_, Quantizing().KeepFloat("nobody")); },
              invalid("source.strop: there is no node 'nobody'"));
  Session unoptimized{Model(source_, Options().SetOptimize(false))};
  EXPECT_THAT([&] { unoptimized.Convert(out_, Quantizing()); }, invalid("need the optimizer"));
  EXPECT_EQ(strop_session_convert(session_.get(), nullptr, nullptr, nullptr, nullptr, nullptr),
            STROP_ERROR_INVALID);
  EXPECT_EQ(strop_session_inspect(nullptr, nullptr), STROP_ERROR_INVALID);
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Converting, ReplacesTheSourceOnlyIfNothingIsLost) {
  const auto refused = FailsWith(STROP_ERROR_INVALID, "would replace the model");
  const std::string before = ContentOf(source_);
  EXPECT_THAT([&] { session_.Convert(source_, Quantizing()); }, refused);
  EXPECT_THAT([&] { session_.Convert(source_, ConvertOptions().SetWeights("f16")); }, refused);
  EXPECT_EQ(ContentOf(source_), before);
  session_.Convert(source_, ConvertOptions().AddTarget("aarch64"));
  EXPECT_THAT(StoredPlanCpus(source_), ElementsAre("aarch64"));

  const std::string content = ContentOf("apps/examples/demo/model.onnx");
  const std::string onnx = folder_.Write("model.onnx", content);
  EXPECT_THAT([&] { Model(onnx).Save(onnx); }, refused);
  EXPECT_EQ(ContentOf(onnx), content);
}

TEST_F(Converting, APathThatCannotBeWrittenFailsBeforeCalibrating) {
  int samples = 0;
  const ConvertOptions options = Quantizing([&](size_t sample, Session& session) {
    ++samples;
    FillSample(sample, session);
  });
  EXPECT_THAT([&] { session_.Convert(folder_ / "absent/out.strop", options); },
              ThrowsMessage<Error>(HasSubstr("out.strop: cannot write")));
  EXPECT_EQ(samples, 0);
}

TEST_F(Converting, TuningFillsACacheThatLoadingFollows) {
  const std::string cache = folder_ / "new/tuning.txt";
  std::vector<std::string> details;
  const Json report =
      Json::Parse(session_.Tune(cache, kTuningSeconds, [&](const Progress& progress) {
        details.emplace_back(progress.detail);
        return true;
      }));
  EXPECT_EQ(report["cache"].AsText(), cache);
  EXPECT_EQ(report["tuning"]["tuned_layers"].AsInteger(), 1);
  EXPECT_THAT(details, ElementsAre(HasSubstr(" ms")));

  Session tuned{Model(source_, Options().SetThreads(1).SetTuningCache(cache))};
  tuned.SetInputShape(0, {1, 16, 8, 8});
  EXPECT_THAT(tuned.Inspect(), HasSubstr(R"("tuned": true)"));
  EXPECT_THAT(session_.Inspect(), testing::Not(HasSubstr(R"("tuned": true)")));
}

TEST_F(Converting, CancelledTuningAddsNothingToTheCache) {
  const std::string cache = folder_ / "tuning.txt";
  const auto cancel = [](const Progress& /*progress*/) { return false; };
  EXPECT_THAT([&] { session_.Tune(cache, kTuningSeconds, cancel); },
              FailsWith(STROP_ERROR_CANCELLED, "cancelled"));
  EXPECT_THAT(ContentOf(cache), testing::Not(HasSubstr("Conv")));
}

TEST_F(Converting, TheCacheCannotReplaceTheModel) {
  EXPECT_THAT([&] { session_.Tune(source_, 1); },
              FailsWith(STROP_ERROR_INVALID, "would replace the model"));
}

TEST_F(Converting, StoresATunedPlan) {
  const Json report =
      Json::Parse(session_.Convert(out_, ConvertOptions().SetTune("", kTuningSeconds)));
  EXPECT_EQ(report["tuning"]["tuned_layers"].AsInteger(), 1);
  Session tuned{Model(out_, Options().SetThreads(1))};
  tuned.SetInputShape(0, {1, 16, 8, 8});
  EXPECT_THAT(tuned.Inspect(), HasSubstr(R"("applies": true)"));
}

TEST_F(Converting, InspectingUsesTheShapesThatAreSetAndGuessesTheRest) {
  const auto last_side = [](Session& session) {
    return Json::Parse(session.Inspect())["nodes"]
        .Items()
        .back()["shape"]
        .Items()
        .back()
        .AsInteger();
  };
  EXPECT_EQ(last_side(session_), 8);
  EXPECT_THAT(warnings_, IsEmpty());
  // The made-up data was for that call alone.
  EXPECT_THAT([&] { session_.Run(); }, FailsWith(STROP_ERROR_INVALID, "has no data"));

  Session shapeless(model_);
  EXPECT_EQ(last_side(shapeless), 224);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("is taken to be 1x16x224x224, a guess")));

  Session rankless(Loaded(Mirror({DataType::kF32})));
  EXPECT_THAT([&] { rankless.Inspect(); },
              FailsWith(STROP_ERROR_INVALID, "no shape for input 'x'"));
}

}  // namespace
}  // namespace strop
