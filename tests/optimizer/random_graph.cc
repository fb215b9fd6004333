#include "tests/optimizer/random_graph.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/quantized/blocks.h"
#include "tests/optimizer/random_decompositions.h"

namespace strop {
namespace {

class RandomGraphBuilder : RandomDecompositions {
 public:
  explicit RandomGraphBuilder(TestGraph& graph) : RandomDecompositions(graph) {}

  void Build() {
    using Self = RandomGraphBuilder;
    const std::vector<Value* (Self::*)(Value*)> patterns = {&Self::ConvolutionBlock,
                                                            &Self::ConvolutionBlock,
                                                            &Self::ChannelsLastBlock,
                                                            &Self::Deconvolution,
                                                            &Self::Pool,
                                                            &Self::Dense,
                                                            &Self::Normalize,
                                                            &Self::DecomposedNorm,
                                                            &Self::Activate,
                                                            &Self::Arithmetic,
                                                            &Self::Arithmetic,
                                                            &Self::Softmax,
                                                            &Self::Attention,
                                                            &Self::Transpose,
                                                            &Self::Reshape,
                                                            &Self::Pad,
                                                            &Self::Slice,
                                                            &Self::Join,
                                                            &Self::Reduce,
                                                            &Self::Resize,
                                                            &Self::CastAround,
                                                            &Self::Attention,
                                                            &Self::FlattenedDense,
                                                            &Self::Branch,
                                                            &Self::Broadcast,
                                                            &Self::BlockQuantizedDense,
                                                            &Self::EmbeddingBlock,
                                                            &Self::GatedBlock,
                                                            &Self::PrunedBlock};
    const auto rank = random_.Pick<int64_t>({3, 4, 4, 4, 5});
    Dims dims = random_.Sizes(rank, 1, rank == 5 ? 3 : 6);
    dims[0] = random_.Int(1, 2);
    dims[1] = Channels();
    Value* last = Keep(g_.Input(dims));
    if (random_.Chance(0.3)) Keep(g_.Input(dims));
    for (int64_t left = random_.Int(2, 7); left > 0; --left) {
      Value* x = random_.Chance(0.75) ? last : random_.Pick(values_);
      Value* y = (this->*random_.Pick(patterns))(x);
      if (y->rank() >= 2 && ElementCount(SizesOf(y)) <= kMostRandomElements) last = y;
      if (y != last || random_.Chance(0.1)) g_.Output(y);
    }
    g_.Output(last);
    // Anything from the middle of a pattern may be read again, or be an output.
    if (random_.Chance(0.3)) g_.Output(random_.Pick(values_));
  }

 private:
  Attributes WindowOver(const Value* x, const Dims& kernel) {
    const int64_t rank = std::ssize(kernel);
    Attributes attrs = {{"strides", random_.Sizes(rank, 1, random_.Chance(0.25) ? 2 : 1)}};
    if (random_.Chance(0.25)) {
      attrs.Set("auto_pad", random_.Pick<std::string>({"SAME_UPPER", "SAME_LOWER"}));
      return attrs;
    }
    Dims pads(2 * rank);
    const bool keeps_size = random_.Chance(0.6);
    for (int64_t i = 0; i < rank; ++i) {
      pads[i] = keeps_size ? kernel[i] / 2 : random_.Int(0, kernel[i] - 1);
      pads[rank + i] = keeps_size ? (kernel[i] - 1) / 2
                                  : std::max<int64_t>(kernel[i] - SizesOf(x)[2 + i] - pads[i], 0);
    }
    attrs.Set("pads", pads);
    return attrs;
  }

