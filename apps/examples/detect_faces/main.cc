// Finds faces with UltraFace (version-RFB-320.onnx), prints their boxes and draws them.
#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cstdio>

#include "strop/strop.hpp"

namespace {

constexpr float kLeastScore = 0.7F;
constexpr float kMostOverlap = 0.3F;

struct Face {
  float left, top, right, bottom, score;

  float Area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
  bool Overlaps(const Face& other) const {
    const Face both = {std::max(left, other.left), std::max(top, other.top),
                       std::min(right, other.right), std::min(bottom, other.bottom), 0};
    return both.Area() > kMostOverlap * (Area() + other.Area() - both.Area());
  }
};

std::vector<Face> Detect(const char* model_path, const strop::CameraFrame& frame) {
  strop::Session session{strop::Model(model_path)};
  const strop_frame_mapping mapping = session.SetFrame(
      0, frame, strop::FrameOptions().SetFit(STROP_FIT_LETTERBOX).SetNormalization({127}, {128}));
  session.Run();

  // Each candidate has scores for background and face, and two corners as shares of the input.
  const auto input = session.input_shape(0);
  const auto scores = session.output<float>(0);
  const auto corners = session.output<float>(1);
  if (input.size() != 4 || corners.size() != 2 * scores.size()) {
    throw std::runtime_error("the model is not UltraFace");
  }
  const auto x = [&](size_t i) {
    return corners[i] * input[3] * mapping.scale_x + mapping.offset_x;
  };
  const auto y = [&](size_t i) {
    return corners[i] * input[2] * mapping.scale_y + mapping.offset_y;
  };
  std::vector<Face> candidates;
  for (size_t i = 0; i < scores.size() / 2; ++i) {
    const Face face = {x(4 * i), y(4 * i + 1), x(4 * i + 2), y(4 * i + 3), scores[2 * i + 1]};
    if (face.score >= kLeastScore) candidates.push_back(face);
  }

  std::sort(candidates.begin(), candidates.end(),
            [](const Face& a, const Face& b) { return a.score > b.score; });
  std::vector<Face> faces;
  for (const Face& face : candidates) {
    const auto overlaps = [&](const Face& better) { return face.Overlaps(better); };
    if (std::none_of(faces.begin(), faces.end(), overlaps)) faces.push_back(face);
  }
  return faces;
}

void Draw(const Face& face, stbi_uc* rgb, int width, int height) {
  constexpr stbi_uc kGreen[] = {0, 255, 0};
  constexpr int kLineWidth = 3;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const float depth = std::min({x - face.left, face.right - x, y - face.top, face.bottom - y});
      if (depth >= 0 && depth < kLineWidth) std::copy_n(kGreen, 3, rgb + 3 * (y * width + x));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: detect_faces MODEL PICTURE OUTPUT.png\n", stderr);
    return 2;
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgb(
      stbi_load(argv[2], &width, &height, nullptr, STBI_rgb), stbi_image_free);
  if (!rgb) throw std::runtime_error(std::string(argv[2]) + ": " + stbi_failure_reason());

  for (const Face& face : Detect(argv[1], {rgb.get(), width, height})) {
    std::printf("%.0f %.0f %.0f %.0f %.3f\n", face.left, face.top, face.right, face.bottom,
                face.score);
    Draw(face, rgb.get(), width, height);
  }
  if (stbi_write_png(argv[3], width, height, STBI_rgb, rgb.get(), 0) == 0) {
    throw std::runtime_error(std::string(argv[3]) + " cannot be written");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
