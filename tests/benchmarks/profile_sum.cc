// How near the profiler's node times add up to the plain run that `strop bench` times. The two take
// turns run by run, so a machine whose speed keeps changing meets both alike.
//
// usage: profile_sum THREADS MODEL...    The inputs are zeros, in the sizes that the file suggests.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "runtime/diagnosis/benchmarks.h"
#include "runtime/diagnosis/recorder.h"

namespace strop {
namespace {

constexpr int kRounds = 101;
// For a dynamic dimension on any axis but the first.
constexpr int64_t kDynamicDimSize = 256;

absl::Status CompareSum(const char* path, int threads) {
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, LoadFile(path));
  Executor executor(std::make_shared<CompiledModel>(std::move(loaded.definition)), threads);
  for (size_t i = 0; i < executor.signature().inputs().size(); ++i) {
    if (!executor.input_dims(i)) {
      Dims dims;
      for (const Dim& size : executor.signature().inputs()[i].type.shape.value_or(Shape())) {
        dims.push_back(size.is_constant() ? size.value() : dims.empty() ? 1 : kDynamicDimSize);
      }
      STROP_RETURN_IF_ERROR(executor.SetInputDims(i, dims));
    }
    STROP_RETURN_IF_ERROR(executor.InputBuffer(i).status());
  }
  Recorder recorder;
  std::vector<double> plain;
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    const Stopwatch running;
    STROP_RETURN_IF_ERROR(executor.Run());
    plain.push_back(running.Seconds());
    STROP_ASSIGN_OR_RETURN(const TimedRun run, recorder.Time(executor));
    ratios.push_back(std::accumulate(run.node_seconds.begin(), run.node_seconds.end(), 0.0) /
                     plain.back());
  }
  std::printf("%s: %.3g ms, nodes %+.1f%%\n", path, Median(plain) * std::milli::den,
              100 * (Median(ratios) - 1));
  return absl::OkStatus();
}

}  // namespace
}  // namespace strop

int main(int argc, char** argv) {
  int failures = 0;
  for (int i = 2; i < argc; ++i) {
    const absl::Status status =
        strop::CompareSum(argv[i], static_cast<int>(std::strtol(argv[1], nullptr, 10)));
    if (status.ok()) continue;
    std::fprintf(stderr, "%s: %s\n", argv[i], status.ToString().c_str());
    ++failures;
  }
  return failures > 0 ? 1 : 0;
}
