
#include "schema/ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"

#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

using GateKind = GateFunction::Kind;

struct NamedGateFunction {
  absl::string_view name;
  GateFunction defaults;
  // How many numbers it takes: 1 is the next of activation_alpha, and 2 also the next beta.
  int parameters = 0;
};

constexpr std::array<NamedGateFunction, 11> kGateFunctions = {{
    {"Sigmoid", {GateKind::kSigmoid}},
    {"Tanh", {GateKind::kTanh}},
    {"Relu", {GateKind::kRelu}},
    {"Affine", {GateKind::kAffine, 1, 0}, 2},
    {"LeakyRelu", {GateKind::kLeakyRelu, 0.01F}, 1},
    {"ThresholdedRelu", {GateKind::kThresholdedRelu, 1}, 1},
    {"ScaledTanh", {GateKind::kScaledTanh, 1, 1}, 2},
    {"HardSigmoid", {GateKind::kHardSigmoid, 0.2F, 0.5F}, 2},
    {"Elu", {GateKind::kElu, 1}, 1},
    {"Softsign", {GateKind::kSoftsign}},
    {"Softplus", {GateKind::kSoftplus}},
}};

absl::Status ReadGateFunctions(const RecurrentParams& params, Recurrence& layer) {
  const bool is_rnn = layer.cell == Recurrence::Cell::kRnn;
  layer.functions.fill(
      {{{is_rnn ? GateKind::kTanh : GateKind::kSigmoid}, {GateKind::kTanh}, {GateKind::kTanh}}});
  if (!params.activations) return absl::OkStatus();

  const auto& names = *params.activations;
  const int64_t each = is_rnn ? 1 : layer.gates - 1;
  // RNN's default list has two names whatever the direction, and exporters write it out.
  if (std::ssize(names) != each * layer.directions && (!is_rnn || names.size() != 2)) {
    return Invalid("it has ", names.size(), " activations, and needs ", each * layer.directions);
  }
  const auto take = [](const std::optional<std::vector<float>>& list, size_t& next, float& number) {
    if (list && next < list->size()) number = (*list)[next++];
  };
  size_t next_alpha = 0;
  size_t next_beta = 0;
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    const auto* named = std::ranges::find_if(kGateFunctions, [&](const NamedGateFunction& known) {
      return absl::EqualsIgnoreCase(known.name, names[i]);
    });
    if (named == kGateFunctions.end()) {
      return Unsupported("the activation ", Quoted(names[i]), " is not supported");
    }
    GateFunction& function = layer.functions[i / each][i % each];
    function = named->defaults;
    if (named->parameters > 0) take(params.activation_alpha, next_alpha, function.alpha);
    if (named->parameters > 1) take(params.activation_beta, next_beta, function.beta);
  }
  return absl::OkStatus();
}

// Everything but the sizes.
absl::StatusOr<Recurrence> ReadRecurrenceOptions(const OpDef& op, const Params& cell_params) {
  Recurrence layer;
  // Asking for the operator's own struct is much quicker than looking for a part of it.
  const RecurrentParams* shared = nullptr;
  if (op.Computes(op::kLSTM)) {
    const auto& lstm = cell_params.Get<LstmParams>();
    shared = &lstm.layer;
    layer.cell = Recurrence::Cell::kLstm;
    layer.gates = 4;
    layer.input_forget = lstm.input_forget;
    if (lstm.cell_clip > 0) layer.cell_clip = lstm.cell_clip;
  } else if (op.id == op::kGRU) {
    const auto& gru = cell_params.Get<GruParams>();
    shared = &gru.layer;
    layer.cell = Recurrence::Cell::kGru;
    layer.gates = 3;
    layer.linear_before_reset = gru.linear_before_reset;
  } else {
    shared = &cell_params.Get<RecurrentParams>();
  }
  const RecurrentParams& params = *shared;
  layer.directions = params.direction == RecurrentParams::Direction::kBidirectional ? 2 : 1;
  layer.last_direction_is_reverse = params.direction != RecurrentParams::Direction::kForward;
  layer.batch_first = params.batch_first;
  layer.clip = params.clip.value_or(layer.clip);
  if (!(layer.clip > 0)) return Invalid("clip is ", layer.clip, ", and must be positive");
  STROP_RETURN_IF_ERROR(ReadGateFunctions(params, layer));
  return layer;
}

