// DFT and STFT. A last axis of size 1 holds real numbers, and one of size 2 complex ones.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct DftParams {
  bool inverse = false;
  bool onesided = false;

  void Describe(Fields& fields) {
    fields.Add("inverse", inverse);
    fields.Add("onesided", onesided);
  }
};

struct StftParams {
  bool onesided = true;

  void Describe(Fields& fields) { fields.Add("onesided", onesided); }
};

namespace op {
inline constexpr Op<DftParams> kDFT("DFT");
inline constexpr Op<StftParams> kSTFT("STFT", OnnxSince{1});
}  // namespace op

}  // namespace strop
