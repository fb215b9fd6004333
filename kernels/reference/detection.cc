// Non-maximum suppression and DetectionPostProcess. Overlaps (IoU) are computed in float32, because
// models' thresholds are compared with them exactly.
#include "schema/ops/detection.h"

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"

#include "kernels/reference/reference.h"
#include "kernels/reference/region_work.h"
#include "schema/ops/selection.h"

namespace strop {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float Area() const { return (bottom - top) * (right - left); }
};

float IntersectionOverUnion(const Box& a, const Box& b) {
  const Box both{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                 std::min(a.right, b.right)};
  if (both.bottom <= both.top || both.right <= both.left) return 0;
  return both.Area() / (a.Area() + b.Area() - both.Area());
}

struct Detection {
  // Never NaN, which no threshold lets through.
  float score;
  int64_t label;
  int64_t index;
  Box box;
};

bool IsBetterDetection(const Detection& a, const Detection& b) {
  if (a.score != b.score) return a.score > b.score;
  return std::pair(a.label, a.index) < std::pair(b.label, b.index);
}

// Takes the best candidates that overlap no better one too much, and returns them, the best first,
// in the candidates' own memory. Boxes are worked out only for those that it gets to.
absl::Span<Detection> SuppressOverlaps(absl::Span<Detection> candidates, int64_t most,
                                       float most_overlap,
                                       absl::FunctionRef<Box(int64_t index)> box_of) {
  const auto is_worse = [](const Detection& a, const Detection& b) {
    return IsBetterDetection(b, a);
  };
  // The heap is laid out in reverse, so that popping frees the front of the array for the results.
  std::make_heap(candidates.rbegin(), candidates.rend(), is_worse);
  int64_t kept = 0;
  for (int64_t seen = 0; seen < std::ssize(candidates) && kept < most; ++seen) {
    std::pop_heap(candidates.rbegin(), candidates.rend() - seen, is_worse);
    Detection next = candidates[seen];
    next.box = box_of(next.index);
    const auto hides_it = [&](const Detection& better) {
      return IntersectionOverUnion(better.box, next.box) > most_overlap;
    };
    if (std::ranges::none_of(candidates.first(kept), hides_it)) candidates[kept++] = next;
  }
  return candidates.first(kept);
}

Box ReadOnnxBox(const ElementReader<double>& boxes, int64_t index, bool centered) {
  const auto at = [&](int64_t i) { return static_cast<float>(boxes[4 * index + i]); };
  if (centered) {
    return {at(1) - at(3) / 2, at(0) - at(2) / 2, at(1) + at(3) / 2, at(0) + at(2) / 2};
  }
  return {std::min(at(0), at(2)), std::min(at(1), at(3)), std::max(at(0), at(2)),
          std::max(at(1), at(3))};
}

absl::Status RunPaddedSuppression(const KernelCall& call, Region /*whole*/) {
  const int64_t classes = call.input(1).dims[1];
  const int64_t boxes = call.input(1).dims[2];
  const int64_t most = call.has_input(2) ? call.Read<int64_t>(2)[0] : 0;
  const auto most_overlap = static_cast<float>(call.has_input(3) ? call.Read<double>(3)[0] : 0);
  if (!(most_overlap >= 0 && most_overlap <= 1)) {
    return Invalid("iou_threshold is ", most_overlap, ", not 0 to 1");
  }
  const bool has_threshold = call.has_input(4);
  const double threshold = has_threshold ? call.Read<double>(4)[0] : 0;
  const bool centered = call.params<NonMaxSuppressionParams>().center_point_box;
  const ElementReader<double> scores = call.Read<double>(1);
  auto* candidates = reinterpret_cast<Detection*>(call.scratch);
  auto* row = call.Out<int64_t>();
  for (int64_t list = 0; list * boxes < call.input(1).count(); ++list) {
    const int64_t item = list / classes;
    size_t count = 0;
    for (int64_t index = 0; index < boxes; ++index) {
      const double score = scores[list * boxes + index];
      if (has_threshold ? score > threshold : !std::isnan(score)) {
        candidates[count++] = {static_cast<float>(score), list % classes, index};
      }
    }
    const auto box_of = [&](int64_t index) {
      return ReadOnnxBox(call.Read<double>(0), item * boxes + index, centered);
    };
    for (const Detection& kept :
         SuppressOverlaps({candidates, count}, most, most_overlap, box_of)) {
      *row++ = item;
      *row++ = kept.label;
      *row++ = kept.index;
    }
  }
  *call.Out<int64_t>(1) = (row - call.Out<int64_t>()) / 3;
  std::fill(row, call.Out<int64_t>() + call.output().count(), 0);
  return absl::OkStatus();
}

absl::Status BindPaddedSuppression(const Problem& problem, Binder& binder) {
  const int64_t boxes = problem.input(1).count() > 0 ? problem.input(1).dims[2] : 0;
  binder.AddScratch(static_cast<uint64_t>(boxes) * sizeof(Detection));
  return BindWork(binder, RunPaddedSuppression);
}

// DetectionPostProcess for one item of the batch.
class Detector {
 public:
  // Room for the candidates, followed by either the best detections so far or the classes of one
  // box.
  static uint64_t ScratchBytes(const Problem& problem) {
    const int64_t beside = std::max(problem.params.Get<DetectionParams>().max_detections,
                                    problem.params.Get<DetectionParams>().num_classes);
    return static_cast<uint64_t>(problem.input().dims[1] + beside) * sizeof(Detection);
  }

