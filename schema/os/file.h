// Files. This folder holds every call to the operating system, so a port touches nothing else.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"

#include "schema/support/bytes.h"
#include "schema/support/status.h"

namespace strop {

// Maps a file read-only; a pipe is read instead. Errors name the path.
absl::StatusOr<Bytes> MapFile(const std::string& path);

// Sees the first few thousand bytes of a large file, and may refuse it before the rest is read.
using StartCheck = absl::Status (*)(absl::string_view start);

// Reads a file into Bytes::Paged memory, which no later change to the file reaches. A file that is
// written meanwhile is an error. A large one is read on up to `threads`, where 0 is the default
// count.
absl::StatusOr<Bytes> ReadWholeFile(const std::string& path, StartCheck check = nullptr,
                                    int threads = 1);

// The same into Bytes::OnHeap memory, on this thread. It takes far less code.
absl::StatusOr<Bytes> ReadFileOntoHeap(const std::string& path, StartCheck check);

// Whether nobody can rewrite the file in the ordinary way: its file system is read-only, or it has
// no write permission for anyone, this process included.
bool IsReadOnlyFile(const std::string& path);

// Appends bytes to the file being written.
using ByteSink = absl::FunctionRef<absl::Status(absl::string_view)>;

// Lets `write` fill a temporary file beside `path`, then renames it. After any failure `path`
// holds what it held before. Errors name the path.
absl::Status WriteFileAtomically(const std::string& path,
                                 absl::FunctionRef<absl::Status(ByteSink)> write);

}  // namespace strop
