// A diagnosis as text for people.
#pragma once

#include <string>

#include "runtime/diagnosis/profiler.h"

namespace strop {

std::string AdviceToText(const Diagnosis& diagnosis);
// Times, memory and the advice. Requires a profile.
std::string ProfileToText(const Diagnosis& diagnosis);

}  // namespace strop
