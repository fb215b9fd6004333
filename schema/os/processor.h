// What only the operating system can tell about the processor.
#pragma once

#include <string>

namespace strop {

// For people, and to tell one design from another: "AMD EPYC (family 25, model 17)".
std::string ProcessorName();

struct ArmFeatureSet {
  // With fused multiply-add.
  bool neon = false;
  bool dot_product = false;
};

// None on other processors.
ArmFeatureSet ArmFeatures();

}  // namespace strop