  Value* Convolution(Value* x) {
    const int64_t channels = SizesOf(x)[1];
    const int64_t groups = random_.Chance(0.25)                       ? channels
                           : channels % 2 == 0 && random_.Chance(0.2) ? 2
                                                                      : 1;
    const int64_t out =
        random_.Chance() ? channels : groups * (groups > 2 ? random_.Int(1, 2) : Channels());
    Dims dims = random_.Sizes(x->rank() - 2, 1, x->rank() == 5 ? 2 : 3);
    Attributes attrs = WindowOver(x, dims);
    attrs.Set("group", groups);
    dims.insert(dims.begin(), {out, channels / groups});
    return Op("Conv",
              {x, SharedWeights(dims, ElementCount(dims) / out),
               random_.Chance() ? g_.Weights({out}) : nullptr},
              attrs);
  }

  // What follows a convolution or GEMM, in any order, so that only some of it can be fused.
  Value* Epilogue(Value* y) {
    for (int64_t left = random_.Int(0, 3); left > 0; --left) {
      if (random_.Chance(0.1)) y = Reshape(y);
      const int64_t kind = random_.Int(0, 3);
      y = kind == 0   ? Normalize(y)
          : kind == 1 ? EitherOrder("Add", y, Partner(y))
          : kind == 2 ? Arithmetic(y)
                      : Activate(y);
    }
    return y;
  }

  Value* EmbeddingBlock(Value* x) { return Epilogue(Embedding(x)); }

  Value* ConvolutionBlock(Value* x) {
    if (!HasWindow(x)) return Dense(x);
    return Epilogue(Convolution(random_.Chance(0.25) ? Pad(x) : x));
  }

  Value* ChannelsLastBlock(Value* x) {
    if (x->rank() != 4) return Transpose(x);
    Value* y = Convolution(Op("Transpose", {x}, {{"perm", Dims{0, 3, 1, 2}}}));
    return Epilogue(Op("Transpose", {y}, {{"perm", Dims{0, 2, 3, 1}}}));
  }

  Value* Deconvolution(Value* x) {
    if (!HasWindow(x)) return Dense(x);
    const int64_t channels = SizesOf(x)[1];
    const int64_t groups = channels % 2 == 0 && random_.Chance() ? 2 : 1;
    Dims dims = random_.Sizes(x->rank() - 2, 1, 2);
    dims.insert(dims.begin(), {channels, random_.Int(1, 4)});
    return Epilogue(Op("ConvTranspose", {x, SharedWeights(dims, channels)},
                       {{"group", groups}, {"strides", random_.Sizes(x->rank() - 2, 1, 2)}}));
  }

  Value* Pointwise(Value* x, int64_t out) {
    Dims dims(x->rank(), 1);
    dims[0] = out;
    dims[1] = SizesOf(x)[1];
    return Op("Conv", {x, SharedWeights(dims, dims[1]), g_.Weights({out})});
  }

  Value* GatedBlock(Value* x) {
    if (!HasWindow(x)) return Dense(x);
    const Dims dims = SizesOf(x);
    Value* mean = Op("AveragePool", {x}, {{"kernel_shape", Dims(dims.begin() + 2, dims.end())}});
    Value* hidden = Activate(Pointwise(mean, Channels()));
    return EitherOrder("Mul", x, Op("Sigmoid", {Pointwise(hidden, dims[1])}));
  }

  // Most channels in its middle have no weights, on either side.
  Value* PrunedBlock(Value* x) {
    if (!HasWindow(x)) return Dense(x);
    constexpr int64_t kWidth = 36;
    const auto pruned = [&](int64_t out, int64_t in) {
      Dims dims(x->rank(), 1);
      dims[0] = out;
      dims[1] = in;
      Tensor weights = random_.Uniform(dims, -0.3, 0.3);
      for (int64_t i = 0; i < out * in; ++i) {
        if ((out == kWidth ? i / in : i % in) % 3 != 0) weights.mutable_data<float>()[i] = 0;
      }
      return g_.Fixed(weights);
    };
    Value* y = Activate(Op("Conv", {x, pruned(kWidth, SizesOf(x)[1]), g_.Weights({kWidth})}));
    return Epilogue(Op("Conv", {y, pruned(Channels(), kWidth)}));
  }

