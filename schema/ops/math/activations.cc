
#include "schema/ops/math/activations.h"

#include <cmath>
#include <limits>

#include "schema/ops/math/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

std::optional<Activation> UnaryAsActivation(const Node& node) {
  if (!IsFloat(node.input(0)->type.element)) return std::nullopt;
  return UnaryActivation(node.op->id, node.params);
}

// An input that is one constant number, exact as a float, and leaves the shape of input 0 alone.
std::optional<float> ScalarParameter(const Node& node, int input) {
  const Value& value = *node.input(input);
  if (!IsFloat(value.type.element) || !value.constant || value.constant.count() != 1 ||
      value.rank() > std::max<int64_t>(node.input(0)->rank(), 0)) {
    return std::nullopt;
  }
  const double number = value.constant.Load().ToDoubles().front();
  if (static_cast<float>(number) != number) return std::nullopt;
  return static_cast<float>(number);
}

std::optional<Activation> ClipAsActivation(const Node& node) {
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  const std::optional<float> low = node.input(1) ? ScalarParameter(node, 1) : -kUnbounded;
  const std::optional<float> high = node.input(2) ? ScalarParameter(node, 2) : kUnbounded;
  if (!IsFloat(node.input(0)->type.element) || !low || !high) return std::nullopt;
  return Activation{Activation::Kind::kClip, *low, *high};
}

std::optional<Activation> PReluAsActivation(const Node& node) {
  const std::optional<float> slope = ScalarParameter(node, 1);
  if (!slope) return std::nullopt;
  return Activation{Activation::Kind::kLeakyRelu, *slope};
}

absl::Status InferClip(Inference& node) {
  for (const int bound : {1, 2}) {
    if (node.has_input(bound) && Differ(Product(node.shape(bound)), 1)) {
      return Invalid("a bound has the shape ", ToString(node.shape(bound)),
                     ", and must be one number");
    }
  }
  return InferBroadcast(node);
}

absl::Status InferPRelu(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(1), node.shape(), "the slope"));
  return InferSameShape(node);
}

absl::Status InferCelu(Inference& node) {
  if (node.params<AlphaParams>().alpha == 0) return Invalid("alpha is 0");
  return InferSameShape(node);
}

}  // namespace

std::optional<Activation> UnaryActivation(OpId op, const Params& params) {
  using enum Activation::Kind;
  if (op == op::kRelu) return Activation{kRelu};
  if (op == op::kLeakyRelu) return Activation{kLeakyRelu, params.Get<LeakyReluParams>().alpha};
  if (op == op::kElu) return Activation{kElu, params.Get<AlphaParams>().alpha};
  if (op == op::kHardSigmoid) {
    const auto& [alpha, beta] = params.Get<HardSigmoidParams>();
    return Activation{kHardSigmoid, alpha, beta};
  }
  if (op == op::kHardSwish) return Activation{kHardSwish};
  if (op == op::kSigmoid) return Activation{kSigmoid};
  if (op == op::kTanh) return Activation{kTanh};
  if (op == op::kSwish && params.Get<AlphaParams>().alpha == 1) return Activation{kSilu};
  if (op == op::kGelu) {
    const bool by_tanh = params.Get<GeluParams>().approximate == GeluParams::Approximation::kTanh;
    return Activation{by_tanh ? kGeluTanh : kGelu};
  }
  return std::nullopt;
}

void DefineActivationOps(OpList& ops) {
  const auto define = [&](DeclaredOp id, absl::string_view signature) -> OpDef& {
    return ops.emplace_back(ElementwiseOp(id, signature));
  };
  const auto define_fusable = [&](DeclaredOp id, absl::string_view signature) {
    define(id, signature).as_activation = UnaryAsActivation;
  };
  define_fusable(op::kRelu, "N -> N");
  define_fusable(op::kLeakyRelu, "F -> F");
  define_fusable(op::kElu, "F -> F");
  define_fusable(op::kHardSigmoid, "F -> F");
  define_fusable(op::kHardSwish, "F -> F");
  define_fusable(op::kSigmoid, "F -> F");
  define_fusable(op::kTanh, "F -> F");
  define_fusable(op::kSwish, "F -> F");
  define_fusable(op::kGelu, "F -> F");

  define(op::kSelu, "F -> F");
  define(op::kCelu, "F -> F").infer = InferCelu;
  define(op::kThresholdedRelu, "F -> F").amplified_inputs = TheseInputs<1>;
  define(op::kSoftplus, "F -> F");
  define(op::kSoftsign, "F -> F");
  define(op::kMish, "F -> F");
  define(op::kShrink, "N -> N").amplified_inputs = TheseInputs<1>;

  OpDef& clip = define(op::kClip, "N N? N? -> N");
  clip.infer = InferClip;
  clip.as_activation = ClipAsActivation;
  OpDef& prelu = define(op::kPRelu, "N N -> N");
  prelu.infer = InferPRelu;
  prelu.as_activation = PReluAsActivation;
}

}  // namespace strop
