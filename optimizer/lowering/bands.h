// Bands: a problem cut down to some rows of one image of its output, and the rows of its inputs
// that those need. A tensor's images lie along its outermost axis in memory, and its rows along the
// next, so that a band is one run of bytes. A matrix is one image.
#pragma once

#include <optional>

#include "kernels/common/resize_taps.h"
#include "schema/graph/problem.h"
#include "schema/ops/window.h"

namespace strop {

struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// How bands divide one operand.
struct Cut {
  // -1 where every band has the whole of it, as of weights or along a broadcast axis.
  int image_axis = -1;
  int row_axis = -1;
  int64_t rows = 1;
  // The channels of a picture that lie in planes. Its band is one run in each.
  int64_t planes = 1;
  // Of one plane.
  int64_t row_bytes = 0;
  // From one row to the next, which is more if the operand has a pitch.
  int64_t row_step = 0;

  // Whether a reader finds its rows where the step that cuts the tensor as `made` puts them.
  bool Matches(const Cut& made) const {
    return row_axis >= 0 && planes == 1 && rows == made.rows && row_bytes == made.row_bytes;
  }
};

// Bands of equal shape are the same problem.
struct BandShape {
  int64_t rows = 0;
  int64_t input_rows = 0;
  // A window's padding, or where a Resize's band starts in its output and its input.
  int64_t before = 0;
  int64_t after = 0;

  friend bool operator==(const BandShape&, const BandShape&) = default;
};

// The bands of a problem, which must outlive it. It allocates nothing.
class Bands {
 public:
  // Nothing unless each band of the output follows from a band of each input.
  static std::optional<Bands> Of(const Problem& problem);

  const Problem& problem() const { return *problem_; }
  // Of every output.
  int64_t images() const { return images_; }
  int64_t rows() const { return rows_; }
  // `index` counts the inputs, and then the outputs.
  Cut CutOf(size_t index) const;

  // What `rows` of the output, at least one, read of an input that has a row axis.
  RowRange InputRows(size_t input, RowRange rows) const;
  // How many rows of that input two adjacent bands both read.
  int64_t Overlap(size_t input) const;
  BandShape ShapeOf(RowRange rows) const;

 private:
  friend class BandProblem;

  enum class Kind : uint8_t { kBroadcast, kProduct, kDataInputs, kWindow, kResize };

  bool FitWindow();
  bool FitResize();
  const WindowAxis& row_window() const { return window_.axes[Window::kAxes - window_.rank]; }

  const Problem* problem_ = nullptr;
  Kind kind_ = Kind::kBroadcast;
  int row_axis_ = 1;
  int64_t images_ = 1;
  int64_t rows_ = 1;
  Window window_;
  ResizedAxis resized_;
};

// The problem of one band. Only the first Set allocates.
class BandProblem {
 public:
  // `bands` must be of the same node each time.
  void Set(const Bands& bands, const BandShape& shape);

  const Problem& problem() const { return problem_; }
  const BandShape& shape() const { return shape_; }

 private:
  Problem problem_;
  BandShape shape_;
  // Parts of the problem's own parameters.
  WindowParams* window_ = nullptr;
  ResizeBand* resize_ = nullptr;
};

}  // namespace strop
