// What the stand-in for LiteRT's interpreter needs, and the public API leaves out.
#pragma once

#include <map>

#include "apps/python/native/shared_session.h"

namespace strop::python {

// A session that keeps no state: the model's variables are the last inputs and outputs of its
// signatures, so that the caller can reset some of them, or carry them over to another session.
std::unique_ptr<SharedSession> LoadStateless(const nb::bytes& content, int threads,
                                             const std::string& backend, bool optimize,
                                             const std::map<std::string, Sizes>& shapes);

// For such a session. _native.pyi has the fields.
nb::list DescribeVariables(const SharedSession& session);
nb::dict DescribeSource(const SharedSession& session, size_t signature);

}  // namespace strop::python
