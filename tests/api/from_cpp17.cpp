// Proves that strop.hpp is C++17, and needs no header but strop.h.
#include "strop/strop.hpp"

float RunFromCpp17(const std::string& path, float x) {
  strop::Session session{strop::Model(path)};
  session.InputBuffer<float>(0)[0] = x;
  session.Run();
  return session.output<float>(0)[0];
}
