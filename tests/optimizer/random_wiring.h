// What the random patterns share: the values made so far, and ways to choose among them.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/test_graph.h"

namespace strop {

// Larger results are not built on, which keeps the reference quick.
inline constexpr int64_t kMostRandomElements = 1500;

inline Dims SizesOf(const Value* value) { return value->dims().value(); }

class RandomWiring {
 protected:
  explicit RandomWiring(TestGraph& graph) : g_(graph), random_(graph.random()) {}

  Value* Keep(Value* value) {
    if (value->rank() >= 2 && value->type.element == DataType::kF32 &&
        ElementCount(SizesOf(value)) <= kMostRandomElements) {
      values_.push_back(value);
    }
    return value;
  }
  Value* Op(absl::string_view op, std::vector<Value*> inputs, Attributes attrs = {}) {
    return Keep(g_.Op(op, std::move(inputs), std::move(attrs)));
  }
  Value* EitherOrder(absl::string_view op, Value* a, Value* b) {
    return random_.Chance() ? Op(op, {a, b}) : Op(op, {b, a});
  }
  int64_t Channels() { return random_.Pick<int64_t>({1, 2, 3, 5, 8, 16, 17}); }
  int64_t Axis(const Value* x) { return random_.Int(-x->rank(), x->rank() - 1); }
  static bool HasWindow(const Value* x) { return x->rank() >= 3 && x->rank() <= 5; }
  // A constant of a pattern, now and then wrong.
  Value* About(double value) { return g_.Scalar(random_.Chance(0.07) ? value * 1.25 : value); }

  Value* SharedWeights(const Dims& dims, int64_t fan_in) {
    Value*& weights = weights_[std::vector(dims.begin(), dims.end())];
    const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
    if (weights == nullptr || random_.Chance(0.3)) weights = g_.Weights(dims, -bound, bound);
    return weights;
  }

  Value* PerAxis(const Value* x, int64_t axis, double low, double high) {
    Dims dims(x->rank(), 1);
    dims[axis] = SizesOf(x)[axis];
    dims.erase(dims.begin(), dims.begin() + random_.Int(0, axis));
    return g_.Weights(dims, low, high);
  }

  // An earlier value of the same shape, perhaps x itself.
  Value* Partner(Value* x) {
    std::vector<Value*> partners = {x};
    std::ranges::copy_if(values_, std::back_inserter(partners),
                         [&](const Value* v) { return v->dims() == x->dims(); });
    return random_.Pick(partners);
  }

  TestGraph& g_;
  Random& random_;
  std::vector<Value*> values_;
  std::map<std::vector<int64_t>, Value*> weights_;
};

}  // namespace strop
