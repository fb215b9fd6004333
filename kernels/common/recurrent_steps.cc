// The inputs of all time steps are first multiplied by W in one GEMM. Then each direction and group
// of sequences runs its recurrence on a thread of its own.
#include "kernels/common/recurrent_steps.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "kernels/common/float4.h"

namespace strop {
namespace {

// Rows per task of that GEMM: enough to repay reading the weights, and few enough to give each
// thread some.
constexpr int64_t kProjectedRows = 48;

void ApplyGateFunction(const RecurrentPrimitives& primitives, const GateFunction& function,
                       const float* x, float* y, int64_t count) {
  const auto as = [&](Activation::Kind kind) {
    primitives.Activate({kind, function.alpha, function.beta}, x, y, count);
  };
  switch (function.kind) {
    case GateFunction::Kind::kSigmoid:
      return as(Activation::Kind::kSigmoid);
    case GateFunction::Kind::kTanh:
      return as(Activation::Kind::kTanh);
    case GateFunction::Kind::kRelu:
      return as(Activation::Kind::kRelu);
    case GateFunction::Kind::kHardSigmoid:
      return as(Activation::Kind::kHardSigmoid);
    default:
      for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(function.Apply(x[i]));
  }
}

void LimitMagnitude(float limit, float* x, int64_t count) {
  if (limit == std::numeric_limits<float>::infinity()) return;
  MapFloat4(
      x, count, [=](Float4 value) { return Clamp(value, -limit, limit); }, x);
}

// sums += a * b
void AddProducts(const float* a, const float* b, float* sums, int64_t count) {
  MapFloat4(
      sums, count, [](Float4 sum, Float4 x, Float4 y) { return sum + x * y; }, sums, a, b);
}

// One direction of a layer. Scratch memory holds, for each direction, the projections
// [steps * batch, gates * hidden], and then for each sequence its gates, h, and one more row: an
// LSTM's cell, or what a GRU's candidate takes from the past.
class RecurrentPass {
 public:
  static int64_t ScratchFloats(const Recurrence& layer) {
    return layer.batch * layer.hidden * (layer.steps * layer.gates + layer.gates + 2);
  }

  RecurrentPass(const KernelCall& call, const Recurrence& layer,
                const RecurrentPrimitives& primitives, int64_t direction)
      : call_(call),
        layer_(layer),
        primitives_(primitives),
        functions_(layer.functions[direction]),
        direction_(direction),
        hidden_(layer.hidden),
        width_(layer.gates * layer.hidden),
        stride_(width_ + 2 * hidden_),
        projections_(reinterpret_cast<float*>(call.scratch) + direction * ScratchFloats(layer)),
        bias_(Part(Recurrence::kBias, direction * 2 * width_)) {}

  // X times W plus the biases, for a tile of rows.
  void Project(int64_t first_row) const {
    const int64_t rows = std::min(kProjectedRows, layer_.steps * layer_.batch - first_row);
    float* tile = projections_ + first_row * width_;
    if (bias_ == nullptr) {
      std::fill_n(tile, width_, 0.0F);
    } else {
      // With linear_before_reset, the R bias of a GRU's candidate gate is added later, inside the
      // reset.
      const int64_t joined = layer_.linear_before_reset ? 2 * hidden_ : width_;
      MapFloat4(tile, joined, std::plus<>(), bias_, bias_ + width_);
      std::copy(bias_ + joined, bias_ + width_, tile + joined);
    }
    for (int64_t row = 1; row < rows; ++row) std::copy_n(tile, width_, tile + row * width_);
    const int64_t depth = layer_.input_size;
    primitives_.AccumulateGemm(call_, {Recurrence::kW, direction_, 0, layer_.gates, rows,
                                       call_.In<float>() + first_row * depth, depth, tile, width_});
  }

