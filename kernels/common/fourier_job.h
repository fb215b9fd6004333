#pragma once

#include "schema/graph/problem.h"

namespace strop {

struct SignalStrides {
  int64_t outer_stride;
  int64_t inner_stride;
  int64_t sample_stride;

  int64_t At(int64_t outer, int64_t inner, int64_t sample) const {
    return outer * outer_stride + inner * inner_stride + sample * sample_stride;
  }
};

// DFT and STFT in one form: outer * inner transforms of one length.
struct FourierJob {
  int64_t outer = 1;
  int64_t inner = 1;
  int64_t length = 1;
  // How many numbers are read and written per signal. The input is padded with zeros to `length`.
  int64_t samples = 0;
  int64_t results = 0;
  // Strides count numbers, so a complex one counts once.
  SignalStrides input;
  SignalStrides output;
  bool reads_complex = false;
  bool inverse = false;
  // An inverse real FFT: the input is the first half of a real signal's spectrum.
  bool writes_real = false;
  // Whether input 2 is a window function, to multiply each frame by.
  bool has_window = false;

  static FourierJob Of(const Problem& problem);
};

}  // namespace strop
