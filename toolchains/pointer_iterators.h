// Comes before every source file. Emscripten's libc++ wraps the iterators of std::array and
// std::string_view in a class. They are pointers on every other platform, and Strop's code declares
// them as such. The library's own compiled code does not depend on this.
#pragma once

#include <version>

#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_ARRAY
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_STRING_VIEW