  // Takes the sequences from `first` up to `end` through all their steps.
  void Walk(int64_t first, int64_t end) const {
    for (int64_t item = first; item < end; ++item) {
      const int64_t state = layer_.StateRow(direction_, item) * hidden_;
      const bool is_absent = Length(item) == 0;
      CopyOrZero(is_absent ? nullptr : Part(Recurrence::kInitialH, state), H(item));
      CopyOrZero(is_absent ? nullptr : Part(Recurrence::kInitialC, state), Extra(item));
    }
    for (int64_t turn = 0; turn < layer_.steps; ++turn) {
      // Neighbouring sequences that have not ended take the step together.
      for (int64_t item = first; item < end; ++item) {
        const int64_t start = item;
        while (item < end && turn < Length(item)) ++item;
        if (item > start) Step(turn, start, item);
        if (item < end) CopyOrZero(nullptr, OutputAt(turn, item));
      }
    }
    for (size_t output = 1; output < call_.outputs.size(); ++output) {
      for (int64_t item = first; item < end; ++item) {
        std::copy_n(output == 1 ? H(item) : Extra(item), hidden_,
                    call_.Out<float>(output) + layer_.StateRow(direction_, item) * hidden_);
      }
    }
  }

 private:
  void Step(int64_t turn, int64_t first, int64_t end) const {
    const auto step_of = [&](int64_t item) {
      return layer_.StepAt(direction_, turn, Length(item));
    };
    for (int64_t item = first; item < end; ++item) {
      std::copy_n(projections_ + layer_.InputRow(step_of(item), item) * width_, width_,
                  Gates(item));
    }
    if (layer_.cell == Recurrence::Cell::kGru) {
      StepGru(first, end);
    } else {
      AddFromState(end - first, 0, layer_.gates, H(first), Gates(first));
      for (int64_t item = first; item < end; ++item) {
        if (layer_.cell == Recurrence::Cell::kLstm) {
          FinishLstm(item);
        } else {
          Activate(0, Gates(item), hidden_);
          std::copy_n(Gates(item), hidden_, H(item));
        }
      }
    }
    for (int64_t item = first; item < end; ++item) {
      std::copy_n(H(item), hidden_, OutputAt(step_of(item), item));
    }
  }

  void StepGru(int64_t first, int64_t end) const {
    const bool resets_last = layer_.linear_before_reset;
    AddFromState(end - first, 0, 2, H(first), Gates(first));
    for (int64_t item = first; item < end; ++item) {
      Activate(0, Gates(item), 2 * hidden_);
      if (resets_last) {
        CopyOrZero(bias_ != nullptr ? bias_ + width_ + 2 * hidden_ : nullptr, Extra(item));
      } else {
        MapFloat4(Extra(item), hidden_, std::multiplies<>(), Gates(item, 1), H(item));
      }
    }
    AddFromState(end - first, 2, 1, resets_last ? H(first) : Extra(first),
                 resets_last ? Extra(first) : Gates(first, 2));
    for (int64_t item = first; item < end; ++item) {
      float* candidate = Gates(item, 2);
      if (resets_last) AddProducts(Gates(item, 1), Extra(item), candidate, hidden_);
      Activate(1, candidate, hidden_);
      const auto blend = [](Float4 update, Float4 fresh, Float4 old) {
        return (1 - update) * fresh + update * old;
      };
      MapFloat4(H(item), hidden_, blend, Gates(item), candidate, H(item));
    }
  }

  void FinishLstm(int64_t item) const {
    float* cell = Extra(item);
    const float* peepholes = Part(Recurrence::kPeepholes, direction_ * 3 * hidden_);
    if (peepholes == nullptr) Activate(0, Gates(item), 3 * hidden_);
    const auto open = [&](int64_t gate) {
      float* sums = Gates(item, gate);
      if (peepholes == nullptr) return sums;
      AddProducts(peepholes + gate * hidden_, cell, sums, hidden_);
      Activate(0, sums, hidden_);
      return sums;
    };
    const float* input = open(0);
    float* forget = open(2);
    if (layer_.input_forget) {
      MapFloat4(
          forget, hidden_, [](Float4 x) { return 1 - x; }, input);
    }
    float* candidate = Gates(item, 3);
    Activate(1, candidate, hidden_);
    const auto renew = [](Float4 f, Float4 c, Float4 i, Float4 g) { return f * c + i * g; };
    MapFloat4(cell, hidden_, renew, forget, cell, input, candidate);
    LimitMagnitude(layer_.cell_clip, cell, hidden_);
    ApplyGateFunction(primitives_, functions_[2], cell, H(item), hidden_);
    MapFloat4(H(item), hidden_, std::multiplies<>(), H(item), open(1));
  }

