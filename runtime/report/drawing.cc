#include "runtime/report/drawing.h"

#include <algorithm>
#include <map>

#include "schema/graph/op_def.h"
#include "schema/ops/random.h"

namespace strop {
namespace {

Drawing DrawInputs(const Graph& graph) {
  Drawing drawing;
  for (const Port& port : graph.inputs()) drawing.push_back({Box::Kind::kPort, "input", port.name});
  return drawing;
}

void AddArrow(Box& box, int source) {
  if (source >= 0 && std::ranges::count(box.sources, source) == 0) box.sources.push_back(source);
}

// A fused node's time goes to the boxes of its main operator or, failing those, to all of its own.
void ShareOutTimes(Drawing& drawing, const Evidence& evidence) {
  std::vector<std::vector<Box*>> claimants(evidence.nodes.size());
  for (Box& box : drawing) {
    for (const int node : box.nodes) claimants[node].push_back(&box);
  }
  for (int node = 0; node < evidence.node_count(); ++node) {
    std::vector<Box*>& boxes = claimants[node];
    const std::string op = MainOp(evidence.step(node));
    const auto is_minor = [&](const Box* box) { return box->title != op; };
    if (!std::ranges::all_of(boxes, is_minor)) std::erase_if(boxes, is_minor);
    for (Box* box : boxes)
      box->seconds += evidence.nodes[node].seconds / static_cast<double>(boxes.size());
  }
}

}  // namespace

Drawing DrawPlan(const Diagnosis& diagnosis) {
  const Evidence& evidence = diagnosis.evidence;
  const Graph& graph = evidence.signature->graph;
  Drawing drawing = DrawInputs(graph);
  Drawing outputs;
  for (const Port& port : graph.outputs())
    outputs.push_back({Box::Kind::kPort, "output", port.name});
  // A view moves nothing, and so is drawn as what it views.
  std::vector<int> box_of(evidence.nodes.size(), -1);
  for (int i = 0; i < evidence.node_count(); ++i) {
    const PlannedNode& node = evidence.nodes[i];
    const StepInfo step = DescribeStep(*node.step);
    Box box{Box::Kind::kNode, step.op, step.name, {}, {i}, node.seconds};
    if (ConvertsLayout(*node.step)) {
      box.kind = Box::Kind::kConversion;
      box.title = absl::StrCat(step.input_layout, " to ", step.layout);
    }
    for (const int input : node.model_inputs) AddArrow(box, input);
    for (const int producer : node.producers) AddArrow(box, producer >= 0 ? box_of[producer] : -1);
    if (node.step->outputs.empty()) {
      if (!box.sources.empty()) box_of[i] = box.sources.front();
    } else {
      box_of[i] = static_cast<int>(drawing.size());
      drawing.push_back(std::move(box));
    }
    for (const int output : node.model_outputs) AddArrow(outputs[output], box_of[i]);
  }
  drawing.insert(drawing.end(), outputs.begin(), outputs.end());
  return drawing;
}

Drawing DrawSource(const Graph& graph, const Diagnosis& diagnosis) {
  const Evidence& evidence = diagnosis.evidence;
  std::map<std::string, std::vector<int>> heirs;
  for (int node = 0; node < evidence.node_count(); ++node) {
    if (!evidence.step(node).has_work) continue;
    for (const std::string& source : evidence.step(node).sources) heirs[source].push_back(node);
  }
  Drawing drawing = DrawInputs(graph);
  std::vector<int> box_of(graph.value_count(), -1);
  for (int i = 0; i < std::ssize(graph.inputs()); ++i) box_of[graph.inputs()[i].value->id] = i;
  for (const Node& node : graph.nodes()) {
    Box box{
        Box::Kind::kNode, std::string(node.op->name()), node.name, {}, heirs[node.sources.front()]};
    for (const Value* input : node.inputs) AddArrow(box, input != nullptr ? box_of[input->id] : -1);
    if (box.sources.empty() && !DrawsRandomNumbers(*node.op)) continue;
    for (const Value* output : node.outputs) box_of[output->id] = static_cast<int>(drawing.size());
    drawing.push_back(std::move(box));
  }
  for (const Port& port : graph.outputs()) {
    drawing.push_back({Box::Kind::kPort, "output", port.name});
    AddArrow(drawing.back(), box_of[port.value->id]);
  }
  ShareOutTimes(drawing, evidence);
  return drawing;
}

}  // namespace strop
