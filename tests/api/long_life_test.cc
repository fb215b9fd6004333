// What an app that runs for months relies on.
#include <malloc.h>

#include <thread>

#include "schema/os/process.h"
#include "tests/api/models.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

TEST(LongLife, EightThreadsPlanAndRunOverOneModel) {
  const Model alone = Loaded(PictureModel());
  Session lone_session(alone, Options().SetThreads(1));
  // More sizes than are cached, and large enough to be shared out among workers.
  constexpr int kSizes = 40;
  std::vector<Tensor> expected;
  const auto run = [](Session& session, int size) {
    return Floats({16, 48, 48 + size}, RunOnPicture(session, 48, 48 + size));
  };
  expected.reserve(kSizes);
  for (int size = 0; size < kSizes; ++size) expected.push_back(run(lone_session, size));

  const Model model = Loaded(PictureModel());
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      Random random(thread);
      for (int life = 0; life < 3; ++life) {
        Session session(model, Options().SetThreads(1 + thread % 3));
        for (int call = 0; call < 8; ++call) {
          const auto size = static_cast<int>(random.Int(0, kSizes - 1));
          EXPECT_TRUE(Near(run(session, size), expected[size], 1e-4));
          if (random.Chance(0.2)) session.ReleaseMemory();
        }
      }
    });
  }
}

class FlatMemory : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "the sanitizer has its own heap";
#endif
  }

  // After the first tenth of the rounds has filled every cache.
  template <typename Round>
  static void ExpectNoGrowth(int rounds, const Round& round) {
    const auto heap = [] {
      return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
    };
    for (int i = 0; i < rounds / 10; ++i) round();
    const int64_t heap_before = heap();
    const int64_t private_before = ProcessMemoryUse().private_bytes;
    for (int i = rounds / 10; i < rounds; ++i) round();
    EXPECT_LT(heap() - heap_before, 128 << 10);
    EXPECT_LT(ProcessMemoryUse().private_bytes - private_before, 1 << 20);
  }
};

TEST_F(FlatMemory, OverAHundredThousandRunsWithChangingShapes) {
  Session session(Loaded(PictureModel()));
  RunOnPicture(session, 16, 16);
  Random random(1);
  // 64 shapes, so that the caches both hit and evict.
  ExpectNoGrowth(100'000, [&] { RunOnPicture(session, random.Int(1, 8), random.Int(1, 8)); });
}

TEST_F(FlatMemory, OverAThousandLoadsAndFrees) {
  const ScratchFolder folder;
  const std::string path = folder.Write("model", Serialized(PictureModel()));
  ExpectNoGrowth(1000, [&] {
    Session stored{Model(path)};
    RunOnPicture(stored, 64, 64);
    Session imported{Model("apps/examples/demo/model.onnx")};
    imported.SetInputShape(0, {1, 1, 28, 28});
    imported.InputBuffer<float>(0);
    imported.Run();
  });
}

TEST(LongLife, AModelsFileMayBeOverwrittenInPlace) {
  const ScratchFolder folder;
  const std::string content = Serialized(PictureModel());
  Session before(Loaded(PictureModel()));
  Session session(Model(folder.Write("model", content)));
  folder.Write("model", "");
  EXPECT_EQ(RunOnPicture(session, 4, 4), RunOnPicture(before, 4, 4));
}

}  // namespace
}  // namespace strop
