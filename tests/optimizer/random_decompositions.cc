#include "tests/optimizer/random_decompositions.h"

#include <limits>

#include "optimizer/passes/match.h"

namespace strop {
namespace {

constexpr double kLowestScore = std::numeric_limits<float>::lowest();
constexpr double kNoScore = -std::numeric_limits<double>::infinity();

}  // namespace

Value* RandomDecompositions::Cast(Value* x, DataType type) {
  return Op("Cast", {x}, {{"to", static_cast<int>(type)}});
}

Value* RandomDecompositions::Square(Value* x) {
  return random_.Chance() ? Op("Pow", {x, g_.Scalar(2)}) : Op("Mul", {x, x});
}

Value* RandomDecompositions::InverseRoot(Value* x) {
  if (random_.Chance(0.3)) return Op("Pow", {x, About(-0.5)});
  Value* root = Op("Sqrt", {x});
  return random_.Chance() ? Op("Reciprocal", {root}) : Op("Div", {About(1), root});
}

Value* RandomDecompositions::KeptReduction(absl::string_view op, Value* x, const Dims& axes) {
  if (random_.Chance(0.85)) return Op(op, {x, g_.Ints(axes)});
  return Op("Unsqueeze", {Op(op, {x, g_.Ints(axes)}, {{"keepdims", 0}}), g_.Ints(axes)});
}

Value* RandomDecompositions::Scaled(Value* x, double scale) {
  return random_.Chance() ? Op("Div", {x, g_.Scalar(1 / scale)})
                          : EitherOrder("Mul", x, g_.Scalar(scale));
}

// The large epsilon keeps a nearly constant row from magnifying noise.
Value* RandomDecompositions::DecomposedNorm(Value* x) {
  const int64_t last = x->rank() - 1;
  const Dims axes = random_.Pick<Dims>({{-1}, {last}, {-1}, {-2, -1}, {1}, {0, 1}});
  const auto mean = [&](Value* v) {
    return KeptReduction("ReduceMean", v, random_.Chance(0.05) ? Dims{0} : axes);
  };
  const auto parameter = [&] { return PerAxis(x, random_.Chance(0.8) ? last : 1, -1.5, 1.5); };
  const bool centres = random_.Chance(0.7);
  // A difference of squares cancels too many digits of large numbers.
  const bool by_moments = centres && random_.Chance(0.2);
  if (by_moments) x = Op("Tanh", {x});
  Value* average = mean(x);
  Value* centred = centres ? Op("Sub", {x, average}) : x;
  Value* spread = by_moments
                      ? Op("Max", {Op("Sub", {mean(Square(x)), Square(average)}), g_.Scalar(0)})
                      : mean(Square(centred));
  spread = EitherOrder("Add", spread, g_.Scalar(0.1));

  Value* y = nullptr;
  if (random_.Chance(0.4)) {
    y = Op("Div", {centred, Op("Sqrt", {spread})});
  } else {
    Value* factor = InverseRoot(spread);
    if (random_.Chance()) factor = EitherOrder("Mul", factor, parameter());
    if (!centres || random_.Chance()) {
      y = EitherOrder("Mul", centred, factor);
    } else if (Value* scaled = EitherOrder("Mul", x, factor); random_.Chance()) {
      y = EitherOrder("Add", scaled, Op("Sub", {parameter(), EitherOrder("Mul", average, factor)}));
    } else {
      y = random_.Chance()
              ? Op("Sub", {scaled, EitherOrder("Mul", average, factor)})
              : EitherOrder("Add", scaled, EitherOrder("Mul", Op("Neg", {average}), factor));
    }
  }
  if (random_.Chance(0.7)) y = EitherOrder("Mul", y, parameter());
  return random_.Chance(0.6) ? EitherOrder("Add", y, parameter()) : y;
}

Value* RandomDecompositions::DecomposedGelu(Value* x, Value* same) {
  Value* gate = nullptr;
  if (random_.Chance()) {
    gate = Op("Erf", {random_.Chance() ? Op("Div", {x, About(M_SQRT2)})
                                       : EitherOrder("Mul", x, About(M_SQRT1_2))});
  } else {
    Value* cube =
        random_.Chance() ? Op("Pow", {x, g_.Scalar(3)}) : EitherOrder("Mul", x, Square(x));
    Value* sum = EitherOrder("Add", x, EitherOrder("Mul", cube, About(0.044715)));
    gate = Op("Tanh", {EitherOrder("Mul", sum, About(std::sqrt(M_2_PI)))});
  }
  std::vector<Value*> factors = {same, EitherOrder("Add", gate, About(1)), About(0.5)};
  factors = Permuted(factors, random_.Permutation(3));
  return EitherOrder("Mul", Op("Mul", {factors[0], factors[1]}), factors[2]);
}

Value* RandomDecompositions::DecomposedSilu(Value* x, Value* same) {
  if (random_.Chance(0.7)) return EitherOrder("Mul", same, Op("Sigmoid", {x}));
  Value* sum = EitherOrder("Add", Op("Exp", {Op("Neg", {x})}), About(1));
  return random_.Chance() ? Op("Div", {same, sum})
                          : EitherOrder("Mul", same, Op("Reciprocal", {sum}));
}

Value* RandomDecompositions::DecomposedHardSwish(Value* x, Value* same) {
  if (random_.Chance(0.2)) {
    const auto alpha = random_.Pick<float>({1.0F / 6, 1.0F / 6, 0.2F});
    return EitherOrder("Mul", same, Op("HardSigmoid", {x}, {{"alpha", alpha}}));
  }
  Value* gate = EitherOrder("Add", x, About(3));
  gate = random_.Chance(0.7) ? Op("Clip", {gate, g_.Scalar(0), About(6)})
                             : EitherOrder("Max", EitherOrder("Min", gate, About(6)), g_.Scalar(0));
  if (random_.Chance()) return Op("Div", {EitherOrder("Mul", same, gate), About(6)});
  gate = EitherOrder("Mul", gate, About(1.0 / 6));
  return random_.Chance(0.7) ? EitherOrder("Mul", same, gate) : gate;
}

Value* RandomDecompositions::Softmax(Value* x) {
  const int64_t axis = Axis(x);
  const bool shifts = random_.Chance(0.7);
  // Without the shift any axis is safe for the sum, as no divisor comes near 0.
  const int64_t summed = !shifts && random_.Chance(0.2) ? Axis(x) : axis;
  x = shifts ? Op("Sub", {x, KeptReduction("ReduceMax", x, {axis})}) : Op("Tanh", {x});
  if (random_.Chance(0.3))
    return Op("Softmax", {x}, {{"axis", random_.Chance(0.8) ? axis : Axis(x)}});
  Value* powers = Op("Exp", {x});
  Value* sum = KeptReduction("ReduceSum", powers, {summed});
  return random_.Chance() ? Op("Div", {powers, sum})
                          : EitherOrder("Mul", powers, Op("Reciprocal", {sum}));
}

Value* RandomDecompositions::TransposedKeys(Value* keys) {
  const Dims swap = LastTwoSwapped(keys->rank());
  if (random_.Chance(0.7)) return Op("Transpose", {keys}, {{"perm", swap}});
  Value* matrix = g_.Op("Shape", {keys}, {{"start", -2}});
  Value* flat = Op("Reshape", {keys, g_.Op("Concat", {g_.Ints({-1}), matrix}, {{"axis", 0}})});
  return Op("Reshape", {Op("Transpose", {flat}, {{"perm", Dims{0, 2, 1}}}),
                        g_.Op("Gather", {g_.Op("Shape", {keys}), g_.Ints(swap)})});
}

Value* RandomDecompositions::HeadsAndRowsSwapped(Value* x) {
  Dims order = AllAxes(x->rank());
  std::swap(order[x->rank() - 3], order[x->rank() - 2]);
  return Op("Transpose", {x}, {{"perm", order}});
}

// Masks with huge numbers are not kept for other patterns to build on.
Value* RandomDecompositions::Masked(Value* scores) {
  Dims dims = SizesOf(scores);
  for (int64_t& size : dims) size = random_.Chance(0.4) ? 1 : size;
  // It may even have more batches than the scores.
  if (dims.size() > 2 && SizesOf(scores)[0] == 1 && random_.Chance(0.2)) dims[0] = 2;
  dims.erase(dims.begin(), dims.begin() + random_.Int(0, std::ssize(dims) - 1));
  if (random_.Chance(0.4)) {
    Value* mask = random_.Chance() ? g_.Input(dims) : g_.Weights(dims, -3, 0);
    return random_.Chance() ? g_.Op("Add", {scores, mask}) : g_.Op("Add", {mask, scores});
  }
  Value* keeps = g_.InputWith(random_.Uniform(dims, 0, 1, DataType::kBool));
  Value* fill = g_.Scalar(random_.Pick<double>({-1e4, kLowestScore, -1}));
  return random_.Chance() ? g_.Op("Where", {keeps, scores, fill})
                          : g_.Op("Where", {keeps, fill, scores});
}

Value* RandomDecompositions::CausallyMasked(Value* scores) {
  Value* ones = g_.Op("Expand", {g_.Scalar(1), g_.Op("Shape", {scores}, {{"start", -2}})});
  Value* diagonal = g_.Fixed(Int64s({}, {random_.Chance(0.2) ? 1 : 0}));
  Value* hidden = g_.Op("Equal", {g_.Op("Trilu", {ones, diagonal}, {{"upper", 0}}), g_.Scalar(0)});
  Value* fill = g_.Scalar(random_.Pick<double>({kNoScore, kLowestScore, -1e4, -2}));
  return random_.Chance() ? g_.Op("Where", {hidden, fill, scores})
                          : g_.Op("Add", {scores, g_.Op("Where", {hidden, fill, g_.Scalar(0)})});
}

Value* RandomDecompositions::Rotated(Value* x) {
  const Dims dims = SizesOf(x);
  const int64_t half = dims.back() / 2;
  const auto part = [&](int64_t begin) {
    return g_.Op("Slice", {x, g_.Ints({begin}), g_.Ints({begin + half}), g_.Ints({-1})});
  };
  const int64_t first = random_.Chance(0.9) ? half : 0;
  Value* turned = g_.Op("Concat", {g_.Op("Neg", {part(first)}), part(0)}, {{"axis", -1}});
  const auto angles = [&] { return g_.Input(Dims(dims.end() - 2, dims.end())); };
  return g_.Op("Add", {g_.Op("Mul", {x, angles()}), g_.Op("Mul", {turned, angles()})});
}

// Now and then all heads follow one another, and not each its own copy.
Value* RandomDecompositions::RepeatedHeads(Value* x, const Dims& repeated) {
  Dims apart = SizesOf(x);
  const int64_t heads = std::ssize(apart) - 3;
  const int64_t axis = random_.Chance(0.9) ? heads + 1 : heads;
  apart.insert(apart.begin() + axis, repeated[heads] / apart[heads]);
  x = g_.Op("Expand", {g_.Op("Unsqueeze", {x, g_.Ints({axis})}), g_.Ints(apart)});
  return g_.Op("Reshape", {x, g_.Ints(repeated)});
}

Value* RandomDecompositions::Attention(Value* x) {
  Value* query = Op("Tanh", {x});
  Value* keys = Op("Tanh", {Partner(x)});
  Value* values = Partner(x);
  if (x->rank() >= 3 && random_.Chance(0.4)) {
    for (Value** part : {&query, &keys, &values}) *part = HeadsAndRowsSwapped(*part);
  }
  const Dims dims = SizesOf(query);
  if (dims[dims.size() - 2] > 20) return Softmax(x);
  if (dims.back() % 2 == 0 && random_.Chance()) query = Rotated(query);
  if (dims.size() >= 3 && dims.size() <= 4 && random_.Chance(0.2)) {
    Dims shared = dims;
    shared[dims.size() - 3] = dims[dims.size() - 3] % 2 == 0 ? dims[dims.size() - 3] / 2 : 1;
    keys = RepeatedHeads(g_.Input(shared), dims);
    values = RepeatedHeads(g_.Input(shared), dims);
  } else if (random_.Chance(0.3)) {
    Dims cached = dims;
    cached[dims.size() - 2] = random_.Int(0, 3);
    keys = Op("Concat", {g_.Input(cached), keys}, {{"axis", -2}});
    values = Op("Concat", {g_.Input(cached), values}, {{"axis", -2}});
  }
  const double scale =
      (random_.Chance(0.05) ? -1 : 1) / std::sqrt(static_cast<double>(dims.back()));
  if (random_.Chance(0.3)) query = Scaled(query, scale);
  keys = TransposedKeys(keys);
  if (random_.Chance(0.3)) keys = Scaled(keys, scale);
  Value* scores = Op("MatMul", {query, keys});
  if (random_.Chance(0.1)) {
    scores = Op("Div",
                {scores, Op("Sqrt", {Cast(g_.Op("Shape", {x}, {{"start", -1}}), DataType::kF32)})});
  } else if (random_.Chance()) {
    scores = Scaled(scores, scale);
  }
  if (random_.Chance(0.15)) scores = Scaled(Op("Tanh", {scores}), 2);
  const bool causal = random_.Chance(0.25);
  if (causal) {
    scores = CausallyMasked(scores);
  } else if (random_.Chance(0.7)) {
    scores = Masked(scores);
    // After -1e4, a further sum would round away most digits of the other mask.
    const Node* first = scores->producer;
    const bool rounds = ScalarOf(first->input(1)) == -1e4 || ScalarOf(first->input(2)) == -1e4;
    if (!rounds && random_.Chance(0.3)) scores = Masked(scores);
  }
  // A causal mask can hide a whole column, whose scores have then lost most digits to its -1e4.
  Value* weights = Op("Softmax", {scores}, {{"axis", random_.Chance(0.9) || causal ? -1 : -2}});
  if (random_.Chance(0.3)) weights = Op("Where", {Op("IsNaN", {weights}), g_.Scalar(0), weights});
  Value* y = Op("MatMul", {weights, values});
  return y->rank() >= 3 && random_.Chance(0.4) ? HeadsAndRowsSwapped(y) : y;
}

Value* RandomDecompositions::Embedding(Value* x) {
  Dims dims = SizesOf(x);
  const int64_t classes = random_.Int(1, 5);
  Value* table = SharedWeights({classes, dims.back()}, 1);
  const auto ids = [&](int64_t highest) {
    return g_.InputWith(random_.Uniform(dims, -1, static_cast<double>(highest), DataType::kI64));
  };
  if (random_.Chance()) {
    dims.pop_back();
    return Op("Gather", {table, ids(classes - 1)});
  }
  dims.back() = random_.Chance(0.9) ? 1 : classes;
  const Dims labels = random_.Chance(0.8) ? AllAxes(classes) : random_.Permutation(classes);
  return Op("MatMul",
            {Cast(EitherOrder("Equal", ids(classes), g_.Ints(labels)), DataType::kF32), table});
}

Value* RandomDecompositions::CastAround(Value* x) {
  return Cast(Cast(x, random_.Pick<DataType>({DataType::kF64, DataType::kF32})), DataType::kF32);
}

Value* RandomDecompositions::Branch(Value* x) {
  const auto branch = [&](absl::string_view op) {
    TestGraph inner;
    Dims dynamic = SizesOf(x);
    for (int64_t& size : dynamic) size = -size;
    Value* data = inner.DynamicInput(dynamic);
    Value* y = inner.Op(op, {data, inner.Input({SizesOf(x).back()})});
    inner.Output(inner.Op("Mul", {y, inner.Op("Sigmoid", {y})}));
    return std::make_shared<const Graph>(std::move(inner.graph()));
  };
  const Tensor truth = Tensor::Scalar(DataType::kBool, random_.Chance() ? 1 : 0);
  Value* condition = nullptr;
  if (random_.Chance()) {
    Value* size = g_.Op("Gather", {g_.Op("Shape", {x}), g_.Ints({Axis(x)})});
    condition = g_.Op(
        random_.Pick<std::string>({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}),
        {size, g_.Ints({random_.Int(-1, 2)})});
  } else {
    condition = random_.Chance() ? g_.Fixed(truth) : g_.InputWith(truth);
  }
  Value* y = g_.Op("If", {condition, x, g_.Weights({SizesOf(x).back()})},
                   {{"then_branch", branch("Add")}, {"else_branch", branch("Mul")}});
  // Later patterns need to know the sizes.
  return Op("Reshape", {y, g_.Ints(SizesOf(x))});
}

Value* RandomDecompositions::Broadcast(Value* x) {
  const int64_t axis = random_.Int(0, x->rank() - 1);
  Value* mean = Op("ReduceMean", {x, g_.Ints({axis})});
  std::vector<Value*> sizes;
  for (int64_t a = 0; a < x->rank(); ++a) {
    sizes.push_back(a != axis && random_.Chance()
                        ? g_.Ints({-1})
                        : g_.Op("Gather", {g_.Op("Shape", {Partner(x)}), g_.Ints({a})}));
  }
  Value* asked = g_.Op("Concat", sizes, {{"axis", 0}});
  Value* ones = g_.Ints(Dims(x->rank(), 1));
  Value* keeps = g_.Op("Equal", {asked, g_.Op("Neg", {ones})});
  Value* y = g_.Op("Expand", {mean, g_.Op("Where", {keeps, ones, asked})});
  return Op("Reshape", {y, g_.Ints(SizesOf(x))});
}

}  // namespace strop