  Value* Pool(Value* x) {
    if (!HasWindow(x)) return Reduce(x);
    if (random_.Chance(0.4)) x = Pad(x);
    const Dims kernel = random_.Sizes(x->rank() - 2, 1, 3);
    Attributes attrs = WindowOver(x, kernel);
    attrs.Set("kernel_shape", kernel);
    if (attrs.Has("pads")) attrs.Set("ceil_mode", random_.Chance(0.3));
    if (random_.Chance()) return Op("MaxPool", {x}, attrs);
    attrs.Set("count_include_pad", random_.Chance());
    return Op("AveragePool", {x}, attrs);
  }

  Value* Dense(Value* x) {
    const int64_t out = Channels();
    if (random_.Chance()) {
      const int64_t depth = SizesOf(x).back();
      return Epilogue(Op("MatMul", {x, SharedWeights({depth, out}, depth)}));
    }
    x = Op("Flatten", {x}, {{"axis", random_.Int(1, x->rank() - 1)}});
    const Dims dims = SizesOf(x);
    const bool transposed = random_.Chance();
    Value* weights = SharedWeights(transposed ? Dims{out, dims[1]} : Dims{dims[1], out}, dims[1]);
    Value* bias = g_.Weights(random_.Pick<Dims>({{out}, {1, out}, {}, {dims[0], 1}}));
    return Epilogue(Op("Gemm", {x, weights, random_.Chance(0.8) ? bias : nullptr},
                       {{"transB", transposed},
                        {"alpha", random_.Pick<float>({1, 1, 0.5})},
                        {"beta", random_.Pick<float>({1, 1, -2})}}));
  }

  // As GPT-2 and TensorFlow apply a dense layer to a sequence.
  Value* FlattenedDense(Value* x) {
    const int64_t depth = SizesOf(x).back();
    const int64_t out = random_.Chance() ? depth : Channels();
    const bool transposed = random_.Chance();
    Value* weights = SharedWeights(transposed ? Dims{out, depth} : Dims{depth, out}, depth);
    Value* y = Op("Gemm", {Op("Reshape", {x, g_.Ints({-1, depth})}), weights, g_.Weights({out})},
                  {{"transB", transposed}, {"alpha", random_.Pick<float>({1, 1, 1, 0.5})}});
    Value* shape =
        g_.Op("Concat", {g_.Op("Shape", {x}, {{"end", -1}}), g_.Ints({out})}, {{"axis", 0}});
    return Epilogue(Op("Reshape", {y, shape}));
  }

  // The large epsilon keeps a nearly constant group from magnifying rounding errors.
  Value* NormalizeGroups(Value* x) {
    const Dims dims = SizesOf(x);
    const int64_t groups = random_.Chance() ? 1 : dims[1];
    Value* y = g_.Op("Reshape", {x, g_.Ints({0, groups, -1})});
    y = g_.Op("InstanceNormalization", {y, g_.Weights({groups}), g_.Weights({groups})},
              {{"epsilon", 0.5F}});
    y = Op("Reshape", {y, g_.Op("Shape", {x})});
    return EitherOrder("Add", EitherOrder("Mul", y, PerAxis(x, 1, -1.5, 1.5)),
                       PerAxis(x, 1, -1, 1));
  }

  Value* Normalize(Value* x) {
    if (random_.Chance()) return Keep(g_.BatchNorm(x));
    if (random_.Chance(0.2)) return NormalizeGroups(x);
    const int64_t axis = random_.Chance(0.8) ? 1 : x->rank() - 1;
    Value* y = Op("Sub", {x, PerAxis(x, axis, -1, 1)});
    y = Op("Div", {y, g_.Op("Sqrt", {g_.Op("Add", {PerAxis(x, axis, 0.5, 2), g_.Scalar(1e-3)})})});
    y = EitherOrder("Mul", y, PerAxis(x, axis, -1.5, 1.5));
    return EitherOrder("Add", y, PerAxis(x, axis, -1, 1));
  }

