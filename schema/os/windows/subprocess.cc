#include "schema/os/subprocess.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "schema/os/environment.h"
#include "schema/os/native_file.h"
#include "schema/os/path.h"
#include "schema/os/windows/win32.h"

namespace strop {
namespace {

absl::Status Failure(absl::string_view action, int error = LastSystemError()) {
  return {MeansAbsent(error) ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", action, ": ", SystemErrorText(error))};
}

// Empty if there is none. CreateProcess would also look in the current folder, where anyone's files
// may be, and would hand a .bat file to a shell.
std::wstring FindOnPath(const std::string& name) {
  for (const absl::string_view entry :
       absl::StrSplit(Variable("PATH").value_or(""), ';', absl::SkipEmpty())) {
    const std::string program =
        JoinPath(absl::StripSuffix(absl::StripPrefix(entry, "\""), "\""), name + ".exe");
    if (InfoOf(program).kind == PathInfo::kRegular) return ToUtf16(program);
  }
  return {};
}

// The reverse of how a program splits its command line: backslashes escape only before a quote.
std::wstring CommandLineOf(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    line += line.empty() ? "\"" : " \"";
    size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\') += '"';
  }
  return ToUtf16(line);
}

Handle OpenForChild(const std::wstring& path, DWORD disposition, DWORD flags) {
  SECURITY_ATTRIBUTES inherited{.nLength = sizeof inherited, .bInheritHandle = TRUE};
  return OpenShared(path, GENERIC_READ | GENERIC_WRITE, disposition, flags, &inherited);
}

// Files, unlike pipes, never make one side wait for the other.
Handle ScratchFile() {
  const std::wstring folder =
      TextFrom([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); });
  return OpenForChild(NativePath(ToUtf8(folder) + TemporaryName(GetCurrentProcessId())), CREATE_NEW,
                      FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
}

bool Rewind(const Handle& file) { return SetFilePointerEx(file.get(), {}, nullptr, FILE_BEGIN); }

// The child gets these three of the process's handles, and no other.
Handle StartChild(const std::wstring& program, std::wstring line, std::vector<HANDLE> streams) {
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> memory(size);
  auto* attributes = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory.data());
  if (!InitializeProcThreadAttributeList(attributes, 1, 0, &size)) return Handle(nullptr);
  const absl::Cleanup deleter = [attributes] { DeleteProcThreadAttributeList(attributes); };
  STARTUPINFOEXW start{.StartupInfo = {.cb = sizeof start,
                                       .dwFlags = STARTF_USESTDHANDLES,
                                       .hStdInput = streams[0],
                                       .hStdOutput = streams[1],
                                       .hStdError = streams[2]},
                       .lpAttributeList = attributes};
  PROCESS_INFORMATION child{};
  if (!UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                 static_cast<void*>(streams.data()),
                                 streams.size() * sizeof(HANDLE), nullptr, nullptr) ||
      !CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, /*bInheritHandles=*/TRUE,
                      EXTENDED_STARTUPINFO_PRESENT, nullptr, nullptr, &start.StartupInfo, &child)) {
    return Handle(nullptr);
  }
  CloseHandle(child.hThread);
  return Handle(child.hProcess);
}

absl::Status AwaitSuccess(const Handle& child, const std::string& name, double most_seconds) {
  const double milliseconds = std::clamp<double>(most_seconds * 1000, 0, INFINITE - 1);
  if (WaitForSingleObject(child.get(), static_cast<DWORD>(milliseconds)) != WAIT_OBJECT_0) {
    TerminateProcess(child.get(), 1);
    return absl::DeadlineExceededError(absl::StrCat(name, " took over ", most_seconds, " s"));
  }
  DWORD outcome = 0;
  if (GetExitCodeProcess(child.get(), &outcome) && outcome == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(name, " failed"));
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): POSIX needs words that it may change.
absl::StatusOr<std::string> RunProgram(std::vector<std::string> command, absl::string_view input,
                                       double most_seconds) {
  const std::string starting = "start " + command[0];
  const std::wstring program = FindOnPath(command[0]);
  if (program.empty()) return Failure(starting, ERROR_FILE_NOT_FOUND);
  const Handle nowhere = OpenForChild(L"NUL", OPEN_EXISTING, 0);
  const Handle source = ScratchFile();
  const Handle sink = ScratchFile();
  if (!source || !sink || !WriteAll(source.get(), input) || !Rewind(source)) {
    return absl::UnavailableError(Failure("write a temporary file").message());
  }
  const Handle child =
      StartChild(program, CommandLineOf(command), {source.get(), sink.get(), nowhere.get()});
  if (!child) return Failure(starting);
  STROP_RETURN_IF_ERROR(AwaitSuccess(child, command[0], most_seconds));
  LARGE_INTEGER size{};
  const bool is_ready = GetFileSizeEx(sink.get(), &size) && Rewind(sink);
  std::string output(size.QuadPart, '\0');
  DWORD count = 0;
  if (!is_ready || !ReadFile(sink.get(), output.data(), size.LowPart, &count, nullptr) ||
      count != output.size()) {
    return Failure("read a temporary file");
  }
  return output;
}

}  // namespace strop
