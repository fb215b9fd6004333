// Operators that rescale each element by statistics of its neighbours, or by stored ones.
#include <array>

#include "schema/ops/math/groups.h"
#include "schema/ops/problem.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

absl::Status InferAlongAxis(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckAxis(node.attrs().Int("axis"), node.rank()).status());
  return InferSameShape(node);
}

absl::Status InferLpNormalization(Inference& node) {
  const int64_t p = node.attrs().Int("p");
  if (p != 1 && p != 2) return Invalid("p is ", p, ", not 1 or 2");
  return InferAlongAxis(node);
}

// Every input after the first has one number per channel.
absl::Status InferWithChannelParameters(Inference& node, const Dim& channels) {
  constexpr std::array<absl::string_view, 4> kNames = {"the scale", "the bias", "the mean",
                                                       "the variance"};
  for (int i = 1; i < node.input_count(); ++i) {
    if (!IsFloat(node.type(i))) {
      return Unsupported(kNames[i - 1], " is ", NameOf(node.type(i)), ", not a float type");
    }
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(i), {channels}, kNames[i - 1]));
  }
  return InferSameShape(node);
}

absl::Status InferWithChannelAxis(Inference& node) {
  if (node.rank() < 2) {
    return Invalid("the input has the shape ", ToString(node.shape()), ", with no channel axis");
  }
  return InferWithChannelParameters(node, node.shape()[1]);
}

// A plain list of numbers is a batch with one channel.
absl::Status InferBatchNormalization(Inference& node) {
  return node.rank() == 1 ? InferWithChannelParameters(node, 1) : InferWithChannelAxis(node);
}

absl::Status InferGroupNormalization(Inference& node) {
  STROP_RETURN_IF_ERROR(InferWithChannelAxis(node));
  const int64_t groups = node.attrs().Int("num_groups");
  const Dim& channels = node.shape()[1];
  if (groups < 1 || (channels.is_constant() && channels.value() % groups != 0)) {
    return Invalid(channels.ToString(), " channels do not divide into ", groups, " groups");
  }
  return absl::OkStatus();
}

absl::Status InferLrn(Inference& node) {
  if (node.attrs().Int("size") < 1) {
    return Invalid("size is ", node.attrs().Int("size"), ", below 1");
  }
  return InferWithChannelAxis(node);
}

// Also serves RMSNormalization, which has no bias and one output.
absl::Status InferLayerNormalization(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(node.attrs().Int("axis"), node.rank()));
  for (int i = 1; i < node.input_count(); ++i) {
    STROP_RETURN_IF_ERROR(
        CheckBroadcastsTo(node.shape(i), node.shape(), i == 1 ? "the scale" : "the bias"));
  }
  Shape statistics(node.shape().begin(), node.shape().begin() + axis);
  statistics.resize(node.rank(), 1);
  for (int i = 1; i < node.output_count(); ++i) node.SetShape(statistics, i);
  return InferSameShape(node);
}

absl::StatusOr<DataType> StashType(const Node& node, int /*output*/) {
  const std::optional<DataType> type = DataTypeFromNumber(node.attrs.Int("stash_type"));
  if (type && IsFloat(*type)) return *type;
  return Unsupported("stash_type is ", node.attrs.Int("stash_type"), ", not a float type");
}

// Some passes over the data, with an exponential or a few multiplications in them.
double NormalizationOperations(const Problem& problem) {
  constexpr double kOperationsPerElement = 6;
  return kOperationsPerElement * static_cast<double>(problem.input().count());
}

}  // namespace

void DefineNormalizationOps(OpList& ops) {
  const auto define = [&](OpDef op) {
    ops.emplace_back(std::move(op)).operations = NormalizationOperations;
  };
  const AttributeDef last_axis = Defaulted("axis", -1);
  const AttributeDef epsilon = Defaulted("epsilon", kDefaultEpsilon);
  const AttributeDef stash_type = Defaulted("stash_type", static_cast<int64_t>(DataType::kF32));

  for (const char* name : {"Softmax", "LogSoftmax", "Hardmax"}) {
    define({.name = name,
            .signature = "F -> F",
            .attributes = {last_axis},
            .infer = InferAlongAxis,
            .axes = {.attribute = "axis"}});
    if (ops.back().name == "Hardmax") ops.back().amplified_inputs = TheseInputs<1>;
  }
  define({.name = "LpNormalization",
          .signature = "F -> F",
          .attributes = {last_axis, Defaulted("p", 2)},
          .infer = InferLpNormalization,
          .axes = {.attribute = "axis"},
          .amplified_inputs = TheseInputs<1>});
  // The inference form: x, scale, bias, mean, variance.
  ops.push_back({.name = "BatchNormalization",
                 .signature = "F G G N N -> F",
                 .attributes = {epsilon},
                 .infer = InferBatchNormalization});
  define({.name = "InstanceNormalization",
          .signature = "F F F -> F",
          .attributes = {epsilon},
          .infer = InferWithChannelAxis});
  define({.name = "GroupNormalization",
          .signature = "F F F -> F",
          .attributes = {epsilon, Required("num_groups", AttributeKind::kInt), stash_type},
          .infer = InferGroupNormalization});
  define({.name = "LayerNormalization",
          .signature = "F F F? -> F _? _?",
          .attributes = {last_axis, epsilon, stash_type},
          .infer = InferLayerNormalization,
          .output_type = StashType,
          .amplified_inputs = TheseInputs<1>});
  define({.name = "RMSNormalization",
          .signature = "F G -> G",
          .attributes = {last_axis, epsilon, stash_type},
          .infer = InferLayerNormalization,
          .amplified_inputs = TheseInputs<1>});
  define({.name = "LRN",
          .signature = "F -> F",
          .attributes = {Defaulted("alpha", 1e-4F), Defaulted("beta", 0.75F),
                         Defaulted("bias", 1.0F), Required("size", AttributeKind::kInt)},
          .infer = InferLrn});
}

}  // namespace strop