  Value* Activate(Value* x) {
    Value* same = random_.Chance(0.1) ? Partner(x) : x;
    switch (random_.Int(0, 7)) {
      case 0:
        return Op("Clip", {x, random_.Chance(0.8) ? g_.Scalar(-0.5) : nullptr, g_.Scalar(0.75)});
      case 1:
        return Op("PRelu", {x, random_.Chance(0.7) ? PerAxis(x, 1, -1, 1) : g_.Scalar(0.3)});
      case 2:
        return DecomposedSilu(x, same);
      case 3:
        return DecomposedGelu(x, same);
      case 4:
        return DecomposedHardSwish(x, same);
      default:
        return Op(random_.Pick<std::string>({"Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu",
                                             "HardSwish", "HardSigmoid", "Gelu", "Neg", "Abs",
                                             "Identity"}),
                  {x});
    }
  }

  Value* Arithmetic(Value* x) {
    if (random_.Chance(0.15))
      return Op("Div", {x, PerAxis(x, random_.Int(0, x->rank() - 1), 0.7, 2)});
    const auto op = random_.Pick<std::string>({"Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"});
    switch (random_.Int(0, 4)) {
      case 0:
        return EitherOrder(op, x, g_.Scalar(random_.Pick<double>({0, 1, -0.5})));
      case 1:
        return EitherOrder(op, x, Op("Sigmoid", {Op("ReduceMean", {x, g_.Ints({Axis(x)})})}));
      case 2:
        return EitherOrder(op, x, op == "Mul" ? Op("Tanh", {Partner(x)}) : Partner(x));
      default:
        return EitherOrder(op, x, PerAxis(x, random_.Chance(0.7) ? 1 : x->rank() - 1, -1.5, 1.5));
    }
  }

  Value* BlockQuantizedDense(Value* x) {
    const BlockFormat format{.block_size = 16, .depth = SizesOf(x).back()};
    const Dims per_block = {Channels(), format.blocks()};
    const auto rounding = random_.Pick<DataType>({DataType::kF32, DataType::kBF16});
    const Tensor scales = random_.Uniform(per_block, -0.05, 0.05, rounding);
    Value* weights = g_.Op(
        "BlockDequantize",
        {nullptr,
         g_.Fixed(random_.Uniform({per_block[0], (format.depth + 1) / 2}, 0, 255, DataType::kU8)),
         nullptr, nullptr, g_.Fixed(TensorOf(DataType::kF32, per_block, scales.ToDoubles()))},
        AttributesOf(BlockDequantizeParams{format}));
    return Op("MatMul", {x, g_.Transpose(weights, {1, 0})});
  }

  Value* Transpose(Value* x) {
    return Op("Transpose", {x}, {{"perm", random_.Permutation(x->rank())}});
  }

  Value* Reshape(Value* x) {
    Dims dims = SizesOf(x);
    switch (random_.Int(0, 3)) {
      case 0:
        if (x->rank() < 5) return Op("Unsqueeze", {x, g_.Ints({random_.Int(0, x->rank())})});
        [[fallthrough]];
      case 1: {  // As exporters flatten.
        Value* batch = g_.Op("Gather", {g_.Op("Shape", {x}), g_.Fixed(Int64s({}, {0}))});
        return Op(
            "Reshape",
            {x, g_.Op("Concat", {g_.Op("Unsqueeze", {batch, g_.Ints({0})}), g_.Ints({dims[1], -1})},
                      {{"axis", 0}})});
      }
      case 2:
        return Op("Reshape", {Op("Flatten", {x}), g_.Op("Shape", {x})});
      default:
        std::swap(dims[1], dims.back());
        dims[0] = random_.Pick<int64_t>({0, -1, dims[0]});
        return Op("Reshape", {x, g_.Ints(dims)});
    }
  }