  void AddFromState(int64_t items, int64_t first_gate, int64_t gates, const float* states,
                    float* sums) const {
    primitives_.AccumulateGemm(call_, {Recurrence::kR, direction_, first_gate, gates, items, states,
                                       stride_, sums, stride_});
  }

  void Activate(int function, float* sums, int64_t count) const {
    LimitMagnitude(layer_.clip, sums, count);
    ApplyGateFunction(primitives_, functions_[function], sums, sums, count);
  }

  void CopyOrZero(const float* from, float* to) const {
    if (from != nullptr) {
      std::copy_n(from, hidden_, to);
    } else {
      std::fill_n(to, hidden_, 0.0F);
    }
  }

  // Null if the input is omitted.
  const float* Part(size_t input, int64_t offset) const {
    return call_.has_input(input) ? call_.In<float>(input) + offset : nullptr;
  }
  int64_t Length(int64_t item) const {
    const auto* lengths = call_.In<int32_t>(Recurrence::kLengths);
    return lengths != nullptr ? lengths[item] : layer_.steps;
  }
  float* OutputAt(int64_t step, int64_t item) const {
    return call_.Out<float>() + layer_.OutputRow(step, direction_, item) * hidden_;
  }
  float* Gates(int64_t item, int64_t gate = 0) const {
    return projections_ + layer_.steps * layer_.batch * width_ + item * stride_ + gate * hidden_;
  }
  float* H(int64_t item) const { return Gates(item) + width_; }
  float* Extra(int64_t item) const { return H(item) + hidden_; }

  const KernelCall& call_;
  const Recurrence& layer_;
  const RecurrentPrimitives& primitives_;
  const Recurrence::Functions& functions_;
  int64_t direction_;
  int64_t hidden_;
  // The floats in all gates of one sequence, and the step from one sequence's scratch rows to the
  // next one's.
  int64_t width_;
  int64_t stride_;
  float* projections_;
  const float* bias_;
};

struct BoundRecurrence {
  BoundRecurrence(const Problem& problem, const RecurrentPrimitives& back_end, int threads)
      : layer(Recurrence::Of(problem)),
        primitives(&back_end),
        tiles(CeilDivide(layer.steps * layer.batch, kProjectedRows)),
        groups(std::min(layer.batch, CeilDivide(int64_t{threads}, layer.directions))) {}

  absl::Status CheckLengths(const KernelCall& call, Region /*whole*/) const {
    return layer.CheckLengths(call.In<int32_t>(Recurrence::kLengths));
  }

  void Project(const KernelCall& call, Region region) const {
    for (int64_t i = region.begin; i < region.end; ++i) {
      RecurrentPass(call, layer, *primitives, i / tiles).Project(i % tiles * kProjectedRows);
    }
  }

  void Walk(const KernelCall& call, Region region) const {
    for (int64_t i = region.begin; i < region.end; ++i) {
      const int64_t group = i % groups;
      RecurrentPass(call, layer, *primitives, i / groups)
          .Walk(layer.batch * group / groups, layer.batch * (group + 1) / groups);
    }
  }

  Recurrence layer;
  const RecurrentPrimitives* primitives;
  // Of one direction's projections.
  int64_t tiles;
  // Of one direction's sequences. Those of a group share their GEMMs, which may round otherwise for
  // another count of rows, so the groups must not follow the regions.
  int64_t groups;
};

}  // namespace

void BindRecurrence(const Problem& problem, const RecurrentPrimitives& primitives, Binder& binder) {
  const auto* bound = binder.New<BoundRecurrence>(problem, primitives, binder.threads());
  const Recurrence& layer = bound->layer;
  const int64_t floats = layer.directions * RecurrentPass::ScratchFloats(layer);
  binder.AddScratch(static_cast<uint64_t>(floats) * sizeof(float));
  if (problem.has_input(Recurrence::kLengths)) {
    binder.AddPhase<&BoundRecurrence::CheckLengths>(bound);
  }
  const int64_t width = layer.gates * layer.hidden;
  const int64_t tile_rows = std::min(layer.steps * layer.batch, kProjectedRows);
  binder.AddPhase<&BoundRecurrence::Project>(bound, layer.directions * bound->tiles,
                                             tile_rows * width * layer.input_size / 4);
  binder.AddPhase<&BoundRecurrence::Walk>(bound, layer.directions * bound->groups,
                                          layer.steps * layer.batch * width * layer.hidden / 4);
}

}  // namespace strop
