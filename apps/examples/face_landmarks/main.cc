// Supplies the three custom operators of MediaPipe's face_landmark_with_attention.tflite, and
// prints the centre of each set of landmarks in a picture that one face fills.
//
// The model finds the whole face, then looks closer at the lips and each eye. A 4x4 matrix maps the
// points of such a close-up to those of the whole.
#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstring>
#include <limits>

#include "strop/strop.hpp"

namespace {

using strop::CustomNode;
using Point = std::complex<float>;

constexpr int64_t kAny = -1;

void Require(const CustomNode& node, size_t input, std::initializer_list<int64_t> sizes) {
  const auto shape = node.input_shape(input);
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == kAny || size == wanted; };
  if (!std::equal(shape.begin(), shape.end(), sizes.begin(), sizes.end(), fits)) {
    throw std::runtime_error("input " + std::to_string(input) + " has the wrong shape");
  }
}

Point Mapped(strop::View<const float> matrix, float x, float y) {
  return {matrix[0] * x + matrix[1] * y + matrix[3], matrix[4] * x + matrix[5] * y + matrix[7]};
}

void MatrixShape(CustomNode& node) {
  Require(node, 0, {1, kAny, 3});
  node.SetOutput(0, STROP_TYPE_FLOAT32, {1, 4, 4});
}

// The close-up is a box round some landmarks, enlarged, and turned to follow two of them.
void MatrixCompute(CustomNode& node) {
  const auto landmarks = node.input<float>(0);
  const auto landmark = [&](const char* key, size_t index) {
    const auto at = static_cast<size_t>(node.option_int(key, index));
    if (at >= landmarks.size() / 3) throw std::runtime_error("a landmark is out of range");
    return Point(landmarks[3 * at], landmarks[3 * at + 1]);
  };
  const float angle =
      std::arg(landmark("right_rotation_idx", 0) - landmark("left_rotation_idx", 0));
  const Point turn = std::polar<float>(1, angle - node.option_float("target_rotation_radians"));

  constexpr float kFar = std::numeric_limits<float>::max();
  Point low(kFar, kFar);
  Point high = -low;
  for (size_t i = 0; i < node.option_count("subset_idxs"); ++i) {
    const Point p = landmark("subset_idxs", i) / turn;
    low = {std::min(low.real(), p.real()), std::min(low.imag(), p.imag())};
    high = {std::max(high.real(), p.real()), std::max(high.imag(), p.imag())};
  }
  const Point size((high - low).real() * node.option_float("scale_x"),
                   (high - low).imag() * node.option_float("scale_y"));
  const Point across = turn * Point(size.real() / node.option_int("output_width"), 0);
  const Point down = turn * Point(0, size.imag() / node.option_int("output_height"));
  const Point corner = turn * (low + high - size) / 2.0F;
  const float matrix[4][4] = {{across.real(), down.real(), 0, corner.real()},
                              {across.imag(), down.imag(), 0, corner.imag()},
                              {0, 0, 1, 0},
                              {0, 0, 0, 1}};
  std::memcpy(node.OutputBuffer<float>(0).data(), matrix, sizeof matrix);
}

void CloseUpShape(CustomNode& node) {
  Require(node, 0, {1, kAny, kAny, kAny});
  Require(node, 1, {1, 4, 4});
  node.SetOutput(0, STROP_TYPE_FLOAT32,
                 {1, node.option_int("output_height"), node.option_int("output_width"),
                  node.input_shape(0)[3]});
}

// Samples linearly, and gives zero outside the whole.
void CloseUpCompute(CustomNode& node) {
  const auto shape = node.input_shape(0);
  const int64_t height = shape[1], width = shape[2], channels = shape[3];
  const float* whole = node.input<float>(0).data();
  const auto close_up = node.OutputBuffer<float>(0);
  const int64_t columns = node.output_shape(0)[2];
  std::fill(close_up.begin(), close_up.end(), 0.0F);
  for (int64_t i = 0; i < node.output_shape(0)[1] * columns; ++i) {
    const int64_t close_up_row = i / columns;
    const Point p = Mapped(node.input<float>(1), i % columns, close_up_row);
    if (!(p.real() >= 0 && p.real() <= width - 1 && p.imag() >= 0 && p.imag() <= height - 1))
      continue;
    for (auto y = static_cast<int64_t>(p.imag()); y <= std::ceil(p.imag()); ++y) {
      for (auto x = static_cast<int64_t>(p.real()); x <= std::ceil(p.real()); ++x) {
        const float weight = (1 - std::abs(p.real() - x)) * (1 - std::abs(p.imag() - y));
        for (int64_t c = 0; c < channels; ++c) {
          close_up[i * channels + c] += weight * whole[(y * width + x) * channels + c];
        }
      }
    }
  }
}

void PointsShape(CustomNode& node) {
  Require(node, 0, {1, kAny, 2});
  Require(node, 1, {1, 4, 4});
  node.SetOutput(0, STROP_TYPE_FLOAT32, node.input_shape(0));
}

void PointsCompute(CustomNode& node) {
  const auto points = node.input<float>(0);
  const auto mapped = node.OutputBuffer<float>(0);
  for (size_t i = 0; i < points.size(); i += 2) {
    const Point p = Mapped(node.input<float>(1), points[i], points[i + 1]);
    mapped[i] = p.real();
    mapped[i + 1] = p.imag();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: face_landmarks MODEL PICTURE\n", stderr);
    return 2;
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgb(
      stbi_load(argv[2], &width, &height, nullptr, STBI_rgb), stbi_image_free);
  if (!rgb) throw std::runtime_error(std::string(argv[2]) + ": " + stbi_failure_reason());

  strop::Options options;
  options.AddOperator("Landmarks2TransformMatrix", MatrixShape, MatrixCompute)
      .AddOperator("TransformTensorBilinear", CloseUpShape, CloseUpCompute)
      .AddOperator("TransformLandmarks", PointsShape, PointsCompute);
  strop::Session session{strop::Model(argv[1], options)};
  const strop_frame_mapping mapping = session.SetFrame(0, {rgb.get(), width, height});
  session.Run();

  // The lips, the eyes and the irises follow the mesh of the whole face.
  for (size_t output = 1; output <= 5; ++output) {
    const auto points = session.output<float>(output);
    Point sum;
    for (size_t i = 0; i + 1 < points.size(); i += 2) sum += Point(points[i], points[i + 1]);
    const Point centre = sum * (2.0F / points.size());
    std::printf("%s %.1f %.1f\n", session.signature().output(output).name().c_str(),
                centre.real() * mapping.scale_x + mapping.offset_x,
                centre.imag() * mapping.scale_y + mapping.offset_y);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
