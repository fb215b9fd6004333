#pragma once

#include <cmath>

#include "schema/ops/movement/resize.h"
#include "tests/optimizer/quantized_graph.h"

namespace strop {

// A few random layers, each between a DequantizeLinear and a QuantizeLinear.
class RandomQuantizedGraph : public QuantizedGraph {
 public:
  // With `exact` the scales are powers of two.
  RandomQuantizedGraph(uint64_t seed, bool exact) : QuantizedGraph(seed), exact_(exact) {
    // A few are large enough to be shared among threads.
    const int64_t side = !exact && seed % 16 == 1 ? 24 : 7;
    const Grid grid = AnyGrid();
    Value* input = InputWith(
        AnyStored({random().Int(1, 2), AnyChannels(), random().Int(3, side), random().Int(3, side)},
                  grid.type));
    layers_.push_back({input, grid});
    for (int64_t count = random().Int(2, 6); count > 0; --count) AddLayer();
    Output(layers_.back().stored);
    if (random().Chance(0.3)) Output(random().Pick(layers_).stored);
    // One IEEE operation, with a small constant that is widened ahead of time.
    if (random().Chance(0.2)) Output(Op("Mul", {Real(layers_.back()), RealWeights({1})}));
  }

 private:
  struct Layer {
    Value* stored;
    Grid grid;
  };

  int64_t AnyChannels() { return random().Pick<int64_t>({1, 3, 4, 8, 17}); }

  Grid AnyGrid() {
    const double scale = exact_ ? std::ldexp(1, static_cast<int>(random().Int(-7, -4)))
                                : static_cast<float>(random().Real(0.008, 0.06));
    const auto zero_point = static_cast<int32_t>(random().Int(-100, 100));
    return random().Chance() ? Grid{scale, zero_point}
                             : Grid{scale, zero_point + 128, DataType::kU8};
  }

  Value* Real(const Layer& layer) { return Dequantize(layer.stored, layer.grid); }

  // An earlier layer of these sizes, or else new numbers.
  Value* Partner(const Dims& dims) {
    for (const Layer& layer : layers_) {
      if (layer.stored->dims() == dims && random().Chance(0.7)) return Real(layer);
    }
    return RealInput(dims, AnyGrid());
  }

  Value* AnyWeights(const Dims& dims, int axis) {
    if (random().Chance(0.3)) return RealWeights(dims, {1.0 / 1024, 131, DataType::kU8});
    if (random().Chance()) return RealWeights(dims);
    return ChannelWeights(dims, axis);
  }

  Value* AnyConvolution(Value* x, int64_t channels) {
    const auto side = random().Pick<int64_t>({1, 3});
    const bool depthwise = random().Chance(0.4);
    const int64_t outputs =
        depthwise ? channels * (channels < 9 ? random().Int(1, 2) : 1) : AnyChannels();
    Attributes attrs = {{"group", depthwise ? channels : 1},
                        {"strides", Dims(2, random().Int(1, 2))}};
    if (random().Chance(0.3)) {
      x = Op("Pad", {x, Ints({0, 0, 1, 0, 0, 0, 1, 2})});
    } else {
      attrs.Set("pads", Dims(4, side / 2));
    }
    Value* y = Op("Conv",
                  {x, AnyWeights({outputs, depthwise ? 1 : channels, side, side}, 0),
                   random().Chance(0.8) ? RealBias({outputs}) : nullptr},
                  attrs);
    if (random().Chance(0.6)) return y;
    return Op("Add", {random().Chance() ? Round(y, AnyGrid()) : y, Partner(*y->dims())});
  }

  // Sets `grid` if the result must keep the input's scale and zero point.
  Value* AnyOperator(const Layer& input, Grid& grid) {
    Value* x = Real(input);
    const Dims dims = *x->dims();
    const Attributes window = {{"kernel_shape", Dims{3, 2}}, {"pads", Dims{1, 1, 1, 0}}};
    switch (random().Int(0, 14)) {
      case 0:
        return Op("ConvTranspose", {x, AnyWeights({dims[1], 3, 2, 2}, 1), RealBias({3})});
      case 1:
        return Op("Add", {Op("MatMul", {x, AnyWeights({dims[3], 5}, 1)}), RealBias({5})});
      case 2:
        return Op("MatMul", {x, Partner({dims[0], dims[1], dims[3], dims[3]})});
      case 3:
        return Op(random().Pick<const char*>({"Add", "Sub", "Mul"}),
                  {x, random().Chance() ? Partner(dims) : RealWeights({dims[1], 1, 1}, AnyGrid())});
      case 4:
        return Op(random().Chance() ? "MaxPool" : "AveragePool", {x}, window);
      case 5:
        return Op("ReduceMean", {x, Ints({2, 3})});
      case 6:
        return Op("Softmax", {x}, {{"axis", random().Int(1, 3)}});
      case 7:
        return Op(random().Pick<const char*>({"Sigmoid", "HardSwish", "Tanh", "Relu"}), {x});
      case 8:
        return Op("Concat", {x, Partner(dims)}, {{"axis", random().Int(1, 3)}});
      case 9:
        return Transpose(x, {0, 2, 3, 1});
      case 10: {
        // Float and integer interpolation may send a tie different ways.
        const bool linear = !exact_ && random().Chance();
        if (linear) grid = input.grid;
        return Op("Resize", {x, nullptr, nullptr, Ints({dims[0], dims[1], 8, 6})},
                  {{"mode", linear ? "linear" : "nearest"}});
      }
      default:
        return AnyConvolution(x, dims[1]);
    }
  }

  void AddLayer() {
    Grid grid = AnyGrid();
    Value* y = AnyOperator(layers_.back(), grid);
    if (!y->producer->Is(op::kResize) && random().Chance(0.3)) {
      y = random().Chance() ? Op("Relu", {y}) : Op("Clip", {y, Scalar(-1), Scalar(1.3)});
    }
    layers_.push_back({Quantize(y, grid), grid});
  }

  bool exact_;
  std::vector<Layer> layers_;
};

}  // namespace strop