  Value* Pad(Value* x) {
    const Dims dims = SizesOf(x);
    const int64_t first = random_.Chance(0.8) ? 2 : 1;
    Dims pads(2 * x->rank(), 0);
    for (int64_t axis = first; axis < x->rank(); ++axis) {
      pads[axis] = random_.Int(dims[axis] > 1 && random_.Chance(0.1) ? -1 : 0, 1);
      pads[x->rank() + axis] = random_.Int(0, 1);
    }
    Value* y =
        Op("Pad",
           {x, g_.Ints(pads),
            random_.Chance(0.3) ? g_.Scalar(random_.Pick<double>({0, 0.5})) : nullptr},
           {{"mode", random_.Pick<std::string>({"constant", "constant", "constant", "edge"})}});
    return random_.Chance(0.2) ? Pad(y) : y;
  }

  Value* Slice(Value* x) {
    const int64_t axis = random_.Int(0, x->rank() - 1);
    const int64_t size = SizesOf(x)[axis];
    const int64_t start = random_.Int(0, size - 1);
    const auto step = random_.Pick<int64_t>({1, 1, 2, -1});
    const int64_t end = step < 0 ? -1000 : random_.Chance() ? 1000 : random_.Int(start + 1, size);
    Value* y = Op("Slice", {x, g_.Ints({random_.Chance() ? start : start - size}), g_.Ints({end}),
                            g_.Ints({axis}), g_.Ints({step})});
    return random_.Chance(0.3) ? Slice(y) : y;
  }

  Value* Join(Value* x) {
    const int64_t axis = Axis(x);
    Value* y = Op("Concat", {x, random_.Chance(0.8) ? Partner(x) : g_.Weights(SizesOf(x))},
                  {{"axis", axis}});
    if (random_.Chance(0.2)) return Join(y);
    if (random_.Chance(0.6)) return y;
    const std::vector<Value*> halves =
        g_.OpWithOutputs(2, "Split", {y}, {{"axis", axis}, {"num_outputs", 2}});
    Keep(halves[0]);
    return Keep(halves[1]);
  }

  Value* Reduce(Value* x) {
    Dims axes = random_.Permutation(x->rank());
    axes.resize(random_.Int(1, 2));
    const Attributes attrs = {{"keepdims", random_.Chance(0.6)}};
    if (random_.Chance(0.8)) {
      return Op(random_.Pick<std::string>({"ReduceMean", "ReduceMax", "ReduceMin"}),
                {x, g_.Ints(axes)}, attrs);
    }
    // A mean, by a ratio of sizes.
    Value* sum = g_.Op("ReduceSum", {x, g_.Ints(axes)}, attrs);
    const auto size = [&](Value* v) {
      return g_.Op("ReduceProd", {g_.Op("Shape", {v})}, {{"keepdims", 0}});
    };
    if (sum->rank() == 0) return Op("Sigmoid", {sum});
    Value* count = g_.Op("Size", {sum});
    return Op("Div", {sum, random_.Chance() ? Cast(g_.Op("Div", {size(x), count}), DataType::kF32)
                                            : g_.Op("Div", {Cast(size(x), DataType::kF32),
                                                            Cast(count, DataType::kF32)})});
  }

  Value* Resize(Value* x) {
    if (x->rank() != 4) return Slice(x);
    const Attributes attrs = {{"mode", random_.Pick<std::string>({"nearest", "linear"})}};
    if (random_.Chance(0.7)) {
      Value* y = Op("Resize", {x, nullptr, g_.Fixed(Floats({4}, {1, 1, 2, 2}))}, attrs);
      if (random_.Chance(0.3)) return y;
      // As in a feature pyramid.
      if (random_.Chance()) y = Op("Concat", {y, g_.Input(SizesOf(y))}, {{"axis", 1}});
      const int64_t depth = SizesOf(y)[1];
      return Epilogue(Op("Conv", {y, SharedWeights({Channels(), depth, 1, 1}, depth)}));
    }
    Attributes named = attrs;
    named.Set("axes", Dims{3, 2});
    return Op("Resize", {x, nullptr, g_.Fixed(Floats({2}, {2, 1}))}, named);
  }
};

}  // namespace

void BuildRandomGraph(TestGraph& graph) { RandomGraphBuilder(graph).Build(); }

}  // namespace strop
