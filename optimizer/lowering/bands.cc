#include "optimizer/lowering/bands.h"

#include <algorithm>

#include "schema/ops/math/normalizations.h"
#include "schema/ops/matrix.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr int kHeightAxis = 2;

struct BandedResizeParams {
  ResizeParams resize;
  ResizeBand band;

  void Describe(Fields& fields) {
    fields.Include(resize);
    fields.Include(band);
  }
};

bool IsOneOf(const Problem& problem, OpIds ops) {
  return std::ranges::any_of(ops, [&](OpId op) { return problem.Is(op); });
}

bool HasChannelsLast(const Operand& operand) {
  return SameBytes(operand.dims, operand.layout, Layout::ChannelsLast(operand.rank()));
}

bool MultipliesRowsAlike(const Problem& problem) {
  const auto* gemm = problem.params.Find<GemmParams>();
  const bool has_bias_by_row = problem.has_input(kBiasInput) &&
                               problem.input(kBiasInput).rank() > 1 &&
                               problem.input(kBiasInput).dims.front() > 1;
  return (gemm == nullptr || !gemm->trans_a) && !has_bias_by_row &&
         problem.input(kWeightsInput).rank() == 2 &&
         problem.input().rank() == problem.output().rank();
}

bool PadsOnlyAfter(const Problem& problem, int last_axis) {
  constexpr int kAxesInput = 3;
  const bool names_axes = problem.has_input(kAxesInput);
  if (!problem.input(1).known || (names_axes && !problem.input(kAxesInput).known)) return false;
  const ElementReader<int64_t> pads = problem.input(1).ReadKnown<int64_t>();
  const int64_t count = problem.input(1).count() / 2;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = names_axes ? problem.input(kAxesInput).ReadKnown<int64_t>()[i] : i;
    if (WrapAxis(axis, problem.input().rank()) > last_axis) continue;
    if (pads[i] != 0 || pads[count + i] != 0) return false;
  }
  return true;
}

// Whether it names the axes that it works along, and they all come after this one.
bool WorksOnlyAfter(const Problem& problem, int last_axis) {
  const AxisNaming& naming = problem.op->axes;
  if (naming.get == nullptr || problem.input().rank() != problem.output().rank()) return false;
  const Dims axes = naming.get(problem.params);
  return !axes.empty() && std::ranges::all_of(axes, [&](int64_t axis) {
    return WrapAxis(axis, problem.input().rank()) > last_axis;
  });
}

}  // namespace

std::optional<Bands> Bands::Of(const Problem& problem) {
  const Operand& output = problem.output();
  if (output.rank() < 2 || problem.inputs.empty() || problem.has_empty_operand()) {
    return std::nullopt;
  }
  Bands bands;
  bands.problem_ = &problem;
  const bool slides = IsOneOf(problem, {op::kConv, op::kQuantizedConv, op::kMaxPool,
                                        op::kAveragePool, op::kQuantizedAveragePool, op::kLpPool});
  const int axis = bands.row_axis_ = slides ? kHeightAxis : output.rank() > 2 ? 1 : 0;
  bands.images_ = axis > 0 ? output.dims[0] : 1;
  bands.rows_ = output.dims[axis];

  const auto is_plain = [](const Operand& operand) { return operand.layout.is_plain(); };
  bool fits = false;
  if (slides) {
    fits = bands.FitWindow();
  } else if (!std::ranges::all_of(problem.inputs, is_plain) ||
             !std::ranges::all_of(problem.outputs, is_plain)) {
    fits = false;
  } else if (problem.op->elementwise) {
    fits = true;
  } else if (const auto* norm = problem.params.Find<LayerNormParams>()) {
    fits = WrapAxis(norm->axis, output.rank()) > axis;
  } else if (IsOneOf(problem, {op::kGemm, op::kMatMul, op::kQuantizedMatMul})) {
    bands.kind_ = Kind::kProduct;
    fits = MultipliesRowsAlike(problem);
  } else if (problem.Is(op::kResize)) {
    fits = bands.FitResize();
  } else {
    bands.kind_ = Kind::kDataInputs;
    fits = problem.Is(op::kPad) ? PadsOnlyAfter(problem, axis) : WorksOnlyAfter(problem, axis);
  }
  return fits ? std::optional(bands) : std::nullopt;
}

bool Bands::FitWindow() {
  const Problem& problem = *problem_;
  kind_ = Kind::kWindow;
  window_ = Window::Of(problem);
  const WindowAxis& axis = row_window();
  // A window that lies wholly in the padding would have an empty band to read.
  return problem.outputs.size() == 1 && HasChannelsLast(problem.output()) &&
         (HasChannelsLast(problem.input()) || problem.input().layout.is_plain()) &&
         axis.pad_begin < axis.span() && axis.Tap(axis.output - 1, 0) < axis.input;
}

bool Bands::FitResize() {
  const auto& params = problem_->params.Get<ResizeParams>();
  if (params.crops() || params.keep_aspect_ratio_policy != ResizeParams::AspectRatio::kStretch) {
    return false;
  }
  const absl::StatusOr<ResizedAxisList> axes = ResizedAxes(*problem_);
  if (!axes.ok() || (row_axis_ > 0 && !(*axes)[0].is_unchanged())) return false;
  resized_ = (*axes)[row_axis_];
  kind_ = resized_.is_unchanged() ? Kind::kDataInputs : Kind::kResize;
  return ResizeTaps(params, resized_).count() <= 2;
}

