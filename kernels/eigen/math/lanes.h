// One vector register of floats, on top of Eigen's packets.
//
// Eigen's arrays will not do here: they run select(), tanh, erf and sin one element at a time, and
// finish each array with scalar code that rounds differently, so that a result would depend on how
// threads split the work.
#pragma once

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

namespace strop::lanes {

namespace packets = Eigen::internal;

inline constexpr int64_t kWidth = packets::packet_traits<float>::size;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Lanes {
  using Packet = packets::packet_traits<float>::type;
  Packet packet;

  template <typename T>
  requires std::is_arithmetic_v<T> Lanes(T value)  // NOLINT(google-explicit-constructor)
      : packet(packets::pset1<Packet>(static_cast<float>(value))) {}
  Lanes(Packet value) : packet(value) {}  // NOLINT(google-explicit-constructor)

  static Lanes Load(const float* from) { return packets::ploadu<Packet>(from); }
  void Store(float* to) const { packets::pstoreu(to, packet); }

  // For fewer than kWidth elements. The other lanes are zero.
  static Lanes LoadFirst(const float* from, int64_t count) {
    std::array<float, kWidth> values;
    for (int64_t i = 0; i < kWidth; ++i) values[i] = i < count ? from[i] : 0;
    return Load(values.data());
  }
  void StoreFirst(float* to, int64_t count) const {
    const std::array<float, kWidth> values = ToArray();
    for (int64_t i = 0; i < kWidth - 1; ++i) {
      if (i < count) to[i] = values[i];
    }
  }

  std::array<float, kWidth> ToArray() const {
    std::array<float, kWidth> values;
    Store(values.data());
    return values;
  }
};

// The outcome of a comparison in each lane.
struct Mask {
  Lanes::Packet packet;

  bool Any() const { return packets::predux_any(packet); }
};

inline Lanes operator+(Lanes a, Lanes b) { return packets::padd(a.packet, b.packet); }
inline Lanes operator-(Lanes a, Lanes b) { return packets::psub(a.packet, b.packet); }
inline Lanes operator*(Lanes a, Lanes b) { return packets::pmul(a.packet, b.packet); }
inline Lanes operator-(Lanes x) { return packets::pnegate(x.packet); }
inline Mask operator<(Lanes a, Lanes b) { return {packets::pcmp_lt(a.packet, b.packet)}; }
inline Mask Equal(Lanes a, Lanes b) { return {packets::pcmp_eq(a.packet, b.packet)}; }
inline Mask operator&(Mask a, Mask b) { return {packets::pand(a.packet, b.packet)}; }

inline Lanes Select(Mask mask, Lanes yes, Lanes no) {
  return packets::pselect(mask.packet, yes.packet, no.packet);
}

inline Lanes Abs(Lanes x) { return packets::pabs(x.packet); }

// ARMv7's vector division and root are only estimates, which spoils Eigen's functions that divide,
// and its sine counts on a fused multiply-add that is not there.
#if defined(__arm__) && defined(EIGEN_VECTORIZE_NEON)
inline constexpr bool kHasExactVectors = false;
inline Lanes operator/(Lanes a, Lanes b) { return a.packet / b.packet; }
#else
inline constexpr bool kHasExactVectors = true;
inline Lanes operator/(Lanes a, Lanes b) { return packets::pdiv(a.packet, b.packet); }
#endif

inline Lanes EachLane(float (*function)(float), Lanes x) {
  std::array<float, kWidth> values = x.ToArray();
  for (float& value : values) value = function(value);
  return Lanes::Load(values.data());
}

inline Lanes Sqrt(Lanes x) {
  return kHasExactVectors ? packets::psqrt(x.packet) : EachLane(sqrtf, x);
}
inline Lanes Tanh(Lanes x) {
  return kHasExactVectors ? packets::ptanh(x.packet) : EachLane(tanhf, x);
}
inline Lanes Sin(Lanes x) { return kHasExactVectors ? packets::psin(x.packet) : EachLane(sinf, x); }
inline Lanes Cos(Lanes x) { return kHasExactVectors ? packets::pcos(x.packet) : EachLane(cosf, x); }
inline Lanes Log1p(Lanes x) {
  return kHasExactVectors ? packets::generic_plog1p(x.packet) : EachLane(log1pf, x);
}

// NaN in x passes through. The bounds must be numbers.
inline Lanes AtLeast(Lanes x, Lanes low) { return packets::pmax(x.packet, low.packet); }
inline Lanes AtMost(Lanes x, Lanes high) { return packets::pmin(x.packet, high.packet); }
inline Lanes Clamp(Lanes x, Lanes low, Lanes high) { return AtMost(AtLeast(x, low), high); }

// NaN in either passes through.
inline Lanes Max(Lanes a, Lanes b) { return Select(Equal(b, b), AtLeast(a, b), b); }
inline Lanes Min(Lanes a, Lanes b) { return Select(Equal(b, b), AtMost(a, b), b); }

// Eigen's own result stops at 3e-39, so a subnormal one is the square of e^(x / 2).
inline Lanes Exp(Lanes x) {
  const Mask vanishes = x < -104;
  const Mask is_tiny = x < -87;
  const Lanes power = packets::pexp(Select(is_tiny, Select(vanishes, 0, x * 0.5), x).packet);
  return power * Select(is_tiny, Select(vanishes, 0, power), 1);
}

// Elements that are read in order, or kWidth copies of one element that are read again and again.
struct Stream {
  const float* data = nullptr;
  int64_t step = 1;

  const float* operator+(int64_t index) const { return data + index * step; }
};

// y[i] = function(sources[i]...), where each source is a pointer or a Stream. `y` may be a source.
template <typename Function, typename... Sources>
[[gnu::flatten]] void Map(float* y, int64_t count, Function function, Sources... sources) {
  int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth) function(Lanes::Load(sources + i)...).Store(y + i);
  if (i < count) function(Lanes::LoadFirst(sources + i, count - i)...).StoreFirst(y + i, count - i);
}

}  // namespace strop::lanes
