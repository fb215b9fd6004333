// Pools over a sliding window. Global pools are reductions, into which importers decompose them.
#pragma once

#include "schema/graph/op_def.h"
#include "schema/ops/window.h"

namespace strop {

struct PoolParams {
  WindowParams window;
  bool ceil_mode = false;

  void Describe(Fields& fields) {
    fields.Include(window);
    fields.Add("ceil_mode", ceil_mode);
  }
};

struct MaxPoolParams {
  PoolParams pool;
  // The indices count in column-major order.
  bool storage_order = false;

  void Describe(Fields& fields) {
    fields.Include(pool);
    fields.Add("storage_order", storage_order);
  }
};

struct AveragePoolParams {
  PoolParams pool;
  bool count_include_pad = false;

  void Describe(Fields& fields) {
    fields.Include(pool);
    fields.Add("count_include_pad", count_include_pad);
  }
};

struct LpPoolParams {
  PoolParams pool;
  int64_t p = 2;

  void Describe(Fields& fields) {
    fields.Include(pool);
    fields.Add("p", p);
  }
};

struct UnpoolToPlacesParams {
  Dims kernel_shape;
  Dims strides;

  void Describe(Fields& fields) {
    fields.Require("kernel_shape", kernel_shape);
    fields.Require("strides", strides);
  }
};

namespace op {
inline constexpr Op<MaxPoolParams> kMaxPool("MaxPool", OnnxSince{1});
inline constexpr Op<AveragePoolParams> kAveragePool("AveragePool", OnnxSince{1});
inline constexpr Op<LpPoolParams> kLpPool("LpPool", OnnxSince{2});
// MediaPipe's MaxPoolingWithArgmax2D. The second output is the first maximum's place within its
// window, in row-major order, plus 0.1.
inline constexpr Op<PoolParams> kMaxPoolWithPlaces("MaxPoolWithPlaces");
// MediaPipe's MaxUnpooling2D: writes each value to its place, truncated, within the window that
// starts at position * stride. The output is kernel_shape times as large, and zero elsewhere.
inline constexpr Op<UnpoolToPlacesParams> kMaxUnpoolToPlaces("MaxUnpoolToPlaces");
}  // namespace op

}  // namespace strop