Cut Bands::CutOf(size_t index) const {
  const Problem& problem = *problem_;
  const bool is_input = index < problem.inputs.size();
  const Operand& operand =
      is_input ? problem.input(index) : problem.output(index - problem.inputs.size());
  if (!operand.present) return {};
  Cut cut{.image_axis = row_axis_ > 0 ? 0 : -1, .row_axis = row_axis_};
  if (is_input && kind_ == Kind::kBroadcast) {
    const Dims& whole = problem.output().dims;
    const auto own_axis = [&](int axis) {
      const auto own = static_cast<int>(axis - std::ssize(whole) + operand.rank());
      return axis >= 0 && own >= 0 && operand.dims[own] == whole[axis] ? own : -1;
    };
    cut = {.image_axis = own_axis(cut.image_axis), .row_axis = own_axis(cut.row_axis)};
  } else if (is_input) {
    const bool has_epilogue = kind_ == Kind::kWindow || kind_ == Kind::kProduct;
    if (has_epilogue ? index != 0 && index != kResidualInput : !problem.op->IsDataInput(index)) {
      cut = {};
    } else if (kind_ == Kind::kWindow && !HasChannelsLast(operand)) {
      cut.planes = operand.dims[1];
    }
  }
  if (cut.row_axis >= 0) cut.rows = operand.dims[cut.row_axis];
  cut.row_bytes = static_cast<int64_t>(operand.byte_size()) /
                  (cut.rows * cut.planes * (cut.image_axis >= 0 ? images_ : 1));
  cut.row_step =
      operand.pitch == 0 ? cut.row_bytes : cut.row_bytes / operand.dims[1] * operand.pitch;
  return cut;
}

RowRange Bands::InputRows(size_t input, RowRange rows) const {
  if (input == 0 && kind_ == Kind::kWindow) {
    const WindowAxis& axis = row_window();
    return {std::max<int64_t>(axis.Tap(rows.begin, 0), 0),
            std::min(axis.Tap(rows.end - 1, 0) + axis.span(), axis.input)};
  }
  if (input == 0 && kind_ == Kind::kResize) {
    const ResizeTaps taps(problem_->params.Get<ResizeParams>(), resized_);
    return {taps.PairAt(rows.begin).first, taps.PairAt(rows.end - 1).second + 1};
  }
  return rows;
}

int64_t Bands::Overlap(size_t input) const {
  if (input != 0) return 0;
  if (kind_ == Kind::kResize) return 1;
  if (kind_ != Kind::kWindow) return 0;
  return std::max<int64_t>(row_window().span() - row_window().stride, 0);
}

BandShape Bands::ShapeOf(RowRange rows) const {
  const RowRange read = InputRows(0, rows);
  if (kind_ == Kind::kResize) return {rows.size(), read.size(), rows.begin, read.begin};
  if (kind_ != Kind::kWindow) return {rows.size(), rows.size()};
  const WindowAxis& axis = row_window();
  const int64_t overhang = axis.Tap(rows.end - 1, 0) + axis.span() - read.end;
  // Under ceil_mode a window may reach past the padding, which an average then does not count.
  return {rows.size(), read.size(), read.begin - axis.Tap(rows.begin, 0),
          std::min(overhang, axis.pad_end)};
}

void BandProblem::Set(const Bands& bands, const BandShape& shape) {
  const Problem& whole = bands.problem();
  if (problem_.op == nullptr) {
    problem_ = whole;
    if (bands.kind_ == Bands::Kind::kWindow) window_ = &problem_.params.Edit<WindowParams>();
    if (whole.Is(op::kResize)) {
      problem_.params = Params(BandedResizeParams{whole.params.Get<ResizeParams>()});
      resize_ = &problem_.params.Edit<ResizeBand>();
    }
  }
  shape_ = shape;
  const size_t inputs = whole.inputs.size();
  for (size_t i = 0; i < inputs + whole.outputs.size(); ++i) {
    Operand& operand = i < inputs ? problem_.inputs[i] : problem_.outputs[i - inputs];
    const Operand& source = i < inputs ? whole.input(i) : whole.output(i - inputs);
    const Cut cut = bands.CutOf(i);
    operand.dims = source.dims;
    operand.Know(source.known.get());
    if (cut.image_axis >= 0) operand.dims[cut.image_axis] = 1;
    if (cut.row_axis >= 0) operand.dims[cut.row_axis] = i == 0 ? shape.input_rows : shape.rows;
    if (operand.dims == source.dims) continue;
    operand.constant = {};
    operand.known = nullptr;
  }
  if (window_ != nullptr) {
    const Window& window = bands.window_;
    window_->auto_pad = WindowParams::AutoPad::kExplicit;
    window_->pads = window.Get(&WindowAxis::pad_begin);
    for (const int64_t pad : window.Get(&WindowAxis::pad_end)) window_->pads.push_back(pad);
    window_->pads[0] = shape.before;
    window_->pads[window.rank] = shape.after;
  }
  if (resize_ != nullptr) {
    const bool is_resized = bands.kind_ == Bands::Kind::kResize;
    *resize_ = {.axis = is_resized ? bands.row_axis_ : -1,
                .place = {bands.resized_.from, bands.resized_.to, shape.after, shape.before}};
  }
}

}  // namespace strop
