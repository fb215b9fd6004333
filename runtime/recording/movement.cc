// Copies, gathers and resizing.
#include "kernels/common/resize_taps.h"
#include "kernels/copy/copy_list.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/blend_taps.h"
#include "runtime/recording/nodes.h"
#include "schema/ops/movement/indexing.h"

namespace strop::replay {
namespace {

class CopyRecorder final : public CopyObserver {
 public:
  CopyRecorder(const RecordedNode& node, Recorder& recorder) : node_(node), recorder_(recorder) {}

  void Observe(int64_t element_size, DimSpan dims, CopyList::View from,
               CopyList::View to) override {
    using List = CopyStep::List;
    const int64_t count = ElementCount(dims);
    if (count == 0) return;
    CopyStep step{SourceOf(from.operand) + from.offset * element_size,
                  node_.output(to.operand) + to.offset * element_size,
                  element_size,
                  List(dims),
                  List(from.strides),
                  List(to.strides)};
    // An operator that changes nothing may have been planned in place.
    if (step.source == step.target && from.strides == to.strides) return;
    if (from.operand == CopyList::kFirstOutput) {
      // A step may not read what it writes, so this goes through a temporary.
      CopyStep first = step;
      first.target = step.source = recorder_.Temporary(count * element_size);
      first.target_strides = step.source_strides = List(DenseStrides(dims));
      recorder_.Add(first);
    }
    recorder_.Add(step);
  }

 private:
  Ref SourceOf(int operand) const {
    if (operand == CopyList::kZero) return recorder_.List<uint64_t>({0});
    return operand == CopyList::kFirstOutput ? node_.output(0) : node_.input(operand);
  }

  const RecordedNode& node_;
  Recorder& recorder_;
};

void AddResizeAlong(const ResizeTaps& taps, const Ref& input, MiddleAxis shape, int64_t count,
                    int64_t element_size, const Ref& output, Recorder& recorder) {
  if (taps.count() == 1) {
    std::vector<int32_t> places(count);
    taps.FillNearest(places.data());
    shape.inner *= element_size;
    return recorder.Add(GatherStep{input, recorder.List<int32_t>(places), output, shape, count});
  }
  std::vector<simd::BlendTaps> pairs(count);
  simd::FillBlendTaps(taps, absl::MakeSpan(pairs));
  recorder.Add(BlendStep{input, recorder.List<simd::BlendTaps>(pairs), output, shape, count});
}

}  // namespace

void AddByteCopy(const Ref& source, const Ref& target, int64_t bytes, Recorder& recorder) {
  if (bytes > 0) recorder.Add(CopyStep{source, target, 1, {bytes}, {1}, {1}});
}

absl::Status RecordCopies(const RecordedNode& node, Recorder& recorder) {
  BoundKernel bound;
  CopyRecorder copies(node, recorder);
  Binder binder(bound, node.kernel, node.target, &copies);
  STROP_RETURN_IF_ERROR(node.def.bind(node.problem, binder));
  return bound.is_idle() ? absl::OkStatus() : Unsupported("its kernel does more than copy");
}

absl::Status RecordGather(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  if (problem.has_empty_operand()) return Unsupported("a tensor is empty");
  MiddleAxis shape = MiddleAxis::Of(problem.input().dims, problem.params.Get<GatherParams>().axis);
  shape.inner *= static_cast<int64_t>(SizeOf(problem.input().type));
  recorder.Add(GatherStep{node.input(0), node.input(1), node.output(0), shape,
                          problem.input(1).count(), problem.input(1).type});
  return absl::OkStatus();
}

// An axis at a time, from the last, as the simd kernel blends.
absl::Status RecordResize(const RecordedNode& node, Recorder& recorder) {
  const Problem& problem = node.problem;
  const auto& params = problem.params.Get<ResizeParams>();
  if (params.crops() || problem.has_empty_operand()) return Unsupported("it crops");
  STROP_ASSIGN_OR_RETURN(const ResizedAxisList axes, ResizedAxes(problem));
  const DataType type = problem.input().type;
  const bool widens = params.mode != ResizeParams::Mode::kNearest && !IsFloat(type);
  const auto size = static_cast<int64_t>(widens ? sizeof(float) : SizeOf(type));
  Dims dims = problem.input().dims;
  Ref x = node.input(0);
  const MapInput one{widens ? recorder.List<float>({1}) : Ref()};
  if (widens) {
    const Ref floats = recorder.Temporary(size * ElementCount(dims));
    AddMap({.function = MapStep::Function::kDequantizeBytes}, dims,
           {x, dims, simd::FormatOf(type, 0)}, one, floats, recorder);
    x = floats;
  }
  const int64_t outermost =
      std::ranges::find_if_not(axes, &ResizedAxis::is_unchanged) - axes.begin();
  for (int64_t axis = std::ssize(axes) - 1; axis >= outermost; --axis) {
    if (axes[axis].is_unchanged()) continue;
    const ResizeTaps taps(params, axes[axis]);
    if (taps.count() > 2) return Unsupported("it blends more than two elements");
    const MiddleAxis shape = MiddleAxis::Of(dims, axis);
    dims[axis] = axes[axis].to;
    const Ref y = axis == outermost && !widens ? node.output(0)
                                               : recorder.Temporary(size * ElementCount(dims));
    AddResizeAlong(taps, x, shape, dims[axis], size, y, recorder);
    x = y;
  }
  if (widens) {
    AddMap({.function = MapStep::Function::kQuantize,
            .rounding = simd::RoundingOf(Saturation::Of(type))},
           dims, {x, dims}, one, node.output(0), recorder);
  } else if (x != node.output(0)) {
    AddByteCopy(x, node.output(0), size * ElementCount(dims), recorder);
  }
  return absl::OkStatus();
}

}  // namespace strop::replay