  Detector(const KernelCall& call, int64_t item)
      : call_(call),
        item_(item),
        boxes_(call.input().dims[1]),
        classes_(call.params<DetectionParams>().num_classes),
        most_(call.params<DetectionParams>().max_detections),
        scratch_(reinterpret_cast<Detection*>(call.scratch)) {}

  // Each box competes with its best class, and is then reported with its few best.
  int64_t FindAcrossClasses() const {
    const absl::Span<Detection> kept = Select(scratch_, most_, 0, classes_);
    const int64_t rows_each = call_.params<DetectionParams>().max_classes_per_detection;
    Detection* labels = scratch_ + boxes_;
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      const float* scores = ScoresOf(kept[i].index);
      int64_t count = 0;
      for (int64_t label = 0; label < classes_; ++label) {
        if (!std::isnan(scores[label])) labels[count++] = {scores[label], label, 0, kept[i].box};
      }
      const int64_t reported = std::min(rows_each, count);
      std::partial_sort(labels, labels + reported, labels + count, IsBetterDetection);
      for (int64_t j = 0; j < reported; ++j) Report(i * rows_each + j, labels[j]);
    }
    return std::ssize(kept);
  }

  // Boxes compete within each class, and the best of all classes are reported.
  int64_t FindByClass() const {
    const int64_t most_each = call_.params<DetectionParams>().detections_per_class;
    int64_t count = 0;
    for (int64_t label = 0; label < classes_; ++label) {
      count += std::ssize(Select(scratch_ + count, most_each, label, 1));
      std::sort(scratch_, scratch_ + count, IsBetterDetection);
      count = std::min(count, most_);
    }
    for (int64_t i = 0; i < count; ++i) Report(i, scratch_[i]);
    return count;
  }

 private:
  // A box's score is the best that it has for `labels` classes from `first_label` on.
  absl::Span<Detection> Select(Detection* candidates, int64_t most, int64_t first_label,
                               int64_t labels) const {
    const float threshold = call_.params<DetectionParams>().nms_score_threshold;
    size_t count = 0;
    for (int64_t index = 0; index < boxes_; ++index) {
      const float* scores = ScoresOf(index) + first_label;
      const float score = *std::max_element(scores, scores + labels);
      if (score >= threshold) candidates[count++] = {score, first_label, index};
    }
    return SuppressOverlaps({candidates, count}, most,
                            call_.params<DetectionParams>().nms_iou_threshold,
                            [&](int64_t index) { return Decode(index); });
  }

  // Columns beyond the classes, such as the background's, come first.
  const float* ScoresOf(int64_t index) const {
    return call_.In<float>(1) + (item_ * boxes_ + index + 1) * call_.input(1).dims[2] - classes_;
  }

  // Codes and anchors run y, x, height, width.
  Box Decode(int64_t index) const {
    const float* code = call_.In<float>(0) + (item_ * boxes_ + index) * call_.input().dims[2];
    const float* anchor = call_.In<float>(2) + 4 * index;
    const auto& params = call_.params<DetectionParams>();
    const auto scaled = [&](int i, float scale) { return static_cast<double>(code[i]) / scale; };
    const auto y = static_cast<float>(scaled(0, params.y_scale) * anchor[2] + anchor[0]);
    const auto x = static_cast<float>(scaled(1, params.x_scale) * anchor[3] + anchor[1]);
    const auto half_height =
        static_cast<float>(std::exp(scaled(2, params.h_scale)) * anchor[2] / 2);
    const auto half_width = static_cast<float>(std::exp(scaled(3, params.w_scale)) * anchor[3] / 2);
    return {y - half_height, x - half_width, y + half_height, x + half_width};
  }

  void Report(int64_t row, const Detection& detection) const {
    row += item_ * call_.output(1).dims[1];
    std::memcpy(call_.Out<float>(0) + 4 * row, &detection.box, sizeof(Box));
    call_.Out<float>(1)[row] = static_cast<float>(detection.label);
    call_.Out<float>(2)[row] = detection.score;
  }

  const KernelCall& call_;
  int64_t item_;
  int64_t boxes_;
  int64_t classes_;
  int64_t most_;
  Detection* scratch_;
};

absl::Status RunDetection(const KernelCall& call, Region /*whole*/) {
  for (size_t i = 0; i < 3; ++i) std::fill_n(call.Out<float>(i), call.output(i).count(), 0.0F);
  for (int64_t item = 0; item < call.input().dims[0]; ++item) {
    const Detector detector(call, item);
    call.Out<float>(3)[item] = static_cast<float>(call.params<DetectionParams>().use_regular_nms
                                                      ? detector.FindByClass()
                                                      : detector.FindAcrossClasses());
  }
  return absl::OkStatus();
}

absl::Status BindDetection(const Problem& problem, Binder& binder) {
  binder.AddScratch(Detector::ScratchBytes(problem));
  return BindWork(binder, RunDetection);
}

}  // namespace

void AddReferenceDetectionKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kPaddedNonMaxSuppression, .bind = BindPaddedSuppression});
  kernels.push_back({.op = op::kDetectionPostProcess, .bind = BindDetection});
}

}  // namespace strop
