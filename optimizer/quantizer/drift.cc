#include "optimizer/quantizer/drift.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optimizer/quantizer/calibration_runner.h"
#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/random.h"

namespace strop {
namespace {

constexpr int64_t kLongestSlicedAxis = 2048;
// One output may mix quantities of different scale, such as boxes and scores, whose errors are
// judged apart. With the slices sorted by peak, a gap of this factor starts a new part.
constexpr double kGapBetweenParts = 8;
// Smaller parts are ignored as accidents: a nearly dead unit, or a logit that happens to be 0.
constexpr int64_t kFewestElementsInPart = 8;
constexpr double kSmallestShareOfPart = 0.05;
constexpr size_t kMostComparedSamples = 32;

}  // namespace

absl::StatusOr<Graph> WithSeededNoise(const Graph& source, float seed) {
  STROP_ASSIGN_OR_RETURN(Graph graph, CopyGraph(source));
  for (Node& node : graph.nodes()) {
    const auto seeded = [&](auto params) {
      params.random.seed = ++seed;
      return Params(params);
    };
    if (const auto* normal = node.As(op::kRandomNormalLike)) node.params = seeded(*normal);
    if (const auto* uniform = node.As(op::kRandomUniformLike)) node.params = seeded(*uniform);
    Subgraphs subgraphs = SubgraphsOf(node);
    for (auto& subgraph : subgraphs) {
      STROP_ASSIGN_OR_RETURN(Graph inner, WithSeededNoise(*subgraph, seed));
      subgraph = std::make_shared<const Graph>(std::move(inner));
    }
    node.params = WithSubgraphs(node.params, std::move(subgraphs));
  }
  return graph;
}

void DriftMeter::Totals::Add(const Totals& other) {
  signal += other.signal;
  change += other.change;
  peak = std::max(peak, other.peak);
  count += other.count;
}

double DriftMeter::Totals::RelativeError() const {
  return change == 0 ? 0 : std::sqrt(change / signal);
}

void DriftMeter::Add(const Tensor& original, const Tensor& changed) {
  const Dims& dims = original.dims();
  if (dims != changed.dims()) {
    ++reshaped_samples_;
    return;
  }
  slices_.resize(std::max(slices_.size(), dims.size()));
  Dims sliced_axes;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < 2 || dims[axis] > kLongestSlicedAxis) continue;
    sliced_axes.push_back(static_cast<int64_t>(axis));
    slices_[axis].resize(std::max<size_t>(slices_[axis].size(), dims[axis]));
  }
  const ElementReader<double> before = original.Read<double>();
  const ElementReader<double> after = changed.Read<double>();
  Dims index(dims.size(), 0);
  for (int64_t i = 0, count = original.count(); i < count; ++i, NextIndex(index, dims)) {
    const double x = before[i];
    if (!std::isfinite(x)) continue;
    const double change =
        std::isnan(after[i]) ? std::numeric_limits<double>::infinity() : std::abs(after[i] - x);
    const Totals element{x * x, change * change, std::abs(x), 1};
    largest_change_ = std::max(largest_change_, change);
    whole_.Add(element);
    for (const int64_t axis : sliced_axes) slices_[axis][index[axis]].Add(element);
  }
}

double DriftMeter::WorstPartError(std::vector<Totals> slices) {
  int64_t count = 0;
  for (const Totals& slice : slices) count += slice.count;
  std::ranges::stable_sort(slices, std::greater(), &Totals::peak);
  double worst = 0;
  Totals part;
  for (size_t i = 0; i < slices.size() && slices[i].peak > 0; ++i) {
    part.Add(slices[i]);
    if (i + 1 < slices.size() && slices[i + 1].peak * kGapBetweenParts > slices[i].peak) continue;
    if (part.count >= kFewestElementsInPart &&
        static_cast<double>(part.count) >= kSmallestShareOfPart * static_cast<double>(count)) {
      worst = std::max(worst, part.RelativeError());
    }
    part = {};
  }
  return worst;
}

OutputDrift DriftMeter::Result(std::string name) const {
  double worst = whole_.RelativeError();
  for (const std::vector<Totals>& slices : slices_) worst = std::max(worst, WorstPartError(slices));
  return {std::move(name), whole_.RelativeError(), worst,
          largest_change_, reshaped_samples_,      reshaped_samples_ == 0 || whole_.count > 0};
}

absl::StatusOr<std::vector<OutputDrift>> MeasureDrift(const ModelDefinition& model,
                                                      size_t signature, const Graph& graph,
                                                      const Calibration& calibration) {
  const absl::Span<const Port> ports = model.signatures[signature].outputs();
  STROP_ASSIGN_OR_RETURN(Graph original_graph, WithSeededNoise(model.signatures[signature].graph));
  STROP_ASSIGN_OR_RETURN(Graph changed_graph, WithSeededNoise(graph));
  CalibrationRunner original(model, signature, std::move(original_graph), calibration);
  CalibrationRunner changed(model, signature, std::move(changed_graph), calibration);
  std::vector<DriftMeter> meters(ports.size());
  const std::vector<size_t> samples = SpreadSamples(calibration, kMostComparedSamples);
  for (size_t done = 0; done < samples.size(); ++done) {
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                           calibration.load_sample(samples[done]));
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> before, original.Run(inputs));
    STROP_ASSIGN_OR_RETURN(const std::vector<Tensor> after, changed.Run(inputs));
    for (size_t i = 0; i < ports.size(); ++i) meters[i].Add(before[i], after[i]);
    ReportProgress(calibration, "comparing outputs", done + 1, samples.size());
  }
  std::vector<OutputDrift> drifts;
  for (size_t i = 0; i < ports.size(); ++i) drifts.push_back(meters[i].Result(ports[i].name));
  return drifts;
}

}  // namespace strop
