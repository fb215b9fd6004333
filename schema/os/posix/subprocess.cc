#include "schema/os/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <thread>

#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Files, unlike pipes, never make one side wait for the other.
using NamelessFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

std::vector<char*> ArgumentsOf(std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  return words;
}

absl::StatusOr<pid_t> Spawn(std::vector<std::string>& command, std::FILE* input,
                            std::FILE* output) {
  const std::vector<char*> words = ArgumentsOf(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));
  return child;
}

absl::Status AwaitSuccess(pid_t child, const std::string& name, double most_seconds) {
  constexpr std::chrono::milliseconds kPause(5);
  int outcome = 0;
  for (const Stopwatch waiting; waitpid(child, &outcome, WNOHANG) == 0;) {
    if (waiting.Seconds() > most_seconds) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      return absl::DeadlineExceededError(absl::StrCat(name, " took over ", most_seconds, " s"));
    }
    std::this_thread::sleep_for(kPause);
  }
  if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(name, " failed"));
}

}  // namespace

absl::StatusOr<std::string> RunProgram(std::vector<std::string> command, absl::string_view input,
                                       double most_seconds) {
  const NamelessFile source(std::tmpfile(), std::fclose);
  const NamelessFile sink(std::tmpfile(), std::fclose);
  if (!source || !sink || std::fwrite(input.data(), 1, input.size(), source.get()) < input.size() ||
      std::fflush(source.get()) != 0 || lseek(fileno(source.get()), 0, SEEK_SET) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write a temporary file");
  }
  STROP_ASSIGN_OR_RETURN(const pid_t child, Spawn(command, source.get(), sink.get()));
  STROP_RETURN_IF_ERROR(AwaitSuccess(child, command[0], most_seconds));
  const int written = fileno(sink.get());
  std::string output(std::max<off_t>(lseek(written, 0, SEEK_END), 0), '\0');
  if (pread(written, output.data(), output.size(), 0) != std::ssize(output)) {
    return absl::ErrnoToStatus(errno, "cannot read a temporary file");
  }
  return output;
}

absl::Status BecomeProgram(std::vector<std::string> command) {
  const std::vector<char*> words = ArgumentsOf(command);
  execvp(words[0], words.data());
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));
}

void SetVariable(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), /*replace=*/1) != 0) throw std::bad_alloc();
}

}  // namespace strop
