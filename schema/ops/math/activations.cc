// The operators that networks use as activations.
#include "schema/ops/math/activations.h"

#include <cmath>
#include <limits>

#include "schema/ops/math/groups.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

std::optional<Activation> UnaryAsActivation(const Node& node) {
  if (!IsFloat(node.input(0)->type.element)) return std::nullopt;
  return UnaryActivation(node.op->name, node.attrs);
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
  if (node.attrs().Float("alpha") == 0) return Invalid("alpha is 0");
  return InferSameShape(node);
}

}  // namespace

std::optional<Activation> UnaryActivation(absl::string_view op, const Attributes& attrs) {
  using enum Activation::Kind;
  if (op == "Relu") return Activation{kRelu};
  if (op == "LeakyRelu") return Activation{kLeakyRelu, attrs.Float("alpha")};
  if (op == "Elu") return Activation{kElu, attrs.Float("alpha")};
  if (op == "HardSigmoid") {
    return Activation{kHardSigmoid, attrs.Float("alpha"), attrs.Float("beta")};
  }
  if (op == "HardSwish") return Activation{kHardSwish};
  if (op == "Sigmoid") return Activation{kSigmoid};
  if (op == "Tanh") return Activation{kTanh};
  if (op == "Swish" && attrs.Float("alpha") == 1) return Activation{kSilu};
  if (op == "Gelu") return Activation{attrs.String("approximate") == "tanh" ? kGeluTanh : kGelu};
  return std::nullopt;
}

void DefineActivationOps(OpList& ops) {
  const auto define = [&](absl::string_view name, absl::string_view signature,
                          std::vector<AttributeDef> attributes = {}) -> OpDef& {
    return ops.emplace_back(ElementwiseOp(name, signature, std::move(attributes)));
  };
  const auto define_fusable = [&](absl::string_view name, absl::string_view signature,
                                  std::vector<AttributeDef> attributes = {}) {
    define(name, signature, std::move(attributes)).as_activation = UnaryAsActivation;
  };
  define_fusable("Relu", "N -> N");
  define_fusable("LeakyRelu", "F -> F", {Defaulted("alpha", 0.01F)});
  define_fusable("Elu", "F -> F", {Defaulted("alpha", 1.0F)});
  define_fusable("HardSigmoid", "F -> F", {Defaulted("alpha", 0.2F), Defaulted("beta", 0.5F)});
  define_fusable("HardSwish", "F -> F");
  define_fusable("Sigmoid", "F -> F");
  define_fusable("Tanh", "F -> F");
  define_fusable("Swish", "F -> F", {Defaulted("alpha", 1.0F)});
  define_fusable("Gelu", "F -> F", {OneOf("approximate", {"none", "tanh"})});

  define("Selu", "F -> F", {Defaulted("alpha", 1.67326319F), Defaulted("gamma", 1.05070102F)});
  define("Celu", "F -> F", {Defaulted("alpha", 1.0F)}).infer = InferCelu;
  define("ThresholdedRelu", "F -> F", {Defaulted("alpha", 1.0F)}).amplified_inputs = TheseInputs<1>;
  define("Softplus", "F -> F");
  define("Softsign", "F -> F");
  define("Mish", "F -> F");
  define("Shrink", "N -> N", {Defaulted("bias", 0.0F), Defaulted("lambd", 0.5F)}).amplified_inputs =
      TheseInputs<1>;

  OpDef& clip = define("Clip", "N N? N? -> N");
  clip.infer = InferClip;
  clip.as_activation = ClipAsActivation;
  OpDef& prelu = define("PRelu", "N N -> N");
  prelu.infer = InferPRelu;
  prelu.as_activation = PReluAsActivation;
}

}  // namespace strop
