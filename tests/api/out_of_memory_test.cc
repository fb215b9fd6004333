#include <cstdlib>
#include <limits>

#include "gmock/gmock.h"

#include "schema/os/file.h"
#include "tests/api/allocation_watch.h"
#include "tests/api/models.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

// Loads a file and runs it on zeros, in calls that allocate nothing themselves.
class Attempt {
 public:
  explicit Attempt(Bytes file) : file_(std::move(file)) {
    options_.SetThreads(2).SetBackend("simd");
  }
  ~Attempt() {
    strop_session_free(session_);
    strop_model_free(model_);
  }

  // Goes on from wherever the last call failed.
  strop_status Proceed() {
    strop_status status = STROP_OK;
    const auto succeeds = [&](strop_status result) { return (status = result) == STROP_OK; };
    if (!model_ && !succeeds(strop_model_load_memory(file_.data(), file_.size(), STROP_MEMORY_COPY,
                                                     options_.get(), &model_))) {
      return status;
    }
    if (!session_ && !succeeds(strop_session_create(model_, nullptr, &session_))) return status;
    const strop_signature* signature = strop_session_signature(session_);
    for (size_t i = 0; i < strop_signature_input_count(signature); ++i) {
      const int64_t* declared = nullptr;
      size_t rank = 0;
      strop_port_shape(strop_signature_input(signature, i), &declared, &rank);
      Dims dims(declared, declared + rank);
      std::ranges::replace(dims, -1, 2);
      if (!succeeds(strop_session_set_input_shape(session_, i, dims.data(), rank)) ||
          !succeeds(strop_session_input_buffer(session_, i, nullptr, nullptr))) {
        return status;
      }
    }
    return strop_session_run(session_);
  }

  std::string FirstOutput() const {
    const void* data = nullptr;
    size_t size = 0;
    wrapping::Check(strop_session_output(session_, 0, &data, &size));
    return {static_cast<const char*>(data), size};
  }

 private:
  Bytes file_;
  Options options_;
  strop_model* model_ = nullptr;
  strop_session* session_ = nullptr;
};

class FailingAllocations : public testing::TestWithParam<const char*> {};

TEST_P(FailingAllocations, AreAnErrorAfterWhichTheSessionWorks) {
  const Bytes file = Must(MapFile(GetParam()));
  // The first also sets up what the process keeps.
  ASSERT_EQ(Attempt(file).Proceed(), STROP_OK) << strop_last_error();
  Attempt whole(file);
  int allocations = 0;
  {
    const AllocationWatch watch;
    whole.Proceed();
    allocations = watch.count();
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const int stride = std::getenv("STROP_TEST_THOROUGHLY") != nullptr ? 1 : 1 + allocations / 300;
  int failures = 0;
  for (int first = 0; first < allocations; first += stride) {
    for (const int last : {first, std::numeric_limits<int>::max()}) {
      Attempt attempt(file);
      strop_status status = STROP_OK;
      {
        const AllocationWatch watch(first, last);
        status = attempt.Proceed();
      }
      if (status != STROP_OK) {
        ++failures;
        ASSERT_EQ(status, STROP_ERROR_OUT_OF_MEMORY) << first << ": " << strop_last_error();
        ASSERT_EQ(attempt.Proceed(), STROP_OK) << first << ": " << strop_last_error();
      }
      ASSERT_EQ(attempt.FirstOutput(), whole.FirstOutput()) << first;
    }
  }
  EXPECT_GT(failures, allocations / stride);
}

INSTANTIATE_TEST_SUITE_P(Api, FailingAllocations,
                         testing::Values("apps/examples/demo/model.onnx",
                                         "tests/formats/v1/growing_loop.strop",
                                         "tests/formats/v1/quantized_plans.strop",
                                         "tests/formats/v1/state.strop",
                                         "tests/formats/v1/transformer.strop"));

TEST(MemoryLimit, CoversAllSessionsAndLeavesThemUsable) {
  const std::string file = Serialized(PictureModel());
  const Model model(file.data(), file.size(), STROP_MEMORY_COPY,
                    Options().SetThreads(1).SetMemoryLimit(16 << 20));
  const auto refuses = [](Session& session, int64_t side) {
    try {
      RunOnPicture(session, side, side);
      return false;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), STROP_ERROR_OUT_OF_MEMORY);
      EXPECT_THAT(error.what(), testing::HasSubstr("the memory limit of 16.0 MiB"));
      return true;
    }
  };
  Session first(model);
  Session second(model);
  const std::vector<float> small = RunOnPicture(first, 4, 4);
  EXPECT_TRUE(refuses(first, 4000));
  // The input and two more tensors, of 3 MiB each.
  EXPECT_FALSE(refuses(first, 224));
  EXPECT_TRUE(refuses(second, 224));
  EXPECT_EQ(RunOnPicture(second, 4, 4), small);
  EXPECT_EQ(RunOnPicture(first, 4, 4), small);
  first.ReleaseMemory();
  EXPECT_FALSE(refuses(second, 224));
}

}  // namespace
}  // namespace strop