absl::Status InferRecurrence(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const Recurrence layer,
                         ReadRecurrenceOptions(*node.node().op, node.node().params));
  const Shape& x = node.shape(Recurrence::kX);
  STROP_RETURN_IF_ERROR(CheckShape(x, UnknownShape(3), "X"));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(Recurrence::kR), UnknownShape(3), "R"));
  const Dim& steps = x[layer.batch_first ? 1 : 0];
  const Dim& batch = x[layer.batch_first ? 0 : 1];
  const std::optional<int64_t> hidden_size = node.params<RecurrentParams>().hidden_size;
  const Dim hidden = hidden_size ? Dim(*hidden_size) : node.shape(Recurrence::kR)[2];
  const Dim directions = layer.directions;
  const Dim rows = hidden * layer.gates;
  const Shape state =
      layer.batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  const std::array<std::pair<absl::string_view, Shape>, 8> expected = {{
      {"X", x},
      {"W", {directions, rows, x[2]}},
      {"R", {directions, rows, hidden}},
      {"B", {directions, rows * 2}},
      {"sequence_lens", {batch}},
      {"initial_h", state},
      {"initial_c", state},
      {"P", {directions, hidden * 3}},
  }};
  for (int i = 0; i < std::ssize(expected); ++i) {
    if (!node.has_input(i)) continue;
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(i), expected[i].second, expected[i].first));
  }
  node.SetShape(layer.batch_first ? Shape{batch, steps, directions, hidden}
                                  : Shape{steps, directions, batch, hidden});
  for (int i = 1; i < node.output_count(); ++i) node.SetShape(state, i);
  return absl::OkStatus();
}

double RecurrenceOperations(const Problem& problem) {
  const Recurrence layer = Recurrence::Of(problem);
  return 2.0 * static_cast<double>(problem.output().count()) *
         static_cast<double>(layer.gates * (layer.input_size + layer.hidden));
}

OpDef RecurrentOp(DeclaredOp id, absl::string_view signature) {
  return {.id = id,
          .signature = signature,
          .infer = InferRecurrence,
          .operations = RecurrenceOperations,
          .flushes_subnormals = true};
}

}  // namespace

double GateFunction::Apply(double x) const {
  switch (kind) {
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kRelu:
      return x < 0 ? 0 : x;
    case Kind::kAffine:
      return alpha * x + beta;
    case Kind::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Kind::kThresholdedRelu:
      return x <= alpha ? 0 : x;
    case Kind::kScaledTanh:
      return alpha * std::tanh(beta * x);
    case Kind::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::kSoftsign:
      return x / (1 + std::abs(x));
    case Kind::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

Recurrence Recurrence::Of(const Problem& problem) {
  Recurrence layer = ReadRecurrenceOptions(*problem.op, problem.params).value();
  const Dims& x = problem.input(kX).dims;
  layer.steps = x[layer.batch_first ? 1 : 0];
  layer.batch = x[layer.batch_first ? 0 : 1];
  layer.input_size = x[2];
  layer.hidden = problem.input(kR).dims[2];
  return layer;
}

absl::Status Recurrence::CheckLengths(const int32_t* lengths) const {
  for (int64_t item = 0; lengths != nullptr && item < batch; ++item) {
    if (lengths[item] < 0 || lengths[item] > steps) {
      return Invalid("sequence_lens holds ", lengths[item], ", and X has ", steps, " steps");
    }
  }
  return absl::OkStatus();
}

void DefineRecurrentOps(OpList& ops) {
  ops.push_back(RecurrentOp(op::kRNN, "F F F F? i? F? -> F F?"));
  ops.push_back(RecurrentOp(op::kGRU, "F F F F? i? F? -> F F?"));
  ops.push_back(RecurrentOp(op::kLSTM, "F F F F? i? F? F? F? -> F F? F?"));
}

}  // namespace strop
