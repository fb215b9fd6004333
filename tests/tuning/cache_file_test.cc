#include "optimizer/tuning/cache_file.h"

#include <thread>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "schema/os/file.h"
#include "schema/support/log.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

class TuningCache : public testing::Test {
 protected:
  TuningCache() {
    SetLogSink([this](const std::string& warning) { warnings_.push_back(warning); });
  }
  ~TuningCache() override { SetLogSink(nullptr); }

  static TuningResults Entry(const std::string& problem, double seconds,
                             int version = kTuningVersion) {
    return {{{version, "a CPU", 2, WeightPlace::kSharedCache, problem},
             {{"simd.Conv.direct", seconds, true}, {"onednn.Conv", 0.25}}}};
  }
  static std::string Content(const std::string& path) {
    return std::string(Must(MapFile(path)).view());
  }

  ScratchFolder folder_;
  std::string path_ = folder_ / "cache";
  std::vector<std::string> warnings_;
};

TEST_F(TuningCache, MergesWithLaterResultsWinningAndStaleOnesRetired) {
  TuningResults expected = Entry("a", 3e-6);
  expected.merge(Entry("b", 2));
  expected[{.problem = "nothing worth timing"}] = {};
  for (const TuningResults& results :
       {Entry("stale", 1, kTuningVersion - 1), Entry("a", 1), expected, Entry("b", 2)}) {
    ASSERT_TRUE(Succeeds(AddToTuningCache(path_, results)));
  }
  EXPECT_EQ(ReadTuningCache(path_), expected);
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(TuningCache, WritersAtOnceLoseNothing) {
  std::vector<std::thread> writers;
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < 4; ++i) {
        EXPECT_TRUE(Succeeds(AddToTuningCache(path_, Entry(absl::StrCat(writer, ",", i), 1))));
      }
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(ReadTuningCache(path_).size(), 16U);
}

TEST_F(TuningCache, AnyDamageIsIgnoredWithAWarning) {
  ASSERT_TRUE(Succeeds(AddToTuningCache(path_, Entry("a", 1))));
  const std::string whole = Content(path_);
  for (size_t i = 1; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& content : {changed, whole.substr(0, i)}) {
      folder_.Write("cache", content);
      EXPECT_TRUE(ReadTuningCache(path_).empty()) << content;
      EXPECT_THAT(std::exchange(warnings_, {}),
                  testing::ElementsAre(testing::HasSubstr("damaged")));
    }
  }
}

TEST_F(TuningCache, ADamagedFileIsSetAsideAndALaterOneLeftAlone) {
  folder_.Write("cache", "someone's notes");
  ASSERT_TRUE(Succeeds(AddToTuningCache(path_, Entry("a", 1))));
  EXPECT_EQ(ReadTuningCache(path_), Entry("a", 1));
  EXPECT_EQ(Content(path_ + ".damaged"), "someone's notes");

  const std::string later = absl::StrReplaceAll(Content(path_), {{"cache 1", "cache 2"}});
  folder_.Write("cache", later);
  EXPECT_TRUE(ReadTuningCache(path_).empty());
  EXPECT_TRUE(FailsWith(AddToTuningCache(path_, Entry("b", 1)), "has format 2"));
  EXPECT_EQ(Content(path_), later);
  EXPECT_TRUE(FailsWith(AddToTuningCache(folder_.path(), {}), "regular file"));
}

}  // namespace
}  // namespace strop
