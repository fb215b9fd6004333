#include "schema/ops/math/normalizations.h"

#include <array>

#include "schema/graph/problem.h"
#include "schema/ops/math/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

template <typename P>
absl::Status InferAlongAxis(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckAxis(node.params<P>().axis, node.rank()).status());
  return InferSameShape(node);
}

absl::Status InferLpNormalization(Inference& node) {
  const int64_t p = node.params<LpNormParams>().p;
  if (p != 1 && p != 2) return Invalid("p is ", p, ", not 1 or 2");
  return InferAlongAxis<LpNormParams>(node);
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

// An input of rank 1 is a batch with one channel.
absl::Status InferBatchNormalization(Inference& node) {
  return node.rank() == 1 ? InferWithChannelParameters(node, 1) : InferWithChannelAxis(node);
}

absl::Status InferGroupNormalization(Inference& node) {
  STROP_RETURN_IF_ERROR(InferWithChannelAxis(node));
  const int64_t groups = node.params<GroupNormParams>().num_groups;
  const Dim& channels = node.shape()[1];
  if (groups < 1 || (channels.is_constant() && channels.value() % groups != 0)) {
    return Invalid(channels.ToString(), " channels do not divide into ", groups, " groups");
  }
  return absl::OkStatus();
}

absl::Status InferLrn(Inference& node) {
  if (node.params<LrnParams>().size < 1) {
    return Invalid("size is ", node.params<LrnParams>().size, ", below 1");
  }
  return InferWithChannelAxis(node);
}

// Also serves RMSNormalization, which has no bias and one output.
absl::Status InferLayerNormalization(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t axis,
                         CheckAxis(node.params<LayerNormParams>().axis, node.rank()));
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
  const std::optional<DataType> type =
      DataTypeFromNumber(node.params.Get<LayerNormParams>().stash_type);
  if (type && IsFloat(*type)) return *type;
  return Unsupported("stash_type is ", node.params.Get<LayerNormParams>().stash_type,
                     ", not a float type");
}

// A rough figure: a few passes over the data, with an exponential or a few multiplications.
double NormalizationOperations(const Problem& problem) {
  constexpr double kOperationsPerElement = 6;
  return kOperationsPerElement * static_cast<double>(problem.input().count());
}

}  // namespace

void DefineNormalizationOps(OpList& ops) {
  const auto define = [&](const OpDef& op) {
    ops.emplace_back(op).operations = NormalizationOperations;
  };

  for (const DeclaredOp id : DeclaredOps{op::kSoftmax, op::kLogSoftmax, op::kHardmax}) {
    define({.id = id,
            .signature = "F -> F",
            .infer = InferAlongAxis<SoftmaxParams>,
            .axes = AxisParam<SoftmaxParams>()});
    if (id == op::kHardmax) ops.back().amplified_inputs = TheseInputs<1>;
  }
  define({.id = op::kLpNormalization,
          .signature = "F -> F",
          .infer = InferLpNormalization,
          .axes = AxisParam<LpNormParams>(),
          .amplified_inputs = TheseInputs<1>});
  ops.push_back({.id = op::kBatchNormalization,
                 .signature = "F G G N N -> F",
                 .infer = InferBatchNormalization});
  define(
      {.id = op::kInstanceNormalization, .signature = "F F F -> F", .infer = InferWithChannelAxis});
  define(
      {.id = op::kGroupNormalization, .signature = "F F F -> F", .infer = InferGroupNormalization});
  define({.id = op::kLayerNormalization,
          .signature = "F F F? -> F _? _?",
          .infer = InferLayerNormalization,
          .output_type = StashType,
          .amplified_inputs = TheseInputs<1>});
  define({.id = op::kRMSNormalization,
          .signature = "F G -> G",
          .infer = InferLayerNormalization,
          .amplified_inputs = TheseInputs<1>});
  define({.id = op::kLRN, .signature = "F -> F", .infer = InferLrn});
}

}  // namespace strop
