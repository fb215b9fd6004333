#include "kernels/eigen/int_f16/converting_kernel.h"

#include <array>

#include "kernels/common/type_conversion.h"
#include "kernels/eigen/math/broadcaster.h"

namespace strop {
namespace {

class ConvertingJob {
 public:
  ConvertingJob(const Problem& problem, absl::Span<const DataType> input_types,
                DataType output_type, ConvertingLoop loop, Binder& binder)
      : broadcaster_(problem, binder), loop_(loop), output_{problem.output().type, output_type} {
    for (size_t i = 0; i < problem.inputs.size(); ++i) {
      if (!problem.has_input(i)) continue;
      const DataType type = problem.input(i).type;
      inputs_[count_] = {type, input_types[count_]};
      places_[count_] = i;
      sizes_[count_++] = SizeOf(type);
    }
  }

  const Broadcaster& broadcaster() const { return broadcaster_; }

  void Run(const KernelCall& call, Region tiles) const {
    std::array<const void*, kMostInputs> data;
    for (size_t i = 0; i < count_; ++i) data[i] = call.inputs[places_[i]];
    broadcaster_.RunDense(data.data(), {sizes_.data(), count_}, tiles,
                          [&](const void** inputs, int64_t at, int64_t count) {
                            RunTile(inputs, call.Out() + at * SizeOf(output_.stored), count);
                          });
  }

 private:
  static constexpr size_t kMostInputs = Broadcaster::kMostDenseInputs;
  static_assert(Broadcaster::kTileElements <= kLongestConversion);

  struct Types {
    DataType stored;
    DataType in_loop;
  };

  void RunTile(const void** inputs, void* y, int64_t count) const {
    std::array<ConversionBuffer, kMostInputs + 1> buffers;
    for (size_t i = 0; i < count_; ++i) {
      if (inputs_[i].stored == inputs_[i].in_loop) continue;
      ConvertRun(inputs_[i].stored, inputs[i], inputs_[i].in_loop, buffers[i].data(), count);
      inputs[i] = buffers[i].data();
    }
    if (output_.stored == output_.in_loop) return loop_.run(loop_.parameters, inputs, y, count);
    loop_.run(loop_.parameters, inputs, buffers.back().data(), count);
    ConvertRun(output_.in_loop, buffers.back().data(), output_.stored, y, count);
  }

  Broadcaster broadcaster_;
  ConvertingLoop loop_;
  Types output_;
  // Of the inputs that are present.
  size_t count_ = 0;
  std::array<Types, kMostInputs> inputs_;
  std::array<size_t, kMostInputs> places_;
  std::array<size_t, kMostInputs> sizes_;
};

}  // namespace

absl::Status BindConverting(const Problem& problem, absl::Span<const DataType> input_types,
                            DataType output_type, ConvertingLoop loop, Binder& binder) {
  const auto* job = binder.New<ConvertingJob>(problem, input_types, output_type, loop, binder);
  binder.AddPhase<&ConvertingJob::Run>(job, job->broadcaster().tiles(),
                                       job->broadcaster().tile_elements());
  return absl::OkStatus();
}

}  // namespace strop
