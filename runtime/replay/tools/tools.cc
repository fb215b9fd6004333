// The part of tools/tools.h that strop-run needs, for the replay-only library's handles.
#include "runtime/tools/tools.h"

#include "runtime/api/inputs/made_up_numbers.h"
#include "runtime/replay/api/handles.h"

namespace strop::tools {

absl::Status GraphDumper::Finish(const strop_model& /*model*/) { return status_; }

int PackCount(const strop_model& /*model*/) { return 0; }

absl::StatusOr<int> PlannedThreads(strop_session& session) {
  return replay::Of(&session).threads();
}

PortFacts FactsOfInput(const strop_session& session, size_t input) {
  const replay::ModelPort& port = replay::Of(&session).model().inputs[input];
  PortFacts facts{HandleOf(port), port.name(), {port.type, ToShape(port.dims)}};
  if (port.scales.empty()) return facts;
  facts.type.quantization = std::make_shared<const Quantization>(
      Quantization{{port.scales.begin(), port.scales.end()},
                   {port.zero_points.begin(), port.zero_points.end()},
                   port.declared->type()->quantization()->axis()});
  return facts;
}

std::vector<Dims> GuessShapes(const PortFacts& input) {
  return {ToDims(*input.type.shape).value()};
}

absl::StatusOr<absl::string_view> MakeUpData(strop_session& session, size_t input) {
  const replay::ModelPort& port = replay::Of(&session).model().inputs[input];
  return api::MakeUpNumbers(input, port.name(), port.type, ElementCount(port.dims),
                            replay::Of(&session).InputBuffer(input));
}

}  // namespace strop::tools
