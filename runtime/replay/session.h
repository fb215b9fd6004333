// The inputs, outputs and working memory of a replayed model, in one block.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "kernels/core/thread_pool.h"
#include "runtime/replay/model.h"
#include "runtime/resampler/resampler.h"

namespace strop::replay {

// The calls are those of the C API. Each position must be one that callers see.
class Session {
 public:
  struct Destroyer {
    void operator()(Session* session) const;
  };
  using Pointer = std::unique_ptr<Session, Destroyer>;

  // Of the limits, only the threads and the time are read.
  static absl::StatusOr<Pointer> Create(const Model& model, const Limits& limits);

  const Model& model() const { return *model_; }
  int threads() const { return threads_; }
  api::Resampler& resampler() { return resampler_; }

  std::byte* InputBuffer(size_t input);
  absl::Status BindInput(size_t input, const void* data, size_t size);
  absl::Status BindOutput(size_t output, void* data, size_t capacity);
  absl::Status KeepState(size_t output, size_t input);
  void ResetState();

  // It allocates nothing, unless it fails.
  absl::Status Run();
  void Cancel() { is_cancelled_ = true; }
  // Fails unless the latest call was a run that succeeded, or Prepare.
  absl::Status CheckHasOutputs(const ModelPort& port) const;
  // Null after Prepare.
  const std::byte* Output(size_t output) const;
  void Prepare() { stage_ = Stage::kPrepared; }
  void ForgetOutputs() { stage_ = Stage::kNew; }

 private:
  enum class Stage : uint8_t { kNew, kPrepared, kHasRun };

  struct Input {
    std::byte* buffer;
    // The output that it becomes after a run, or -1.
    int64_t next_value;
  };

  struct BoundOutput {
    std::byte* data;
    size_t capacity;
  };

  // Measures only, unless `block` has memory. Then `session` is at its start.
  static absl::Status Carve(const Model& model, int threads, Carver& block, Session*& session);

  absl::Status CheckMemory(const ModelPort& port, const void* data, size_t size) const;
  absl::Status CheckCanRun() const;
  absl::Status RunSteps();

  Model::Pointer model_;
  uint64_t block_size_ = 0;
  int threads_ = 1;
  double seconds_per_run_ = 0;
  std::optional<ThreadPoolLease> workers_;
  api::Resampler resampler_;

  Input* inputs_ = nullptr;
  BoundOutput* outputs_ = nullptr;
  // An input's is null until it has data.
  const std::byte** spaces_ = nullptr;
  Frame frame_{};
  const LoadedStep* first_step_ = nullptr;
  std::atomic<bool> is_cancelled_ = false;
  Stage stage_ = Stage::kNew;
};

}  // namespace strop::replay
